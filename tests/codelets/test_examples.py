"""The codelets under examples/."""

import re
import shlex

import pytest
from helpers import EXAMPLES, cli, report

FAULTY = ("--codelet", EXAMPLES / "faulty.py", "--compare-cycles")
KINDS = {
    "mismatch_nan_in_tail": "mismatch",
    "unwritten_odd_element": "unwritten",
    "overwrite_whole_last_vector": "overwrite",
    "overread_next_iteration": "overread",
    "clobber_input_as_scratch": "clobber",
    "race_on_shared_word": "race",
    "misaligned_vector_access": "misaligned",
    "fp_exception_on_padding": "fp-exception",
    "crash_on_empty_input": "crash",
    "cycles_off_the_vector_path": "cycles",
}


def test_the_correct_codelets_pass_the_default_sweep():
    tests = report("--codelet", EXAMPLES / "correct.py", "--compare-cycles")["tests"]
    assert {test["vertex"] for test in tests} == {"add", "relu_in_place", "scale_rows", "axpy", "to_half"}
    assert {test["status"] for test in tests} == {"passed"}


def test_there_is_one_faulty_codelet_for_each_kind():
    assert [vertex["vertex"] for vertex in report("list", *FAULTY)["vertices"]] == list(KINDS)


@pytest.mark.parametrize(("name", "kind"), KINDS.items())
def test_a_faulty_codelet_has_its_own_fault_alone_and_the_printed_command_repeats_it(name, kind):
    outcome = cli(*FAULTY, "--vertex", name, "--quiet")
    assert outcome.code == 1
    assert re.findall(r"^FAILED (\w+)<.*>: (.*) in \d+ tests?$", outcome.out, re.MULTILINE) == [(name, kind)]

    (command,) = re.findall(r"^ +codelet-test (.*)$", outcome.out, re.MULTILINE)
    again = cli(*shlex.split(command), "--quiet")
    assert again.code == 1
    assert again.out.splitlines()[-1] == "1 codelets tests run in total; 1 failed"
    assert _of_the_test(again.out) == _of_the_test(outcome.out)


def _of_the_test(text):
    """A report's lines, without those about the run as a whole."""
    return [line for line in text.splitlines()[2:-1] if not re.search("shrunk from|in the run", line)]
