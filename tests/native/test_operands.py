"""`--operand`, `--encode`, `--decode` and `out2`. The corpus has a quantiser and a dequantiser."""

import json
import shlex
import shutil

import pytest
from building import each_compiler, folder, write  # noqa: F401
from helpers import EXAMPLES, cli, kinds, messages, refusal, report
from kernels import CORPUS, kinds_by_size, needs_compiler

from codelet_test import run

pytestmark = [needs_compiler, pytest.mark.usefixtures("folder")]

# The size chooses the fault, so that one program serves them all. Only the reference writes the padding.
ITEMS = """
#include <string.h>
typedef struct {
  unsigned sign : 1;
  int exponent : 9, : 3;
  struct { short low; char high; } halves[2];
  union { unsigned short small; unsigned wide; };
  float grid[2][2];
} item;
void fill(const float *x, item *y, int n, int is_reference) {
  int fault = is_reference ? 0 : n / 4;
  for (; n; n -= 4, x += 4, y++) {
    if (is_reference) memset(y, 0, sizeof *y);
    if (fault != 2) y->sign = x[0] < 0;
    y->exponent = fault == 3 ? -255 : -256;
    y->halves[0].low = y->halves[1].low = y->halves[0].high = y->small = 7;
    if (fault != 4) y->halves[1].high = 1;
    memcpy(y->grid, x, 16);
    if (fault == 5) y->grid[1][0] = -x[2];
    if (fault == 6) y->small |= y->wide >> 16;
    if (fault == 7) y[1].halves[0].low = 7;
  }
}
"""
FILL = ("--codelet", "items.c", "--call", "fill(a, out, n, 0)", "--operand", "out:item:4", "--data-type", "float")
FILL += ("--reference-call", "fill(a, out, n, 1)")
QUANTS = ("--codelet", EXAMPLES / "quants.c", "--data-type", "float")
QUANTIZE = (*QUANTS, "--call", "quantize(a, out, n)")
BLOCKS = ("--operand", "out:block_q8:32")
DECODE = ("--decode", "dequantize(out, values, n)")
AGAINST_ITS_REFERENCE = ("--reference-call", "quantize_ref(a, out, n)")


@pytest.mark.usefixtures("each_compiler")
def test_padding_is_no_fault_and_every_field_is_checked():
    write({"items.c": ITEMS})
    written = report(*FILL, "--size", "0..28", "--data-start", 1200, diagnose=False)
    assert [test["size"] for test in written["tests"]] == [[n] for n in range(0, 29, 4)]
    faults = {8: "unwritten", 12: "mismatch", 16: "unwritten", 20: "mismatch", 24: "mismatch", 28: "overwrite"}
    assert kinds_by_size(written) == {size: {kind} for size, kind in faults.items()}
    texts = {test["size"][0]: test["faults"][0]["message"] for test in written["tests"] if test["faults"]}
    assert "nothing was written to out[0].sign to out[1].sign" in texts[8]
    assert "out[0].exponent, byte 0 of the item : expected:-256" in texts[12]
    assert "out[0].halves[1].high" in texts[16]
    assert "out[0].grid[1][0], byte 24 of the item" in texts[20]
    assert "depends on what out held" in texts[24]


@pytest.mark.skipif(not shutil.which("aarch64-linux-gnu-gcc"), reason="needs aarch64-linux-gnu-gcc")
def test_a_cross_compiler_says_what_a_type_is():
    write({"char.h": "typedef char letter;"})
    args = ("--codelet", "char.h", "--call", "out[i] = a[i]", "--operand", "a:letter", "--cast", "int")
    arm = ("--cc", "aarch64-linux-gnu-gcc", "--runner", "qemu-aarch64")
    assert json.loads(cli("list", *args, *arm, "--json", "-").out)["vertices"][0]["data_type"] == "uchar"


def test_ties_tell_a_quantisers_rounding_from_its_references_and_the_report_repeats_it():
    written = report(*QUANTIZE, *BLOCKS, *AGAINST_ITS_REFERENCE, "--size", 8192, "--data-start", 0)
    (failure,) = written["failures"]
    assert (failure["size"], failure["contract_flags"]) == ([32], ["--max-abs-error 1"])
    assert "the inputs of block 0, elements 0 to 31" in messages(run(*shlex.split(failure["repro"])[1:]))


def test_a_round_trip_is_held_to_the_input_in_every_process():
    args = (*QUANTIZE, *BLOCKS, *DECODE, "--domain=-127:127", "--size", 4096, 8192, "--group-tests", 1, "--jobs", 2)
    assert [cli(*args, "--max-abs-error", limit, diagnose=False).code for limit in (0.501, 0.49)] == [0, 1]


