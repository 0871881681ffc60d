"""What a report says beyond the smallest test: the worst value, a trigger, a placement, and whether it reproduces."""

import re
import shlex
from html import unescape
from pathlib import Path

import pytest
from helpers import cli, report
from kernels import needs_compiler

pytestmark = needs_compiler

FLOAT = ("--data-type", "float")
ADD, COPY = ("--operation", "add", *FLOAT), ("--expr", "a", *FLOAT)
CLIP = ("--reference-call", "clip_reference(a, out, n)", *FLOAT)


def kernel(call, *args):
    return ("--codelet", Path(__file__).with_name("leads.c"), "--call", call, "--quiet", *args)


def failure_of(call, *args):
    (failure,) = report(*kernel(call, *args))["failures"]
    return failure


def output_of(command):
    outcome = cli(*shlex.split(command)[1:])
    assert outcome.code == 1, outcome
    return outcome.out


def worst_in(text):
    """Its line, once its command has been seen to give that line again."""
    line, command = re.search(r"the worst, in .*\n +(.*)\n(?:.*\n)*? +to run the worst: (.*)", text).groups()
    assert line in output_of(command)
    return line


def test_a_gross_error_is_shown_beside_a_slight_one_in_every_report(tmp_path):
    files = {flag: tmp_path / flag for flag in ("markdown", "junit", "html")}
    args = kernel("clip_stuck(a, out, n)", *CLIP, "--size", "1..40", *(f"--{f}={path}" for f, path in files.items()))
    out = cli(*args).out
    assert re.search(r"mismatch in \[1\].*\n.*\(1 ULP", out)
    line, classes = worst_in(out), re.search("by class: .*", out)[0]
    assert "actual:4 " in line and "a few ULP: " in classes and "wrong sign: " in classes
    assert "all of a: " in out and "say so with" not in out
    for path in files.values():
        assert line in unescape(path.read_text()) and classes in path.read_text()


def test_json_has_the_worst_and_the_classes():
    failure = failure_of("clip_stuck(a, out, n)", *CLIP, "--size", "1..40")
    assert failure["worst"]["message"] in output_of(failure["worst"]["repro"])
    assert failure["classes"]["a few ULP"] > failure["classes"]["wrong sign"] > 0 and failure["fails_alone"]


def test_the_correct_twin_passes():
    assert cli(*kernel("clip_reference(a, out, n)", *CLIP, "--size", "1..40")).code == 0


def test_the_worst_of_a_block_is_shown():
    args = ("--operand", "out:block:2", "--reference-call", "pack_reference(a, out, n)", "--size", 2, 20, 40)
    out = cli(*kernel("pack_negating_late(a, out, n)", *FLOAT, *args)).out
    assert worst_in(out).startswith("out[4].pair[1]") and "wrong sign: 2" in out


def test_the_worst_of_a_reduction_is_shown():
    out = cli(*kernel("out[0] = sum_without_third(a, n)", *FLOAT, "--reduce", "add", "--size", 1, 30)).out
    assert "mismatch in [1]" in out and "actual:-" in worst_in(out)


def test_no_flag_is_named_that_only_removes_the_trigger_of_an_error_in_another_element():
    args = kernel("copy_spoiling(a, out, n)", *COPY, "--size", "0..60")
    assert cli(*args, "--finite-only").code == 0
    assert report(*args)["failures"][0]["contract_flags"] == []


def test_an_absurd_limit_is_not_named():
    failure = failure_of("copy_roughly(a, out, n)", *FLOAT, "--reference-call", "copy(a, out, n)", "--size", 10)
    assert failure["patterns"][-1].startswith("off by up to") and failure["contract_flags"] == []


@pytest.mark.parametrize(
    ("call", "args", "value"),
    [
        ("copy_hanging_on_infinity(a, out, n)", (*COPY, "--timeout", 0.2), r"a\[0\] = inf "),
        ("add_aborting_on_subnormal(a, b, out, n)", ADD, r"b\[0\] = .*, a subnormal"),
        ("copy_overwriting_on_lowest(a, out, n)", ("--expr", "a", "--data-type", "int"), r"a\[0\] = .*the lowest int"),
    ],
)
def test_a_fault_that_a_value_sets_off_names_the_value_and_no_size(call, args, value):
    failure = failure_of(call, *args, "--size", 500)
    (pattern,) = failure["patterns"]
    assert failure["size"] == [1] and re.match(f"set off by a value: {value}", pattern)
    assert failure["kind"] in output_of(failure["repro"])


def test_a_test_that_passes_alone_is_said_to():
    out = cli(*kernel("add_keeping_size(a, b, out, n)", *ADD, "--size", "1..5")).out
    assert "run again alone, this test passed" in out and "pattern:" not in out
    assert cli(*shlex.split(out.partition("to run it again:\n")[2].splitlines()[0])[1:]).code == 0


def test_a_test_that_fails_alone_is_preferred():
    failure = failure_of("add_keeping_size_or_nine(a, b, out, n)", *ADD, "--size", "1..9")
    assert failure["size"] == [9] and "run again alone" not in output_of(failure["repro"])


def test_causes_past_those_that_are_shrunk_are_run_again_too(monkeypatch):
    monkeypatch.setattr("codelet_test.session.session._MOST_DIAGNOSED", 0)
    out = cli(*kernel("add_keeping_size(a, b, out, n)", *ADD, "--size", 1, 2)).out
    assert "run again alone, this test passed" in out


@pytest.mark.parametrize("args", [("--size", 50, "--calls", 1000), ("--size", "1..120")])
def test_the_number_of_calls_is_shrunk(args):
    failure = failure_of("add_running_out(a, b, out, n)", *ADD, *args)
    (pattern,) = failure["patterns"]
    # The checks of a kernel's history add a few calls of their own.
    assert failure["size"] == [1] and 95 <= int(re.fullmatch(r"only after about (\d+) calls", pattern)[1]) <= 101
    assert "mismatch" in output_of(failure["repro"])


def test_offsets_are_shrunk():
    offsets = ("--align-each", "a=20", "b=44", "out=8")
    failure = failure_of("add_when_placed_alike(a, b, out, n)", *ADD, "--size", 50, *offsets)
    assert failure["patterns"] == ["only when a and b are misaligned by different amounts"]
    assert failure["repro"].endswith("--size 1 --align-each a=4 b=8")
    failure = failure_of("add_large_as_if_alike(a, b, out, n)", *ADD, "--size", 5000, *offsets)
    assert failure["patterns"] == ["fails when n >= 4096", "only when the operands are aligned differently"]
    assert failure["contract_flags"] == []


def test_a_large_test_is_shrunk_to_its_threshold():
    failure = failure_of("add_large_without_tail(a, b, out, n)", *ADD, "--size", 1_100_037)
    assert (failure["patterns"], failure["contract_flags"]) == (["fails when n % 8 != 0 and n >= 1048577"], [])
