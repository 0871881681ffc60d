"""`out` in place of an input under --strict, and inside one under `--alias a+1`."""

import shlex
import shutil
import subprocess

import pytest
from helpers import EXAMPLES, cli, kinds, messages, refusal, report

from codelet_test import run

ADD = ("--operation", "add", "--data-type", "float")
IN_PLACE = ("--codelet", EXAMPLES / "in_place.c")

HEADER = """
#include <stddef.h>
#define APART __restrict
typedef float *APART own_floats;
void on_input(const float *APART a, const float *b, float *out, size_t n);
void on_output(const float *a, const float *b, own_floats out, size_t n);
void unmarked(const float *a, const float *b, float *out, size_t n);
#define REORDERED(out, b, a, n) on_input(a, b, out, n)
"""
LOOP = "{ for (size_t i = 0; i < n; i++) out[i] = a[i] + b[i]; }"
DEFINITIONS = HEADER.replace("n);", f"n) {LOOP}")

KERNELS = """
#include <math.h>
#include <stdlib.h>
#include <string.h>
#define EACH for (size_t i = 0; i < n; i++)
#define SIG const float *a, const float *b, float *out, size_t n
void add(SIG) { EACH out[i] = a[i] + b[i]; }
void backwards(SIG) { while (n--) out[n] = a[n] + b[n]; }
void late_pairs(SIG) {
  EACH if (i == 3000 && i + 1 < n) { float next = a[i + 1]; out[i] = a[i] + b[i]; i++; out[i] = next + b[i]; }
       else out[i] = a[i] + b[i];
}
void changes_first(SIG) { add(a, b, out, n); if (n && out == a + 1) out[-1] = 12345; }
void writes_past(SIG) { add(a, b, out, n); if (out == a + 1) out[n] = 0; }
void writes_before(SIG) { add(a, b, out, n); if (out == a + 1) out[-2] = 0; }
void reads_past_b(SIG) { add(a, b, out, n); if (out == a + 1) (void)*(volatile const float *)&b[n]; }
void reads_before(SIG) { add(a, b, out, n); if (out == a + 1) (void)*(volatile const float *)&a[-1]; }
void skips_last(SIG) { add(a, b, out, n - (n > 0)); }
void dies(SIG) { if (n > 2) abort(); add(a, b, out, n); }
void bounded(SIG) { EACH { if (fabsf(a[i]) > 4) abort(); out[i] = a[i] + b[i]; } }
void careless(SIG) { EACH out[i] = fabsf(a[i]) > 4 ? 0 : a[i] + b[i]; }
void divide(const int *a, const int *b, int *out, size_t n) { EACH out[i] = a[i] / b[i]; }
"""


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    path = tmp_path_factory.mktemp("aliasing") / "kernels.c"
    path.write_text(KERNELS)
    path.with_name("reference.py").write_text("def add(a, b):\n    return a + b\n")
    return path


def shifted(kernels, name, *flags):
    return list(run("--codelet", kernels, "--call", f"{name}(a, b, out, n)", "--alias-only", *flags))


def aliases(found):
    return [test.get("alias") for test in found["tests"]]


def test_strict_finds_a_tail_that_is_wrong_only_in_place():
    command = (*IN_PLACE, "--call", "add_last_vector_again(a, b, out, n)", *ADD, "--size", 7)
    assert cli(*command).code == 0
    apart, in_a, in_b = run(*command, "--strict")
    assert (apart.status, kinds([in_a]), kinds([in_b])) == ("passed", {"mismatch"}, {"mismatch"})
    assert "a --strict check: out is a" in messages([in_a])
    assert "--alias a --alias-only" in in_a.repro
    assert [each.status for each in run(*shlex.split(in_a.repro)[1:])] == ["failed"]
    assert [each.status for each in run(*shlex.split(apart.repro)[1:])] == ["passed"]


def test_an_explicit_alias_is_tested_despite_restrict():
    found = report(*IN_PLACE, "--call", "add_restrict(a, b, out, n)", *ADD, "--size", 7, "--strict", "--alias", "a")
    assert aliases(found) == [None, "a"]
    assert any("in place of b, since restrict forbids it" in note for note in found["notes"])


@pytest.mark.parametrize(
    ("call", "flags", "expected"),
    [
        ("out[i] = a[i] + b[0]", ADD, [None, "a"]),
        ("out[i] = a[i]", ("--data-type", "float", "--cast", "double"), [None]),
        ("a[i] += b[i]", ADD, [None]),
    ],
)
def test_strict_leaves_out_the_inputs_that_out_cannot_be(call, flags, expected):
    assert aliases(report("--call", call, *flags, "--size", 3, "--strict")) == expected


