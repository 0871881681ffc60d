"""An operation is one row of operations/rows.py, which only the judge uses."""

import json
import subprocess
import sys

import pytest
from kernels import needs_compiler

# The table is read once, at the start, so each test changes the rows in a process of its own and then runs commands.
_PROGRAM = """
import json, sys
from codelet_test.operations import rows
from codelet_test.operations.operation import *
{change}
from codelet_test import UsageError, run

def outcome(words):
    try:
        return sorted({{result.status for result in run(*words)}})
    except (UsageError, ZeroDivisionError) as error:
        return str(error)

print(json.dumps({{name: outcome(words) for name, words in json.loads(sys.argv[1]).items()}}))
"""
_NEW_ROW = """
softsign = lambda x: x / (1 + abs(x))
rows.RELEASES.append((Operation("SOFTSIGN", 1, "float", on_floats=Within(softsign, AT_ZERO, softsign, Limit(2, 3))),))
"""
_BROKEN_ROWS = """
from codelet_test.operations.table import ALL_OPERATIONS

def broken(*_):
    raise ZeroDivisionError("a row's function was called")

for row in ALL_OPERATIONS:
    for facts in (row.on_floats, row.on_integers):
        for name in {"function", "precise", "unbounded"} & vars(facts).keys():
            object.__setattr__(facts, name, broken)
"""
_CODELETS = """
from codelet_test import codelet

def kernel(offset):
    def store(worker, a, out):
        x = worker.load(a, 0, len(a), width=4)
        if worker.id == 0:
            worker.store(out, 0, x / (offset + abs(x)), width=4)
    return codelet(operation="softsign", data_type="float")(store)

right, wrong = kernel(1), kernel(1.00001)
"""


def outcomes(change, commands, folder):
    """Returns each command's statuses, or the message of its error."""
    command = [sys.executable, "-c", _PROGRAM.format(change=change), json.dumps(commands)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def with_new_row(tmp_path_factory):
    folder = tmp_path_factory.mktemp("row")
    (folder / "codelets.py").write_text(_CODELETS)
    data = ["--data-type", "float", "--finite-only", "--size", 500]
    commands = {"built-in": ["--operation", "softsign", *data]}
    for name, offset in (("right", "1"), ("wrong", "1.00001f")):
        call = ["--call", f"out[i] = a[i] / ({offset} + fabsf(a[i]))"]
        commands |= {
            f"{name} C": [*call, "--operation", "softsign", *data],
            f"{name} expression": [*call, "--expr=-softsign(-a)", "--no-signed-zeros", *data],
            f"{name} accuracy": ["accuracy", *call, "--operation", "softsign", *data[:2], "--domain", "1:1.001"],
            f"{name} codelet": ["--codelet", "codelets.py", "--vertex", name, *data],
        }
    return outcomes(_NEW_ROW, commands, folder)


@needs_compiler
@pytest.mark.parametrize("use", ["C", "codelet", "expression", "accuracy"])
def test_a_row_is_all_that_a_users_kernel_needs(with_new_row, use):
    assert (with_new_row[f"right {use}"], with_new_row[f"wrong {use}"]) == (["passed"], ["failed"])


@needs_compiler
def test_a_row_alone_makes_no_built_in_vertex(with_new_row):
    assert "no vertex matches" in with_new_row["built-in"]


def test_built_in_vertices_never_call_a_rows_functions(tmp_path):
    types = ["--data-type", "half", "float", "double", "int", "uint", "bool"]
    vertices = ["--vertex", "UnaryOp2D", "BinaryOp2D", "Cast2D", "Select", "Clamp", "ScaledAdd2D", "Reduce"]
    commands = {
        "vertices": ["--family", "all", *vertices, *types, "--size", 9, "--ignore-data"],
        "fused": ["--expr", "exp(a) * b + 1", "--data-type", "float", "--size", 9, "--ignore-data"],
        "judged": ["--vertex", "BinaryOp1D", "--operation", "add", "--data-type", "float", "--size", 9],
    }
    expected = {"vertices": ["unchecked"], "fused": ["unchecked"], "judged": "a row's function was called"}
    assert outcomes(_BROKEN_ROWS, commands, tmp_path) == expected
