"""In all seven formats, each reference is mpmath's result rounded once; or C's, where an input is a special value."""

import ctypes
import ctypes.util
import math

import mpmath
import numpy as np
import pytest
from mpmath import mp

from codelet_test.accuracy.space import Space
from codelet_test.ipu.forms import FORMS, CatalogueEntry
from codelet_test.numerics.formats import format_named
from codelet_test.numerics.ordinals import values_at
from codelet_test.numerics.rounding import decode, encode
from codelet_test.operations.table import operation_named
from codelet_test.poplibs.builtin import build
from codelet_test.reference.elementwise import rules_for

LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
# Mantissa bits, and the highest exponent.
FORMATS = {
    "f16": (10, 15), "f32": (23, 127), "f64": (52, 1023), "bf16": (7, 127),
    "nvtf32": (10, 127), "amdfp24": (16, 63), "pxr24": (15, 127),
}  # fmt: skip


def capped(x, bound=2000):
    """Further out every format has overflowed or saturated, and mpmath is slow."""
    return max(-bound, min(bound, x))


def power(x, y):
    if x < 0 and y % 1:
        return mp.nan
    size = y * mp.log(abs(x))
    return (abs(x) ** y if abs(size) < 2000 and abs(x) != 1 else mp.exp(capped(size))) * (-1 if x < 0 and y % 2 else 1)


IN_C = {
    **{name: getattr(mp, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan", "asinh", "acosh", "atanh")},
    **{name: getattr(mp, name) for name in ("sqrt", "log", "log10", "log1p", "atan2")},
    **{name: (lambda x, f=name: getattr(mp, f)(capped(x))) for name in ("sinh", "cosh", "tanh", "exp", "expm1")},
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    "erf": lambda x: mp.erf(capped(x, 50)),
    "erfc": lambda x: mp.erfc(capped(x, 50)),
    "log2": lambda x: mp.log(x, 2),  # mpmath has its own from 1.4 on, which sympy does not allow.
    "exp2": lambda x: power(mp.mpf(2), x),
    "exp10": lambda x: power(mp.mpf(10), x),
    "pow": power,
    "tgamma": lambda x: mp.gamma(min(x, 2000)),
    "lgamma": lambda x: mp.re(mp.loggamma(x)),
}
OTHERS = {
    "add": lambda x, y: mp.fadd(x, y, exact=True),
    "sub": lambda x, y: mp.fsub(x, y, exact=True),
    "mul": lambda x, y: x * y,
    "div": lambda x, y: x / y,
    "square": lambda x: x * x,
    "recip": lambda x: 1 / x,
    "rrt": lambda x: 1 / mp.sqrt(x),
    "slf": lambda x: 1 / (1 + mp.exp(-capped(x))),
    "gelu": lambda x: x * mp.ncdf(capped(x, 100)),
    "variance_to_inv_std_dev": lambda x, y: 1 / mp.sqrt(x + y) if x + y else mp.inf,
    "inv_std_dev_to_variance": lambda x, y: mp.fsub(1 / (x * x), y, exact=True),
}
EXACT_IN_C = ("floor", "ceil", "round", "trunc", "rint", "fabs", "fmod")


def in_c(name, numbers):
    function = getattr(LIBM, name)
    function.restype = ctypes.c_double
    return mp.mpf(value) if (value := function(*map(ctypes.c_double, numbers))) else value


def is_ordinary(number):
    return math.isfinite(number) and number != 0


def truth(name, numbers):
    """None where neither mpmath nor C defines it."""
    if name not in EXACT_IN_C and all(map(is_ordinary, numbers)):
        # Half of a tiny input can be a tie, which only a term of its square's size breaks.
        is_delicate = name in ("gelu", "atan2") and abs(numbers[0]) < 1e-15
        with mp.workprec(2400 if is_delicate else 160):
            try:
                value = (IN_C | OTHERS)[name](*map(mp.mpf, numbers))
                return mp.nan if isinstance(value, mpmath.mpc) else value
            except ValueError:
                assert "gamma" in name  # A pole.
    return None if name in OTHERS else in_c(name, numbers)


def rounded(value, mantissa_bits, highest_exponent):
    """The nearest value of the format, and how many ULP away that is."""
    if not value or not mp.isfinite(value):
        return float(value), 0
    exponent = max(mp.frexp(value)[1] - 1, 1 - highest_exponent) - mantissa_bits
    steps = mp.ldexp(value, -exponent)
    whole = mp.nint(steps, prec=0)
    if abs(mp.ldexp(whole, exponent)) >= 2 ** (highest_exponent + 1):
        return math.inf * int(mp.sign(value)), 0
    return math.copysign(math.ldexp(float(whole), exponent), mp.sign(value)), float(abs(steps - whole))


def spec_of(name, fmt):
    operation = operation_named(name)
    form = FORMS["UnaryOp1D" if operation.arity == 1 else "BinaryOp1D"]
    return build(CatalogueEntry(form.name, form, operation, fmt, fmt)).spec


def assert_agrees(name, data_type, inputs):
    fmt = format_named(data_type)
    (reference,) = rules_for(spec_of(name, fmt))
    expected = reference.expected(inputs)
    rows = zip(*(decode(fmt, values).tolist() for values in inputs), strict=True)
    found = zip(rows, decode(fmt, expected).tolist(), reference.errors(inputs, expected).tolist(), strict=True)
    for numbers, value, error in found:
        if (true := truth(name, numbers)) is not None:
            nearest, distance = rounded(true, *FORMATS[data_type])
            assert value.hex() == nearest.hex(), (data_type, [number.hex() for number in numbers])
            # C's result is itself rounded to a double.
            if data_type != "f64" or all(map(is_ordinary, numbers)):
                assert abs(error - distance) < 1e-5, (data_type, [number.hex() for number in numbers])


@pytest.mark.parametrize("name", [*IN_C, *OTHERS, *EXACT_IN_C])
def test_the_reference_is_right_on_its_hard_cases(name):
    for data_type in FORMATS:
        fmt = format_named(data_type)
        ordinals = np.array(Space(spec_of(name, fmt), 1).hard_cases())
        assert len(ordinals) > 20
        if ordinals.shape[1] == 2:  # All pairs take too long, so each format gets a different part of them.
            ordinals = np.random.default_rng(FORMATS[data_type]).permutation(ordinals)[:250]
        assert_agrees(name, data_type, [values_at(fmt, column) for column in ordinals.T])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(("log", text) for text in ("0x1.827a74p-7", "0x1.2f1fd6p+3", "0x1.bacb4ap+25", "0x1.b121a6p+76")),
        ("sin", "0x1.33333p+13"),
        ("cos", "0x1.3170fp+63"),
        ("exp2", "0x1.853a6ep-9"),
        ("atan", "0x1.1ad646p-4"),
    ],
)
def test_a_float_result_that_float64_would_round_wrongly(name, text):
    number = float.fromhex(text)
    true = truth(name, [number])
    assert float(np.float32(float(true))) != rounded(true, *FORMATS["f32"])[0]
    assert_agrees(name, "f32", [encode(format_named("f32"), np.array([number]))])


@pytest.mark.parametrize("data_type", FORMATS)
def test_a_tie_that_only_a_tiny_term_breaks(data_type):
    fmt = format_named(data_type)
    odd_subnormals = values_at(fmt, np.array([1, 3, 5, ~1, ~3]))
    assert_agrees("gelu", data_type, [odd_subnormals])
    assert_agrees("atan2", data_type, [odd_subnormals, encode(fmt, np.full(5, 2.0))])
