"""Calls that a kernel's maintainer makes on a first day, and what the reports must tell."""

import shutil
import sys

import pytest
from helpers import cli, report

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc")

SOURCE = """
#include <stddef.h>
#include <string.h>
__attribute__((noinline)) void copy(const float *from, float *to, size_t n) {
  for (size_t i = 0; i < n; i++) to[i] = from[i];
}
void copy_through_stack(const float *a, float *out, size_t n) {
  float scratch[n * 65536 + 1];
  copy(a, scratch, n);
  copy(scratch, out, n);
}
void copy_to_null(const float *a, float *out, size_t n) {
  float *volatile nowhere = 0;
  copy(a, nowhere, n);
}
float eight_ulp_up(float x) {
  unsigned bits;
  memcpy(&bits, &x, 4);
  bits += 8;
  memcpy(&x, &bits, 4);
  return x;
}
"""


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    path = tmp_path_factory.mktemp("everyday") / "kernels.c"
    path.write_text(SOURCE)
    return ("--codelet", path, "--data-type", "float")


@pytest.mark.parametrize("expression", ["a", "-(-a)", "max(abs(a), 0)"])
def test_max_ulp_applies_to_an_expression_with_no_arithmetic(kernels, expression):
    call = (*kernels, "--call", "out[i] = eight_ulp_up(a[i])", "--expr", expression, "--domain", "1:1.5", "--size", 50)
    assert cli(*call, "--max-ulp", 8).code == 0
    outcome = cli(*call, "--max-ulp", 7)
    assert outcome.code == 1 and "(8 ULP, limit 7" in outcome.out


@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")
def test_clang_finds_a_standard_function_with_no_include():
    call = ("--call", "out[i] = sqrtf(a[i])", "--operation", "sqrt", "--data-type", "float", "--size", 9)
    assert report(*call, "--cc", "clang")["summary"]["passed"] == 1


def test_a_crash_says_whether_the_stack_ran_out(kernels):
    def run(name, size):
        return cli(*kernels, "--call", f"{name}(a, out, n)", "--expr", "a", "--size", size)

    assert run("copy_through_stack", 2).code == 0
    assert "its stack ran out" in run("copy_through_stack", 1024).out
    other = run("copy_to_null", 1).out
    assert "SIGSEGV" in other and "stack ran out" not in other


@pytest.mark.parametrize("flag", ["--strict", "--thorough"])
def test_a_note_says_which_checks_a_size_leaves_out(kernels, flag):
    call = (*kernels, "--call", "copy(a, out, n)", "--expr", "a", "--size", 5, flag)
    assert f"with --size, {flag} adds no" in str(report(*call)["notes"])
    assert "with --size" not in str(report(*call, "--data-start", 3).get("notes"))


def test_strict_shows_a_bug_once_if_working_in_place_changes_nothing(kernels):
    call = ("--call", "out[i] = eight_ulp_up(a[i])", "--expr", "a", "--domain", "1:1.5", "--size", 5, "--strict")
    text = cli(*kernels, *call, "--quiet").out
    assert text.count("FAILED") == 1 and "mismatch in 2 tests" in text
    assert "it fails alike with out in place of a" in text


def test_strict_shows_a_further_bug_in_place_by_itself(kernels):
    call = ("--call", "(out[i] = 0, out[i] = eight_ulp_up(a[i]))", "--expr", "a", "--domain", "1:1.5", "--size", 5)
    text = cli(*kernels, *call, "--strict", "--quiet").out
    assert text.count("FAILED") == 2 and "out=a: mismatch" in text
