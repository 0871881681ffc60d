"""PopLibs' and Thorin's names, and the constants, options and reductions of `popops`, against NumPy."""

import itertools
import math

import numpy as np
import pytest
from helpers import cli

from codelet_test import UsageError, popops
from codelet_test.tensor import arrays

X = np.array([0.25, 0.5, 0.75, 0.125], np.float32)
Y = np.array([0.5, 0.5, 0.25, 3], np.float32)
HALVES = X.astype(np.float16)
INTS, COUNTS = np.array([-9, 7, 64, 1], np.int32), np.array([2, 1, 5, 31], np.int32)
P, Q = np.array([True, True, False, False]), np.array([True, False, True, False])
CUBE = np.random.default_rng(1).integers(1, 3, (3, 4, 5))
ERF = np.vectorize(math.erf)

POPLIBS = {
    "abs": np.abs(X), "asin": np.arcsin(X), "cbrt": np.cbrt(X), "ceil": np.ceil(X), "cos": np.cos(X), "erf": ERF(X),
    "exp": np.exp(X), "exp2": np.exp2(X), "expm1": np.expm1(X), "floor": np.floor(X), "inv": 1 / X, "log": np.log(X),
    "geluErf": X / 2 * (1 + ERF(X / np.sqrt(2))), "isFinite": np.isfinite(X), "isNaN": np.isnan(X), "neg": -X,
    "log1p": np.log1p(X), "nearbyint": np.rint(X), "round": np.floor(X + 0.5), "rsqrt": X**-0.5, "sin": np.sin(X),
    "sigmoid": 1 / (1 + np.exp(-X)), "signum": np.sign(X), "sqrt": np.sqrt(X), "square": X * X, "tan": np.tan(X),
    "tanh": np.tanh(X),
}  # fmt: skip
OF_TWO_FLOATS = {
    "add": X + Y, "atan2": np.arctan2(X, Y), "div": X / Y, "eq": X == Y, "gt": X > Y, "gteq": X >= Y, "lt": X < Y,
    "lteq": X <= Y, "neq": X != Y, "max": np.fmax(X, Y), "min": np.fmin(X, Y), "mul": X * Y, "pow": X**Y,
    "rem": np.fmod(X, Y), "sub": X - Y, "invStdDevToVariance": X**-2 - Y, "varianceToInvStdDev": (X + Y) ** -0.5,
}  # fmt: skip
OF_TWO_INTS = {
    "bitwiseAnd": INTS & COUNTS, "bitwiseOr": INTS | COUNTS, "bitwiseXor": INTS ^ COUNTS, "shiftLeft": INTS << COUNTS,
    "bitwiseXnor": ~(INTS ^ COUNTS), "shiftRight": INTS.view(np.uint32) >> COUNTS,
    "shiftRightSignExtend": INTS >> COUNTS,
}  # fmt: skip
CALLS = [
    *((name, [X], expected) for name, expected in POPLIBS.items()),
    *((name, [X, Y], expected) for name, expected in OF_TWO_FLOATS.items()),
    *((name, [INTS, COUNTS], expected) for name, expected in OF_TWO_INTS.items()),
    ("bitwiseNot", [INTS], ~INTS),
    ("countLeadingZeros", [COUNTS], np.array([30, 31, 29, 27])),
    ("popcount", [COUNTS], np.array([1, 1, 2, 5])),
    ("logicalAnd", [P, Q], P & Q),
    ("logicalOr", [P, Q], P | Q),
    ("logicalNot", [P], ~P),
    ("select", [X, Y, Q], np.where(Q, X, Y)),
    ("clamp", [Y, X, X * 2], Y.clip(X, X * 2)),
]


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(("name", "operands", "expected"), CALLS, ids=[call[0] for call in CALLS])
def test_each_of_poplibs_functions_in_each_form(name, operands, expected):
    result = getattr(popops, name)(*operands)
    np.testing.assert_allclose(result.astype(float), expected.astype(float), rtol=1e-6)
    same(popops.map(name, *operands), result)
    same(popops.map(getattr(popops, name), *operands), result)
    same(popops.map(f"{name}({', '.join('abc'[: len(operands)])})", *operands), result)
    out = np.zeros_like(result)
    getattr(popops, f"{name}WithOutput")(*operands, out)
    same(out, result)
    if result.dtype == operands[0].dtype:
        first = operands[0].copy()
        getattr(popops, f"{name}InPlace")(first, *operands[1:])
        same(first, result)


@pytest.mark.parametrize(
    ("word", "name"),
    [
        ("gteq", "GREATER_THAN_EQUAL"),
        ("lteq", "LESS_THAN_EQUAL"),
        ("neq", "NOT_EQUAL"),
        ("geluErf", "GELU_ERF"),
        ("shiftRightSignExtend", "SHIFT_RIGHT_SIGN_EXTEND"),
        ("%math.extrema.IM", "IEEE754MAX"),
        ("cmp.UGLe", "NOT_EQUAL"),
        ("tri.AHff", "ASINH"),
    ],
)
def test_the_command_reads_them(word, name):
    for flag in ("--operation", "--vertex"):
        outcome = cli("list", flag, word)
        assert (outcome.code, outcome.out) == (0, cli("list", flag, name).out)


