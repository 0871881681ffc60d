"""The other remainders, extrema and activations, and C's hypot, copysign, nextafter and fdim."""

import ctypes
import ctypes.util
import math
from fractions import Fraction

import ml_dtypes
import mpmath
import numpy as np
import pytest
from helpers import elementwise, kinds, messages, run_codelet

from codelet_test import popops, run

pytestmark = pytest.mark.usefixtures("unforked")

LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
FLOATS = ["half", "float", "double"]
EVERY_PAIR = ("--data-start", 0, "--size", 6500, "--device-type", "Cpu")
UNARY = ("gelu_tanh", "signum_nan", "silu", "softplus")
BINARY = ("copysign", "fdim", "mod", "hypot", "ieee_remainder", "max_nan", "min_nan", "nextafter")


def results_of(function, operation, data_type, *args):
    key = "expr" if "(" in operation else "operation"
    return run_codelet(elementwise(function, data_type=data_type, **{key: operation}), *EVERY_PAIR, *args)


def assert_passes(function, operation, data_type=FLOATS, *args):
    results = results_of(function, operation, data_type, *args)
    assert not kinds(results), messages(results)


def in_c(name):
    function = ctypes.CFUNCTYPE(*[ctypes.c_double] * 3)((name, LIBM))
    return lambda a, b: np.array(list(map(function, (a * 1).tolist(), (b * 1).tolist()))).astype(a.dtype)


def inner(a):
    return 0.7978845608028654 * (a + 0.044715 * a**3)


def sigmoid(a):
    return 1 / (1 + np.exp(-a))


def scaled_hypot(a, b):
    large, small = np.maximum(abs(a), abs(b)), np.minimum(abs(a), abs(b))
    result = np.where(large == 0, 0, large * np.sqrt(1 + (small / large) ** 2))
    return np.where(np.isinf(a) | np.isinf(b), np.inf, result)


def adjusted_fmod(a, b):
    rest = np.fmod(a, b)
    return np.where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)


CORRECT = [
    ("ieee_remainder", in_c("remainder")),
    ("fdim", in_c("fdim")),
    ("hypot", in_c("hypot")),
    ("hypot", scaled_hypot),
    ("copysign", lambda a, b: np.copysign(a, b)),
    ("np.remainder", lambda a, b: a % b),
    ("mod", adjusted_fmod),
    ("np.maximum", lambda a, b: np.maximum(a, b)),
    ("np.minimum", lambda a, b: np.minimum(a, b)),
    ("max_nan", lambda a, b: np.where((a > b) | (a != a), a, b)),
    ("np.sign", lambda a: np.sign(a)),
    ("np.round", lambda a: np.round(a)),
    ("gelu_tanh", lambda a: 0.5 * a * (1 + np.tanh(inner(a)))),
    ("gelu_tanh", lambda a: a * sigmoid(2 * inner(a))),
    ("silu", lambda a: a * sigmoid(a)),
    ("silu", lambda a: a * (np.exp(np.minimum(a, 0)) / (1 + np.exp(-abs(a))))),
    ("softplus", lambda a: np.maximum(a, 0) + np.log1p(np.exp(-abs(a)))),
]
FAULTY = [
    ("ieee_remainder", lambda a, b: a - b * np.rint(a / b)),
    ("mod", lambda a, b: a - b * np.floor(a / b)),
    ("mod", lambda a, b: np.fmod(np.fmod(a, b) + b, b)),
    ("fdim", lambda a, b: np.fmax(a - b, 0)),
    ("hypot", lambda a, b: np.sqrt(a * a + b * b)),
    ("copysign", lambda a, b: np.where(b < 0, -abs(a), abs(a))),
    ("nextafter", lambda a, b: np.where(a == b, b, a + np.sign(b - a) * abs(np.spacing(a)))),
    ("max_nan", lambda a, b: np.where(a > b, a, b)),
    ("min_nan", lambda a, b: np.fmin(a, b)),
    ("sign_nan", lambda a: np.where(a == 0, 0, np.copysign(1, a))),
    ("gelu_tanh", lambda a: 0.5 * a * (1 + np.tanh(0.7978845608028654 * (a + 0.044715 * a * a)))),
    ("silu", lambda a: a * np.exp(a) / (1 + np.exp(a))),
    ("silu", lambda a: np.where(a < -8, 0, a * sigmoid(a))),
    ("softplus", lambda a: np.log1p(np.exp(a))),
    ("softplus", lambda a: np.maximum(a, 0) + np.log(1 + np.exp(-abs(a)))),
]


