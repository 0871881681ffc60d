"""Features that go together pass a right kernel and fail a wrong one; the page of those that don't is current."""

import runpy
import shlex

import pytest
from helpers import ROOT, cli, refusal, report
from kernels import needs_compiler

KERNELS = """
#include <math.h>
#include <stddef.h>
static float big(float x) { return (fabsf(x) < 0x1p-126f ? 0 * x : x) * 0x1p100f; }
static float forwards(const float *a, size_t n) { float s = 0; for (size_t i = 0; i < n; i++) s += a[i]; return s; }
static float backwards(const float *a, size_t n) { float s = 0; while (n) s += a[--n]; return s; }
static float nudged(float x) { return x == 1.5f ? nextafterf(nextafterf(x, 2), 2) : x; }
"""
REFERENCES = """
def both(a):
    return a * 2.0**100, a * 2.0**100

def total(a):
    return a.sum()

def doubled(a):
    return 2 * a.sum()
"""


@pytest.fixture
def outcome(tmp_path):
    """A function that returns the JSON tests of a command on the kernels above."""
    (tmp_path / "k.c").write_text(KERNELS)
    (tmp_path / "r.py").write_text(REFERENCES)
    return lambda words: report(*shlex.split(words), "--codelet", "k.c", "--jobs", 1, cwd=tmp_path, diagnose=False)[
        "tests"
    ]


def statuses(tests):
    return {test["status"] for test in tests}


def test_the_page_of_limits_is_current():
    script = runpy.run_path(str(ROOT / "scripts/limits.py"))
    assert script["PAGE"].read_text().endswith(script["table"]()), "run scripts/limits.py"


@needs_compiler
@pytest.mark.parametrize(("flag", "status"), [("--flush-subnormals", "passed"), ("", "failed")])
def test_a_kernel_of_two_outputs_may_flush_its_input(outcome, flag, status):
    call = "--call 'out[i] = big(a[i]); out2[i] = big(a[i])' --reference r.py:both --data-type float"
    assert statuses(outcome(f"{call} --size 4000 --data-start 0 {flag}")) == {status}


@needs_compiler
@pytest.mark.parametrize("reference", ["--reference r.py:total", "--reference-call 'out[0] = forwards(a, n)'"])
def test_a_reduction_may_have_another_order_than_its_reference_but_loses_nothing(outcome, reference):
    words = f"--reduce add --data-type float --size 0 1 100 {reference} --call"
    assert statuses(outcome(f"{words} 'out[0] = backwards(a, n)'")) == {"passed"}
    wrong = outcome(f"{words} 'out[0] = backwards(a, n > 50 ? n - 1 : n)'")
    assert [test["status"] for test in wrong] == ["passed", "passed", "failed"]


@needs_compiler
@pytest.mark.parametrize("reference", ["--reference r.py:doubled", "--reference-call 'out[0] = 2 * forwards(a, n)'"])
def test_a_reductions_reference_overrules_its_name(outcome, reference):
    words = f"--reduce add --data-type float --size 2 {reference} --call"
    assert statuses(outcome(f"{words} 'out[0] = 2 * backwards(a, n)'")) == {"passed"}
    assert statuses(outcome(f"{words} 'out[0] = backwards(a, n)'")) == {"failed"}


@needs_compiler
def test_the_operands_of_an_expression_may_differ_in_type(outcome, tmp_path):
    words = "--expr 'a * float(b)' --input-types float short --size 500 --call"
    assert statuses(outcome(f"{words} 'out[i] = a[i] * b[i]'")) == {"passed"}
    (wrong,) = outcome(f"{words} 'out[i] = a[i] * (unsigned short)b[i]'")
    assert cli(*shlex.split(wrong["repro"])[1:], cwd=tmp_path, diagnose=False).code == 1


