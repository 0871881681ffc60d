"""A float add of whole tensors."""

import sys
from pathlib import Path

from benchmarks.measure import CODELET_TEST, Cost, Figure, measure


def add(elements: int, tiles: int, repeats: int = 1) -> Cost:
    shapes = ("--shape1", elements, "--shape2", elements, "--tiles", tiles)
    return measure(CODELET_TEST, "tensor", "--operation", "add", "--data-type", "float", *shapes, repeats=repeats)


def figures() -> list[Figure]:
    plain = measure(sys.executable, Path(__file__).with_name("numpy_add.py"), repeats=3)
    ours, longer, wider = add(10**7, 1472, repeats=3), add(4 * 10**7, 1472), add(10**7, 4 * 1472)
    times, sizes = (
        f"{ours.wall:.2f} s against {plain.wall:.2f} s",
        f"{ours.megabytes:.0f} against {plain.megabytes:.0f}",
    )
    return [
        Figure("tensor: add / NumPy, wall time", ours.wall / plain.wall, ("<=", 5), times),
        Figure("tensor: add / NumPy, peak MB", ours.megabytes / plain.megabytes, ("<=", 3), sizes),
        Figure("tensor: time for 4 times the elements", longer.wall / ours.wall, ("<=", 4.4), f"{longer.wall:.2f} s"),
        Figure("tensor: time for 4 times the tiles", wider.wall / ours.wall, ("<=", 4.4), f"{wider.wall:.2f} s"),
    ]
