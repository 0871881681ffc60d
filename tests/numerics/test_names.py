"""The names of MimIR's math plugin select the right operation, as a built-in vertex and for a user's kernel."""

import random

import numpy as np
import pytest
from helpers import EVERY_EDGE, buffers, elementwise, kinds, messages, refusal, report, run_codelet

from codelet_test import run

pytestmark = pytest.mark.usefixtures("unforked")

SEVEN = {"f16": "half", "f32": "float", "f64": "double", "bf16": "bfloat16"} | {
    name: name for name in ("nvtf32", "amdfp24", "pxr24")
}
TRIGONOMETRIC = [f"{a}{name}{h}" for a in ("", "a") for name in ("sin", "cos", "tan") for h in ("", "h")]
NAMES = {
    **{name.upper(): f"{name} tri.{name}" for name in TRIGONOMETRIC},
    **{name.upper(): f"{name} round.{name[0]}" for name in ("floor", "ceil", "round", "trunc")},
    "ADD": "add arith.add %math.arith.add",
    "SUBTRACT": "sub arith.sub",
    "MULTIPLY": "mul arith.mul",
    "DIVIDE": "div arith.div",
    "REMAINDER": "rem arith.rem",
    "NEGATE": "minus",
    "ABSOLUTE": "abs",
    "POWER": "pow",
    "SQRT": "sqrt rt.sq",
    "CBRT": "cbrt rt.cb",
    "RSQRT": "rrt",
    "SIGNUM": "sgn",
    "SIGMOID": "slf",
    "MINIMUM": "fmin extrema.fmin",
    "MAXIMUM": "fmax extrema.fmax",
    "IEEE754MIN": "ieee754min extrema.ieee754min",
    "IEEE754MAX": "ieee754max extrema.ieee754max",
    "EXPONENT": "exp exp.exp",
    "EXPONENT2": "exp2 exp.exp2",
    "EXPONENT10": "exp10 exp.exp10",
    "LOGARITHM": "log exp.log",
    "LOGARITHM2": "log2 exp.log2",
    "LOGARITHM10": "log10 exp.log10",
    "ERF": "erf er.f",
    "ERFC": "erfc er.fc",
    "TGAMMA": "tgamma gamma.t",
    "LGAMMA": "lgamma gamma.l",
}
BINARY = ("ADD", "SUBTRACT", "MULTIPLY", "DIVIDE", "REMAINDER", "POWER", "MINIMUM", "MAXIMUM")
# When each holds: unordered, greater, less, equal.
COMPARISONS = {name: name for name in ("e", "l", "le", "g", "ge", "u", "ue", "ul", "ule", "ug", "uge")} | {
    "f": "", "ne": "gl", "o": "gle", "une": "ugl", "t": "ugle",
}  # fmt: skip


def plain_vertex(operation):
    return "BinaryOp1D" if operation in BINARY or operation.startswith("IEEE") else "UnaryOp1D"


@pytest.mark.parametrize("operation", NAMES)
def test_each_name_selects_its_operation(operation):
    for name in NAMES[operation].split():
        args = ("--vertex", plain_vertex(operation), "--operation", name, "--data-type", "f32")
        assert [vertex["operation"] for vertex in report("list", *args)["vertices"]] == [operation]
        function = (lambda a, b: a) if "Binary" in args[1] else (lambda a: a)
        (result,) = run_codelet(elementwise(function, operation=name, data_type="f32"), "--size", 0)
        assert result.as_dict()["operation"] == operation


def test_each_built_in_passes_in_all_seven_formats():
    operations = [*NAMES, *(f"cmp.{name}" for name in COMPARISONS)]
    args = ("--vertex", "UnaryOp1D", "BinaryOp1D", "--operation", *operations, "--data-type", *SEVEN)
    results = list(run(*args, "--data-start", 0, "--size", 300, "--device-type", "Cpu"))
    assert (len(results), kinds(results)) == (7 * len(operations), set()), messages(results)


def holds(relations, a, b):
    where = {"u": np.isnan(a) | np.isnan(b), "g": a > b, "l": a < b, "e": a == b}
    return np.any([np.zeros(len(a), bool), *map(where.get, relations)], axis=0)