def test_a_fused_codelet_takes_a_type_for_each_operand():
    words = ("--expr", "float(a) + b", "--size", 9, "--input-types", "half", "float")
    assert statuses(report(*words)["tests"]) == {"passed"}
    assert "has 3 types, and --expr has 2" in refusal(*words, "half")


@needs_compiler
def test_accuracy_is_measured_from_a_reference_call(outcome):
    words = "accuracy --data-type float --domain 1.499:1.501 --reference-call 'out[i] = 2 * a[i]' --call"
    assert statuses(outcome(f"{words} 'out[i] = a[i] + a[i]'")) == {"passed"}
    (wrong,) = outcome(f"{words} 'out[i] = 2 * nudged(a[i])'")
    assert (wrong["status"], wrong["max_ulp"], wrong["worst_input"]) == ("failed", 2, ["0x1.8p+0"])
    assert statuses(outcome(f"{words} 'out[i] = 2 * nudged(a[i])' --max-ulp 2")) == {"passed"}


@needs_compiler
def test_accuracy_says_what_it_measures_from_and_refuses_a_reference_call_that_dies():
    words = ("accuracy", "--data-type", "char", "--jobs", 1, "--call", "out[i] = a[i]", "--reference-call")
    assert "measured from the result of --reference-call" in cli(*words, "out[i] = a[i]").out
    dead = cli(*words, "if (a[i] == 7) __builtin_trap(); out[i] = a[i]")
    assert dead.code == 2 and "--reference-call fails" in dead.err and "for the input 7" in dead.err


@needs_compiler
@pytest.mark.parametrize(("factor", "status"), [("a[i]", "passed"), ("(a[i] == 9 ? 8 : a[i])", "failed")])
def test_accuracy_converts_an_input_of_another_type(outcome, factor, status):
    words = "accuracy --operation multiply --data-type float --operand b:int8_t --domain 8.9999:9.0001"
    assert statuses(outcome(f"{words} --call 'out[i] = {factor} * b[i]'")) == {status}


@needs_compiler
@pytest.mark.parametrize(
    ("operation", "call"), [("add", "out[i] = a[0] {} b[i]"), ("scaled_add", "out[i] = a[i] {} s * b[0]")]
)
@pytest.mark.parametrize(("sign", "status"), [("+", "passed"), ("-", "failed")])
def test_either_input_may_be_a_single_value(outcome, operation, call, sign, status):
    words = f"--operation {operation} --data-type float --size 100 --call '{call.format(sign)}'"
    assert statuses(outcome(words)) == {status}


def test_accuracy_measures_a_scaled_operation_beside_others():
    words = ("--operation", "negate", "scaled_add", "--data-type", "half", "--domain", "1:1.01", "--jobs", 1)
    names = [test["name"] for test in report("accuracy", *words)["tests"]]
    assert len(names) == 2 and "NEGATE" in names[0] and "ScaledAdd" in names[1]


@needs_compiler
@pytest.mark.parametrize(("sign", "status"), [("+", "passed"), ("-", "failed")])
def test_accuracy_judges_a_scaled_kernel(outcome, sign, status):
    words = "accuracy --operation scaled_add --data-type float --domain 1:1.000002"
    assert statuses(outcome(f"{words} --call 'out[i] = a[i] {sign} s * b[i]'")) == {status}


@pytest.mark.parametrize(
    ("words", "last"),
    [
        ("--operation add --shape1 4 --shape2 4 --output-type float", "Cast"),
        ("--operation cast --shape 4 --output-type float", "Cast"),
        ("--expr a*b --shape1 4 --shape2 4 --output-type int --fuse", "int(a * b)"),
        ("--expr a+b+c+_4*_5 --shape1 {2,4} --shape2 4 --shape3 1 --tiles 2", "ADD"),
    ],
)
def test_a_tensor_takes_an_output_type_and_many_operands(words, last):
    tests = report("tensor", *words.split())["tests"]
    assert statuses(tests) == {"passed"} and last in tests[-1]["name"]
