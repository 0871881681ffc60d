"""For each element, the values that a correct evaluation can have at one point of an expression."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from codelet_test.numerics.formats import Array, Format


class Interval(NamedTuple):
    """Both ends are included, and -0 lies below 0. Where only a NaN can be, both ends are NaN."""

    low: Array
    high: Array
    may_be_nan: Array

    @staticmethod
    def of(values: Array) -> "Interval":
        return Interval(values, values, values != values)

    @property
    def is_wide(self) -> Array:
        return is_below(self.low, self.high)

    def holds(self, values: Array | float) -> Array:
        inside = ~is_below(values, self.low) & ~is_below(self.high, values) & (self.low == self.low)
        return np.where(values != values, self.may_be_nan, inside)

    def including(self, values: Array | float, where: Array | bool = True) -> "Interval":
        if not np.any(where):
            return self
        return hull([self, Interval.of(np.where(where, values, self.low))])

    def anything(self, fmt: Format, where: Array | bool) -> "Interval":
        """Returns it with every value of the format where `where` holds."""
        if fmt.is_float:
            return self.including(-np.inf, where).including(np.inf, where).including(np.nan, where)
        return self.including(fmt.lowest, where).including(fmt.highest, where)


def is_below(x: Array | float, y: Array | float) -> Array:
    below, equal = np.less(x, y), np.equal(x, y)
    if np.result_type(x, y).kind != "f":
        return below
    return below | (equal & np.signbit(x) & ~np.signbit(y))


def hull(intervals: Iterable[Interval]) -> Interval:
    rest = iter(intervals)
    low, high, may_be_nan = next(rest)
    for other in rest:
        low = np.where(is_below(other.low, low) | (low != low), other.low, low)
        high = np.where(is_below(high, other.high) | (high != high), other.high, high)
        may_be_nan = may_be_nan | other.may_be_nan
    return Interval(low, high, may_be_nan)
