"""The exact result of an operation: in float64 where that is enough to round it, else in multiple precision."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codelet_test.numerics.formats import DOUBLE, Array, Format
from codelet_test.numerics.rounding import spacing
from codelet_test.numerics.ulp import Exact
from codelet_test.reference import limits

# float64 rounds these correctly itself, and rounding that again to 25 bits or fewer gives the same as rounding once.
ROUNDED_BY_IEEE = ("ADD", "SUBTRACT", "MULTIPLY", "DIVIDE", "SQRT", "INVERSE", "SQUARE", "FDIM", "FLOORED_REMAINDER")
# How far off float64 can be, as a share of its result: NumPy's functions by a few ULP, the others by hundreds.
_FLOAT64_ERROR = 2.0**-48
_LOOSE_FLOAT64_ERROR = 2.0**-40
_LOOSE = ("ERF", "ERFC", "GELU_ERF", "GELU_TANH", "INV_STD_DEV_TO_VARIANCE", "LGAMMA", "TGAMMA")


@dataclass(frozen=True)
class Evaluator:
    # Empty for a user's function, which is taken at its word.
    operation: str
    function: Callable[..., Array]
    source: Format
    target: Format

    @property
    def doubt(self) -> float:
        """How near to a tie, in ULP of the target, a float64 result may be on the wrong side of it."""
        error = _LOOSE_FLOAT64_ERROR if self.operation in _LOOSE else _FLOAT64_ERROR
        return error * 2.0 ** (self.target.mantissa_bits + 1)

    def quickly(self, numbers: Sequence[Array]) -> Array:
        """In float64 or integers, and no more."""
        values = self.function(*numbers)
        if values.dtype == np.uint64 and self.operation and self.source.kind == "signed":
            return values.view(np.int64)
        return values.view(np.uint8) if values.dtype == bool else values

    def for_rounding(self, numbers: Sequence[Array]) -> Array:
        """Values that round to the target as the true results do."""
        if self._rounds_twice_harmlessly or self.operation == "CAST" or not self._is_inexact:
            return self.quickly(numbers)
        return self.for_measuring(numbers).values

    def for_measuring(self, numbers: Sequence[Array], settles_ties: bool = True) -> Exact:
        """For a float target. Without `settles_ties`, a result within `doubt` of a tie may lie on its wrong side."""
        values = self.quickly(numbers).astype(np.float64, copy=False)
        if not self._is_inexact:
            return Exact(values)
        if self.target == DOUBLE:
            doubtful: Array = np.ones(len(values), bool)
        elif settles_ties and not self._rounds_twice_harmlessly:
            doubtful = np.abs(values / spacing(self.target, values) % 1 - 0.5) <= self.doubt
            doubtful = (doubtful & (np.abs(values) < 2 * self.target.highest)) | self._cancels(numbers, values)
        else:
            doubtful = self._cancels(numbers, values)
        if not doubtful.any():
            return Exact(values)
        from codelet_test.reference.precise import precisely  # Importing gmpy2 takes a tenth of a second.

        at = np.flatnonzero(doubtful & ~np.any([values != values for values in numbers], axis=0))
        nearest, beyond = precisely(self.operation, [values[at] for values in numbers])
        assert beyond is not None
        values, excess = values.copy(), np.zeros(len(values))
        if self.target == DOUBLE:
            values[at], excess[at] = nearest, beyond
            return Exact(values, excess)
        values[at] = rounded_to_odd(nearest, beyond)
        return Exact(values)

    @cached_property
    def _rounds_twice_harmlessly(self) -> bool:
        # Not so for another output type: a float can be a tie of half, and a tiny addend is then lost in float64.
        return self.operation in ROUNDED_BY_IEEE and self.target in (self.source, DOUBLE)

    @cached_property
    def _is_inexact(self) -> bool:
        """Whether the true result can have more bits than float64."""
        if not self.target.is_float:
            return False
        if not self.source.is_float:
            return self.operation == "CAST" and self.source.size == 8
        return self.operation in ROUNDED_BY_IEEE or limits.ulp_limit(self.operation, self.target) is not None

    def _cancels(self, numbers: Sequence[Array], values: Array) -> Array:
        """Where float64 has lost more of its bits than usual."""
        if self.operation == "LGAMMA":
            return np.abs(values) < 2.0**-10
        if self.operation == "INV_STD_DEV_TO_VARIANCE":
            return np.abs(values) < np.abs(numbers[1]) * 2.0**-10
        return np.zeros(1, bool)


def rounded_to_odd(nearest: Array, beyond: Array) -> Array:
    """So that an inexact value is never a tie of a narrower format."""
    is_even = (nearest.view(np.uint64) & 1 == 0) & (beyond != 0)
    return np.where(is_even, np.nextafter(nearest, np.copysign(np.inf, beyond)), nearest)
