"""What the folds that are not sums can give. Each takes rows along the last axis, and keeps that axis."""

from typing import NamedTuple

import numpy as np

from codelet_test.numerics.formats import Array
from codelet_test.numerics.interval import Interval, hull
from codelet_test.reference.fold_bounds import Accumulator, lowest_bit
from codelet_test.reference.shaped.polynomial import with_either_zero

# An element this far below its row's largest adds nothing to a sum of exponentials, and causes no rounding.
_NEGLIGIBLE = 100
# The roundings that an exponential may cost, and those of the reciprocal, the product or the logarithm at the end.
_EXP_STEPS, _FINAL_STEPS = 4, 12


class Value(NamedTuple):
    """The result with no rounding but that of casts, and the values that a right kernel can have in its place."""

    best: Array
    bounds: Interval

    @staticmethod
    def of(values: Array) -> "Value":
        return Value(values, Interval.of(values))


def largest(rows: Value) -> Value:
    """A NaN may be ignored, as by C's `fmax`, or may be the result, as in NumPy."""
    best, low, high = (np.fmax.reduce(each, -1, keepdims=True) for each in (rows.best, *rows.bounds[:2]))
    bounds = Interval(low, high, np.asarray(rows.bounds.may_be_nan.any(-1, keepdims=True)))
    # With nothing but NaN in a row, a kernel gives what it starts from.
    return Value(best, _or_anything(with_either_zero(bounds), np.isnan(best)) if best.dtype.kind == "f" else bounds)


def smallest(rows: Value) -> Value:
    return _reversed(largest(_reversed(rows)))


def place_of_largest(rows: Value) -> Value:
    """Of equal values it is the first. A NaN may be ignored, or may count as the largest."""
    best, low, high = (_without_nans(each) for each in (rows.best, *rows.bounds[:2]))
    # One element surely reaches `floor`. An earlier one wins by matching it, and a later one only by passing it.
    floor, first = low.max(-1, keepdims=True), low.argmax(-1, keepdims=True)
    places = np.arange(best.shape[-1])
    may_win = np.where(places <= first, high >= floor, high > floor)
    if (is_nan := np.broadcast_to(rows.bounds.may_be_nan, best.shape)).any():
        may_win |= is_nan & (is_nan.cumsum(-1) == 1)
    earliest, latest = may_win.argmax(-1, keepdims=True), places[-1] - may_win[..., ::-1].argmax(-1, keepdims=True)
    return Value(best.argmax(-1, keepdims=True), Interval(earliest, latest, np.zeros(earliest.shape, bool)))


def place_of_smallest(rows: Value) -> Value:
    return place_of_largest(_reversed(rows))


def every(rows: Value) -> Value:
    best, low, high = (each.min(-1, keepdims=True, initial=1) for each in (rows.best, *rows.bounds[:2]))
    return Value(best, Interval(low, high, np.zeros(best.shape, bool)))


def some(rows: Value) -> Value:
    best, low, high = (each.max(-1, keepdims=True, initial=0) for each in (rows.best, *rows.bounds[:2]))
    return Value(best, Interval(low, high, np.zeros(best.shape, bool)))


def product(rows: Value, accumulator: Accumulator) -> Value:
    best, radius = rows.best.prod(-1, keepdims=True), _radius(rows)
    if best.dtype.kind != "f":
        return Value.of(best)
    sizes = np.where(np.isfinite(rows.best) & (rows.best != 0), np.abs(rows.best), 1)
    # No partial product is beyond these two, and a power of two rounds nothing.
    most, least = (bound(sizes, 1).prod(-1, keepdims=True) for bound in (np.maximum, np.minimum))
    growth = accumulator.growth((sizes != lowest_bit(sizes)).sum(-1, keepdims=True))
    error = growth * np.abs(best)
    if radius.any():
        error += (1 + growth) * ((np.abs(rows.best) + radius).prod(-1, keepdims=True) - np.abs(best))
    may_underflow = least < accumulator.tiny * 2.0**accumulator.bits
    error += np.where(may_underflow, (sizes.shape[-1] + 1) * accumulator.tiny * most, 0)
    return _around(best, error, (most * (1 + growth) > accumulator.highest) | (may_underflow & ~np.isfinite(best)))


