"""Files, libraries, flags, compilers and the cache."""

import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from building import (  # noqa: F401
    ADD,
    ADD_FLOAT,
    CALL_ADD,
    assert_passes,
    each_compiler,
    error_of,
    folder,
    outcome_of,
    prebuild,
    write,
)
from helpers import ADD_HALF, cli, cli_process, report
from kernels import needs_compiler

pytestmark = [needs_compiler, pytest.mark.usefixtures("folder")]

WRONG = ADD.replace("a[i] + b[i]", "a[i] - b[i]")
HEADER = "void add(const float *, const float *, float *, int);\n"
MAIN = "int main(void) { return 3; }\n"
ABS = ("--call", "out[i] = fabsf(a[i])", "--operation", "abs", "--data-type", "float")


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"k.c": "\ufeff" + (ADD + MAIN).replace("\n", "\r\n")}, "--codelet k.c"),
        ({"k.h": "inline " + ADD}, "--codelet k.h --cflags=-O0"),
        ({"k.h": f"namespace {{ {ADD} }}"}, "--codelet k.h"),
        ({"k.h": HEADER, "k.cpp": ADD + MAIN}, "--codelet k.h --link k.cpp"),
        ({"k.h": HEADER, "k.c": ADD}, "--codelet k.c k.h --link ./k.c --cflags --std=c99 -shared -fPIC"),
        ({"k.c": '#include "call.h"', "my inc/call.h": ADD}, "--codelet k.c --cflags -I 'my inc'"),
        ({"k.cpp": f'extern "C" {HEADER}', "k.c": ADD}, "--codelet k.cpp --link k.c --cflags '-std=c++17 -Werror'"),
    ],
)
def test_sources(files, options):
    write(files)
    assert_passes(*shlex.split(options), *CALL_ADD)


@pytest.mark.usefixtures("each_compiler")
def test_strict_flags_are_for_the_users_lines_only():
    write({"k.c": f"{HEADER}{ADD}static void spare(void) {{}}\nint main(void) {{ spare(); }}\n"})
    strict = "--cflags=-std=c99 -pedantic -Wall -Wextra -Wconversion -Wmissing-prototypes -Werror -lm"
    assert_passes("--codelet", "k.c", *CALL_ADD, strict)


def test_a_warning_about_the_users_line_is_an_error_if_asked():
    write({"k.c": ADD.replace("{", "{ int spare;", 1)})
    assert "unused variable" in error_of("--codelet", "k.c", *CALL_ADD, "--cflags=-Wall -Werror")


def test_nothing_is_fused_unless_asked():
    with open("/proc/cpuinfo") as stream:
        if " fma " not in stream.read():
            pytest.skip("needs an x86 with fused multiply-add")
    write({"ref.py": "import numpy as np\nf = lambda a, b: (a * a).astype(np.float32) - b\n"})
    options = ("--call", "out[i] = a[i] * a[i] - b[i]", "--reference", "ref.py:f", "--data-type", "float")
    assert_passes(*options, "--cflags=-mfma")
    assert outcome_of(*options, "--cflags=-mfma -ffp-contract=fast").code == 1


def test_a_library_is_loaded_by_its_path_whatever_its_soname():
    prebuild("libk.so.1", WRONG, "-Wl,-soname,libk.so.1")
    prebuild("libk.so.1.2", ADD, "-Wl,-soname,libk.so.1")
    printed = assert_passes("--codelet", "libk.so.1.2", *CALL_ADD)
    assert "no header declares add" in printed and "is prebuilt" in printed


def test_a_library_without_a_header_takes_halves_as_bits():
    prebuild("k.so", "unsigned short flip(unsigned short x) { return x ^ 0x8000; }")
    assert_passes("--codelet", "k.so", "--call", "out[i] = flip(a[i])", "--operation", "negate", "--data-type", "half")


@pytest.mark.parametrize("file", ["k.c", "k.so"])
def test_the_users_function_is_called_and_not_the_built_in_one(file):
    wrong = "float fabsf(float x) { return x; }\n"
    write({"k.c": wrong})
    prebuild("k.so", wrong)
    assert outcome_of("--codelet", file, *ABS).code == 1


def test_a_function_that_the_file_lacks_is_pointed_out():
    prebuild("k.so", ADD)
    assert "k.so does not define it" in assert_passes("--codelet", "k.so", *ABS)


def test_paths_in_an_options_file_start_from_that_file():
    write(
        {"a b/inc/k.h": HEADER, "a b/lib/.keep": "", "a b/run.opts": "--include k.h --cflags -I inc --link -Llib -lk"}
    )
    prebuild("a b/lib/libk.so", ADD)
    assert "no header" not in assert_passes("@a b/run.opts", *CALL_ADD)


def test_a_repro_command_survives_awkward_names():
    path = """it's a "dir" $x #1/k é.c"""
    write({path: ADD.replace("+ b[i]", "OP b[i]")})
    options = ("--codelet", path, *CALL_ADD, "--cflags=-DOP=-", "--setup", 'const char *s = "it\'s";', "--size", 9)
    [first] = report(*options, diagnose=False)["tests"]
    [again] = report(*shlex.split(first["repro"])[1:], diagnose=False)["tests"]
    assert first["status"] == "failed" and again["faults"] == first["faults"]


