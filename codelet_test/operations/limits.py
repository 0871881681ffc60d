"""What rows allow beyond a limit in ULP, and the extrema that they can't list. docs/values.md gives the reasons."""

import math
from collections.abc import Callable
from itertools import product

import numpy as np

from codelet_test.numerics.formats import FLOAT, Array, Format
from codelet_test.numerics.interval import Interval
from codelet_test.numerics.rounding import round_to, spacing
from codelet_test.operations.floats import special
from codelet_test.operations.operation import Limit

# The limits on which an allowance rests.
ERF, GAMMA, SIGMOID, TANH = Limit(4, 16), Limit(4, 16), Limit(6, 8), Limit(2, 5)
# The textbook product of complex numbers is off by at most sqrt(5) times half an epsilon of its norm.
COMPLEX_PRODUCT = 2.25


def gelu_allowance(fmt: Format, x: Array) -> Array:
    # 1 + erf cancels. Far enough out, erf is exactly -1 and nothing is left to allow for.
    erf_error = (ERF.of(fmt) + 2) * fmt.epsilon / 2
    return np.minimum(np.abs(x), 16) / 2 * erf_error


def gelu_tanh_allowance(fmt: Format, x: Array) -> Array:
    # 1 + tanh cancels likewise. Seven roundings in its argument add up to 3.2 units, and the sum one.
    tanh_error = (TANH.of(fmt) + 5) * fmt.epsilon / 2
    return np.minimum(np.abs(x), 16) / 2 * tanh_error


def _overflow_floor(fmt: Format, small: Array) -> Array:
    """A reciprocal of something that overflowed is zero, although the exact value is a subnormal."""
    return np.where(small * fmt.highest <= 1 + 8 * fmt.epsilon, small, 0)


def silu_allowance(fmt: Format, x: Array) -> Array:
    # Where the sigmoid is subnormal or zero, x multiplies its error. Past `reach` the product only gets smaller.
    reach = -math.log(fmt.smallest_subnormal)
    sigmoid_error = SIGMOID.of(fmt) * fmt.smallest_subnormal + _overflow_floor(fmt, np.exp(x))
    return np.clip(-x, 0, reach) * sigmoid_error


def variance_allowance(fmt: Format, x: Array, _: Array) -> Array:
    term = 1 / x / x  # For a double, x * x may overflow.
    return 6 * spacing(fmt, term) + _overflow_floor(fmt, term)


def lgamma_allowance(fmt: Format, x: Array) -> Array:
    # Below zero it is a difference of logarithms, which cancel at its zeros. Those terms reach about |x| log |x|.
    terms = np.where((x < 0) & (x > -32), 1 + np.abs(x) * np.log1p(np.abs(x)), 0)
    return GAMMA.of(fmt) / 4 * fmt.epsilon * terms


def sigmoid_allowance(fmt: Format, x: Array) -> Array:
    return _overflow_floor(fmt, np.exp(x))


def gate_overflow(fmt: Format, x: Array) -> tuple[Array, Array]:
    """This is for x times a function that goes from 0 to 1."""
    return x == -np.inf, np.full_like(x, np.nan)


def inv_std_dev_overflow(fmt: Format, x: Array, y: Array) -> tuple[Array, Array]:
    return round_to(fmt, x + y) == np.inf, np.zeros_like(x)


def variance_overflow(fmt: Format, x: Array, y: Array) -> tuple[Array, Array]:
    working = fmt if fmt.size >= 4 else FLOAT
    return 1 / (x * x) >= working.highest * (1 - 6 * working.epsilon), np.inf - y


def everywhere(*_: Array) -> bool:
    return True


def at_negative_zero(x: Array) -> Array:
    return (x == 0) & np.signbit(x)


def at_both_zeros(*inputs: Array) -> Array:
    has_negative = np.any([at_negative_zero(x) for x in inputs], axis=0)
    return has_negative & np.any([at_negative_zero(-x) for x in inputs], axis=0)


def _turns(x: Interval, slope: Callable[[Array], Array]) -> tuple[Array, Array]:
    """Returns where a wave with this slope may have a trough, and where a crest."""
    first, last = slope(x.low), slope(x.high)
    is_long = x.high - x.low >= 3  # Anything shorter holds one turn or pole at most.
    return is_long | (first < 0) & (last > 0), is_long | (first > 0) & (last < 0)


def sin_extrema(fmt: Format, x: Interval, _: Interval, result: Interval) -> Interval:
    has_trough, has_crest = _turns(x, np.cos)
    return result.including(-1.0, has_trough).including(1.0, has_crest)


def cos_extrema(fmt: Format, x: Interval, _: Interval, result: Interval) -> Interval:
    has_crest, has_trough = _turns(x, np.sin)  # That is minus its slope.
    return result.including(-1.0, has_trough).including(1.0, has_crest)


def tan_extrema(fmt: Format, x: Interval, _: Interval, result: Interval) -> Interval:
    has_pole = np.logical_or(*_turns(x, np.cos))
    return result.including(-np.inf, has_pole).including(np.inf, has_pole)


def gamma_extrema(fmt: Format, x: Interval, _: Interval, result: Interval) -> Interval:
    turns = (np.ceil(x.low) <= x.high) | (special().digamma(x.low) * special().digamma(x.high) <= 0)
    return result.anything(fmt, x.is_wide & (x.low < 0) & turns)


def power_extrema(fmt: Format, x: Interval, y: Interval, result: Interval) -> Interval:
    """A negative base has a power only for a whole exponent."""
    return result.anything(fmt, np.signbit(x.low) & (x.low <= 0) & (y.low < y.high) & (np.ceil(y.low) <= y.high))


def remainder_extrema(fmt: Format, x: Interval, y: Interval, result: Interval) -> Interval:
    size = np.minimum(_size(x), _size(y))
    return _with_jumps(np.trunc, x, y, result, [np.copysign(each, end) for end in x[:2] for each in (size, 0)])


def floored_remainder_extrema(fmt: Format, x: Interval, y: Interval, result: Interval) -> Interval:
    return _with_jumps(np.floor, x, y, result, [y.low, y.high, -0.0, 0.0])


def ieee_remainder_extrema(fmt: Format, x: Interval, y: Interval, result: Interval) -> Interval:
    size = np.minimum(_size(x), _size(y) / 2)
    return _with_jumps(np.rint, x, y, result, [-size, size])


def _size(x: Interval) -> Array:
    return np.maximum(-x.low, x.high)


def _with_jumps(whole: np.ufunc, x: Interval, y: Interval, result: Interval, ends: list[Array | float]) -> Interval:
    """A remainder jumps between its `ends` wherever its quotient, which `whole` rounds, changes."""
    nudges = (1 - 2.0**-50, 1 + 2.0**-50)
    quotients = [whole(n / d * nudge) for n, d, nudge in product(x[:2], y[:2], nudges)]
    is_steady = np.all(np.equal(quotients, quotients[0]), axis=0) & np.isfinite(quotients[0])
    jumps = (x.is_wide | y.is_wide) & (~is_steady | y.holds(0.0) | y.holds(-0.0))
    for end in ends:
        result = result.including(end, jumps)
    return result
