"""Whether a kernel that fails as one operation is right as another, which is often taken for the first."""

from copy import copy
from dataclasses import replace

from codelet_test.diagnosis.probe import LARGE, Probe
from codelet_test.diagnosis.suggested_flags import failure_despite
from codelet_test.engine.judge import Trial
from codelet_test.inputs.data import draw_inputs
from codelet_test.ipu.addresses import fits
from codelet_test.model.case import Case
from codelet_test.model.result import Result
from codelet_test.model.subject import Vertex
from codelet_test.operations.table import OPERATIONS

# From the start of the stream, this many elements hold every edge value or pair.
_EVERY_EDGE = 12_289


def sibling_patterns(smallest: Result, worst: Result, probe: Probe) -> list[str]:
    """Names the first sibling under which no value is wrong, on the failing operation's data or on its own."""
    if probe.kind != "mismatch" or smallest.case.elements > LARGE:
        return []
    for sibling in _siblings_of(probe.vertex):
        long = probe.starting_at(probe.resized(smallest.case, probe.lengths(_EVERY_EDGE, 1)[0]), 0)
        others = [case for case in (worst.case, long) if case.elements <= LARGE and fits(case, probe.settings)]
        # The smallest test goes first, since it rules out most siblings at little cost.
        if all(_is_right_as(sibling, case, probe) for case in (smallest.case, *others)) and _passes(sibling, probe):
            name = sibling.operation.name
            return [f"it matches {name} on every input tried: if that is meant, use --operation {name.lower()}"]
    return []


def _siblings_of(vertex: Vertex) -> list[Vertex]:
    """The same kernel as each sibling operation that its type has."""
    own = vertex.operation
    if not own.siblings or vertex.contents or vertex.side_calls:
        return []
    return [
        replace(vertex, operation=other)
        for other in OPERATIONS.values()
        if other.siblings == own.siblings and other != own and other.accepts(vertex.data_type)
    ]


def _is_right_as(sibling: Vertex, case: Case, probe: Probe) -> bool:
    inputs = draw_inputs([case], probe.settings.seed)
    trial = Trial([case._replace(vertex=sibling)], inputs, probe.settings)
    return not trial.observation.unfinished and not any(len(trial.suspects(each)[0]) for each in trial.comparisons)


def _passes(sibling: Vertex, probe: Probe) -> bool:
    """Whether the sibling's default sweep finds no wrong value, nor do the large sizes that have failed."""
    other = copy(probe)
    other.vertex, other.failed = sibling, set(probe.failed)
    return not failure_despite({}, other)
