"""What the tests share: ways to call the command, and the tables under ../shared."""

import contextlib
import csv
import functools
import inspect
import io
import json
import pickle
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from codelet_test import codelet, run
from codelet_test.cli.main import main
from codelet_test.session import session

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"
SHARED = ROOT.parent / "shared"
COMMAND = (sys.executable, "-m", "codelet_test")

# One built-in vertex; and a test that is long enough to hold every edge value, or every pair of them.
ADD_HALF = ("--vertex", "BinaryOp1D", "--operation", "ADD", "--data-type", "half")
EVERY_EDGE = ("--data-start", 0, "--size", 4000)

# The codelets that the files of `codelet_file` pick up.
DECLARED = []


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


class Log:
    """What a spying codelet saw. A user's codelet runs in a process of its own, so a list would stay empty."""

    def __init__(self):
        self._path = Path(tempfile.mkdtemp(dir=_folder().name), "log")
        self._path.touch()

    def append(self, entry):
        with self._path.open("ab") as stream:
            pickle.dump(entry, stream)

    def entries(self):
        with self._path.open("rb") as stream:
            return [pickle.load(stream) for _ in iter(stream.peek, b"")]


def cli(*args, cwd=None, diagnose=True):
    """Runs the command in this process. To shrink and explain a failure takes far longer than to find it."""
    out, err = io.StringIO(), io.StringIO()
    with (
        contextlib.chdir(cwd or "."),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        contextlib.nullcontext() if diagnose else mock.patch.object(session, "_can_be_probed", return_value=False),
    ):
        code = main([str(arg) for arg in args])
    return Outcome(code, out.getvalue(), err.getvalue())


def cli_process(*args, cwd=None):
    """Runs the command in a process of its own."""
    command = [*COMMAND, *map(str, args)]
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
    return Outcome(done.returncode, done.stdout, done.stderr)


def report(*args, cwd=None, diagnose=True):
    """The JSON report of a call, which must be usable and give strict JSON."""
    outcome = cli(*args, "--json", "-", cwd=cwd, diagnose=diagnose)
    assert outcome.code in (0, 1), outcome.err
    return json.loads(outcome.out, parse_constant=lambda word: pytest.fail(f"a bare {word} is not strict JSON"))


def refusal(*args, cwd=None):
    """The message of a call that must exit 2 before it runs any test."""
    outcome = cli(*args, cwd=cwd)
    assert (outcome.code, outcome.out) == (2, ""), outcome
    assert outcome.err.startswith("codelet-test: error: ") and outcome.err.count("\n") == 1, outcome.err
    return outcome.err


def kinds(results):
    """The kinds of fault in results of `codelet_test.run`. There must be some, so that an empty set means a pass."""
    results = list(results)
    assert results, "no test ran"
    return {fault.kind for result in results for fault in result.faults}


def codelet_file(declared):
    """A file for `--codelet` that holds a test's own codelet, closure and all. It works in this process only."""
    path = Path(_folder().name, f"declared_{len(DECLARED)}.py")
    path.write_text(f"import helpers\n\n{declared.function.__name__} = helpers.DECLARED[{len(DECLARED)}]\n")
    DECLARED.append(declared)
    return path


def run_codelet(declared, *args):
    """The results of a function that is marked with `@codelet`."""
    return list(run("--codelet", codelet_file(declared), *args))


def elementwise(function, **declaration):
    """A one-worker codelet that stores `function` of whole input rows, so that only its values can be wrong."""

    def whole_rows(worker, *operands):
        for *inputs, out in zip(*operands, strict=True):
            values = [worker.load(row, 0, len(row), row.itemsize) for row in inputs]
            worker.store(out, 0, function(*values), out.itemsize)

    if "cast" in declaration:
        shape = "Cast2D"
    else:
        shape = {1: "UnaryOp2D", 2: "BinaryOp2D"}[len(inspect.signature(function).parameters)]
    return codelet(shape=shape, **declaration)(whole_rows)


def messages(results):
    """The text of all faults in these results."""
    return "\n".join(fault.message for result in results for fault in result.faults)


def assert_all_pass(results):
    results = list(results)
    assert {result.status for result in results} == {"passed"}, messages(results)


def buffers(*args):
    """What `--print-buffers` shows for one passing test: each operand's values, the rows joined."""
    outcome = cli(*args, "--print-buffers", "--quiet")
    assert outcome.out.endswith("\n1 codelets tests run in total; All passed\n"), outcome
    parts = re.split(r"^(\w+): ", outcome.out.rpartition("}")[0], flags=re.MULTILINE)[1:]
    texts = zip(parts[::2], parts[1::2], strict=True)
    return {name: [float(word) for word in re.findall(r"[^\s{},]+", text)] for name, text in texts}


def shared_table(name):
    """The rows of a TSV file, such as `poplibs/commands.tsv`, as dicts. Skips the test if it is not there."""
    path = next((path for path in (SHARED / name, SHARED / "poplibs" / name) if path.is_file()), None)
    if path is None:
        pytest.skip(f"needs ../shared/{name}")
    lines = [line for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]
    return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory(prefix="codelets-")
