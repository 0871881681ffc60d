"""Each operation on floats, in float64."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import round_to, spacing
from codelet_test.reference.integers import clamp, select


def _special() -> Any:
    import scipy.special  # Takes 0.3 s, and few operations need it.

    return scipy.special


def _round_half_away(x: Array) -> Array:
    fraction, whole = np.modf(x)
    return np.where(np.abs(fraction) >= 0.5, whole + np.sign(x), whole)


def _gelu(x: Array) -> Array:
    return np.where(x == -np.inf, -0.0, x / 2 * _special().erfc(-x / math.sqrt(2)))


def _sigmoid(x: Array) -> Array:
    small = np.exp(-np.abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


def _gated(x: Array, gate: Array) -> Array:
    return np.where(x == -np.inf, -0.0, x * _sigmoid(gate))


def _gelu_tanh(x: Array) -> Array:
    # (1 + tanh(u)) / 2 is sigmoid(2u), in which nothing cancels.
    return _gated(x, math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))


def _ieee_remainder(x: Array, y: Array) -> Array:
    """Takes away an even multiple of the divisor, and then the divisor up to twice. Each step is exact."""
    divisor = np.abs(y)
    rest = np.fmod(np.abs(x), 2 * divisor)
    once = rest - divisor
    nearest = np.where(2 * rest > divisor, np.where(2 * once >= divisor, once - divisor, once), rest)
    return np.where(np.signbit(x), -nearest, nearest)


def _floored_remainder(x: Array, y: Array) -> Array:
    rest = np.fmod(x, y)
    return np.where(rest == 0, np.copysign(0, y), np.where((rest < 0) == (y < 0), rest, rest + y))


def _next_after(fmt: Format, x: Array, y: Array) -> Array:
    x, y = round_to(fmt, x), round_to(fmt, y)  # In an expression they may have more bits than the format.
    size = np.abs(x)
    larger = round_to(fmt, size + spacing(fmt, size))
    smaller = np.minimum(size - spacing(fmt, np.nextafter(size, 0)), fmt.highest)
    moved = np.copysign(np.where((y > x) == (x > 0), larger, smaller), x)
    cases = [np.isnan(x) | np.isnan(y), x == y, x == 0]
    return np.select(cases, [np.nan, y, np.copysign(fmt.smallest_subnormal, y)], moved)


def _ignoring_nan(choose: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    return lambda x, y: np.where(np.isnan(x), y, np.where(np.isnan(y), x, choose(x, y)))


def _power(x: Array, y: Array) -> Array:
    # NumPy takes a square root for a lone exponent of 0.5, which is wrong for -0 and -inf.
    return np.power(np.where((y == 0.5) & ((x == 0) | np.isinf(x)), np.abs(x), x), y)


def _with_nan(choose: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    """Of two zeros, chooses by their signs."""
    return lambda x, y: np.where(x == y, np.copysign(x, choose(np.copysign(1, x), np.copysign(1, y))), choose(x, y))


def _comparison(relations: str) -> Callable[[Array, Array], Array]:
    """True where x is unordered with, greater than, less than or equal to y, as the initials say."""
    holds = np.array([initial in relations for initial in "ugle"])
    return lambda x, y: holds[(x > y) + 2 * (x < y) + 3 * (x == y)]


FLOAT_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "ABSOLUTE": np.fabs,
    "ASIN": np.arcsin,
    "CBRT": np.cbrt,
    "CEIL": np.ceil,
    "COS": np.cos,
    "ERF": lambda x: _special().erf(x),
    "EXPONENT": np.exp,
    "EXPONENT_MINUS_ONE": np.expm1,
    "FLOOR": np.floor,
    "GELU_ERF": _gelu,
    "INVERSE": lambda x: 1 / x,
    "IS_FINITE": lambda x: np.abs(x) < np.inf,
    "IS_INF": lambda x: np.abs(x) == np.inf,
    "IS_NAN": lambda x: x != x,
    "LOGARITHM": np.log,
    "LOGARITHM_ONE_PLUS": np.log1p,
    "NEGATE": lambda x: -x,
    "NEARBY_INT": np.rint,
    "RELU": lambda x: np.where(x > 0, x, 0.0),
    "SIGNUM": lambda x: np.where(x > 0, 1.0, np.where(x < 0, -1.0, 0.0)),
    "SIN": np.sin,
    "TAN": np.tan,
    "TANH": np.tanh,
    "ROUND": _round_half_away,
    "SQRT": np.sqrt,
    "SQUARE": lambda x: x * x,
    "SIGMOID": _sigmoid,
    "RSQRT": lambda x: 1 / np.sqrt(x),
    "TRUNC": np.trunc,
    "ADD": lambda x, y: x + y,
    "ATAN2": np.arctan2,
    "DIVIDE": lambda x, y: x / y,
    "EQUAL": lambda x, y: x == y,
    "GREATER_THAN_EQUAL": lambda x, y: x >= y,
    "GREATER_THAN": lambda x, y: x > y,
    "INV_STD_DEV_TO_VARIANCE": lambda x, y: 1 / (x * x) - y,
    "LESS_THAN_EQUAL": lambda x, y: x <= y,
    "LESS_THAN": lambda x, y: x < y,
    "MAXIMUM": _ignoring_nan(np.maximum),
    "MINIMUM": _ignoring_nan(np.minimum),
    "MULTIPLY": lambda x, y: x * y,
    "NOT_EQUAL": lambda x, y: x != y,
    "POWER": _power,
    "REMAINDER": np.fmod,
    "SUBTRACT": lambda x, y: x - y,
    "VARIANCE_TO_INV_STD_DEV": lambda x, y: 1 / np.sqrt(x + y),
    "ACOS": np.arccos,
    "ACOSH": np.arccosh,
    "ASINH": np.arcsinh,
    "ATAN": np.arctan,
    "ATANH": np.arctanh,
    "COSH": np.cosh,
    "ERFC": lambda x: _special().erfc(x),
    "EXPONENT2": np.exp2,
    "EXPONENT10": lambda x: np.power(10.0, x),
    "LGAMMA": lambda x: np.where(np.isinf(x), np.inf, _special().gammaln(x)),
    "LOGARITHM2": np.log2,
    "LOGARITHM10": np.log10,
    "SINH": np.sinh,
    "TGAMMA": lambda x: _special().gamma(x),
    "IEEE754MAX": _with_nan(np.maximum),
    "IEEE754MIN": _with_nan(np.minimum),
    "CMP_F": _comparison(""),
    "CMP_NE": _comparison("gl"),
    "CMP_O": _comparison("gle"),
    "CMP_T": _comparison("ugle"),
    **{f"CMP_{name.upper()}": _comparison(name) for name in ("u", "ue", "ul", "ule", "ug", "uge")},
    "GELU_TANH": _gelu_tanh,
    "SIGNUM_NAN": lambda x: np.where(x > 0, 1.0, np.where(x < 0, -1.0, np.abs(x))),
    "SILU": lambda x: _gated(x, x),
    "SOFTPLUS": lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
    "COPYSIGN": lambda x, y: np.where(np.signbit(y), -np.abs(x), np.abs(x)),
    "FDIM": lambda x, y: np.where(x <= y, 0.0, x - y),
    "FLOORED_REMAINDER": _floored_remainder,
    # C's gives a NaN for an infinity beside a signalling NaN, and here all NaNs are alike.
    "HYPOT": lambda x, y: np.where(np.isinf(x) | np.isinf(y), np.inf, np.hypot(x, y)),
    "IEEE_REMAINDER": _ieee_remainder,
    "MAXIMUM_NAN": _with_nan(np.maximum),
    "MINIMUM_NAN": _with_nan(np.minimum),
    "SELECT": select,
    "CLAMP": clamp,
    "CAST": lambda x: x,
}


def float_function(operation: str, fmt: Format) -> Callable[..., Array]:
    """For operands of the format `fmt`."""
    return partial(_next_after, fmt) if operation == "NEXTAFTER" else FLOAT_FUNCTIONS[operation]
