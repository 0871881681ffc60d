"""Everything that further tests can tell about one failure. Guesses are tried before they are told."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from codelet_test.diagnosis.history import Reruns, failing_alone, reruns_of
from codelet_test.diagnosis.inputs import input_patterns
from codelet_test.diagnosis.lanes import lane_patterns
from codelet_test.diagnosis.pattern import Excuse, Pattern, Placement, flags_of
from codelet_test.diagnosis.placement import alias_patterns, alignment_patterns, size_patterns
from codelet_test.diagnosis.plausible import is_plausible, only_removes_a_trigger
from codelet_test.diagnosis.probe import LARGE, Probe
from codelet_test.diagnosis.reductions import RoundsProbe, row_patterns
from codelet_test.diagnosis.shrink import shrink
from codelet_test.diagnosis.siblings import sibling_patterns
from codelet_test.diagnosis.stretched import first_failing_power
from codelet_test.diagnosis.suggested_flags import failure_despite
from codelet_test.diagnosis.trigger import trigger_of
from codelet_test.engine.severity import Survey
from codelet_test.model.result import Result

_MOST_FURTHER_FLAGS = 2


@dataclass(frozen=True)
class Diagnosis:
    smallest: Result
    reruns: Reruns
    patterns: tuple[str, ...] = ()
    # Flags of the kernel's contract, under any one entry of which the fault is not met.
    excuses: tuple[str, ...] = ()
    # For a mismatch: the smallest test with a value as bad as the run's worst, and whether it fails so alone.
    worst: Result | None = None
    worst_fails_alone: bool = True


def rerun(failures: Sequence[Result], kind: str) -> Diagnosis:
    """Only finds a test that fails alone."""
    if failures[0].case.stretched_to:
        return Diagnosis(failures[0], Reruns(1, 1))
    probe = _probe(failures[0], kind)
    found = next((each for each in failures if probe.alone(each.case)), None)
    return Diagnosis(found, Reruns(1, 1)) if found else Diagnosis(failures[0], Reruns(1, 0))


def diagnose(failures: Sequence[Result], kind: str, failed: Iterable[Placement], worst: Result | None) -> Diagnosis:
    """`failures` are some of the run's tests with this fault, the smallest first; `failed` holds them all."""
    if failures[0].case.stretched_to:
        # Such a test always has a process to itself.
        first, from_where = first_failing_power(failures[0], kind)
        return Diagnosis(first, Reruns(1, 1), from_where)
    probe = _probe(failures[0], kind, failed)
    failure = failing_alone(failures, probe)
    smallest = _shrunk(failure, probe) if failure else failures[0]
    reruns = reruns_of(smallest, probe)
    shrunk_worst = worst and _shrunk_worst(worst, smallest)
    worst = shrunk_worst or worst
    patterns: list[str] = []
    excuses: list[Excuse] = []
    if smallest.case.calls > 1 and reruns.failures and kind != "leak":
        patterns = [f"only after about {smallest.case.calls} calls"]
    elif smallest.case.calls == 1 and reruns.failures == reruns.runs:  # Otherwise tests show nothing about each other.
        patterns, excuses = _findings(smallest, worst or smallest, probe)
    return Diagnosis(smallest, reruns, tuple(patterns), tuple(map(flags_of, excuses)), worst, bool(shrunk_worst))


def survey_in(result: Result) -> Survey | None:
    """That of the test's worst output."""
    return max((fault.survey for fault in result.faults if fault.survey), key=lambda each: each.rank, default=None)


def _probe(failure: Result, kind: str, failed: Iterable[Placement] = ()) -> Probe:
    return (RoundsProbe if failure.case.vertex.shape.family == "reduce" else Probe)(failure, kind, set(failed))


def _shrunk(failure: Result, probe: Probe) -> Result:
    if not isinstance(probe, RoundsProbe) and (trigger := trigger_of(failure, probe)):
        probe.trigger = trigger.position
    return shrink(failure, probe)


