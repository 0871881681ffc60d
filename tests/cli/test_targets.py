"""--target, and kernels that need instructions which the processor lacks."""

import json
import platform
import shlex
import shutil
from pathlib import Path

import jsonschema
import pytest
from building import prebuild
from helpers import cli, refusal, report

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "docs/report.schema.json").read_text())
ADD = ("--operation", "add", "--data-type", "float")
# The size chooses the instruction, so that one program serves.
X86 = """
void add(const float *a, const float *b, float *out, int n) {
  for (int i = 0; i < n; i++) out[i] = a[i] + b[i];
  if (n == 1) __asm__ volatile("tilerelease");
  if (n == 2) __asm__ volatile("vfmaddps %%xmm1, %%xmm1, %%xmm1, %%xmm1" ::: "xmm1");
  if (n == 3) __asm__ volatile("vprotd $1, %%xmm1, %%xmm1" ::: "xmm1");
  if (n == 4) __builtin_trap();
}
"""


def needs(*tools):
    return pytest.mark.skipif(not all(map(shutil.which, tools)), reason=f"needs {' and '.join(tools)}")


def lacks(flag):
    is_so = platform.machine() == "x86_64" and flag not in Path("/proc/cpuinfo").read_text().split()
    return pytest.mark.skipif(not is_so, reason=f"for an x86 processor without {flag}")


needs_arm = needs("aarch64-linux-gnu-gcc", "qemu-aarch64")


@pytest.fixture(scope="module")
def x86(tmp_path_factory):
    library = tmp_path_factory.mktemp("x86") / "add.so"
    prebuild(str(library), X86)
    return ("--codelet", str(library), "--call", "add(a, b, out, n)", *ADD)


@pytest.mark.parametrize(
    ("size", "name"),
    [pytest.param(1, "AMX", marks=lacks("amx_tile")), pytest.param(2, "FMA4", marks=lacks("fma4")),
     pytest.param(3, "XOP", marks=lacks("xop"))],
)  # fmt: skip
def test_missing_instructions_are_refused_by_name(x86, size, name):
    assert f"needs {name} instructions, which the processor lacks" in refusal(*x86, "--size", size)


@lacks("xop")
def test_a_trap_is_a_crash_and_a_batch_skips_what_cannot_run(x86, tmp_path):
    for size in (3, 4, 5):
        (tmp_path / f"{size}.opts").write_text(shlex.join([*x86, "--size", str(size)]))
    content = report("batch", tmp_path)
    jsonschema.validate(content, SCHEMA)
    assert content["skipped"] == [{"file": str(tmp_path / "3.opts"), "reason": "the processor lacks XOP"}]
    assert [[fault["kind"] for fault in test["faults"]] for test in content["tests"]] == [["crash"], []]
    outcome = cli("batch", tmp_path / "3.opts", tmp_path / "5.opts")
    assert outcome.code == 0 and "SKIPPED" in outcome.out and "All passed" not in outcome.out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--call f(a,out,n) --target sve:100", "one of sve:128, sve:256"),
        ("--call f(a,out,n) --target rvv", "needs a vector length"),
        ("--call f(a,out,n) --target arm", "is not one of native"),
        ("--call f(a,out,n) --target native --runner env", "chooses the runner itself"),
        ("--vertex Add --target native", "is for your own kernel"),
    ],
)
def test_a_bad_target_is_refused(words, cause):
    assert cause in refusal(*words.split())


def test_what_to_install_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    message = refusal("--call", "f(a, out, n)", "--target", "rvv:512")
    assert "apt-get install g++-riscv64-linux-gnu qemu-user" in message


@needs_arm
def test_each_vector_length_is_a_run_and_its_failures_can_be_repeated(tmp_path):
    kernel = ("--codelet", ROOT / "examples/arm/sve.c", "--call", "add_sve_256(a, b, out, n)", *ADD, "--size", 16)
    known = tmp_path / "known.txt"
    content = report(*kernel, "--target", "SVE:256", "sve:128", "--save-known-failures", known)
    jsonschema.validate(content, SCHEMA)
    assert [(test["target"], test["status"]) for test in content["tests"]] == [
        ("sve:256", "passed"),
        ("sve:128", "failed"),
    ]
    assert "@sve:128" in content["tests"][1]["name"]
    again = report(*shlex.split(content["tests"][1]["repro"])[1:], diagnose=False)
    assert [test["faults"] for test in again["tests"]] == [content["tests"][1]["faults"]]
    # A batch hands its targets to the files that can have one.
    (tmp_path / "a.opts").write_text(shlex.join(map(str, kernel)))
    (tmp_path / "b.opts").write_text("--vertex UnaryOp1D --operation abs --data-type half")
    content = report("batch", "--target", "aarch64", "sve:128", tmp_path, "--known-failures", known)
    assert content["summary"] == {"total": 2, "passed": 1, "failed": 0, "unchecked": 1, "known": 1}
    assert [(each["target"], each["reason"]) for each in content["skipped"]] == [("aarch64", "the processor lacks SVE")]


@needs("riscv64-linux-gnu-gcc", "qemu-riscv64", "clang")
def test_risc_v_vectors():
    kernel = ("--codelet", ROOT / "examples/riscv/rvv.c", "--call", "add_rvv(a, b, out, n)", *ADD, "--size", 35)
    assert report(*kernel, "--target", "rvv:256")["summary"]["passed"] == 1


@needs_arm
def test_a_scan_takes_the_functions_of_its_target(tmp_path):
    flip = "(const int *a, int *out, int n) { %s for (int i = 0; i < n; i++) out[i] = ~a[i]; }\n"
    (tmp_path / "x86.c").write_text(f"#include <immintrin.h>\nvoid sse{flip % ''}")
    (tmp_path / "arm.c").write_text(
        f"#ifdef __ARM_NEON\nvoid one{flip % 'out[n] = 0;'}#endif\n"
        + f"#ifdef __ARM_FEATURE_SVE\nvoid two{flip % ''}#endif\n"
        + "void three" + flip % '__asm__ volatile(".inst 0x2598e3e0");'
    )  # fmt: skip
    content = report("scan", "--target", "aarch64", tmp_path)
    jsonschema.validate(content, SCHEMA)
    rows = {Path(row["name"]).name: row for row in content["kernels"]}
    assert {name: row["reason"] for name, row in rows.items() if row["status"] == "skipped"} == {
        "two": "the processor lacks SVE",
        "three": "the processor lacks SVE",
        "x86.c": "the processor lacks x86",
    }
    assert (rows["one"]["target"], rows["one"]["status"]) == ("aarch64", "failed")
    assert "--target aarch64" in rows["one"]["command"]
