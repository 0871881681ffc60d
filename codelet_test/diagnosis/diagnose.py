"""Everything that further tests can tell about one failure. Guesses are tried before they are told."""

from collections.abc import Iterable, Sequence

from codelet_test.diagnosis.findings import Diagnosis, Pattern, Placement, Reruns, SuggestedFlags, survey_in
from codelet_test.diagnosis.placement import alias_patterns, alignment_patterns, lane_patterns, size_patterns
from codelet_test.diagnosis.probe import LARGE, Probe
from codelet_test.diagnosis.shapes import dimension_patterns, wider_failure
from codelet_test.diagnosis.shrink import failing_alone, first_failing_power, reruns_of, shrink
from codelet_test.diagnosis.suggested_flags import (
    flags_text,
    is_plausible,
    only_removes_a_trigger,
    sibling_patterns,
    still_fails_with,
)
from codelet_test.diagnosis.values import kind_patterns, trigger_of, value_patterns
from codelet_test.model.result import Result

_MOST_FURTHER_FLAGS = 2
_WHEN = "fails when "


def rerun(failures: Sequence[Result], kind: str) -> Diagnosis:
    """It only finds a test that fails alone."""
    if failures[0].case.stretched_to:
        return Diagnosis(failures[0], Reruns(1, 1))
    probe = Probe(failures[0], kind)
    found = next((each for each in failures if probe.alone(each.case)), None)
    return Diagnosis(found, Reruns(1, 1)) if found else Diagnosis(failures[0], Reruns(1, 0))


def diagnose(failures: Sequence[Result], kind: str, failed: Iterable[Placement], worst: Result | None) -> Diagnosis:
    """`failures` are some of the run's tests with this fault, the smallest first; `failed` holds them all."""
    if failures[0].case.stretched_to:
        # Such a test always has a process to itself.
        first, from_where = first_failing_power(failures[0], kind)
        return Diagnosis(first, Reruns(1, 1), from_where)
    probe = Probe(failures[0], kind, failed)
    if (case := failures[0].case).preceded_by and not probe.alone(case._replace(preceded_by=0)):
        pattern = (
            f"passes without the {case.preceded_by:,} zeros or rows of zeros before it: an offset of 32 bits may wrap"
        )
        return Diagnosis(failures[0], Reruns(1, 1), (pattern,))
    failure = failing_alone(failures, probe)
    smallest = _shrunk(failure, probe) if failure else failures[0]
    reruns = reruns_of(smallest, probe)
    shrunk_worst = worst and _shrunk_worst(worst, smallest)
    worst = shrunk_worst or worst
    patterns: list[str] = []
    suggestions: list[SuggestedFlags] = []
    wider = None
    if smallest.case.calls > 1 and reruns.failures and kind != "leak":
        patterns = [f"only after about {smallest.case.calls} calls"]
    elif smallest.case.calls == 1 and reruns.failures == reruns.runs:  # Otherwise tests show nothing about each other.
        patterns, suggestions = _findings(smallest, worst or smallest, probe)
        wider = wider_failure(smallest, probe) if probe.spec.signature.is_shaped else None
    flags = tuple(map(flags_text, suggestions))
    return Diagnosis(smallest, reruns, tuple(patterns), flags, worst, bool(shrunk_worst), wider)


def _shrunk(failure: Result, probe: Probe) -> Result:
    if trigger := trigger_of(failure, probe):
        probe.trigger = trigger.position
    return shrink(failure, probe)


def _shrunk_worst(worst: Result, smallest: Result) -> Result | None:
    """Returns None if no value is as bad when the test runs alone."""
    probe, survey = Probe(worst, "mismatch"), survey_in(worst)
    assert survey
    # A sum's error grows with its size, so there the worst is the smallest test of the worst grade.
    probe.least_rank = (survey.grade, 0) if probe.spec.signature.is_shaped else survey.rank
    if probe.fault_in(smallest):
        return smallest
    if not probe.alone(worst.case):
        return None
    # Where the smallest test is large too, the search would be long and gain little.
    return worst if smallest.case.elements > LARGE or probe.is_interpreted else shrink(worst, probe)


