"""Faults that take chance, many calls or billions of elements: whether a test fails alone, and after how much."""

from collections.abc import Sequence
from functools import lru_cache

from codelet_test.diagnosis.findings import Reruns
from codelet_test.diagnosis.probe import LARGE, Probe
from codelet_test.engine.running import results_of
from codelet_test.model.limits import MAX_ELEMENTS
from codelet_test.model.result import Result
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Subject
from codelet_test.plan.stretched import length_past

_RUNS = 3
_MANY_CALLS = 5000
_LONGEST_CALLED_OFTEN = 4096


def reruns_of(result: Result, probe: Probe) -> Reruns:
    """Chance has a say only in native code, where a small test also costs next to nothing."""
    is_cheap = probe.is_compiled and result.case.elements <= LARGE and probe.kind != "timeout"
    runs = _RUNS if is_cheap else 1
    return Reruns(runs, sum(probe.alone(result.case) is not None for _ in range(runs)))


def failing_alone(failures: Sequence[Result], probe: Probe) -> Result | None:
    """Returns the first of these that fails alone; or else the first, if it does once its call is repeated."""
    found = next((each for each in failures if probe.alone(each.case)), None)
    case = failures[0].case
    if found or not probe.is_compiled or case.elements > _LONGEST_CALLED_OFTEN or probe.kind == "timeout":
        return found
    return probe.alone(case._replace(calls=max(case.calls, _MANY_CALLS)))


def fewest_calls(best: Result, probe: Probe) -> Result:
    """A leak is measured over many calls, so fewer would only hide it."""
    passing = 0
    while best.case.calls - passing > 1 and probe.kind != "leak":
        middle = (passing + best.case.calls) // 2
        if found := probe.alone(best.case._replace(calls=middle)):
            best = found
        else:
            passing = middle
    return best


def first_failing_power(failure: Result, kind: str) -> tuple[Result, tuple[str, ...]]:
    """Returns the first test past a power of two that shows the fault of a stretched one, and the pattern in that."""
    subject, passed = failure.subject, ""
    for power in range(MAX_ELEMENTS.bit_length() - 1, failure.case.stretched_to.bit_length()):
        length = length_past(subject.spec, 2**power)
        result = _result_at(subject, length, failure.settings) if length < failure.case.stretched_to else failure
        if any(fault.kind == kind for fault in result.faults):
            wraps = "an index, offset or counter of 32 bits may wrap"
            return result, (f"fails past 2^{power} elements{passed}: {wraps}",)
        if result.status == "passed":
            passed = f", and passes just past 2^{power}"
    return failure, ()


@lru_cache(16)
def _result_at(subject: Subject, length: int, settings: Settings) -> Result:
    """Each try takes seconds, and a test often has faults of several kinds, so the results are kept."""
    return next(results_of(subject, [subject.sized(length)], settings))
