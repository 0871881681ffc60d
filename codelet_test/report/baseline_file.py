"""A baseline's file: JSON, sorted, with one test to a line."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from codelet_test.errors import UsageError, shortened
from codelet_test.model.result import Result
from codelet_test.report.baseline import entry_name
from codelet_test.report.files import locking_folder, replacing
from codelet_test.report.summary import RunSummary, SessionSummary

VERSION = 1
_FORMAT = "codelet-test baseline"


def read_baseline(path: str, flag: str) -> dict[str, int]:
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
    if content.get("version") != VERSION:
        found = shortened(repr(content.get("version")))
        raise refuse(f"has version {found}, and this codelet-test reads version {VERSION}; use a newer one")
    for name, cycles in content["cycles"].items():
        if type(cycles) is not int or not 0 < cycles < 2**63:
            raise refuse(f"gives {shortened(name)!r} {shortened(repr(cycles))} cycles, not a whole number above 0")
    return content["cycles"]


def _line_of(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


class BaselineWriter:
    """Entries of tests that did not run, or that failed, stay as they are."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._cycles: dict[str, int] = {}
        self._failed: set[str] = set()
        self._earlier()  # Refuses at once to write over something else.

    def add(self, run: RunSummary, results: Sequence[Result]) -> None:
        for result in results:
            if result.faults or result.known_faults:
                self._failed.add(entry_name(result))
            elif result.cycles:
                name = entry_name(result)
                self._cycles[name] = max(result.cycles, self._cycles.get(name, 0))

    def finish(self, session: SessionSummary) -> None:
        if session.is_interrupted:
            return
        with locking_folder(self._path):
            cycles = self._earlier() | {name: n for name, n in self._cycles.items() if name not in self._failed}
            with replacing(self._path, "--save-baseline") as stream:
                content = {"format": _FORMAT, "version": VERSION, "cycles": dict(sorted(cycles.items()))}
                json.dump(content, stream, indent=1)
                stream.write("\n")

    def _earlier(self) -> dict[str, int]:
        has_text = self._path != "-" and os.path.isfile(self._path) and os.path.getsize(self._path)
        return read_baseline(self._path, "--save-baseline") if has_text else {}
