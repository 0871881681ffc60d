"""The functions of NVIDIA's libdevice, in float64. Those with a rounding mode other than to nearest are left out."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from codelet_test.numerics.formats import Array

_AS_IN_NUMPY = "abs fabs floor ceil trunc rint sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh"
_AS_IN_NUMPY += " hypot fmod copysign ldexp fmax fmin isnan isinf signbit"
_AS_IN_SCIPY = "erf erfc erfcx erfinv erfcinv exp10 j0 j1 y0 y1"


def function_named(symbol: str) -> Callable[..., Array]:
    """Takes a symbol such as `__nv_tanhf`, whose last letter may say the type. Raises KeyError if it is not there."""
    name, functions = symbol.removeprefix("__nv_").removeprefix("fast_").removesuffix("_rn"), _functions()
    return functions.get(name) or functions.get(name.removesuffix("f")) or functions[name.removesuffix("d")]


def _round_away(x: Array) -> Array:
    return np.where(np.abs(x - np.trunc(x)) == 0.5, np.trunc(x) + np.sign(x), np.rint(x))


def fused(x: Array, y: Array, z: Array, is_double: bool) -> Array:
    """Returns x * y + z. For a narrower type it is rounded to odd, so that rounding it again does no harm."""
    if is_double:
        import gmpy2

        with gmpy2.context(gmpy2.ieee(64)):
            return np.vectorize(lambda *each: float(gmpy2.fma(*map(gmpy2.mpfr, each))), otypes=[float])(x, y, z)
    product = x * y
    total = product + z
    lost = (product - (total - (total - product))) + (z - (total - product))
    is_even = (total.view(np.uint64) & 1 == 0) & (lost != 0) & np.isfinite(total)
    return np.where(is_even, np.nextafter(total, np.copysign(np.inf, lost)), total)


def _as_bits(source: type[Any], target: type[Any]) -> Callable[[Array], Array]:
    return lambda x: x.astype(source).view(target)


@cache
def _functions() -> dict[str, Callable[..., Array]]:
    from scipy import special

    arcs = {
        name: getattr(np, f"arc{name[1:]}") for name in ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh")
    }
    operations: dict[str, Callable[..., Array]] = {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "div": np.divide,
        "sqrt": np.sqrt,
    }
    operations |= {"rcp": np.reciprocal, "rsqrt": lambda x: 1 / np.sqrt(x)}
    return {
        **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
        **{name: getattr(special, name) for name in _AS_IN_SCIPY.split()},
        **arcs,
        **{prefix + name: function for prefix in "fd" for name, function in operations.items()},
        "llabs": np.abs,
        "rsqrt": operations["rsqrt"],
        "rcbrt": lambda x: 1 / np.cbrt(x),
        "rhypot": lambda x, y: 1 / np.hypot(x, y),
        "fdivide": np.divide,
        "fma": partial(fused, is_double=True),
        "fmaf": partial(fused, is_double=False),
        "pow": np.power,
        "powi": np.power,
        "scalbn": np.ldexp,
        "nearbyint": np.rint,
        "llrint": np.rint,
        "float2int": np.rint,
        "float2ll": np.rint,
        "round": _round_away,
        "llround": _round_away,
        "finite": np.isfinite,
        "isfinite": np.isfinite,
        "fdim": lambda x, y: np.where(x <= y, 0, x - y),
        "saturate": lambda x: np.fmin(np.fmax(x, 0), 1),
        "lgamma": lambda x: np.where(np.isinf(x), np.inf, special.gammaln(x)),
        "tgamma": special.gamma,
        "normcdf": special.ndtr,
        "normcdfinv": special.ndtri,
        "cyl_bessel_i0": special.i0,
        "cyl_bessel_i1": special.i1,
        "popc": lambda x: np.bitwise_count(x.view(np.uint32)),
        "popcll": lambda x: np.bitwise_count(x.view(np.uint64)),
        "clz": lambda x: 32 - np.frexp(x.view(np.uint32))[1],
        "int_as_float": _as_bits(np.int32, np.float32),
        "uint_as_float": _as_bits(np.uint32, np.float32),
        "float_as_int": _as_bits(np.float32, np.int32),
        "float_as_uint": _as_bits(np.float32, np.uint32),
    }