def test_a_fault_in_an_encode_or_decode_call_is_that_calls():
    call = (
        "--call",
        "out[i] = a[i]",
        "--operand",
        "a:int16_t",
        "out:int32_t",
        "--data-type",
        "int8",
        "--size",
        0,
        3,
        4,
    )
    coders = (
        "--encode",
        "if (n != 3) a[i] = values[i]",
        "--decode",
        "values[i] = out[i]; if (n == 4) __builtin_trap()",
    )
    empty, encode, decode = run(*call, *coders)
    assert (empty.status, kinds([encode]), kinds([decode])) == ("passed", {"encode"}, {"decode"})
    assert "unwritten in --encode, not in the kernel\nnothing was written to a[0]" in messages([encode])
    assert "crash in --decode, not in the kernel" in messages([decode])


def test_inputs_of_other_types_are_converted_and_an_item_serves_its_elements():
    call = ("--call", "out[i] = a[i] * b[n == 64 ? 0 : i / 16]", "--operand", "a:int8_t", "b:float:16")
    assert kinds_by_size(
        report(*call, "--expr", "a * b", "--data-type", "float", "--size", 64, 4096, diagnose=False)
    ) == {64: {"mismatch"}}


def test_a_python_reference_gives_two_outputs_of_their_own_lengths():
    write({"r.py": "import numpy\ndef signs(a): return numpy.packbits(a < 0, bitorder='little'), -a\nsame = abs"})
    call = "pack_negative(a, out, n); for (i = 0; i < n; i++) out2[i] = n == 4008 ? 0 - a[i] : -a[i]"
    args = (
        *QUANTS,
        "--call",
        call,
        "--operand",
        "out:uint8_t:8",
        "out2:float",
        "--data-start",
        0,
        "--size",
        4000,
        4008,
    )
    right, wrong = run(*args, "--reference", "r.py:signs")
    assert right.status == "passed" and "expected:-0 (0x80000000);  actual:0" in messages([wrong])
    assert "out2[" in messages([wrong]) and "out[" not in messages([wrong])
    assert "must return two arrays" in refusal(*args, "--reference", "r.py:same")


@pytest.mark.parametrize(("skipped", "faults"), [(-1, set()), (5, {"unwritten"})])
def test_a_block_kernel_in_place_must_write_every_element(skipped, faults):
    call = f"for (i = 0; i < n; i++) if (i != {skipped}) a[i] *= b[i / 4]"
    args = ("--call", call, "--operand", "b:float:4", "--expr", "a * b", "--data-type", "float", "--size", 8)
    assert kinds(run(*args, "--random-seed", 0)) == faults


def test_a_second_output_of_bfloat16_is_stored_as_a_number():
    write({"r.py": "def both(a): return a, -a"})
    args = ("--call", "out[i] = a[i]; out2[i] = -a[i]", "--reference", "r.py:both", "--data-type", "bf16")
    assert kinds(run(*args, "--size", 500)) == set()


def test_structs_without_an_encode_call_are_random():
    args = [word for word in CORPUS["dequantize_by_four"].args if word != "--encode" and "values" not in word]
    (test,) = report(*args, "--size", 64, diagnose=False)["tests"]
    assert test["status"] == "passed"
    shown = cli(*args, "--size", 32, "--print-buffers").out
    assert "a: {{.count = " in shown and ".codes = {" in shown


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ((*BLOCKS, *DECODE, "--size", 32, 33), "33 is no multiple of the block of 32 elements"),
        ((*BLOCKS, *DECODE, "--size", "1..31"), "the next is 32"),
        ((*BLOCKS, "--operation", "abs"), "give --decode CALL, or a --reference-call"),
        (("--operand", "out:uint8_t:8", "--operation", "abs"), "one output for 8 elements"),
        (("--operand", "out:int16_t", "--cast", "int8"), "out holds short, and --cast says schar"),
        (("--operand", "out"), "is not NAME:TYPE[:PER]"),
        (("--operand", "out:int;x"), "is not NAME:TYPE[:PER]"),
        (("--operand", "out:float:0"), "from 1 to 65,536"),
        (("--operand", "outt:float"), "did you mean out?"),
        (("--operand", "b:float"), "does not use"),
        (("--operand", "out:float", "out:int"), "declares out twice"),
        (DECODE, "needs the type of out"),
        ((*BLOCKS, "--decode", "dequantize(out, a, n)"), "does not use values"),
        ((*BLOCKS, "--encode", "quantize_ref(values, out, n)"), "does not use a"),
        ((*BLOCKS, *DECODE, "--decode", "f(out, values)"), "two --decode calls"),
        ((*BLOCKS, "--reference-call", "f(a, out, out2)"), "only one of --call and --reference-call uses out2"),
        ((*BLOCKS, "--reduce", "add"), "needs a reduction of an expression; add --expr a"),
    ],
)
def test_bad_input_is_refused(args, cause):
    assert cause in refusal(*QUANTIZE, *args)


def test_an_unknown_type_is_refused_in_the_compilers_words():
    outcome = cli(*QUANTIZE, "--operand", "out:block_q9:32", *DECODE)
    assert (outcome.code, outcome.out) == (2, "")
    assert "unknown or incomplete C type block_q9" in outcome.err and "unknown type name" in outcome.err


def test_accuracy_refuses_blocks():
    assert "leave out `accuracy`" in refusal("accuracy", *QUANTIZE, *BLOCKS, *DECODE)
