"""Shell completion. The scripts and their protocol are click's; the words are ours, as our flags take many values."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from click.shell_completion import CompletionItem, ShellComplete, get_completion_class

from codelet_test.cli.commands import COMMANDS, command_named
from codelet_test.cli.flag import Flag
from codelet_test.errors import UsageError
from codelet_test.ipu.forms import FORMS
from codelet_test.model.settings import DEVICE_TYPES
from codelet_test.numerics.formats import COMPLEX_FORMATS, FORMATS, QUARTER_LAYOUTS
from codelet_test.operations.reductions import REDUCTIONS
from codelet_test.operations.table import ALL_OPERATIONS
from codelet_test.poplibs.choice import FAMILIES

VARIABLE = "_CODELET_TEST_COMPLETE"
_DEVICES = [device.name for device in DEVICE_TYPES]
_VALUES: dict[str, Iterable[str]] = {
    "--family": FAMILIES,
    "--vertex": FORMS,
    "--operation": [operation.name.lower() for operation in ALL_OPERATIONS],
    "--reduce": [name.lower() for name in REDUCTIONS],
    "--device-type": _DEVICES,
    "--compare-cycles": ["estimated", *_DEVICES],
    "--fp8-format": QUARTER_LAYOUTS,
}


def completion(instruction: str) -> str:
    """Returns the script that the shell loads, for `bash_source`; or the answer to it, for `bash_complete`."""
    shell, _, job = instruction.partition("_")
    if not (protocol := get_completion_class(shell)) or job not in ("source", "complete"):
        raise UsageError(f"${VARIABLE} is {instruction!r}; unset it, or use --completion bash, zsh or fish")
    completer: ShellComplete = protocol(command_named(None), {}, "codelet-test", VARIABLE)
    if job == "source":
        return completer.source()
    return "\n".join(map(completer.format_completion, _items(*completer.get_completion_args())))


def _items(before: Sequence[str], start: str) -> list[CompletionItem]:
    name = before[0].lower() if before else None
    flags = {flag.flag: flag for flag in command_named(name).flags}
    if before and before[-1] == "@":  # bash breaks words there.
        start = f"@{start}"
    if start.startswith("@"):
        found = Path(os.path.dirname(start[1:])).glob("*")
        return _matching((f"@{path}/" if path.is_dir() else f"@{path}" for path in found), start)
    last = next((place for place in reversed(range(len(before))) if before[place].startswith("--")), None)
    flag = None if last is None else flags.get(before[last])
    if not start.startswith("-"):
        if flag and flag.metavar and (flag.multiple or before[-1] == flag.flag):
            return _values(flag, start)
        if name in ("batch", "scan"):
            return [CompletionItem(start, type="file")]
        if not before:
            return _matching(COMMANDS, start)
    return [CompletionItem(word, help=flag.help) for word, flag in flags.items() if word.startswith(start)]


def _values(flag: Flag, start: str) -> list[CompletionItem]:
    if flag.holds.startswith("paths") or flag.metavar == "FILE":
        return [CompletionItem(start, type="file")]
    metavar = str(flag.metavar)
    choices = metavar.split("|") if metavar[0].islower() else _VALUES.get(flag.flag, ())
    return _matching([*FORMATS, *(fmt.name for fmt in COMPLEX_FORMATS)] if flag.metavar == "TYPE" else choices, start)


def _matching(words: Iterable[str], start: str) -> list[CompletionItem]:
    return [CompletionItem(word) for word in words if word.lower().startswith(start.lower())]
