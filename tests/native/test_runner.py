"""`--runner`: kernels for the other processor, under qemu."""

import platform
import shlex
import shutil
import subprocess

import pytest
from helpers import EXAMPLES, cli, kinds, refusal, report
from kernels import ADD, adding, kinds_by_size, needs_compiler

from codelet_test import run

OTHER = "x86_64" if platform.machine() == "aarch64" else "aarch64"
CROSS, QEMU = f"{OTHER}-linux-gnu-gcc", f"qemu-{OTHER}"
ADD_C = ("--codelet", EXAMPLES / "add.c", "--call", "add_f32(a, b, out, n)", *ADD, "--size", 5)


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {', '.join(programs)}")


pytestmark = [needs_compiler, needs(CROSS, QEMU)]


@pytest.fixture(autouse=True)
def _cross_compiler(monkeypatch):
    monkeypatch.setenv("CC", CROSS)
    monkeypatch.delenv("CXX", raising=False)


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
@pytest.mark.parametrize(
    ("call", "operation", "expected"),
    [
        ("max_neon(a, b, out, n)", "max", {}),
        ("max_neon_keeping_nan(a, b, out, n)", "max", {3001: {"mismatch"}}),
        ("negate_neon_pair_load(a, out, n)", "negate", {1: {"overread"}, 3001: {"overread"}}),
    ],
)
def test_the_neon_examples(call, operation, expected):
    kernel = ("--codelet", EXAMPLES / "arm" / "neon.c", "--call", call, "--operation", operation)
    tools = ("--cc", "aarch64-linux-gnu-gcc", "--runner", "qemu-aarch64")
    results = run(*kernel, *tools, "--data-type", "float", "--size", 1, 2, 3001, "--data-start", 0)
    assert kinds_by_size({"tests": [result.as_dict() for result in results]}) == expected


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
def test_neon_loads_and_stores_need_no_alignment(tmp_path):
    (tmp_path / "not.c").write_text("""#include <arm_neon.h>
    void not20(const char *a, char *out) {
      vst1q_u32((void *)out, vmvnq_u32(vld1q_u32((const void *)a)));
      vst1_lane_u32((void *)(out + 16), vmvn_u32(vld1_dup_u32((const void *)(a + 16))), 0);
    }""")
    kernel = ("--codelet", tmp_path / "not.c", "--call", "not20(a, out)", "--operation", "bitwise_not")
    tools = ("--cc", "aarch64-linux-gnu-gcc", "--runner", "qemu-aarch64")
    assert kinds(run(*kernel, *tools, "--data-type", "uint8", "--size", 20, "--align-start", 1)) == set()


def test_each_kind_of_fault_is_found_and_the_repro_needs_no_variable(tmp_path, monkeypatch, capsys):
    faults = """
        volatile float *in = a;
        if (n == 1) out[n] = 0;
        if (n == 2) in[n];
        if (n == 3) in[0] = 7;
        if (n == 4) *(volatile int *)((char *)a + 1);
        if (n == 5) { int fesetround(int); fesetround(0xC00) && fesetround(0xC00000); }
        if (n == 6) puts("last words"), abort();
        if (n == 7) for (;;) in[0];
        if (n == 8) out[0] = -out[0];
    """
    args = (*adding(tmp_path, faults), "--runner", QEMU, "--timeout", 0.5, "--size", "1..9", "--random-seed", 0)
    tests = [result.as_dict() for result in run(*args)]
    found = ["overwrite", "overread", "clobber", "misaligned", "fp-state", "crash", "timeout", "mismatch"]
    assert kinds_by_size({"tests": tests}) == {n: {kind} for n, kind in enumerate(found, 1)}
    assert "after printing: last words" in tests[5]["faults"][0]["message"]
    assert "qemu" not in capsys.readouterr().err
    monkeypatch.delenv("CC")
    assert [fault.kind for each in run(*shlex.split(tests[1]["repro"])[1:]) for fault in each.faults] == ["overread"]


def test_the_output_says_what_ran_and_shows_no_time():
    outcome = cli(*ADD_C, "--runner", f"{QEMU} -L /usr/{OTHER}-linux-gnu", "--cycles")
    assert outcome.code == 0 and "time:" not in outcome.out
    assert f"built for {OTHER}, and run under {QEMU}" in outcome.out and "own buffers were not" in outcome.out
    assert "--cycles shows nothing under --runner" in outcome.err
    for runner, cause in [("false", "exit code 1"), (f"{QEMU} -L /nowhere", "Could not open")]:
        message = refusal(*ADD_C, "--runner", runner)
        assert "does not start the kernel's program" in message and cause in message


def test_accuracy_of_a_library_whose_char_is_signed(tmp_path):
    text, library = "float widen(signed char x) { return x == -77 ? -77.00001f : x; }", tmp_path / "libwiden.so"
    subprocess.run([CROSS, "-shared", "-fPIC", "-x", "c", "-", "-o", library], input=text, text=True, check=True)
    call = ("--codelet", library, "--call", "out[i] = widen(a[i])", "--data-type", "char", "--cast", "float")
    written = report("accuracy", *call, "--runner", QEMU)
    (test,) = written["tests"]
    assert (test["max_ulp"], test["worst_input"], test["inputs"]) == (1, ["-77"], 256)
    assert any("plain char is unsigned" in note for note in written["notes"]) == (OTHER == "aarch64")


@needs(f"{OTHER}-linux-gnu-g++")
def test_a_poplar_vertex_gets_the_cross_compiler_for_cxx():
    vertex = ("--codelet", EXAMPLES / "faulty_vertices.cpp", "--vertex", "SharedWord", "--operation", "add")
    results = run(*vertex, "--data-type", "half", "--runner", QEMU, "--size", 1, 2)
    assert [[fault.kind for fault in result.faults] for result in results] == [[], ["race"]]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), f"builds for {OTHER}, and this machine is {platform.machine()}; add --runner {QEMU}"),
        (("--cc", "cc", "--runner", QEMU), f"runs programs for {OTHER}, but cc builds for"),
        (("--runner", "no-such-runner"), "'no-such-runner', which was not found"),
        (("--runner", " "), "--runner is empty"),
        (("--runner", "'qemu"), "--runner is no command"),
        (("--cc", "mips-linux-none-gcc", "--runner", QEMU), "apt-get install gcc-mips-linux-none"),
    ],
)
def test_tools_that_do_not_go_together_are_refused(flags, cause):
    assert cause in refusal(*ADD_C, *flags)
