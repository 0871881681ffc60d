"""The tests that --thorough adds for a kernel that is launched on a grid, to find offsets that wrap at 32 bits."""

import math

from codelet_test.model.case import Case
from codelet_test.model.limits import ceil_div, round_up
from codelet_test.model.preceding import leading_dim
from codelet_test.model.shapes import nearest_case, rules_of, values_of
from codelet_test.model.subject import Subject

# The zeros are a multiple of this, so that the data meets a kernel's blocks as it would alone.
_MULTIPLE = 2**14
_LENGTH, _ROWS, _COLUMNS = 2 * 1024 + 77, 5, 67


def huge_grid_cases(subject: Subject, fixed: dict[str, int]) -> list[Case]:
    """Returns those whose data lies just past 2^31 and 2^32 elements, as far as they can be run."""
    return [case for case in _candidates(subject, fixed) if not why_not_preceded(subject, case)]


def huge_grid_note(subject: Subject) -> str:
    candidates = _candidates(subject, {}) or [subject.case_for_size(1)._replace(preceded_by=1)]
    for case, power in zip(candidates, (31, 32), strict=False):
        if reason := why_not_preceded(subject, case):
            return f"offsets past 2^{power} were not checked: {reason}"
    return ""


def why_not_preceded(subject: Subject, case: Case) -> str | None:
    spec, contract = subject.spec, subject.spec.contract
    if "huge grids" not in subject.kernel.traits.supports:
        return "only a Triton or CUDA kernel, on operands that are no views, can be run for the end of its grid alone"
    if not (dim := leading_dim(spec)):
        return "no dimension is known along which the results are independent of each other"
    if spec.signature.is_shaped:
        values, rules = values_of(spec.signature, case), rules_of(spec)
    else:
        values, rules = {dim.name: case.elements}, contract.require
    values[dim.name] += case.preceded_by
    is_too_long = contract.max_size or case.preceded_by % contract.size_multiple
    if is_too_long or not all(rule(values) for rule in rules if values.keys() >= set(rule.names)):
        return "the kernel's contract rules such a size out"
    return subject.kernel.unfit_reason(spec, case)


def _candidates(subject: Subject, fixed: dict[str, int]) -> list[Case]:
    spec, dim = subject.spec, leading_dim(subject.spec)
    if not dim or dim.name in fixed:
        return []
    case: Case | None = subject.case_for_size(_LENGTH)
    if spec.signature.variables[1:]:
        case = nearest_case(spec, {**dict.fromkeys(spec.signature.variables, _COLUMNS), dim.name: _ROWS}, fixed=fixed)
    if not (case and case.elements):
        return []
    led = (each for each in spec.signature.operands if each.axes and each.axes[0].dim == dim)
    row = max(math.prod(each.shape(case.dims)[1:]) if each.is_shaped else 1 for each in led)
    multiple = math.lcm(_MULTIPLE, spec.contract.size_multiple)
    case = case._replace(data_start=0) if spec.signature.is_shaped else case
    return [case._replace(preceded_by=round_up(ceil_div(2**power, row), multiple)) for power in (31, 32)]
