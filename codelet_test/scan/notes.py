"""The notes of a scan. Each is said once, however many files and functions it is about."""

import platform
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from codelet_test.backends.native.library.guards import Guards
from codelet_test.model.scanned import Function

_MOST_NAMED = 3
# By a processor, and the compiler's macro for its instructions.
_TARGETS = {
    "aarch64": {"__ARM_NEON": "aarch64", "__ARM_FEATURE_SVE": "sve:256", "__ARM_FEATURE_SVE2": "sve:256"},
    "riscv64": {"__riscv_vector": "rvv:256"},
}


def other_processors_notes(paths: Iterable[str]) -> Iterator[str]:
    """Functions behind an `#if` for another processor get no row, since this one's compiler never sees them."""
    files: dict[str, dict[str, str]] = {}
    for path in paths:
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
        for processor in (each for each in _TARGETS if each != platform.machine()):
            for guard in Guards(text, processor).every:
                if target := _TARGETS[processor].get(guard.feature.macro):
                    note = f"code for another processor was left out; `--target native {target}` tests it too"
                    files.setdefault(target, {})[path] = note
    yield from (_as_one(by_file, is_of_all=False) for by_file in files.values())


def merged_notes(notes: Mapping[Function, Sequence[str]]) -> list[str]:
    """Notes that differ only in a file's or function's name, or in flags of the compiler, count as one."""
    alike: dict[str, dict[str, str]] = {}
    for function, own in notes.items():
        names = (function.unit, Path(function.unit).name, function.name)
        particulars = re.compile("|".join([*(rf"(?<!\w){re.escape(name)}(?!\w)" for name in names), r"( -[mD]\S+)+"]))
        for note in own:
            alike.setdefault(particulars.sub("", note), {}).setdefault(function.unit, note)
    files = {function.unit for function, own in notes.items() if own}
    return [
        _as_one(by_file, is_of_all=len(files) == len({each.unit for each in notes}) == len(by_file))
        for by_file in alike.values()
    ]


def _as_one(by_file: Mapping[str, str], is_of_all: bool) -> str:
    """Returns the first file's note, with the files that it is about unless it is true of all as it stands."""
    first, *others = by_file
    if is_of_all and len(set(by_file.values())) == 1:
        return by_file[first]
    rest = f" and {len(others) + 1 - _MOST_NAMED} more" if len(by_file) > _MOST_NAMED else ""
    return f"{by_file[first]} (in {', '.join(list(by_file)[:_MOST_NAMED])}{rest})"
