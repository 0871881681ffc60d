"""How a scan finds a library's functions, pairs them, and learns what they take and compute."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import cli, report

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

LIBRARIES = Path(__file__).with_name("libraries")
COPY = "(const float *a, float *out, int n) { for (int i = 0; i < n; i++) out[i] = a[i]; }\n"


def scanned(*words, cwd=None):
    return {row["name"]: row for row in report("scan", *words, "--jobs", 1, cwd=cwd)["kernels"]}


def planned(*words, cwd):
    """Returns what a dry run says that it would do, by each function's name."""
    outcome = cli("scan", *words, "--dry-run", cwd=cwd)
    assert outcome.code == 0, outcome
    lines = outcome.out.partition(" functions would be called")[0].splitlines()[:-1]
    return {line.split()[0]: " ".join(line.split()[2:]).removeprefix("would be called").lstrip(", ") for line in lines}


def verdicts(rows, part):
    """Returns the severity of each failed row whose name has this part, and the status of each other."""
    found = {
        name: row["severity" if row["status"] == "failed" else "status"] for name, row in rows.items() if part in name
    }
    assert found
    return found


@pytest.fixture(scope="module")
def lone():
    return scanned(LIBRARIES / "lone.c")


@pytest.fixture(scope="module")
def twins():
    return scanned(LIBRARIES / "twins.c", "--match", "*_sse", "*_avx")


@pytest.mark.parametrize(
    ("start", "allowed"),
    [("right_", {"passed"}), ("wrong_", {"gross", "extreme"}), ("fault_", {"memory"}), ("other_", {"not-understood"})],
)
def test_a_lone_kernel_is_judged_by_what_it_does(lone, start, allowed):
    assert {name: each for name, each in verdicts(lone, start).items() if each not in allowed} == {}


def test_one_prototype_may_be_an_add_or_a_dot(lone):
    assert (lone["right_one"]["held_to"], lone["right_two"]["held_to"]) == ("ADD", "sum(a * b)")


def test_a_kernel_of_no_known_operation_still_has_its_memory_checked(lone):
    untested = [name for name in verdicts(lone, "other_") if not lone[name]["tests"]]
    assert untested == ["other_quotient"]


@pytest.mark.parametrize("name", ["right_counts_bytes", "right_shares_a_stride"])
def test_the_command_of_a_row_passes_what_the_scan_did(lone, name):
    assert cli(*shlex.split(lone[name]["command"])[1:], "--size", 5).code == 0


def test_a_right_variant_passes_and_a_faulty_one_fails(twins):
    assert {name: each for name, each in verdicts(twins, "_sse").items() if each != "passed"} == {}
    assert {name for name in verdicts(twins, "_avx") if twins[name]["status"] != "failed"} == set()


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_twins_are_paired_by_name_across_files_and_namespaces(tmp_path):
    pairs = {
        "add_avx2": "add_ref", "simd_sub": "ref_sub", "MulRow_Any_SSSE3": "MulRow_C", "divAVX2": "divRef",
        "neg_a_sse_v2": "neg_generic", "abs_neon_x8": "abs_scalar_x1", "gain_scalar_avx": "gain_scalar_ref",
        "relu_unrolled": "relu", "lib_avx2_exp_f32": "lib_ref_exp_f32", "dct_8_sse2": "dct_8_c",
    }  # fmt: skip
    lone = ["add_sat", "dct_4_sse2", "relu_6"]
    (tmp_path / "plain.c").write_text("".join(f"void {name}{COPY}" for name in pairs.values()))
    (tmp_path / "fast.h").write_text("".join(f"static inline void {name}{COPY}" for name in (*pairs, *lone)))
    (tmp_path / "spaces.cpp").write_text(
        f"namespace lib::scalar {{ void f{COPY} }} namespace lib::avx2 {{ void f{COPY} }}"
    )
    plans = planned(".", cwd=tmp_path)
    found = {name: plan.removeprefix("against ") for name, plan in plans.items() if plan}
    assert found == pairs | {"lib::avx2::f": "lib::scalar::f"}


