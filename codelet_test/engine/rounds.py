"""Runs the rounds of a reduction's tests, to find the data on which each is reported."""

from collections.abc import Iterable, Iterator, Sequence

from codelet_test.engine.judge import Trial
from codelet_test.inputs.data import draw_inputs
from codelet_test.inputs.folds.rounds import further_rounds
from codelet_test.model.case import Case
from codelet_test.model.settings import Settings

_MOST_TESTS, _MOST_ELEMENTS = 400, 2**18


def worst_rounds(cases: Sequence[Case], settings: Settings) -> Sequence[Case]:
    """Each test as it is, or in the first round that shows a kind of fault which round 0 does not."""
    if cases[0].vertex.shape.family != "reduce" or not settings.check_values:
        return cases
    open_tests = [test for test, case in enumerate(cases) if case.data_start is None and not case.input_values]
    if not open_tests:
        return cases
    firsts = _kinds([cases[test] for test in open_tests], settings)
    known = {test: kinds for test, kinds in zip(open_tests, firsts, strict=True) if not kinds & {"mismatch", "stopped"}}
    worst = list(cases)
    rounds = (
        (test, cases[test]._replace(data_start=number))
        for test in list(known)
        for number in further_rounds(cases[test])
        if test in known
    )
    for chunk in _chunks(rounds):
        for (test, case), kinds in zip(chunk, _kinds([case for _, case in chunk], settings), strict=True):
            if test in known and kinds - known[test] - {"stopped"}:
                worst[test] = case
                del known[test]
    return worst


def _kinds(cases: list[Case], settings: Settings) -> list[set[str]]:
    """Of each test's faults, with "stopped" if it did not finish."""
    trial = Trial(cases, draw_inputs(cases, settings.seed), settings)
    faults, unfinished = trial.faults(), trial.observation.unfinished
    return [
        {fault.kind for fault in faults.get(test, ())} | ({"stopped"} if test in unfinished else set())
        for test in range(len(cases))
    ]


def _chunks(rounds: Iterable[tuple[int, Case]]) -> Iterator[list[tuple[int, Case]]]:
    chunk, elements = [], 0
    for test, case in rounds:
        chunk.append((test, case))
        elements += case.elements + len(case.folds)
        if len(chunk) == _MOST_TESTS or elements >= _MOST_ELEMENTS:
            yield chunk
            chunk, elements = [], 0
    if chunk:
        yield chunk
