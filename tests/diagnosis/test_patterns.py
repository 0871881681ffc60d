"""The line that says when a fault shows, and the contract flags that a report names. Neither may be false."""

import numpy as np
import pytest
from helpers import EXAMPLES, cli, codelet_file, elementwise, report
from kernels import CORPUS, adding, needs_compiler

UNALIGNED = "only when an operand is not aligned to 4 bytes"
DIAGNOSES = {
    "add_short_tail": (["fails when n % 8 >= 4"], []),
    "negate_pairs": (["fails when n % 2 != 0"], ["--size-multiple 2"]),
    "mul_asserting": (["fails only when n == 0"], ["--min-size 1"]),
    "square_early_load": (["fails when n >= 4", "reads up to 16 byte(s) past the end"], ["--allow-overread 16"]),
    "or_by_words": (["fails when n >= 4", UNALIGNED], ["--alignment 4"]),
    "max_nan_in_tail": (["fails when n % 4 != 0", "only for NaN inputs"], []),
    "half_to_float_flushing": (["only for subnormals, which it treats as zero"], ["--flush-subnormals"]),
    "half_overflowing_early": (["off by up to 1 ULP"], ["--max-ulp 1"]),
    "round_by_adding": (["only for inputs below 0.5 or above 8388608"], []),
    "bf16_ties_away": (["only for ties"], []),
    "negate_by_subtracting": (["fails when n >= 2", "only for the sign of a zero"], ["--no-signed-zeros"]),
    # It reads before its input too, so neither flag is enough alone.
    "widen_by_words": ([], ["--allow-overread 7 --alignment 8"]),
}


def diagnosis(*args):
    """The patterns and flags of the one failure, once each flag has been seen to make the default sweep pass."""
    (failure,) = report(*args, "--size", "0..200", "--align-start", 0, 1, 4)["failures"]
    for flags in failure["contract_flags"]:
        assert cli(*args, *flags.split(), "--quiet").code == 0, flags
    return failure["patterns"], failure["contract_flags"]


@needs_compiler
@pytest.mark.parametrize("name", DIAGNOSES)
def test_a_native_kernel_passes_with_the_flag_that_is_named(name):
    assert diagnosis(*CORPUS[name].args) == DIAGNOSES[name]


def test_no_flag_is_named_for_a_codelet_that_handles_the_other_remainders():
    args = ("--codelet", EXAMPLES / "faulty.py", "--vertex", "unwritten_odd_element")
    assert diagnosis(*args) == (["fails when n % 4 == 3"], [])


@needs_compiler
def test_what_holds_for_small_sizes_only_is_not_said(tmp_path):
    args = adding(tmp_path, "if (n % 4 || n == 4096) out[n] = 0;")
    (failure,) = report(*args, "--size", 5)["failures"]
    assert (failure["size"], failure["patterns"], failure["contract_flags"]) == ([1], [], [])


@needs_compiler
def test_an_overread_is_not_excused_when_the_same_test_overwrites():
    failures = report(*CORPUS["negate_at_least_one"].args, "--size", 0)["failures"]
    assert [failure["contract_flags"] for failure in failures] == [["--min-size 1"]] * 2


@needs_compiler
def test_the_text_report_has_the_pattern_the_flag_and_the_source_line():
    out = cli(*CORPUS["not_whole_store"].args, "--size", 1001, "--quiet").out
    assert "shrunk from [1001]" in out and "pattern: fails when n % 8 != 0" in out
    assert "say so with --size-multiple 8" in out and "STORE(out + i, ~x);" in out


def test_the_rounding_of_a_python_codelet_is_named():
    rounds = elementwise(lambda a: np.rint(a).astype(np.int32), cast="int", data_type="float")
    words = ("--codelet", codelet_file(rounds), "--size", 300)
    assert report(*words)["failures"][0]["contract_flags"] == ["--rounding nearest-even"]
    assert report(*words, "--rounding", "nearest-even")["summary"]["passed"] == 1
