"""Carries intervals through an expression. A float step may be rounded to its type, to a wider one, or not at all."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from codelet_test.expr.tree import Apply, Constant, Input, Node, fold
from codelet_test.numerics.formats import DOUBLE, FLOAT, HALF, Array, Format
from codelet_test.numerics.rounding import round_to, spacing
from codelet_test.operations.table import CAST
from codelet_test.reference import limits
from codelet_test.reference.exact import ROUNDED_BY_IEEE
from codelet_test.reference.extremes import samples, with_turns
from codelet_test.reference.interval import Interval, hull
from codelet_test.reference.steps import holds_all, is_step_undefined, repeated, step_value

_GROWING = (
    "EXPONENT", "EXPONENT2", "EXPONENT10", "EXPONENT_MINUS_ONE", "SINH", "COSH", "POWER", "TGAMMA", "LGAMMA", "HYPOT",
)  # fmt: skip


@dataclass(frozen=True)
class Propagation:
    root: Node
    # In place of the limit of each step that computes a new number.
    max_ulp: float | None
    flush_subnormals: bool
    # What a positive half may overflow to, besides infinity.
    half_overflows: tuple[float, ...] = ()

    def interval(self, numbers: Sequence[Array]) -> Interval:
        """Call it with NumPy's warnings off."""

        def visit(node: Node, arguments: list[Interval]) -> Interval:
            if isinstance(node, Input):
                result = Interval.of(numbers[node.index])
            elif isinstance(node, Constant):
                result = _constant(node, len(numbers[0]))
            else:
                result = self._step(node, arguments)
                if self.half_overflows and node.format == HALF:
                    result = self._with_overflows(arguments[0] if node.operation is CAST else result, result)
            if self.flush_subnormals and (fmt := node.format).is_float:
                is_tiny = (result.low < fmt.smallest_normal) & (result.high > -fmt.smallest_normal)
                is_tiny &= (result.low != 0) | (result.high != 0)
                return result.including(-0.0, is_tiny).including(0.0, is_tiny)
            return result

        return fold(self.root, visit)

    def _with_overflows(self, unrounded: Interval, result: Interval) -> Interval:
        for near, far, sign in ((unrounded.low, unrounded.high, 1), (unrounded.high, unrounded.low, -1)):
            # An interval that holds only an infinity has not overflowed.
            overflows = (sign * far > HALF.highest) & (sign * near < np.inf)
            for value in self.half_overflows:
                result = result.including(sign * value, overflows)
        return result

    def _step(self, step: Apply, arguments: list[Interval]) -> Interval:
        name, fmt = step.operation.name, step.format
        if step.operation is CAST and holds_all(fmt, step.arguments[0].format):
            return arguments[0]
        result = with_turns(step, arguments, hull(_at(step, point) for point in product(*samples(step, arguments))))
        if not fmt.is_float:
            return result
        if step.operation is CAST:  # Its rounding is asked for, and so may not be left out.
            if fmt.has_infinity:
                return result
            # An end that overflowed is a NaN, and says nothing of the values before it.
            x = arguments[0]
            for end in (fmt.lowest, fmt.highest):
                result = result.including(end, x.is_wide & (x.low <= end) & (x.high >= end))
            return result
        limit = limits.ulp_limit(name, fmt)
        if self.max_ulp is not None and (limit or name in ROUNDED_BY_IEEE):
            limit = self.max_ulp
        rounded = _with_roundings(fmt, result)
        if limit is None:
            return rounded
        parts = [rounded, _widened(fmt, result, limit)]
        if self.max_ulp is None and (name in limits.ALLOWANCES or name == "VARIANCE_TO_INV_STD_DEV"):
            parts += (_allowed(step, point, limit) for point in product(*samples(step, arguments)))
        return hull(parts)


def _constant(node: Constant, count: int) -> Interval:
    if node.written is None:
        return Interval.of(repeated(node.value, node.format, count))
    return _with_roundings(node.format, Interval.of(np.full(count, node.written)))


