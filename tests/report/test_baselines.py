"""--save-baseline and --baseline."""

import json
import shlex

import pytest
from helpers import ADD_HALF, cli, codelet_file, elementwise, refusal, report

from codelet_test import codelet, run

# As the first release writes it. Every later one must read it.
VERSION_1 = """{
 "format": "codelet-test baseline",
 "version": 1,
 "cycles": {
  "BinaryOp1D<ADD,half> in1: [4096];  in2: [4096]": 3245,
  "BinaryOp1D<ADD,half> in1: [4096];  in2: [4096]  (estimated)": 3245
 }
}
"""


def negate_with(width):
    @codelet(operation="negate", data_type="half", shape="UnaryOp2D")
    def negate(worker, rows, outs):
        for a, out in zip(rows, outs, strict=True):
            worker.store(out, 0, -worker.load(a, 0, len(a), width), width)

    return ("--codelet", codelet_file(negate))


def cycles_in(path):
    return json.loads(path.read_text())["cycles"]


def test_the_file_is_sorted_and_keeps_counted_and_estimated_cycles_apart(tmp_path):
    for device in ("IpuModel2", "Sim2"):
        cli(*ADD_HALF, "--size", 4096, "--device-type", device, "--save-baseline", tmp_path / "b.json")
    assert (tmp_path / "b.json").read_text() == VERSION_1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_version_1_opens(tmp_path, encoding):
    (tmp_path / "b.json").write_text(VERSION_1, encoding, newline="\r\n")
    assert report(*ADD_HALF, "--size", 4096, "--baseline", tmp_path / "b.json")["baselines"][0]["unchanged"] == 1


def test_a_slower_codelet_fails_and_a_faster_one_is_listed(tmp_path):
    fast, slow, path = negate_with(8), negate_with(4), tmp_path / "b.json"
    cli(*fast, "--size", 400, 800, "--save-baseline", path)
    result = report(*slow, "--size", 400, 1200, "--baseline", path)
    (comparison,) = result["baselines"]
    assert [[fault["kind"] for fault in test["faults"]] for test in result["tests"]] == [["cycles"], []]
    assert [len(comparison[sort]) for sort in ("slower", "faster", "new", "missing")] == [1, 0, 1, 1]
    assert cli(*shlex.split(result["tests"][0]["repro"])[1:]).code == 1
    assert [each.status for each in run(*slow, "--size", 400, "--baseline", path)] == ["failed"]

    cli(*slow, "--size", 400, "--save-baseline", path)
    outcome = cli(*fast, "--size", 400, 800, "--baseline", path)
    assert outcome.code == 0 and "0 slower, 1 faster, 0 new, 0 missing, 1 unchanged" in outcome.out


@pytest.mark.parametrize("recorded, threshold, code", [(2950, 10, 1), (2951, 10, 0), (3245, 0, 0), (3244, 0, 1)])
def test_the_threshold_itself_fails(tmp_path, recorded, threshold, code):
    (tmp_path / "b.json").write_text(VERSION_1.replace("3245", str(recorded)))
    assert (
        cli(*ADD_HALF, "--size", 4096, "--baseline", tmp_path / "b.json", "--cycle-threshold", threshold).code == code
    )


def test_an_update_keeps_other_entries_and_records_no_failure(tmp_path):
    path = tmp_path / "b.json"
    cli(*negate_with(8), "--size", 400, 800, "--save-baseline", path)
    earlier = cycles_in(path)
    wrong = codelet_file(elementwise(lambda a: a if len(a) == 4 else -a, operation="negate", data_type="half"))
    assert cli("--codelet", wrong, "--size", 4, 8, "--save-baseline", path).code == 1
    assert cli(*negate_with(4), "--size", 400, "--baseline", path, "--save-baseline", path).code == 1
    assert earlier.items() < cycles_in(path).items()
    assert [name[-3:] for name in cycles_in(path) if name not in earlier] == ["[8]"]


def test_tensor_commands_with_the_same_vertices_have_entries_of_their_own(tmp_path):
    for shape in ("{4,8}", "{8,4}"):
        cli("tensor", "--operation", "abs", "--shape", shape, "--tiles", 1, "--save-baseline", tmp_path / "b.json")
    assert len(cycles_in(tmp_path / "b.json")) == 2


def test_a_tensor_command_finds_its_entries_however_it_is_spelled(tmp_path):
    path = tmp_path / "b.json"
    cli("tensor", "--operation", "add", "--shape1", 30, 4, "--shape2", 4, "--save-baseline", path)
    shapes = ("--shape2", "{4}", "--shape1", "{30, 4}")
    assert "0 new, 0 missing" in cli("tensor", *shapes, "--oper", "ADD", "--data-type", "f16", "--baseline", path).out


@pytest.mark.parametrize(
    "text, cause",
    [
        ("cycles", "not JSON"),
        ("{\n<<<<<<< ours", "merge conflict at line 2"),
        ('{"cycles": {\n"a": 1,\n}}', "comma after its last entry, at line 2"),
        ('{"cycles": {"a": 1, "a": 2}}', "lists 'a' twice"),
        ('{"schema": 1, "tests": []}', "is not a baseline"),
        (VERSION_1.replace('"version": 1', '"version": 2'), "version 2"),
        (VERSION_1.replace("3245", "0"), "above 0"),
    ],
)
@pytest.mark.parametrize("flag", ["--baseline", "--save-baseline"])
def test_another_file_is_refused_and_left_alone(tmp_path, flag, text, cause):
    (tmp_path / "b.json").write_text(text)
    assert cause in refusal(*ADD_HALF, flag, tmp_path / "b.json")
    assert (tmp_path / "b.json").read_text() == text


def test_a_comparison_that_could_not_fail_is_refused(tmp_path):
    assert "does not exist" in refusal(*ADD_HALF, "--baseline", tmp_path / "b.json")
    assert "needs tile cycles" in refusal(*ADD_HALF, "--device-type", "Cpu", "--save-baseline", tmp_path / "b.json")
