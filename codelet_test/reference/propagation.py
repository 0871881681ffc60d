"""Carries intervals through an expression. A float step may be rounded to its type, to a wider one, or not at all."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from codelet_test.expr.tree import Apply, Constant, Input, Node, fold
from codelet_test.frozen import frozen
from codelet_test.numerics.formats import DOUBLE, FLOAT, HALF, Array, Format
from codelet_test.numerics.interval import Interval, hull
from codelet_test.numerics.rounding import round_to, spacing
from codelet_test.operations.operation import Rounded, Within
from codelet_test.operations.table import CAST
from codelet_test.reference.steps import holds_all, is_step_undefined, repeated, step_value


@frozen
class Propagation:
    # In place of the limit of each step that computes a new number.
    max_ulp: float | None
    flush_subnormals: bool
    # What a positive half may overflow to, besides infinity.
    half_overflows: tuple[float, ...] = ()

    def interval(self, root: Node, numbers: Sequence[Array]) -> Interval:
        """Call it with NumPy's warnings off."""

        def visit(node: Node, arguments: list[Interval]) -> Interval:
            if isinstance(node, Input):
                return self.flushed(node.format, Interval.of(numbers[node.index]))
            if isinstance(node, Constant):
                return self.flushed(node.format, constant_interval(node, len(numbers[0])))
            return self.after(node, arguments)

        return fold(root, visit)

    def after(self, step: Apply, arguments: list[Interval]) -> Interval:
        """Returns what one step can give for arguments in these intervals."""
        result = self._step(step, arguments)
        if self.half_overflows and step.format == HALF:
            result = self._with_overflows(arguments[0] if step.operation is CAST else result, result)
        return self.flushed(step.format, result)

    def flushed(self, fmt: Format, result: Interval) -> Interval:
        """Returns it with both zeros wherever it has a subnormal that may be flushed."""
        if not (self.flush_subnormals and fmt.is_float):
            return result
        is_tiny = (result.low < fmt.smallest_normal) & (result.high > -fmt.smallest_normal)
        is_tiny &= (result.low != 0) | (result.high != 0)
        return result.including(-0.0, is_tiny).including(0.0, is_tiny)

    def _with_overflows(self, unrounded: Interval, result: Interval) -> Interval:
        for near, far, sign in ((unrounded.low, unrounded.high, 1), (unrounded.high, unrounded.low, -1)):
            # An interval that holds only an infinity has not overflowed.
            overflows = (sign * far > HALF.highest) & (sign * near < np.inf)
            for value in self.half_overflows:
                result = result.including(sign * value, overflows)
        return result

    def _step(self, step: Apply, arguments: list[Interval]) -> Interval:
        facts, fmt = step.operation.on_floats, step.format
        if step.operation is CAST and holds_all(fmt, step.arguments[0].format):
            return arguments[0]
        points = list(product(*_samples(step, arguments)))
        result = _with_more_extrema(step, arguments, hull(_at(step, point) for point in points))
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
        limit = step.operation.ulp_limit(fmt)
        if self.max_ulp is not None and isinstance(facts, Rounded | Within):
            limit = self.max_ulp
        rounded = _with_roundings(fmt, result)
        if limit is None:
            return rounded
        parts = [rounded, _widened(fmt, result, limit)]
        if self.max_ulp is None and isinstance(facts, Within) and (facts.allowance or facts.overflow):
            parts += (_allowed(step, facts, point) for point in points)
        return hull(parts)


def constant_interval(node: Constant, count: int) -> Interval:
    if node.written is None:
        return Interval.of(repeated(node.value, node.format, count))
    return _with_roundings(node.format, Interval.of(np.full(count, node.written)))


def _at(step: Apply, numbers: Sequence[Array]) -> Interval:
    """Returns the true result for one value of each argument."""
    facts, fmt, values = step.operation.on_floats, step.format, step_value(step, numbers)
    result = Interval.of(values)
    if not fmt.is_float:
        return result.anything(fmt, is_step_undefined(step, numbers))
    if isinstance(facts, Rounded):
        # float64 has rounded it, which a fused multiply-add would not have. A zero that underflowed keeps its sign.
        is_rounded = ~facts.is_exact(values, *numbers) & np.all([np.isfinite(x) & (x != 0) for x in numbers], axis=0)
        low = np.where(is_rounded & ((values != 0) | np.signbit(values)), np.nextafter(values, -np.inf), values)
        high = np.where(is_rounded & ((values != 0) | ~np.signbit(values)), np.nextafter(values, np.inf), values)
        result = Interval(low, high, result.may_be_nan)
    if isinstance(facts, Within) and facts.grows:
        # Only float64 has overflowed, and a later step may come back from there, as in log(1 + exp(a)).
        overflows = np.isinf(values) & np.all([np.isfinite(x) & (x != 0) for x in numbers], axis=0)
        result = result.including(np.copysign(DOUBLE.highest, values), overflows)
    return result.including(-values, (values == 0) & facts.either_zero(*numbers))


def _samples(step: Apply, arguments: Sequence[Interval]) -> Iterator[list[Array]]:
    """Yields for each argument the values between which the step is monotonic. The low end fills in for any outside."""
    operation, facts = step.operation, step.operation.on_floats
    for index, each in enumerate(arguments):
        points, is_wide = [each.low], each.is_wide
        if is_wide.any():
            points.append(each.high)
            extrema: list[Array | float]
            if each.low.dtype.kind == "f":
                extrema = [] if facts.extrema is None else [-0.0, 0.0, *facts.extrema]
            else:
                extrema = [] if operation.on_integers.is_monotonic else [0]
            if len(arguments) == 2 and operation.gives_bool:
                extrema += arguments[1 - index][:2]
            if facts.turns_at_opposites:
                extrema += [-end for end in arguments[1 - index][:2]]
            for value in extrema:
                if (inside := is_wide & each.holds(value)).any():
                    points.append(np.where(inside, value, each.low))
        if (each.may_be_nan & (each.low == each.low)).any():
            points.append(np.where(each.may_be_nan, np.nan, each.low))
        yield points


def _with_more_extrema(step: Apply, arguments: Sequence[Interval], result: Interval) -> Interval:
    """Widens the result of a step that turns or jumps too often for samples."""
    operation, fmt, x, y = step.operation, step.format, arguments[0], arguments[-1]
    if step.arguments[0].format.is_float:
        facts = operation.on_floats
        if facts.reads_sign_of_nan:  # Arithmetic may give a NaN of either sign.
            result = result.including(-result.low, y.may_be_nan).including(-result.high, y.may_be_nan)
        return facts.more_extrema(fmt, x, y, result) if facts.more_extrema else result
    if operation.gives_bool or operation.on_integers.is_monotonic or (operation is CAST and not fmt.is_integer):
        return result
    if operation is CAST:
        return result.anything(fmt, x.is_wide & ((x.low < fmt.lowest) | (x.high > fmt.highest)))
    # Integers wrap, so nothing is known of the values between two ends.
    return result.anything(fmt, np.any([each.is_wide & (each.low + 1 != each.high) for each in arguments], axis=0))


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


def _allowed(step: Apply, facts: Within, numbers: Sequence[Array]) -> Interval:
    """Returns what a composite operation may give beyond its limit."""
    fmt = step.format
    allowance = np.nan_to_num(facts.allowance(fmt, *numbers)) if facts.allowance else 0
    result = _widened(fmt, Interval.of(step_value(step, numbers)), facts.limit.of(fmt), allowance)
    if not facts.overflow:
        return result
    overflows, values = facts.overflow(fmt, *numbers)
    return result.including(values, overflows)