def test_an_edited_header_is_noticed_and_an_unchanged_one_is_not_compiled_again(monkeypatch, folder):  # noqa: F811
    write({"k.c": '#include "k.h"', "k.h": ADD, "counting-cc": '#!/bin/sh\necho >>calls\nexec cc "$@"\n'})
    os.chmod("counting-cc", 0o755)
    monkeypatch.setenv("CC", str(folder / "counting-cc"))
    assert_passes("--codelet", "k.c", *CALL_ADD)
    os.remove("calls")
    assert_passes("--codelet", "k.c", *CALL_ADD)
    assert not os.path.exists("calls")
    write({"k.h": WRONG})
    assert outcome_of("--codelet", "k.c", *CALL_ADD).code == 1


def test_a_rebuilt_archive_is_noticed():
    write({"k.h": HEADER})
    codes = []
    for text in (ADD, WRONG):
        prebuild("k.o", text)
        subprocess.run(["ar", "rcs", "libk.a", "k.o"], check=True)
        codes.append(outcome_of("--codelet", "k.h", "--link", "-lk", "--cflags=-L.", *CALL_ADD).code)
    assert codes == [0, 1]


@pytest.mark.parametrize(("cache", "runs"), [("new", 2), ("k.c/no folder", 1)])
def test_runs_at_once_and_a_cache_that_cannot_be_written(cache, runs, monkeypatch, folder):  # noqa: F811
    write({"k.c": ADD})
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / cache))
    with ThreadPoolExecutor() as threads:
        outcomes = list(threads.map(lambda _: cli_process("--codelet", "k.c", *CALL_ADD, "--size", 9), range(runs)))
    assert [outcome.code for outcome in outcomes] == [0] * runs, outcomes


@pytest.mark.usefixtures("each_compiler")
@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("k.c", "\n" + ADD.replace("b[i];", "b[j];"), ["k.c does not compile", "k.c:2:", "b[j]"]),
        ("k.h", ADD.replace("b[i];", "b[i]"), ["k.h:1:", "';'"]),
        ("k.c", ADD.replace("add", "add_f32"), ["--call does not compile", "'add'", "--include"]),
        ("k.cpp", ADD.replace("int n", "int n, int more"), ["--call does not compile", "k.cpp:1:"]),
        ("k.c", HEADER, ["does not link", "add", "--link"]),
        ("src/k.c", "#include <lib/k.h>\n", ["src/k.c:1:", "--cflags=-Iinclude"]),
    ],
)
def test_a_compile_error_is_about_the_users_line(file, text, words):
    write({file: text, "include/lib/k.h": ""})
    message = error_of("--codelet", file, *CALL_ADD)
    assert all(word in message for word in words), message
    noise = ("shim", "ct_", "cache-", "-Wno-", "libasan", "libclang", "At top level", "At global scope")
    assert not any(word in message for word in noise), message


@pytest.mark.usefixtures("each_compiler")
@pytest.mark.parametrize(
    "text", ['#include "inner.h"\nOUTER ' + ADD, ADD.replace("{", "{ KEPT(8) float spare;", 1)], ids=["-I", "--include"]
)
def test_the_advised_flag_mends_the_build(text):
    headers = {"src/inner.h": "#include <outer.h>\n", "include/outer.h": "#define OUTER\n"}
    write({"src/cpu/k.c": text, "more/lib/common.h": "#define KEPT(x)\n", **headers})
    options = ("--codelet", "src/cpu/k.c", *CALL_ADD, "--cflags=-Imore")
    assert_passes(*options, *shlex.split(error_of(*options).rpartition("add ")[2]))


def test_the_condition_that_hides_a_function_is_named():
    other = "#if OTHER\nint other;\n#endif\n"
    write({"k.h": f"#ifndef K_H\n#define K_H\n{other}#ifdef HAVE_WIDE /* why */\nstatic {ADD}#endif\n#endif\n"})
    assert "add is under `#ifdef HAVE_WIDE`;" in error_of("--codelet", "k.h", *CALL_ADD)


@pytest.mark.parametrize(("compiler", "words"), [("", "apt-get install"), ("no-such-cc", "$CC names 'no-such-cc'")])
def test_without_a_compiler_only_the_tile_works(compiler, words, monkeypatch, folder):  # noqa: F811
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("CC", compiler)
    assert words in error_of("--call", "out[i] = a[i] + b[i]", *ADD_FLOAT)
    assert cli(*ADD_HALF).code == 0


@pytest.mark.parametrize(("compiler", "words"), [("true", "is it a compiler?"), ("false", "printed nothing")])
def test_a_compiler_that_is_none(compiler, words, monkeypatch):
    monkeypatch.setenv("CC", compiler)
    assert words in error_of("--call", "out[i] = a[i] + b[i]", *ADD_FLOAT)
