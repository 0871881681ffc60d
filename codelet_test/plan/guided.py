"""The tests that come on top of the default sweep: at and beside the constants that the kernel's code compares with.

Nothing says whether an integer is a size or a value, so it is tried as both. Each test is one that flags can ask for.
"""

import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice, zip_longest
from types import MappingProxyType

from codelet_test.inputs.domain import needs_matching_inputs
from codelet_test.inputs.planted import values_near
from codelet_test.inputs.uniform import BODY_AND_TAIL
from codelet_test.model.case import Case
from codelet_test.model.code import Constant
from codelet_test.model.settings import Settings
from codelet_test.model.shapes import nearest_case
from codelet_test.model.signature import DimValues
from codelet_test.model.subject import Subject
from codelet_test.plan.batches import fits
from codelet_test.plan.sweep import longest_row

_MOST_SIZES, _MOST_VALUES = 96, 48
# The steps that the tests of sizes may take together: usually; with --thorough; and where each step is slow.
_BUDGET, _THOROUGH_BUDGET, _SLOW_BUDGET = 2**24 + 2**20, 2**26 + 2**24, 2**22
# A longer test gets one round of data, and is not repeated on both sides of its constant.
_SHORT = 2**14
# Every sweep has each size below this, in each dimension.
_SWEPT = 64
# What the other dimensions are meanwhile.
_OTHERS = (3, 1, 9)
_MANTISSA_BITS = 23


def guided_cases(
    subject: Subject,
    settings: Settings,
    swept: Container[DimValues],
    align: int = 0,
    fixed: Mapping[str, int] = MappingProxyType({}),
) -> list[Case]:
    """`swept` holds the sizes that have had a test, and `fixed` the dimensions of a `--signature` that must stay."""
    if not (constants := subject.kernel.constants(settings)):
        return []
    sized = (case._replace(align=align) for case in _sized(subject, constants, fixed) if case.dims not in swept)
    cases = dict.fromkeys(
        (*_planted(subject, settings, constants, align, fixed), *_affordable(subject, settings, sized))
    )
    placed = (each for case in cases for each in subject.kernel.placements(subject.spec, case))
    return [case for case in placed if fits(subject, case, settings)]


def _sized(subject: Subject, constants: Sequence[Constant], fixed: Mapping[str, int]) -> Iterator[Case]:
    """Yields the most telling test of each constant, then the second of each, and so on."""
    series = [
        [case for length in _lengths(subject, each) for case in _cases_at(subject, length, fixed)]
        for each in constants
        if _may_be_a_size(each)
    ]
    return (case for turn in zip_longest(*series) for case in turn if case)


def _may_be_a_size(constant: Constant) -> bool:
    """A narrow integer that is as large as a float's mantissa, and round, is a mask or a limit of saturation."""
    value = constant.value
    if isinstance(value, float) or constant.size < 4 or not _SWEPT <= value < _THOROUGH_BUDGET * 8:
        return False
    is_round = any((value + step).bit_count() == 1 for step in (-1, 0, 1))
    return not (constant.size == 4 and is_round and value + 1 >= 2**_MANTISSA_BITS)


