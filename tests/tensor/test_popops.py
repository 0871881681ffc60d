"""The Python API on arrays, against NumPy."""

import random
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

from codelet_test import UsageError, popops
from codelet_test.operations.table import OPERATIONS
from codelet_test.tensor import choice

GENERATOR = np.random.default_rng(1)
NAMES = {"select": lambda x, y, c: np.where(c, x, y), "max": np.maximum, "min": np.minimum, "abs": np.abs}


def values(shape, dtype=np.float32):
    return np.asarray(GENERATOR.normal(0, 4, shape)).astype(dtype)


def expression(generator, depth):
    """Of exactly defined operations, so that NumPy's result is the only right one."""
    if not depth:
        return generator.choice("abc")
    x, y = (expression(generator, generator.randrange(depth)) for _ in range(2))
    number = generator.choice([1, 2, 3, "(2 * 3)"])
    forms = [f"({x} {sign} {y})" for sign in "+-*"] + [f"({x} * {number})", f"({number} - {x})", f"(-{x})"]
    return generator.choice([*forms, f"abs({x})", f"max({x}, {y})", f"select({x}, {y}, a < b)"])


@pytest.mark.parametrize("seed", range(12))
def test_random_expressions_agree_with_numpy_under_every_option(seed):
    generator = random.Random(seed)
    dtype = generator.choice([np.float16, np.float32, np.int32])
    shape = [generator.choice([1, 3, 4, 8]) for _ in range(3)]
    operands = [values([generator.choice([n, n, 1]) for n in shape][generator.randrange(3) :], dtype) for _ in "abc"]
    text = f"{expression(generator, 3)} + a - b * c"
    expected = eval(text, NAMES | dict(zip("abc", operands, strict=True)))
    for options in ({}, {"enable_optimisations": False}, {"enable_expression_optimisations": False}):
        result = popops.map(text, *operands, tiles=generator.randint(1, 5), **options)
        np.testing.assert_array_equal(result, expected, strict=True)
    # A fused codelet may keep its intermediate values wider.
    tolerance = 0.01 * np.abs(expected).max() + 0.5 if dtype == np.float16 else 1e-3
    np.testing.assert_allclose(popops.map(text, *operands, fuse=True), expected, atol=tolerance)


def test_the_three_forms():
    a, b, out = values((5, 8)), values(8), np.zeros((8, 5), np.float32).T
    expected = a - b
    np.testing.assert_array_equal(popops.subtract(a, b), expected)
    popops.sub_with_output(a, b, out)
    np.testing.assert_array_equal(out, expected)
    popops.map_with_output("_2 - _1", a, b, out=out)
    np.testing.assert_array_equal(out, -expected)
    popops.subtract_in_place(a, b)
    popops.map_in_place("2 * a", a)
    np.testing.assert_array_equal(a, 2 * expected)


def test_every_operation_is_there_by_name():
    for operation in OPERATIONS.values():
        if operation.name != "CAST":
            dtype = {"half": np.float16, "int": np.int32, "bool": bool}[operation.types.split()[0]]
            operands = [np.ones(3, dtype)] * min(operation.arity, 2) + [True] * (operation.arity == 3)
            result = getattr(popops, operation.name.lower())(*operands)
            assert (result.shape, result.dtype) == ((3,), bool if operation.gives_bool else dtype)


def test_constants_scalars_empty_arrays_and_other_types():
    a = values(9, np.float16)
    np.testing.assert_array_equal(popops.div(1, a), 1 / a, strict=True)
    np.testing.assert_array_equal(popops.clamp(a, -1, 1), a.clip(-1, 1))
    np.testing.assert_array_equal(popops.select(1, 2, a > 0), np.where(a > 0, 1, 2))
    np.testing.assert_array_equal(popops.neg(a.astype(">f2")[::-1]), -a[::-1])
    np.testing.assert_array_equal(popops.cast(a, ml_dtypes.bfloat16), a.astype(np.float32).astype(ml_dtypes.bfloat16))
    assert popops.add(np.float32(1), 2) == 3
    assert popops.add(np.zeros((0, 9), np.float16), a).shape == (0, 9)


def test_variance_conversions_between_half_and_float():
    variance = np.abs(values(50)) + 0.5
    inverse = popops.variance_to_inv_std_dev(variance, 0.25, np.float16)
    assert inverse.dtype == np.float16
    np.testing.assert_allclose(inverse, 1 / np.sqrt(variance + 0.25), rtol=1e-3)
    back = popops.inv_std_dev_to_variance(inverse, 0.25, np.float32)
    assert back.dtype == np.float32
    np.testing.assert_allclose(back, variance, rtol=4e-3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda a: popops.add(a, a.astype(np.float16)), "can't mix"),
        (lambda a: popops.add(a, a[:3]), "do not broadcast"),
        (lambda a: popops.add_in_place(2.0, a), "not a constant"),
        (lambda a: popops.add_in_place(a, np.ones((2, 4), np.float32)), "the result is float {2,4}"),
        (lambda a: popops.less_in_place(a, a), "the result is bool"),
        (lambda a: popops.add(a.astype(np.uint8), 300), "300"),
        (lambda a: popops.map("a + b", a), "2 operand"),
        (lambda a: popops.add(a, a, tiles=0), "tiles=0"),
        (lambda a: popops.cast(a, "nonsense"), "no NumPy type"),
        (lambda a: popops.add(a, 1j), "can't hold complex128"),
    ],
)
def test_bad_calls_change_nothing(call, cause):
    a = np.arange(4, dtype=np.float32)
    with pytest.raises(UsageError) as raised:
        call(a)
    assert cause in str(raised.value) and a.tolist() == [0, 1, 2, 3]


def test_a_failed_check_raises(monkeypatch):
    launches = choice.VertexSelector.launches

    def swapped(selector, regions):
        return launches(replace(selector, operands=selector.operands[::-1]), regions)

    monkeypatch.setattr(choice.VertexSelector, "launches", swapped)
    with pytest.raises(popops.CheckError, match="mismatch"):
        popops.subtract(1, values(40))
