"""Shows results as the cases of a pytest function. Collecting them runs nothing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pytest

from codelet_test.model.result import Result
from codelet_test.report import failure
from codelet_test.report.summary import RunSummary

# Runs the further tests that give a run's failures their diagnoses.
Diagnose = Callable[[RunSummary], None]


class _Outcomes:
    """Runs tests in their batches, as far as the one that is asked for, and keeps those that did not pass."""

    def __init__(self, run: RunSummary, results: Iterator[Result], diagnose: Diagnose) -> None:
        self._shrinks, self._results, self._diagnose = run.shrinks, results, diagnose
        self._finished = 0
        self._others: dict[int, Result] = {}
        self._error: BaseException | None = None
        self._shrunk: set[object] = set()

    def check(self, index: int) -> None:
        result = self._result(index)
        if result and result.faults:
            pytest.fail(self._report(result), pytrace=False)
        if result and result.known_faults:
            pytest.xfail(f"known failure: {result.known_faults[0].kind}")
        if result:
            pytest.skip("Result not checked for correctness")

    def _result(self, index: int) -> Result | None:
        while self._finished <= index:
            if self._error:
                pytest.fail(f"the run stopped before this test: {self._error}", pytrace=False)
            try:
                result = next(self._results)
            except BaseException as error:
                self._error = error
                raise
            if result.status != "passed":
                self._others[self._finished] = result
            self._finished += 1
        return self._others.get(index)

    def _report(self, result: Result) -> str:
        """The first failure of each cause is also shrunk."""
        run = RunSummary(1, shrinks=self._shrinks)
        run.add([result])
        text = f"FAILED {result.name}\n{failure.faults_text(result)}"
        if self._shrinks and not self._shrunk.issuperset(run.groups):
            self._shrunk.update(run.groups)
            self._diagnose(run)
            for groups in run.failures():
                text += "\n".join(["\n\nThe smallest test that fails so:", *failure.report_lines(groups)])
        return text


class _ScanOutcomes:
    """A scan's results come sorted and all at once, so a case finds its function's row by its number."""

    def __init__(self, run: RunSummary, results: Iterator[Result]) -> None:
        self._run, self._results = run, results

    def check(self, index: int) -> None:
        for _ in self._results:
            pass
        row = next((each for each in self._run.kernels if each.number == index), None)
        if not row:
            pytest.fail("the scan stopped before this kernel", pytrace=False)
        if row.is_known:
            pytest.xfail(f"known failure: {row.reason}")
        if row.status == "failed":
            pytest.fail(f"FAILED {row.name}\n{row.place}: {row.reason}\n{row.command}", pytrace=False)
        if row.status != "passed":
            pytest.skip(row.reason)


def parametrised(
    runs: Sequence[tuple[RunSummary, Iterable[str], Iterator[Result]]], diagnose: Diagnose
) -> Callable[[Any], None]:
    """Each run comes with the names of its tests, and with their results to come."""
    cases = []
    for run, names, results in runs:
        outcomes = _ScanOutcomes(run, results) if run.command == "scan" else _Outcomes(run, results, diagnose)
        prefix = f"{run.file}: " if run.file else ""
        cases += [pytest.param((outcomes, index), id=prefix + name) for index, name in enumerate(names)]

    @pytest.mark.parametrize("case", cases)
    def test(case: tuple[_Outcomes | _ScanOutcomes, int]) -> None:
        case[0].check(case[1])

    return test
