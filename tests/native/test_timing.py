"""--cycles on native kernels. Only times that differ many times over are compared."""

import re

import pytest
from helpers import EXAMPLES, cli, report
from kernels import ADD, adding, needs_compiler

pytestmark = needs_compiler

# At odd sizes it does 50 times the work.
WORK = "for (volatile size_t k = 0; k < (n % 2 ? 50 : 1) * 4 * n; k++) {}"


def times(*args):
    return [test.get("ns_per_element") for test in report(*args, "--cycles")["tests"]]


def test_more_work_takes_more_time_and_a_set_up_takes_none(tmp_path):
    args = (*adding(tmp_path, WORK), "--size", 1000, 1001)
    little, much = times(*args)
    assert much > 5 * little > 0
    little, much = times(*args, "--setup", "usleep(2000)")
    assert much > 5 * little > 0


def test_only_tests_that_passed_and_have_elements_are_timed(tmp_path):
    args = (*adding(tmp_path, "if (n == 2) out[0] = 0;"), "--size", 0, 2, 100)
    empty, failed, passed = report(*args, "--cycles", diagnose=False)["tests"]
    assert passed["ns_per_element"] > 0 and passed["ns_per_element_spread"] >= 0 and passed["cycles"] is None
    assert not any("ns_per_element" in test for test in (empty, failed, *report(*args, diagnose=False)["tests"]))
    outcome = cli(*args, "--cycles")
    assert len(re.findall(r"\[100\]  time:[0-9.]+ ns/element ±[0-9]+%$", outcome.out, re.MULTILINE)) == 1
    assert outcome.out.count("time:") == 1 and "cycles:" not in outcome.out and outcome.err == ""
    assert "--ignore-data" in cli(*args, "--cycles", "--ignore-data").err


@pytest.mark.parametrize(
    ("call", "operation"), [("a[i] = exp((double)a[i])", "exp"), ("out[i] = log((double)a[i])", "log")]
)
def test_the_timed_build_sees_ordinary_values_at_the_tests_alignment(tmp_path, call, operation):
    """The kernel aborts on anything else, which leaves a test without a time."""
    source = tmp_path / "check.h"
    source.write_text("""#include <math.h>
        #include <stdlib.h>
        __attribute__((weak)) void __asan_init(void);
        static void check(float *x, size_t n) {
          if (!__asan_init && ((size_t)x % 8 != 4 || n != 300)) abort();
          for (size_t i = 0; i < n && !__asan_init; i++) if (!isnormal(x[i]) && x[i] != 0) abort();
        }""")
    checked = f"for (i = 0; i < n; i++) {call}; check({call.partition('[')[0]}, n)"
    args = ("--codelet", source, "--call", checked, "--operation", operation, "--data-type", "float")
    measured, aborted = times(*args, "--size", 300, 301, "--align-start", 4)
    assert measured > 0 and aborted is None


def test_a_poplar_vertex_is_timed():
    assert times("--codelet", EXAMPLES / "vertices.cpp", "--vertex", "VectorAdd<float>", *ADD, "--size", 1000)[0] > 0
