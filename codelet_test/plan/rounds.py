"""A row gives one value only, so a reduction's test is run in rounds, each on other data.

A round's number, which is what --data-start takes, holds a kind of row and a turn. The turn says which elements
count, and where a special value lies: turn 0 is about the last element, turn 1 the one before it.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import encode
from codelet_test.plan.case import Case
from codelet_test.plan.draws import KeyedDraws
from codelet_test.plan.limits import ceil_div
from codelet_test.plan.row_data import Rows
from codelet_test.plan.row_kinds import KINDS, PLANTED, capacity, kinds_for
from codelet_test.plan.vertex import Vertex

# Bounds on the turns of one test: the elements in them all, and their number on the tile and on this machine.
_MOST_ELEMENTS = 2**22
_MOST_TURNS = (136, 4097)
# In the default sweep, the sizes that get every round; again on the tile and on this machine.
_THOROUGH_SIZES = ({*range(41), 135, 1025, 8193}, {*range(137), 1025, 8193, 70_001})


def round_number(kind: str, turn: int) -> int:
    return KINDS.index(kind) + turn * len(KINDS)


def kind_of(case: Case) -> str:
    kind = KINDS[(case.data_start or 0) % len(KINDS)]
    return kind if kind in kinds_for(case.vertex) else KINDS[0]


def further_rounds(case: Case) -> list[int]:
    """All but round 0."""
    length, vertex = max(case.folds), case.vertex
    if not length:
        return []
    stride = ceil_div(length, capacity(vertex))
    most = min(_MOST_TURNS[vertex.is_native], max(_MOST_ELEMENTS // case.elements, 2))
    turns = range(stride) if stride <= most else list(dict.fromkeys(t % stride for t in _likeliest(length, most)))
    rounds = [round_number(KINDS[0], turn) for turn in turns[1:most]]
    for kind in kinds_for(vertex)[1:]:
        spots = (0, length - 1, length // 2) if kind in (*PLANTED, "random values") and most > 2 else (0,)
        rounds += [round_number(kind, turn) for turn in dict.fromkeys(spots)]
    return rounds


def _likeliest(length: int, count: int) -> Iterator[int]:
    """Turns for the ends of a row, then for its tail and head and the edges of blocks, then for all over it."""
    edges = [2**power - step for power in range(length.bit_length() - 1, 3, -1) for step in (0, 1)]
    yield from (0, length - 1, *range(16), *(length - 1 - index for index in (*edges, *range(16))), *range(64))
    yield from (step * 2654435761 % length for step in range(count))


def swept(case: Case, first_align: int) -> list[Case]:
    """The default sweep can't afford every round of every test: most are about the row's two ends alone."""
    vertex, length = case.vertex, max(case.folds)
    smaller = range(max(length - vertex.contract.size_multiple + 1, 0), length + 1)
    if case.align == first_align and not _THOROUGH_SIZES[vertex.is_native].isdisjoint(smaller):
        return [case]
    turns = (0, length - 1) if length > capacity(vertex) else (0,)
    return [case._replace(data_start=round_number(KINDS[0], turn)) for turn in turns]


def draw_reduction_inputs(cases: Sequence[Case], seed: int) -> list[Array]:
    """The partials; then the scale and what the output holds, if the vertex has them."""
    vertex = cases[0].vertex
    counts = [len(case.folds) for case in cases]
    lengths = np.array([length for case in cases for length in case.folds])
    first_turns, kinds = np.divmod([case.data_start or 0 for case in cases], len(KINDS))
    turns = np.repeat(first_turns, counts) + indices_within(np.array(counts))
    allowed = kinds_for(vertex)
    kinds = np.repeat(np.array([index * (kind in allowed) for index, kind in enumerate(KINDS)])[kinds], counts)

    partials = np.empty(lengths.sum(), vertex.data_type.dtype)
    for kind in np.flatnonzero(np.bincount(kinds)).tolist():
        chosen = kinds == kind
        partials[np.repeat(chosen, lengths)] = _rows(vertex, KINDS[kind], lengths[chosen], turns[chosen], seed)
    keys = [case.elements + (case.data_start or 0) + seed % 6 for case in cases]
    scales = np.array(_scales(vertex))[np.array(keys) % 3]
    inputs = [partials, scales.astype(np.float32)] if vertex.shape.is_scaled else [partials]
    if vertex.shape.in_place:
        olds = 1 + (turns + lengths) % 7
        if vertex.operation.name == "LOG_ADD":  # Of about the weight of one element.
            olds = np.repeat(scales, counts) * (len(inputs) - 1) - 1 - olds / 8
        elif vertex.output_type.kind == "bool":
            olds = olds == 1
        inputs.append(encode(vertex.output_type, olds))
    return inputs


def indices_within(lengths: Array) -> Array:
    """0, 1, 2 and so on, for each length in turn."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _rows(vertex: Vertex, kind: str, lengths: Array, turns: Array, seed: int) -> Array:
    index, whole = indices_within(lengths), np.maximum(lengths, 1)
    strides = -(-whole // capacity(vertex, kind))
    live = index % np.repeat(strides, lengths) == np.repeat((whole - 1 - turns) % strides, lengths)
    is_spot = index == np.repeat((whole - 1 - turns) % whole, lengths)
    draws = KeyedDraws(seed, np.repeat(turns * 2**28 + lengths, lengths), index)
    return Rows(vertex, kind, draws, np.repeat(-(-whole // strides), lengths), live, index).values(is_spot)


def _scales(vertex: Vertex) -> tuple[float, float, float]:
    """Values that the accumulator's type holds, since a vertex converts its scale to that."""
    if vertex.operation.name == "LOG_ADD":
        return 0.5, -0.5, 1
    by_kind = {"float": (2, -2, 0.5), "signed": (2, -2, 3), "unsigned": (2, 3, 2), "bool": (1, 1, 1)}
    return by_kind[vertex.data_type.kind]
