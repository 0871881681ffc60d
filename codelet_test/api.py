"""The public API, which the package itself hands out."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any

from codelet_test.authoring import Row, Worker, codelet
from codelet_test.check.fault import Fault
from codelet_test.check.result import Result
from codelet_test.cli.batch_command import BATCH, plans_of
from codelet_test.cli.commands import read
from codelet_test.cli.run import Run
from codelet_test.cli.session import load_baselines
from codelet_test.cli.sharing import Sharing
from codelet_test.codelets.compute import compute
from codelet_test.errors import UsageError
from codelet_test.report.console import Console

__all__ = ["Fault", "Result", "Row", "UsageError", "Worker", "codelet", "compute", "pytest_tests", "run"]

_Word = str | int | os.PathLike[str]


def run(*arguments: _Word) -> Iterator[Result]:
    """The results of the tests that these command-line words select, as they finish. It prints and writes nothing.

    An unusable selection raises `UsageError` at once, before any test runs.
    """
    return chain.from_iterable(map(_results, _runs(arguments)))


def pytest_tests(*arguments: _Word) -> Callable[[Any], None]:
    """A pytest function with a case for each test that these words select: `test_add = pytest_tests("@add.opts")`."""
    from codelet_test.report.for_pytest import parametrised

    return parametrised([(each.tally, each.names(), _results(each)) for each in _runs(arguments)])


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


def _results(run: Run) -> Iterator[Result]:
    # Someone else's program is forked into workers only if it says so.
    with Sharing(default_jobs=1) as sharing, closing(run.start(Console(io.StringIO()), sharing)[0]) as batches:
        for results in batches:
            if run.tally.baseline:
                run.tally.baseline.judge(results)
            yield from results
