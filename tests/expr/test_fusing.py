"""Expression optimisations and the fused codelet change the cycles, and no result."""

import numpy as np
import pytest
from helpers import cli, report

from codelet_test import popops

EDGES = [0.0, -0.0, 1, -3, 0.1, 6e-8, 1e-4, 300, 65504, np.inf, -np.inf, np.nan]


def cycles(expr, *flags):
    tests = report("tensor", "--expr", expr, "--shape1", 2048, "--shape2", 2048, "--tiles", 1, *flags)["tests"]
    assert {test["status"] for test in tests} == {"passed"}
    return sum(test["cycles"] or 0 for test in tests)


@pytest.mark.parametrize(
    "expr",
    ["a + 0", "a - 0", "a + -0.0", "a - -0.0", "a * 0", "1 * a / 1", "--a", "a / 4", "a / 3", "a / 32768", "a ** 2",
     "a - a", "a * (2 + 3)", "a * (1 / 3)", "(a + 2048) + 1", "a if 1 > 2 else -a"],
)  # fmt: skip
def test_no_option_changes_a_bit(expr):
    a = np.array(EDGES, np.float16)
    with np.errstate(all="ignore"):
        expected = eval(expr)
    for simplifies in (True, False):
        for fuse in (True, False):
            result = popops.map(expr, a, enable_expression_optimisations=simplifies, fuse=fuse)
            assert list(map(repr, result)) == list(map(repr, expected))


def test_simplifying_and_fusing_each_save_cycles():
    expr = "(a * 1 + b) * (2 * 3) - a"
    assert cycles(expr, "--fuse") < cycles(expr) < cycles(expr, "--enable-expression-optimisations", "false")


@pytest.mark.parametrize(
    ("expr", "types"),
    [
        ("a * b + 0.1", "bf16"),
        ("float(a) * b > 2", "half float"),
        ("a / (b - 1) if c else a << 3", "int int bool"),
        ("char(clamp(a * 16, -128, 127))", "float"),
    ],
)
def test_the_printed_source_passes_and_fails_once_it_is_edited(expr, types, tmp_path):
    path = tmp_path / "fused.py"
    source = cli("tensor", "--expr", expr, "--data-type", *types.split(), "--print-codelet").out
    test = ("--codelet", path, "--size", "0..18", 3000, "--quiet")
    path.write_text(source)
    assert cli(*test).code == 0
    path.write_text(source.replace("result[:whole]", "result[:whole][::-1]"))
    assert "mismatch" in cli(*test).out


def test_expr_alone_selects_the_fused_codelet():
    words = ("--expr", "a * b + 1", "--data-type", "half", "int")
    assert [vertex["name"] for vertex in report("list", *words)["vertices"]] == [
        "Fused1D<a * b + 1,half>",
        "Fused1D<a * b + 1,int>",
    ]
    assert report(*words)["summary"]["passed"] == 2
