"""The assembler: what it reads, and how it words what it can't."""

import shutil

import pytest
from assembling import UNCHECKED, needs_preprocessor, registers_after, written
from helpers import refusal

pytestmark = needs_preprocessor

# Each leaves 42 in $m0.
SOURCES = {
    "expressions": "setzi $m0, (1 << 3 | 2) * 0b100 + 010 / 4 - 'a' % 97 + -(-7 / 2) - 3",
    "precedence of the GNU assembler": "setzi $m0, 40 + 2 & 3",
    "symbols that change": ".set x, 40; y = x + 2; .equ x, 1; setzi $m0, y * x",
    "a branch that is not taken": "brnz $mzero, abort; { brneg $mzero, abort; fnop }; setzi $m0, 42",
    "a later symbol": "setzi $m0, later; .equ later, 42",
    "defaults, keywords and varargs": """
        .macro put to, x=40, y=1 rest:vararg
          setzi \\to, \\x + \\y
          \\rest
        .endm
        put $m1
        put $m2, y=0
        put $m0 0, , add $m0, $m0, $m1""",
    "a label for each use": """
        .macro skip; bri .L\\@; trap 0; .L\\@: add $m0, $m0, 21; .endm
        zero $m0; skip; skip""",
    "part of a mnemonic": ".macro shift way; sh\\way\\() $m0, $m0, 1; .endm; setzi $m0, 21; shift l",
    "recursion": """
        .macro count n; .if \\n == 0; .exitm; .endif; add $m0, $m0, 6; count (\\n - 1); .endm
        zero $m0; count 7""",
    "repeats": """
        zero $m0; .rept 3; .irp x, 4, 8; add $m0, $m0, \\x; .endr; .endr
        .irpc x, 123; add $m0, $m0, \\x; .endr""",
    "conditions": """
        .ifdef none; trap 0; .elseif 1 > 2; trap 0; .else; setzi $m0, 40; .endif
        .ifc "a","a"; .ifnb; trap 0; .endif; .ifndef none; .ifge 0; add $m0, $m0, 2; .endif; .endif; .endif""",
    "the preprocessor": """
        #define result m0
        #define NAME(x) pre_##x
        .macro choose S; NAME(\\S): setzi $result, 42; .endm
        #if __IPU_ARCH_VERSION__ == 21
        bri pre_one; choose one
        #endif""",
    "comments and capitals": "# it's a remark\n/* one\n two */ SETZI $M0, 42 // three; trap 0\n nop # four; trap 0",
    "aliases": "setzi $lr, 40; setzi $sp, 2; add $fp, $m10, $m11; mov $bp, $m9; add $m0, $m8, $m15",
    "names for registers": ".set x, $m1; y .req $m0; z = $a0; setzi x, 42; mov $y, $x; f16v2add z, z:BL, $azero",
    "a macro in another case": ".macro Answer; setzi $m0, 42; .endm; ANSWER",
    "a bundle over lines": "{\n setzi $m0, 42 // a remark\n\n fnop\n}",
    "data": """
        .pushsection .rodata; .byte 1; .p2align 2; table: .float 1.0; .short 7, 2; .ascii "("; .zero 3; .popsection
        setzi $m1, table; ldz16 $m2, $m1, 3; ldz8 $m0, $m1, 8; add $m0, $m0, $m2""",
    "a jump table": """
        .section .data; table: .word 1f, 2f; .previous
        setzi $m1, table; ld32 $m1, $m1, 1; br $m1; 1: trap 0; 2: setzi $m0, 42""",
    "a variable": ".lcomm x, 4; setzi $m1, x; setzi $m2, 42; st32 $m2, $m1, 0; ld32 $m0, $m1, 0",
    "padding that runs": "1: nop; .align 32; setzi $m0, . - 1b + 10",
    "what is never reached": "bri 1f; urand32 $a0; call $lr, missing; .supervisor; sync 1; .worker; 1: setzi $m0, 42",
    "a swapped bundle": ".allow_optimizations; {fnop; setzi $m0, 42}",
}


