"""Assembly that a test writes for itself, and what `--trace` shows of it."""

import re
import shutil

import pytest
from helpers import EXAMPLES, cli

needs_preprocessor = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler, as cc")
ADD_HALF = (
    "--codelet",
    EXAMPLES / "add.S",
    "--call",
    "add_half(a, b, out, n)",
    "--operation",
    "add",
    "--data-type",
    "half",
)
UNCHECKED = ("--operation", "bitwise_not", "--data-type", "int", "--ignore-data")


def written(folder, text, name="test.S"):
    """The flags that name a file with this text."""
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return ("--codelet", folder / name)


def steps(*args):
    """For each slot of a one-worker vertex: its cycle, its line, and all registers that have been written so far."""
    outcome = cli(*args, "--trace")
    assert outcome.code == 0, outcome.out[-1000:] + outcome.err
    registers, found = {}, []
    for cycle, line, rest in re.findall(r"^ +(\d+)  .*?:(\d+)  (.*)", outcome.out, re.MULTILINE):
        registers = registers | {name: int(value, 16) for name, value in re.findall(r"\$(\w+)=(0x\w+)", rest)}
        found.append((int(cycle), int(line), registers))
    return found


def registers_after(folder, text, *args):
    """At the exit of the vertex `start`."""
    return steps(*written(folder, text), "--call", "start(a, n)", *UNCHECKED, "--size", 4, *args)[-1][2]