def test_thorins_letters_are_bits():
    x, y = np.array([np.nan, 2, 1, 1], np.float32), np.array([1, 1, 2, 1], np.float32)
    for letters in itertools.product("uU", "gG", "lL", "eE"):
        assert popops.map(f"cmp.{''.join(letters)}(a, b)", x, y).tolist() == [each.isupper() for each in letters]
    for letters, function in {"im": np.fmin, "iM": np.fmax, "Im": np.minimum, "IM": np.maximum}.items():
        same(popops.map(f"extrema.{letters}", x, y), function(x, y))
    functions = {"exp.lbb": np.exp, "exp.lbB": np.exp2, "exp.lBb": lambda x: 10**x}
    functions |= {"exp.Lbb": np.log, "exp.LbB": np.log2, "exp.LBb": np.log10}
    bits = itertools.product({"a": "", "A": "arc"}.items(), {"h": "", "H": "h"}.items())
    for (a, arc), (h, hyperbolic) in bits:
        for ff, name in {"ff": "sin", "fF": "cos", "Ff": "tan"}.items():
            functions[f"tri.{a}{h}{ff}"] = getattr(np, arc + name + hyperbolic)
    for word, function in functions.items():
        with np.errstate(invalid="ignore"):
            np.testing.assert_allclose(popops.map(word, Y), function(Y), rtol=1e-6)
    assert cli("list", "--operation", "tri.ahFF").code == 2


def test_poplibs_expression_classes():
    text = "Select(Mul(_1, Const(2)), Cast(ConstHalf(0.5), FLOAT), And(Gte(_1, _2), Or(Lte(_1, _2), Not(IsNaN(_1)))))"
    same(popops.map(text, X, Y), np.where(X >= Y, X * 2, np.float32(0.5)))
    same(popops.map("ShrSE(_1, _2)", INTS, COUNTS), INTS >> COUNTS)


@pytest.mark.parametrize("number", [np.float32(1.5), np.float64(1.5), np.array(1.5), np.int64(3), np.uint8(3)])
def test_numpys_single_values_are_constants(number):
    half = np.float16(number)
    same(popops.add(HALVES, number), HALVES + half)
    same(popops.sub(number, HALVES), half - HALVES)
    same(popops.select(number, HALVES, Q), np.where(Q, half, HALVES))
    same(popops.map("a - b * c", number, HALVES, 2), half - HALVES * 2)
    same(popops.map("b if a else c", Q, HALVES, number), np.where(Q, HALVES, half))


def test_a_constant_is_rounded_unless_the_expression_takes_its_own_type():
    same(popops.add(X, np.sqrt(2)), X + np.float32(np.sqrt(2)))
    same(popops.map("float(a) * b", HALVES, np.float32(1e6)), X * 1e6)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda a: popops.div(a, 0), "a = -9, b = 0, at out[0]: an integer can't be divided by zero"),
        (lambda a: popops.remInPlace(a, a - 64), "a = 64, b = 0, at out[2]"),
        (lambda a: popops.div(np.int32(-(2**31)), -a), "b = -1, at out[3]"),
        (lambda a: popops.shiftLeft(a, 32), "shift count"),
        (lambda a: popops.shiftRight(1, a), "b = -9"),
        (lambda a: popops.sqrt(a), "no square root"),
        (lambda a: popops.cast(X * 1e10, np.int32), "must lie in its range"),
        (lambda a: popops.mapInPlace("a + 1 / (a - 7)", a, fuse=True), "a = 7, at out[1]"),
        (lambda a: popops.map("a + 1 / 0", a), "divided by zero"),
        (lambda a: popops.add(a, np.float32(2.5)), "2.5 does not fit int"),
        (lambda a: popops.add(a, a, forceGenerateCodlet=True), "did you mean forceGenerateCodelet?"),
        (lambda a: popops.add(a, a, options={"accumType.inVertex": "float"}), "unknown option"),
        (lambda a: popops.add(a, a, options={"forceGenerateCodelet": "maybe"}), "'true' or 'false'"),
        (lambda a: popops.add(a, a, fuse=True, forceGenerateCodelet="false"), "two values"),
        (lambda a: popops.add(a, a, options="fuse"), "no mapping"),
        (lambda a: popops.add(a, a, dtype=np.int64), "no destination type"),
        (lambda a: popops.map("addd", a, a), "unknown operation 'addd'"),
        (lambda a: popops.map(np.add, a, a), "can't be mapped"),
        (lambda a: popops.map("ADD", a), "2 operand"),
        (lambda a: popops.reduce(a, [1]), "no dimension"),
        (lambda a: popops.reduce(a, [0, -1]), "twice"),
        (lambda a: popops.reduce(a, "add"), "not whole numbers"),
        (lambda a: popops.reduce(a, [0], "max", scale=2), "no scale"),
        (lambda a: popops.reduceWithOutput(a, a, [0]), "the result is int {}"),
    ],
)
def test_bad_calls_are_refused_and_change_nothing(call, cause):
    a = INTS.copy()
    with pytest.raises(UsageError) as raised:
        call(a)
    assert cause in str(raised.value)
    same(a, INTS)