@pytest.mark.parametrize(("operation", "kernel"), CORRECT)
def test_the_c_library_numpy_and_the_usual_formulas_pass(operation, kernel):
    assert_passes(kernel, operation)


@pytest.mark.parametrize(("operation", "kernel"), FAULTY)
@pytest.mark.parametrize("data_type", ["half", "float"])
def test_a_faulty_formula_fails(operation, kernel, data_type):
    assert kinds(results_of(kernel, operation, data_type)) == {"mismatch"}


@pytest.mark.parametrize(
    ("operation", "formula"),
    [
        ("gelu_tanh", lambda x: x / (1 + mpmath.exp(-mpmath.sqrt(8 / mpmath.pi) * (x + 44715 * x**3 / 10**6)))),
        ("silu", lambda x: x / (1 + mpmath.exp(-x))),
        ("softplus", lambda x: mpmath.log1p(mpmath.exp(x))),
    ],
)
def test_an_activation_is_that_of_mpmath(operation, formula):
    def kernel(a):
        with mpmath.workprec(120):
            return np.array([float(formula(mpmath.mpf(x))) if x or "plus" in operation else x for x in a.tolist()])

    declared = elementwise(kernel, operation=operation, data_type=FLOATS)
    results = run_codelet(declared, "--data-start", 0, "--size", 700, "--domain=-21:800", "--max-ulp", 0.501)
    assert not kinds(results), messages(results)


def test_nextafter_steps_in_the_operands_format():
    assert_passes(lambda a, b: np.where(a == b, b, np.nextafter(a, b)), "nextafter")
    for dtype in (ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fn):
        a = np.array([0, 1, -1, 1.5, 2, -2], dtype)
        for b in (np.full_like(a, 8), np.full_like(a, -8)):
            assert popops.nextafter(a, b).tolist() == np.nextafter(a, b).tolist()


def test_the_floored_remainder_of_integers_is_pythons():
    def kernel(a, b):
        return np.array([x % y for x, y in zip(a.tolist(), b.tolist(), strict=True)], a.dtype)

    assert_passes(kernel, "mod", ["int", "uint", "longlong", "ulonglong", "schar"])
    assert kinds(results_of(lambda a, b: np.fmod(a, b), "mod", "int")) == {"mismatch"}


@pytest.mark.parametrize("operation", UNARY + BINARY)
def test_the_built_in_vertex_passes_in_every_format(operation):
    formats = [*FLOATS, "bfloat16", "nvtf32", "amdfp24", "pxr24", "e4m3fn", "e5m2", "e3m4", "e4m3fnuz"]
    vertex = "UnaryOp1D" if operation in UNARY else "BinaryOp1D"
    results = list(run("--vertex", vertex, "--operation", operation, "--data-type", *formats, *EVERY_PAIR))
    assert len(results) == len(formats) and not kinds(results), messages(results)


@pytest.mark.parametrize("operation", UNARY + BINARY)
@pytest.mark.parametrize("data_type", FLOATS)
def test_as_a_step_it_passes_with_rounded_operands(operation, data_type):
    expr = f"{operation}(a * b) - b" if operation in UNARY else f"{operation}(a * 0.1, a - b) - b"
    results = list(run("--expr", expr, "--data-type", data_type, *EVERY_PAIR))
    assert not kinds(results), messages(results)


def test_a_remainder_that_is_not_rounded_passes_as_a_step():
    def kernel(a, b):
        pairs = zip(map(Fraction, a.tolist()), map(Fraction, b.tolist()), strict=True)
        return np.array([float(x % y - y) if y else math.nan for x, y in pairs])

    assert_passes(kernel, "mod(a, b) - b", "double", "--finite-only")
    wrong = results_of(lambda a, b: np.fmod(a, b) - b, "mod(a, b) - b", "double", "--finite-only")
    assert kinds(wrong) == {"mismatch"}
