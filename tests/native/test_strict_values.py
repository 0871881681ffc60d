"""What --strict asks of values, flags and undefined inputs; and the tolerances and data that go with any run."""

import platform

import pytest
from building import folder, write  # noqa: F401
from helpers import EXAMPLES, buffers, cli, kinds, messages, refusal
from kernels import needs_compiler

from codelet_test import run

pytestmark = needs_compiler


def each(function, *args):
    return list(run("--codelet", EXAMPLES / "strict.c", "--call", f"out[i] = {function}", *args))


TAN = ("--operation", "tan", "--data-type", "double", "--size", 1000, "--data-start", 0)
LOG = ("--operation", "log", "--data-type", "float")
DIVIDE = ("--operation", "div", "--data-type", "int")


def test_a_zero_must_have_the_sign_of_the_exact_result():
    assert kinds(each("tan_losing_sign(a[i])", *TAN)) == set()
    assert "under --strict, a zero must" in messages(each("tan_losing_sign(a[i])", *TAN, "--strict"))
    assert kinds(each("tan_keeping_sign(a[i])", *TAN, "--strict")) == set()


def test_a_false_overflow_flag_fails():
    assert kinds(each("log_scaling_all(a[i])", *LOG)) == set()
    results = each("log_scaling_all(a[i])", *LOG, "--strict")
    assert kinds(results) == {"fp-exception"} and "raised the overflow flag" in messages(results)
    assert kinds(each("log_scaling_some(a[i])", *LOG, "--strict")) == set()


@pytest.mark.parametrize(
    ("operation", "code"), [("div", "a[i] / b[i]"), ("mul", "a[i] * b[i]"), ("pow", "powf(a[i], b[i])")]
)
def test_flags_that_the_results_call_for_pass(operation, code):
    assert (
        kinds(run("--call", f"out[i] = {code}", "--operation", operation, "--data-type", "float", "--strict")) == set()
    )


@pytest.mark.usefixtures("folder")
def test_a_tail_that_divides_its_padding_raises_a_false_flag():
    write({"k.c": """void f(const float *a, const float *b, float *o, int n) {
      for (int i = 0; i < (n + 3) / 4 * 4; i++) {
        volatile float x = i < n ? a[i] : 0, y = i < n ? b[i] : 0, q = x / y;
        if (i < n) o[i] = q;
      }
    }"""})  # fmt: skip
    args = ("--codelet", "k.c", "--call", "f(a, b, out, n)", "--operation", "div", "--data-type", "float")
    results = list(run(*args, "--strict", "--size", 3, 4, "--input-value", "a=1", "b=1"))
    assert {(result.as_dict()["size"][0], result.status) for result in results} == {(3, "failed"), (4, "passed")}
    assert "raised the invalid flag" in messages(results)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 traps on a division")
def test_a_trap_on_undefined_inputs_fails():
    assert kinds(each("divide_guarding_zero(a[i], b[i])", *DIVIDE)) == set()
    failed = [result for result in each("divide_guarding_zero(a[i], b[i])", *DIVIDE, "--strict") if result.faults]
    assert kinds(failed) == {"crash"}
    assert all("--input-value a=-2147483648 b=-1" in result.repro for result in failed)
    assert kinds(each("divide_guarding_both(a[i], b[i])", *DIVIDE, "--strict")) == set()


@pytest.mark.parametrize(("share", "found"), [(0.002, set()), (0.0005, {"mismatch"})])
@pytest.mark.parametrize("command", [("--size", 2000), ("accuracy",)])
def test_a_relative_error(command, share, found):
    args = ("--call", "out[i] = a[i] * -1.001f", "--operation", "neg", "--data-type", "float", "--domain", "1:1e30")
    assert kinds(run(*command, *args, "--max-rel-error", share)) == found


def test_a_relative_error_passes_no_finite_value_for_infinity():
    args = ("--call", "out[i] = a[i] > 0 ? -1 : 1", "--operation", "neg", "--data-type", "float", "--size", 1)
    assert kinds(run(*args, "--input-value", "a=inf", "--max-rel-error", 10)) == {"mismatch"}


def test_input_values():
    args = ("--call", "out[i] = a[i] ^ b[i]", "--operation", "xor", "--data-type", "int16", "--size", 2)
    shown = buffers(*args, "--input-value", "a=lowest", "b = 0x7f")
    assert (shown["a"], shown["b"]) == ([-32768] * 2, [127] * 2)
    assert "'40000' is no short" in refusal(*args, "--input-value", "a=40000")
    assert "unknown input 'x'" in refusal(*args, "--input-value", "x=1")


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(("kind", "found"), [("int64_t", set()), ("int32_t", {"mismatch"})])
def test_extremes_lie_side_by_side_in_structs_too(kind, found):
    write({"k.c": f"""#include <stdint.h>
    typedef struct {{ int16_t re, im; }} pair;
    int32_t ref(pair x, pair y) {{ return ((int64_t)x.re * y.re + (int64_t)x.im * y.im) / 2; }}
    int32_t f(pair x, pair y) {{ return ({kind})((int64_t)x.re * y.re + (int64_t)x.im * y.im) / 2; }}"""})  # fmt: skip
    calls = ("--call", "out[i] = f(a[i], b[i])", "--reference-call", "out[i] = ref(a[i], b[i])")
    assert kinds(run("--codelet", "k.c", *calls, "--operand", "a:pair", "b:pair", "--data-type", "int")) == found


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(("factor", "found"), [("0x1p100f", set()), ("0x1p99f", {"mismatch"})])
def test_a_second_output_may_flush_its_inputs(factor, found):
    write({
        "k.c": f"float big(float x) {{ return (__builtin_fabsf(x) < 0x1p-126f ? x * 0 : x) * {factor}; }}",
        "r.py": "def two(a): return a * 2.0**100, a * 2.0**100",
    })  # fmt: skip
    args = ("--codelet", "k.c", "--call", "out[i] = big(a[i]); out2[i] = big(a[i])", "--reference", "r.py:two")
    assert kinds(run(*args, "--data-type", "float", "--flush-subnormals", "--size", 4000, "--data-start", 0)) == found


def test_a_large_least_size_keeps_the_sweep_small():
    args = ("--codelet", EXAMPLES / "add.c", "--call", "add_f32(a, b, out, n)", "--operation", "add")
    sizes = [result.as_dict()["size"][0] for result in run(*args, "--data-type", "float", "--min-size", 100_000)]
    assert min(sizes) == 100_000 and sum(sizes) < 25_000_000
    assert {size % 32 for size in sizes} == set(range(32))


def test_a_largest_size_leaves_out_the_long_rows():
    args = ("--codelet", EXAMPLES / "faulty_scale.c", "--call", "add_long_without_tail(a, b, out, n)")
    assert cli(*args, "--operation", "add", "--data-type", "float", "--max-size", 2**20, "--quiet").code == 0


@pytest.mark.usefixtures("folder")
def test_one_wrong_value_late_in_a_long_row_shows():
    write({"k.c": "void f(float *a, float *o, int n) { for (int i = 0; i < n; i++) o[i] = i == 1500001 ? 7 : -a[i]; }"})
    results = run(
        "--codelet", "k.c", "--call", "f(a, out, n)", "--operation", "neg", "--data-type", "float", "--size", 2**21
    )
    assert "out[1500001]" in (text := messages(results)) and "mismatch on 1 value(s)" in text
