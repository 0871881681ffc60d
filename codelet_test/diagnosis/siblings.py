"""Whether a kernel that fails as one operation is right as another, which is often taken for the first."""

from dataclasses import replace

from codelet_test.diagnosis.probe import EVERY_EDGE, LARGE, Probe
from codelet_test.diagnosis.suggested_flags import still_fails_with
from codelet_test.model.case import Case
from codelet_test.model.result import Result
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import OPERATIONS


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
