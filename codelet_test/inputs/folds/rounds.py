"""A row gives one value only, so a reduction's test is run in rounds, each on other data.

A round's number, which is what --data-start takes, holds a kind of row and a phase. The phase says which elements
count, and where a special value lies: phase 0 is about the last element, phase 1 the one before it.
"""

from codelet_test.inputs.folds.row_kinds import KINDS, PLANTED, capacity, kinds_for
from codelet_test.model.case import Case
from codelet_test.model.kernel import Traits
from codelet_test.model.limits import ceil_div
from codelet_test.model.spec import Spec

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


def round_number(kind: str, phase: int) -> int:
    return KINDS.index(kind) + phase * len(KINDS)


def kind_of(spec: Spec, case: Case) -> str:
    kind = KINDS[(case.data_start or 0) % len(KINDS)]
    return kind if kind in kinds_for(spec) else KINDS[0]


def further_rounds(spec: Spec, traits: Traits, case: Case) -> list[int]:
    """Returns the numbers of a test's rounds, but for round 0. The test must have an element."""
    length = max(case.folds)
    elements = _MOST_INTERPRETED if traits.speed == "interpreted" else _MOST_ELEMENTS
    most_phases = _MOST_COMPILED_PHASES if traits.speed == "compiled" else _MOST_PHASES
    most = min(most_phases, max(elements // case.elements, 3))
    rounds = [round_number(KINDS[0], phase) for phase in _phases(spec, traits, case, most)[1:]]
    for kind in kinds_for(spec)[1:]:
        spots = (0, length - 1, length // 2) if kind in (*PLANTED, "random values") and most > 3 else (0,)
        rounds += [round_number(kind, phase) for phase in dict.fromkeys(spots)]
    return rounds


def sweep_rounds(spec: Spec, traits: Traits, case: Case, is_first_placement: bool) -> list[Case]:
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
    rounds = [round_number(KINDS[0], phase) for phase in phases]
    if length in _WRAPPING_SIZES and "no identity" in kinds_for(spec):
        rounds.append(round_number("no identity", 0))
    return [case._replace(data_start=number) for number in rounds]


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
