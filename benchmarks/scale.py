"""Many tests, on two cores and into report files."""

import tempfile
from pathlib import Path

from benchmarks.measure import CODELET_TEST, Figure, in_turns, measure
from benchmarks.native import ADD

LONG = ("--vertex", "BinaryOp1D", "--operation", "add", "mul", "--data-type", "half", "float")
LONG += ("--size", *["1..1000"] * 25)
SHORT = ("--vertex", "Add", "--data-type", "half", "--size", "7x5")


def figures() -> list[Figure]:
    # What two cores can give is the machine's affair, so the baseline is two runs that share nothing.
    halves = ("sh", "-c", '"$@" --shard 1/2 & "$@" --shard 2/2 && wait $!', "sh", CODELET_TEST, *LONG, "--jobs", 1)
    apart, two = (cost.wall for cost in in_turns(halves, (CODELET_TEST, *LONG, "--jobs", 2), repeats=3))
    short_one, short_two = (
        c.wall for c in in_turns(*((CODELET_TEST, *SHORT, "--jobs", n) for n in (1, 2)), repeats=40)
    )
    with tempfile.TemporaryDirectory() as folder:
        reports = ("--json", Path(folder, "r.json"), "--junit", Path(folder, "r.xml"))
        million = measure(CODELET_TEST, *ADD, "--size", *["1..1000"] * 1000, "--jobs", 2, *reports)
    return [
        Figure("100,000 tests: two jobs / two halves", two / apart, ("<=", 1.17), f"{two:.1f} s against {apart:.1f} s"),
        Figure("short run: two jobs / one job", short_two / short_one, ("<=", 1.05), f"{short_two:.2f} s"),
        Figure("a million tests with JSON and JUnit, peak MB", million.megabytes, ("<=", 500), f"{million.wall:.0f} s"),
    ]