def _shrunk_worst(worst: Result, smallest: Result) -> Result | None:
    """None if no value is as bad when the test runs alone."""
    probe, survey = _probe(worst, "mismatch"), survey_in(worst)
    assert survey
    probe.least_rank = survey.rank
    if probe.fault_in(smallest):
        return smallest
    if not probe.alone(worst.case):
        return None
    # Where the smallest test is large too, the search would be long and gain little.
    return worst if smallest.case.elements > LARGE or probe.vertex.placer else shrink(worst, probe)


def _findings(smallest: Result, worst: Result, probe: Probe) -> tuple[list[str], list[Excuse]]:
    """The patterns that hold, and the flags that could be the kernel's contract."""
    survey = survey_in(worst) if probe.kind == "mismatch" else None
    patterns, excuses, refuted = [], [], []
    for pattern in _guesses(smallest, probe):
        if only_removes_a_trigger(pattern.excuse, survey):
            continue
        is_named = bool(pattern.excuse) and not pattern.is_a_bug and is_plausible(pattern.excuse, worst, probe)
        is_tried = probe.kind != "cycles" and pattern.excuse and (is_named or not pattern.covers)
        rest = failure_despite(pattern.excuse, probe) if is_tried else None
        if is_tried and is_named and rest:
            refuted.append((pattern.excuse, rest))
        elif is_tried and is_named:
            excuses.append(pattern.excuse)
        if pattern.covers or not rest:
            patterns.append(pattern)
    if refuted and not excuses:
        excuses = [each for each in _completed(*refuted[-1], probe) if not only_removes_a_trigger(each, survey)]
    texts = [each.text for each in patterns if not each.covers or all(map(each.covers, probe.failed))]
    return texts + sibling_patterns(smallest, worst, probe), excuses


def _guesses(smallest: Result, probe: Probe) -> list[Pattern]:
    of_values = list(_value_patterns(smallest, probe))
    if probe.vertex.contract.lanes:  # Such a function knows of no size or address.
        patterns = list(lane_patterns(smallest, probe) if probe.kind == "mismatch" else ())
    elif of_values and probe.kind != "mismatch" and probe.trigger is None:
        # Without one value to carry along, a size would show only where the values happen to lie.
        patterns = []
    else:
        patterns = [*size_patterns(smallest, probe), *alignment_patterns(smallest, probe)]
    patterns[:0] = alias_patterns(smallest, probe)
    if any(each.blames_neighbour for each in patterns):  # Then the wrong lanes' own inputs say nothing.
        of_values = [each for each in of_values if "max_ulp" in each.excuse]
    return patterns + of_values


def _value_patterns(smallest: Result, probe: Probe) -> Iterable[Pattern]:
    if isinstance(probe, RoundsProbe):
        return row_patterns(smallest, probe) if probe.kind != "cycles" else ()
    if probe.kind != "mismatch":
        trigger = trigger_of(smallest, probe)
        probe.trigger = trigger.position if trigger else None
        return [Pattern(trigger.text)] if trigger else []
    if probe.vertex.contents:
        from codelet_test.diagnosis.blocks import block_patterns  # Most runs are spared its imports.

        return block_patterns(smallest, probe)
    return input_patterns(smallest, probe)


def _completed(excuse: Excuse, rest: Result, probe: Probe) -> list[Excuse]:
    """Adds flags for what still fails, since a kernel may need several at once."""
    for _ in range(_MOST_FURTHER_FLAGS):
        narrowed = _probe(rest, probe.kind)
        smallest = _shrunk(rest, narrowed)
        guesses = [
            pattern.excuse
            for pattern in _guesses(smallest, narrowed)
            if pattern.excuse and not pattern.is_a_bug and is_plausible(pattern.excuse, smallest, narrowed)
        ]
        if not guesses:
            break
        excuse = excuse | guesses[-1]
        if not (still := failure_despite(excuse, probe)):
            return [excuse]
        rest = still
    return []
