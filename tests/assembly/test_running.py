"""The examples, the edges of what is allowed, and the reports."""

import json
import re
import shlex

import jsonschema
import pytest
from assembling import ADD_HALF, UNCHECKED, needs_preprocessor, written
from helpers import EXAMPLES, ROOT, cli, kinds, messages, refusal, report

from codelet_test import run

pytestmark = needs_preprocessor
CORPUS = {
    re.search(r"(\w+)\(", flags)[1]: (set(names.split()) - {"correct"}, ("--codelet", path, *shlex.split(flags)))
    for path in sorted(EXAMPLES.glob("*.S"))
    for names, flags in re.findall(r"^// ([a-z -]+): (--call .*)", path.read_text(), re.MULTILINE)
}
SCHEMA = json.loads((ROOT / "docs" / "report.schema.json").read_text())


def faults(folder, code, *args):
    """Of code that finds a in $m0, out in $m1 and its worker's number in $m2."""
    start = "start: ld32 $m0, $mvertex_base, 0; ld32 $m1, $mvertex_base, 1; get $m2, $WSR"
    file = written(folder, f"{start}\n{code}\nexitz $mzero")
    return list(run(*file, "--call", "start(a, out)", "--workers", 1, *(args or (*UNCHECKED, "--size", 3))))


@pytest.mark.parametrize("name", CORPUS)
def test_an_example_has_exactly_its_faults(name):
    expected, args = CORPUS[name]
    sizes = () if "--size" in args else ("--size", "0..9", 50, 51, 1000, "--data-start", 0)
    sizes += ("--size", 4000) * (name == "traps_on_overflow")
    results = list(run(*args, *sizes))
    assert kinds(results) == expected
    if expected - {"mismatch", "unwritten", "cycles"}:
        assert re.search(r"(?s)workers? \d.*\n  at .*(faulty|shaped)\.S:\d+: [{\w]", messages(results))


def test_the_examples_have_every_kind_of_fault():
    assert set().union(*(expected for expected, _ in CORPUS.values())) <= set(SCHEMA["$defs"]["kind"]["enum"])
    assert len(set().union(*(expected for expected, _ in CORPUS.values()))) == 12


def test_a_sound_vertex_passes_the_default_sweep_and_reaches_all_its_code():
    outcome = cli(*ADD_HALF, "--quiet", "--report", "--jobs", 1)
    assert outcome.code == 0 and "\n0 of 43 instructions were never reached\n" in outcome.out


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("ld64 $a0:1, $m0, 7", set()),
        ("ldz8 $m3, $m0, 64", {"overread"}),
        ("ld64 $azeros, $m0, 8", {"overread"}),
        ("add $m0, $m0, -4; ld32 $m3, $m0, 0", {"overread"}),
        # A load may go anywhere to move a pointer, but only if nothing can use its value.
        ("add $m0, $m0, 64; ld32step $m3, $mzero, $m0+=, 1; zero $m3; mov $m4, $m3", set()),
        ("add $m0, $m0, 64; ld32step $m3, $mzero, $m0+=, 1; brz $m2, 1f; zero $m3; 1: mov $m4, $m3", {"overread"}),
        ("ld32step $azero, $mzero, $m2+=, 1", {"crash"}),
        ("ld32 $m3, $m1, 3; st32 $m3, $m1, 3", {"overwrite"}),
        ("ld32 $m3, $m0, 0; st32 $m3, $m0, 0", {"overwrite"}),
        ("st32 $m2, $m1, 4000", {"overwrite"}),
        ("setzi $m3, start; st32 $m2, $m3, 0", {"overwrite"}),
        ("add $sp, $mworker_base, -64; st32 $m2, $sp, 0; st32 $m2, $mworker_base, 100", set()),
        ("add $m1, $m1, 2; st32 $m2, $m1, 0", {"misaligned"}),
        ("ld128 $a0:3, $mworker_base, 0", {"crash"}),
        ("br $m0", {"crash"}),
        ("trap 1", {"crash"}),
    ],
)
def test_what_is_allowed_ends_where_the_docs_say(tmp_path, code, expected):
    assert kinds(faults(tmp_path, code)) == expected


def test_only_padding_traps_and_only_in_arithmetic(tmp_path):
    halves = ("--operation", "negate", "--data-type", "half", "--ignore-data", "--size", 3)
    assert kinds(faults(tmp_path, "ld64 $a0:1, $m0, 0; not $a1, $a1; f16v2add $a0, $a0, $a0", *halves)) == set()
    computing = "ld64 $a0:1, $m0, 0; f16v4max $a0:1, $azeros, $a0:1"
    assert kinds(faults(tmp_path, computing, *halves)) == {"fp-exception"}
    assert kinds(faults(tmp_path, computing, *halves, "--disable-fp-exceptions")) == set()