def _at(step: Apply, numbers: Sequence[Array]) -> Interval:
    """The true result for one value of each argument."""
    name, fmt, values = step.operation.name, step.format, step_value(step, numbers)
    result = Interval.of(values)
    if not fmt.is_float:
        return result.anything(fmt, is_step_undefined(step, numbers))
    if name in ROUNDED_BY_IEEE:
        # float64 has rounded it, which a fused multiply-add would not have. A zero that underflowed keeps its sign.
        is_rounded = ~_is_exact(name, numbers, values) & np.all([np.isfinite(x) & (x != 0) for x in numbers], axis=0)
        low = np.where(is_rounded & ((values != 0) | np.signbit(values)), np.nextafter(values, -np.inf), values)
        high = np.where(is_rounded & ((values != 0) | ~np.signbit(values)), np.nextafter(values, np.inf), values)
        result = Interval(low, high, result.may_be_nan)
    if name in _GROWING:
        # Only float64 has overflowed, and a later step may come back from there, as in log(1 + exp(a)).
        overflows = np.isinf(values) & np.all([np.isfinite(x) & (x != 0) for x in numbers], axis=0)
        return result.including(np.copysign(DOUBLE.highest, values), overflows)
    is_either = (values == 0) & limits.may_give_either_zero(name, numbers)
    return result.including(-values, is_either)


def _is_exact(name: str, numbers: Sequence[Array], result: Array) -> Array:
    """Whether float64 surely holds the result of an arithmetic step."""
    x, y = numbers[0], numbers[-1]
    if name == "FDIM":
        return (x <= y) | _is_exact("SUBTRACT", numbers, result)
    if name == "FLOORED_REMAINDER":
        rest = np.fmod(x, y)
        return (result == rest) | _is_exact("ADD", (rest, y), result)
    if name in ("ADD", "SUBTRACT"):
        y = y if name == "ADD" else -y
        return (result - x == y) & (result - y == x)
    if name in ("MULTIPLY", "SQUARE"):
        return _is_exact_product(x, y)
    factor = result if name == "SQRT" else y
    return _is_exact_product(result, factor) & (result * factor == (1 if name == "INVERSE" else x))


def _is_exact_product(x: Array, y: Array) -> Array:
    def lowest_bit(values: Array) -> Array:
        significand = values.view(np.int64) | 1 << 52
        return (significand & -significand).astype(np.float64)

    first, second, size = lowest_bit(x), lowest_bit(y), np.abs(x * y)
    fits = (first * second >= 2.0**53) | (np.maximum(first, second) == 2.0**52)
    return fits & (size >= DOUBLE.smallest_normal) & (size < np.inf)


def _with_roundings(fmt: Format, result: Interval) -> Interval:
    """Rounding keeps the order of values, so the ends are enough."""
    for each in dict.fromkeys((FLOAT, fmt)) if fmt != DOUBLE else ():
        low, high = round_to(each, result.low), round_to(each, result.high)
        result = hull([result, Interval(low, high, np.isnan(low) | np.isnan(high))])
    return result


def _widened(fmt: Format, result: Interval, limit: float, allowance: Array | float = 0) -> Interval:
    # The true result of a function in double is known to half an ULP, and the sums below are rounded too.
    limit += 1 if fmt == DOUBLE else 2.0**-16
    # Just past an end, an ULP may be twice as large.
    low, high = (
        end + sign * (limit * spacing(fmt, end * (1 + 2 * limit * fmt.epsilon)) + allowance)
        for end, sign in ((result.low, -1), (result.high, 1))
    )
    result = hull([result, Interval(low, high, result.may_be_nan)])
    # A result that falls short of overflow by less than the limit may overflow.
    for end, sign in ((result.low, -1), (result.high, 1)):
        result = result.including(sign * np.inf if fmt.has_infinity else np.nan, sign * end > fmt.highest)
    return result


def _allowed(step: Apply, numbers: Sequence[Array], limit: float) -> Interval:
    """What a composite operation may give beyond its limit."""
    name, fmt = step.operation.name, step.format
    allowance = limits.ALLOWANCES[name](fmt, *numbers) if name in limits.ALLOWANCES else 0
    result = _widened(fmt, Interval.of(step_value(step, numbers)), limit, np.nan_to_num(allowance))
    overflow = limits.overflowed_result(name, fmt, numbers)
    return result.including(overflow[1], overflow[0]) if overflow else result
