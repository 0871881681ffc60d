"""The values that a reduction of floats can give, in any order and any legal accumulator. See docs/reductions.md."""

import math
from typing import NamedTuple

import numpy as np

from codelet_test.numerics.formats import Array, Format

# In LOG_ADD, an element this far below the row's largest is lost in any sum, and causes no rounding.
_NEGLIGIBLE = 100


class Folded(NamedTuple):
    """Rows as one flat array; then, for each row, its length, its scale and what its output held, if anything."""

    values: Array
    lengths: Array
    scales: Array | None
    initial_values: Array | None

    def each(self, function: np.ufunc, values: Array, identity: object) -> Array:
        """`function` over each row's part of `values`."""
        starts, start = np.cumsum(self.lengths) - self.lengths, np.array([identity], values.dtype)
        return np.where(self.lengths > 0, function.reduceat(np.concatenate([values, start]), starts), start)

    def only(self, kept: Array) -> "Folded":
        positions = np.flatnonzero(kept)
        lengths = np.diff(positions.searchsorted(np.cumsum(self.lengths)), prepend=0)
        return self._replace(values=self.values[positions], lengths=lengths)

    def how_many(self, holds: Array) -> Array:
        return self.each(np.add, holds.astype(np.int32), 0)


class Bounds(NamedTuple):
    """For each row, before the rounding to the output's type."""

    exact: Array
    low: Array
    high: Array
    may_be_nan: Array
    may_be_either_zero: Array | bool = True


class Accumulator(NamedTuple):
    """The worst that any of the types which a kernel may compute in can be."""

    bits: int
    highest: float
    tiny: float

    @staticmethod
    def of(*formats: Format) -> "Accumulator":
        bits, highest = min(fmt.mantissa_bits for fmt in formats) + 1, min(fmt.highest for fmt in formats)
        return Accumulator(bits, highest, max(fmt.smallest_subnormal for fmt in formats))

    def beside(self, other: "Accumulator") -> "Accumulator":
        return Accumulator(min(self.bits, other.bits), min(self.highest, other.highest), max(self.tiny, other.tiny))

    @property
    def unit(self) -> float:
        """Returns the relative error of one step: rounded, perhaps twice, and once more by the reference."""
        return 2.0**-self.bits * (1 + 2.0 ** (1 - self.bits)) + 2.0**-53

    def growth(self, steps: Array) -> Array:
        return np.expm1(steps * math.log1p(self.unit))


def sum_bounds(rows: Folded, accumulator: Accumulator, squares: bool) -> Bounds:
    rows = rows.only(rows.values != 0)
    scales = np.ones(len(rows.lengths)) if rows.scales is None else rows.scales
    initial_values = np.zeros(len(rows.lengths)) if rows.initial_values is None else rows.initial_values
    terms = (rows.values**2 if squares else rows.values) * np.repeat(scales, rows.lengths)
    exact = rows.each(np.add, terms, 0) + initial_values
    above = rows.each(np.add, np.maximum(terms, 0), 0) + np.maximum(initial_values, 0)
    below = rows.each(np.add, np.maximum(-terms, 0), 0) + np.maximum(-initial_values, 0)
    # Every partial sum is a multiple of the quantum, and no larger than the peak.
    quantum = rows.each(np.minimum, lowest_bit(rows.values), np.inf) ** (1 + squares) * lowest_bit(scales)
    quantum, peak = np.minimum(quantum, lowest_bit(initial_values)), np.maximum(above, below)
    is_exact = (peak <= quantum * 2.0**accumulator.bits) & (quantum >= accumulator.tiny * np.maximum(np.abs(scales), 1))
    steps = rows.lengths + (initial_values != 0) + squares + (scales != 1)
    underflow = steps * accumulator.tiny * np.maximum(np.abs(scales), 1)
    error = np.where(is_exact, 0, accumulator.growth(steps) * (above + below) + underflow)
    return _around(exact, error, (peak + error) / np.minimum(np.abs(scales), 1) > accumulator.highest)


