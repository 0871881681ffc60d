"""Zeros, NaNs, infinities and subnormals."""

import numpy as np
import pytest
from helpers import EVERY_EDGE, elementwise, kinds, messages, run_codelet

pytestmark = pytest.mark.usefixtures("unforked")

TINY = np.finfo(np.float32).smallest_normal


def passes(operation, function, *args):
    found = kinds(run_codelet(elementwise(function, operation=operation, data_type="float"), *EVERY_EDGE, *args))
    assert found <= {"mismatch"}
    return not found


def flushed(x):
    return np.where(np.abs(x) < TINY, np.copysign(np.float32(0), x), x)


@pytest.mark.parametrize("flags", [(), ("--max-ulp", 1000)])
@pytest.mark.parametrize(
    ("operation", "function"),
    [
        pytest.param("negate", lambda a: 0 - a, id="zero's sign in negate"),
        pytest.param("absolute", lambda a: np.where(a < 0, -a, a), id="zero's sign in absolute"),
        pytest.param("ceil", lambda a: np.ceil(a) + 0, id="zero's sign in ceil"),
        pytest.param("sin", lambda a: np.sin(a) + 0, id="zero's sign in sin"),
        pytest.param("sqrt", lambda a: np.sqrt(np.where(a < 0, 0, a)), id="NaN lost"),
        pytest.param("add", lambda a, b: np.where(np.isinf(a), np.nan, a + b), id="NaN invented"),
        pytest.param("add", lambda a, b: np.nan_to_num(a + b, nan=np.nan), id="infinity lost"),
        pytest.param("negate", lambda a: np.where(a == 1, -np.inf, -a), id="infinity invented"),
        pytest.param("maximum", lambda a, b: np.maximum(a, b), id="NaN not ignored"),
    ],
)
def test_special_values_must_be_right_whatever_the_limit(operation, function, flags):
    assert not passes(operation, function, *flags)


@pytest.mark.parametrize("nan", [0x7FC00000, 0xFFC00001, 0x7F800001])
def test_any_nan_is_as_good_as_any_other(nan):
    assert passes("add", lambda a, b: np.where(np.isnan(a + b), np.uint32(nan).view(np.float32), a + b))


@pytest.mark.parametrize(("operation", "function"), [("maximum", np.fmax), ("minimum", np.fmin)])
def test_either_zero_may_be_the_larger_but_only_if_both_are_there(operation, function):
    assert passes(operation, lambda a, b: np.where(a == b, a, function(a, b)))
    assert passes(operation, lambda a, b: np.where(a == b, b, function(a, b)))
    assert not passes(operation, lambda a, b: function(a, b) + 0)


def test_max_ulp_loosens_an_exact_operation():
    def three_off(a):
        return np.where(a == 1.5, -1.5 - 3 * 2.0**-23, -a)

    assert not passes("negate", three_off)
    assert not passes("negate", three_off, "--max-ulp", 2.9)
    assert passes("negate", three_off, "--max-ulp", 3)


def test_max_ulp_tightens_an_inexact_operation():
    def one_off(a):
        return np.where(a == 0, 1 + 2.0**-23, np.exp(a.astype(float)))

    assert passes("exp", one_off)
    assert not passes("exp", one_off, "--max-ulp", 0.9)


@pytest.mark.parametrize(
    "function",
    [lambda a, b: flushed(a) * flushed(b), lambda a, b: flushed(a * b), lambda a, b: flushed(flushed(a) * flushed(b))],
    ids=["inputs", "results", "both"],
)
def test_flushing_passes_only_if_it_is_declared(function):
    assert not passes("multiply", function)
    assert passes("multiply", function, "--flush-subnormals")


def test_flush_subnormals_neither_demands_flushing_nor_excuses_more():
    assert passes("multiply", lambda a, b: a * b, "--flush-subnormals")
    assert not passes("negate", lambda a: np.where(np.abs(a) <= TINY, -a * 0, -a), "--flush-subnormals")


def test_a_contract_excuses_the_inputs_that_it_names():
    assert passes("maximum", lambda a, b: np.maximum(a, b), "--finite-only")
    assert passes("absolute", lambda a: a, "--domain", "1e-30:inf")
    assert not passes("absolute", lambda a: a, "--domain", "-1e-30:inf")


def test_a_mismatch_gives_place_inputs_both_values_distance_and_worker():
    def one_wrong(a, b):
        return a + b + (a == 103)

    wrong = elementwise(one_wrong, operation="add", data_type="half")
    first, last = messages(run_codelet(wrong, "--size", "[2,3]", "--random-seed", 0)).splitlines()
    assert first.startswith(
        "out[1][1] : 103 (0x5670) ADD 258 (0x5c08)  =>  expected:361 (0x5da4);  actual:362 (0x5da8)"
    )
    assert "4 ULP" in first and "worker 0" in first
    assert last == "Failed: mismatch on 1 value(s)"


@pytest.mark.parametrize(("keeps_negative_zero", "expected"), [(True, set()), (False, {"mismatch"})])
def test_flushing_excuses_the_sign_of_a_subnormal_but_not_of_a_zero(keeps_negative_zero, expected):
    def flushing(a):
        is_small = np.abs(a) < np.finfo(a.dtype).tiny
        return np.where(is_small & (a != 0) if keeps_negative_zero else is_small, np.float32(0), -a)

    declared = elementwise(flushing, operation="neg", data_type="float")
    assert kinds(run_codelet(declared, *EVERY_EDGE, "--flush-subnormals")) == expected
