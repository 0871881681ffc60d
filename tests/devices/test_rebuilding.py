"""Whatever changes what the compiler, the assembler or the linker reads leads to a new build."""

import os
import subprocess

import pytest
from building import ADD, CALL_ADD, each_compiler, folder, prebuild, write  # noqa: F401
from helpers import cli, cli_process, kinds
from kernels import needs_compiler

from codelet_test import run

pytestmark = [needs_compiler, pytest.mark.usefixtures("folder")]
PLUS, MINUS = "#define OP +\n", "#define OP -\n"
WITH_OP = ADD.replace("a[i] + b[i]", "a[i] OP b[i]")
WITH_BIAS = 'extern const int bias __asm__("bias");\n' + ADD.replace("a[i] + b[i]", "bias ? 0 : a[i] + b[i]")
BIAS = '.section .rodata\n.balign 4\n.globl bias\nbias: {}\n.section .note.GNU-stack,"",%progbits\n.text\n'
DECLARED = "void add(const float *, const float *, float *, int);\n"


def code(*args):
    outcome = cli("--codelet", "k.c", *CALL_ADD, "--size", 40, "--quiet", *args)
    assert outcome.code != 2, outcome.err
    return outcome.code


@pytest.mark.parametrize(
    ("include", "flags", "new"),
    [
        ("#include <op.h>", "-Ii1 -Ii2", "i1/op.h"),
        ('#include "op.h"', "@flags", "i1/op.h"),
        ('#include "op.h"', "-Ii2", "op.h"),
        ('#define NAME "op.h"\n#include NAME', "-isystem i2", "op.h"),
        ('#if __has_include("new.h")\n#include "new.h"\n#else\n#include <op.h>\n#endif', "-Ii2", "i2/new.h"),
    ],
)
def test_a_new_header_that_is_found_first(include, flags, new):
    write({"k.c": f"{include}\n{WITH_OP}", "i2/op.h": PLUS, "flags": "-iquote i1 -Ii2"})
    assert code(f"--cflags={flags}") == 0
    write({new: MINUS})
    assert code(f"--cflags={flags}") == 1


@pytest.mark.usefixtures("each_compiler")
def test_a_file_that_linked_assembly_includes():
    write({"k.c": WITH_BIAS, "b.S": BIAS.format('.include "one.inc"'), "i/one.inc": '.include "two.inc"\n'})
    for bias in (0, 1):
        write({"i/two.inc": f".long {bias}\n"})
        assert code("--link", "b.S", "--cflags=-Ii") == bias


@pytest.mark.usefixtures("each_compiler")
def test_a_file_that_inline_assembly_takes_in_through_a_macro():
    text = BIAS.format('.incbin \\"" name "\\"').replace('"",', '\\"\\",').replace("\n", "\\n")
    write({"k.c": f'#define TAKE(name) __asm__("{text}")\nTAKE("table" ".bin");\n{WITH_BIAS}'})
    for bias in (0, 1):
        write({"table.bin": chr(bias) * 4})
        assert code() == bias


def archive(path, text, mode="rcs"):
    prebuild("member.o", text)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    subprocess.run(["ar", mode, path, "member.o"], check=True)


def test_a_new_library_that_is_found_first():
    write({"k.c": DECLARED})
    for expected, (path, text) in enumerate([("l2/libk.a", ADD), ("l1/libk.a", MINUS + WITH_OP)]):
        archive(path, text)
        assert code("--link", "-lk", "--cflags=-Ll1 -Wl,-L,l2") == expected


def test_a_member_of_a_thin_archive_that_a_linker_script_names():
    write({"k.c": DECLARED, "l/libk.so": "INPUT(libthin.a)\n"})
    archive("l/libthin.a", ADD, "rcsT")
    assert code("--link", "-lk", "--cflags=-Ll") == 0
    prebuild("member.o", MINUS + WITH_OP)
    assert code("--link", "-lk", "--cflags=-Ll") == 1


def test_a_response_file_within_another():
    write({"k.c": WITH_OP, "outer": "@inner"})
    for expected, sign in enumerate("+-"):
        write({"inner": f"-DOP={sign}"})
        assert code("--cflags=@outer") == expected


def test_a_cache_folder_that_is_of_no_use_is_named(monkeypatch, folder):  # noqa: F811
    write({"k.c": ADD})
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "k.c"))
    outcome = cli_process("--codelet", "k.c", *CALL_ADD, "--size", 9)
    assert outcome.code == 0 and "k.c/codelet-test can't be written" in outcome.out + outcome.err


@pytest.mark.usefixtures("each_compiler")
def test_link_time_optimisation_keeps_the_checks():
    peeking = ADD.replace("{ for", "{ if (n) (void)((const volatile float *)a)[n]; for")
    write({"k.c": DECLARED, "add.c": peeking})
    args = ("--codelet", "k.c", "--link", "add.c", *CALL_ADD, "--size", "1..9", "--cflags=-flto")
    assert kinds(run(*args, "--allow-overread", 4)) == set()
    assert kinds(run(*args, "--allow-overread", 3)) == {"overread"}