def _findings(smallest: Result, worst: Result, probe: Probe) -> tuple[list[str], list[SuggestedFlags]]:
    """Returns the patterns that hold, and the flags that could be the kernel's contract."""
    survey = survey_in(worst) if probe.kind == "mismatch" else None
    patterns, suggestions, refuted = [], [], []
    for pattern in _guesses(smallest, probe):
        if only_removes_a_trigger(pattern.flags, survey):
            continue
        is_named = bool(pattern.flags) and not pattern.is_a_bug and is_plausible(pattern.flags, worst, probe)
        is_tried = probe.kind != "cycles" and pattern.flags and (is_named or not pattern.covers)
        rest = still_fails_with(pattern.flags, probe) if is_tried else None
        if is_tried and is_named and rest:
            refuted.append((pattern.flags, rest))
        elif is_tried and is_named:
            suggestions.append(pattern.flags)
        if pattern.covers or not rest:
            patterns.append(pattern)
    if refuted and not suggestions:
        suggestions = [each for each in _completed(*refuted[-1], probe) if not only_removes_a_trigger(each, survey)]
    texts = [each.text for each in patterns if not each.covers or all(map(each.covers, probe.failed))]
    conditions = [text for text in texts if text.startswith(_WHEN)]
    if len(conditions) > 1:  # Those of several dimensions hold together.
        together = _WHEN + " and ".join(text.removeprefix(_WHEN) for text in conditions)
        texts = [together, *(text for text in texts if text not in conditions)]
    return texts + sibling_patterns(smallest, worst, probe), suggestions


def _guesses(smallest: Result, probe: Probe) -> list[Pattern]:
    of_values = _data_patterns(smallest, probe)
    if probe.spec.signature.lanes:  # Such a function knows of no size or address.
        patterns = list(lane_patterns(smallest, probe) if probe.kind == "mismatch" else ())
    elif probe.spec.signature.is_shaped:
        # Where a kind of data sets it off, the sizes show only where its special values happen to lie.
        patterns = [*(() if of_values else dimension_patterns(smallest, probe)), *alignment_patterns(smallest, probe)]
    elif of_values and probe.kind != "mismatch" and probe.trigger is None:
        # Without one value to carry along, a size would show only where the values happen to lie.
        patterns = []
    else:
        patterns = [*size_patterns(smallest, probe), *alignment_patterns(smallest, probe)]
    patterns[:0] = alias_patterns(smallest, probe)
    if any(each.blames_neighbour for each in patterns):  # Then the wrong lanes' own inputs say nothing.
        of_values = [each for each in of_values if "max_ulp" in each.flags]
    return patterns + of_values


def _data_patterns(smallest: Result, probe: Probe) -> list[Pattern]:
    patterns = list(kind_patterns(smallest, probe)) if probe.kind != "cycles" else []
    if probe.kind == "mismatch" and (fault := probe.fault_in(smallest)) and fault.element is None:
        return patterns  # No value is to blame for a result of the wrong shape or type.
    if probe.kind == "mismatch":
        return [*patterns, *value_patterns(smallest, probe)]
    trigger = trigger_of(smallest, probe)
    probe.trigger = trigger.position if trigger else None
    return [*patterns, Pattern(trigger.text)] if trigger else patterns


def _completed(flags: SuggestedFlags, rest: Result, probe: Probe) -> list[SuggestedFlags]:
    """Adds flags for what still fails, since a kernel may need several at once."""
    for _ in range(_MOST_FURTHER_FLAGS):
        narrowed = Probe(rest, probe.kind)
        smallest = _shrunk(rest, narrowed)
        guesses = [
            pattern.flags
            for pattern in _guesses(smallest, narrowed)
            if pattern.flags and not pattern.is_a_bug and is_plausible(pattern.flags, smallest, narrowed)
        ]
        if not guesses:
            break
        rules = (*flags.get("require", ()), *guesses[-1].get("require", ()))
        flags = flags | guesses[-1] | ({"require": rules} if rules else {})
        if not (still := still_fails_with(flags, probe)):
            return [flags]
        rest = still
    return []
