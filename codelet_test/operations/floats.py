"""The functions of floats that are too long for their rows: in float64, and then in MPFR's multiple precision."""

import math
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from codelet_test.numerics.formats import DOUBLE, Array, Format
from codelet_test.numerics.rounding import round_to, spacing


def special() -> Any:
    return import_module("scipy.special")  # It takes 0.3 s, and few operations need it.


@cache
def mp() -> Any:
    return import_module("gmpy2")  # It takes 0.1 s, and few results need it.


def round_half_away(x: Array) -> Array:
    fraction, whole = np.modf(x)
    return np.where(np.abs(fraction) >= 0.5, whole + np.sign(x), whole)


def gelu(x: Array) -> Array:
    return np.where(x == -np.inf, -0.0, x / 2 * special().erfc(-x / math.sqrt(2)))


def sigmoid(x: Array) -> Array:
    small = np.exp(-np.abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


def _gated(x: Array, gate: Array) -> Array:
    return np.where(x == -np.inf, -0.0, x * sigmoid(gate))


def gelu_tanh(x: Array) -> Array:
    # (1 + tanh(u)) / 2 is sigmoid(2u), in which nothing cancels.
    return _gated(x, math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))


def ieee_remainder(x: Array, y: Array) -> Array:
    """Takes away an even multiple of the divisor, and then the divisor up to twice. Each step is exact."""
    divisor = np.abs(y)
    rest = np.fmod(np.abs(x), 2 * divisor)
    once = rest - divisor
    nearest = np.where(2 * rest > divisor, np.where(2 * once >= divisor, once - divisor, once), rest)
    return np.where(np.signbit(x), -nearest, nearest)


def floored_remainder(x: Array, y: Array) -> Array:
    rest = np.fmod(x, y)
    return np.where(rest == 0, np.copysign(0, y), np.where((rest < 0) == (y < 0), rest, rest + y))


def next_after(fmt: Format, x: Array, y: Array) -> Array:
    x, y = round_to(fmt, x), round_to(fmt, y)  # In an expression they may have more bits than the format.
    size = np.abs(x)
    larger = round_to(fmt, size + spacing(fmt, size))
    smaller = np.minimum(size - spacing(fmt, np.nextafter(size, 0)), fmt.highest)
    moved = np.copysign(np.where((y > x) == (x > 0), larger, smaller), x)
    cases = [np.isnan(x) | np.isnan(y), x == y, x == 0]
    return np.select(cases, [np.nan, y, np.copysign(fmt.smallest_subnormal, y)], moved)


def ignoring_nan(choose: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    return lambda x, y: np.where(np.isnan(x), y, np.where(np.isnan(y), x, choose(x, y)))


def power(x: Array, y: Array) -> Array:
    # NumPy takes a square root for a lone exponent of 0.5, which is wrong for -0 and -inf.
    return np.power(np.where((y == 0.5) & ((x == 0) | np.isinf(x)), np.abs(x), x), y)


def with_nan(choose: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    """Returns a function that passes a NaN on and, of two zeros, chooses by their signs."""
    return lambda x, y: np.where(x == y, np.copysign(x, choose(np.copysign(1, x), np.copysign(1, y))), choose(x, y))


def comparison(relations: str) -> Callable[[Array, Array], Array]:
    """Returns a test of whether x is unordered with, greater than, less than or equal to y, as the initials say."""
    unordered, greater, less, equal = (initial in relations for initial in "ugle")
    return lambda x, y: (x > y) & greater | (x < y) & less | (x == y) & equal | (np.isnan(x) | np.isnan(y)) & unordered


def signum(x: Array) -> Array:
    return np.where(x > 0, 1.0, np.where(x < 0, -1.0, 0.0))


def silu(x: Array) -> Array:
    return _gated(x, x)


def softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def hypot(x: Array, y: Array) -> Array:
    # C's gives a NaN for an infinity beside a signalling NaN, and here all NaNs are alike.
    return np.where(np.isinf(x) | np.isinf(y), np.inf, np.hypot(x, y))


def is_exact_sum(result: Array, x: Array, y: Array) -> Array:
    return (result - x == y) & (result - y == x)


def is_exact_product(x: Array, y: Array) -> Array:
    def lowest_bit(values: Array) -> Array:
        significand = values.view(np.int64) | 1 << 52
        return (significand & -significand).astype(np.float64)

    first, second, size = lowest_bit(x), lowest_bit(y), np.abs(x * y)
    fits = (first * second >= 2.0**53) | (np.maximum(first, second) == 2.0**52)
    return fits & (size >= DOUBLE.smallest_normal) & (size < np.inf)


def is_exact_quotient(result: Array, x: Array | float, y: Array) -> Array:
    return is_exact_product(result, y) & (result * y == x)


def is_exact_floored_remainder(result: Array, x: Array, y: Array) -> Array:
    rest = np.fmod(x, y)
    return (result == rest) | is_exact_sum(result, rest, y)


def precise_gelu(x: Any) -> Any:
    if 0 < abs(x) < 1:  # With the sum last, a term too small for the precision still shows in its rounding.
        return x / 2 + x / 2 * mp().erf(x / mp().sqrt(2))
    return mp().mpfr("-0") if x < -1e6 else x / 2 * mp().erfc(-x / mp().sqrt(2))


def _precise_gated(x: Any, gate: Any) -> Any:
    """This is x * sigmoid(gate)."""
    if 0 < abs(x) < 1:  # The sum comes last, as in precise_gelu.
        return x / 2 + x / 2 * mp().tanh(gate / 2)
    return mp().mpfr("-0") if x < -1e6 else x / (1 + mp().exp(-gate))


def precise_gelu_tanh(x: Any) -> Any:
    return _precise_gated(x, mp().sqrt(8 / mp().const_pi()) * (x + mp().mpfr("0.044715") * x**3))


def precise_floored_remainder(x: Any, y: Any) -> Any:
    rest = mp().fmod(x, y)
    if rest == 0:
        return mp().copy_sign(rest, y)
    return rest if (rest < 0) == (y < 0) else rest + y


def precise_erfc(x: Any) -> Any:
    # MPFR takes milliseconds to find that it underflows every format.
    return mp().mpfr(0) if x > 30 else mp().erfc(x)


def precise_silu(x: Any) -> Any:
    return _precise_gated(x, x)


def precise_softplus(x: Any) -> Any:
    return max(x, 0) + mp().log1p(mp().exp(-abs(x)))
