"""Makes requests of words: one for a call, and one for each file of a batch and each target."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from codelet_test.cli.arguments import Arguments
from codelet_test.cli.commands import BATCH, COMMANDS, LIST, Command, Query, command_named
from codelet_test.cli.flags import BATCH_WIDE
from codelet_test.errors import NoFunctionError, UsageError
from codelet_test.report.console import Console
from codelet_test.resolve.request import Request
from codelet_test.resolve.targets import for_each_target, takes_target
from codelet_test.session.reporting import check_own_files
from codelet_test.session.run import Plan, Run, can_go_on, left_out_run, plan_of

MAX_FILES = 10_000
_MOST_ERRORS = 20


class Parsed(NamedTuple):
    command: Command
    request: Request
    query: Query
    # They know the file and line of each word, for errors that come up later.
    arguments: Arguments


def parse(words: Sequence[str]) -> Parsed:
    arguments = Arguments(words, list(COMMANDS))
    command = command_named(arguments.command)
    with arguments.locating_errors():
        return Parsed(command, *command.read(arguments), arguments)


def plans_of(request: Request, console: Console | None = None) -> list[Plan]:
    """Returns a plan for each target, and in a batch for each file. The error tells of every unusable file.

    `console` shows the progress of a scan that reads many files.
    """
    if request.command != "batch":
        return _plans_for_targets(request, console)
    plans, errors = [], []
    for place, path in enumerate(_options_files(request.path, request.keep_going)):
        try:
            member = parse([f"@{path}"])
            with member.arguments.locating_errors():
                own = _within(request, member, path, place)
                if request.keep_going:
                    check_own_files(own, request)
                plans += _plans_for_targets(own, console)
        except UsageError as error:
            if request.keep_going:
                plans.append(left_out_run(replace(request, command="test", batch_file=path, target=()), error))
            else:
                errors.append(str(error) if str(error).startswith(f"{path}:") else f"{path}: {error}")
    if len(errors) > 1:
        shown = errors if len(errors) <= _MOST_ERRORS else [*errors[:_MOST_ERRORS], "..."]
        raise UsageError("\n  ".join([f"{len(errors)} options files are unusable, so none was run:", *shown]))
    if errors:
        raise UsageError(errors[0])
    return plans


def _plans_for_targets(request: Request, console: Console | None) -> list[Plan]:
    requests, plans, empty = for_each_target(request), list[Plan](), []
    for one in requests:
        try:
            plan = _plan_of(one, console)
            if len(requests) > 1 and not isinstance(plan, Run):
                plans.append(partial(print, f"== @{one.target_name}", file=sys.stderr if one.json == "-" else None))
            plans.append(plan)
        except UsageError as error:
            if isinstance(error, NoFunctionError):
                empty.append(one)
            if len(empty) == len(requests) or not (one in empty or can_go_on(one, error)):
                on = f"on {one.target_name}: " if len(requests) > 1 else ""
                raise error.reworded(f"{on}{error}", error.source_word) from None
            plans.append(left_out_run(one, error))
    return plans


def _plan_of(request: Request, console: Console | None) -> Plan:
    """A scan writes a command for each kernel, and runs just what that says."""
    if request.command != "scan":
        return plan_of(request)
    from codelet_test.session import scanning  # Most runs are spared its imports.

    return scanning.plan(request, lambda words: for_each_target(parse(words).request)[0], console)


def _within(batch: Request, member: Parsed, path: str, place: int) -> Request:
    """Returns a file's request as a part of the batch. As beside any options file, the command line wins."""
    if member.command is BATCH:
        raise UsageError("a batch can't hold another; name that one's files or folders")
    # A listing is no part of the batch's reports.
    own_flags = set() if member.command is LIST else {flag.flag for flag in member.command.flags}
    shared = [flag for flag in BATCH_WIDE if flag.flag in own_flags]
    replaced = {flag.flag: flag.field for flag in shared if batch.repro_flags(flag.flag)}
    own = member.request
    if "--target" in replaced and not takes_target(own):
        del replaced["--target"]
    elif "--target" in replaced and own.runner is not None:
        # With the runner goes the compiler that was chosen for it.
        replaced |= {"--runner": "runner", "--cc": "cc", "--cxx": "cxx"}
    kept = [word for word in own.given if word.partition("=")[0] not in replaced]
    handed_on = [word for word in batch.given if word.partition("=")[0] in replaced]
    repeats = {flag: note for flag, note in own.repeats.items() if flag not in replaced}
    if place == 0:
        repeats.update(batch.repeats)
    return replace(
        own,
        given=(*kept, *handed_on),
        options_files=(*own.options_files, *batch.options_files),
        repeats=repeats,
        batch_file=path,
        place_in_batch=place,
        keep_going=batch.keep_going,
        quiet=own.quiet or not batch.verbose,
        **{field: getattr(batch, field) for field in replaced.values()},
    )


def _options_files(paths: Sequence[str], keeps_missing: bool) -> list[str]:
    """Returns each file once: in the order given, and within a folder by name."""
    if not paths:
        raise UsageError("batch needs options files or folders of them, such as `codelet-test batch configs/`")
    found: dict[str, str] = {}
    for path in paths:
        if not (os.path.exists(path) or keeps_missing):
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
    """Returns the options files, but for hidden ones and those in hidden folders, such as editors leave."""
    files = sorted(file for file in Path(folder).rglob("*.[oO][pP][tT][sS]") if not file.is_dir())
    return [str(file) for file in files if not any(part[0] == "." for part in file.relative_to(folder).parts)]
