"""`--rounding`, `--saturate`, `--max-abs-error` and `--param`. The examples in quantised.c run with the corpus."""

import decimal
import shlex

import numpy as np
import pytest
from helpers import EXAMPLES, buffers, cli, kinds, refusal, report
from kernels import needs_compiler

from codelet_test import run
from codelet_test.numerics.conversion import Conversion
from codelet_test.numerics.formats import FORMATS

pytestmark = needs_compiler

CONV = ("--codelet", EXAMPLES / "conv.h", "--call", "to_i16(out, a, s, n)", "--data-type", "float")
TO_I16 = (*CONV, "--output-type", "short", "--rounding", "nearest-even", "--saturate")
EVERY_EDGE = ("--size", 3000, "--data-start", 0)
MODES = {
    "nearest-even": decimal.ROUND_HALF_EVEN,
    "nearest-away": decimal.ROUND_HALF_UP,
    "toward-zero": decimal.ROUND_DOWN,
}


@pytest.mark.parametrize("rounding", MODES)
@pytest.mark.parametrize("name", ["schar", "ushort", "int", "longlong", "ulonglong"])
def test_floats_become_integers_as_decimal_rounds_them(name, rounding):
    fmt = FORMATS[name]
    halves = np.array([base + step / 2 for base in (0, fmt.lowest, fmt.highest) for step in range(-5, 6)])
    numbers = np.concatenate([halves, np.nextafter(halves, np.inf), np.nextafter(halves, -np.inf), [1e30, -1e30]])
    whole = [int(decimal.Decimal(x).to_integral_value(MODES[rounding])) for x in numbers.tolist()]
    assert Conversion(fmt, rounding, True)(numbers).tolist() == [min(max(x, fmt.lowest), fmt.highest) for x in whole]
    is_undefined = Conversion(fmt, rounding, False).is_undefined(numbers)
    assert is_undefined.tolist() == [not fmt.lowest <= x <= fmt.highest for x in whole]


@pytest.mark.parametrize(("rounding", "carry"), [("toward-zero", 0), ("nearest-away", 0x8000)])
def test_floats_become_bfloat16_as_their_bits_say(rounding, carry):
    bits = (np.arange(0x7F80, dtype=np.uint32)[:, np.newaxis] << 16 | np.uint32([0, 0x7FFF, 0x8000, 0xFFFF])).ravel()
    bits = np.concatenate([bits, bits | 2**31])
    with np.errstate(all="ignore"):
        converted = Conversion(FORMATS["bfloat16"], rounding, False)(bits.view(np.float32).astype(np.float64))
    assert np.array_equal(converted.astype(np.float32).view(np.uint32), (bits + carry) & 0xFFFF0000)


def test_each_value_of_a_param_is_a_test_that_can_be_repeated():
    tests = report(*TO_I16, "--expr", "a * s", "--param", "s=1", "32768", *EVERY_EDGE)["tests"]
    assert [(test["params"], test["status"]) for test in tests] == [({"s": 1}, "passed"), ({"s": 32768}, "passed")]
    assert " s=32768 " in tests[1]["name"] and report(*shlex.split(tests[1]["repro"])[1:])["summary"]["total"] == 1


def test_inputs_lie_at_the_ties_and_clamping_points_of_the_scaled_value():
    inputs = buffers(*TO_I16, "--expr", "a * s", "--param", "s=32768", *EVERY_EDGE)["a"]
    scaled = {float(np.float32(x)) * 32768 for x in inputs}
    assert {-32768.5, -32767.5, -2.5, -0.5, 0.5, 1.5, 32766.5, 32767, 32767.5, 32768, 2**31, np.inf} <= scaled
    assert not np.isnan(inputs).any()


def test_a_python_reference_sees_the_params(tmp_path):
    (tmp_path / "r.py").write_text("def by_name(a): return a * s\ndef by_argument(a, s): return a * s\n")
    for name in ("by_name", "by_argument"):
        words = (*TO_I16, "--reference", f"{tmp_path}/r.py:{name}", "--param", "s=32768", *EVERY_EDGE)
        assert kinds(run(*words)) == set()
        assert kinds(run(*words, "--rounding", "nearest-away")) == {"mismatch"}


