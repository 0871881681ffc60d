"""Bounds the rounding errors of sums and products, in whichever order and grouping they are computed.

If no term passes through more than `steps` roundings, each of relative size u, then any evaluation is within
((1 + u)^steps - 1) times the sum of the terms' magnitudes. Fusing two steps only saves a rounding. See docs/bounds.md.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from codelet_test.numerics.formats import Array
from codelet_test.numerics.interval import Interval
from codelet_test.reference.fold_bounds import Accumulator, lowest_bit

# What underflows may be multiplied afterwards, if a kernel takes the factors in another order.
_UNDERFLOW_GROWTH = 16


class Polynomial(NamedTuple):
    """Each field is an array, or one number that stands for all elements."""

    value: Array
    # How far the errors of what it is made from can move it.
    radius: Any
    # The sum of its terms' magnitudes, with `radius`. No partial result is larger.
    size: Array
    steps: Any
    # Every partial result is a multiple of this. It is 0 if that is not known.
    quantum: Any
    # The worst of the types that it may be computed in.
    accumulator: Accumulator

    @staticmethod
    def of(best: Array, bounds: Interval, accumulator: Accumulator) -> "Polynomial":
        """Returns a single term, which is known to lie within these bounds."""
        if bounds.low is bounds.high:
            return Polynomial(best, 0.0, np.abs(best), 0, lowest_bit(best), accumulator)
        is_sure = (bounds.low == bounds.high) | (np.isnan(bounds.low) & np.isnan(best))
        radius = np.where(is_sure, 0, np.maximum(bounds.high - best, best - bounds.low))
        radius = np.where(np.isnan(radius) | (bounds.may_be_nan & ~np.isnan(best)), np.inf, radius)
        quantum = np.where(radius == 0, lowest_bit(best), 0)
        return Polynomial(best, radius, np.abs(best) + radius, 0, quantum, accumulator)

    @property
    def is_exact(self) -> Array:
        """Whether no partial result needs rounding."""
        accumulator = self.accumulator
        return np.asarray((self.size <= self.quantum * 2.0**accumulator.bits) & (self.quantum >= accumulator.tiny))

    def negated(self) -> "Polynomial":
        return self._replace(value=-self.value)

    def plus(self, other: "Polynomial") -> "Polynomial":
        """The terms of either side may be added one by one onto the other, so their steps add up."""
        return Polynomial(
            self.value + other.value,
            self.radius + other.radius,
            self.size + other.size,
            self.steps + other.steps + 1,
            np.minimum(self.quantum, other.quantum),
            self.accumulator.beside(other.accumulator),
        )._overflowing(lambda: np.isfinite(self.size) & np.isfinite(other.size))

    def times(self, other: "Polynomial") -> "Polynomial":
        accumulator, size = self.accumulator.beside(other.accumulator), self.size * other.size
        quantum = _product_of_quanta(self.quantum, other.quantum)
        radius = self._moved_by(other) + other._moved_by(self)
        steps = self.steps + other.steps + 1
        # A term that underflows loses an absolute amount.
        if np.any(may_underflow := (quantum < accumulator.tiny) & np.isfinite(size)):
            lost = _UNDERFLOW_GROWTH * steps * accumulator.tiny * np.maximum(np.maximum(self.size, other.size), 1)
            radius = radius + np.where(may_underflow, lost, 0)
        product = Polynomial(self.value * other.value, radius, size, steps, quantum, accumulator)
        return product._overflowing(lambda: np.isfinite(self.size) & np.isfinite(other.size))

    def summed(self, axes: tuple[int, ...]) -> "Polynomial":
        """Returns the sum along these axes, which it must have in full. To add a zero rounds nothing."""
        return self._replace(
            value=self.value.sum(axes, keepdims=True),
            radius=self._whole(self.radius).sum(axes, keepdims=True),
            size=self.size.sum(axes, keepdims=True),
            steps=self._most(self.steps, axes) + np.count_nonzero(self.size, axes, keepdims=True),
            quantum=self._least(self.quantum, axes),
        )._overflowing(lambda: self._is_finite(axes))

    def accumulated(self) -> "Polynomial":
        """Returns every partial sum along the last axis."""
        return self._replace(
            value=self.value.cumsum(-1),
            radius=self._whole(self.radius).cumsum(-1),
            size=self.size.cumsum(-1),
            steps=self._most(self.steps, (-1,)) + (self.size != 0).cumsum(-1),
            quantum=np.minimum.accumulate(self._whole(self.quantum), -1),
        )._overflowing(lambda: np.logical_and.accumulate(np.isfinite(self.size), -1))

    def contracted(self, other: "Polynomial", axes: tuple[int, ...]) -> "Polynomial":
        """Returns the sum of products along axes that both have, without ever holding all the products."""
        accumulator = self.accumulator.beside(other.accumulator)
        size = contraction(self.size, other.size, axes)
        count = np.minimum(*(np.count_nonzero(each.size, axes, keepdims=True) for each in (self, other)))
        quantum = _product_of_quanta(self._least(self.quantum, axes), other._least(other.quantum, axes))
        steps = self._most(self.steps, axes) + other._most(other.steps, axes) + 1 + count
        radius = np.where(quantum < accumulator.tiny, _UNDERFLOW_GROWTH * steps * accumulator.tiny, 0)
        for first, second in ((self, other), (other, self)):
            if np.any(first.radius):
                radius = radius + _unknown_as_infinite(contraction(first._whole(first.radius), second.size, axes))
        value = contraction(self.value, other.value, axes)
        total = Polynomial(value, radius, size, steps, quantum, accumulator)
        return total._overflowing(lambda: self._is_finite(axes) & other._is_finite(axes))

    def rounded_again(self, steps: Any) -> "Polynomial":
        """Returns it with room for so many roundings at least, however exact its terms are."""
        error = self.accumulator.growth(steps) * self.size
        # Such an algorithm may take an infinity from itself, where the plain sum does not.
        return self._replace(radius=self.radius + np.where(np.isnan(self.value), 0, error))

    def unknown(self, where: Array) -> "Polynomial":
        """Returns it with any value passing there."""
        return self._replace(radius=np.where(where, np.inf, self.radius)) if where.any() else self

    def interval(self) -> Interval:
        """Returns the values that an evaluation can give. Where it can overflow, that is any value."""
        accumulator, value, is_exact = self.accumulator, self.value, self.is_exact
        growth = np.where(is_exact | (self.size == 0), 0, accumulator.growth(self.steps))
        flushed = np.where(self.quantum < accumulator.tiny, self.steps * accumulator.tiny, 0)
        error = np.where(np.isfinite(value), self.radius * (1 + growth) + growth * self.size + flushed, 0)
        is_free = np.isinf(self.radius) | ~np.isfinite(error)
        is_free = is_free | (np.isfinite(value) & (self.size + error > accumulator.highest) & ~is_exact)
        low, high = np.where(is_free, -np.inf, value - error), np.where(is_free, np.inf, value + error)
        # Terms of one sign never add up to the other.
        low = np.where((value >= self.size) & ~is_free, np.maximum(low, 0), low)
        return with_either_zero(Interval(low, high, is_free | np.isnan(value)))

    def _moved_by(self, other: "Polynomial") -> Any:
        """Returns how far its radius can move its product with another. A NaN or a sure infinity stays what it is."""
        if not np.any(self.radius):
            return 0.0
        is_sure = (self.radius == 0) | np.isnan(other.size) | (np.isinf(other.size) & (self.radius < abs(self.value)))
        return np.where(is_sure & ~np.isinf(self.radius), 0, _unknown_as_infinite(self.radius * other.size))

    def _overflowing(self, has_finite_terms: Callable[[], Array]) -> "Polynomial":
        """Its own size can't tell an infinite term from an overflow, since doubles overflow here too."""
        if not (is_large := self.size > self.accumulator.highest).any():
            return self
        return self.unknown(is_large & has_finite_terms())

    def _is_finite(self, axes: tuple[int, ...]) -> Array:
        return np.asarray(np.isfinite(self.size).all(axes, keepdims=True))

    def _whole(self, field: Any) -> Array:
        return np.broadcast_to(field, self.value.shape)

    def _most(self, field: Any, axes: tuple[int, ...]) -> Any:
        return self._whole(field).max(axes, keepdims=True, initial=0) if np.ndim(field) else field

    def _least(self, field: Any, axes: tuple[int, ...]) -> Array:
        return self._whole(field).min(axes, keepdims=True, initial=np.inf)


def with_either_zero(bounds: Interval) -> Interval:
    """Returns it with both zeros wherever it has one, since the order of a sum decides the sign."""
    low, high, may_be_nan = bounds
    return Interval(np.where(low == 0, -0.0, low), high + 0.0, may_be_nan)


def _product_of_quanta(first: Any, second: Any) -> Any:
    """A zero's quantum is infinite, and so is that of any product with it."""
    return _unknown_as_infinite(first * second)


def _unknown_as_infinite(values: Array) -> Array:
    return np.where(np.isnan(values), np.inf, values)


def contraction(first: Array, second: Array, axes: tuple[int, ...]) -> Array:
    every = list(range(first.ndim))
    kept = [axis for axis in every if axis not in axes]
    shape = np.broadcast_shapes(first.shape, second.shape)
    # Only a large product repays the planning that leads to BLAS, which may skip the zero in 0 * inf.
    is_large = np.prod(shape) > 8 * (first.size + second.size) + 2**15
    uses_blas = bool(is_large and first.dtype.kind == "f" and np.isfinite(first).all() and np.isfinite(second).all())
    return np.expand_dims(np.einsum(first, every, second, every, kept, optimize=uses_blas), axes)
