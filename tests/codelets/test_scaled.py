"""The scaled-add family and Fill."""

import re
import shlex

import mpmath
import numpy as np
import pytest
from helpers import buffers, cli, kinds, refusal, report, run_codelet, shared_table

from codelet_test import codelet
from codelet_test.numerics.formats import format_named
from codelet_test.operations.table import ALL_OPERATIONS, operation_named

pytestmark = pytest.mark.usefixtures("unforked")

FORMULAS = {
    "scaled_add": lambda a, b, s: a + s * b,
    "scaled_subtract": lambda a, b, s: a - s * b,
    "axpby": lambda a, b, s, t: s * a + t * b,
    "axmby": lambda a, b, s, t: s * a - t * b,
    "x_minus_ax_plus_by": lambda a, b, s, t: a - s * a + t * b,
}
H, F, D = np.float16, np.float32, np.float64


def faults(function, operation, types, *args):
    """The kinds of fault of a codelet that stores `function` of whole rows."""

    def whole_rows(worker, a_rows, b_rows, *scales):
        held = [worker.load(row, 0, 1, row.itemsize) for row in scales]
        for a, b in zip(a_rows, b_rows, strict=True):
            result = function(*(worker.load(row, 0, len(row), row.itemsize) for row in (a, b)), *held)
            worker.store(a, 0, result, a.itemsize)

    shape = "ScaledAdd2D" if operation.startswith("scaled") else "aXPlusbY2D"
    declared = codelet(operation=operation, input_types=types.split(), shape=shape)(whole_rows)
    return kinds(run_codelet(declared, *args))


def in_type(dtype, function):
    return lambda *inputs: function(*(each.astype(dtype) for each in inputs))


# Long enough for every pair of edge values; each size meets other scales, special ones too.
MANY_SCALES = ("--data-start", 384, "--size", "2700..2740")


def test_the_built_in_vertices_pass_with_their_cycles():
    summary = report("--family", "scaled", "--size", "7x5", 1000, 4096, "--compare-cycles")["summary"]
    assert summary["passed"] == summary["total"] == 3 * 65


@pytest.mark.parametrize("operation", FORMULAS)
def test_a_built_in_vertex_computes_its_formula(operation):
    args = ("--vertexRE", "2D", "--operation", operation, "--input-types", "half", "--size", 1)
    text = cli(*args, "--random-seed", 0, "--data-start", 2, "--print-buffers", "--quiet").out
    *inputs, result = (float(word) for word in re.findall(r"^\w+: \{(.*)\}", text, re.MULTILINE))
    assert result == H(FORMULAS[operation](*map(mpmath.mpf, inputs)))


@pytest.mark.parametrize("operation", FORMULAS)
@pytest.mark.parametrize("dtype", [H, F, D])
def test_any_precision_passes(operation, dtype):
    assert not faults(in_type(dtype, FORMULAS[operation]), operation, "half", *MANY_SCALES)


def close_scale_as_half(a, b, s):
    rounded = s.astype(H)
    return a + rounded * b if abs(rounded - s) < 1e-6 * abs(s) else a + s * b


@pytest.mark.parametrize(
    ("function", "operation", "types"),
    [
        (lambda a, b, s: a + (s * b).astype(H), "scaled_add", "half float half"),
        (in_type(F, FORMULAS["scaled_add"]), "scaled_add", "float half half"),
        (close_scale_as_half, "scaled_add", "half float"),
        (lambda a, b, s: a + (0 - s) * b, "scaled_subtract", "float"),
        (lambda a, b, s: a - s * b, "scaled_subtract", "int"),
        (in_type(F, lambda a, b, s, t: (-s * a + t * b) + a), "x_minus_ax_plus_by", "half"),
    ],
)
def test_the_ways_of_poplibs_pass(function, operation, types):
    assert not faults(function, operation, types, *MANY_SCALES)


@pytest.mark.parametrize(
    ("function", "operation", "types"),
    [
        (lambda a, b, s: a + b, "scaled_add", "half"),
        (lambda a, b, s: b + s * a, "scaled_add", "float"),
        (lambda a, b, s: a - s * b, "scaled_add", "int"),
        (lambda a, b, s: a + s * F(1 + 2**-21) * b, "scaled_add", "float"),
        (lambda a, b, s: a + s * b, "scaled_add", "float half half"),
        (lambda a, b, s: a + s.astype(H).astype(F) * b, "scaled_add", "half float"),
        (lambda a, b, s, t: t * a + s * b, "axpby", "half"),
        (lambda a, b, s, t: s * a + t * b, "axmby", "half float"),
        (lambda a, b, s, t: a - s * a - t * b, "x_minus_ax_plus_by", "half"),
    ],
)
def test_a_wrong_formula_fails(function, operation, types):
    assert faults(function, operation, types, "--size", 500, 501) == {"mismatch"}


