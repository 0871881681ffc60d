"""Which of the sizes that a user gives a kernel's contract leaves out."""

from collections.abc import Iterable

from codelet_test.errors import UsageError
from codelet_test.model.subject import Vertex
from codelet_test.plan.sizes import Size, Sizes
from codelet_test.plan.sweep import legal_length


def legal_count(vertex: Vertex, part: Size | range) -> int:
    """How many of these sizes the kernel's contract allows."""
    if isinstance(part, range):
        return len(range(legal_length(vertex, part.start), part.stop, vertex.contract.size_multiple))
    return all(legal_length(vertex, length) == length for length in _lengths(vertex, part))


def check_something_is_left(vertex: Vertex, sizes: Sizes) -> None:
    """A size of 0 is a test if the user gave nothing else, but not if it is all that the contract spares."""
    if not _left_out(vertex, sizes) or any(_keeps_an_element(vertex, part) for part in sizes.parts):
        return
    nearest = legal_length(vertex, max(*_lengths(vertex, next(iter(sizes))), 1))
    if lanes := vertex.contract.lanes:
        raise UsageError(f"no --size is whole vectors of --lanes {lanes}; the next that fits is {nearest}", "--size")
    raise UsageError(
        f"no size is left that has an element and fits {contract_text(vertex)}, so {vertex.label} would be tested "
        f"on nothing; the next that fits is {nearest}",
        "--size",
    )


def left_out_notes(vertices: Iterable[Vertex], sizes: Sizes) -> list[str]:
    labels: dict[str, list[str]] = {}
    everyone = list(vertices)
    for vertex in everyone:
        if count := _left_out(vertex, sizes):
            verb = "was" if count == 1 else "were"
            note = f"{count:,} of {len(sizes):,} sizes {verb} left out by {contract_text(vertex)}"
            labels.setdefault(note, []).append(vertex.label)
    notes = []
    for note, own in labels.items():
        if len(own) < len(everyone):
            note += f", for {own[0]}"
        if 1 < len(own) < len(everyone):
            note += f" and {len(own) - 1} more"
        notes.append(note)
    return notes


def contract_text(vertex: Vertex) -> str:
    """The flags that limit its sizes."""
    contract, limits = vertex.contract, []
    if contract.min_size:
        limits.append(f"--min-size {contract.min_size}")
    if contract.lanes:
        limits.append(f"--lanes {contract.lanes}")
    if vertex.block > 1:
        limits.append(f"the blocks of {vertex.block} that --operand gives")
    if contract.size_multiple not in (1, contract.lanes, vertex.block):
        limits.append(f"--size-multiple {contract.size_multiple}")
    return " and ".join(limits)


def _left_out(vertex: Vertex, sizes: Sizes) -> int:
    if not vertex.contract.min_size and vertex.contract.size_multiple == 1:
        return 0
    return len(sizes) - sum(legal_count(vertex, part) for part in sizes.parts)


def _keeps_an_element(vertex: Vertex, part: Size | range) -> bool:
    if isinstance(part, range):
        return legal_count(vertex, range(max(part.start, 1), part.stop)) > 0
    return legal_count(vertex, part) > 0 and any(_lengths(vertex, part))


def _lengths(vertex: Vertex, size: Size) -> tuple[int, ...]:
    """Those of the rows that the vertex gets."""
    if vertex.shape.is_2d or (size.is_grid and vertex.shape.is_continuous):
        return size.numbers[1:] if size.is_grid else size.numbers
    return (size.length,)
