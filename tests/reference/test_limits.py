"""The limits in ULP: the last value inside one passes, and the first past it fails."""

import math

import numpy as np
import pytest
from helpers import EVERY_EDGE, elementwise, kinds, messages, run_codelet, shared_table

SIZE = 200
DIGITS = {"half": 11, "float": 24}
INEXACT = {
    **{name: getattr(math, name) for name in ("asin", "cbrt", "cos", "erf", "exp", "expm1", "log1p")},
    **{name: getattr(math, name) for name in ("sin", "tan", "tanh", "atan2", "pow", "log")},
    "rsqrt": lambda x: x**-0.5,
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
@pytest.mark.parametrize("name", INEXACT)
def test_inexact_operations_have_the_limits_of_opencl(name, data_type, column):
    (row,) = [row for row in shared_table("ulp-limits.tsv") if row["function"] == name]
    assert_limit(name, data_type, float(row[column]))


@pytest.mark.parametrize(("data_type", "limit"), [("half", 2), ("float", 3)])
def test_the_limit_depends_on_the_type(data_type, limit):
    assert_limit("exp", data_type, limit)


@pytest.mark.parametrize("data_type", DIGITS)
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
