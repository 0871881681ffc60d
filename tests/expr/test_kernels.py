"""`--expr` with C kernels and Poplar vertices, in a test and in `accuracy`. examples/fused.c has more."""

import re
import shlex

import mpmath
import numpy as np
import pytest
from helpers import EXAMPLES, cli, kinds, report
from kernels import needs_compiler

from codelet_test import run

pytestmark = needs_compiler
SIZES = ("--size", "1..40", 9000)


@pytest.mark.parametrize(
    ("call", "expr", "flags"),
    [
        # These would crash on an input for which the expression is undefined.
        ("out[i] = a[i] / (a[i] ^ b[i])", "a / (a ^ b)", "--data-type uint"),
        ("out[i] = a[i] % (a[i] & b[0])", "a % (a & b)", "--data-type uint"),
        ("out[i] = a[i] * b[i] + 1000", "a * b + 1000", "--data-type int8 --output-type int"),
        ("out[i] = a[i] * 0.1f + 1", "a * 0.1 + 1", "--data-type float --output-type short"),
        ("a[i] = c[i] ? a[i] * 2 : b[i]", "a * 2 if c else b", "--data-type double"),
    ],
)
def test_a_correct_call_passes(call, expr, flags):
    assert not kinds(run("--call", call, "--expr", expr, *flags.split(), *SIZES))


def test_a_poplar_vertex(tmp_path):
    path = tmp_path / "lerp.cpp"
    path.write_text("""#include <poplar/Vertex.hpp>
        using namespace poplar;
        struct Lerp : Vertex {
          Input<Vector<float>> x, y;
          Output<Vector<float>> z;
          void compute() { for (unsigned i = 0; i < z.size(); i++) z[i] = x[i] + (y[i] - x[i]) / 4; }
        };""")
    words = ("--codelet", path, "--data-type", "float", *SIZES, "--expr")
    assert (kinds(run(*words, "a + (b - a) / 4")), kinds(run(*words, "b + (a - b) / 4"))) == (set(), {"mismatch"})


def test_a_failure_is_shrunk_and_its_command_repeats_it():
    call = "for (size_t i = 0; i < n; i++) out[i] = -a[i] * b[0] + (i < 4)"
    words = ("--call", call, "--expr", "-a*b + 1", "--data-type", "float", "--output-type", "half")
    outcome = cli(*words, "--size", 100, "--quiet")
    assert re.search(r"out\[4\] : half\(-a \* b \+ 1\) for a = .*, b = .* ULP, its steps allow ", outcome.out)
    (command,) = re.findall(r"^ +codelet-test (.*)$", outcome.out, re.MULTILINE)
    (test,) = report(*shlex.split(command), diagnose=False)["tests"]
    assert (test["size"], test["status"], test["output_type"]) == ([5], "failed", "half")


def accuracy(call, expr, data_type, domain, *flags):
    words = ("--call", call, "--expr", expr, "--data-type", data_type, f"--domain={domain}", "--jobs", 1, *flags)
    return report("accuracy", "--codelet", EXAMPLES / "fused.c", *words)["tests"][0]


def test_accuracy_measures_the_whole_expression_and_max_ulp_limits_that():
    silu = ("silu(a, out, n)", "a / (1 + exp(-a))", "float", "-4.02:-4")
    found = accuracy(*silu)
    x = np.float32(float.fromhex(found["worst_input"][0]))
    with mpmath.workprec(100):
        exact = float(x) / (1 + mpmath.exp(-float(x)))
        actual = x / (1 + np.float32(mpmath.exp(-float(x))))
        assert found["max_ulp"] == pytest.approx(float(abs(float(actual) - exact)) / -np.spacing(actual))
    assert (found["status"], found["exhaustive"]) == ("passed", True)
    assert accuracy(*silu, "--max-ulp", found["max_ulp"] - 0.01)["status"] == "failed"
    assert accuracy("silu(a, out, n)", "a / (1.001 + exp(-a))", *silu[2:])["status"] == "failed"


@pytest.mark.parametrize(
    ("call", "expr", "data_type", "domain"),
    [
        ("out[i] = a[i]", "abs(1 - exp(a))", "float", "1e-30:1.0001e-30"),
        ("out[i] = a[i]", "log(1 + exp(a))", "float", "1000:1000.1"),
        ("out[i] = fma(a[i], a[i], -1)", "a * a - 1", "double", "0x1.00001p0:0x1.0000100000400p0"),
    ],
)
def test_accuracy_is_against_the_exact_result_where_float64_fails(call, expr, data_type, domain):
    found = accuracy(call, expr, data_type, domain)
    assert (found["status"], found["correctly_rounded"]) == ("passed", 1) and found["max_ulp"] <= 0.5
