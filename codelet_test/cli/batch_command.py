"""`codelet-test batch`: many options files as one run."""

import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from codelet_test.cli.command import Command, Options
from codelet_test.cli.flag import Flag, switch
from codelet_test.cli.flags import BASELINES, CHECKS, DATA, DEVICE, GENERAL, OUTPUT, REPORT_FILES, SHARING, named
from codelet_test.errors import UsageError
from codelet_test.session.run import Plan, Run
from codelet_test.session.session import Session

MAX_FILES = 10_000
_MOST_ERRORS = 20
_FOR_EVERY_FILE = [
    *named(DATA, "--random-seed"),
    *named(CHECKS, "--timeout --ignore-data"),
    *named(DEVICE, "--device-type --cycle-threshold"),
]
_HANDED_ON = {flag.flag for flag in (*_FOR_EVERY_FILE, *BASELINES, *SHARING, *REPORT_FILES)}


def _batch(options: Options) -> Plan:
    plans = plans_of(options)
    runs = [plan for plan in plans if isinstance(plan, Run)]
    session = Session(runs, options) if runs else None

    def carry_out() -> int:
        with redirect_stdout(session.console.stream if session else sys.stdout):
            for plan in plans:
                if not isinstance(plan, Run):
                    plan()
        return session.carry_out() if session else 0

    return carry_out


def plans_of(options: Options) -> list[Plan]:
    """Checks every file, and tells of all that are unusable."""
    plans, errors = [], []
    for place, path in enumerate(_options_files(options.path)):
        try:
            plans.append(_plan_of(path, place, options))
        except UsageError as error:
            errors.append(str(error) if str(error).startswith(f"{path}:") else f"{path}: {error}")
    if len(errors) > 1:
        shown = [*errors[:_MOST_ERRORS], *["..."] * (len(errors) > _MOST_ERRORS)]
        raise UsageError("\n  ".join([f"{len(errors)} options files are unusable, so none was run:", *shown]))
    if errors:
        raise UsageError(errors[0])
    return plans


def _plan_of(path: str, place: int, batch: Options) -> Plan:
    from codelet_test.cli.commands import read

    command, arguments = read([f"@{path}"])
    if command is BATCH:
        raise UsageError("a batch can't hold another; name that one's files or folders")
    with arguments.locating_errors():
        own = command.options(arguments)
        # As beside any options file, the command line wins. A listing is no part of the batch's reports.
        known = _HANDED_ON & {flag.flag for flag in command.flags} if own.command_name != "list" else set()
        common = [word for word in batch.given if word.partition("=")[0] in known]
        replaced = {word.partition("=")[0] for word in common}
        words = [word for word in own.given if word.partition("=")[0] not in replaced]
        options = command.parsed([*words, *common], [*own.options_files, *batch.options_files])
        options.quiet, options.place_in_batch = options.quiet or not batch.verbose, place
        options.repeats = {flag: note for flag, note in own.repeats.items() if flag not in replaced}
        if place == 0:
            options.repeats |= batch.repeats
        plan = command.plan(options)
    if isinstance(plan, Run):
        plan.tally.file = path
    return plan


def _options_files(paths: Sequence[str]) -> list[str]:
    """Each once: in the order given, and within a folder by name."""
    if not paths:
        raise UsageError("batch needs options files or folders of them, such as `codelet-test batch configs/`")
    found: dict[str, str] = {}
    for path in paths:
        if not os.path.exists(path):
            raise UsageError(f"{path!r} does not exist; give an options file, or a folder of *.opts files", path)
        files = _files_under(path) if os.path.isdir(path) else [path]
        if not files:
            raise UsageError(f"the folder {path!r} holds no *.opts file", path)
        for file in files:
            found.setdefault(os.path.realpath(file), file)
        if len(found) > MAX_FILES:
            raise UsageError(f"{path!r} takes the batch past the limit of {MAX_FILES:,} options files", path)
    return list(found.values())


def _files_under(folder: str) -> list[str]:
    """Hidden files and folders, such as editors leave, don't count."""
    files = sorted(file for file in Path(folder).rglob("*.[oO][pP][tT][sS]") if not file.is_dir())
    return [str(file) for file in files if not any(part[0] == "." for part in file.relative_to(folder).parts)]


BATCH = Command(
    "codelet-test batch",
    _batch,
    {
        "What to run": [
            Flag("--path", "PATH", "Options files, and folders to search for *.opts. The flag itself may be left out.",
                 many=True, holds="paths"),
        ],
        "For every file, in place of its own": _FOR_EVERY_FILE,
        "Cycle baselines": BASELINES,
        "Sharing the work": SHARING,
        "Output": [
            *named(OUTPUT, "--quiet"),
            switch("--verbose", "Show what each file would show alone, such as a line for each test."),
            *REPORT_FILES,
        ],
        "General": GENERAL,
    },
    help="""Runs options files of any command as one run, with one report and one exit code.

    All files are checked before any runs. Exit code 0: nothing failed. 1: a test failed. 2: a file is unusable.
    """,
    examples="""
    codelet-test batch configs/ --junit results.xml --html report.html
    codelet-test batch configs/smoke.opts configs/cycles.opts --shard 1/2
    """,
    usage="PATH... [OPTIONS]",
)  # fmt: skip