def test_the_comparisons_are_the_16_subsets():
    assert len({frozenset(relations) for relations in COMPARISONS.values()}) == 16


@pytest.mark.parametrize("name", COMPARISONS)
def test_a_comparison_holds_for_its_relations_and_no_others(name):
    """The built-in one is checked against the reference too, so this pins down both."""
    shown = buffers("--vertex", "BinaryOp1D", "--operation", f"cmp.{name}", "--data-type", "f16", *EVERY_EDGE)
    a, b, out = map(np.array, shown.values())
    assert all(holds(relation, a, b).any() for relation in "ugle")
    assert (out == holds(COMPARISONS[name], a, b)).all()


@pytest.mark.parametrize(("relations", "expected"), [("ule", set()), ("le", {"mismatch"})])
def test_a_users_comparison_that_forgets_nan_fails(relations, expected):
    declared = elementwise(lambda a, b: holds(relations, a, b), operation="cmp.ule", data_type="f16")
    assert kinds(run_codelet(declared, *EVERY_EDGE)) == expected


@pytest.mark.parametrize(("name", "beats", "winning_sign"), [("min", np.less, True), ("max", np.greater, False)])
def test_ieee754_extremes_return_nan_and_order_the_zeros(name, beats, winning_sign):
    def right(a, b):
        return np.where(np.isnan(a) | beats(a, b) | ((a == b) & (np.signbit(a) == winning_sign)), a, b)

    def ignores_signs(a, b):
        return np.where(np.isnan(a) | beats(a, b), a, b)

    def ignores_nan(a, b):
        return np.where(np.isnan(a), b, right(a, b))

    for function, expected in ((right, set()), (ignores_signs, {"mismatch"}), (ignores_nan, {"mismatch"})):
        declared = elementwise(function, operation=f"ieee754{name}", data_type="f32")
        assert kinds(run_codelet(declared, *EVERY_EDGE)) == expected


def test_minus_of_zero_is_negative():
    declared = elementwise(lambda a: 0 - a, operation="minus", data_type="f32")
    assert "expected:-0 (0x80000000)" in messages(run_codelet(declared, *EVERY_EDGE))


@pytest.mark.parametrize(
    ("name", "source", "target"),
    [("s2f", "int", "bf16"), ("u2f", "uint", "pxr24"), ("f2s", "f64", "int"), ("f2u", "nvtf32", "uchar"),
     ("conv.f2f", "amdfp24", "f16")],
)  # fmt: skip
def test_a_conversion_selects_the_casts_of_its_kinds(name, source, target):
    floats = ("quarter", "half", "float", "double", "bfloat16", "nvtf32", "amdfp24", "pxr24")
    for vertex in report("list", "--vertex", "Cast1D", "--operation", name)["vertices"]:
        types = (vertex["data_type"], vertex["output_type"])
        assert [("f" if each.startswith(floats) else "u" if each[0] == "u" else "s") for each in types] == [
            *name[-3::2]
        ]
    assert kinds(run("--operation", name, "--data-type", source, "--cast", target, "--size", 300)) == set()


def test_a_conversion_of_the_wrong_kind_is_refused_for_a_users_kernel():
    args = ("--call", "out[i] = a[i]", "--data-type", "float", "--cast", "uint", "--operation", "f2s")
    assert "write f2u" in refusal(*args)


@pytest.mark.parametrize("family", ["unary", "binary", "cast"])
def test_a_poplibs_family_has_no_further_format_or_operation(family):
    vertices = report("list", "--family", family)["vertices"]
    words = {vertex[field] for vertex in vertices for field in ("operation", "data_type", "output_type")}
    assert "half" in words and not words & {"SINH", "CMP_ULE", "IEEE754MAX", "double", "bfloat16", "float8_e4m3"}


def test_a_seeded_part_of_all_vertices_passes():
    """All of them take half a minute."""
    choose = random.Random(1).sample
    operations, types = choose(sorted(NAMES), 3), choose(sorted(SEVEN), 2)
    args = ("--family", "all", "--operation", *operations, "cast", "--data-type", *types, "--size", 1, "[9,2]")
    assert kinds(run(*args)) == set()
