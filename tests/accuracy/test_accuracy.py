"""`accuracy` finds errors that were planted, and reports them as the contract says."""

import json
import math
import os
import shlex
import signal
import time

import numpy as np
import pytest
from helpers import EXAMPLES, cli, codelet_file, elementwise, refusal, report
from kernels import needs_compiler

from codelet_test import codelet

ONE_JOB = ("--jobs", 1)
HALF_EXP = ("accuracy", "--operation", "exp", "--data-type", "half", *ONE_JOB)


def measured(*args, cwd=None):
    (test,) = report("accuracy", *ONE_JOB, *args, cwd=cwd)["tests"]
    return test


def in_python(function, **declaration):
    return ("--codelet", codelet_file(elementwise(function, **declaration)))


def in_c(call, operation, data_type="float"):
    return ("--call", call, "--operation", operation, "--data-type", data_type)


def nudged(values, where, steps):
    """`steps` values further from zero."""
    return (values.view(f"u{values.itemsize}") + where * steps).astype(f"u{values.itemsize}").view(values.dtype)


def summary(test):
    return test["status"], test["max_ulp"], test["worst_input"]


def test_the_figures_are_those_of_a_plain_loop():
    inputs = np.arange(0x3800, 0x4801, dtype=np.uint16).view(np.float16)

    def rough(a):
        return (np.exp(a.astype(np.float64)) * 1.0004).astype(np.float16)

    exact = [math.exp(x) for x in inputs.tolist()]
    errors = np.array([abs(y - e) / math.ulp(e) / 2**42 for y, e in zip(rough(inputs).tolist(), exact, strict=True)])
    test = measured(*in_python(rough, operation="exp", data_type="half"), "--domain", "0.5:8", "--exhaustive")
    assert (test["status"], test["inputs"], test["exhaustive"], test["limit_ulp"]) == ("passed", 4097, True, 2)
    assert test["max_ulp"] == pytest.approx(errors.max(), abs=1e-9)
    assert float.fromhex(*test["worst_input"]) == inputs[errors.argmax()]
    assert test["correctly_rounded"] == np.mean(errors <= 0.5)
    edges = [0, *(float(row["up_to_ulp"]) for row in test["histogram"])]
    assert [row["inputs"] for row in test["histogram"]] == np.histogram(errors, edges)[0].tolist()
    assert {"name", "vertex", "operation", "data_type", "output_type", "size", "align", "batch", "tile"} < set(test)
    assert (test["faults"], test["cycles"], test["estimated_cycles"]) == ([], None, None)


@pytest.mark.parametrize(
    ("domain", "bad", "count"),
    [("1:2", 1, 1025), ("1:2", 2, 1025), ("-2:-1", -2, 1025), ("-2:-1", -1, 1025), ("0.9999:2.001", 2, 1025),
     ("0:0x1p-20", 2.0**-24, 17), ("-0:0x1p-20", 2.0**-20, 18), ("3:3", 3, 1)],
)  # fmt: skip
def test_a_domain_includes_both_ends_and_nothing_beyond(domain, bad, count):
    wrong = in_python(lambda a: nudged(-a, a == bad, 3), operation="minus", data_type="half")
    test = measured(*wrong, f"--domain={domain}", "--exhaustive")
    assert (test["status"], test["max_ulp"], test["inputs"]) == ("failed", 3, count)
    assert float.fromhex(*test["worst_input"]) == bad


def test_one_bad_pair_is_found_and_the_repro_finds_it_again():
    wrong = in_python(lambda a, b: nudged(a + b, (a == 1.125) & (b == 1.25), 2), operation="add", data_type="half")
    test = measured(*wrong, "--domain", "1:1.25", "--exhaustive")
    assert (*summary(test), test["inputs"]) == ("failed", 2, ["0x1.2p+0", "0x1.4p+0"], 257**2)
    assert report(*shlex.split(test["repro"])[1:], *ONE_JOB)["tests"] == [test]


def test_a_cast_that_rounds_ties_the_wrong_way_fails_at_half_an_ulp():
    wrong = in_python(lambda a: (a * 1.00001).astype(np.float16), data_type="short", cast="half")
    test = measured(*wrong, "--domain", "0:4096", "--exhaustive")
    assert (*summary(test), test["correctly_rounded"]) == ("failed", 0.5, ["2049"], 1 - 512 / 4097)


