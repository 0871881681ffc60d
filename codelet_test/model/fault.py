"""A fault, as reports show it."""

import re
from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from codelet_test.frozen import frozen

# How many wrong values or bytes a message lists.
MOST_LINES = 6
KINDS = (
    "mismatch", "unwritten", "overwrite", "overread", "clobber", "race", "misaligned", "fp-exception", "fp-state",
    "abi", "leak", "uninitialised", "barrier", "undefined", "crash", "timeout", "cycles",
    "reference", "encode", "decode",
)  # fmt: skip


class Grade(IntEnum):
    """How bad a wrong value is. A gross error is graded by its inputs: the more ordinary they are, the worse."""

    SIGN_OF_ZERO = 0
    SLIGHT = 1
    GROSS_ON_SPECIAL = 2
    GROSS_ON_EXTREME = 3
    GROSS_ON_MODERATE = 4


class Survey(NamedTuple):
    """The wrong values of one test: how many there are of each class, and the worst."""

    counts: Counter[str]
    grade: Grade
    # It orders the values of one grade.
    distance: float
    element: int
    line: str
    # The worst one's own inputs, where each element has such; of a complex one, the real part.
    inputs: tuple[float, ...] = ()

    @property
    def rank(self) -> tuple[int, float]:
        return self.grade, self.distance


@frozen
class MemoryMap:
    """The elements of one row that a fault is about. They can lie before the row or past its end."""

    label: str
    length: int
    # The first few runs of elements, each a start and a stop.
    marks: tuple[tuple[int, int], ...]


@frozen
class Grid:
    """Where the wrong elements of a matrix lie. In a large one, a cell stands for a block of elements."""

    label: str
    # The names and the lengths of the two axes, and the elements that a cell has along each.
    axes: tuple[str, str]
    shape: tuple[int, int]
    cell: tuple[int, int]
    # A line for each row of cells: `o` for none wrong, `x` for some, and `X` for all.
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Fault:
    """`kind` is one of the names in docs/faults.md; `message` says what went wrong and where, in a few lines."""

    kind: str
    message: str
    memory_map: MemoryMap | Grid | None = field(default=None, repr=False)
    # For a mismatch, the first wrong element, counted through all rows. For an overread, the bytes past the end.
    element: int | None = field(default=None, repr=False)
    reach: int = field(default=0, repr=False)
    by_guard_page: bool = field(default=False, repr=False)
    # For a mismatch with known expected values.
    survey: Survey | None = field(default=None, repr=False, compare=False)


def exception_in(fault: Fault) -> tuple[str, ...]:
    """Returns what tells one exception of Python's from another: its type and its line. Other faults give ()."""
    if fault.kind != "crash":
        return ()
    raised = re.search(r" raised (\w+)(?:.*?\n +at ([^\n]*))?", fault.message, re.DOTALL)
    return raised.groups("") if raised else ()


ENDED_ITS_WORKER = Fault("crash", "killed or stopped the worker process that ran it, each time that it was tried")
