"""`scan --save`: an options file for each kernel that was tested, which `batch` runs and a person can edit."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence

from codelet_test.model.scanned import KernelRow

_WITH_PATHS = ("--codelet", "--link", "--include")
_INCLUDING = ("-I", "-L", "-iquote", "-isystem", "-idirafter", "-include", "-imacros")


def options_files(rows: Sequence[KernelRow], folder: str) -> Iterator[tuple[str, str]]:
    """Yields each file's path and text. Two kernels of one name, which are static in two files, get a number."""
    taken: set[str] = set()
    for row in rows:
        if not row.words or row.status == "skipped" or not (row.held_to or row.status == "failed"):
            continue
        stem = name = re.sub(r"[^\w.-]+", "_", row.name)[:200]
        while name.lower() in taken:
            name = f"{stem}-{len(taken)}"
        taken.add(name.lower())
        yield os.path.join(folder, f"{name}.opts"), "\n".join([*_comments(row), *_lines(row.words, folder), ""])


def _comments(row: KernelRow) -> Iterator[str]:
    yield f"# {row.name}, of {row.place}" + (f", held to {row.held_to}" if row.held_to else "")
    if row.measured:
        figures = ", ".join(
            name.replace("_", " ") + ("" if value is True else f" {value:.3g}") for name, value in row.measured.items()
        )
        yield f"# Measured: {figures}. The limits below leave some room."
    if row.status == "failed":
        yield f"# It fails: {' '.join(row.reason.split())}"


def _lines(words: Sequence[str], folder: str) -> Iterator[str]:
    """Yields a line for each flag. A relative path in an options file is relative to that file."""

    def moved(path: str) -> str:
        return (
            path if os.path.isabs(path) or not os.path.exists(path) else os.path.relpath(path, os.path.realpath(folder))
        )

    clauses: list[list[str]] = []
    for word in words:
        if re.match(r"--[a-z]", word):
            clauses.append(word.split("=", 1))
        else:
            clauses[-1].append(word)
    for flag, *values in clauses:
        if flag in _WITH_PATHS:
            values = list(map(moved, values))
        elif flag == "--cflags":
            values = [shlex.join(_moved_flags(shlex.split(text), moved)) for text in values]
        is_joined = len(values) == 1 and values[0][:1] in "-@"
        yield f"{flag}={shlex.quote(values[0])}" if is_joined else shlex.join([flag, *values])


def _moved_flags(flags: Sequence[str], moved: Callable[[str], str]) -> Iterator[str]:
    for before, flag in zip(["", *flags], flags, strict=False):
        prefix = next((each for each in _INCLUDING[:2] if flag.startswith(each)), "")
        yield (
            moved(flag)
            if before in _INCLUDING
            else prefix + moved(flag[len(prefix) :])
            if prefix and flag != prefix
            else flag
        )
