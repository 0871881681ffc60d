"""A test's `repro` runs that test again, alone and on the same data."""

import json
import shlex
import shutil

import pytest
from helpers import EXAMPLES, cli, report

from codelet_test import run

SELECTIONS = {
    "unary": "--operation tanh is_nan --data-type half --size [5,2,9] 3x5 --align-start 0 2 --random-seed 7",
    "binary": "--operation add --data-type half --size [6,10] 3x5 --random-seed 0 --device-type IpuModel2",
    "two types": "--vertexRE 2Types|Dual --operation variance_to less_than --size [7,3] --compare-cycles Sim21",
    "second size": "--vertexRE Inner|Outer --operation mul --data-type float --size 4x6 [12,9] --size2 3 [4,3]",
    "slices": "--vertexRE Inner --operation divide --data-type half --size 48 --size2 8 --b-slices 2",
    "offset": "--vertexRE BinaryOp|Scalar1D --operation add --data-type float --size 9 --offset-operands 512",
    "quarter": "--data-type half --cast quarter --size [9,4] --fp8-format F152 --fp8-scale -3",
    "cast": "--data-type uchar --cast short --size 2x3 --align-start 1 3 --ignore-data",
    "contract": "--vertex UnaryOp1D --operation log --size 8 --domain -1:0x1p3 --finite-only --max-ulp 0.1",
}


def with_data(*words):
    """Each test's entry, less its place in the run, and its printed operands."""
    outcome = cli(*words, "--print-buffers", "--json", "-")
    assert outcome.code in (0, 1), outcome.err
    data = []
    for line in outcome.err.split("\n\n")[0].splitlines():
        if "<" in line:
            data.append([])
        elif "{" in line:
            data[-1].append(line)
    tests = json.loads(outcome.out)["tests"]
    return [test | {"batch": 0, "tile": 0, "data": lines} for test, lines in zip(tests, data, strict=True)]


def assert_repeats(test):
    program, *words = shlex.split(test["repro"])
    assert program == "codelet-test"
    assert with_data(*words) == [test]


@pytest.mark.parametrize("selection", SELECTIONS)
def test_built_in_vertices(selection):
    for test in with_data(*SELECTIONS[selection].split()):
        assert_repeats(test)


def test_those_selections_hold_every_shape():
    def shapes(words):
        return {vertex["vertex"] for vertex in report("list", *words.split())["vertices"]}

    assert set().union(*map(shapes, SELECTIONS.values())) == shapes("")
    assert len(shapes("")) == 28


def test_failures_of_the_default_sweep_from_a_path_with_spaces(tmp_path):
    path = shutil.copy(EXAMPLES / "faulty.py", tmp_path / "it's mine.py")
    results = run("--codelet", path, "--vertex", "mismatch_nan_in_tail", "--random-seed", 5)
    failed = [result.as_dict() for result in results if result.faults]
    assert any("--data-start" in test["repro"] for test in failed[::8])
    for test in failed[::8]:
        (again,) = run(*shlex.split(test["repro"])[1:])
        assert again.as_dict() == test | {"batch": 0, "tile": 0}


def test_it_needs_no_options_file_and_writes_no_report(tmp_path):
    (tmp_path / "a.opts").write_text("--vertex UnaryOp1D --operation sin --random-seed 9 --json out.json")
    assert cli("@a.opts", cwd=tmp_path).code == 0
    repro = json.loads((tmp_path / "out.json").read_text())["tests"][0]["repro"]
    assert "--random-seed 9" in repro and "a.opts" not in repro and "--json" not in repro
