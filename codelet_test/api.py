"""The public API, which the package itself hands out."""

import io
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any

from codelet_test.backends.tile.authoring import codelet
from codelet_test.backends.tile.row import Row
from codelet_test.backends.tile.worker import Worker
from codelet_test.cli.parse import parse, plans_of
from codelet_test.errors import UsageError, shortened
from codelet_test.model.fault import Fault
from codelet_test.model.result import Result
from codelet_test.poplibs.compute import compute
from codelet_test.report import failure
from codelet_test.report.console import Console
from codelet_test.report.summary import SessionSummary, closing_notes
from codelet_test.resolve.request import Request
from codelet_test.session.executors import ExecutorFactory
from codelet_test.session.reporting import load_baselines, load_known_failures
from codelet_test.session.run import Run, can_go_on
from codelet_test.session.session import diagnose_failures

__all__ = ["Fault", "Result", "Row", "UsageError", "Worker", "check", "codelet", "compute", "pytest_tests", "run"]

_Word = str | int | os.PathLike[str]
_Value = _Word | float | Sequence[_Word | float] | Callable[..., Any] | None


class _Results(Iterator[Result]):
    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs = runs
        self._results = chain.from_iterable(_results(each, runs) for each in runs)

    def __next__(self) -> Result:
        return next(self._results)

    @property
    def notes(self) -> list[str]:
        """Returns the command's `Note:` lines. They are complete once the last result has been taken."""
        session = SessionSummary([each.summary for each in self._runs])
        untested = (row for row in session.kernels if row.status not in ("passed", "failed"))
        return [*session.notes, *(f"{row.title} is {row.status.replace('-', ' ')}: {row.reason}" for row in untested)]


def run(*arguments: _Word) -> _Results:
    """Returns the results of the tests that these command-line words select, as they finish. It writes nothing.

    An unusable selection raises `UsageError` at once, before any test runs. The iterator's `notes` say what
    was not checked.
    """
    return _Results(_runs(arguments))


class _Checked(list[Result]):
    def __init__(self, run: Run) -> None:
        super().__init__(_results(run, [run]))
        self._summary = run.summary
        # The command's `Note:` lines, which say what was not checked.
        self.notes = SessionSummary([run.summary]).notes

    def assert_passed(self) -> None:
        """Raises `AssertionError`, with the smallest test of each failure, unless some test passed and none failed."""
        __tracebackhide__ = True  # For pytest.
        summary = self._summary
        if summary.failed or not any(result.status == "passed" for result in self):
            diagnose_failures(summary)
            lines = [f"{summary.failed} of {summary.total} tests failed" if summary.failed else "no test was checked"]
            for groups in summary.failures():
                lines += ["", failure.headline(groups), *failure.report_lines(groups)]
            raise AssertionError("\n".join([*lines, *(f"Note: {note}" for note in self.notes)]))


def check(function: Callable[..., Any], /, *arguments: _Word, **flags: _Value) -> _Checked:
    """Tests a callable, and returns a list of the results: `check(f, expr="a * b", data_type="float").assert_passed()`.

    A keyword stands for the flag of its name, such as `signature`, `expr` or `size`. `reference` and `reference_call`
    may be callables. In `call`, the callable has its own name, and is also `function`.
    """
    from codelet_test.resolve.callables import with_callables  # Most programs are spared its imports.

    if not (callable(function) or hasattr(function, "run")):
        raise UsageError(f"check takes a callable, and not {shortened(repr(function))}; for a file, use run")
    others = {name: value for name, value in flags.items() if name.startswith("reference") and callable(value)}
    words = [word for name, value in flags.items() if name not in others for word in _words_of(name, value)]
    (only,) = _runs([*arguments, *words], lambda request: with_callables(request, function, others))
    return _Checked(only)


def _words_of(name: str, value: _Value) -> list[str]:
    values = value if isinstance(value, list | tuple | range) else [] if value is None else [value]
    # A type may be given as NumPy's or torch's.
    texts = (str(getattr(each, "__name__", each)) for each in values)
    return [f"--{name.replace('_', '-')}={text.removeprefix('torch.') if 'type' in name else text}" for text in texts]


def pytest_tests(*arguments: _Word) -> Callable[[Any], None]:
    """Returns a pytest function with a case for each test that the words select: `test_a = pytest_tests("@a.opts")`."""
    from codelet_test.report.for_pytest import parametrised  # Only this function needs pytest.

    runs = _runs(arguments)
    with warnings.catch_warnings(action="always"):  # For pytest's summary; a note is never an error.
        for note in SessionSummary([each.summary for each in runs]).notes:
            warnings.warn(f"Note: {note}", stacklevel=2)
    return parametrised([(each.summary, each.names(), _results(each, runs)) for each in runs], diagnose_failures)


def _runs(arguments: Sequence[_Word], complete: Callable[[Request], Request] = lambda request: request) -> list[Run]:
    parsed = parse([str(argument) for argument in arguments])
    with parsed.arguments.locating_errors():
        plans = [] if any(parsed.query) else plans_of(complete(parsed.request))
        if not (runs := [plan for plan in plans if isinstance(plan, Run)]):
            raise UsageError("these words run no test; they only list or print something")
        load_baselines(runs)
        load_known_failures(runs)
    return runs


def _results(run: Run, runs: Sequence[Run]) -> Iterator[Result]:
    # Someone else's program is forked into workers only if it says so.
    with ExecutorFactory(default_jobs=1) as executors:
        batches, _ = run.start(Console(io.StringIO()), executors)
        with closing(batches):
            try:
                for batch in batches:
                    yield from run.record(batch)
            except UsageError as error:
                if not can_go_on(run.request, error):
                    raise
                run.leave_out(error)
    if left_out := run.summary.left_out:
        run.summary.notes.append(f"{run.summary.title} is {left_out.status}: {left_out.reason}")
    run.summary.notes += closing_notes(run.summary, [each.summary for each in runs])
    if run is runs[-1] and (reason := SessionSummary([each.summary for each in runs]).error):
        raise UsageError(reason)