def log_sum_exp(rows: Value, accumulator: Accumulator) -> Value:
    shift, _, total, steps = _exponentials(rows)
    best = np.log(total) + shift
    # A chain of pairs rounds at the result's own magnitude for each element.
    error = accumulator.growth(_EXP_STEPS * steps + _FINAL_STEPS) + accumulator.growth(steps + 2) * (np.abs(best) + 1)
    radius = _radius(rows).max(-1, keepdims=True)
    return _around(best, error + radius, np.isinf(radius) | np.isposinf(rows.best).any(-1, keepdims=True))


def log_softmax(rows: Value, accumulator: Accumulator) -> Value:
    """The largest element may be taken off each one first, or be added to the logarithm of the sum."""
    shift, _, total, steps = _exponentials(rows)
    best, radius = rows.best - shift - np.log(total), _radius(rows)
    error = accumulator.growth(_EXP_STEPS * steps + _FINAL_STEPS) + radius + radius.max(-1, keepdims=True)
    error = error + accumulator.growth(np.array(4)) * (np.abs(best) + np.abs(shift))
    return _around(best, error, _has_no_limit(rows, radius) | (np.abs(best) > accumulator.highest) & np.isfinite(best))


def softmax(rows: Value, accumulator: Accumulator) -> Value:
    """The largest element may be found on the way, and the sum rescaled each time that it changes."""
    shift, terms, total, steps = _exponentials(rows)
    best, radius = terms / total, _radius(rows)
    # The argument of an exponential is rounded twice, if it is scaled for `exp2`.
    distance = 2 * np.minimum(shift - rows.best, 8 * _NEGLIGIBLE)
    steps = _EXP_STEPS * steps + _FINAL_STEPS + distance + (best * distance).sum(-1, keepdims=True)
    factor = np.minimum((1 + accumulator.growth(steps)) * np.exp(radius + radius.max(-1, keepdims=True)), 2.0**500)
    # An exponential may be cut off where it leaves the normal range of a float.
    tiny = 4 * max(accumulator.tiny, 2.0**-126 if accumulator.bits <= 24 else 2.0**-1022)
    high = np.where(factor < 2, best * factor + tiny, 1 + _FINAL_STEPS * accumulator.unit)
    bounds = Interval(np.maximum(best / factor - tiny, 0), np.where(np.isnan(best), best, high), np.isnan(best))
    return Value(best, _or_anything(with_either_zero(bounds), _has_no_limit(rows, radius)))


def _has_no_limit(rows: Value, radius: Array) -> Array:
    """The formula gives NaN for a row with +inf, or with nothing but -inf. Kernels give that, or something of use."""
    return np.isinf(np.fmax.reduce(rows.best, -1, keepdims=True)) | np.isinf(radius).any(-1, keepdims=True)


def _exponentials(rows: Value) -> tuple[Array, Array, Array, Array]:
    """Returns each row's largest value, the exponentials of the distances from it, their sum, and how many count."""
    top = np.fmax.reduce(rows.best, -1, keepdims=True)
    shift = np.where(np.isfinite(top), top, 0)
    below = rows.best - shift
    terms = np.exp(below)
    return shift, terms, terms.sum(-1, keepdims=True), (below > -_NEGLIGIBLE).sum(-1, keepdims=True)


def _radius(rows: Value) -> Array:
    low, high, may_be_nan = rows.bounds
    radius = np.where(low < high, np.maximum(high - rows.best, rows.best - low), 0)
    return np.where(np.isnan(radius) | (may_be_nan & ~np.isnan(rows.best)), np.inf, radius)


def _around(best: Array, error: Array, is_free: Array) -> Value:
    error = np.where(np.isfinite(best), error, 0)
    bounds = with_either_zero(Interval(best - error, best + error, np.isnan(best)))
    return Value(best, _or_anything(bounds, is_free | ~np.isfinite(error)))


def _or_anything(bounds: Interval, where: Array) -> Interval:
    if not where.any():
        return bounds
    return hull([bounds, Interval(np.where(where, -np.inf, bounds.low), np.where(where, np.inf, bounds.high), where)])


def _reversed(value: Value) -> Value:
    """Returns it in the opposite order. For integers that is `~x`, which can't overflow."""
    turn = np.negative if value.best.dtype.kind == "f" else np.invert
    return Value(turn(value.best), Interval(turn(value.bounds.high), turn(value.bounds.low), value.bounds.may_be_nan))


def _without_nans(values: Array) -> Array:
    return np.where(np.isnan(values), -np.inf, values) if values.dtype.kind == "f" else values
