"""The default sweep of a user's codelet: the sizes, alignments and edge values that find bugs."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from codelet_test.inputs.folds.rounds import swept
from codelet_test.inputs.stream import UNIFORM_RUN, stream_of
from codelet_test.inputs.uniform import edge_value_pairings, extreme_values, undefined_values
from codelet_test.ipu.addresses import fits
from codelet_test.model.case import Case, sized
from codelet_test.model.limits import MAX_ELEMENTS, NATIVE_VECTOR_BYTES, VECTOR_BYTES, round_up
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Operand, Vertex
from codelet_test.plan.sizes import Size
from codelet_test.plan.skews import Offsets, skews
from codelet_test.plan.stretched import stretched_cases

_LARGE_SIZES = [2**power + step for power in range(8, 17) for step in (-1, 0, 1)] + [70_001]
# Between those, for loops that work in blocks of some other length. No two have the same remainder by 64.
_MEDIUM_SIZES = [64 * (4 + step * step // 12) + 37 * step % 64 for step in range(1, 31)]
_VECTORS_IN_A_TEST = 256
_SKEWS_OF_A_SMALL_SIZE = 2
# Two of the widest vectors of bytes, and a tail of whole pairs and one more.
_BODY_AND_TAIL = 131
_EXTREME_FOLDS = (2, 16, _BODY_AND_TAIL, 8193, 70_001)
_LONG_BYTES, _LONG_TAIL = 2**24, 4157
_MANY_CALLS, _MANY_CALLS_WHEN_THOROUGH, _MOST_CALLED_ELEMENTS = 2200, 70_000, 2**27
# For each part of the sweep, where --min-size or --size-multiple makes every test large.
_MOST_ELEMENTS, _FEWEST_TESTS = 2**22, 4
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
    full = [operand for operand in vertex.operands if operand.extent == "full"]
    loose = [operand for operand in full if is_free and len(full) > 1 and operand.alignment in aligns]
    skewed = skews(full) if loose and vertex.is_native else iter(())
    longest = longest_row(vertex)

    def at(length: int) -> Case:
        return sized(vertex, Size((min(legal_length(vertex, length), longest),)))._replace(align=aligns[0])

    yield from _small_sizes(vertex, aligns, loose, skewed)
    if vertex.shape.family != "reduce":
        yield from _thinned(list(_special_values(vertex, settings, aligns[0], longest)))
    yield from _thinned(list(_uniform_inputs(vertex, settings, at)))
    for length in sorted({at(length).elements for length in (*_MEDIUM_SIZES, *_LARGE_SIZES)} - set(_lengths(vertex))):
        yield from (at(length)._replace(align=align) for align in aligns[:2])
        count = 4 if length >= _LARGE_SIZES[-1] else 1
        yield from (at(length)._replace(offsets=offsets) for offsets in islice(skewed, count))
    if vertex.is_native:
        calls = _MANY_CALLS_WHEN_THOROUGH if settings.thorough else _MANY_CALLS
        case = at(_BODY_AND_TAIL)
        if (calls := min(calls, _MOST_CALLED_ELEMENTS // max(case.elements, 1))) > 1:
            yield case._replace(calls=calls)
    for length in _long_lengths(vertex, settings):
        if length <= longest:
            yield at(length)
            # A path for long rows may first test the alignment, or align one operand and trust the others.
            if loose:
                yield at(length)._replace(offsets=next(skews(full)))
            elif aligns[1:]:
                yield at(length)._replace(align=aligns[1])
    if settings.thorough and not aligns[0]:
        yield from stretched_cases(vertex)


def _lengths(vertex: Vertex) -> range:
    """The small sizes. Under a contract, there are as many as the kernel has paths for: a few multiples at least."""
    smallest, step = legal_length(vertex, 0), vertex.contract.size_multiple
    lengths = range(smallest, smallest + max(SMALL_SIZES, 9 * step), step)
    return lengths[: max(_MOST_ELEMENTS // max(smallest, step), _FEWEST_TESTS)]


def _small_sizes(
    vertex: Vertex, aligns: tuple[int, ...], loose: Sequence[Operand], skewed: Iterator[Offsets]
) -> Iterator[Case]:
    """Each at every placement; or, if a contract has made them large, at as many in turn as can be afforded."""
    shape, lengths = vertex.shape, _lengths(vertex)
    sizes = [Size((length,)) for length in lengths]
    if shape.is_2d:
        sizes += [Size(tuple(legal_length(vertex, length) for length in rows)) for rows in _RAGGED_ROWS]
    if shape.second == "outer" or shape.is_continuous:
        sizes += [Size((rows, legal_length(vertex, columns)), is_grid=True) for rows, columns in _GRIDS]
    affordable = max(_MOST_ELEMENTS // sum(lengths), 1)
    for turn, size in enumerate(sizes):
        case = sized(vertex, size)
        placed = [case._replace(align=align) for align in aligns]
        # A loop that peels elements until one operand is aligned may wrongly take the others to be.
        placed += [case._replace(align=each.alignment, align_only=each.name) for each in loose]
        placed += [case._replace(offsets=offsets) for offsets in islice(skewed, _SKEWS_OF_A_SMALL_SIZE)]
        if affordable < len(placed):
            placed = [placed[(turn * affordable + step) % len(placed)] for step in range(affordable)]
        yield from placed
    if shape.second == "inner":
        for repeats, b_length in _GRIDS:
            size = Size((legal_length(vertex, repeats) * b_length,))
            yield sized(vertex, size, Size((b_length,)))._replace(align=aligns[0])


def _thinned(cases: list[Case]) -> list[Case]:
    """All of them, unless a contract has made them large; then an even sample."""
    elements = sum(case.elements for case in cases)
    count = max(len(cases) * _MOST_ELEMENTS // max(elements, 1), _FEWEST_TESTS)
    return cases if count >= len(cases) else [cases[index * len(cases) // count] for index in range(count)]


def _uniform_inputs(vertex: Vertex, settings: Settings, at: Callable[[int], Case]) -> Iterator[Case]:
    """Rows of one value. Extremes side by side overflow a sum of neighbours, or a narrow accumulator."""
    lengths = _EXTREME_FOLDS if vertex.shape.family == "reduce" else (_BODY_AND_TAIL,)
    for case in dict.fromkeys(map(at, lengths)):
        yield from (case._replace(input_values=values) for values in extreme_values(vertex, case.elements))
    if not (settings.strict and vertex.is_native) or vertex.shape.family == "reduce":
        return
    yield from (at(_BODY_AND_TAIL)._replace(input_values=values) for values in undefined_values(vertex))
    if any(operand.format.is_float for operand in vertex.plain.operands):
        # Among mixed values, some element nearly always calls for each floating-point flag.
        pairings = edge_value_pairings(vertex)
        yield from (at(_BODY_AND_TAIL)._replace(input_values=values) for values in pairings)
        for case in dict.fromkeys(map(at, range(1, _BODY_AND_TAIL))):
            yield from (case._replace(input_values=values) for values in pairings[:1])


def _long_lengths(vertex: Vertex, settings: Settings) -> list[int]:
    """Those at which paths for threads and streaming stores have begun. Each leaves a tail, however it is shared."""
    if not vertex.takes_long_rows:
        return []
    widest = max(operand.format.size for operand in vertex.plain.operands)
    lengths = [2**20 if settings.is_emulated else min(max(_LONG_BYTES // widest, 2**21), 2**23)]
    if settings.thorough:
        lengths.append(2**24)
    return [length + _LONG_TAIL for length in lengths if length > vertex.contract.min_size]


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
