"""The files that a run writes: which flag makes which report, and whether its path will do."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from codelet_test.cli.command import Options
from codelet_test.errors import UsageError
from codelet_test.report.files import check_writable
from codelet_test.report.record import FileReport
from codelet_test.session.run import Run

# Each is imported only if it is asked for. The baseline comes last: it must not change if a report can't be written.
REPORTS = {
    "--json": ("json_report", "JsonReport"),
    "--junit": ("junit", "JunitReport"),
    "--markdown": ("markdown", "MarkdownReport"),
    "--html": ("html_report", "HtmlReport"),
    "--save-baseline": ("baseline_file", "BaselineWriter"),
}


def path_of(options: Options, flag: str) -> str | None:
    return getattr(options, flag[2:].replace("-", "_"), None)


def reports_of(runs: Sequence[Run]) -> dict[FileReport, list[Run]]:
    """Each report with the runs that go into it: all those that name its file."""
    readers = [run.options for run in runs]
    flags: dict[str, str] = {}
    named: dict[tuple[str, str], list[Run]] = {}
    for flag in REPORTS:
        for run in runs:
            if (path := path_of(run.options, flag)) is None:
                continue
            place = path if path == "-" else os.path.realpath(path)
            if place not in flags:
                check_report_path(path, flag, readers)
            if flags.setdefault(place, flag) != flag and place != os.devnull:
                where = "standard output" if path == "-" else repr(path)
                raise UsageError(f"{flags[place]} and {flag} both write to {where}; give each a file of its own", flag)
            named.setdefault((flag, place), []).append(run)
    reports = {}
    for (flag, _), own in named.items():
        module, name = REPORTS[flag]
        reports[getattr(import_module(f"codelet_test.report.{module}"), name)(path_of(own[0].options, flag))] = own
    return reports


def check_report_path(path: str, flag: str, readers: Sequence[Options]) -> None:
    check_writable(path, flag)
    own = []
    for options in readers:
        own += [each for name in ("options_files", "codelet", "link", "include") for each in getattr(options, name, ())]
        own.append((getattr(options, "reference", None) or "").rpartition(":")[0])
        own.append(path_of(options, "--baseline") or "" if flag != "--save-baseline" else "")
    if os.path.realpath(path) in map(os.path.realpath, own):
        raise UsageError(f"{flag} {path!r} would replace one of the run's own inputs; choose another name", path)


def warn(message: str) -> None:
    print(f"codelet-test: warning: {message}", file=sys.stderr)
