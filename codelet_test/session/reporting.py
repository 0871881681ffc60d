"""The files of a run: which flag makes which report, whether its path will do, and those that are read."""

import os
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from codelet_test.errors import UsageError
from codelet_test.report.baseline import Baseline
from codelet_test.report.summary import FileReport
from codelet_test.resolve.request import Request
from codelet_test.session.run import Run

if TYPE_CHECKING:
    from codelet_test.report.known_failures import KnownFailures

# Each is imported only if it is asked for. The baseline comes last: it must not change if a report can't be written.
REPORTS = {
    "--json": ("json_report", "JsonReport"),
    "--junit": ("junit", "JunitReport"),
    "--markdown": ("markdown", "MarkdownReport"),
    "--html": ("html_report", "HtmlReport"),
    "--save-known-failures": ("known_file", "KnownFailuresWriter"),
    "--save-baseline": ("baseline_file", "BaselineWriter"),
}
# With these, a run has other tests of a kernel than it would by default.
_CHOOSING_TESTS = (
    "--size", "--size2", "--b-slices", "--align-start", "--align-only", "--align-each", "--calls", "--offset-operands",
    "--data-start", "--input-value", "--random-seed", "--exhaustive", "--compare-cycles",
    "--shape", "--shape1", "--shape2", "--shape3", "--map", "--map1", "--map2", "--map3", "--tiles", "--dims",
)  # fmt: skip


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
    if flag != "--save-known-failures":
        inputs += [request.known_failures for request in readers if request.known_failures]
    if os.path.realpath(path) in map(os.path.realpath, inputs):
        raise UsageError(f"{flag} {path!r} would replace one of the run's own inputs; choose another name", path)


def check_own_files(request: Request, batch: Request) -> None:
    """Refuses the reports and records that one file of a batch names itself, before they can stop the others."""
    from codelet_test.report.baseline_file import read_baseline  # Most runs are spared their imports.
    from codelet_test.report.known_file import read_known_failures

    def own(flag: str) -> str | None:
        return None if batch.has(flag) else request.value_of(flag)

    for flag in REPORTS:
        if (path := own(flag)) is not None:
            check_report_path(path, flag, [request])
    for flag, read in (("--baseline", read_baseline), ("--known-failures", read_known_failures)):
        if (path := own(flag)) is not None:
            read(path, flag)


def load_known_failures(runs: Sequence[Run]) -> None:
    """Gives each run its known failures, and a tally if they are read or saved. Runs that name one file share it."""
    loaded: dict[str, KnownFailures] = {}
    for run in runs:
        request, path = run.request, run.request.known_failures
        if path is None and request.save_known_failures is None:
            continue
        from codelet_test.report.known_failures import Tally  # Most runs are spared their imports.
        from codelet_test.report.known_file import ADDING_CHECKS, read_known_failures, scope_of

        if path is not None:
            if (place := os.path.realpath(path)) not in loaded:
                loaded[place] = read_known_failures(path, "--known-failures")
            run.summary.known_failures = loaded[place]
        # A scan's shard has whole kernels. Any other has only some of a kernel's tests.
        is_whole = request.shard.shards == 1 or request.command == "scan"
        runner = os.path.basename("".join((request.runner or "").split()[:1]))
        scope = scope_of([*_choosing_words(request), *filter(request.has, ADDING_CHECKS)])
        run.summary.tally = Tally(request.target_name or runner, scope, is_whole and not request.ignore_data)


def _choosing_words(request: Request) -> Iterator[str]:
    if request.command in ("accuracy", "tensor"):
        yield request.command
    for flag in filter(request.has, _CHOOSING_TESTS):
        values = (word.partition("=")[2] for word in request.given if word.startswith(f"{flag}="))
        yield flag
        if request.value_of(flag) is not True:
            yield from ("".join(value.lower().split()) for value in values)


def load_baselines(runs: Sequence[Run]) -> None:
    """Gives each run its baseline. Runs that name the same file share one comparison."""
    for flag in ("--baseline", "--save-baseline"):
        asking = [run for run in runs if run.request.value_of(flag) is not None]
        if asking and not any(run.has_cycles or run.summary.left_out for run in asking):
            raise UsageError(
                f"{flag} needs tile cycles or speed-ups; for a codelet use Sim2, and for a C, C++ or Python kernel "
                "give --cycles and, except in a scan, --reference-call, with no --runner",
                flag,
            )
    loaded: dict[str, Baseline] = {}
    for run in runs:
        if (path := run.request.baseline) is not None:
            from codelet_test.report.baseline_file import read_baseline  # Most runs are spared its imports.

            if (place := os.path.realpath(path)) not in loaded:
                loaded[place] = Baseline(path, *read_baseline(path, "--baseline"))
            run.summary.baseline = loaded[place]
            loaded[place].is_complete &= run.request.shard.shards == 1 and not run.summary.left_out
