"""The operations whose results float64 can't hold, in multiple precision, by MPFR."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import gmpy2
import numpy as np

from codelet_test.numerics.formats import DOUBLE, Array
from codelet_test.numerics.ulp import Exact

# The hardest known cases of rounding a double need about 160.
_CONTEXT = gmpy2.context(precision=256)
_TINY = DOUBLE.smallest_subnormal


def _gelu(x: Any) -> Any:
    if 0 < abs(x) < 1:  # With the sum last, a term too small for the precision still shows in its rounding.
        return x / 2 + x / 2 * gmpy2.erf(x / gmpy2.sqrt(2))
    return gmpy2.mpfr("-0") if x < -1e6 else x / 2 * gmpy2.erfc(-x / gmpy2.sqrt(2))


def _gated(x: Any, gate: Any) -> Any:
    """This is x * sigmoid(gate)."""
    if 0 < abs(x) < 1:  # The sum comes last, as in _gelu.
        return x / 2 + x / 2 * gmpy2.tanh(gate / 2)
    return gmpy2.mpfr("-0") if x < -1e6 else x / (1 + gmpy2.exp(-gate))


def _gelu_tanh(x: Any) -> Any:
    return _gated(x, gmpy2.sqrt(8 / gmpy2.const_pi()) * (x + gmpy2.mpfr("0.044715") * x**3))


def _floored_remainder(x: Any, y: Any) -> Any:
    rest = gmpy2.fmod(x, y)
    if rest == 0:
        return gmpy2.copy_sign(rest, y)
    return rest if (rest < 0) == (y < 0) else rest + y


def _erfc(x: Any) -> Any:
    # MPFR takes milliseconds to find that it underflows every format.
    return gmpy2.mpfr(0) if x > 30 else gmpy2.erfc(x)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "ACOS": gmpy2.acos,
    "ACOSH": gmpy2.acosh,
    "ADD": lambda x, y: x + y,
    "ASIN": gmpy2.asin,
    "ASINH": gmpy2.asinh,
    "ATAN": gmpy2.atan,
    "ATAN2": gmpy2.atan2,
    "ATANH": gmpy2.atanh,
    "CAST": lambda x: x,
    "CBRT": gmpy2.cbrt,
    "COS": gmpy2.cos,
    "COSH": gmpy2.cosh,
    "DIVIDE": lambda x, y: x / y,
    "ERF": gmpy2.erf,
    "ERFC": _erfc,
    "EXPONENT": gmpy2.exp,
    "EXPONENT10": gmpy2.exp10,
    "EXPONENT2": gmpy2.exp2,
    "EXPONENT_MINUS_ONE": gmpy2.expm1,
    "FDIM": lambda x, y: gmpy2.mpfr(0) if x <= y else x - y,
    "FLOORED_REMAINDER": _floored_remainder,
    "GELU_ERF": _gelu,
    "GELU_TANH": _gelu_tanh,
    "HYPOT": gmpy2.hypot,
    "INVERSE": lambda x: 1 / x,
    "INV_STD_DEV_TO_VARIANCE": lambda x, y: 1 / (x * x) - y,
    "LGAMMA": lambda x: gmpy2.lgamma(x)[0],
    "LOGARITHM": gmpy2.log,
    "LOGARITHM10": gmpy2.log10,
    "LOGARITHM2": gmpy2.log2,
    "LOGARITHM_ONE_PLUS": gmpy2.log1p,
    "MULTIPLY": lambda x, y: x * y,
    "POWER": lambda x, y: x**y,
    "RSQRT": lambda x: 1 / gmpy2.sqrt(x),
    "SIGMOID": lambda x: 1 / (1 + gmpy2.exp(-x)),
    "SILU": lambda x: _gated(x, x),
    "SIN": gmpy2.sin,
    "SINH": gmpy2.sinh,
    "SOFTPLUS": lambda x: max(x, 0) + gmpy2.log1p(gmpy2.exp(-abs(x))),
    "SQRT": gmpy2.sqrt,
    "SQUARE": lambda x: x * x,
    "SUBTRACT": lambda x, y: x - y,
    "TAN": gmpy2.tan,
    "TANH": gmpy2.tanh,
    "TGAMMA": gmpy2.gamma,
    "VARIANCE_TO_INV_STD_DEV": lambda x, y: 1 / gmpy2.sqrt(x + y),
}


def precisely(operation: str, numbers: Sequence[Array]) -> Exact:
    """The nearest doubles to the results, and how far off they are. No input may be a NaN."""
    # The two zeros are equal as keys, so the signs go along.
    signs = sum(np.signbit(values) * 2**index for index, values in enumerate(numbers))
    with _CONTEXT:
        keys = zip(np.asarray(signs).tolist(), *(values.tolist() for values in numbers), strict=True)
        pairs = np.array([_evaluate(operation, key) for key in keys], np.float64).reshape(-1, 2)
    return Exact(pairs[:, 0], pairs[:, 1])


@lru_cache(2**18)
def _evaluate(operation: str, key: tuple[float, ...]) -> tuple[float, float]:
    return nearest_double(FUNCTIONS[operation](*map(gmpy2.mpfr, key[1:])))


def nearest_double(result: Any) -> tuple[float, float]:
    """With how many of its ULP the result lies above it."""
    if result.rc and gmpy2.is_regular(result):
        # It may have been rounded onto a tie, as atan2(tiny, 2) is. A step back shows the side that it came from.
        result = gmpy2.next_below(result) if result.rc > 0 else gmpy2.next_above(result)
    nearest = float(result)
    if not math.isfinite(nearest) or nearest == result:
        return nearest, 0
    below = math.nextafter(nearest, 0) if abs(nearest) > abs(result) else nearest
    excess = (result - nearest) / math.ulp(below)
    # Even an excess too small for a double says on which side the result lies.
    return nearest, float(excess) or math.copysign(_TINY, gmpy2.sign(excess))
