"""Feeds a run's results to the terminal and to the report files."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import Protocol

from codelet_test.check.result import Result
from codelet_test.cli.command import Options
from codelet_test.errors import UsageError
from codelet_test.executors import uninterrupted
from codelet_test.report.console import Console
from codelet_test.report.files import check_writable
from codelet_test.report.json_report import JsonReport
from codelet_test.report.tally import Tally

INTERRUPTED = 130


class Report(Protocol):
    def add(self, results: Sequence[Result]) -> None: ...

    def finish(self, tally: Tally) -> None: ...


def check_report_path(options: Options, flag: str) -> None:
    path = getattr(options, flag[2:].replace("-", "_"))
    if path is None:
        return
    check_writable(path, flag)
    own = [each for name in ("options_files", "codelet", "link", "include") for each in getattr(options, name, ())]
    own.append((getattr(options, "reference", None) or "").rpartition(":")[0])
    if os.path.realpath(path) in map(os.path.realpath, own):
        raise UsageError(f"{flag} {path!r} would replace one of the run's own inputs; choose another name", path)


def warn(message: str) -> None:
    print(f"codelet-test: warning: {message}", file=sys.stderr)


def console_for(options: Options) -> Console:
    return Console(sys.stderr if options.json == "-" else sys.stdout)


class TextReport(Report, Protocol):
    console: Console


def report_run(batches: Iterable[Sequence[Result]], tally: Tally, options: Options, terminal: TextReport) -> int:
    """Returns the exit code."""
    reports: list[Report] = [terminal]
    if options.json:
        reports.append(JsonReport(options.json, options.random_seed))
    try:
        for results in batches:
            with uninterrupted():  # So that every report has the same tests.
                tally.add(results)
                for report in reports:
                    report.add(results)
        tally.diagnose()
        code = int(tally.failed > 0)
    except KeyboardInterrupt:
        code, tally.is_interrupted = INTERRUPTED, True
    finally:
        terminal.console.hide_progress()
    for report in reports:
        report.finish(tally)
    return code
