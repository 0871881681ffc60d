"""The exact result of an operation: in float64 where that is enough to round it, else in multiple precision."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from codelet_test.frozen import frozen
from codelet_test.numerics.formats import DOUBLE, Array, Format
from codelet_test.numerics.rounding import spacing
from codelet_test.numerics.ulp import Exact
from codelet_test.operations.operation import Operation, Rounded, Within
from codelet_test.operations.table import CAST

# How far off float64 can be, as a share of its result: NumPy's functions by a few ULP, the others by hundreds.
_FLOAT64_ERROR = 2.0**-48
_LOOSE_FLOAT64_ERROR = 2.0**-40
# Stands for a function that is taken at its word, as a user's is.
OPAQUE = Operation("", 1, "")


@frozen
class Evaluator:
    function: Callable[..., Array]
    source: Format
    target: Format
    operation: Operation = OPAQUE

    @staticmethod
    def of(operation: Operation, source: Format, target: Format) -> "Evaluator":
        return Evaluator(operation.function_for(source), source, target, operation)

    @property
    def tie_margin(self) -> float:
        """Returns how near to a tie, in ULP of the target, a float64 result may be on the wrong side of it."""
        facts = self.operation.on_floats
        error = _LOOSE_FLOAT64_ERROR if isinstance(facts, Within) and facts.is_loose else _FLOAT64_ERROR
        return error * 2.0 ** (self.target.mantissa_bits + 1)

    def quickly(self, numbers: Sequence[Array]) -> Array:
        """Computes in float64 or integers, and no more."""
        values = self.function(*numbers)
        if values.dtype == np.uint64 and self.operation is not OPAQUE and self.source.kind == "signed":
            return values.view(np.int64)
        return values.view(np.uint8) if values.dtype == bool else values

    def for_rounding(self, numbers: Sequence[Array]) -> Array:
        """Returns values that round to the target as the true results do."""
        if self._rounds_twice_harmlessly or self.operation is CAST or not self._is_inexact:
            return self.quickly(numbers)
        return self.for_measuring(numbers).values

    def for_measuring(self, numbers: Sequence[Array], settles_ties: bool = True) -> Exact:
        """The target is a float. Without `settles_ties`, a result near a tie may lie on its wrong side."""
        values = self.quickly(numbers).astype(np.float64, copy=False)
        if not self._is_inexact:
            return Exact(values)
        if self.target == DOUBLE:
            doubtful: Array = np.ones(len(values), bool)
        elif settles_ties and not self._rounds_twice_harmlessly:
            doubtful = np.abs(values / spacing(self.target, values) % 1 - 0.5) <= self.tie_margin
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
        # Rounding float64's own rounding again, to 25 bits or fewer, gives the same as rounding once.
        # Not so for another output type: a float can be a tie of half, and a tiny addend is then lost in float64.
        return isinstance(self.operation.on_floats, Rounded) and self.target in (self.source, DOUBLE)

    @cached_property
    def _is_inexact(self) -> bool:
        """Returns whether the true result can have more bits than float64."""
        if not self.target.is_float:
            return False
        if not self.source.is_float:
            return self.operation is CAST and self.source.size == 8
        return isinstance(self.operation.on_floats, Rounded | Within)

    def _cancels(self, numbers: Sequence[Array], values: Array) -> Array:
        facts = self.operation.on_floats
        return facts.cancels(values, *numbers) if isinstance(facts, Within) and facts.cancels else np.zeros(1, bool)


def rounded_to_odd(nearest: Array, beyond: Array) -> Array:
    """An inexact value is then never a tie of a narrower format."""
    is_even = (nearest.view(np.uint64) & 1 == 0) & (beyond != 0)
    return np.where(is_even, np.nextafter(nearest, np.copysign(np.inf, beyond)), nearest)
