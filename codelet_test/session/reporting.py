"""The files of a run: which flag makes which report, whether its path will do, and the baselines that are read."""

import os
from collections.abc import Sequence
from importlib import import_module

from codelet_test.errors import UsageError
from codelet_test.report.baseline import Baseline
from codelet_test.report.summary import FileReport
from codelet_test.resolve.request import Request
from codelet_test.session.run import Run

# Each is imported only if it is asked for. The baseline comes last: it must not change if a report can't be written.
REPORTS = {
    "--json": ("json_report", "JsonReport"),
    "--junit": ("junit", "JunitReport"),
    "--markdown": ("markdown", "MarkdownReport"),
    "--html": ("html_report", "HtmlReport"),
    "--save-baseline": ("baseline_file", "BaselineWriter"),
}


def reports_of(runs: Sequence[Run]) -> dict[FileReport, list[Run]]:
    """Returns each report with the runs that go into it: all those that name its file."""
    readers = [run.request for run in runs]
    flags: dict[str, str] = {}
    named: dict[tuple[str, str], list[Run]] = {}
    for flag in REPORTS:
        for run in runs:
            if (path := run.request.value_of(flag)) is None:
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
        reports[getattr(import_module(f"codelet_test.report.{module}"), name)(own[0].request.value_of(flag))] = own
    return reports


def check_report_path(path: str, flag: str, readers: Sequence[Request]) -> None:
    """Refuses a path that can't be written, or that one of these requests reads."""
    from codelet_test.report.files import check_writable  # Most runs are spared its imports.

    check_writable(path, flag)
    inputs = [each for request in readers for each in (*request.options_files, *request.source_files)]
    if flag != "--save-baseline":
        inputs += [request.baseline for request in readers if request.baseline]
    if os.path.realpath(path) in map(os.path.realpath, inputs):
        raise UsageError(f"{flag} {path!r} would replace one of the run's own inputs; choose another name", path)


def load_baselines(runs: Sequence[Run]) -> None:
    """Gives each run its baseline. Runs that name the same file share one comparison."""
    for flag in ("--baseline", "--save-baseline"):
        asking = [run for run in runs if run.request.value_of(flag) is not None]
        if asking and not any(run.has_cycles for run in asking):
            raise UsageError(
                f"{flag} needs tile cycles, and there are none on Cpu or for a C or C++ kernel; use Sim2", flag
            )
    loaded: dict[str, Baseline] = {}
    for run in runs:
        if (path := run.request.baseline) is not None:
            from codelet_test.report.baseline_file import read_baseline  # Most runs are spared its imports.

            if (place := os.path.realpath(path)) not in loaded:
                loaded[place] = Baseline(path, read_baseline(path, "--baseline"))
            run.summary.baseline = loaded[place]
            loaded[place].is_complete &= run.request.shard.shards == 1
