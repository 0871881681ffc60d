"""The float reference against mpmath, and against the C library for zeros, infinities and NaNs."""

import ctypes
import ctypes.util
import math

import mpmath
import numpy as np
import pytest
from helpers import elementwise, kinds, messages, run_codelet

LIBM = ctypes.CDLL(ctypes.util.find_library("m"))

IN_MPMATH = {
    "asin": mpmath.asin,
    "cbrt": lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
    "cos": mpmath.cos,
    "erf": mpmath.erf,
    "exp": mpmath.exp,
    "expm1": mpmath.expm1,
    "log": mpmath.log,
    "log1p": mpmath.log1p,
    "sin": mpmath.sin,
    "sqrt": mpmath.sqrt,
    "tan": mpmath.tan,
    "tanh": mpmath.tanh,
    "atan2": mpmath.atan2,
    "pow": mpmath.power,
}
BINARY = ("atan2", "pow", "fmod", "fmax", "fmin")


def in_c(name, *numbers):
    function = getattr(LIBM, name)
    function.restype = ctypes.c_double
    return function(*map(ctypes.c_double, numbers))


def precisely(function, *numbers):
    with mpmath.workprec(90):
        value = function(*map(mpmath.mpf, numbers))
    return math.nan if isinstance(value, mpmath.mpc) else float(value)


def assert_accepted(function, operation, is_binary, *args):
    def rows(*inputs):
        return np.array(list(map(function, *(values.tolist() for values in inputs))))

    signature = (lambda a, b: rows(a, b)) if is_binary else (lambda a: rows(a))
    declared = elementwise(signature, operation=operation, data_type=["half", "float"])
    results = run_codelet(declared, "--data-start", 0, "--size", 3000 if is_binary else 600, *args)
    assert kinds(results) == set(), messages(results)


@pytest.mark.parametrize("name", IN_MPMATH)
def test_a_correctly_rounded_function_is_within_half_an_ulp(name):
    def function(*numbers):
        is_ordinary = all(math.isfinite(number) and number for number in numbers)
        return precisely(IN_MPMATH[name], *numbers) if is_ordinary else in_c(name, *numbers)

    assert_accepted(function, name, name in BINARY, "--max-ulp", 0.501)


@pytest.mark.parametrize("name", ["ceil", "floor", "round", "trunc", "rint", "fabs", "fmod", "fmax", "fmin"])
def test_exact_functions_are_those_of_c(name):
    assert_accepted(lambda *numbers: in_c(name, *numbers), name, name in BINARY)


@pytest.mark.parametrize(
    ("operation", "formula", "domain"),
    [
        ("rsqrt", lambda x: 1 / mpmath.sqrt(x), "1e-45:3e38"),
        ("inverse", lambda x: 1 / x, "-3e38:-1e-45"),
        ("sigmoid", lambda x: 1 / (1 + mpmath.exp(-x)), "-200:200"),
        ("gelu_erf", lambda x: x * mpmath.ncdf(x), "-30:30"),
    ],
)
def test_composite_functions_follow_their_formulas(operation, formula, domain):
    assert_accepted(lambda x: precisely(formula, x), operation, False, "--domain", domain, "--max-ulp", 0.501)


@pytest.mark.parametrize(
    ("operation", "formula"),
    [("inv_std_dev_to_variance", lambda a, b: 1 / a**2 - b), ("variance_to_inv_std_dev", lambda a, b: (a + b) ** -0.5)],
)
def test_variance_conversions_follow_their_formulas(operation, formula):
    assert_accepted(lambda a, b: precisely(formula, a, b), operation, True, "--domain", "0.001:1000")


def test_relu_and_signum_of_nan_are_zero():
    assert_accepted(lambda x: x if x > 0 else 0.0, "relu", False)
    assert_accepted(lambda x: float((x > 0) - (x < 0)), "signum", False)
