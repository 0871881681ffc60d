"""The default sweep of a user's codelet: the sizes, alignments and edge values that find bugs."""

from collections.abc import Iterator

from codelet_test.plan.case import Case, sized
from codelet_test.plan.layout import fits
from codelet_test.plan.limits import MAX_ELEMENTS, NATIVE_VECTOR_BYTES, VECTOR_BYTES, round_up
from codelet_test.plan.rounds import swept
from codelet_test.plan.settings import Settings
from codelet_test.plan.sizes import Size
from codelet_test.plan.stream import UNIFORM_RUN, stream_of
from codelet_test.plan.vertex import Vertex

# Past two 64-byte vectors of bytes, and past two rounds of six workers.
SMALL_SIZES = 136
_LARGE_SIZES = [2**power + step for power in range(8, 17) for step in (-1, 0, 1)] + [70_001]
# Between those, for loops that work in blocks of some other length. No two have the same remainder by 64.
_MEDIUM_SIZES = [64 * (4 + step * step // 12) + 37 * step % 64 for step in range(1, 31)]
_VECTORS_IN_A_TEST = 256
_RAGGED_ROWS = [(1, 2, 3, 4, 5), (9, 0, 8, 7), (25, 12, 21), (1,) * 13, (300, 1)]
_GRIDS = [(rows, columns) for rows in (1, 3, 6, 7, 13) for columns in (1, 3, 4, 5, 8, 33)]


def sweep(vertex: Vertex, settings: Settings, align_starts: tuple[int, ...] = ()) -> Iterator[Case]:
    """Smallest first, so that the first failure of a kind is already a simple one."""
    aligns = align_starts or legal_alignments(vertex)
    unplaced = _cases(vertex, settings, aligns, is_free=not align_starts)
    cases = (case for each in unplaced for case in each.placements if fits(case, settings))
    return (each for case in cases for each in swept(case, aligns[0])) if vertex.shape.family == "reduce" else cases


def legal_alignments(vertex: Vertex) -> tuple[int, ...]:
    step = min(operand.alignment for operand in vertex.operands if operand.extent == "full")
    return tuple(range(0, NATIVE_VECTOR_BYTES if vertex.is_native else VECTOR_BYTES, step))


def legal_length(vertex: Vertex, length: int) -> int:
    """The first length from `length` up that the kernel's contract allows."""
    return round_up(max(length, vertex.contract.min_size), vertex.contract.size_multiple)


def longest_row(vertex: Vertex) -> int:
    most = vertex.length_limit.most if vertex.length_limit else MAX_ELEMENTS
    most = min(most, vertex.placer.longest(vertex)) if vertex.placer else most
    return most - most % vertex.contract.size_multiple


def _cases(vertex: Vertex, settings: Settings, aligns: tuple[int, ...], is_free: bool) -> Iterator[Case]:
    """`is_free` says that the user chose no alignment."""
    shape, step = vertex.shape, vertex.contract.size_multiple
    # Under a contract, as many different sizes as the kernel has paths for: a few multiples at least.
    smallest = legal_length(vertex, 0)
    lengths = range(smallest, smallest + max(SMALL_SIZES, 9 * step), step)
    sizes = [Size((length,)) for length in lengths]
    if shape.is_2d:
        sizes += [Size(tuple(legal_length(vertex, length) for length in rows)) for rows in _RAGGED_ROWS]
    if shape.second == "outer" or shape.is_continuous:
        sizes += [Size((rows, legal_length(vertex, columns)), is_grid=True) for rows, columns in _GRIDS]
    full = [operand for operand in vertex.operands if operand.extent == "full"]
    loose = [operand for operand in full if is_free and len(full) > 1 and operand.alignment in aligns]
    for size in sizes:
        case = sized(vertex, size)
        yield from (case._replace(align=align) for align in aligns)
        # A loop that peels elements until one operand is aligned may wrongly take the others to be.
        yield from (case._replace(align=each.alignment, align_only=each.name) for each in loose)
    if shape.second == "inner":
        for repeats, b_length in _GRIDS:
            size = Size((legal_length(vertex, repeats) * b_length,))
            yield sized(vertex, size, Size((b_length,)))._replace(align=aligns[0])

    longest = longest_row(vertex)
    if shape.family != "reduce":
        yield from _special_values(vertex, settings, aligns[0], longest)

    large = {min(legal_length(vertex, length), longest) for length in (*_MEDIUM_SIZES, *_LARGE_SIZES)}
    for length in sorted(large - set(lengths)):
        case = sized(vertex, Size((length,)))
        yield from (case._replace(align=align) for align in dict.fromkeys((aligns[0], *aligns[1:2])))


def _special_values(vertex: Vertex, settings: Settings, align: int, longest: int) -> Iterator[Case]:
    # Each edge value or pair ends one test of odd size, so it is in the tail whatever the vector's width.
    for count, position in enumerate(stream_of(vertex, settings.seed).edge_positions()):
        case = sized(vertex, Size((min(legal_length(vertex, 129 + 2 * (count % 64)), longest),)))
        start = (position + 1 - case.elements) % stream_of(vertex, settings.seed).period
        yield case._replace(align=align, data_start=start)

    for position in stream_of(vertex, settings.seed).uniform_positions():
        case = sized(vertex, Size((min(legal_length(vertex, UNIFORM_RUN), longest),)))
        yield case._replace(align=align, data_start=position)

    # Each block of a quantiser's gallery ends a test of an odd number of blocks.
    for position in stream_of(vertex, settings.seed).gallery_positions():
        case = sized(vertex, Size((min(legal_length(vertex, 3 * vertex.block), longest),)))
        start = (position + vertex.block - case.elements) % stream_of(vertex, settings.seed).period
        yield case._replace(align=align, data_start=start)

    if vertex.contract.lanes:
        case = sized(vertex, Size((legal_length(vertex, _VECTORS_IN_A_TEST * vertex.contract.lanes),)))
        for position in stream_of(vertex, settings.seed).lane_positions()[:: case.elements]:
            yield case._replace(align=align, data_start=position)
