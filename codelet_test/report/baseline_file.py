"""A baseline's file: JSON, sorted, with one test to a line."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from codelet_test.errors import UsageError, shortened
from codelet_test.model.result import Result
from codelet_test.report.baseline import Speedup, entry_name, speedup_of
from codelet_test.report.files import locking_folder, replacing
from codelet_test.report.summary import RunSummary, SessionSummary

# Version 2 adds speed-ups. A file without any is still written as version 1, which older releases read.
_CYCLES_ONLY, VERSION = 1, 2
_FORMAT = "codelet-test baseline"


class Entries(NamedTuple):
    cycles: dict[str, int]
    speedups: dict[str, Speedup]


def read_baseline(path: str, flag: str) -> Entries:
    def refuse(cause: str) -> UsageError:
        return UsageError(f"{flag} {path!r} {cause}", path)

    def without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries = dict(pairs)
        if twice := next((name for name, value in pairs if value != entries[name]), None):
            raise refuse(f"lists {shortened(twice)!r} twice, with different values; delete one of the lines")
        return entries

    try:
        content = json.loads(Path(path).read_bytes(), object_pairs_hook=without_conflicts)
    except FileNotFoundError:
        raise refuse("does not exist; record one with --save-baseline") from None
    except OSError as error:
        raise refuse(f"can't be read: {error.strerror}") from None
    except json.JSONDecodeError as error:
        if marker := re.search("^<{7}", error.doc, re.MULTILINE):
            raise refuse(f"has an unresolved merge conflict at line {_line_of(marker)}") from None
        if comma := re.search(r",\s*\n\s*}", error.doc):
            raise refuse(f"has a comma after its last entry, at line {_line_of(comma)}; delete the comma") from None
        raise refuse(f"is not a baseline, since it is not JSON: {error}") from None
    except (ValueError, RecursionError) as error:
        raise refuse(f"is not a baseline, since it is not JSON: {error}") from None
    if not isinstance(content, dict) or content.get("format") != _FORMAT or not isinstance(content.get("cycles"), dict):
        raise refuse("is not a baseline; those are written by --save-baseline")
    if content.get("version") not in (_CYCLES_ONLY, VERSION):
        found = shortened(repr(content.get("version")))
        raise refuse(f"has version {found}, and this codelet-test reads versions up to {VERSION}; use a newer one")
    for name, cycles in content["cycles"].items():
        if type(cycles) is not int or not 0 < cycles < 2**63:
            raise refuse(f"gives {shortened(name)!r} {shortened(repr(cycles))} cycles, not a whole number above 0")
    speedups = content.get("speedups") if content["version"] == VERSION else {}
    if not isinstance(speedups, dict):
        raise refuse(f'has version {VERSION}, but not the "speedups" of that version; record it again')
    for name, entry in speedups.items():
        if not _is_speedup(entry):
            raise refuse(f'gives {shortened(name)!r} {shortened(repr(entry))}, not a "speedup" above 0 and a "spread"')
    return Entries(content["cycles"], {name: Speedup(**entry) for name, entry in speedups.items()})


def _is_speedup(entry: object) -> bool:
    if not isinstance(entry, dict) or entry.keys() != set(Speedup._fields):
        return False
    return all(type(each) in (int, float) and 0 <= each < 1e9 for each in entry.values()) and entry["speedup"] > 0


def _text_of(entries: Entries) -> str:
    version = VERSION if entries.speedups else _CYCLES_ONLY
    text = json.dumps({"format": _FORMAT, "version": version, "cycles": dict(sorted(entries.cycles.items()))}, indent=1)
    if not entries.speedups:
        return f"{text}\n"
    lines = ",\n".join(
        f'  {json.dumps(name)}: {{"speedup": {speedup:.4g}, "spread": {spread:.3f}}}'
        for name, (speedup, spread) in sorted(entries.speedups.items())
    )
    return text.removesuffix("\n}") + f',\n "speedups": {{\n{lines}\n }}\n}}\n'


def _line_of(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


class BaselineWriter:
    """Entries of tests that did not run, or that failed, stay as they are."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._cycles: dict[str, int] = {}
        self._speedups: dict[str, Speedup] = {}
        self._failed: set[str] = set()
        self._earlier()  # Refuses at once to write over something else.

    def add(self, run: RunSummary, results: Sequence[Result]) -> None:
        for result in results:
            if result.faults or result.known_faults:
                self._failed.add(entry_name(result))
            elif result.cycles:
                name = entry_name(result)
                self._cycles[name] = max(result.cycles, self._cycles.get(name, 0))
            elif speedup := speedup_of(result):
                name = entry_name(result)
                self._speedups[name] = min(speedup, self._speedups.get(name, speedup))

    def finish(self, session: SessionSummary) -> None:
        if session.is_interrupted:
            return
        with locking_folder(self._path):
            entries = self._earlier()
            entries.cycles.update(each for each in self._cycles.items() if each[0] not in self._failed)
            entries.speedups.update(each for each in self._speedups.items() if each[0] not in self._failed)
            with replacing(self._path, "--save-baseline") as stream:
                stream.write(_text_of(entries))

    def _earlier(self) -> Entries:
        has_text = self._path != "-" and os.path.isfile(self._path) and os.path.getsize(self._path)
        return read_baseline(self._path, "--save-baseline") if has_text else Entries({}, {})
