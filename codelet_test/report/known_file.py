"""The file of known failures: a line of text for each kernel, which a person can edit."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from codelet_test.errors import UsageError, nearest, shortened
from codelet_test.model.fault import KINDS
from codelet_test.model.result import Result
from codelet_test.model.targets import on_target
from codelet_test.report.files import locking_folder, replacing
from codelet_test.report.known_failures import Entry, KnownFailures, Scope
from codelet_test.report.summary import RunSummary, SessionSummary

VERSION = 1
_HEAD = (
    f"# codelet-test known failures, version {VERSION}",
    "# Each line has a kernel, its @target if it has one, a colon, and the kinds of fault that do not fail a run.",
)
_FLAG = "--save-known-failures"
ADDING_CHECKS = ("--strict", "--thorough", "--baseline")
_VERSION_LINE = re.compile(r"\s*(?:#\s*codelet-test\s+known\s+failures\s*,?\s*)?version\s+(\S+)\s*", re.IGNORECASE)
_COMMENT = re.compile(r"(^|\s+)#.*")
_SCOPE = re.compile(r"\s\(\s*with\s(.*)\)\s*$", re.IGNORECASE)
# The colon may be left out. That of a target such as sve:256, or of a C++ name, is none.
_ENTRY = re.compile(r"(.*[^:\s])\s*:(?!\s*[0-9])([\w\s,-]*)|(\S+(?:\s*@\S+)?)\s+([\w\s,-]+)")


def read_known_failures(path: str, flag: str) -> KnownFailures:
    return KnownFailures(path, _entries(_lines_of(path, flag), path))


def _lines_of(path: str, flag: str) -> list[str]:
    try:
        data = Path(path).read_bytes()
    except FileNotFoundError:
        raise UsageError(f"{flag} {path!r} does not exist; record one with {_FLAG}", path) from None
    except OSError as error:
        raise UsageError(f"{flag} {path!r} can't be read: {error.strerror}", path) from None
    text = data.decode("utf-8-sig", "replace")
    lines = re.split(r"\r\n|\r|\n", text.rstrip("\r\n\x1a"))
    for number, line in enumerate(lines, 1):
        if re.search("[\0\N{REPLACEMENT CHARACTER}]", line):
            raise UsageError(f"{path}:{number}: the file of known failures is not UTF-8 text; save it as that")
    return lines


def _entries(lines: Sequence[str], path: str) -> list[Entry]:
    entries = []
    for number, line in enumerate(lines, 1):
        try:
            entries += _entries_in(line, number)
        except ValueError as error:
            raise UsageError(f"{path}:{number}: {error}") from None
    return entries


def _entries_in(line: str, number: int) -> list[Entry]:
    if version := _VERSION_LINE.fullmatch(line):
        if version[1] != str(VERSION):
            found = shortened(version[1])
            raise ValueError(f"it has version {found}, and this codelet-test reads version {VERSION}; use a newer one")
        return []
    if not (text := _COMMENT.sub("", line).strip()):
        return []
    if re.match("<{7}|={7}|>{7}", text):
        raise ValueError("it has an unresolved merge conflict")
    scope = _SCOPE.search(text)
    match = _ENTRY.fullmatch(text[: scope.start()].strip() if scope else text)
    kinds = re.findall(r"[\w-]+", match[2] or match[4] or "") if match else []
    if not (match and kinds):
        raise ValueError(f"{shortened(text)!r} is no known failure; write KERNEL: KIND, such as `add_avx2: overread`")
    kernel, _, target = (match[1] or match[3]).partition("@")
    if not kernel.strip():
        raise ValueError(f"{shortened(text)!r} names no kernel; write KERNEL @TARGET: KIND")
    own_scope = scope_of(shlex.split(scope[1].lower()) if scope else ())
    return [Entry(kernel.strip(), target.strip(), kind, own_scope, number) for kind in dict.fromkeys(map(_kind, kinds))]


def _kind(word: str) -> str:
    if (kind := word.lower().replace("_", "-")) not in KINDS:
        raise ValueError(f"{shortened(word)!r} is no kind of fault; did you mean {nearest(word, KINDS)}?")
    return kind


def scope_of(words: Sequence[str]) -> Scope:
    adding = tuple(flag for flag in ADDING_CHECKS if flag in words)
    return Scope(tuple(word for word in words if word not in adding), adding)


def _line_of(entries: Sequence[Entry]) -> str:
    kernel, target, _, scope, _ = entries[0]
    words = shlex.join((*scope.choosing, *scope.adding))
    kinds = ", ".join(entry.kind for entry in entries)
    return f"{on_target(kernel, target)}: {kinds}" + (f"  (with {words})" if words else "")


class KnownFailuresWriter:
    """Adds the faults that are new and takes out the entries that are stale. All else stays, comments too."""

    def __init__(self, path: str) -> None:
        self._path = path
        _entries(self._earlier(), path)  # Refuses at once to write over something else.

    def add(self, run: RunSummary, results: Sequence[Result]) -> None:
        """Each run keeps its own tally."""

    def finish(self, session: SessionSummary) -> None:
        if session.is_interrupted:
            return
        tallies = [run.tally for run in session.runs if run.tally]
        with locking_folder(self._path):
            # A new file starts as a copy of the one that the run has read.
            read = [_lines_of(known.path, "--known-failures") for known in session.known_failures[:1]]
            lines = next(filter(any, (self._earlier(), *read)), list(_HEAD))
            known = KnownFailures(self._path, _entries(lines, self._path))
            stale = {standing.entry for standing in known.standings(tallies) if standing.is_stale}
            new = groupby(sorted(known.unlisted(tallies)), lambda entry: entry._replace(kind=""))
            with replacing(self._path, _FLAG) as stream:
                stream.writelines(f"{line}\n" for line in _without(stale, known.entries, lines))
                stream.writelines(f"{_line_of(list(entries))}\n" for _, entries in new)

    def _earlier(self) -> list[str]:
        return _lines_of(self._path, _FLAG) if self._path != "-" and os.path.isfile(self._path) else []


def _without(stale: set[Entry], entries: Iterable[Entry], lines: Sequence[str]) -> Iterator[str]:
    by_line = {number: list(own) for number, own in groupby(entries, lambda entry: entry.line)}
    for number, line in enumerate(lines, 1):
        own = by_line.get(number, [])
        if stale.isdisjoint(own):
            yield line
        elif kept := [entry for entry in own if entry not in stale]:
            comment = _COMMENT.search(line)
            yield _line_of(kept) + (comment[0] if comment else "")