def _lengths(subject: Subject, constant: Constant) -> list[int]:
    value = int(constant.value)
    lengths = [value, value + 1, value - 1] if constant.is_equality else [value + 1, value, value - 1]
    if value > _SHORT:
        lengths = lengths[:1]
    if not constant.is_equality and not (value > _SHORT and lengths[0] % 8):
        # The code for longer rows has a tail of its own.
        lengths.append(value + 77)
    # The code may count bytes.
    widths = {each.format.size for each in subject.spec.signature.full if value <= _SHORT * each.format.size}
    return lengths + [value // width for width in sorted(widths) if constant.is_equality and value % width == 0]


def _cases_at(subject: Subject, length: int, fixed: Mapping[str, int]) -> Iterator[Case]:
    spec = subject.spec
    if not spec.signature.is_shaped:
        if spec.legal_length(length) <= longest_row(subject):
            yield subject.case_for_size(length)
        return
    names = [name for name in spec.signature.variables if name not in fixed]
    for wanted in _dimensions(names, length):
        if (case := nearest_case(spec, wanted, fixed=fixed)) and subject.kernel.is_meant_for(spec, case):
            yield case


def _dimensions(names: Sequence[str], length: int) -> Iterator[dict[str, int]]:
    """Yields sizes in which a product of dimensions is just past the length, and those in which one is the length."""
    for count in range(min(len(names), 3), 1, -1) if length > _SWEPT**2 // 16 else ():
        side = math.ceil(length ** (1 / count))
        yield from (dict.fromkeys(names, 2) | dict.fromkeys(some, side) for some in combinations(names, count))
    for other in _OTHERS if length <= _SHORT else (1,):
        yield from (dict.fromkeys(names, other) | {name: length} for name in names)


def _affordable(subject: Subject, settings: Settings, cases: Iterable[Case]) -> list[Case]:
    """Returns as many as the budget allows, each with its data, the smallest first."""
    traits, chosen = subject.kernel.traits, list[Case]()
    budget = _THOROUGH_BUDGET if settings.thorough else _BUDGET
    if settings.is_emulated or "long rows" not in traits.supports:
        budget = _SLOW_BUDGET if settings.is_emulated else 16 * _SHORT
    for case in islice(dict.fromkeys(cases), _MOST_SIZES):
        if case.work <= budget and fits(subject, case, settings):
            rounds = _rounds(subject, settings, case)
            rounds = rounds[: max(min(4 * _SHORT, budget) // max(case.work, 1), 1)]
            budget -= case.work * len(rounds)
            chosen += rounds
    return sorted(chosen, key=lambda case: case.work)


def _rounds(subject: Subject, settings: Settings, case: Case) -> Sequence[Case]:
    """Beside an infinity or a huge value an error may not show, so one test ends among ordinary ones and one starts."""
    spec, data = subject.spec, subject.data
    if not (landmarks := data.landmarks(spec, settings.seed)):
        return data.sweep_rounds(spec, subject.kernel.traits, case, True)
    first = landmarks.moderate_start
    ends = (first + BODY_AND_TAIL, True), (first, False)
    return [data.moved(spec, case, settings.seed, case, position, at_end) for position, at_end in ends]


def _planted(
    subject: Subject, settings: Settings, constants: Sequence[Constant], align: int, fixed: Mapping[str, int]
) -> Iterator[Case]:
    spec = subject.spec
    if not (ordinary := _ordinary_case(subject, settings, fixed)):
        return
    ordinary = ordinary._replace(align=align)
    # A vector's code may take a path only if all its lanes agree.
    may_fill = spec.is_elementwise and not spec.contents and not needs_matching_inputs(spec)
    for operand in spec.values.inputs:
        for texts in islice(values_near(spec, operand, constants), _MOST_VALUES):
            yield from (ordinary._replace(planted=((operand.name, text),)) for text in texts)
            if may_fill and operand.is_full:
                yield ordinary._replace(input_values=((operand.name, texts[0]),))


def _ordinary_case(subject: Subject, settings: Settings, fixed: Mapping[str, int]) -> Case | None:
    """Returns a test with a body and a tail, and no special value."""
    spec = subject.spec
    if spec.signature.is_shaped:
        names = spec.signature.variables
        case = nearest_case(
            spec, dict.fromkeys(names, {1: BODY_AND_TAIL, 2: 35, 3: 19}.get(len(names), 3)), fixed=fixed
        )
        return case._replace(data_start=0) if case and subject.kernel.is_meant_for(spec, case) else None
    landmarks = subject.data.landmarks(spec, settings.seed)
    case = subject.case_for_size(min(spec.legal_length(BODY_AND_TAIL), longest_row(subject)))
    return case._replace(data_start=landmarks.moderate_start if landmarks else 0)
