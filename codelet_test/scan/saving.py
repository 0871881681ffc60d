"""`scan --save`: an options file for each kernel that was tested, which `batch` runs and a person can edit."""

import hashlib
import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from codelet_test.errors import UsageError
from codelet_test.model.scanned import Function, KernelRow, Severity
from codelet_test.model.targets import NATIVE_TARGET
from codelet_test.printable import printable

_WITH_PATHS = ("--codelet", "--link", "--include")
# A compiler's flag that names a path, which follows at once or as the next word.
_PATH_FLAG = re.compile(r"(-I|-L|-isystem|-iquote|-idirafter|-include|-imacros|--sysroot=)(.*)", re.DOTALL)
_SEAL = "# Edit freely: `scan --save` replaces this file only while it has this checksum: "
_LONGEST_NAME = 100
_MOST_NAMED = 5


class Files(NamedTuple):
    # The text for each path.
    new: dict[str, str]
    notes: list[str]


class Suite:
    """A folder of options files. It is checked before the scan, and made only if there is something to save."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        if folder in ("", "-"):
            raise UsageError(f"--save {folder!r} is no folder's name; give one, such as suite/", "--save")
        existing = next(each for each in (Path(folder), *Path(folder).parents) if os.path.lexists(each))
        if not existing.is_dir():
            cause = "is a file" if existing == Path(folder) else f"lies under the file {str(existing)!r}"
            raise UsageError(f"--save {folder!r} {cause}; give a folder", folder)
        if not os.access(existing, os.W_OK | os.X_OK):
            raise UsageError(f"--save {folder!r} can't be written: Permission denied", folder)

    def files(self, library: Sequence[Function], scanned: Sequence[Function], rows: Sequence[KernelRow]) -> Files:
        """Makes the folder, and returns what is to be written there. A row's number is its place in `scanned`."""
        try:
            os.makedirs(self._folder, exist_ok=True)
        except OSError as error:
            raise UsageError(f"--save {self._folder!r} can't be made: {error.strerror}", self._folder) from None
        names, new, edited = _file_names(library), {}, []
        saved = [row for row in rows if row.words and row.status in ("passed", "failed")]
        for row in saved:
            target = "" if row.target in ("", NATIVE_TARGET) else f".{row.target.replace(':', '-')}"
            path = os.path.join(self._folder, f"{names[scanned[row.number]]}{target}.opts")
            if _is_edited(path):
                edited.append(os.path.basename(path))
            else:
                text = "".join(f"{line}\n" for line in (*_comments(row), *self._lines(row.words)))
                new[path] = f"{text}{_SEAL}{_checksum(text)}\n"
        return Files(new, list(self._notes(len(new), len(rows) - len(saved), edited)))

    def _notes(self, written: int, unsaved: int, edited: Sequence[str]) -> Iterator[str]:
        rest = f", and none for the {unsaved} not understood or skipped" if unsaved else ""
        command = shlex.join(["codelet-test", "batch", self._folder])
        yield f"--save wrote {written} options file{'' if written == 1 else 's'}{rest}; `{command}` runs them"
        if edited:
            names = ", ".join(edited[:_MOST_NAMED]) + (", ..." if edited[_MOST_NAMED:] else "")
            yield f"--save kept {len(edited)} edited by hand, as they were: {names}; delete one to have it written anew"

    def _lines(self, words: Sequence[str]) -> Iterator[str]:
        """Yields a line for each flag."""
        clauses: list[list[str]] = []
        for word in words:
            if re.match(r"--[a-z]", word):
                clauses.append(word.split("=", 1))
            else:
                clauses[-1].append(word)
        for flag, *values in clauses:
            if flag in _WITH_PATHS:
                values = [f"-L{self._moved(each[2:])}" if each[:2] == "-L" else self._moved(each) for each in values]
            elif flag == "--cflags":
                values = [shlex.join(self._moved_flags(shlex.split(text))) for text in values]
            elif flag in ("--cc", "--cxx", "--runner"):
                values = list(map(_from_anywhere, values))
            is_joined = len(values) == 1 and values[0][:1] in "-@"
            yield f"{flag}={_quoted(values[0])}" if is_joined else " ".join([flag, *map(_quoted, values)])

    def _moved_flags(self, flags: Sequence[str]) -> Iterator[str]:
        words = iter(flags)
        for word in words:
            if not (match := _PATH_FLAG.fullmatch(word)):
                yield word
            elif match[2]:
                yield match[1] + self._moved(match[2])
            else:
                yield from (word, self._moved(next(words, "")))

    def _moved(self, path: str) -> str:
        """Returns the path as an options file in the folder must give it, where a relative one starts from that file.

        What lies in one tree with the folder gets a relative path, so that the two can be committed and moved together.
        """
        if not os.path.exists(path):  # Such as -lm, or a header on the include path.
            return path
        folder = os.path.realpath(self._folder)
        whole = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        if os.path.commonpath([whole, folder]) == os.sep:
            return whole
        relative = os.path.relpath(whole, folder)
        return f"./{relative}" if relative[0] in "-@~" else relative


def _quoted(word: str) -> str:
    """Single quotes within double ones are easier to read than within single ones."""
    return f'"{word}"' if "'" in word and not re.search(r'["\\$`]', word) else shlex.quote(word)


def _from_anywhere(command: str) -> str:
    """An options file takes a command as it stands, so a program that is given by its path needs the whole of it."""
    program, *arguments = shlex.split(command) or [""]
    return shlex.join([os.path.abspath(program), *arguments]) if os.sep in program else command


def _file_names(library: Sequence[Function]) -> dict[Function, str]:
    """Functions of one name get their files' too. It goes by the whole library, so shards and --match agree."""

    def plain(text: str) -> str:
        return re.sub(r"[^A-Za-z0-9_-]+", "_", text)[:_LONGEST_NAME]

    namesakes = Counter(plain(each.name).lower() for each in library)
    names, taken = {}, Counter[str]()
    for function in library:
        name = plain(function.name)
        if namesakes[name.lower()] > 1:
            name += f".{plain(Path(function.path).stem)}"
        taken[name.lower()] += 1
        names[function] = f"{name}.{taken[name.lower()]}" if taken[name.lower()] > 1 else name
    return names


def _comments(row: KernelRow) -> Iterator[str]:
    texts = [f"{row.name}, of {row.place}" + (f", held to {row.held_to}." if row.held_to else ".")]
    if row.status == "failed" and row.severity != Severity.SLOWER:
        texts.append(f"It fails: {row.reason}")
    elif row.status == "passed" and row.measured:
        texts.append(f"Measured: {row.reason}. The limits below allow that, with room for a whole sweep's values.")
    return (f"# {' '.join(printable(text).split())}" for text in texts)


def _checksum(text: str) -> str:
    """It is the same after an editor or git has changed the line ends."""
    return hashlib.sha256(" ".join(text.split()).encode(errors="backslashreplace")).hexdigest()[:8]


def _is_edited(path: str) -> bool:
    """A file that the scan did not write has no checksum, and counts as edited."""
    if not os.path.lexists(path):
        return False
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return True
    text, _, checksum = Path(path).read_text("utf-8-sig", errors="replace").rpartition(_SEAL)
    return checksum.strip() != _checksum(text)
