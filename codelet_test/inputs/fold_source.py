"""The data source of reductions. A row gives one value only, so a test is run in rounds, each on other data.

A round's number, which is what --data-start takes, holds a kind of row and a phase. The phase says which elements
count, and where a special value lies: phase 0 is about the last element, phase 1 the one before it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from codelet_test.inputs.domain import domain_of
from codelet_test.inputs.draws import indices_within
from codelet_test.inputs.fold_rows import KINDS, NOT_FINITE, PLANTED, capacity, kinds_for, rows_of_kind
from codelet_test.inputs.uniform import BODY_AND_TAIL, EXTREMES, extreme_of, set_input_values
from codelet_test.model.case import Arrays, Case, Layout
from codelet_test.model.data import DataKind
from codelet_test.model.fault import Grade
from codelet_test.model.kernel import Traits
from codelet_test.model.limits import ceil_div
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import encode
from codelet_test.operations.reductions import SELECTIONS, SUMS

# Rows of these lengths are filled with one extreme value, which overflows a narrow accumulator.
_EXTREME_LENGTHS = (2, 16, BODY_AND_TAIL, 8193, 70_001)
_RULED_OUT_BY = {"subnormals": "flush_subnormals", **dict.fromkeys(NOT_FINITE, "finite_only")}
# A test gets all its phases if they are this few, and have this many elements in all: enough for a sum of bfloat16s
# at every size of the default sweep.
_FEW_PHASES, _FEW_ELEMENTS = 300, 2**25
# If not, it gets no more than these.
_MOST_PHASES, _MOST_COMPILED_PHASES, _MOST_ELEMENTS = 136, 4097, 2**22
# Assembly is interpreted, so its phases have fewer elements in all: for a test, and for one that is merely swept.
_MOST_INTERPRETED, _MOST_INTERPRETED_SWEPT = 2**17, 2**13
# In the default sweep: the sizes that get every kind of row, and the phases of the rest if they can't have all.
_THOROUGH_SIZES = {*range(137), 1025, 8193, 70_001}
# Where a narrow count of the true values wraps to 0.
_WRAPPING_SIZES = (2**8, 2**16)
_SWEPT_PHASES = 12
_LONGEST_IN_ROUNDS = 2**20


class FoldRows:
    """A test's `data_start` is the number of its round."""

    def draw(self, spec: Spec, layout: Layout, seed: int) -> Arrays:
        inputs = _drawn(spec, layout.cases, seed)
        set_input_values(spec, layout, inputs)
        return inputs

    def typical(self, spec: Spec, layout: Layout, seed: int, evaluate: Callable[[Arrays], Array] | None) -> Arrays:
        # Round 0 is that of ordinary rows.
        return self.draw(spec, Layout([case._replace(data_start=0) for case in layout.cases]), seed)

    def special_cases(
        self, spec: Spec, traits: Traits, settings: Settings, case_for_size: Callable[[int], Case]
    ) -> Iterator[list[Case]]:
        name = spec.values.inputs[0].name
        yield [
            case._replace(input_values=((name, word),))
            for case in dict.fromkeys(map(case_for_size, _EXTREME_LENGTHS))
            for word in EXTREMES
            if _result_fits(spec, word, case.elements)
        ]

    def sweep_rounds(self, spec: Spec, traits: Traits, case: Case, is_first_placement: bool) -> list[Case]:
        """Returns a test as the default sweep runs it. That can't afford every round, so most are of ordinary rows."""
        length, step = max(case.folds), spec.contract.size_multiple
        if case.input_values:
            return [case]
        if case.calls > 1 or length > _LONGEST_IN_ROUNDS:
            phases = [0]
        elif not is_first_placement:
            # The ends, and a place that a loop which peels elements up to an aligned one may skip.
            spots = (0, length - 1, length - 1 - (length + case.align) % 19)
            phases = list(dict.fromkeys(phase % _stride(spec, case) for phase in spots))
        elif _THOROUGH_SIZES.isdisjoint(range(length - step + 1, length + 1)):
            most = _SWEPT_PHASES
            if traits.speed == "interpreted":
                most = min(most, max(_MOST_INTERPRETED_SWEPT // case.elements, 2))
            phases = _phases(spec, traits, case, most)
        else:
            return [case]
        rounds = [_round_number(KINDS[0], phase) for phase in phases]
        if length in _WRAPPING_SIZES and "no identity" in kinds_for(spec):
            rounds.append(_round_number("no identity", 0))
        return [case._replace(data_start=number) for number in rounds]

    def retries(self, spec: Spec, traits: Traits, case: Case) -> Iterable[Case]:
        if case.data_start is not None or case.input_values or not case.elements:
            return ()
        # They are made one by one, since there can be thousands, and none is needed once one has failed.
        return (case._replace(data_start=number) for number in _further_rounds(spec, traits, case))

    def grade(self, spec: Spec, case: Case) -> Grade:
        kind = _row_kind(spec, case)
        if kind in (*NOT_FINITE, "subnormals"):
            return Grade.GROSS_ON_SPECIAL
        return Grade.GROSS_ON_EXTREME if kind == "large values" else Grade.GROSS_ON_MODERATE

    def start_of(self, spec: Spec, case: Case, seed: int) -> int:
        return case.data_start or 0

    def moved(self, spec: Spec, case: Case, seed: int, failed: Case, position: int | None, at_end: bool) -> Case:
        # Phase 0 is about the row's last element.
        return case._replace(data_start=_round_number(_row_kind(spec, failed), 0) if at_end else failed.data_start or 0)

    def landmarks(self, spec: Spec, seed: int) -> None:
        return None

    def kind_of(self, spec: Spec, case: Case) -> DataKind | None:
        kind = _row_kind(spec, case)
        return None if kind == KINDS[0] else DataKind(kind, _RULED_OUT_BY.get(kind, ""), kind != "random values")

    def on_every_kind(self, spec: Spec, cases: Sequence[Case]) -> Iterator[Case]:
        for kind in kinds_for(spec):
            for case in cases:
                for phase in (0, 1, max(*case.folds, 1) - 1):
                    yield case._replace(data_start=_round_number(kind, phase))


def _drawn(spec: Spec, cases: Sequence[Case], seed: int) -> Arrays:
    """Returns the rows; then the scale and what the output holds, if the kernel reads them."""
    counts = np.array([len(case.folds) for case in cases])
    lengths = np.array([length for case in cases for length in case.folds])
    first_phases, kinds = np.divmod([case.data_start or 0 for case in cases], len(KINDS))
    phases = np.repeat(first_phases, counts) + indices_within(counts)
    allowed = kinds_for(spec)
    kinds = np.repeat(np.array([index if kind in allowed else 0 for index, kind in enumerate(KINDS)])[kinds], counts)

    rows = np.empty(lengths.sum(), spec.data_type.dtype)
    for kind in np.flatnonzero(np.bincount(kinds)).tolist():
        chosen = kinds == kind
        rows[np.repeat(chosen, lengths)] = rows_of_kind(spec, KINDS[kind], lengths[chosen], phases[chosen], seed)
    first, *others = spec.values.inputs
    inputs, row_scales = {first.name: rows}, np.zeros(len(lengths))
    for operand in others:
        if operand.is_output:
            inputs[operand.name] = _initial_values(spec, kinds, phases + lengths, row_scales)
        else:
            keys = np.array([case.elements + (case.data_start or 0) + seed % 6 for case in cases])
            scales = np.array(_scales(spec))[keys % 3]
            inputs[operand.name], row_scales = encode(operand.format, scales), np.repeat(scales, counts)
    return inputs


def _initial_values(spec: Spec, kinds: Array, keys: Array, scales: Array) -> Array:
    """Returns what the output of an update holds at the start, for each row."""
    values = 1 + keys % 7
    if spec.operation.name == "LOG_ADD":  # Of about the weight of one element.
        values = scales - 1 - values / 8
    elif spec.output_type.kind == "bool":  # True would hide an ordinary row.
        values = (kinds != 0) & (values % 2 == 1)
    return encode(spec.output_type, values)


def _scales(spec: Spec) -> tuple[float, float, float]:
    """Returns values that the accumulator's type holds, since a vertex converts its scale to that."""
    if spec.operation.name == "LOG_ADD":
        return 0.5, -0.5, 1
    by_kind = {"float": (2, -2, 0.5), "signed": (2, -2, 3), "unsigned": (2, 3, 2), "bool": (1, 1, 1)}
    return by_kind[spec.data_type.kind]


def _result_fits(spec: Spec, word: str, length: int) -> bool:
    """Returns whether a row of the lowest or highest value has a result that overflows in no order of evaluation."""
    name, target = spec.operation.name, spec.output_type
    if name in SELECTIONS:
        return True
    if name not in SUMS or target.is_float or len(spec.values.inputs) > 1:
        return False
    term = extreme_of(domain_of(spec, 0), word) ** (2 if name == "SQUARE_ADD" else 1)
    return bool(target.lowest <= term * length <= target.highest)


def _round_number(kind: str, phase: int) -> int:
    return KINDS.index(kind) + phase * len(KINDS)


def _row_kind(spec: Spec, case: Case) -> str:
    kind = KINDS[(case.data_start or 0) % len(KINDS)]
    return kind if kind in kinds_for(spec) else KINDS[0]


def _further_rounds(spec: Spec, traits: Traits, case: Case) -> Iterator[int]:
    """Yields the numbers of a test's rounds, but for round 0. The test must have an element."""
    length = max(case.folds)
    elements = _MOST_INTERPRETED if traits.speed == "interpreted" else _MOST_ELEMENTS
    most_phases = _MOST_COMPILED_PHASES if traits.speed == "compiled" else _MOST_PHASES
    most = min(most_phases, max(elements // case.elements, 3))
    yield from (_round_number(KINDS[0], phase) for phase in _phases(spec, traits, case, most)[1:])
    for kind in kinds_for(spec)[1:]:
        spots = (0, length - 1, length // 2) if kind in (*PLANTED, "random values") and most > 3 else (0,)
        yield from (_round_number(kind, phase) for phase in dict.fromkeys(spots))


def _stride(spec: Spec, case: Case) -> int:
    """Returns the number of phases in which every element counts once."""
    return max(ceil_div(max(case.folds), capacity(spec)), 1)


def _phases(spec: Spec, traits: Traits, case: Case, most: int) -> list[int]:
    """Returns all phases, from 0, if they are few.

    If not, it takes the row's ends and middle, the edges of blocks, its tail and head, and then places all over it.
    """
    length, stride = max(case.folds), _stride(spec, case)
    few_elements = _MOST_INTERPRETED if traits.speed == "interpreted" else _FEW_ELEMENTS
    if stride <= most or (stride <= _FEW_PHASES and stride * case.elements <= few_elements):
        return list(range(stride))
    edges = [2**power - step for power in range(length.bit_length() - 1, 3, -1) for step in (0, 1)]
    tails = [length - length % lanes - step for lanes in (4, 8, 16, 64) for step in (0, 1)]
    indices = [length - 1, 0, length // 2, *edges[:2], length - 2, 1, *tails, *edges]
    indices += [index for step in range(2, 32) for index in (length - 1 - step, step)]
    indices += [step * 2654435761 % length for step in range(most)]
    return list(dict.fromkeys((length - 1 - index) % stride for index in indices))[:most]
