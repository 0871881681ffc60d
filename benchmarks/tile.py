"""The built-in vertices on the simulated tile."""

import sys
from functools import cache
from pathlib import Path

from benchmarks.measure import CODELET_TEST, Figure, in_turns, measure

BASELINE_TESTS = 6000
SELECTION = ("--vertex", "BinaryOp1D", "--operation", "add", "subtract", "multiply", "--data-type", "half", "float")


@cache
def baseline_rate() -> float:
    """The hand-written suite's tests per CPU-second."""
    suite = Path(__file__).with_name("pytest_baseline.py")
    # Without plugins, which would only slow it down.
    command = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", suite)
    cost = measure(*command, repeats=3, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    return BASELINE_TESTS / cost.cpu


def figures() -> list[Figure]:
    once = measure(CODELET_TEST, *SELECTION, "--size", "1..1000", repeats=7)
    tenfold = measure(CODELET_TEST, *SELECTION, "--size", *["1..1000"] * 10)
    command = (CODELET_TEST, "--vertex", "Add", "--data-type", "half", "--size", "7x5")
    first, numpy = in_turns(command, (sys.executable, "-c", "import numpy"), repeats=30)
    rate = BASELINE_TESTS / once.cpu
    return [
        Figure(
            "tile: tests per CPU-second / pytest's",
            rate / baseline_rate(),
            (">=", 3),
            f"{rate:,.0f} against {baseline_rate():,.0f}",
        ),
        Figure(
            "first command / import numpy",
            first.wall / numpy.wall,
            ("<=", 2.5),
            f"{first.wall:.2f} s against {numpy.wall:.2f} s",
        ),
        Figure(
            "60,000 tests / 6,000 tests, CPU time",
            tenfold.cpu / once.cpu,
            ("<=", 11),
            f"{tenfold.cpu:.1f} s against {once.cpu:.1f} s",
        ),
        Figure("60,000 tests, peak MB", tenfold.megabytes, ("<=", 300), f"{once.megabytes:.0f} MB for 6,000"),
    ]
