"""The check of an expression passes every correct evaluation, however it rounds, and fails wrong ones."""

import random

import mpmath
import numpy as np
import pytest
from helpers import elementwise, kinds, messages, run_codelet

pytestmark = pytest.mark.usefixtures("unforked")

DTYPES = {"half": np.float16, "float": np.float32, "double": np.float64}
EVERY_PAIR = ("--data-start", 0, "--size", 9000, "--device-type", "Cpu")
STEPS = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "max": np.fmax, "min": np.fmin,
    "pow": np.float_power, "rem": np.fmod, "atan2": np.arctan2, "neg": np.negative, "abs": np.abs, "sqrt": np.sqrt,
    "floor": np.floor, "exp": np.exp, "log": np.log, "log1p": np.log1p, "tanh": np.tanh, "sin": np.sin, "tan": np.tan,
    "cosh": np.cosh, "asin": np.arcsin,
}  # fmt: skip


def random_tree(generator, depth):
    if not depth:
        return generator.choice(["a", "b", "a", "b", 1, 0.1, -3])
    name = generator.choice([*STEPS, *["add", "sub", "mul", "div", "select"] * 3])
    count = 4 if name == "select" else STEPS[name].nin
    return name, *(random_tree(generator, generator.randrange(depth)) for _ in range(count))


def text(tree):
    if not isinstance(tree, tuple):
        return str(tree)
    name, *parts = tree[0], *map(text, tree[1:])
    return "select({}, {}, {} < {})".format(*parts) if name == "select" else f"{name}({', '.join(parts)})"


def evaluate(tree, inputs, next_type):
    """Each step and constant is rounded to the type that `next_type` gives for it."""
    if isinstance(tree, str):
        return inputs[tree].astype(float) + -0.0  # The sum makes a signalling NaN quiet.
    if isinstance(tree, tuple):
        parts = [evaluate(each, inputs, next_type) for each in tree[1:]]
        value = np.where(parts[2] < parts[3], *parts[:2]) if tree[0] == "select" else STEPS[tree[0]](*parts)
    else:
        value = np.full(len(inputs["a"]), tree)
    return value.astype(next_type()).astype(float)


def faults(function, expr, data_type, *args):
    return kinds(run_codelet(elementwise(function, expr=expr, data_type=data_type), *(args or EVERY_PAIR)))


@pytest.mark.parametrize("seed", range(24))
def test_a_random_expression_passes_however_wide_its_intermediate_values_are(seed):
    generator, data_type = random.Random(seed), list(DTYPES)[seed % 3]
    tree = generator.choice(["add", "mul", "div"]), random_tree(generator, 3), ("sub", random_tree(generator, 2), "b")
    widths = list(DTYPES.values())[seed % 3 :]

    def kernel(a, b):
        choices = [widths[:1], widths[-1:], widths][len(a) % 3]
        return evaluate(tree, {"a": a, "b": b}, lambda: generator.choice(choices)).astype(a.dtype)

    assert not faults(kernel, text(tree), data_type, *EVERY_PAIR, "--size", 9001, 9002), text(tree)


@pytest.mark.parametrize(
    "expr", ["(a + b) - a", "a * b - 1", "sqrt(a * a + b * b)", "a * a / b", "log(exp(a) + exp(b))", "exp(a) / cosh(b)"]
)
@pytest.mark.parametrize("data_type", ["float", "double"])
def test_the_exact_result_passes_whatever_cancels_overflows_or_underflows(expr, data_type):
    def exactly(x, y):
        if not (x and y):
            return None
        with mpmath.workprec(300):
            return float(eval(expr, vars(mpmath) | {"a": mpmath.mpf(x), "b": mpmath.mpf(y)}))

    def kernel(a, b):
        # mpmath has no signed zero, and does not divide by one.
        plain = eval(expr, vars(np) | {"a": a, "b": b})
        results = map(exactly, a.tolist(), b.tolist())
        return np.array([p if exact is None else exact for p, exact in zip(plain, results, strict=True)], a.dtype)

    assert not faults(kernel, expr, data_type, "--domain=-1e6:1e6", "--data-start", 0, "--size", 1500)


def sloppy_tanh(x):
    return np.tanh(x.astype(float) * (1 + 16 * float(np.finfo(x.dtype).eps))).astype(x.dtype)


def wrong_last(values):
    return np.append(values[:-1], np.negative(values[-1:]))


@pytest.mark.parametrize("data_type", DTYPES)
@pytest.mark.parametrize(
    ("expr", "kernel"),
    [
        ("a * 0.1 + b", lambda a, b: a * (a.dtype.type(0.1) * (1 + 4 * np.finfo(a.dtype).eps)) + b),
        ("2 * a - b", lambda a, b: 2 * b - a),
        ("tanh(a) * b", lambda a, b: sloppy_tanh(a) * b),
        ("a * b + a * 0x1p-8", lambda a, b: a * b),
        ("a * b + 1", lambda a, b: wrong_last(a * b + 1)),
        ("2 * a if a > b else b", lambda a, b: np.where(a >= b, 2 * a, b)),
        ("max(a * b, 0)", lambda a, b: np.maximum(a * b, 0)),
        ("-(a * b)", lambda a, b: 0 - a * b),
        ("a * b * 0.5", lambda a, b: np.where(abs(a) < np.finfo(a.dtype).tiny, 0 * a, a) * b * 0.5),
    ],
    ids=["constant", "swapped", "sloppy", "dropped", "tail", "comparison", "nan", "zero's sign", "flushed"],
)
def test_a_wrong_kernel_fails(expr, kernel, data_type):
    assert faults(kernel, expr, data_type) == {"mismatch"}


@pytest.mark.parametrize(
    ("expr", "kernel", "flags"),
    [
        ("tanh(a) * b", lambda a, b: sloppy_tanh(a) * b, "--max-ulp 40"),
        ("max(a * b, 0)", lambda a, b: np.maximum(a * b, 0), "--finite-only"),
        ("abs(a) * b", lambda a, b: a * b, "--domain 0:9"),
        ("a * b + 0", lambda a, b: np.where(abs(a * b) < 2.0**-126, 0, a * b), "--flush-subnormals"),
    ],
)
def test_a_flag_excuses_a_kernel(expr, kernel, flags):
    assert faults(kernel, expr, "float") == {"mismatch"}
    assert not faults(kernel, expr, "float", *EVERY_PAIR, *flags.split())


def test_a_cast_must_round():
    assert not faults(lambda a: a.astype(np.float16).astype(np.float32) * 2, "float(half(a)) * 2", "float")
    assert faults(lambda a: a * 2, "float(half(a)) * 2", "float") == {"mismatch"}


def test_integers_wrap_at_each_step_and_are_exact():
    assert not faults(lambda a, b: (a + b) >> 1, "(a + b) >> 1", "uchar")
    wide = run_codelet(
        elementwise(lambda a, b: ((a.astype(int) + b) >> 1).astype(a.dtype), expr="(a + b) >> 1", data_type="uchar"),
        *EVERY_PAIR,
    )
    assert "a + b >> 1 for a = " in messages(wide)
