"""What a backend can tell of a kernel's code: the constants that it compares with, and the parts that tests reached."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple


class Constant(NamedTuple):
    """A number that the code compares something with, which may be a size or an input's value."""

    # An integer is signed, whatever the code takes it for.
    value: int | float
    # The bytes of what is compared.
    size: int
    # Whether the code asks if something is equal to it, and not if it is more or less.
    is_equality: bool = False


class Branch(NamedTuple):
    """One of the ways in which a condition can turn out. `number` tells apart those of one line."""

    line: int
    number: int


class MissedBranches(NamedTuple):
    line: int
    missed: int
    branches: int


@dataclass
class FileCoverage:
    """The lines of one source that have code which the call can reach, and their branches."""

    path: str
    lines: set[int] = field(default_factory=set)
    reached: set[int] = field(default_factory=set)
    branches: set[Branch] = field(default_factory=set)
    taken: set[Branch] = field(default_factory=set)

    @property
    def missed_lines(self) -> list[int]:
        return sorted(self.lines - self.reached)

    @property
    def missed_branches(self) -> list[MissedBranches]:
        """Returns those of the lines that were reached."""
        every, missed = (Counter(each.line for each in some) for some in (self.branches, self.branches - self.taken))
        return [MissedBranches(line, missed[line], every[line]) for line in sorted(missed) if line in self.reached]


class Coverage(NamedTuple):
    files: list[FileCoverage]
    # They say what was not measured.
    notes: list[str]


def merged(files: Iterable[FileCoverage]) -> list[FileCoverage]:
    """Returns one for each path. What any of them reached counts as reached."""
    by_path: dict[str, FileCoverage] = {}
    for file in files:
        whole = by_path.setdefault(file.path, FileCoverage(file.path))
        whole.lines |= file.lines
        whole.reached |= file.reached
        whole.branches |= file.branches
        whole.taken |= file.taken
    return [by_path[path] for path in sorted(by_path)]


def source_lines(path: str) -> Sequence[str]:
    """Returns a file's lines as a compiler counts them, or none if it has gone."""
    try:
        return _lines_of(path, os.stat(path).st_mtime_ns)
    except OSError:
        return ()


@lru_cache(64)
def _lines_of(path: str, version: int) -> list[str]:
    return [line.decode("utf-8-sig", errors="replace") for line in Path(path).read_bytes().splitlines()]
