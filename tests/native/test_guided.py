"""The default sweep and a scan test at the sizes and values that a kernel's code compares with."""

import platform
import shlex
import shutil

import pytest
from building import each_compiler, folder, write  # noqa: F401
from helpers import EXAMPLES, buffers, cli, refusal, report
from kernels import ADD, needs_compiler

pytestmark = [needs_compiler, pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 processor")]

LIBRARY = """
#include <stddef.h>
#include <stdint.h>
#define ADD(name, T, is_wrong) void name(const T *a, const T *b, T *out, size_t n) { \\
  for (size_t i = 0; i < n; i++) out[i] = a[i] + b[i] + ((is_wrong) && i + 1 == n ? 7 : -(T)0); }
ADD(plain, float, 0)
ADD(at_size, float, n == 4099)
ADD(by_remainder, float, n % 1000 == 999)
ADD(at_float, float, a[i] == -999.0f)
ADD(at_double, double, b[i] == 123.456)
ADD(at_integer, uint32_t, a[i] == 0x1234)
void by_switch(const float *a, const float *b, float *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = a[i] + b[i];
  switch (n) {
  case 700: out[1] = a[1] + b[1]; break;
  case 701: out[2] = a[2] + b[2]; break;
  case 702: out[3] = a[3] + b[3]; break;
  case 704: out[4] = 7; break;
  case 707: out[5] = a[5] + b[5]; break;
  case 709: out[6] = a[6] + b[6]; break;
  }
}
typedef float f32x4 __attribute__((vector_size(16), aligned(4)));
typedef int i32x4 __attribute__((vector_size(16)));
void in_lanes(const float *a, const float *b, float *out, size_t n) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) {
    f32x4 x = *(f32x4 *)(a + i);
    *(f32x4 *)(out + i) = (f32x4)((i32x4)(x + *(f32x4 *)(b + i)) & ~((x > 777.25f) & (x < 777.26f)));
  }
  for (; i < n; i++) out[i] = a[i] + b[i];
}
"""
FOUND_AT = {
    "at_size": "--size 4099",
    "by_remainder": "--size 999",
    "at_float": "--plant a=-999",
    "at_double": "--plant b=123.456",
    "at_integer": "--plant a=4660",
    "by_switch": "--size 704",
    "in_lanes": "a=777.25",
}
MARKED = ("--codelet", EXAMPLES / "guided.c", "--call", "add_marked(a, b, out, n)", *ADD)


def adding(is_wrong):
    write({"k.c": f"{LIBRARY}\nADD(kernel, float, {is_wrong})"})
    return ("--codelet", "k.c", "--call", "kernel(a, b, out, n)", *ADD)


@pytest.mark.usefixtures("folder", "each_compiler")
def test_a_scan_finds_each_hidden_bug_and_gives_no_function_the_constants_of_another():
    write({"k.c": LIBRARY, "alone.c": LIBRARY.partition("ADD(at_size")[0]})
    rows = {row["name"]: row for row in report("scan", "k.c", "--jobs", 1)["kernels"]}
    for name, flags in FOUND_AT.items():
        assert rows[name]["status"] == "failed" and flags in rows[name]["command"], rows[name]
    (alone,) = report("scan", "alone.c", "--jobs", 1)["kernels"]
    assert (rows["plain"]["status"], rows["plain"]["tests"]) == ("passed", alone["tests"])


@pytest.mark.usefixtures("folder")
def test_a_path_for_long_rows_is_tested_just_past_its_threshold():
    # The sweep's own longest row has over four million elements.
    written = report(
        *adding("n > 300000 && n < 400000"), "--max-size", 350_000, "--alignment", 64, "--jobs", 1, diagnose=False
    )
    assert any(test["faults"] and 300_000 < test["size"][0] < 300_100 for test in written["tests"])
    assert max(test["size"][0] for test in written["tests"]) <= 350_000


@pytest.mark.usefixtures("folder")
def test_the_contract_holds_for_these_tests_too():
    limits = ("--domain", "-100:100", "--require", "n != 4099", "--max-size", 5000, "--alignment", 64)
    written = report(*adding("n == 4099 || a[i] == -999.0f"), *limits)
    assert written["summary"]["failed"] == 0 and [4100] in [test["size"] for test in written["tests"]]


def test_they_come_on_top_of_those_listed_and_each_has_a_command_that_repeats_it():
    limits = ("--max-size", 200, "--alignment", 64)
    written, listed = report(*MARKED, *limits), report("list", *MARKED, *limits)
    count = listed["vertices"][0]["tests"]
    failed = [test for test in written["tests"] if test["faults"]]
    assert failed and all(test in written["tests"][count:] for test in failed)
    assert "compares with" in listed["notes"][0]
    (again,) = report(*shlex.split(failed[0]["repro"])[1:], diagnose=False)["tests"]
    assert (again["name"], again["faults"]) == (failed[0]["name"], failed[0]["faults"])


@pytest.mark.usefixtures("folder")
def test_each_dimension_of_a_signature_and_their_products_are_tried():
    write({
        "k.c": """void outer(const float *a, const float *b, float *out, long m, long k) {
          for (long i = 0; i < m; i++) for (long j = 0; j < k; j++) out[i * k + j] = a[i] * b[j];
          if (k == 77 && m) out[0] = 7;
          if (m * k > 200000 && m * k < 210000 && m > 9 && k > 9) out[0] = 7;
        }"""
    })  # fmt: skip
    shape = ("--signature", "a: float[m], b: float[k] -> out: float[m,k]", "--expr", "a * b")
    written = report(
        "--codelet", "k.c", "--call", "outer(a, b, out, m, k)", *shape, "--alignment", 64, "--max-size", 500
    )
    failed = [test["dims"] for test in written["tests"] if test["faults"]]
    assert any(dims["k"] == 77 for dims in failed) and any(dims["m"] * dims["k"] > 200_000 for dims in failed)


@pytest.mark.usefixtures("folder")
def test_a_value_is_planted_in_the_row_of_a_reduction():
    write({"k.c": "float sum(float *a, int n) { float s = 0; while (n--) s += a[n] == -999 ? 0 : a[n]; return s; }"})
    call = ("--call", "out[0] = sum(a, n)", "--reduce", "add", "--data-type", "float")
    (failure,) = report("--codelet", "k.c", *call, "--max-size", 9, "--alignment", 64)["failures"]
    assert "--plant a=-999" in failure["repro"]


def test_a_planted_value_lies_in_the_body_and_at_the_end_and_leaves_the_rest():
    usual, planted = (buffers(*MARKED, "--size", 12, "--data-start", 9000, *more) for more in ((), ("--plant", "b=5")))
    usual["b"][4] = usual["b"][11] = 5
    assert (planted["a"], planted["b"]) == (usual["a"], usual["b"])
    assert "--plant 'x' is no float" in refusal(*MARKED, "--size", 3, "--plant", "a=x")


def test_no_value_is_planted_where_the_operation_would_be_undefined():
    divide = ("--vertex", "BinaryOp1D", "--operation", "DIVIDE", "--data-type", "int", "--size", 3)
    drawn = buffers(*divide, "--input-value", "in1=lowest", "--plant", "in2=-1", "--data-start", 9000)
    assert -1 not in drawn["in2"]


@pytest.mark.skipif(
    not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")),
    reason="needs aarch64-linux-gnu-gcc and qemu-aarch64",
)
def test_a_note_says_where_the_code_is_not_read():
    arm = ("--cc", "aarch64-linux-gnu-gcc", "--runner", "qemu-aarch64", "--max-size", 2, "--alignment", 64)
    assert "found only in code for x86-64" in cli(*MARKED, *arm, "--quiet", "--shard", "1/200").out
