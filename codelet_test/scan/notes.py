"""Says each note of a scan once, however many files and functions it is about."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from codelet_test.model.scanned import Function

_MOST_NAMED = 3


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