def test_a_missed_tail_is_unwritten():
    assert faults(lambda a, b, s: (a + s * b)[:-1], "scaled_add", "float", "--size", 9) == {"unwritten"}


def test_a_lone_test_has_ordinary_scales_and_placed_ones_have_special_ones_too():
    args = ("--vertex", "aXPlusbY2D", "--input-types", "half", "--size")
    for size in (1, 2, 3, 50, 1200, 4000):
        seen = buffers(*args, size)
        assert all(1 / 8 <= abs(seen[name][0]) <= 8 for name in ("scaleA", "scaleB"))
    for special in (np.isnan, np.isinf, np.logical_not):
        assert faults(
            lambda a, b, s, is_it=special: a + 1 if is_it(s) else a + s * b, "scaled_add", "half", *MANY_SCALES
        )


def test_a_fill_keeps_the_sign_of_a_nan():
    @codelet(operation="fill", data_type="float")
    def fill(worker, s, out):
        value = worker.load(s, 0, 1, 4)
        worker.store(out, 0, np.repeat(np.where(value != value, np.abs(value), value), len(out)), 4)

    assert kinds(run_codelet(fill, "--size", 1, "--finite-only")) == set()
    assert kinds(run_codelet(fill, "--data-start", 384, "--size", "1..200")) == {"mismatch"}


@pytest.mark.parametrize(
    ("call", "operation"),
    [
        ("out[i] = a[i] * c[0] + *&t * b[i]", "axpby"),
        ("a[i] -= b[i] * scalar(c)", "A -= b*B"),
        ("for (i = 0; i < nbytes / 4; i++) out[i] = scalar(a)", "fill"),
    ],
)
def test_the_spellings_of_a_scale_in_a_call(call, operation):
    summary = report("--call", call, "--operation", operation, "--data-type", "float", "--size", 0, 1, 77)["summary"]
    assert summary["passed"] == 3


def test_the_printed_command_keeps_the_mix_of_types():
    args = ("--call", "a[i] -= s * b[i]", "--operation", "axpy", "--input-types", "float,double", "--size", 50)
    (command,) = re.findall(r"^ +codelet-test (.*)$", cli(*args).out, re.MULTILINE)
    (test,) = report(*shlex.split(command), diagnose=False)["tests"]
    assert (test["status"], test["size"]) == ("failed", [1]) and "<SCALED_ADD,float,float,double>" in test["name"]
    for test in report("--vertex", "ScaledAdd2D", "Fill", "--data-type", "half")["tests"]:
        assert [again["name"] for again in report(*shlex.split(test["repro"])[1:])["tests"]] == [test["name"]]


def test_the_names_of_poplibs_assembly_are_known_and_have_a_built_in_vertex():
    for row in {
        (row["operation"], row["types"], row["entry"].split("__")[2]): row for row in shared_table("asm-cases.tsv")
    }.values():
        operation = operation_named(row["operation"], ALL_OPERATIONS)
        assert operation.accepts(format_named(row["types"].split(",")[0]))
        if operation.formulas:
            vertex = row["entry"].split("__")[2]
            args = ("--vertex", vertex, "--operation", row["operation"], "--input-types", row["types"])
            assert len(report("list", *args)["vertices"]) == 1


def test_older_prefixes_keep_their_meaning():
    assert {v["operation"] for v in report("list", "--family", "ternary", "--operation", "s")["vertices"]} == {"SELECT"}
    assert "--include" in refusal("--in")


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ("--input-types half int", "can't be mixed"),
        ("--input-types half half half half", "too many"),
        ("--input-types half float --data-type float", "leave --data-type out"),
        ("--input-types half float --operation add --call f(a,b,out,n)", "inputs of ADD have one type"),
        ("--operation axpby --data-type int", "--data-type can be half, float"),
        ("--operation axpby --data-type float --call f(a,b,s,n)", "does not use t"),
        ("--operation fill --data-type float --call f(a,s,n)", "does not use out"),
        ("--operation axpy --data-type float --call f(a[0],b,s,n)", "only the first element of a"),
        ("tensor --operation axpy --shape1 4 --shape2 4", "a + s * b as an expression"),
    ],
)
def test_what_makes_no_sense_is_refused(args, said):
    assert said in refusal(*args.split())