def product_bounds(rows: Folded, accumulator: Accumulator) -> Bounds:
    scales = np.ones(len(rows.lengths)) if rows.scales is None else rows.scales
    exact = rows.each(np.multiply, rows.values, 1) * scales
    sizes = np.where(np.isfinite(rows.values) & (rows.values != 0), np.abs(rows.values), 1)
    # No partial product is beyond these two, and a power of two rounds nothing.
    largest = rows.each(np.multiply, np.maximum(sizes, 1), 1) * np.maximum(np.abs(scales), 1)
    smallest = rows.each(np.multiply, np.minimum(sizes, 1), 1) * np.minimum(np.abs(scales), 1)
    steps = rows.how_many(sizes != lowest_bit(sizes)) + (np.abs(scales) != lowest_bit(scales))
    may_underflow = smallest < accumulator.tiny * 2.0 ** (accumulator.bits - 1) * (1 + accumulator.growth(steps))
    error = accumulator.growth(steps) * np.abs(exact) + may_underflow * (rows.lengths + 1) * accumulator.tiny * largest
    may_overflow = largest * (1 + accumulator.growth(steps)) > accumulator.highest
    bounds = _around(exact, error, may_overflow)._replace(may_be_either_zero=may_overflow)
    return bounds if rows.initial_values is None else _updated(bounds, rows.initial_values)


def log_sum_bounds(rows: Folded, accumulator: Accumulator) -> Bounds:
    scales = np.zeros(len(rows.lengths)) if rows.scales is None else rows.scales
    largest = rows.each(np.maximum, rows.values, -np.inf)
    shift = np.where(np.isfinite(largest), largest, 0)
    below = rows.values - np.repeat(shift, rows.lengths)
    exact = np.log(rows.each(np.add, np.exp(below), 0)) + shift + scales
    steps = rows.how_many(below > -_NEGLIGIBLE)
    if rows.initial_values is not None:
        exact, steps = np.logaddexp(exact, rows.initial_values), steps + 1
    error = accumulator.unit * ((steps + 5) * (np.abs(exact) + np.abs(scales) + 1) + 8 * steps)
    bounds = _around(exact, error, np.zeros(len(exact), bool))
    # PopLibs' "probability zero" is the lowest finite value.
    return bounds._replace(high=np.where((rows.lengths == 0) & (exact == -np.inf), -accumulator.highest, bounds.high))


def extreme_bounds(rows: Folded, accumulator: Accumulator, is_max: bool) -> Bounds:
    sign, values = (1, rows.values) if is_max else (-1, -rows.values)
    best = rows.each(np.fmax, values, np.nan)
    is_zero = values == 0
    negative_zeros, zeros = rows.how_many(is_zero & np.signbit(values)), rows.how_many(is_zero)
    best = np.where(best == 0, np.where(negative_zeros == zeros, -0.0, 0.0), best)
    # With no number in the row, a kernel gives what it starts from.
    is_blank = np.isnan(best)
    factors = sign * (1.0 if rows.scales is None else rows.scales)
    ends = [np.where(is_blank, start, best) * factors for start in (-np.inf, -accumulator.highest)]
    exact = np.where(rows.lengths == 0, -np.inf, best) * factors
    has_both_zeros = (negative_zeros > 0) & (negative_zeros < zeros)
    bounds = Bounds(exact, np.minimum(*ends), np.maximum(*ends), np.isnan(exact), has_both_zeros)
    return bounds if rows.initial_values is None else _updated(bounds, rows.initial_values)


def _around(exact: Array, error: Array, may_overflow: Array) -> Bounds:
    """Where a partial result can overflow, nothing can be said. The tests' own data keeps clear of that."""
    is_finite = np.isfinite(exact)
    error, is_free = np.where(is_finite, error, 0), may_overflow & is_finite
    low, high = np.where(is_free, -np.inf, exact - error), np.where(is_free, np.inf, exact + error)
    return Bounds(exact, low, high, is_free | np.isnan(exact))


def _updated(bounds: Bounds, initial_values: Array) -> Bounds:
    return Bounds(
        bounds.exact + initial_values, bounds.low + initial_values, bounds.high + initial_values, bounds.may_be_nan
    )


def lowest_bit(values: Array) -> Array:
    """Returns the largest power of two that each value is a multiple of; infinite for a zero."""
    fractions, exponents = np.frexp(values)
    digits = (fractions * 2.0**53).astype(np.int64)
    return np.where(digits == 0, np.inf, np.ldexp((digits & -digits).astype(np.float64), exponents - 53))
