"""$FP_CTL's modes, instructions that can't be run as written, how lines are quoted, and the promise of placement."""

import shlex

import numpy as np
import pytest
from assembling import UNCHECKED, needs_preprocessor, registers_after, steps, written
from helpers import EXAMPLES, cli

pytestmark = needs_preprocessor
UP, DOWN, TOWARD_ZERO, AWAY = (mode << 16 for mode in (1, 2, 3, 4))
STOCHASTIC, NAN_ON_OVERFLOW = 1 << 19, 1 << 20


def bits(dtype, *values):
    return np.array(values, dtype).view(np.uint32).item()


def under(control, code):
    return f"start: ldconst $a7, {control}; uput $FP_CTL, $a7\n{code}\nuput $FP_CTL, $azero; exitz $mzero"


def outcome_of(folder, text):
    return cli(*written(folder, text), "--call", "start(a, n)", *UNCHECKED, "--size", 4)


@pytest.mark.parametrize(
    ("control", "integers", "halves"),
    [
        (0, (2, -2, 2), (2048, -2048, 0, 2048)),
        (UP, (3, -2, 3), (2050, -2048, 2**-24, 2050)),
        (DOWN, (2, -3, 2), (2048, -2050, 0, 2048)),
        (TOWARD_ZERO, (2, -2, 2), (2048, -2048, 0, 2048)),
        (AWAY, (3, -3, 3), (2050, -2050, 0, 2048)),
    ],
)
def test_conversions_round_as_the_mode_says(tmp_path, control, integers, halves):
    def after(code, *values):
        loads = "".join(f"ldconst $a{at}, {bits('f4', value)}; " for at, value in enumerate(values))
        return registers_after(tmp_path, under(control, loads + code))

    got = after("f32toi32 $a4, $a0; f32toi32 $a5, $a1; f32toui32 $a6, $a0", 2.5, -2.5)
    assert [got["a4"], got["a5"], got["a6"]] == [each % 2**32 for each in integers]
    got = after("f32v4tof16 $a4:5, $a0:3; f32v2tof16 $a6, $a0:1; f32tof16 $a7, $a1", 2049, -2049, 1e-9, 2048.5)
    low, high = bits("f2", *halves[:2]), bits("f2", *halves[2:])
    assert [got[f"a{at}"] for at in range(4, 8)] == [low, high, low, bits("f2", halves[1], halves[1])]


OVERFLOWING = (
    "f16v2add $a4, $a0, $a0", "f16v4mul $a4:5, $a0:1, $a0:1", "f16v2absadd $a4, $a0, $a0", "f16v2exp $a4, $a0",
    "f32tof16 $a4, $a2", "uput $TAS, $a0; f16v4mix $azeros, $a0:1, $a0:1; f16v4gacc $a4:5",
)  # fmt: skip


@pytest.mark.parametrize(("control", "result"), [(0, 65504), (NAN_ON_OVERFLOW, np.nan)])
def test_a_half_that_overflows_clips_or_gives_nan(tmp_path, control, result):
    loads = f"ldconst $a0, {bits('f2', 6e4, 6e4)}; mov $a1, $a0; ldconst $a2, {bits('f4', 1e6)}"
    code = "\n".join(f"{loads}; zero $a4; {line}" for line in OVERFLOWING)
    found = steps(*written(tmp_path, under(control, code)), "--call", "start(a, n)", *UNCHECKED, "--size", 4)
    last = {line: registers.get("a4") for _, line, registers in found if 2 <= line < 2 + len(OVERFLOWING)}
    assert list(last.values()) == [bits("f2", result, result)] * len(OVERFLOWING)


def test_a_nan_from_overflow_is_also_an_invalid_operation(tmp_path):
    code = f"ldconst $a0, {bits('f2', 6e4, 0)}; f16v2add $a0, $a0, $a0; uget $a1, $FP_STS"
    assert [registers_after(tmp_path, under(control, code))["a1"] for control in (0, NAN_ON_OVERFLOW)] == [4, 5]


PAIRS = """
.macro VERTEX name control code:vararg
\\name:
  ldconst $a7, \\control; uput $FP_CTL, $a7
  ld32 $m0, $mvertex_base, 0; ld32 $m1, $mvertex_base, 1; ld32 $m2, $mvertex_base, 2; ld32 $m3, $mvertex_base, 3
  shr $m3, $m3, 1
  bri 2f
1:
  ld32step $a0, $mzero, $m0+=, 1; ld32step $a1, $mzero, $m1+=, 1
  \\code
  st32step $a0, $mzero, $m2+=, 1
2:
  brnzdec $m3, 1b
  brz $m3, 3f; trap 0
3:
  exitz $mzero
.endm
.macro twice_less
  f16v2add $a0, $a0, $a0; f16v2sub $a0, $a0, $a1
.endm
.macro zeroed_at_the_limit
  f16v2add $a0, $a0, $a1; ldconst $a2, 0x7BFF7BFF; f16v2cmpeq $a2, $a0, $a2; andc $a0, $a0, $a2
.endm
VERTEX clips 0 f16v2add $a0, $a0, $a1
VERTEX gives_nan 0x100000 f16v2add $a0, $a0, $a1
VERTEX clips_midway 0 twice_less
VERTEX zeroes 0 zeroed_at_the_limit
"""


