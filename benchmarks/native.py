"""A C kernel, with an empty cache, so that compiling is included."""

import tempfile
from pathlib import Path

from benchmarks.measure import CODELET_TEST, Cost, Figure, measure
from benchmarks.tile import baseline_rate

KERNEL = ("--codelet", Path(__file__).with_name("add.c"), "--call", "add(a, b, out, n)")
ADD = (*KERNEL, "--operation", "add", "--data-type", "float")


def uncached(*arguments: object) -> Cost:
    with tempfile.TemporaryDirectory() as cache:
        return measure(CODELET_TEST, *arguments, XDG_CACHE_HOME=cache)


def figures() -> list[Figure]:
    many = (*ADD, "--size", "1..1000", "--align-start", *range(0, 240, 4))
    rate = 60_000 / min(uncached(*many).cpu for _ in range(3))
    sweep = min((uncached(*ADD) for _ in range(3)), key=lambda cost: cost.wall)
    detail = f"{rate:,.0f} against {baseline_rate():,.0f}"
    return [
        Figure("C: tests per CPU-second / pytest's", rate / baseline_rate(), (">=", 10), detail),
        Figure("C: default sweep, seconds", sweep.wall, ("<=", 2), f"{sweep.cpu:.1f} s of CPU"),
    ]
