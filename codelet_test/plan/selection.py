"""Which tests a run holds: vertices, times sizes, times alignments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat

from codelet_test.errors import UsageError, unknown_name
from codelet_test.inputs.stream import stream_of
from codelet_test.inputs.uniform import check_input_values
from codelet_test.model.case import Case, InputValues, sized
from codelet_test.model.limits import MAX_ELEMENTS, MAX_TESTS, TILE_BYTES, round_up
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Vertex
from codelet_test.plan.batches import checked_footprint
from codelet_test.plan.left_out import check_something_is_left, contract_text, legal_count
from codelet_test.plan.sizes import Size, Sizes
from codelet_test.plan.stretched import stretching_obstacle
from codelet_test.plan.sweep import legal_length, sweep


@dataclass(frozen=True, kw_only=True)
class Selection:
    vertices: Sequence[Vertex]
    settings: Settings
    # With no sizes, each vertex gets the default sweep.
    sizes: Sizes
    second_sizes: Sizes
    align_starts: tuple[int, ...] = ()
    slices: int = 1
    operand_distance: int | None = None
    data_start: int | None = None
    align_only: str | None = None
    offsets: tuple[tuple[str, int], ...] = ()
    calls: int = 1
    input_values: InputValues = ()

    def __iter__(self) -> Iterator[Case]:
        return chain.from_iterable(map(self.cases_of, self.vertices))

    def cases_of(self, vertex: Vertex) -> Iterator[Case]:
        aligns = self._aligns(vertex)
        if not self.sizes:
            return sweep(vertex, self.settings, tuple(aligns) if self.align_starts else ())
        cases = self._cases(vertex, self.sizes, aligns)
        return (each for case in cases for each in case.placements) if vertex.placer else cases

    def count(self, vertex: Vertex) -> int:
        if not self.sizes:
            return sum(1 for _ in self.cases_of(vertex))
        count = sum(legal_count(vertex, part) for part in self.sizes.parts) * len(self._aligns(vertex))
        # More sizes than a tile has bytes are refused later.
        return sum(1 for _ in self.cases_of(vertex)) if vertex.placer and count < TILE_BYTES else count

    def checked_total(self) -> int:
        """The number of tests. Refuses a selection that is empty, past a limit, or has sizes that don't fit."""
        total = 0
        for vertex in self.vertices:
            _check_blocks(vertex, self.sizes)
            check_something_is_left(vertex, self.sizes)
            if not self.sizes and not any(case.elements for case in self.cases_of(vertex)):
                raise _empty_sweep(vertex)
            total += self.count(vertex)
            if total > MAX_TESTS:
                raise UsageError(
                    f"the selection is past the limit of {MAX_TESTS:,} (10 million) tests in a run; "
                    "select fewer sizes or vertices"
                )
        # Vertices of one shape and the same element sizes have the same layouts.
        alike = {(v.shape, v.operands, v.allow_misaligned, v.length_limit): v for v in self.vertices}
        for vertex in alike.values():
            for case in self._telling_cases(vertex):
                if max(case.elements, sum(case.broadcast_rows)) > MAX_ELEMENTS:
                    raise UsageError(f"{case.name} is past the limit of 2^28 elements in a test", "--size")
                if case.is_too_long and (limit := vertex.length_limit):
                    raise UsageError(f"{case.name} is too long: {limit.field} counts up to {limit.most}", "--size")
                if obstacle := case.placements[0].obstacle or stretching_obstacle(case):
                    raise UsageError(f"{case.name} can't be run: {obstacle}", "--size")
                checked_footprint(case, self.settings)
        for vertex in self.vertices:
            names = [operand.name for operand in vertex.operands]
            for name in (self.align_only, *dict(self.offsets)):
                if name is not None and name not in names:
                    raise unknown_name("operand", name, names, f"{vertex.name} has {', '.join(names)}.")
            check_input_values(vertex, self.input_values)
            if vertex.contract.domain:
                stream_of(vertex, self.settings.seed)
        return total

    def warnings(self) -> list[str]:
        sizes = sorted({_smallest_element(vertex) for vertex in self.vertices})
        warnings = [
            f"--align-start {align} is rounded down to {align - align % size} for {size}-byte elements"
            for align in dict.fromkeys(self.align_starts)
            for size in sizes
            if align % size
        ]
        for name, offset in self.offsets:
            steps = {each.alignment for vertex in self.vertices for each in vertex.operands if each.name == name}
            warnings += [
                f"--align-each {name}={offset} is rounded down to {offset - offset % step}, "
                f"since {name} is aligned to {step} bytes"
                for step in sorted(steps)
                if offset % step
            ]
        return warnings

    def _aligns(self, vertex: Vertex) -> list[int]:
        size = _smallest_element(vertex)
        return [align - align % size for align in self.align_starts] or [0]

    def _cases(self, vertex: Vertex, sizes: Sizes, aligns: list[int]) -> Iterator[Case]:
        is_plain = aligns == [0] and self.data_start is None and self.operand_distance is None
        is_plain = is_plain and not self.offsets and not self.input_values and self.calls == 1
        has_contract = vertex.contract.min_size > 0 or vertex.contract.size_multiple > 1
        for size, size2 in zip(sizes, chain(self.second_sizes, repeat(None)), strict=False):
            if has_contract and not legal_count(vertex, size):
                continue
            case = sized(vertex, size, size2, self.slices)
            if is_plain:
                yield case
                continue
            for align in aligns:
                yield case._replace(
                    align=align,
                    align_only=self.align_only,
                    offsets=self.offsets,
                    calls=self.calls,
                    input_values=self.input_values,
                    data_start=self.data_start,
                    operand_distance=self.operand_distance,
                )

    def _telling_cases(self, vertex: Vertex) -> Iterator[Case]:
        """Those with a second size, and the ends of each range: if these can run, so can the rest."""
        aligns = [max(self._aligns(vertex))]
        yield from islice(self._cases(vertex, self.sizes, aligns), len(self.second_sizes))
        position = 0
        for part in self.sizes.parts:
            position += len(part) if isinstance(part, range) else 1
            if position > len(self.second_sizes):
                ends = Sizes(
                    (part[:2], part[-vertex.contract.size_multiple - 1 :]) if isinstance(part, range) else (part,)
                )
                for size in ends:
                    if legal_count(vertex, size):
                        case = sized(vertex, size, None, self.slices)
                        yield case._replace(
                            align=aligns[0], offsets=self.offsets, operand_distance=self.operand_distance
                        )


