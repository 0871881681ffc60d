"""What a scan's sample finds, how it ranks that, and what it only measures."""

import json
import platform
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import cli, report

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return tmp_path_factory.mktemp("saved")


@pytest.fixture(scope="module")
def rows(saved):
    source = Path(__file__).with_name("verdicts.c")
    kernels = report("scan", source, "--match", "*_x?", "caller", "--jobs", 1, "--save", saved)["kernels"]
    return {row["name"]: row for row in kernels}


def run_command(row, *further, cwd=None):
    return cli(*shlex.split(row["command"])[1:], *further, cwd=cwd)


@pytest.mark.parametrize(
    ("name", "severity"),
    [
        ("ramp_x1", "none"),
        ("ramp_x2", "gross"),
        ("ramp_x3", "gross"),
        ("ramp_x4", "extreme"),
        ("ramp_x5", "gross"),
        ("ramp_x6", "extreme"),
        ("ramp_x7", "gross"),
        ("ramp_x8", "memory"),
        ("minus_x1", "gross"),
        ("third_x1", "rounding"),
        ("third_x2", "rounding"),
        ("product_x1", "rounding"),
        ("mean_x1", "extreme"),
        ("mean_x2", "gross"),
        ("wave_x1", "rounding"),
        ("grow_x1", "extreme"),
        ("faint_x1", "gross"),
        ("clip_x1", "none"),
        ("clip_x2", "gross"),
        ("stage_x1", "none"),
        ("scaled_x1", "none"),
    ],
)
def test_each_variant_has_the_severity_of_its_fault(rows, name, severity):
    status = "passed" if severity in ("none", "rounding") else "failed"
    assert (rows[name]["status"], rows[name]["severity"]) == (status, severity), rows[name]["reason"]


def test_what_does_not_fail_is_measured(rows):
    assert 0.5 < rows["third_x1"]["max_ulp"] <= 2
    assert rows["third_x2"]["sign_of_zero"] and "max_ulp" not in rows["third_x2"]
    assert rows["product_x1"]["complex_infinities"]


def test_a_precondition_is_in_the_row_and_in_its_command(rows):
    assert "low below 0 and high above 0" in rows["clip_x1"]["reason"] and "--domain" in rows["clip_x1"]["command"]
    assert "a power of two" in rows["stage_x1"]["reason"] and "--require" in rows["stage_x1"]["command"]


def test_a_failure_is_shrunk_and_its_command_shows_it(rows):
    assert "at --size 61:" in rows["ramp_x2"]["reason"]
    outcome = run_command(rows["ramp_x2"])
    assert outcome.code == 1 and "mismatch" in outcome.out


def test_no_limit_is_learnt_from_a_bug(rows, saved):
    assert rows["ramp_x9"]["severity"] == "gross" and "max_ulp" not in rows["ramp_x9"]
    assert "--max-" not in rows["ramp_x9"]["command"] + (saved / "ramp_x9.opts").read_text()
    assert run_command(rows["ramp_x9"]).code == 1


def test_a_result_that_does_not_repeat_is_called_so(rows):
    assert rows["total_x1"]["reason"].startswith("two calls with the same inputs differ")


def test_a_scan_that_can_call_nothing_says_why_in_its_report(tmp_path):
    (tmp_path / "include" / "lib").mkdir(parents=True)
    (tmp_path / "include" / "lib" / "types.h").write_text("typedef float real;\n")
    (tmp_path / "lost.c").write_text('#include "lib/types.h"\n')
    (tmp_path / "open.c").write_text("void f(float *a) {\n  if (a) {\n")
    (tmp_path / "vector.c").write_text("#ifdef __riscv_vector\nvoid g(float *a) { *a = 0; }\n#endif\n")
    outcome = cli("scan", ".", "--json", "report.json", "--jobs", 1, cwd=tmp_path)
    assert outcome.code == 2 and "no kernel could be tested" in outcome.err
    written = json.loads((tmp_path / "report.json").read_text())
    reasons = {row["name"]: row["reason"] for row in written["kernels"]}
    assert reasons["lost.c"].endswith("; add --cflags=-Iinclude")
    assert reasons["open.c"].startswith("it does not compile: open.c:") and "/unit" not in reasons["open.c"]
    assert any("--target native rvv:256" in note and "vector.c" in note for note in written["notes"])


def test_a_missing_brace_is_not_blamed_on_the_code_that_follows_the_file(tmp_path):
    (tmp_path / "open.c").write_text("void f(float *a, float *out, int n) {\n  if (n) {\n")
    words = ("--call", "f(a, out, n)", "--operation", "negate", "--data-type", "float")
    outcome = cli("--codelet", "open.c", *words, cwd=tmp_path)
    assert outcome.code == 2 and "a closing brace is missing" in outcome.err and "runtime" not in outcome.err


def test_the_limits_that_are_saved_pass_a_whole_sweep(rows, saved):
    outcome = cli("batch", saved / "third_x1.opts", saved / "product_x1.opts", "--jobs", 1)
    assert outcome.code == 0, outcome.out


def test_a_function_that_lacks_a_symbol_is_named_with_it(rows):
    assert rows["caller"]["status"] == "not-understood"
    assert "no scanned file defines defined_elsewhere" in rows["caller"]["reason"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 processor")
def test_a_header_gets_the_headers_and_macros_that_it_takes_for_granted(tmp_path):
    (tmp_path / "include").mkdir()
    (tmp_path / "include" / "types.h").write_text("typedef int32_t sample_t;\n")
    (tmp_path / "include" / "steps.h").write_text("#ifdef LIB_HAVE_SSE\nenum { STEP = 1 };\n#endif\n")
    loop = "(sample_t *out, const sample_t *a, int n) {{ for (int i = 0; i < n; i += {}) out[i] = a[i] & INT_MAX; }}"
    (tmp_path / "low.h").write_text(
        f"#include <steps.h>\nstatic inline void low_generic{loop.format(1)}\n"
        f"#ifdef LIB_HAVE_SSE2\nstatic inline void low_sse2{loop.format('STEP')}\n#endif\n"
    )
    kernels = report("scan", "low.h", "--cflags=-Iinclude", "--jobs", 1, cwd=tmp_path)["kernels"]
    assert {row["name"]: row["status"] for row in kernels} == {"low_generic": "passed", "low_sse2": "passed"}
    variant = next(row for row in kernels if row["name"] == "low_sse2")
    assert run_command(variant, "--size", 5, cwd=tmp_path).code == 0


@pytest.mark.skipif(platform.machine() != "x86_64", reason="its intrinsics are x86's")
def test_clang_finds_unused_static_functions_beside_its_own_intrinsics(tmp_path):
    if not shutil.which("clang"):
        pytest.skip("needs clang")
    header = tmp_path / "twice.h"
    header.write_text("#include <immintrin.h>\nstatic inline void twice(float *a, int n) { while (n--) a[n] *= 2; }\n")
    assert [row["name"] for row in report("scan", header, "--cc", "clang", "--dry-run")["kernels"]] == ["twice"]
