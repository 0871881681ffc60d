"""What the built-in vertices compute on the values in their registers. None of it is shared with the reference.

An operation needs no entry here. Without one it has no built-in vertex, and only users' kernels are tested for it.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from codelet_test.numerics.formats import Array, Format

Arithmetic = Callable[..., Array]


def _special(name: str, in_c: str) -> Arithmetic:
    """Returns SciPy's function for float32, and the C library's for float64, where SciPy is hundreds of ULP off."""

    def function(x: Array) -> Array:
        if x.dtype == np.float64:
            return _c_function(in_c)(x).astype(np.float64)
        import scipy.special  # Takes 0.3 s, and few operations need it.

        return getattr(scipy.special, name)(x)

    return function


@cache
def _c_function(name: str) -> np.ufunc:
    import ctypes.util

    library = ctypes.CDLL(ctypes.util.find_library("m"))
    return np.frompyfunc(ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)((name, library)), 1, 1)


_erf = _special("erf", "erf")
_lgamma = _special("gammaln", "lgamma")
_tgamma = _special("gamma", "tgamma")


def _extreme(beats: np.ufunc, merge: np.ufunc) -> Arithmetic:
    """Returns a maximum or minimum in which a NaN wins. Of two zeros, the signs are merged."""

    def function(x: Array, y: Array) -> Array:
        merged = merge(_unsigned(x), _unsigned(y)).view(x.dtype)
        return np.where(x == y, merged, np.where(beats(x, y) | np.isnan(x), x, y))

    return function


def _is_ordered(x: Array, y: Array) -> Array:
    return ~(np.isnan(x) | np.isnan(y))


def _logarithm(of_two: float) -> Arithmetic:
    """Returns a logarithm by way of float64, since NumPy's float32 `log` and `log10` are more than 3 ULP off."""
    return lambda x: (np.log2(x, dtype=np.float64) * of_two).astype(x.dtype)


def _round(x: Array) -> Array:
    # Adding 0.5 itself would carry the largest value below a half up to 1.
    return np.trunc(x + np.copysign(np.nextafter(x.dtype.type(0.5), x.dtype.type(0)), x))


def _gelu_tanh(x: Array) -> Array:
    return 0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def _ieee_remainder(x: Array, y: Array) -> Array:
    step = np.abs(y)
    below = np.fmod(np.abs(x), step)
    above = step - below
    is_odd = np.fmod(np.abs(x), step + step) >= step
    return np.where((above < below) | ((above == below) & is_odd), -above, below) * np.copysign(1, x)


def _hypot(x: Array, y: Array) -> Array:
    # Multiplying makes a signalling NaN quiet, so that an infinity wins over it too.
    return np.hypot(x * 1, y * 1)


def next_after(fmt: Format, x: Array, y: Array) -> Array:
    """The operands may be held in a wider type than `fmt`, so the step is worked out from the exponent."""
    fraction, exponent = np.frexp(x)
    shrinks = np.where(x > 0, y < x, y > x)
    exponent -= shrinks & (np.abs(fraction) == 0.5)  # The gap below a power of two is half as wide.
    gap = np.maximum(np.ldexp(np.ones_like(x), exponent - 1 - fmt.mantissa_bits), fmt.smallest_subnormal)
    moved = np.copysign(np.where(shrinks, np.abs(x) - gap, np.abs(x) + gap), x)
    moved = np.where(np.isinf(x), np.copysign(fmt.highest, x), moved)
    moved = np.where(x == 0, np.copysign(fmt.smallest_subnormal, y), moved)
    return np.where(x == y, y, np.where(_is_ordered(x, y), moved, np.nan))


def _power(x: Array, y: Array) -> Array:
    # A whole vector of exponents, since NumPy takes short cuts for a single one that get -0 and -inf wrong.
    exponents = np.resize(y, len(x) + 1)
    return np.power(np.resize(x, len(x) + 1), exponents)[:-1]


