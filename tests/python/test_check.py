"""`codelet_test.check`, as a test suite uses it."""

import shlex

import numpy as np
import pytest
from helpers import kinds

import codelet_test
from codelet_test import UsageError, check, run


def in_place(alpha, x, y):
    y += alpha * x


def by_name(y, x):
    return x - y


def into(a, b, out):
    np.add(a, b, out=out)


@pytest.mark.parametrize(
    ("function", "flags"),
    [
        (lambda a, b: a * b, {"expr": "a * b", "data_type": np.float32, "size": range(9)}),
        (np.add, {"operation": "add", "data_type": ["half", "int8"], "size": 9, "strided": True}),
        (np.sum, {"reduce": "add", "data_type": "double", "size": 9}),
        (np.matmul, {"operation": "matmul", "data_type": "float", "size": "m=2,k=3,n=4"}),
        (into, {"operation": "add", "data_type": "float", "size": 9}),
        (np.round, {"call": "out = function(a, 0)", "reference": np.rint, "data_type": "float", "size": 9}),
        (lambda a: a + a, {"reference_call": lambda a: 2 * a, "data_type": "float", "size": 9}),
        (by_name, {"signature": "x: float[n], y: float[n] -> z: float[n]", "expr": "x - y", "size": "n=5"}),
        (
            in_place,
            {"signature": "alpha: float, x: float[n], y: float[n] -> y: float[n]", "expr": "y+alpha*x", "size": "n=5"},
        ),
    ],
)
def test_a_right_callable_passes(function, flags):
    results = check(function, **flags)
    results.assert_passed()
    assert {result.status for result in results} == {"passed"}


def test_a_lambdas_report_has_the_smallest_test_and_python_that_repeats_it():
    def doubled(a):
        return 2 * a

    function = lambda a: a + a if len(a) < 5 else a  # noqa: E731
    with pytest.raises(AssertionError, match=r"(?s)1 of 1 tests failed.*mismatch in \[5\].*n >= 5") as caught:
        check(function, reference=doubled, data_type="float", size=30).assert_passed()
    line = str(caught.value).partition("to run it again:")[2].split("\n")[1].strip()
    with pytest.raises(AssertionError, match=r"mismatch in \[5\]") as again:
        eval(line, {"codelet_test": codelet_test, "function": function, "doubled": doubled})
    second = str(again.value).partition("to run it again:")[2].split("\n")[1].strip()
    assert sorted(second.split(", ")) == sorted(line.split(", "))


def test_a_function_of_a_file_is_repeated_from_the_shell(tmp_path, monkeypatch):
    (tmp_path / "wrong_sum.py").write_text("def add(a, b):\n    return a - b\n")
    monkeypatch.syspath_prepend(tmp_path)
    (result,) = check(__import__("wrong_sum").add, operation="add", data_type="float", size=3)
    command, *words = shlex.split(result.repro)
    assert command == "codelet-test" and next(run(*words)).faults == result.faults != ()


def test_a_callable_that_crashes_leaves_the_test_suite_alive():
    assert kinds(check(lambda a: np.ctypeslib.ctypes.string_at(8), expr="a", data_type="float", size=1)) == {"crash"}


def test_a_closure_is_tested_as_it_is_now():
    scale = [2]
    flags = {"expr": "2 * a", "data_type": "float", "size": 9}
    assert kinds(check(function := lambda a: scale[0] * a, **flags)) == set()
    scale[0] = 3
    assert kinds(check(function, **flags)) == {"mismatch"}


def test_what_was_not_checked_is_no_pass():
    with pytest.raises(AssertionError, match="no test was checked"):
        check(np.add, operation="add", data_type="float", size=3, ignore_data=True).assert_passed()


@pytest.mark.parametrize(
    ("function", "flags", "words"),
    [("k.py", {}, "takes a callable"), (np.add, {"operatoin": "add"}, "--operation"), (np.add, {}, "")],
)
def test_an_unusable_call_raises(function, flags, words):
    with pytest.raises(UsageError, match=words or "nothing says|does not tell"):
        check(function, data_type="float", **flags)
