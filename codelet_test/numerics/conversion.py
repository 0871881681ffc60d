"""How a result becomes a value of the output's type, under `--rounding` and `--saturate`."""

import numpy as np

from codelet_test.frozen import frozen
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import round_to, rounded_to_odd, spacing

ROUNDINGS = ("nearest-even", "nearest-away", "toward-zero")


@frozen
class Conversion:
    """It takes float64 or integers, Python's too, and keeps their order. Call it with NumPy's warnings off."""

    target: Format
    # None is as a C cast does it: toward zero for integers, to nearest even for floats.
    rounding: str | None
    saturates: bool

    @property
    def is_directed(self) -> bool:
        """Returns whether, for a float target, it rounds otherwise than floats usually do."""
        return self.rounding not in (None, "nearest-even")

    def __call__(self, numbers: Array) -> Array:
        """Returns float64 for a float target, else the target's own type."""
        fmt = self.target
        if fmt.is_float:
            return round_to(fmt, self.for_measuring(numbers))
        if numbers.dtype.kind == "f":
            whole = self._whole(numbers)
            inside = np.where(self._is_in_range(whole), whole, 0).astype(fmt.dtype)
            return np.where(whole >= fmt.highest + 1.0, fmt.highest, np.where(whole < fmt.lowest, fmt.lowest, inside))
        if not self.saturates:
            return numbers.astype(fmt.dtype)
        # Without np.clip, whose bounds must fit the type of the numbers.
        is_above, is_below = numbers > fmt.highest, numbers < fmt.lowest
        inside = np.where(is_above | is_below, 0, numbers).astype(fmt.dtype)
        return np.where(is_above, fmt.highest, np.where(is_below, fmt.lowest, inside))

    def for_measuring(self, numbers: Array) -> Array:
        """Converts as a call does, but leaves rounding to the nearest even float undone."""
        fmt = self.target
        if not fmt.is_float:
            return self(numbers)
        numbers = as_floats(numbers)
        if self.saturates or self.rounding == "toward-zero":
            # Rounding toward zero never overflows, but keeps an infinity.
            clamped = np.clip(numbers, fmt.lowest, fmt.highest)
            numbers = clamped if self.saturates else np.where(np.isinf(numbers), numbers, clamped)
        if not self.is_directed:
            return numbers
        gap = spacing(fmt, numbers)
        return self._whole(numbers / gap) * gap

    def is_undefined(self, numbers: Array) -> Array:
        """No integer is right for a NaN, nor for a float out of range unless it is to be clamped."""
        if self.target.is_float or numbers.dtype.kind != "f":
            return np.zeros(len(numbers), bool)
        return np.isnan(numbers) if self.saturates else ~self._is_in_range(self._whole(numbers))

    def is_tie(self, numbers: Array) -> Array:
        numbers = as_floats(numbers)
        return (numbers / spacing(self.target, numbers) if self.target.is_float else numbers) % 1 == 0.5

    def _whole(self, numbers: Array) -> Array:
        if self.rounding == "nearest-even":
            return np.rint(numbers)
        whole = np.trunc(numbers)
        if self.rounding != "nearest-away":
            return whole
        return np.where(np.abs(numbers - whole) >= 0.5, whole + np.sign(numbers), whole)

    def _is_in_range(self, whole: Array) -> Array:
        return (whole >= self.target.lowest) & (whole < self.target.highest + 1.0)


def as_floats(numbers: Array) -> Array:
    """Returns float64 values that round to a narrower float as the numbers do."""
    return rounded_to_odd(numbers) if numbers.dtype.kind in "iu" else numbers.astype(np.float64, copy=False)
