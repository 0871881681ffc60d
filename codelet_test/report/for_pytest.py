"""Shows results as the cases of a pytest function. Collecting them runs nothing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pytest

from codelet_test.model.result import Result
from codelet_test.report import failure
from codelet_test.report.tally import Tally


class _Outcomes:
    """Runs tests in their batches, as far as the one that is asked for, and keeps those that did not pass."""

    def __init__(self, tally: Tally, results: Iterator[Result]) -> None:
        self._shrinks, self._results = tally.shrinks, results
        self._finished = 0
        self._others: dict[int, Result] = {}
        self._error: BaseException | None = None
        self._shrunk: set[object] = set()

    def check(self, index: int) -> None:
        result = self._result(index)
        if result and result.faults:
            pytest.fail(self._report(result), pytrace=False)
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
        tally = Tally(1, shrinks=self._shrinks)
        tally.add([result])
        text = f"FAILED {result.name}\n{failure.faults_text(result)}"
        if self._shrinks and not self._shrunk.issuperset(tally.causes):
            self._shrunk.update(tally.causes)
            tally.diagnose()
            for causes in tally.failures():
                text += "\n".join(["\n\nThe smallest test that fails so:", *failure.report_lines(causes)])
        return text


def parametrised(runs: Sequence[tuple[Tally, Iterable[str], Iterator[Result]]]) -> Callable[[Any], None]:
    """Each run comes with the names of its tests, and with their results to come."""
    cases = []
    for tally, names, results in runs:
        outcomes, prefix = _Outcomes(tally, results), f"{tally.file}: " if tally.file else ""
        cases += [pytest.param((outcomes, index), id=prefix + name) for index, name in enumerate(names)]

    @pytest.mark.parametrize("case", cases)
    def test(case: tuple[_Outcomes, int]) -> None:
        case[0].check(case[1])

    return test