def test_an_in_place_codelet_is_measured():
    @codelet(shape="UnaryOp1DInPlace", operation="abs", data_type="bf16")
    def absolute(worker, data):
        if worker.id == 0:
            values = worker.load(data, 0, len(data), 2)
            worker.store(data, 0, nudged(np.abs(values), values == -3, 5), 2)

    test = measured("--codelet", codelet_file(absolute), "--exhaustive")
    assert (*summary(test), test["inputs"]) == ("failed", 5, ["-0x1.8p+1"], 65_536)


@pytest.mark.parametrize(("value", "bad", "max_ulp"), [(np.nan, 4, "inf"), (1, np.inf, "inf"), (0.0, -0.0, 0.5)])
def test_wrong_special_values_are_listed_apart(value, bad, max_ulp):
    def root(a):
        return np.where(a.view("u2") == np.float16(bad).view("u2"), np.float16(value), np.sqrt(a))

    args = (*in_python(root, operation="sqrt", data_type="half"), "--exhaustive")
    test = measured(*args)
    assert (test["status"], test["wrong_special_values"]) == ("failed", 1)
    assert test["max_ulp"] == pytest.approx(max_ulp, abs=1e-3) and 0.49 < test["max_finite_ulp"] <= 0.5
    assert float.fromhex(*test["wrong_special_inputs"][0]).hex() == float(bad).hex()
    assert sum(row["inputs"] for row in test["histogram"]) == 65_535
    assert "1 wrong special value(s)" in cli("accuracy", *args).out


def test_a_python_codelet_that_raises_is_a_crash_at_that_input():
    wrong = in_python(lambda a: -a if 1.5 not in a else 1 / 0, operation="minus", data_type="half")
    test = measured(*wrong, "--domain", "1:2", "--exhaustive")
    assert ([fault["kind"] for fault in test["faults"]], test["exhaustive"]) == (["crash"], False)
    assert "for the input 1.5 (0x3e00)" in test["faults"][0]["message"]


@needs_compiler
@pytest.mark.parametrize(
    ("call", "operation", "worst"),
    [
        ("out[i] = a[i] == 0x1.0002p0f ? -a[i] - 0x7p-23f : -a[i]", "minus", ["0x1.0002p+0"]),
        ("a[i] = a[i] == 0x1.0002p0f ? -a[i] - 0x7p-23f : -a[i]", "minus", ["0x1.0002p+0"]),
        (
            "out[i] = fmaxf(a[i], b[0]) + (a[i] == 1 && b[0] == 0x1.0001p0f) * 0x7p-23f",
            "max",
            ["0x1p+0", "0x1.0001p+0"],
        ),
    ],
)
def test_one_bad_input_of_a_c_kernel_is_found(call, operation, worst):
    test = measured(*in_c(call, operation), "--domain", "1:0x1.0002p0", "--exhaustive")
    assert (*summary(test), test["inputs"]) == ("failed", 7, worst, 257 ** len(worst))


@needs_compiler
def test_a_c_kernel_that_dies_is_a_crash_at_that_input():
    call = "out[i] = a[i] == 1.5f ? (__builtin_trap(), 0) : -a[i]"
    (fault,) = measured(*in_c(call, "minus"), "--domain", "1.4999:1.5001", "--exhaustive")["faults"]
    assert fault["kind"] == "crash" and "for the input 1.5 (0x3fc00000)" in fault["message"]


@needs_compiler
def test_the_search_climbs_to_a_peak_that_sampling_misses():
    """The error falls by one ULP with each step from the peak, and only one float in 200,000 has any."""
    call = "out[i] = -a[i] - fmaxf(0, 10000 * 0x1p-3f - fabsf(a[i] - 1234567.875f))"
    test = measured(*in_c(call, "minus"))
    assert (*summary(test), test["exhaustive"]) == ("failed", 10_000, ["0x1.2d687ep+20"], False)