def test_a_guarded_step_and_a_float_division_are_defined():
    assert popops.map("a / b if b != 0 else 0", INTS, COUNTS - 1).tolist() == [-9, 0, 16, 0]
    assert np.isposinf(popops.div(X, 0)).all()


@pytest.mark.parametrize(
    ("options", "field", "expected"),
    [
        ({"forceGenerateCodelet": "true"}, "fuses", True),
        ({"forceGenerateCodelet": "false"}, "fuses", False),
        ({"enableGenerateCodelet": "true"}, "fuses", True),
        ({"enableGenerateCodelet": False, "forceGenerateCodelet": True}, "fuses", False),
        ({"enableVectorBroadcastOptimisations": "false"}, "uses_broadcast_vertices", False),
        ({"enableExpressionOptimizations": "false"}, "simplifies", False),
    ],
)
def test_poplibs_options_choose_the_lowering(monkeypatch, options, field, expected):
    seen, lower = [], arrays.lower
    monkeypatch.setattr(arrays, "lower", lambda *arguments: seen.append(arguments[-1]) or lower(*arguments))
    same(popops.map("a * b + 1", X, Y, **options), X * Y + 1)
    same(popops.map("a * b + 1", X, Y, options=options), X * Y + 1)
    assert [getattr(strategy, field) for strategy in seen] == [expected, expected]


def test_the_destination_type_in_every_form():
    expected, out = ((X + 0.25) ** -0.5).astype(np.float16), np.zeros(4, np.float16)
    same(popops.varianceToInvStdDev(X, np.float64(0.25), np.float16), expected)
    same(popops.map("VARIANCE_TO_INV_STD_DEV", X, 0.25, dtype=np.float16), expected)
    same(popops.map("varianceToInvStdDev<half>(a, 0.25)", X), expected)
    popops.mapWithOutput(popops.varianceToInvStdDev, X, 0.25, out)
    same(out, expected)
    assert popops.invStdDevToVariance(HALVES, 0.25).dtype == np.float16
    flags = ("--operation", "invStdDevToVariance", "--shape1", 8, "--shape2", 1, "--output-type", "float")
    outcome = cli("tensor", *flags)
    assert outcome.code == 0 and "gives float {8}" in outcome.out


@pytest.mark.parametrize("dims", [None, 1, [0, 2], (-1,), []])
def test_reductions(dims):
    axis = tuple(dims) if isinstance(dims, list) else dims
    floats, ints = CUBE.astype(np.float32), CUBE.astype(np.int32)
    same(popops.reduce(ints, dims), ints.sum(axis, np.int32))
    same(popops.reduce(floats, dims, "MUL"), floats.prod(axis))
    same(popops.reduce(floats, dims, "min", tiles=3), floats.min(axis))
    same(popops.reduce(ints, dims, "max"), ints.max(axis))
    same(popops.reduce(CUBE > 1, dims, "logicalAnd"), (CUBE > 1).all(axis))
    same(popops.reduce(CUBE > 1, dims, "LOGICAL_OR"), (CUBE > 1).any(axis))
    same(popops.reduce(CUBE.astype(np.float16), dims, "squareAdd", np.float32), (floats**2).sum(axis))
    np.testing.assert_allclose(popops.reduce(floats, dims, "logAdd"), np.log(np.exp(floats).sum(axis)), rtol=1e-5)


def test_scale_update_and_empty_reductions():
    large, out = np.full((8, 4), 32768, np.float16), HALVES.copy()
    popops.reduceWithOutput(large, out, [0], scale=2.0**-16, update=True, options={"accumType.inVertex": "float"})
    same(out, HALVES + 4)
    out = X.copy()
    popops.reduce_with_output(np.stack([X, Y]), out, 0, "log_add", scale=0.5, update=True)
    np.testing.assert_allclose(out, np.logaddexp(X, np.logaddexp(X, Y) + 0.5), rtol=1e-5)
    empty = np.zeros((0, 2), np.float32)
    results = popops.reduceMany([{"operand": empty, "dims": 0, "operation": name} for name in ("add", "mul", "max")])
    assert [each.tolist() for each in results] == [[0, 0], [1, 1], [-np.inf, -np.inf]]
