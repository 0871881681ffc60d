"""The JSON report."""

import json

from helpers import ADD_HALF, EXAMPLES, cli, report

OVERWRITE = ("--codelet", EXAMPLES / "faulty.py", "--vertex", "overwrite_whole_last_vector")


def test_the_fields_that_scripts_rely_on():
    written = report(*OVERWRITE, "--size", 8, "7x5", "--random-seed", 3)
    passed, failed = written["tests"]
    assert (written["schema"], written["seed"]) == (1, 3)
    assert written["summary"] == {"total": 2, "passed": 1, "failed": 1, "unchecked": 0}
    assert (passed["status"], passed["faults"]) == ("passed", [])
    fixed = {
        "name": "overwrite_whole_last_vector<ADD,half> in1: [35];  in2: [35]",
        "vertex": "overwrite_whole_last_vector",
        "operation": "ADD",
        "data_type": "half",
        "output_type": "half",
        "size": [35],
        "align": 0,
        "batch": 0,
        "tile": 1,
        "status": "failed",
    }
    assert {field: failed[field] for field in fixed} == fixed
    assert [(fault["kind"], type(fault["message"])) for fault in failed["faults"]] == [("overwrite", str)]
    assert type(failed["cycles"]) is type(failed["estimated_cycles"]) is int
    assert failed["repro"].startswith("codelet-test --")


def test_cycles_are_null_where_there_are_none():
    (test,) = report(*ADD_HALF, "--device-type", "Cpu")["tests"]
    assert (test["cycles"], test["estimated_cycles"]) == (None, None)


def test_on_standard_output_it_sends_all_text_to_standard_error():
    words = (*OVERWRITE, "--size", 5, "--report", "--print-buffers")
    outcome = cli(*words, "--json", "-")
    assert json.loads(outcome.out)["summary"]["failed"] == 1
    assert (outcome.code, outcome.err) == (1, cli(*words).out)


def test_a_file_is_replaced_whole_and_keeps_its_mode_and_links(tmp_path):
    target, link = tmp_path / "out.json", tmp_path / "link.json"
    target.write_text("x" * 10_000)
    target.chmod(0o640)
    link.symlink_to(target)
    words = (*ADD_HALF, "--size", "1..5", "--group-tests", 2)
    assert cli(*words, "--json", link) == cli(*words)
    assert json.loads(target.read_text()) == report(*words)
    assert target.stat().st_mode & 0o777 == 0o640
    assert sorted(tmp_path.iterdir()) == [link, target]
