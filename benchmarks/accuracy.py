"""An exhaustive sweep of the C library's logf."""

import subprocess
import tempfile
from pathlib import Path

from benchmarks.measure import CODELET_TEST, Figure, in_turns, measure

SWEEP = ("accuracy", "--call", "out[i] = logf(a[i])", "--operation", "log", "--data-type", "float", "--exhaustive")


def figures() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        loop = Path(folder, "loop")
        subprocess.run(["cc", "-O2", Path(__file__).with_name("logf_loop.c"), "-lm", "-o", loop], check=True)
        plain, wide = in_turns([loop], [CODELET_TEST, *SWEEP, "--domain", "0x1p-32:0x1p32"], repeats=3)
    narrow = measure(CODELET_TEST, *SWEEP, "--domain", "0x1p-2:0x1p2")
    times = f"{wide.wall:.1f} s against {plain.wall:.1f} s"
    sizes = f"{wide.megabytes:.0f} MB against {narrow.megabytes:.0f} MB"
    return [
        Figure("accuracy: logf sweep / C loop, wall time", wide.wall / plain.wall, ("<=", 1), times),
        Figure("accuracy: memory for 16 times the range", wide.megabytes / narrow.megabytes, ("<=", 1.2), sizes),
    ]