@pytest.mark.parametrize("name", SOURCES)
def test_the_assembler_reads(tmp_path, name):
    assert registers_after(tmp_path, f"start:\n{SOURCES[name]}\nexitz $mzero")["m0"] == 42


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_file_from_windows_is_read_and_its_lines_are_counted(tmp_path, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    text = "\ufeff#define X \\\r\n 42\r\n// é\r\nstart: setzi $m0, X\r\nexitz $mzero\r\n"
    assert registers_after(tmp_path, text, "--cc", compiler)["m0"] == 42
    file = written(tmp_path, text + "oops oops oops\r\n.oops", "é x.s")
    assert "é x.s:7: the directive .oops" in refusal(*file, "--call", "start(a)", *UNCHECKED, "--cc", compiler)


def test_files_are_included_and_linked_with_labels_of_their_own(tmp_path):
    (tmp_path / "inc").mkdir()
    written(tmp_path / "inc", "#define FORTY 40", "forty.h")
    written(tmp_path / "inc", ".equ one, 1", "one.inc")
    _, other = written(tmp_path, '#include "forty.h"\n.globl far; far: bri own; own: setzi $m0, FORTY; br $lr', "b.S")
    text = '.include "one.inc"\nstart: call $lr, far; own: add $m0, $m0, one + ONE; exitz $mzero'
    assert registers_after(tmp_path, text, "--link", other, f"--cflags=-I{tmp_path}/inc -DONE=1")["m0"] == 42


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("add $m0, $m1", "add takes 3 operand(s), not 2"),
        ("add $m0, $m1, 70000", "operand 3 of add is 0x11170, but must be like $m0 or from -32768 to 32767"),
        ("ld64 $a1:2, $m0, 0", "a pair starts at an even one"),
        ("ld32step $m0, $mzero, $m1, 1", "must be like $m0+="),
        ("mov $m0, $mzer", "did you mean $mzero?"),
        ("{nop; nop}", "are both main"),
        ("{fnop; nop}", "main instruction comes first"),
        ("{nop}", "this one has 1"),
        ("{ld32 $a1, $m0, 0; zero $a0:1}", "both instructions of the bundle write $a1"),
        ("{exitz $m0; fnop}", "exitz can't be in a bundle"),
        ("{ldconst $m0, 1; fnop}", "ldconst can't be in a bundle"),
        ("rpt 2, 0; {nop; fnop}", "must start on a multiple of 8"),
        ("nop; rpt 2, 0; nop; nop", "holds only bundles"),
        ("nop; rpt 2, 0; {bri start; fnop}", "can't hold bri"),
        (".allow_invalid_repeat; nop; rpt 2, 3", "its code ends before that"),
        ("bri 1f", "there is no label 1:"),
        ("start: nop", "defined twice"),
        (".if 1", "has no .endif"),
        (".macro m; m; .endm; m", "nested past the limit"),
        (".rept 1000000000; nop; .endr", "expands past the limit"),
        ("setzi $m0, 1 / 0", "division by zero"),
        ('#include "none.h"', "name its folder with --cflags"),
        ("f32v2ad $a0:1, $a0:1, $a0:1", "the instruction f32v2ad is not supported (the nearest that is: f32v2add)"),
        ("call $lr, memcpy", "the symbol memcpy is not defined"),
        ("brz $mzero, abort", "the symbol abort is not defined"),
        ("put $DBG_DATA, $m0", "writing the control register DBG_DATA is not supported"),
    ],
)
def test_an_error_names_its_line_and_cause(tmp_path, text, message):
    file = written(tmp_path, f"start:\n\n{text}\n")
    error = refusal(*file, "--call", "start(a)", *UNCHECKED, "--size", 1)
    assert "test.S:3:" in error and message in error


def test_an_error_is_traced_through_macros_and_headers(tmp_path):
    written(tmp_path, ".macro inner r\n zero \\r\n.endm\n.macro outer\n inner $m99\n.endm\n", "macros.h")
    written(tmp_path, '#include "macros.h"\nstart:\n outer\n')
    error = refusal("--codelet", "test.S", "--call", "start(a)", *UNCHECKED, cwd=tmp_path)
    assert "macros.h:2: $m99 is no register" in error
    assert "(in inner, used at macros.h:5; in outer, used at test.S:3)" in error


def test_a_lower_case_file_may_have_comments_that_look_like_directives(tmp_path):
    file = written(tmp_path, "\ufeff# if it is odd\r\n/*\n # error */\nstart: zero $m99\n", 'a "b".s')
    assert 'a "b".s:4: $m99 is no register' in refusal(*file, "--call", "start(a)", *UNCHECKED)
