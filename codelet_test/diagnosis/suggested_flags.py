"""Tries flags of the contract, or another --operation, before a report names them. None may only bury a bug."""

import re
import shlex
from dataclasses import fields, replace
from itertools import chain

from codelet_test.diagnosis.findings import SuggestedFlags
from codelet_test.diagnosis.probe import EVERY_EDGE, LARGE, Probe
from codelet_test.model.case import Case
from codelet_test.model.fault import Grade, Survey
from codelet_test.model.limits import SMALL_SIZES
from codelet_test.model.result import Result
from codelet_test.model.spec import Spec, Tolerance
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import OPERATIONS
from codelet_test.plan.sweep import sweep

# The tile is slow, so there a large size is tried only if it has failed before.
_LONGEST_ON_A_TILE = 300
_MOST_REPEATED = 4
_MOST_ULP = 128
_LARGEST_MIN_SIZE = 64
_FARTHEST_OVERREAD = 256
# A domain of positive values starts about here at the latest. It is the smallest normal half.
_NEAR_ZERO = 2.0**-14
_WINDOWS = 16
_TOLERANCE_FLAGS = {field.name for field in fields(Tolerance)}
_PLACEMENT_FLAGS = {"min_size", "size_multiple", "alignment"}


def flags_text(flags: SuggestedFlags) -> str:
    words = []
    for name, value in flags.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "domain":
            words.append(f"{flag}={value[0]!r}:{value[1]!r}")
        elif name == "require":
            words.append(shlex.join([flag, *(re.sub(r"([%>]|==)", r" \1 ", rule.text) for rule in value)]))
        else:
            words.append(flag if value is True else f"{flag} {value}")
    return " ".join(words)


def spec_with_flags(spec: Spec, flags: SuggestedFlags) -> Spec:
    tolerance = {name: value for name, value in flags.items() if name in _TOLERANCE_FLAGS}
    contract = {name: value for name, value in flags.items() if name not in tolerance}
    if "require" in contract:
        contract["require"] += spec.contract.require
    return spec.with_contract(replace(spec.contract, **contract), replace(spec.tolerance, **tolerance))


def still_fails_with(flags: SuggestedFlags, probe: Probe) -> Result | None:
    """Returns a test that has the fault even so: of the default sweep, or at a size that has failed."""
    flagged = probe.of(spec_with_flags(probe.spec, flags))
    subject = flagged.subject
    longest = LARGE if probe.is_compiled else _LONGEST_ON_A_TILE
    # The long runs of --thorough would take minutes, for the sake of a hint.
    swept = (case for case in sweep(subject, replace(probe.settings, thorough=False)) if case.elements <= longest)
    large = sorted({subject.spec.legal_length(each.n) for each in probe.failed if each.n > _LONGEST_ON_A_TILE})
    affordable = [n for n in large if n <= LARGE]
    lengths = [*affordable[:_MOST_REPEATED], *affordable[_MOST_REPEATED:][-1:], *large[len(affordable) :][:1]]
    failure = next(filter(probe.fault_in, flagged.results(chain(swept, map(subject.case_for_size, lengths)))), None)
    probe.failed |= flagged.failed
    return failure


def is_plausible(flags: SuggestedFlags, worst: Result, probe: Probe) -> bool:
    """`worst` is a shrunk test: for a mismatch, that of the worst value."""
    if not all(_is_stated_by_libraries(name, value, probe.block) for name, value in flags.items()):
        return False
    return not flags.keys() & _PLACEMENT_FLAGS or _fails_whatever_the_values(worst, probe)


def only_removes_a_trigger(flags: SuggestedFlags, worst: Survey | None) -> bool:
    """Returns whether the flag admits the inputs of a grossly wrong value, which went wrong because of another."""
    if not worst or worst.grade < Grade.GROSS_ON_EXTREME:
        return False
    if "domain" in flags:
        low, high = flags["domain"]
        return all(low <= value <= high for value in worst.inputs)
    return "finite_only" in flags


def _is_stated_by_libraries(name: str, value: object, block: int) -> bool:
    match name, value:
        case "max_ulp", int(limit):
            return limit <= _MOST_ULP
        case "allow_overread", int(reach):
            return reach <= _FARTHEST_OVERREAD
        case "min_size", int(size):
            return size <= block or (size <= _LARGEST_MIN_SIZE * block and (size // block).bit_count() == 1)
        case "size_multiple", int(size):
            return (size // block).bit_count() == 1
        case "domain", (int(low) | float(low), int(high) | float(high)):
            return high >= 1 and (low <= -1 or abs(low) <= _NEAR_ZERO or low == 1)
    return True


def _fails_whatever_the_values(worst: Result, probe: Probe) -> bool:
    """A kernel that is mostly right at a size or an address has code for it. Nor is a large size ever special."""
    case = worst.case
    if case.elements > SMALL_SIZES * probe.block or probe.trigger is not None:
        return False
    if probe.kind != "mismatch" or not probe.landmarks:
        return True
    start = probe.landmarks.moderate_start
    results = probe.run(probe.starting_at(case, start + 7 * window) for window in range(_WINDOWS))
    faults = [fault for fault in map(probe.fault_in, results) if fault]
    gross = [fault for fault in faults if not fault.survey or fault.survey.grade > Grade.SLIGHT]
    return len(gross) >= 0.75 * _WINDOWS


def sibling_patterns(smallest: Result, worst: Result, probe: Probe) -> list[str]:
    """Names the first sibling under which no value is wrong, on the failing operation's data or on its own."""
    if probe.kind != "mismatch" or smallest.case.elements > LARGE:
        return []
    for operation in _siblings(probe):
        sibling = probe.of(replace(probe.spec, operation=operation))
        long = probe.starting_at(probe.resized(smallest.case, EVERY_EDGE), 0)
        others = [case for case in (worst.case, long) if case.elements <= LARGE and probe.fits(case)]
        # The smallest test goes first, since it rules out most siblings at little cost.
        is_right = all(_is_right_as(sibling, case, probe) for case in (smallest.case, *others))
        if is_right and not still_fails_with({}, sibling):
            name = operation.name
            return [f"it matches {name} on every input tried: if that is meant, use --operation {name.lower()}"]
    return []


def _siblings(probe: Probe) -> list[Operation]:
    own = probe.spec.operation
    if not own.siblings or probe.spec.contents or probe.subject.helpers:
        return []
    return [
        other
        for other in OPERATIONS.values()
        if other.siblings == own.siblings and other != own and other.accepts(probe.spec.data_type)
    ]


def _is_right_as(sibling: Probe, case: Case, probe: Probe) -> bool:
    trial = sibling.trial([case], probe.draw(case))
    return not (trial.unjudged or trial.found.mismatches or trial.found.unwritten)
