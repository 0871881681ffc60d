"""The words that `tensor` takes and refuses, and what it prints."""

import shlex

import pytest
from helpers import cli, refusal, report

ADD = "--operation add --shape1 {3,4} --shape2 {4}"


def names(words):
    return [test["name"] for test in report("tensor", *words.split())["tests"]]


@pytest.mark.parametrize(
    "typed",
    [
        "--shape1 3 4 --shape2 {4} --map1 0:{} 2:1 2:3",
        "--shape1=3 --shape1=4 --shape2=4 --map1=0:{} --map1=2:1 --map1=2:3",
        "--shape1 { 3, 4 } --shape2 4 --map1 0 : { } 2:{1, 3}",
        "--shape1 3,4 --shape2 4 --map1 0:{} 2:1 2:3 2:1 2:3",
    ],
)
def test_braces_survive_the_shell_and_spaces(typed):
    assert names(f"--operation add {typed}") == names(f"{ADD} --map1 0:{{}} 2:{{1,3}}")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--operation add --shape1 {3,4} --shape2 {3}", "do not broadcast"),
        (f"{ADD} --map1 0:{{}} 1:{{3}}", "the last index of dimension 0 is 2"),
        (f"{ADD} --map2 0:{{0,0}}", "2 indices for 1 dimension"),
        (f"{ADD} --map1 0:{{0}} 1:{{2}}", "leaves the element {1,0} on no tile"),
        (f"{ADD} --map1 0:{{}} 4:{{2}} --tiles 4", "the last is 3"),
        (f"{ADD} --map1 65536:{{}}", "limit of 65,536 tiles"),
        (f"{ADD} --map1 x", "is malformed"),
        (f"{ADD} --map2 c", "a constant has one"),
        (f"{ADD} --shape3 4", "has only 2"),
        (f"{ADD} --expr a+b", "one of --operation"),
        (f"{ADD} --data-type half float", "can't mix"),
        (f"{ADD} --data-type bool", "not defined for bool"),
        ("--operation add --shape1 4", "operand 2 of 2 has no shape"),
        ("--operation neg --shape {2,2,2,2} --map 0:0 0:0 0:1 0:1", "quote each entry"),
        ("--operation neg --shape 200000", "tile 0 is too small"),
        ("--operation neg --shape {3,0}", "has no elements"),
        ("--operation neg --shape {3,-1}", "is malformed"),
        ("--operation neg --shape {65536,65536}", "2^28"),
        ("--operation add --shape1 {65536,1} --shape2 65536", "2^28"),
        ("--operation add --shape1 1 --shape2 1 --map1 c --map2 c", "every operand is a constant"),
        ("--operation add --shape1 1 --shape2 1 --map1 c:1 --in-place", "it is a constant"),
        ("--operation add --shape1 4 --shape2 {3,4} --in-place", "its shape is {4}"),
        ("--operation lt --shape1 4 --shape2 4 --in-place", "its type is half"),
        ("--operation add --shape1 4 --shape2 1 --map2 c:1e9", "half"),
        ("--operation div --shape1 4 --shape2 1 --map2 c:0 --data-type int", "not defined for the constant 0"),
        ("--expr a<<40 --shape 4 --data-type int", "undefined for all inputs"),
        ("--expr 1/(b-1)+a --shape1 4 --shape2 1 --map2 c:1 --data-type int", "undefined for all inputs"),
    ],
)
def test_bad_input_is_refused_with_the_cause(words, cause):
    assert cause in refusal("tensor", *words.split())


@pytest.mark.parametrize("expression", ["a +", "a.real", "a + b", "-" * 300 + "a", "(" * 5000 + "a" + ")" * 5000])
def test_a_bad_expression_is_refused(expression):
    outcome = cli("tensor", "--shape", 4, f"--expr={expression}")
    assert (outcome.code, outcome.out) == (2, "") and "Traceback" not in outcome.err


def test_print_shows_values_that_add_up():
    words = "--operation add --shape1 {2,2} --shape2 1 --map2 c:7 --data-type int --random-seed 0 --print --quiet"
    lines = cli("tensor", *words.split()).out.splitlines()
    assert lines[:3] == ["a: {2,2}", "{{100, 101},", " {102, 103}}"]
    assert lines[3:8] == ["b: {1}", "{7}", "out: {2,2}", "{{107, 108},", " {109, 110}}"]


def test_the_repro_runs_the_same_vertices():
    found = report("tensor", *ADD.split(), "--map1", "0:{}", "2:{1}", "--random-seed", 3, "--in-place")
    assert report(*shlex.split(found["tests"][0]["repro"])[1:]) == found


def test_the_printed_codelet_passes_as_a_users_own(tmp_path):
    source = cli("tensor", "--expr", "select(tanh(a) * 2, clamp(b, -1, 1), a > b)", "--print-codelet").out
    (tmp_path / "fused.py").write_text(source)
    assert report("--codelet", tmp_path / "fused.py", "--size", "0..30", 1000)["summary"]["passed"] == 32