def _empty_sweep(vertex: Vertex) -> UsageError:
    least = sized(vertex, Size((legal_length(vertex, 1),))).placements[0]
    if least.obstacle:
        return UsageError(f"{least.name} can't be run: {least.obstacle}", "--call")
    limits = contract_text(vertex) or "its state"
    return UsageError(
        f"no size is left that has an element and fits both {limits} and the tile, so {vertex.label} would be tested "
        "on nothing; ask for less, or use --device-type IpuModel2, which has no memory limit"
    )


def _check_blocks(vertex: Vertex, sizes: Sizes) -> None:
    """A range stands for those of its sizes that are whole blocks."""
    for part in sizes.parts if vertex.block > 1 else ():
        first, last = (part.start, part[-1]) if isinstance(part, range) else (part.length, part.length)
        if (nearest := round_up(first, vertex.block)) > last:
            blocks = ", ".join(f"{each.name} has one item per {each.per}" for each in vertex.operands if each.per > 1)
            cause = f"{first}..{last} holds" if isinstance(part, range) else f"{part} is"
            raise UsageError(
                f"--size {cause} no multiple of the block of {vertex.block} elements ({blocks}); the next is {nearest}",
                "--size",
            )


def _smallest_element(vertex: Vertex) -> int:
    return min(operand.format.alignment for operand in vertex.operands)
