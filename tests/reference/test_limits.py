"""The limits in ULP: the last value inside one passes, and the first past it fails."""

import math

import numpy as np
import pytest
from helpers import EVERY_EDGE, elementwise, kinds, messages, run_codelet, shared_table

from codelet_test.numerics.formats import format_named
from codelet_test.operations.table import operation_named

pytestmark = pytest.mark.usefixtures("unforked")

SIZE = 200
DIGITS = {"half": 11, "float": 24, "bf16": 8, "nvtf32": 11, "amdfp24": 17, "pxr24": 16}
INEXACT = {
    **{name: getattr(math, name) for name in ("asin", "cbrt", "cos", "erf", "exp", "expm1", "log1p")},
    **{name: getattr(math, name) for name in ("sin", "tan", "tanh", "atan2", "pow", "log")},
    "rsqrt": lambda x: x**-0.5,
    **{name: getattr(math, name) for name in ("acos", "atan", "asinh", "atanh", "sinh", "cosh", "erfc")},
    **{name: getattr(math, name) for name in ("exp2", "log2", "log10", "lgamma")},
    "exp10": lambda x: 10**x,
    "tgamma": math.gamma,
}
EXACT = {"div": lambda a, b: a / b, "recip": lambda a: 1 / a, "sqrt": math.sqrt, "mul": lambda a, b: a * b}


def off_by(name, data_type, place):
    """Runs a codelet whose values are `place` of the exact ones, both in ULP from zero."""

    def rows(*inputs):
        exact = np.array(list(map((INEXACT | EXACT)[name], *(values.tolist() for values in inputs))))
        ulp = np.copysign(2.0 ** (np.frexp(exact)[1] - DIGITS[data_type]), exact)
        return place(exact / ulp) * ulp

    function = (lambda a, b: rows(a, b)) if name in ("atan2", "pow", "div", "mul") else (lambda a: rows(a))
    declared = elementwise(function, operation=name, data_type=data_type)
    return run_codelet(declared, "--size", SIZE, "--domain", "0.3:0.9")


def assert_limit(name, data_type, limit):
    inside = off_by(name, data_type, lambda exact: np.ceil(exact - limit + 1e-6))
    assert kinds(inside) == set(), messages(inside)
    past = off_by(name, data_type, lambda exact: np.floor(exact - limit - 1e-6))
    assert messages(past).endswith(f"Failed: mismatch on {SIZE} value(s)")


@pytest.mark.parametrize(("data_type", "column"), [("half", "f16"), ("float", "f32")])
@pytest.mark.parametrize("name", [name for name in INEXACT if name != "lgamma"])
def test_inexact_operations_have_the_limits_of_opencl(name, data_type, column):
    (row,) = [row for row in shared_table("ulp-limits.tsv") if row["function"] == name]
    assert_limit(name, data_type, float(row[column]))


def test_every_limit_is_that_of_opencl_unless_the_operation_is_exact():
    rows = shared_table("ulp-limits.tsv")
    assert {row["function"] for row in rows} >= set(INEXACT) - {"lgamma"}
    for row in rows:
        operation = operation_named(row["function"])
        name, ours = operation.name, [operation.ulp_limit(format_named(column)) for column in ("f16", "f32", "f64")]
        if float(row["f64"]) <= 0.5:
            assert ours == [None] * 3, name
        elif name != "LGAMMA":
            assert ours == [float(row[column]) for column in ("f16", "f32", "f64")], name


@pytest.mark.parametrize("data_type", DIGITS)
def test_formats_narrower_than_float_have_the_limits_of_half(data_type):
    assert_limit("exp", data_type, 3 if data_type == "float" else 2)


@pytest.mark.parametrize(("data_type", "limit"), [("half", 4), ("float", 16)])
def test_lgamma_has_the_limit_of_tgamma_above_zero(data_type, limit):
    assert_limit("lgamma", data_type, limit)


@pytest.mark.parametrize(("error", "expected"), [(1e-6, set()), (4e-6, {"mismatch"})])
def test_lgamma_may_cancel_at_its_negative_zeros_but_only_so_far(error, expected):
    def shifted(a):
        return np.array([math.lgamma(x) + error for x in a.tolist()])

    declared = elementwise(shifted, operation="lgamma", data_type="float")
    assert kinds(run_codelet(declared, "--size", SIZE, "--domain=-2.4571:-2.457")) == expected


@pytest.mark.parametrize("data_type", ["half", "float"])
@pytest.mark.parametrize("name", EXACT)
def test_exact_operations_allow_no_error_but_the_rounding(name, data_type):
    assert kinds(off_by(name, data_type, np.rint)) == set()
    assert kinds(off_by(name, data_type, np.floor)) == {"mismatch"}


@pytest.mark.parametrize(
    ("operation", "function"),
    [
        ("gelu_erf", lambda x: x / 2 * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))),
        ("sigmoid", lambda x: np.float32(1.00001) / (1 + np.exp(-x))),
        ("inv_std_dev_to_variance", lambda a, b: np.float32(1.00001) / (a * a) - b),
        ("variance_to_inv_std_dev", lambda a, b: np.float32(1.00001) / np.sqrt(a + b)),
    ],
)
def test_the_allowance_of_a_composite_operation_hides_no_small_error(operation, function):
    declared = elementwise(function, operation=operation, data_type="float")
    assert kinds(run_codelet(declared, *EVERY_EDGE, "--domain", "0.5:4")) == {"mismatch"}
