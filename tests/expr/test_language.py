"""What an expression means, and how a bad one is refused."""

import numpy as np
import pytest
from helpers import cli, report

from codelet_test import UsageError, codelet, popops

A, B = np.array([-7, 0, 5, 9], np.int32), np.array([2, 3, 5, -4], np.int32)


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        ("a / b", [-3, 0, 1, -2]),
        ("_1 % _2", [-1, 0, 0, 1]),
        ("\ufeff 10 - A\r\n * b ", [24, 10, -15, 46]),
        ("(a >> 1) + Max(a, b)", [-2, 3, 7, 13]),
        ("a if a > b and not b < 0 else 0x10", [16, 16, 16, 16]),
        ("cast<float>(a) * 0.5f + cast(b, f32)", [-1.5, 3, 7.5, 0.5]),
        ("int(a == b) + clamp(a, -1, 6)", [-1, 0, 6, 6]),
    ],
)
def test_meaning(expr, expected):
    assert popops.map(expr, A, B).tolist() == expected


@pytest.mark.parametrize(
    ("expr", "data_type", "cause", "place"),
    [
        ("a + 300", "uchar", "300 does not fit uchar", "300"),
        ("a * 0.5", "int", "0.5 does not fit int", "0.5"),
        ("1e5 - a", "half", "does not fit half", "1e5"),
        ("a + 1e-9", "half", "does not fit half", "1e-9"),
        ("1 + (a * float(b))", "half", "mixes half and float", "a * float(b)"),
        ("2 * tanh(a)", "int", "not defined for int", "tanh(a)"),
        ("where(a > b, a, b)", "half", "x if condition else y", "where"),
        ("a + x", "half", "'x' is no operand", "x"),
        ("1 + tanhh(a)", "half", "did you mean TANH", "tanhh"),
        ("max(a)", "half", "takes 2 operand", "max(a)"),
        ("a + * b", "half", "invalid syntax", "*"),
        ("a && b", "bool", "write and", "&"),
        ("1 + a.real", "half", "this is not an operand", "a.real"),
        ("a < b < c", "half", "can't be chained", "a < b < c"),
        ("lambda: a", "half", "not part of the language", ":"),
        ("exit(3) + a", "half", "unknown operation", "exit"),
        ("__import__('os')", "half", "not part of the language", "'"),
    ],
)
def test_an_error_points_at_its_place(expr, data_type, cause, place):
    outcome = cli("--expr", expr, "--data-type", data_type)
    message, line, carets = outcome.err.splitlines()
    assert (outcome.code, outcome.out) == (2, "") and cause.lower() in message.lower()
    assert line[carets.index("^") : len(carets)] == place


NESTINGS = [
    lambda depth: "abs(" * depth + "a" + ")" * depth,
    lambda depth: "a" + " + a" * depth,
    lambda depth: "a - (" * (depth - 1) + "a - 1" + ")" * (depth - 1),
    lambda depth: "-" * depth + "a",
    lambda depth: "a if a > 1 else " * (depth - 1) + "a",
]


@pytest.mark.parametrize("nested", NESTINGS)
def test_200_levels_work_and_more_are_refused(nested, tmp_path):
    tensor = ("tensor", "--data-type", "int", f"--expr={nested(200)}")
    (tmp_path / "fused.py").write_text(cli(*tensor, "--print-codelet").out)
    assert report("--codelet", tmp_path / "fused.py", "--size", 9)["summary"]["passed"] == 1
    assert cli(*tensor, "--shape", 4, "--tiles", 1).code == 0
    for depth in (201, 1000):
        outcome = cli(f"--expr={nested(depth)}", "--data-type", "int")
        assert outcome.code == 2 and "nested more than 200 deep" in outcome.err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--expr a+b", "--data-type float"),
        ("--expr= --data-type half", "is empty"),
        ("--expr 1+2 --data-type half", "from 1 to 8 operands"),
        ("--expr a+b --data-type half --operation add", "give one of"),
        ("--expr a+b --data-type half --operation add --call f(a,b,out,n)", "give one of"),
        ("--expr a+b --data-type half --call f(a,out,n)", "does not use b"),
        ("--expr a+_4 --data-type half --call f(a,b,c,out,n)", "a, b and c at most"),
        ("--expr a/(b-b) --data-type int", "undefined for all inputs"),
    ],
)
def test_a_bad_call_is_refused(words, cause):
    outcome = cli(*words.split())
    assert outcome.code == 2 and cause in outcome.err


@pytest.mark.parametrize(
    ("declaration", "cause"),
    [
        ({"expr": "a + b", "operation": "add", "data_type": "half"}, "either"),
        ({"expr": "a + b", "input_types": ["half", "float"]}, "mixes"),
        ({"expr": "a + b", "data_type": "half", "shape": "UnaryOp1D"}, "does not fit"),
        ({"cast": "float", "input_types": ["half"]}, "goes with expr="),
        ({"operation": "add", "input_types": ["half", "float"]}, "have one type"),
    ],
)
def test_a_bad_declaration_is_refused(declaration, cause):
    with pytest.raises(UsageError, match=cause):
        codelet(**declaration)
