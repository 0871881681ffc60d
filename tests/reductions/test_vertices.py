"""The built-in reduction vertices: how they are selected, and that they pass and can fail."""

import numpy as np
import pytest
from helpers import buffers, kinds, refusal, report

from codelet_test import run
from codelet_test.poplibs import kernels

NAMES = {"Reduce", "ScaledReduce", "ContinuousReduce", "ScaledContinuousReduce"}
OPERATIONS = {"ADD", "MUL", "MIN", "MAX", "LOGICAL_AND", "LOGICAL_OR", "SQUARE_ADD", "LOG_ADD"}


def listed(field, *args):
    return {vertex[field] for vertex in report("list", *args)["vertices"]}


def test_every_vertex_passes_with_its_cycles_as_estimated():
    tests = report("--family", "reduce", "--size", "7x5", "--compare-cycles")["tests"]
    assert {test["status"] for test in tests} == {"passed"}
    assert {(test["vertex"], test["operation"]) for test in tests} == {(n, o) for n in NAMES for o in OPERATIONS}
    assert all(test["cycles"] > 0 for test in tests)
    assert kinds(run("--vertex", "ScaledReduce", "--size", "[9,0,2]", "--compare-cycles")) == set()


def test_only_a_family_or_a_name_selects_one():
    assert not NAMES & listed("vertex", "--operation", "mul")
    assert not NAMES & listed("vertex", "--vertex", "Add")
    assert listed("operation", "--family", "all", "--operation", "mul") == {"MULTIPLY", "MUL"}
    assert listed("operation", "--vertex", "scaledreduce", "--operation", "mul") == {"MUL"}
    assert "--family can be" in refusal("--operation", "SQUARE_ADD")


@pytest.mark.parametrize("word", ["Square Add", "popops::Operation::SQUARE_ADD", "square_add", "sq"])
def test_spellings(word):
    assert listed("operation", "--family", "reduce", "--operation", word) == {"SQUARE_ADD"}
    assert listed("vertex", "--reduce", word) == NAMES


def test_each_row_gives_one_scaled_value():
    flags = ("--reduce", "square_add", "--data-type", "half", "--output-type", "float", "--update", "false")
    seen = buffers("--vertex", "ScaledContinuousReduce", *flags, "--size", "3x5")
    assert seen["out"] == ((np.reshape(seen["partials"], (3, 5)) ** 2).sum(axis=1) * seen["k"]).tolist()


@pytest.mark.parametrize("operation", sorted(OPERATIONS))
def test_every_form_fails_if_it_drops_an_element(monkeypatch, operation):
    folded = kernels.Reducer._folded
    monkeypatch.setattr(kernels.Reducer, "_folded", lambda self, rows: folded(self, np.delete(rows, 2, axis=1)))
    assert {result.status for result in run("--reduce", operation, "--size", "2x5")} == {"failed"}


def test_a_failure_is_repeated_by_its_command(monkeypatch):
    monkeypatch.setitem(kernels.REDUCTION_STEPS, "MAX", np.maximum)
    (result,) = run("--vertex", "Reduce", "--reduce", "max", "--data-type", "half", "--update", "no", "--size", 9)
    assert "nan" in result.faults[0].message
    (again,) = run(*result.repro.split()[1:])
    assert (kinds([again]), again.faults) == ({"mismatch"}, result.faults)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("--reduce", "subtract"), "The reductions are ADD, MUL"),
        (("--reduce", "add", "--family", "binary"), "give one of them"),
        (("--reduce", "log_add", "--data-type", "int"), "--data-type can be half, float"),
        (("--reduce", "add", "--size", 2**25 + 1, "--device-type", "Cpu"), "33554432"),
        (("accuracy", "--reduce", "add"), "leave out `accuracy`"),
    ],
)
def test_refusals(args, words):
    assert words in refusal(*args)