@pytest.mark.parametrize(
    ("name", "expression", "code"),
    [("clips", "a + b", 0), ("gives_nan", "a + b", 0), ("clips_midway", "a + a - b", 0), ("zeroes", "a + b", 1)],
)
def test_the_reference_allows_the_tiles_overflow_and_no_other(tmp_path, name, expression, code):
    call = ("--call", f"{name}(a, b, out, n)", "--expr", expression, "--data-type", "half")
    outcome = cli(*written(tmp_path, PAIRS), *call, "--size", 200, "--domain", "33000:60000")
    assert outcome.code == code, outcome.out + outcome.err


@pytest.mark.parametrize(
    ("control", "code", "words"),
    [
        (STOCHASTIC, "f32tof16 $a0, $azero", "stochastic rounding ($FP_CTL.ESR) is not modelled for f32tof16"),
        (STOCHASTIC, "f16v4add $a0:1, $azeros, $azeros", "$FP_CTL.ESR"),
        (STOCHASTIC, "f16v2gina $a0, $azero, 0", "$FP_CTL.ESR"),
        (DOWN, "f32add $a0, $azero, $azero", "rounding down ($FP_CTL.RND is 2) is not modelled for f32add"),
        (UP, "f32mac $azero, $azero", "$FP_CTL.RND"),
        (UP, "ldconst $a0, 0x1000001; f32fromi32 $a0, $a0", "$FP_CTL.RND"),
        (5 << 16, "nop", "rounding mode 5 of $FP_CTL.RND"),
        (1 << 9, "nop", "bit 9 of $FP_CTL"),
        (0, "f32int $a0, $azero, 6", "rounding mode 6"),
        (0, "get $m0, $FP_ICTL", "control register FP_ICTL"),
        (0, "f16v4sqacc $a0:1", "f16v4sqacc is not supported"),
        (0, "roll8l $a0, $a1, $a2", "operand 1 of roll8l"),
        (0, "ld32step $m0, $mzero, $m0+=, 1", "two results go to $m0"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(tmp_path, control, code, words):
    outcome = outcome_of(tmp_path, under(control, code))
    assert outcome.code == 2
    assert words in outcome.err


@pytest.mark.parametrize(
    ("control", "code"),
    [(STOCHASTIC, "f32add $a0, $azero, $azero"), (UP, "setzi $a0, 7; f32fromi32 $a0, $a0; f32max $a0, $a0, $a0")],
)
def test_a_mode_that_cannot_change_the_result_is_no_obstacle(tmp_path, control, code):
    assert outcome_of(tmp_path, under(control, code)).code == 0


@pytest.mark.parametrize(
    ("name", "shared", "own"),
    [("ld2x64pace", "$a0:1", "$a2:3"), ("ld64a32pace", "$a1", "$a2"), ("ld64b16pace", "$a0", "$a2")],
)
def test_two_loads_into_one_register_trap(tmp_path, name, shared, own):
    def loading_into(second):
        code = f"ld32 $m0, $mvertex_base, 0; mov $m1, $mworker_base; {name} $a0:1, {second}, $m0:1+=, $mzero, 0"
        return outcome_of(tmp_path, f"start: {code}; exitz $mzero")

    faulty = loading_into(shared)
    assert faulty.code == 1
    assert "TEXCPT_INVALID_OP" in faulty.out
    assert loading_into(own).code == 0


def test_a_faulting_line_is_quoted_before_macros(tmp_path):
    line = "ld32  $\\into, $pointer, FIRST  // The first word."
    text = f"#define pointer mzero\n#define FIRST 0\n.macro load into\n  {line}\n.endm\nstart: load m1"
    assert f"test.S:4: {line} (assembled as ld32 $m1, $mzero, 0) (in load" in outcome_of(tmp_path, text).out


def scaled_add_named(folder, name, *flags):
    """Runs a vertex that loads a and b at once, and so needs them in separate memory elements."""
    file = written(folder, (EXAMPLES / "correct.S").read_text().replace("VERTEX axpy", f"VERTEX {name}"))
    call = ("--call", f"{name}(a, b, ptr128(s), u16(n))", "--operation", "scaled_add", "--data-type", "float")
    return cli(*file, *call, "--size", 16, *flags)


@pytest.mark.parametrize("name", ["MyScaledAdd_x", "MyScaledAdd_true", "my_popops__ScaledAdd2D___float_float_true"])
def test_a_users_name_promises_nothing_and_the_flag_does(tmp_path, name):
    faulty = scaled_add_named(tmp_path, name)
    assert faulty.code == 1
    assert "--separate-operands" in faulty.out
    promised = scaled_add_named(tmp_path, name, "--separate-operands")
    assert promised.code == 0
    assert "not tested with adjacent operands: --separate-operands" in promised.out + promised.err


def test_poplibs_own_symbol_is_placed_apart_with_a_note(tmp_path):
    outcome = scaled_add_named(tmp_path, "__runCodelet_popops__ScaledAddSupervisor___float_float_float_true")
    assert outcome.code == 0
    assert "not tested with adjacent operands: PopLibs'" in outcome.out + outcome.err


def test_the_promise_is_repeated_and_not_contradicted(tmp_path):
    outcome = scaled_add_named(tmp_path, "axpy", "--separate-operands", "--operation", "scaled_subtract")
    repro = next(line for line in outcome.out.splitlines() if "codelet-test --" in line)
    words = shlex.split(repro.partition("codelet-test ")[2])
    assert "--separate-operands" in words
    assert cli(*words, diagnose=False).code == 1
    assert scaled_add_named(tmp_path, "axpy", "--separate-operands", "--offset-operands", 0).code == 2