@pytest.mark.parametrize("compiler", ["cc", "clang"])
def test_only_functions_of_numbers_are_called_and_a_dry_run_calls_none(tmp_path, compiler):
    if not shutil.which(compiler):
        pytest.skip("needs clang")
    (tmp_path / "lib.c").write_text(f"""
        #include <stdio.h>
        typedef char letter;
        struct view {{ float *data; }};
        __attribute__((constructor)) void start(void) {{ fclose(fopen("{tmp_path}/ran", "w")); }}
        int text(const char *s) {{ return *s; }}
        int named_text(const letter *s) {{ return *s; }}
        void rows(float **a, int n) {{ a[0][0] = n; }}
        void callback(float (*f)(float), float *a) {{ *a = f(*a); }}
        void viewed(struct view *v) {{ *v->data = 0; }}
        void untyped(void *p) {{ *(int *)p = 0; }}
        void copy{COPY}""")
    plans = planned("lib.c", "--cc", compiler, cwd=tmp_path)
    assert {name for name, plan in plans.items() if not plan.startswith("not called")} == {"copy"}
    assert len(plans) == 8 and not (tmp_path / "ran").exists()


def test_what_crashes_hangs_or_does_not_compile_costs_only_its_own_row(tmp_path):
    (tmp_path / "broken.c").write_text("void f(float *a) { a[0] = ; }")
    (tmp_path / "lib.c").write_text(f"""
        #include <stdio.h>
        void copy_ref{COPY}
        void copy_mine(const float *a, float *out, int n) {{ *(volatile int *)0 = 1; }}
        void spins(float *out, int n) {{ for (volatile int i = 0;;); }}
        void logs(float *out, int n) {{
          static FILE *log;
          if (!log) log = fopen("log.txt", "w");
          while (n--) out[n] = !log;
        }}
        void left_out{COPY}""")
    rows = scanned(".", "--match", "copy_*", "spins", "logs", cwd=tmp_path)
    statuses = {Path(name).name: row["status"] for name, row in rows.items()}
    unknown = dict.fromkeys(["broken.c", "spins", "logs"], "not-understood")
    assert statuses == {"copy_ref": "passed", "copy_mine": "failed", **unknown}
    assert rows["logs"]["tests"] and not (tmp_path / "log.txt").exists()


def test_a_header_of_prototypes_is_scanned_with_its_library(tmp_path):
    (tmp_path / "lib.h").write_text("""
        #ifdef __cplusplus
        extern "C" {
        #endif
        typedef struct { int (*hook)(int); } options;
        __attribute__((visibility("default"))) float top(const float *a,
                                                         int n);
        void evens_ref(const float *a, float *out, int n);
        void evens_sse(const float *a, float *out, int n);
        #ifdef __cplusplus
        }
        #endif""")
    (tmp_path / "lib.c").write_text("""
        float top(const float *a, int n) { return a[n - 1]; }
        void evens_ref(const float *a, float *out, int n) { for (int i = 0; i < n; i++) out[i] = a[2 * i]; }
        void evens_sse(const float *a, float *out, int n) { while (n--) out[n] = a[n < 20 ? 2 * n : n]; }""")
    subprocess.run(["cc", "-O1", "-shared", "-fPIC", "lib.c", "-o", "libk.so", "-lm"], cwd=tmp_path, check=True)
    assert list(planned("lib.h", "--link", "libk.so", cwd=tmp_path)) == ["top", "evens_ref", "evens_sse"]
    row = scanned("lib.h", "--link", "libk.so", "--match", "evens_sse", cwd=tmp_path)["evens_sse"]
    assert (row["severity"], row["held_to"], row["faults"]) == ("gross", "evens_ref", ["mismatch"])


def test_each_source_takes_its_flags_from_compile_commands(tmp_path):
    for folder in ("build", "my include"):
        (tmp_path / folder).mkdir()
    (tmp_path / "my include" / "config.h").write_text("")
    (tmp_path / "build" / "includes.rsp").write_text('-I"../my include"')
    for name in ("cmake.c", "bear.c"):
        (tmp_path / name).write_text(f'#include "config.h"\nvoid NAME{COPY}')
    arguments = [
        "cc",
        "-c",
        "-D",
        "NAME=by_bear",
        "-I",
        "../my include",
        "-MD",
        "-MF",
        "x/y.d",
        "-o",
        "x/y.o",
        "../bear.c",
    ]
    entries = [
        {
            "file": str(tmp_path / "cmake.c"),
            "command": "/usr/bin/cc -DNAME=by_cmake @includes.rsp -o x/z.o -c ../cmake.c",
        },
        {"file": "../bear.c", "arguments": arguments},
    ]
    commands = [{"directory": str(tmp_path / "build"), **each} for each in entries]
    (tmp_path / "build" / "compile_commands.json").write_text(json.dumps(commands))
    plans = planned("cmake.c", "bear.c", "--compile-commands", "build/compile_commands.json", cwd=tmp_path)
    assert plans == {"by_cmake": "", "by_bear": ""}
