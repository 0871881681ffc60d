"""Finds after how many elements the inputs of a long test repeat, so that one period is computed and judged."""

from collections.abc import Sequence

import numpy as np

from codelet_test.numerics.formats import Array

_SHORTEST_TEST = 2**19
# A shorter period is found as a multiple of itself, since each period costs a turn of a Python loop.
_SHORTEST_PERIOD, _LONGEST_PERIOD = 2**15, 2**22
_MOST_TRIES = 64
_STEP = 2**16


def period_of(arrays: Sequence[Array]) -> int:
    """Returns a length after which all these equally long arrays repeat bit for bit, or 0 if none is found."""
    length = len(arrays[0])
    if length < _SHORTEST_TEST:
        return 0
    columns = [column for values in arrays for column in _as_words(values)]
    candidates = columns[0][_SHORTEST_PERIOD : min(length // 2, _LONGEST_PERIOD)]
    periods = _SHORTEST_PERIOD + np.flatnonzero(candidates == columns[0][0])
    for _ in range(_MOST_TRIES):
        if not len(periods):
            break
        difference = _first_difference(columns, int(periods[0]))
        if difference is None:
            return int(periods[0])
        # The place that rules out one period rules out most of the others.
        column, at = difference
        periods = periods[at + periods < length]
        periods = periods[column[at + periods] == column[at]]
    return 0


def _as_words(values: Array) -> Array:
    """Returns a row of unsigned integers for each part of the values."""
    return np.ascontiguousarray(values).view(f"u{min(values.itemsize, 8)}").reshape(len(values), -1).T


def _first_difference(columns: Sequence[Array], period: int) -> tuple[Array, int] | None:
    """Returns a column, and a place in it whose value does not come again after `period`."""
    for start in range(0, len(columns[0]) - period, _STEP):
        for column in columns:
            later = column[start + period : start + period + _STEP]
            differs = later != column[start : start + len(later)]
            if differs.any():
                return column, start + int(differs.argmax())
    return None
