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
from codelet_test.cli.batch_command import BATCH, plans_of
from codelet_test.cli.commands import read
from codelet_test.errors import UsageError
from codelet_test.model.fault import Fault
from codelet_test.model.result import Result
from codelet_test.poplibs.compute import compute
from codelet_test.report.closing_notes import closing_notes
from codelet_test.report.console import Console
from codelet_test.report.record import Record
from codelet_test.session.executors import Sharing
from codelet_test.session.run import Run
from codelet_test.session.session import load_baselines

__all__ = ["Fault", "Result", "Row", "UsageError", "Worker", "codelet", "compute", "pytest_tests", "run"]

_Word = str | int | os.PathLike[str]


class _Results(Iterator[Result]):
    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs = runs
        self._results = chain.from_iterable(_results(each, runs) for each in runs)

    def __next__(self) -> Result:
        return next(self._results)

    @property
    def notes(self) -> list[str]:
        """The command's `Note:` lines. They are complete once the last result has been taken."""
        return Record([each.tally for each in self._runs]).notes


def run(*arguments: _Word) -> _Results:
    """The results of the tests that these command-line words select, as they finish. It prints and writes nothing.

    An unusable selection raises `UsageError` at once, before any test runs. The iterator's `notes` say what
    was not checked.
    """
    return _Results(_runs(arguments))


def pytest_tests(*arguments: _Word) -> Callable[[Any], None]:
    """A pytest function with a case for each test that these words select: `test_add = pytest_tests("@add.opts")`."""
    from codelet_test.report.for_pytest import parametrised

    runs = _runs(arguments)
    with warnings.catch_warnings(action="always"):  # For pytest's summary; a note is never an error.
        for note in Record([each.tally for each in runs]).notes:
            warnings.warn(f"Note: {note}", stacklevel=2)
    return parametrised([(each.tally, each.names(), _results(each, runs)) for each in runs])


def _runs(arguments: Sequence[_Word]) -> list[Run]:
    command, words = read([str(argument) for argument in arguments])
    with words.locating_errors():
        options = command.options(words)
        if options.help or options.version or options.completion:
            plans = []
        else:
            plans = plans_of(options) if command is BATCH else [command.plan(options)]
        if not (runs := [plan for plan in plans if isinstance(plan, Run)]):
            raise UsageError("these words run no test; they only list or print something")
        load_baselines(runs)
    return runs


def _results(run: Run, runs: Sequence[Run]) -> Iterator[Result]:
    # Someone else's program is forked into workers only if it says so.
    with Sharing(default_jobs=1) as sharing, closing(run.start(Console(io.StringIO()), sharing)[0]) as batches:
        for results in batches:
            if run.tally.baseline:
                run.tally.baseline.judge(results)
            run.tally.add(results)
            yield from results
    run.tally.notes += closing_notes(run.tally, [each.tally for each in runs])
