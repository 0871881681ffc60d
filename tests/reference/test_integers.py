"""The integer reference accepts what Python's unbounded integers give, wrapped to the type."""

import math
import operator

import numpy as np
import pytest
from helpers import EVERY_EDGE, elementwise, kinds, messages, report, run_codelet

pytestmark = pytest.mark.usefixtures("unforked")


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def functions(width):
    top = 2**width
    return {
        "ABSOLUTE": abs,
        "BITWISE_NOT": operator.invert,
        "COUNT_LEADING_ZEROS": lambda a: width - (a % top).bit_length(),
        "LOGICAL_NOT": operator.not_,
        "NEGATE": operator.neg,
        "POPCOUNT": lambda a: (a % top).bit_count(),
        "SIGNUM": lambda a: (a > 0) - (a < 0),
        "SIGNUM_NAN": lambda a: (a > 0) - (a < 0),
        "SQRT": math.isqrt,
        "SQUARE": lambda a: a * a,
        "ADD": operator.add,
        "BITWISE_AND": operator.and_,
        "BITWISE_OR": operator.or_,
        "BITWISE_XOR": operator.xor,
        "BITWISE_XNOR": lambda a, b: ~(a ^ b),
        "DIVIDE": quotient,
        "EQUAL": operator.eq,
        "GREATER_THAN_EQUAL": operator.ge,
        "GREATER_THAN": operator.gt,
        "LESS_THAN_EQUAL": operator.le,
        "LESS_THAN": operator.lt,
        "LOGICAL_AND": operator.and_,
        "LOGICAL_OR": operator.or_,
        "MAXIMUM": lambda a, b: max(a, b),
        "MAXIMUM_NAN": lambda a, b: max(a, b),
        "MINIMUM": lambda a, b: min(a, b),
        "MINIMUM_NAN": lambda a, b: min(a, b),
        "MULTIPLY": operator.mul,
        "NOT_EQUAL": operator.ne,
        "POWER": lambda a, b: a**b if b >= 0 else 0,
        "REMAINDER": lambda a, b: a - b * quotient(a, b),
        "FLOORED_REMAINDER": lambda a, b: a % b,
        "SHIFT_LEFT": operator.lshift,
        "SHIFT_RIGHT": lambda a, b: a % top >> b,
        "SHIFT_RIGHT_SIGN_EXTEND": operator.rshift,
        "SUBTRACT": operator.sub,
    }


def wrapped(numbers):
    """As 64 bits, of which a store keeps the lowest."""
    return np.array([int(number) % 2**64 for number in numbers], np.uint64)


def in_python(function, is_unary):
    if is_unary:
        return lambda a: wrapped(map(function, a.tolist()))
    return lambda a, b: wrapped(map(function, a.tolist(), b.tolist()))


WIDTHS = {"bool": 1, "short": 16, "ushort": 16, "int": 32, "uint": 32, "longlong": 64, "ulonglong": 64}


@pytest.mark.parametrize(("data_type", "width"), WIDTHS.items())
def test_every_operation(data_type, width):
    vertices = report("list", "--family", "all", "--vertex", "UnaryOp1D", "BinaryOp1D", "--data-type", data_type)
    for vertex in vertices["vertices"]:
        function = in_python(functions(width)[vertex["operation"]], vertex["vertex"] == "UnaryOp1D")
        results = run_codelet(elementwise(function, operation=vertex["operation"], data_type=data_type), *EVERY_EDGE)
        assert kinds(results) == set(), messages(results)


@pytest.mark.parametrize("target", ["bool", "char", "uchar", "short", "uint", "int", "ulonglong", "longlong"])
def test_casts_truncate_and_wrap(target):
    function = in_python(bool if target == "bool" else math.trunc, is_unary=True)
    cast = elementwise(function, cast=target, data_type=["half", "float", "schar", "ushort", "int", "uint"])
    results = run_codelet(cast, *EVERY_EDGE)
    assert kinds(results) == set(), messages(results)


def test_64_bit_values_are_compared_to_the_last_bit():
    def through_a_double(a, b):
        return np.where(np.abs(a + b) > 2**60, (a + b) | 1, a + b)

    add = elementwise(through_a_double, operation="add", data_type="longlong")
    assert kinds(run_codelet(add, *EVERY_EDGE)) == {"mismatch"}
