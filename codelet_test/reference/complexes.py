"""Complex arithmetic, with errors in ULP of the result's norm. docs/values.md gives the reasons for each rule."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from codelet_test.frozen import frozen
from codelet_test.model.spec import Tolerance
from codelet_test.numerics.formats import DOUBLE, Array, Format
from codelet_test.numerics.parts import parts_of
from codelet_test.numerics.rounding import encode, spacing
from codelet_test.numerics.ulp import identical
from codelet_test.operations.limits import COMPLEX_PRODUCT
from codelet_test.operations.operation import Operation
from codelet_test.reference.exact import Evaluator
from codelet_test.reference.rule import Rule, limit_for


def complex_rule(operation: Operation, formats: tuple[Format, ...], target: Format, tolerance: Tolerance) -> Rule:
    """Returns the rule for an operation on complex numbers, or for a user's function that gives them."""
    source, limit = formats[0], None
    if operation.function:
        evaluator = Evaluator(operation.function, source, target)
        # In float64, a user's function makes the same errors as a kernel of complex128.
        limit = 2 * COMPLEX_PRODUCT if target.part == DOUBLE else COMPLEX_PRODUCT
    else:
        assert operation.on_complex
        function, limit, _ = operation.on_complex
        if limit and source.part == DOUBLE:
            function = partial(_in_long_double, function)
        evaluator = Evaluator(function, source, target, operation)
    kind = ComplexRule if target.is_complex else MagnitudeRule
    return kind(evaluator, formats, limit_for(target, limit, tolerance), tolerance)


def _in_long_double(function: Callable[..., Array], *numbers: Array) -> Array:
    """It has bits and exponents to spare: 64 bits on x86-64, and 113 on Arm."""
    return function(*(values.astype(np.clongdouble) for values in numbers))


@frozen
class _ByNorm(Rule):
    def errors(self, inputs: Sequence[Array], actual: Array, settles_ties: bool = True) -> Array:
        with np.errstate(all="ignore"):
            exact = self.evaluator.quickly(self._numbers(inputs))
            errors = (np.abs(actual - exact) / self._ulp(exact)).astype(np.float64)
        return np.where(np.isnan(errors), np.inf, errors)

    def _ulp(self, exact: Array) -> Array:
        return spacing(self.format.part, np.abs(exact).astype(np.float64))

    @property
    def _underflow(self) -> float:
        """Returns the most that two products which underflow can lose together."""
        part = self.format.part
        return 2 * part.smallest_normal if self.flush_subnormals else part.smallest_subnormal

    def _is_near_overflow(self, sizes: Array) -> Array:
        part = self.format.part
        return ~(sizes < part.highest * (1 - 4 * part.epsilon))


@frozen
class ComplexRule(_ByNorm):
    """It judges a complex result."""

    def demand(self, allowed: Sequence[Array] = ()) -> str:
        return "each part must be correctly rounded" if self.limit is None else f"limit {self.limit:g}"

    def _accepts(self, numbers: Sequence[Array], actual: Array) -> Array:
        exact = self.evaluator.quickly(numbers)
        if self.limit is None:
            return self._has_right_parts(encode(self.format, exact), actual)
        is_near = np.abs(actual - exact) <= self.limit * self._ulp(exact) + 1.5 * self._underflow
        # No product of two parts is larger than the result's norm, so none overflows before that does.
        passes = is_near | (~np.isfinite(actual) & self._is_near_overflow(np.abs(exact)))
        # The reference itself may have overflowed on its way.
        has_overflowed = ~np.isfinite(exact) & np.all([np.isfinite(x) for x in numbers], axis=0)
        return passes | (has_overflowed & self._is_near_overflow(np.abs(actual)))

    def _has_right_parts(self, rounded: Array, actual: Array) -> Array:
        wanted, got = parts_of(rounded), parts_of(actual)
        passes = identical(got, wanted)
        if self.flush_subnormals:
            passes |= (got == 0) & (wanted != 0) & (np.abs(wanted) < self.format.part.smallest_normal)
        if self.evaluator.operation.on_complex:
            # `re + im * I`, C's usual way to join two parts, loses the sign of a real zero and makes a NaN of inf * 0.
            passes[:, 0] |= got[:, 0] == wanted[:, 0]
            passes |= np.isnan(got) & ~np.isfinite(wanted[:, ::-1])
        return passes[:, 0] & passes[:, 1]


@frozen
class MagnitudeRule(_ByNorm):
    """Both hypot and the root of the sum of the squares pass, though that sum may overflow or underflow."""

    def _accepts(self, numbers: Sequence[Array], actual: Array) -> Array:
        assert self.limit is not None
        exact = self.evaluator.quickly(numbers)
        square, slack = exact * exact, self.limit * self._ulp(exact)
        lost = np.where(exact == 0, 0, self._underflow)
        low, high = np.sqrt(np.maximum(square - lost, 0)) - slack, np.sqrt(square + lost) + slack
        passes = (actual >= np.maximum(low, 0)) & (actual <= high)
        passes |= (actual == np.inf) & self._is_near_overflow(square)
        return passes | (np.isnan(actual) & ~np.isfinite(numbers[0]))