def test_the_ties_of_a_reference_call_are_found():
    call = "to_i16(out, a, s, n); for (int j = 0; j < n; j++) out[j] += a[j] * s == 32766.5f"
    words = ("--codelet", EXAMPLES / "conv.h", "--call", call, "--reference-call", CONV[3], "--param", "s=-0x1p-7")
    assert kinds(run(*words, "--data-type", "float", "--output-type", "short", *EVERY_EDGE)) == {"mismatch"}


def test_the_ties_of_a_second_output_are_found():
    right = "out[i] = a[i]; out2[i] = lrintf(fmaxf(fminf(a[i] * -0x1p-7f, 32767), -32768))"
    words = ("--reference-call", right, "--operand", "out2:short", "--data-type", "float", "--finite-only", *EVERY_EDGE)
    assert kinds(run("--call", right, *words)) == set()
    assert kinds(run("--call", f"{right} + (a[i] * -0x1p-7f == 32766.5f)", *words)) == {"mismatch"}


def test_the_clamping_points_of_a_scaled_operation_are_found():
    right = "long long x = a[i] + (long long)s * b[i]; out[i] = x > INT_MAX ? INT_MAX : x < INT_MIN ? INT_MIN : x"
    words = ("--reference-call", right, "--operation", "axpy", "--data-type", "int", "--saturate")
    words += ("--include", "limits.h", "--param", "s=12345", "--size", 8000, "--data-start", 0)
    assert kinds(run("--call", right, *words)) == set()
    assert kinds(run("--call", right.replace("x > INT_MAX", "x > INT_MAX + 1LL"), *words)) == {"mismatch"}


def test_integers_saturate_exactly_at_every_width():
    call = "__int128 x = (__int128)a[i] - b[i]; __typeof__(*out) y = x; out[i] = y == x ? y : x > 0 ? TOP : ~TOP"
    top = "#define TOP (__typeof__(*out))((__typeof__(*out))-1 < 0 ? (1ull << (8 * sizeof *out - 1)) - 1 : -1)"
    words = ("--call", call, "--setup", top, "--data-type", "uint8", "int64", *EVERY_EDGE)
    assert kinds(run(*words, "--operation", "sub", "--saturate")) == set()
    assert kinds(run(*words, "--expr", "a - b", "--saturate")) == set()
    assert [result.status for result in run(*words, "--operation", "sub")] == ["failed"] * 2


def test_a_param_fixes_the_scale_of_a_scaled_operation():
    words = ("--call", "a[i] += s * b[i]", "--operation", "axpy", "--data-type", "float", "--size", 9)
    assert buffers(*words, "--param", "s=-0.75")["s"] == [-0.75]


def test_a_report_names_the_rounding_that_the_kernel_has():
    words = (*TO_I16, "--rounding", "toward-zero", "--expr", "a * s", "--param", "s=1", "--size", 50)
    assert report(*words)["failures"][0]["contract_flags"] == ["--rounding nearest-even"]
    assert cli(*words, "--max-abs-error", 1).code == 0
    assert cli(*words, "--max-abs-error", 0.9, diagnose=False).code == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ((*CONV, "--expr", "a", "--param", "2"), "has no name"),
        ((*CONV, "--expr", "a", "--param", "s=1;"), "is no number"),
        ((*CONV, "--expr", "a", "--param", "s-1=2"), "is no name in C"),
        ((*CONV, "--expr", "a", "--param", "n=2"), "has a meaning"),
        ((*CONV, "--expr", "a", "--param", *(f"{name}=1,2" for name in "jklmopqrs")), "limit of 256"),
        ((*CONV, "--expr", "a > 0", "--saturate"), "not bool"),
        (("accuracy", *CONV, "--cast", "half", "--rounding", "toward-zero"), "leave out `accuracy`"),
        (("--call", "out[0] = sum(a, n)", "--reduce", "add", "--data-type", "int", "--saturate"), "for a reduction"),
        (("--vertex", "Add", "--saturate"), "the built-in vertices"),
        (("--vertex", "Add", "--param", "s=1"), "there is neither"),
    ],
)
def test_contradictions_are_refused(words, cause):
    assert cause in refusal(*words)
