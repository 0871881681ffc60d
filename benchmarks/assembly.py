"""The assembly interpreter, against the Python that it is written in."""

import time
from pathlib import Path

from benchmarks.measure import CODELET_TEST, Figure, measure

_HERE = Path(__file__).parent
_FLOATS = ("--codelet", _HERE / "add.S", "--call", "add(a, b, out, n)", "--operation", "add", "--data-type", "float")
_HALVES = ("--codelet", _HERE.parent / "examples" / "add.S", "--call", "add_half(a, b, out, n)")
_SIZE, _TESTS = 30_000, 100


def _seconds_per_pass(passes: int = 2_000_000) -> float:
    started, total = time.process_time(), 0
    for _ in range(passes):
        total = total + 1
    return (time.process_time() - started) / passes


def figures() -> list[Figure]:
    """An instruction's cost includes its share of the test's data and checks, but not the command's start."""
    command = (CODELET_TEST, *_FLOATS, "--jobs", 1, "--offset-operands", 0, "--size", _SIZE)
    seconds = measure(*command, *[_SIZE] * _TESTS, repeats=2).cpu - measure(*command, repeats=2).cpu
    each, one_pass = seconds / (_TESTS * _SIZE * 2), min(_seconds_per_pass() for _ in range(5))
    sweep = measure(CODELET_TEST, *_HALVES, "--operation", "add", "--data-type", "half", "--jobs", 1)
    detail = f"{each * 1e9:.0f} ns against {one_pass * 1e9:.0f} ns"
    return [
        Figure("assembly: an instruction / a Python loop's pass", each / one_pass, ("<=", 40), detail),
        Figure("assembly: default sweep, seconds", sweep.wall, ("<=", 5), f"{sweep.cpu:.1f} s of CPU"),
    ]
