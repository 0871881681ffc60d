"""A dot product and a matrix product in C, with an empty cache, so that compiling is included."""

from pathlib import Path

from benchmarks.measure import Figure
from benchmarks.native import uncached

KERNELS = ("--codelet", Path(__file__).with_name("shapes.c"), "--data-type", "float")
DOT = (*KERNELS, "--call", "out = dot(a, b, n)", "--operation", "dot")
MATMUL = (*KERNELS, "--call", "matmul(a, b, out, m, n, k)", "--operation", "matmul")


def figures() -> list[Figure]:
    dot, matmul, large = uncached(*DOT), uncached(*MATMUL), uncached(*MATMUL, "--size", "m=512,k=512,n=512")
    return [
        Figure("dot: default sweep, seconds", dot.wall, ("<=", 3), f"{dot.cpu:.1f} s of CPU"),
        Figure("matrix product: default sweep, seconds", matmul.wall, ("<=", 6), f"{matmul.cpu:.1f} s of CPU"),
        Figure("matrix product: 512x512x512, peak MB", large.megabytes, ("<=", 300), f"{large.wall:.1f} s"),
    ]
