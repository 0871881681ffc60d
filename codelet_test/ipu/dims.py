"""The dimensions of PopLibs' vertices. A kernel that is called on `a`, `b`, `out` and `n` has the first of them.

A test's values of them are, in order: the length or the lengths of its rows; the number of rows; the length or
lengths of a broadcast vector; the columns of a VectorOuter matrix; and the slices of a VectorInner row.
"""

from typing import Any, Literal

import numpy as np

from codelet_test.model.case import Case
from codelet_test.model.signature import Axis, Dim, DimValues
from codelet_test.numerics.formats import Array

# full: as many elements as the test's size. scalar: one value. per-row: one for each row.
# inner: a vector repeated along a row. outer: one value for each row of a flattened matrix.
Extent = Literal["full", "scalar", "per-row", "inner", "outer"]


def _along_the_row(dims: Any) -> Array:
    length, _, b_length, _, slices = dims
    return np.tile(np.arange(b_length).reshape(slices, -1), length // b_length).ravel()


def _along_each_row(dims: Any) -> Array:
    lengths, _, b_lengths, *_ = dims
    starts = np.cumsum([0, *b_lengths])
    return np.concatenate([start + np.arange(n) % b for start, n, b in zip(starts, lengths, b_lengths, strict=False)])


def _down_the_matrix(dims: Any) -> Array:
    _, rows, b_length, columns, _ = dims
    return np.repeat(np.arange(rows) % b_length, columns)


N, RAGGED_N, ROWS = Dim("n", 0), Dim("n", 0, is_ragged=True), Dim("rows", 1)
INNER = Dim("inner", 2, gather=_along_the_row)
RAGGED_INNER = Dim("inner", 2, is_ragged=True, gather=_along_each_row)
OUTER = Dim("outer", 2, gather=_down_the_matrix)
# Rows that lie end to end in one operand, as a ContinuousReduce takes them.
GRID = (Axis(ROWS), Axis(N))


def axes_of(extent: Extent, is_2d: bool = False, per: int = 1) -> tuple[Axis, ...]:
    """Returns the axes of an operand, in a vertex of one row or of several separate ones."""
    if extent == "full":
        return (Axis(ROWS), Axis(RAGGED_N, per)) if is_2d else (Axis(N, per),)
    if extent == "inner":
        return (Axis(ROWS), Axis(RAGGED_INNER)) if is_2d else (Axis(INNER),)
    return {"scalar": (), "per-row": (Axis(ROWS),), "outer": (Axis(OUTER),)}[extent]


def extent_of(axes: tuple[Axis, ...]) -> Extent:
    by_name: dict[str, Extent] = {"n": "full", "rows": "per-row", "inner": "inner", "outer": "outer"}
    return by_name[axes[-1].dim.name] if axes else "scalar"


def b_lengths_of(case: Case) -> tuple[int, ...]:
    """Returns the lengths of the broadcast vector of a VectorInner or VectorOuter test."""
    value = case.dims[2]
    return value if isinstance(value, tuple) else (value,)


def columns_of(case: Case) -> int:
    """Returns the length of the rows of a VectorOuter test's matrix, and 0 for any other test."""
    return _number(case.dims, 3, 0)


def slices_of(case: Case) -> int:
    return _number(case.dims, 4, 1)


def _number(dims: DimValues, index: int, default: int) -> int:
    value = dims[index] if index < len(dims) else default
    assert isinstance(value, int)
    return value