@pytest.mark.parametrize(
    ("compiler", "suffix", "is_prebuilt", "call", "expected"),
    [
        ("gcc", ".c", False, "REORDERED(out, b, a, n)", [None, "b"]),
        ("gcc", ".c", True, "on_output(a, b, out, n)", [None]),
        ("g++", ".cpp", False, "on_output(a, b, out, n)", [None]),
        ("g++", ".cpp", True, "on_input(a, b, out, n)", [None, "b"]),
        ("g++", ".cpp", True, "unmarked(a, b, out, n)", [None, "a", "b"]),
        ("clang", ".c", True, "REORDERED(out, b, a, n)", [None, "b"]),
        ("clang++", ".cpp", True, "on_output(a, b, out, n)", [None]),
    ],
)
def test_the_compiler_tells_of_restrict(tmp_path, compiler, suffix, is_prebuilt, call, expected):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    source, header = tmp_path / f"add{suffix}", tmp_path / ("add.h" if suffix == ".c" else "add.hpp")
    source.write_text(DEFINITIONS)
    files = ("--codelet", source)
    if is_prebuilt:
        header.write_text(HEADER)
        subprocess.run([compiler, "-shared", "-fPIC", source, "-o", tmp_path / "libadd.so"], check=True)
        files = ("--codelet", tmp_path / "libadd.so", "--include", header)
    tool = "--cc" if suffix == ".c" else "--cxx"
    assert aliases(report(*files, tool, compiler, "--call", call, *ADD, "--size", 3, "--strict")) == expected


def test_restrict_is_found_on_a_prototype_beside_inline_code(tmp_path):
    (tmp_path / "add.cpp").write_text(DEFINITIONS)
    (tmp_path / "add.hpp").write_text(HEADER + "inline void clear(own_floats p, size_t n) { while (n--) *p++ = 0; }")
    subprocess.run(["c++", "-c", "add.cpp"], cwd=tmp_path, check=True)
    command = ("--codelet", "add.o", "--include", "add.hpp", "--call", "on_output(a, b, out, n)", *ADD, "--size", 3)
    assert aliases(report(*command, "--strict", cwd=tmp_path)) == [None]


@pytest.mark.parametrize("claim", ["operation", "expr", "reference", "reference-call"])
def test_an_offset_expects_the_elements_in_order(kernels, claim):
    value = {
        "operation": "add",
        "expr": "a + b",
        "reference": f"{kernels.with_name('reference.py')}:add",
        "reference-call": "add(a, b, out, n)",
    }[claim]
    flags = (f"--{claim}", value, "--data-type", "float", "--alias", "a+1", "b+3", "--size", "4..20", 3000)
    assert {each.status for each in shifted(kernels, "add", *flags)} == {"passed"}
    assert {each.status for each in shifted(kernels, "backwards", *flags)} == {"failed"}


def test_a_loop_that_the_compiler_vectorises_passes(kernels):
    flags = (*ADD, "--cflags=-O3", "--alias", "a", "+", "1,", "b", "+2", "--size", 0, 1, 100)
    found = shifted(kernels, "add", *flags)
    assert {(each.as_dict()["alias"], each.status) for each in found} == {("a+1", "passed"), ("b+2", "passed")}


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("late_pairs", "mismatch", "out[3001]"),
        ("changes_first", "clobber", "a[0]"),
        ("writes_past", "overwrite", "out[4000]"),
        ("writes_before", "overwrite", "out[-2]"),
        ("reads_past_b", "overread", "b[4000]"),
        ("reads_before", "overread", "out[-2]"),
        ("skips_last", "unwritten", "out[3999]"),
        ("dies", "crash", "SIGABRT"),
    ],
)
def test_faults_show_under_an_offset(kernels, name, kind, words):
    found = shifted(kernels, name, *ADD, "--alias", "a+1", "--size", 4000)
    assert kinds(found) == {kind}
    assert words in messages(found)


@pytest.mark.parametrize("name", ["bounded", "careless"])
def test_results_that_leave_the_domain_are_no_fault(kernels, name):
    flags = (*ADD, "--domain=-4:4", "--alias", "a+1", "--size", "0..30", 1000)
    assert kinds(shifted(kernels, name, *flags)) == set()


def test_a_crash_inside_the_domain_is_a_fault(kernels):
    flags = (*ADD, "--finite-only", "--alias", "a+1", "--size", 3)
    assert kinds(shifted(kernels, "dies", *flags)) == {"crash"}


@pytest.mark.parametrize("claim", [("--operation", "div"), ("--expr", "a / b")])
def test_a_result_that_becomes_a_zero_divisor_is_no_fault(kernels, claim):
    found = shifted(kernels, "divide", *claim, "--data-type", "int", "--alias", "b+1", "--size", "0..12", 500)
    assert {each.status for each in found} == {"passed", "unchecked"}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("a+x",), "needs a number of elements"),
        (("a+5000",), "from 0 to 1024"),
        (("c+1",), "is no input"),
        (("a+1", "--alignment", 16), "as in a+4"),
    ],
)
def test_a_bad_offset_is_refused(flags, words):
    assert words in refusal("--call", "out[i] = a[i] + b[i]", *ADD, "--alias", *flags)
