"""A row gives one value only, so a reduction's test is run in rounds, each on other data.

A round's number, which is what --data-start takes, holds a kind of row and a turn. The turn says which elements
count, and where a special value lies: turn 0 is about the last element, turn 1 the one before it.
"""

from collections.abc import Sequence

import numpy as np

from codelet_test.inputs.draws import KeyedDraws
from codelet_test.inputs.folds.row_data import Rows
from codelet_test.inputs.folds.row_kinds import KINDS, PLANTED, UNIFORM, capacity, kinds_for
from codelet_test.model.case import Case
from codelet_test.model.limits import ceil_div
from codelet_test.model.subject import Vertex
from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import encode
from codelet_test.operations.reductions import SUMS

# A test gets all its turns if they are this few, and have this many elements in all: enough for a sum of bfloat16s
# at every size of the default sweep.
_FEW_TURNS, _FEW_ELEMENTS = 300, 2**25
# If not, it gets no more than these: on the tile and on this machine.
_MOST_TURNS, _MOST_ELEMENTS = (136, 4097), 2**22
# Assembly is interpreted, so its turns have fewer elements in all: for a test, and for one that is merely swept.
_MOST_INTERPRETED, _MOST_INTERPRETED_SWEPT = 2**17, 2**13
# In the default sweep: the sizes that get every kind of row, and the turns of the rest if they can't have all.
_THOROUGH_SIZES = {*range(137), 1025, 8193, 70_001}
# Where a narrow count of the true values wraps to 0.
_WRAPPING_SIZES = (2**8, 2**16)
_SWEPT_TURNS = 12
_LONGEST_IN_ROUNDS = 2**20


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
    elements = _MOST_INTERPRETED if vertex.placer else _MOST_ELEMENTS
    most = min(_MOST_TURNS[vertex.is_native], max(elements // case.elements, 3))
    rounds = [round_number(KINDS[0], turn) for turn in _turns(case, most)[1:]]
    for kind in kinds_for(vertex)[1:]:
        spots = (0, length - 1, length // 2) if kind in (*PLANTED, "random values") and most > 3 else (0,)
        rounds += [round_number(kind, turn) for turn in dict.fromkeys(spots)]
    return rounds


def swept(case: Case, first_align: int) -> list[Case]:
    """The default sweep can't afford every round of every test, so most are of ordinary rows alone."""
    length, step = max(case.folds), case.vertex.contract.size_multiple
    if case.input_values:
        return [case]
    if case.calls > 1 or length > _LONGEST_IN_ROUNDS:
        turns = [0]
    elif case.align != first_align or case.offsets:
        # The ends, and a place that a loop which peels elements up to an aligned one may skip.
        spots = (0, length - 1, length - 1 - (length + case.align) % 19)
        turns = list(dict.fromkeys(turn % _stride(case) for turn in spots))
    elif _THOROUGH_SIZES.isdisjoint(range(length - step + 1, length + 1)):
        affordable = max(_MOST_INTERPRETED_SWEPT // case.elements, 2) if case.vertex.placer else _SWEPT_TURNS
        turns = _turns(case, min(affordable, _SWEPT_TURNS))
    else:
        return [case]
    rounds = [round_number(KINDS[0], turn) for turn in turns]
    if length in _WRAPPING_SIZES and "no identity" in kinds_for(case.vertex):
        rounds.append(round_number("no identity", 0))
    return [case._replace(data_start=number) for number in rounds]


def _stride(case: Case) -> int:
    """The number of turns in which every element counts once."""
    return max(ceil_div(max(case.folds), capacity(case.vertex)), 1)


def _turns(case: Case, most: int) -> list[int]:
    """Turn 0 first. If not all: the row's ends and middle, the edges of blocks, its tail and head, then all over it."""
    length, stride = max(case.folds), _stride(case)
    few_elements = _MOST_INTERPRETED if case.vertex.placer else _FEW_ELEMENTS
    if stride <= most or (stride <= _FEW_TURNS and stride * case.elements <= few_elements):
        return list(range(stride))
    edges = [2**power - step for power in range(length.bit_length() - 1, 3, -1) for step in (0, 1)]
    tails = [length - length % lanes - step for lanes in (4, 8, 16, 64) for step in (0, 1)]
    indices = [length - 1, 0, length // 2, *edges[:2], length - 2, 1, *tails, *edges]
    indices += [index for step in range(2, 32) for index in (length - 1 - step, step)]
    indices += [step * 2654435761 % length for step in range(most)]
    return list(dict.fromkeys((length - 1 - index) % stride for index in indices))[:most]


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
        elif vertex.output_type.kind == "bool":  # True would hide an ordinary row.
            olds = (kinds != 0) & (olds % 2 == 1)
        inputs.append(encode(vertex.output_type, olds))
    return inputs


def indices_within(lengths: Array) -> Array:
    """0, 1, 2 and so on, for each length in turn."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _rows(vertex: Vertex, kind: str, lengths: Array, turns: Array, seed: int) -> Array:
    whole = np.maximum(lengths, 1)
    strides = -(-whole // capacity(vertex, kind))
    firsts, starts = (whole - 1 - turns) % strides, np.cumsum(lengths) - lengths
    # The rest of a sum's row is zeros, which need no drawing; but a --domain may rule them out.
    is_sparse = vertex.operation.name in SUMS and kind not in UNIFORM and not vertex.contract.domain
    steps, offsets = (strides, firsts) if is_sparse else (np.ones_like(strides), np.zeros_like(firsts))
    drawn = -((offsets - lengths) // steps)
    keys, counts, stride, first, step, offset, start = (
        np.repeat(each, drawn)
        for each in (turns * 2**28 + lengths, -(-whole // strides), strides, firsts, steps, offsets, starts)
    )
    index = indices_within(drawn) * step + offset
    stored = np.zeros(lengths.sum(), vertex.data_type.dtype)
    stored[start + index] = Rows(
        vertex, kind, KeyedDraws(seed, keys, index), counts, index % stride == first, index
    ).values()
    if kind == "both infinities":
        stored[starts[lengths > 0]] = encode(vertex.data_type, np.array([-np.inf]))
    if kind in PLANTED:
        stored[(starts + (whole - 1 - turns) % whole)[lengths > 0]] = encode(
            vertex.data_type, np.array([PLANTED[kind]])
        )
    return stored


def _scales(vertex: Vertex) -> tuple[float, float, float]:
    """Values that the accumulator's type holds, since a vertex converts its scale to that."""
    if vertex.operation.name == "LOG_ADD":
        return 0.5, -0.5, 1
    by_kind = {"float": (2, -2, 0.5), "signed": (2, -2, 3), "unsigned": (2, 3, 2), "bool": (1, 1, 1)}
    return by_kind[vertex.data_type.kind]