@needs_compiler
def test_sampling_reaches_one_bad_binade_of_doubles_with_any_number_of_jobs():
    call = "out[i] = a[i] >= 0x1p-777 && a[i] < 0x1p-776 ? -a[i] - 0x3p-829 : -a[i]"
    test = measured(*in_c(call, "minus", "double"))
    assert (test["max_ulp"], test["worst_input"][0][-5:]) == (3, "p-777")
    assert measured(*in_c(call, "minus", "double"), "--jobs", 2) == test


@needs_compiler
def test_a_doubles_error_is_measured_below_its_last_bit():
    test = measured(*in_c("out[i] = 1 / a[i]", "recip", "double"), "--domain", "3:3", "--exhaustive")
    assert test["max_ulp"] == pytest.approx(1 / 3, abs=1e-12)


@needs_compiler
def test_the_example_is_within_its_limit_but_no_tighter_one():
    args = ("accuracy", "--codelet", "fast.c", *in_c("out[i] = fast_exp(a[i])", "exp"), "--domain=-5.2:-5.19")
    assert [cli(*args, *limit, cwd=EXAMPLES).code for limit in ((), ("--max-ulp", 2))] == [0, 1]


def test_the_text_has_the_figures_a_histogram_and_a_plot():
    outcome, (test,) = cli(*HALF_EXP), report(*HALF_EXP)["tests"]
    assert outcome.code == 0 and outcome.out.endswith("1 codelets tests run in total; All passed\n")
    for text in ("all 65,536 inputs", f"{test['max_ulp']:.4f} ULP (limit 2)", *test["worst_input"], "0 to 0.25", "|"):
        assert text in outcome.out
    assert cli(*HALF_EXP, "--quiet").out == "1 codelets tests run in total; All passed\n"
    assert cli(*HALF_EXP, "--max-ulp", 0.4).code == 1


def test_the_plots_ticks_differ_in_a_narrow_domain():
    out = cli("accuracy", "--operation", "exp", "--data-type", "float", "--domain", "1:1.0004").out
    assert out.split("+\n")[1].split()[:5] == ["1", "1.0001", "1.0002", "1.0003", "1.0004"]


def test_an_exact_integer_result_has_no_ulp_and_no_plot():
    out = cli("accuracy", "--data-type", "char", "--cast", "int").out
    assert "all 256 inputs" in out and "every result is exact" in out and "ULP" not in out and "|" not in out


def test_unusable_calls_are_refused():
    assert "2^32" in refusal("accuracy", "--operation", "add", "--data-type", "float", "--exhaustive")
    assert "--domain holds no half" in refusal(*HALF_EXP, "--domain", "1.0001:1.0002")


def test_ctrl_c_reports_what_has_been_measured():
    command = os.getpid()

    def interrupted(a):
        if a[-1] > 1.5:
            os.kill(command, signal.SIGINT)
            time.sleep(4)
        return nudged(np.abs(a), a == 1, 1)

    wrong = in_python(interrupted, operation="abs", data_type="float")
    outcome = cli("accuracy", *wrong, "--domain", "1:2", "--exhaustive", *ONE_JOB, "--json", "-")
    (test,) = json.loads(outcome.out)["tests"]
    assert (outcome.code, test["exhaustive"], *summary(test)) == (130, False, "failed", 1, ["0x1p+0"])
    assert 0 < test["inputs"] <= 2**22 and f"{test['inputs']:,} inputs before Ctrl-C" in outcome.err
    assert "\nInterrupted: the verdict is on the inputs measured so far\n" in outcome.err


@pytest.mark.parametrize(
    ("operation", "domain", "result", "wrong"),
    [("log", "-4:-2", np.nan, 0), ("log", "-4:0x1p-24", np.nan, 3), ("exp", "16:32", np.inf, 0),
     ("exp", "16:32", -np.inf, 1025), ("sinh", "-32:-16", -np.inf, 0), ("exp", "11:32", np.inf, 12)],
)  # fmt: skip
def test_a_run_of_one_special_value_passes_only_where_it_is_right(operation, domain, result, wrong):
    constant = in_python(lambda a: np.full_like(a, result), operation=operation, data_type="half")
    assert measured(*constant, f"--domain={domain}", "--exhaustive")["wrong_special_values"] == wrong
