"""Where an operation takes its extremes when its arguments are intervals.

Between the points that `samples` gives, an operation is monotonic in each argument. `with_turns` adds the extremes of
those that turn or jump too often to list.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from codelet_test.expr.tree import Apply
from codelet_test.numerics.formats import Array
from codelet_test.operations.table import CAST
from codelet_test.reference.interval import Interval

_CHOOSING = ("MAXIMUM", "MINIMUM", "MAXIMUM_NAN", "MINIMUM_NAN", "SELECT", "CLAMP")
_MONOTONIC = (*_CHOOSING, "ADD", "SUBTRACT", "NEGATE", "EXPONENT", "TANH")
# How each remainder rounds the quotient.
_QUOTIENTS = {"REMAINDER": np.trunc, "FLOORED_REMAINDER": np.floor, "IEEE_REMAINDER": np.rint}
_GAMMA_MINIMUM = 1.4616321449683623
# Besides the two zeros: minima, and the ends of domains.
_TURNS = {
    **dict.fromkeys(("ASIN", "ACOS", "ACOSH", "ATANH", "LOGARITHM_ONE_PLUS", "POWER"), (-1.0, 1.0)),
    "GELU_ERF": (-0.7517915246935645,),
    "GELU_TANH": (-0.7524614220710163,),
    "SILU": (-1.2784645427610738,),
    "LGAMMA": (_GAMMA_MINIMUM,),
    "TGAMMA": (_GAMMA_MINIMUM,),
}


def samples(step: Apply, arguments: Sequence[Interval]) -> list[list[Array]]:
    """For each argument, values of its interval. An element that lacks one of them has its low end there."""
    name, result = step.operation.name, []
    for index, each in enumerate(arguments):
        points, is_wide = [each.low], each.is_wide
        if is_wide.any():
            points.append(each.high)
            turns: list[Array | float] = []
            if name not in _MONOTONIC:
                turns = [-0.0, 0.0, *_TURNS.get(name, ())] if each.low.dtype.kind == "f" else [0]
            if len(arguments) == 2 and step.operation.gives_bool:
                turns += arguments[1 - index][:2]
            if name == "VARIANCE_TO_INV_STD_DEV":
                turns += [-end for end in arguments[1 - index][:2]]
            for turn in turns:
                if (inside := is_wide & each.holds(turn)).any():
                    points.append(np.where(inside, turn, each.low))
        if (each.may_be_nan & (each.low == each.low)).any():
            points.append(np.where(each.may_be_nan, np.nan, each.low))
        result.append(points)
    return result


def with_turns(step: Apply, arguments: Sequence[Interval], result: Interval) -> Interval:
    name, fmt, source = step.operation.name, step.format, step.arguments[0].format
    x, y = arguments[0], arguments[-1]
    if not source.is_float:
        is_ordered = step.operation.gives_bool or name in _CHOOSING
        if is_ordered or (step.operation is CAST and not fmt.is_integer):
            return result
        if step.operation is CAST:
            return result.anything(fmt, x.is_wide & ((x.low < fmt.lowest) | (x.high > fmt.highest)))
        # Integers wrap, so nothing is known of the values between two ends.
        return result.anything(fmt, np.any([each.is_wide & (each.low + 1 != each.high) for each in arguments], axis=0))
    if name in ("SIN", "COS", "TAN"):
        slopes = [-np.sin(end) if name == "COS" else np.cos(end) for end in x[:2]]
        is_long = x.high - x.low >= 3  # Anything shorter holds one turn or pole at most.
        rises, falls = is_long | (slopes[0] < 0) & (slopes[1] > 0), is_long | (slopes[0] > 0) & (slopes[1] < 0)
        if name == "TAN":
            return result.including(-np.inf, rises | falls).including(np.inf, rises | falls)
        return result.including(-1.0, rises).including(1.0, falls)
    if name in ("LGAMMA", "TGAMMA"):
        from scipy.special import digamma

        turns = (np.ceil(x.low) <= x.high) | (digamma(x.low) * digamma(x.high) <= 0)
        return result.anything(fmt, x.is_wide & (x.low < 0) & turns)
    if name == "POWER":
        # A negative base has a power only for a whole exponent.
        return result.anything(fmt, np.signbit(x.low) & (x.low <= 0) & (y.low < y.high) & (np.ceil(y.low) <= y.high))
    if name == "COPYSIGN":  # Arithmetic may give a NaN of either sign.
        return result.including(-result.low, y.may_be_nan).including(-result.high, y.may_be_nan)
    if name in _QUOTIENTS:
        return _with_jumps(name, x, y, result)
    return result


def _with_jumps(name: str, x: Interval, y: Interval, result: Interval) -> Interval:
    """A remainder jumps wherever its rounded quotient changes."""
    nudges = (1 - 2.0**-50, 1 + 2.0**-50)
    quotients = [_QUOTIENTS[name](n / d * nudge) for n, d, nudge in product(x[:2], y[:2], nudges)]
    is_steady = np.all(np.equal(quotients, quotients[0]), axis=0) & np.isfinite(quotients[0])
    jumps = (x.is_wide | y.is_wide) & (~is_steady | y.holds(0.0) | y.holds(-0.0))
    dividend, divisor = np.maximum(-x.low, x.high), np.maximum(-y.low, y.high)
    if name == "FLOORED_REMAINDER":
        ends: list[Array | float] = [y.low, y.high, -0.0, 0.0]
    elif name == "IEEE_REMAINDER":
        ends = [sign * np.minimum(dividend, divisor / 2) for sign in (-1, 1)]
    else:
        ends = [np.copysign(size, end) for end in x[:2] for size in (np.minimum(dividend, divisor), 0)]
    for end in ends:
        result = result.including(end, jumps)
    return result
