"""A fault, as reports show it."""

from dataclasses import dataclass, field

from codelet_test.engine.severity import Survey
from codelet_test.model.case import Case

# How many wrong values or bytes a message lists.
MOST_LINES = 6


@dataclass(frozen=True)
class MemoryMap:
    """The elements of one row that a fault is about. They can lie before the row or past its end."""

    label: str
    length: int
    # The first few runs of elements, each a start and a stop.
    marks: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Fault:
    """`kind` is one of the names in docs/faults.md; `message` says what went wrong and where, in a few lines."""

    kind: str
    message: str
    memory_map: MemoryMap | None = field(default=None, repr=False)
    # For a mismatch, the first wrong element, counted through all rows. For an overread, the bytes past the end.
    element: int | None = field(default=None, repr=False)
    reach: int = field(default=0, repr=False)
    by_guard_page: bool = field(default=False, repr=False)
    # For a mismatch with known expected values.
    survey: Survey | None = field(default=None, repr=False, compare=False)


def row_label(case: Case, operand: str, row: int) -> str:
    shape = case.vertex.shape
    has_rows = shape.is_2d and (shape.family != "reduce" or operand == shape.inputs[0])
    return f"{operand}[{row}]" if has_rows else operand


def elements_label(case: Case, operand: str, row: int, start: int, stop: int) -> str:
    """`out[5]`, `out[5..7]` with both ends included, or `out[2][5]` for a row of a 2D operand."""
    return f"{row_label(case, operand, row)}[{start if stop - start <= 1 else f'{start}..{stop - 1}'}]"