def test_every_half_can_be_a_tests_own_value(tmp_path):
    loop = "1: ld32step $a0, $mzero, $m0+=, 1; f16v2mul $a0, $a0, $a0; st32step $a0, $mzero, $m1+=, 1"
    loads = "".join(f"ld32 $m{index}, $mvertex_base, {index}; " for index in range(3))
    file = written(tmp_path, f"start: {loads} bri 2f; {loop}; 2: brnzdec $m2, 1b; exitz $mzero")
    args = ("--call", "start(a, out, n / 2)", "--operation", "square", "--data-type", "half", "--size-multiple", 2)
    (result,) = report("accuracy", *file, *args, "--exhaustive", "--jobs", 1)["tests"]
    assert (result["status"], result["max_ulp"], result["exhaustive"]) == ("passed", 0.5, True)


@pytest.mark.parametrize(("use", "expected"), [("zero $m3", set()), ("nop", {"race"})])
def test_a_load_of_another_workers_word_is_a_race_if_it_is_used(tmp_path, use, expected):
    code = f"ld32 $m3, $m1, 0; {use}; stm32 $m3, $m1, $m2"
    assert kinds(faults(tmp_path, code, *UNCHECKED, "--size", 6, "--workers", 6)) == expected


def test_a_worker_that_waits_for_another_is_a_race_and_no_timeout(tmp_path):
    code = "brz $m2, 1f; st32 $mzero, $m1, 0; 1: ld32 $m3, $m1, 0; brnz $m3, 1b"
    assert kinds(faults(tmp_path, code, *UNCHECKED, "--size", 1, "--workers", 2)) == {"race"}


def test_timeout_sets_the_budget(tmp_path):
    code = "setzi $m3, 300000; 1: brnzdec $m3, 1b"
    args = (*UNCHECKED, "--size", 1, "--offset-operands", 0)
    assert (kinds(faults(tmp_path, code, *args)), kinds(faults(tmp_path, code, *args, "--timeout", 1))) == (
        {"timeout"},
        set(),
    )


def test_cycles_are_the_busiest_workers_slots_and_the_launch_is_apart():
    # By hand: 20 slots up to the loop, 3 for each of 50 passes, and 7 for the worker with the empty tail.
    args = (*ADD_HALF, "--size", 1200, "--offset-operands", 0)
    assert "  launch:77  cycles:1062\n" in cli(*args, "--cycles").out
    written_report = report(*args, "--compare-cycles")
    jsonschema.validate(written_report, SCHEMA)
    (test,) = written_report["tests"]
    (twin,) = report("--vertex", "BinaryOp1D", *ADD_HALF[4:], "--size", 1200)["tests"]
    assert (test["status"], test["cycles"], test["launch_cycles"]) == ("passed", 1062, 77)
    assert test["estimated_cycles"] == twin["estimated_cycles"]


def test_the_sweep_judges_cycles_only_where_the_loop_counts():
    assert cli(*ADD_HALF, "--compare-cycles", "--offset-operands", 0, "--size-multiple", 4).code == 0
    assert cli(*ADD_HALF, "--compare-cycles", "--offset-operands", 0, "--size", 4, diagnose=False).code == 1
    strict = report(*ADD_HALF, "--compare-cycles", "--size-multiple", 1024, "--cycle-threshold", 0.01, diagnose=False)[
        "tests"
    ]
    failed = [test for test in strict if test["faults"]]
    # The example is a little quicker than the estimate, which is no fault when its operands are apart.
    assert failed and all(test["estimated_cycles"] >= 2000 and "adjacent" in test["name"] for test in failed)


def test_the_report_adds_up_and_names_what_was_not_reached_in_any_process():
    args = (*ADD_HALF, "--size", 1200, 1202, "--offset-operands", 0, "--report", "--quiet", "--group-tests", 1)
    text = cli(*args, "--jobs", 1).out
    cycles = [int(word.replace(",", "")) for word in re.findall(r"(?m)^ +([\d,]+) +[\d.]+% .*add\.S", text)]
    assert sum(cycles) == 1062 + 1080
    assert re.search(r"5 of 43 instructions were never reached:\n  .*add\.S:63: ldb16", text)
    assert cli(*args, "--jobs", 2).out == text


def test_a_failure_is_shrunk_and_its_command_repeats_it():
    (failure,) = report(*CORPUS["element_conflict"][1], "--size", 64)["failures"]
    assert failure["size"] == [4]
    again = cli(*shlex.split(failure["repro"])[1:], "--trace")
    assert "1 codelets tests run in total; 1 failed" in again.out and "TEXCPT_CONFLICT" in again.out
    assert "worker 0: cycle" in again.out
    assert kinds(run(*CORPUS["element_conflict"][1], "--size", "0..20", "--offset-operands", 65536)) == set()


def test_the_flags_for_assembly_need_assembly():
    assert "--workers is for IPU assembly" in refusal("--vertex", "Add", "--workers", 2)


def test_a_long_test_ends_at_its_race(tmp_path):
    code = "st32 $m2, $m1, 0; 1: bri 1b"
    assert kinds(faults(tmp_path, code, *UNCHECKED, "--size", 1, "--workers", 6)) == {"race"}


def test_an_instruction_that_always_faults_does_not_hide_another(tmp_path):
    code = "setzi $m4, 99; 1: ld32 $m3, $m0, 20; brnzdec $m4, 1b; st32 $m2, $m1, 3"
    assert kinds(faults(tmp_path, code)) == {"overread", "overwrite"}
