"""Shows the whole vector in which a lane is wrong."""

from collections.abc import Sequence

from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.text import decimals


def vector_lines(columns: Sequence[tuple[str, Format, Array]], wrong: Sequence[int]) -> list[str]:
    """A table with a row for each lane. A column is a heading, and the format and stored values below it."""
    lanes = range(len(columns[0][2]))
    texts = [["lane", *map(str, lanes)], *([heading, *decimals(fmt, values)] for heading, fmt, values in columns)]
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in texts]
    marks = ["", *("  <- wrong" * (lane in wrong) for lane in lanes)]
    return [f"  {'  '.join(row)}{mark}" for *row, mark in zip(*aligned, marks, strict=True)]