def _unsigned(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def _leading_zeros(x: Array) -> Array:
    smeared = _unsigned(x)
    for shift in (1, 2, 4, 8, 16, 32):
        smeared = smeared | smeared >> shift
    return np.bitwise_count(~smeared)


def _integer_root(x: Array) -> Array:
    root = np.sqrt(x.astype(np.float64)).astype(np.uint64).clip(max=2**32 - 1)
    return root - (root * root > _unsigned(x))


def _clamp(x: Array, low: Array, high: Array) -> Array:
    return np.where(x != x, x, np.fmin(np.fmax(x, low), high))


_ANY_TYPE: dict[str, Arithmetic] = {
    "ABSOLUTE": np.absolute,
    "NEGATE": np.negative,
    "SQUARE": np.square,
    "ADD": np.add,
    "SUBTRACT": np.subtract,
    "MULTIPLY": np.multiply,
    "REMAINDER": np.fmod,
    "MAXIMUM": np.fmax,
    "MINIMUM": np.fmin,
    "FLOORED_REMAINDER": np.mod,
    "MAXIMUM_NAN": np.maximum,
    "MINIMUM_NAN": np.minimum,
    "SIGNUM_NAN": np.sign,
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "GREATER_THAN": np.greater,
    "GREATER_THAN_EQUAL": np.greater_equal,
    "LESS_THAN": np.less,
    "LESS_THAN_EQUAL": np.less_equal,
    "SELECT": lambda x, y, condition: np.choose(condition.astype(bool), (y, x)),
    "CLAMP": _clamp,
    "SIGNUM": lambda x: (x > 0).astype(x.dtype) - (x < 0),
}

ON_FLOATS: dict[str, Arithmetic] = {
    **_ANY_TYPE,
    "ASIN": np.arcsin,
    "CBRT": np.cbrt,
    "CEIL": np.ceil,
    "COS": np.cos,
    "ERF": _erf,
    "EXPONENT": np.exp,
    "EXPONENT_MINUS_ONE": np.expm1,
    "FLOOR": np.floor,
    "GELU_ERF": lambda x: 0.5 * x * (1 + _erf(x * 0.7071067811865476)),
    "INVERSE": np.reciprocal,
    "IS_FINITE": np.isfinite,
    "IS_INF": np.isinf,
    "IS_NAN": np.isnan,
    "LOGARITHM": _logarithm(0.6931471805599453),
    "LOGARITHM_ONE_PLUS": np.log1p,
    "NEARBY_INT": np.rint,
    "RELU": lambda x: np.fmax(x, 0),
    "SIN": np.sin,
    "TAN": np.tan,
    "TANH": np.tanh,
    "ROUND": _round,
    "SQRT": np.sqrt,
    "SIGMOID": lambda x: np.reciprocal(1 + np.exp(-x)),
    "RSQRT": lambda x: np.reciprocal(np.sqrt(x)),
    "TRUNC": np.trunc,
    "ATAN2": np.arctan2,
    "DIVIDE": np.divide,
    "POWER": _power,
    "INV_STD_DEV_TO_VARIANCE": lambda x, y: np.reciprocal(np.square(x)) - y,
    "VARIANCE_TO_INV_STD_DEV": lambda x, y: np.reciprocal(np.sqrt(x + y)),
    "ACOS": np.arccos,
    "ACOSH": np.arccosh,
    "ASINH": np.arcsinh,
    "ATAN": np.arctan,
    "ATANH": np.arctanh,
    "COSH": np.cosh,
    "ERFC": _special("erfc", "erfc"),
    "EXPONENT2": np.exp2,
    "EXPONENT10": lambda x: np.power(x.dtype.type(10), x),
    "LGAMMA": lambda x: _lgamma(np.where(np.isinf(x), np.abs(x), x)),
    "LOGARITHM2": np.log2,
    "LOGARITHM10": _logarithm(0.3010299956639812),
    "SINH": np.sinh,
    "TGAMMA": _tgamma,
    "IEEE754MAX": _extreme(np.greater, np.bitwise_and),
    "IEEE754MIN": _extreme(np.less, np.bitwise_or),
    "GELU_TANH": _gelu_tanh,
    "SILU": lambda x: x / (1 + np.exp(-x)),
    "SOFTPLUS": lambda x: np.logaddexp(0, x),
    "COPYSIGN": np.copysign,
    "FDIM": lambda x, y: np.where((x > y) | ~_is_ordered(x, y), x - y, 0),
    "HYPOT": _hypot,
    "IEEE_REMAINDER": _ieee_remainder,
    "CMP_F": lambda x, y: np.zeros(len(x), bool),
    "CMP_NE": lambda x, y: (x < y) | (x > y),
    "CMP_O": _is_ordered,
    "CMP_U": lambda x, y: ~_is_ordered(x, y),
    "CMP_UE": lambda x, y: ~((x < y) | (x > y)),
    "CMP_UL": lambda x, y: ~(x >= y),
    "CMP_ULE": lambda x, y: ~(x > y),
    "CMP_UG": lambda x, y: ~(x <= y),
    "CMP_UGE": lambda x, y: ~(x < y),
    "CMP_T": lambda x, y: np.ones(len(x), bool),
}

ON_INTEGERS: dict[str, Arithmetic] = {
    **_ANY_TYPE,
    "BITWISE_NOT": np.invert,
    "COUNT_LEADING_ZEROS": _leading_zeros,
    "LOGICAL_NOT": np.logical_not,
    "POPCOUNT": lambda x: np.bitwise_count(_unsigned(x)),
    "SQRT": _integer_root,
    "BITWISE_AND": np.bitwise_and,
    "BITWISE_OR": np.bitwise_or,
    "BITWISE_XOR": np.bitwise_xor,
    "BITWISE_XNOR": lambda x, y: np.invert(np.bitwise_xor(x, y)),
    "DIVIDE": lambda x, y: np.floor_divide(x - np.fmod(x, y), y),
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_OR": np.logical_or,
    "POWER": lambda x, y: np.where(y >= 0, np.power(x, np.maximum(y, 0)), 0),
    "SHIFT_LEFT": np.left_shift,
    "SHIFT_RIGHT": lambda x, y: np.right_shift(_unsigned(x), _unsigned(y)),
    "SHIFT_RIGHT_SIGN_EXTEND": np.right_shift,
}
