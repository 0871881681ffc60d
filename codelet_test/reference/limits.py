"""How far from the exact result each operation may be. docs/values.md gives the reasons."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from codelet_test.numerics.formats import FLOAT, Array, Format
from codelet_test.numerics.rounding import round_to, spacing

# ULP for half, and for float and double. Source: the OpenCL C specification, "Relative Error as ULPs".
# An operation that is not here is defined exactly, and compared bit for bit.
_ULP_LIMITS: dict[str, tuple[float, float]] = {
    "ACOS": (2, 4),
    "ACOSH": (2, 4),
    "ASIN": (2, 4),
    "ASINH": (2, 4),
    "ATAN": (2, 5),
    "ATANH": (2, 5),
    "ATAN2": (2, 6),
    "CBRT": (2, 2),
    "COS": (2, 4),
    "COSH": (2, 4),
    "ERF": (4, 16),
    "ERFC": (4, 16),
    "EXPONENT2": (2, 3),
    "EXPONENT10": (2, 3),
    "EXPONENT": (2, 3),
    "EXPONENT_MINUS_ONE": (2, 3),
    "HYPOT": (2, 4),
    "LOGARITHM": (2, 3),
    "LOGARITHM2": (2, 3),
    "LOGARITHM10": (2, 3),
    "LOGARITHM_ONE_PLUS": (2, 2),
    "POWER": (4, 16),
    "RSQRT": (1, 2),
    "SIN": (2, 4),
    "SINH": (2, 4),
    "TAN": (2.5, 5),
    "TANH": (2, 5),
    "TGAMMA": (4, 16),
    # The specification has no limit for LGAMMA: it gets that of TGAMMA, and an allowance below zero.
    "LGAMMA": (4, 16),
    # Composite operations: the limits of their steps added up, with an allowance below for what cancels.
    "GELU_ERF": (2, 2),
    "GELU_TANH": (2, 2),
    "INV_STD_DEV_TO_VARIANCE": (1, 1),
    "SIGMOID": (6, 8),
    "SILU": (7, 9),
    "SOFTPLUS": (9, 11),
    "VARIANCE_TO_INV_STD_DEV": (2, 3),
}
# These multiply x by a function that goes from 0 to 1.
_GATED = ("GELU_ERF", "GELU_TANH", "SILU")


def ulp_limit(operation: str, fmt: Format) -> float | None:
    """None for an operation that is defined exactly."""
    limits = _ULP_LIMITS.get(operation)
    if not limits or not fmt.is_float:
        return None
    # Formats narrower than float are computed in a wider one, as half is. In 8 bits, 4 ULP can be a factor of two.
    return 1 if fmt.size == 1 else limits[fmt.mantissa_bits >= FLOAT.mantissa_bits]


def _gelu_allowance(fmt: Format, x: Array) -> Array:
    # 1 + erf cancels. Far enough out, erf is exactly -1 and nothing is left to allow for.
    erf_error = ((ulp_limit("ERF", fmt) or 0) + 2) * fmt.epsilon / 2
    return np.minimum(np.abs(x), 16) / 2 * erf_error


def _gelu_tanh_allowance(fmt: Format, x: Array) -> Array:
    # 1 + tanh cancels likewise. Seven roundings in its argument add up to 3.2 units, and the sum one.
    tanh_error = ((ulp_limit("TANH", fmt) or 0) + 5) * fmt.epsilon / 2
    return np.minimum(np.abs(x), 16) / 2 * tanh_error


def _overflow_floor(fmt: Format, small: Array) -> Array:
    """A reciprocal of something that overflowed is zero, although the exact value is a subnormal."""
    return np.where(small * fmt.highest <= 1 + 8 * fmt.epsilon, small, 0)


def _silu_allowance(fmt: Format, x: Array) -> Array:
    # Where the sigmoid is subnormal or zero, x multiplies its error. Past `reach` the product only gets smaller.
    reach = -math.log(fmt.smallest_subnormal)
    sigmoid_error = (ulp_limit("SIGMOID", fmt) or 0) * fmt.smallest_subnormal + _overflow_floor(fmt, np.exp(x))
    return np.clip(-x, 0, reach) * sigmoid_error


def _variance_allowance(fmt: Format, x: Array, _: Array) -> Array:
    term = 1 / x / x  # For a double, x * x may overflow.
    return 6 * spacing(fmt, term) + _overflow_floor(fmt, term)


def _lgamma_allowance(fmt: Format, x: Array) -> Array:
    # Below zero it is a difference of logarithms, which cancel at its zeros. Those terms reach about |x| log |x|.
    terms = np.where((x < 0) & (x > -32), 1 + np.abs(x) * np.log1p(np.abs(x)), 0)
    return (ulp_limit("LGAMMA", fmt) or 0) / 4 * fmt.epsilon * terms


# An absolute error that is allowed on top of the limit, from the format and the inputs.
ALLOWANCES: dict[str, Callable[..., Array]] = {
    "GELU_ERF": _gelu_allowance,
    "GELU_TANH": _gelu_tanh_allowance,
    "INV_STD_DEV_TO_VARIANCE": _variance_allowance,
    "LGAMMA": _lgamma_allowance,
    "SIGMOID": lambda fmt, x: _overflow_floor(fmt, np.exp(x)),
    "SILU": _silu_allowance,
}


def overflowed_result(operation: str, fmt: Format, inputs: Sequence[Array]) -> tuple[Array, Array] | None:
    """Where a step of a composite operation's defining formula overflows, and what the formula then gives."""
    x = inputs[0]
    if operation in _GATED:
        return x == -np.inf, np.full_like(x, np.nan)
    if operation == "VARIANCE_TO_INV_STD_DEV":
        return round_to(fmt, x + inputs[1]) == np.inf, np.zeros_like(x)
    if operation == "INV_STD_DEV_TO_VARIANCE":
        working = fmt if fmt.size >= 4 else FLOAT
        return 1 / (x * x) >= working.highest * (1 - 6 * working.epsilon), np.inf - inputs[1]
    return None


def may_give_either_zero(operation: str, inputs: Sequence[Array]) -> Array | bool:
    if operation in ("MAXIMUM", "MINIMUM", "MAXIMUM_NAN", "MINIMUM_NAN"):
        return (inputs[0] == 0) & (inputs[1] == 0) & (np.signbit(inputs[0]) != np.signbit(inputs[1]))
    if operation == "CLAMP":
        zeros = [(x == 0) * (1 + np.signbit(x)) for x in inputs]
        return np.bitwise_or.reduce(zeros) == 3  # Both zeros are among the inputs.
    if operation in ("RELU", "SIGNUM", "SIGNUM_NAN"):
        return (inputs[0] == 0) & np.signbit(inputs[0])
    return operation in (*_GATED, "FLOORED_REMAINDER", "INV_STD_DEV_TO_VARIANCE")
