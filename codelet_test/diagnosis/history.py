"""Faults that depend on earlier calls or on chance: whether a test fails alone, and after how many calls."""

from collections.abc import Sequence
from typing import NamedTuple

from codelet_test.diagnosis.probe import LARGE, Probe
from codelet_test.model.result import Result

_RUNS = 3
_MANY_CALLS = 5000
_LONGEST_CALLED_OFTEN = 4096


class Reruns(NamedTuple):
    """How often a test was run again alone, and how often it then failed."""

    runs: int
    failures: int


def reruns_of(result: Result, probe: Probe) -> Reruns:
    """Chance has a say only in native code, where a small test also costs next to nothing."""
    is_cheap = probe.vertex.is_native and result.case.elements <= LARGE and probe.kind != "timeout"
    runs = _RUNS if is_cheap else 1
    return Reruns(runs, sum(probe.alone(result.case) is not None for _ in range(runs)))


def failing_alone(failures: Sequence[Result], probe: Probe) -> Result | None:
    """The first of these that fails alone; or else the first, if it does once its call is repeated."""
    found = next((each for each in failures if probe.alone(each.case)), None)
    case = failures[0].case
    if found or not probe.vertex.is_native or case.elements > _LONGEST_CALLED_OFTEN or probe.kind == "timeout":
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
