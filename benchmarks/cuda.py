"""Three CUDA kernels. One test of each comes first, so that nvcc's time is left out."""

from pathlib import Path

from benchmarks.measure import CODELET_TEST, Figure, measure

KERNELS = ("--codelet", Path(__file__).parent.parent / "examples" / "kernels.cu")
# The call, what it computes, and the seconds that its sweep may take.
SWEEPS = (
    ("add<<<(n + 255) / 256, 256>>>(a, b, out, n)", "add", 5),
    ("launch_softmax(a, out, m, n)", "softmax", 10),
    ("matmul(a, b, out, m, n, k)", "matmul", 20),
)


def figures() -> list[Figure]:
    found = []
    for call, operation, seconds in SWEEPS:
        command = (CODELET_TEST, *KERNELS, "--call", call, "--operation", operation, "--data-type", "float")
        measure(*command, "--size", 1)
        sweep, name = measure(*command), f"CUDA {operation}: default sweep, seconds"
        found.append(Figure(name, sweep.wall, ("<=", seconds), f"{sweep.cpu:.1f} s of CPU"))
    return found
