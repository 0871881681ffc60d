"""The public API, which the package itself hands out."""

import os
from collections.abc import Iterator
from itertools import chain

from codelet_test.authoring import Row, Worker, codelet
from codelet_test.check.fault import Fault
from codelet_test.check.result import Result
from codelet_test.cli.arguments import Arguments
from codelet_test.cli.selecting import selection_from
from codelet_test.cli.test_command import TEST
from codelet_test.codelets.compute import compute
from codelet_test.errors import UsageError
from codelet_test.runner import prepare, run_selection

__all__ = ["Fault", "Result", "Row", "UsageError", "Worker", "codelet", "compute", "run"]


def run(*arguments: str | int | os.PathLike[str]) -> Iterator[Result]:
    """The results of the tests that these command-line words select, as they finish. It prints and writes nothing.

    An unusable selection raises `UsageError` at once, before any test runs.
    """
    words = Arguments([str(argument) for argument in arguments])
    with words.locating_errors():
        selection = selection_from(TEST.options(words))
        selection.checked_total()
        prepare(selection)
    return chain.from_iterable(run_selection(selection))
