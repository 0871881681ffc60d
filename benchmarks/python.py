"""A NumPy function and two Triton kernels. What it costs to import them is measured with one test, and left out."""

from pathlib import Path

from benchmarks.measure import CODELET_TEST, Cost, Figure, measure
from benchmarks.tile import baseline_rate

ADD = ("--operation", "add", "--data-type", "float")
NUMPY = ("--import", "numpy", "--call", "np.add(a, b, out=out)", *ADD)
TRITON = ("--codelet", Path(__file__).parent.parent / "examples" / "triton_kernels.py")
TRITON_ADD = (*TRITON, "--call", "add[(triton.cdiv(n, 64),)](a, b, out, n, BLOCK=64)", *ADD)
TRITON_SOFTMAX = (
    *(*TRITON, "--call", "y = softmax(x)"),
    *("--signature", "x: float[m,n] -> y: float[m,n]", "--expr", "softmax(x, axis=n)"),
)


def apart_from_imports(kernel: tuple[object, ...], one_size: str, *sizes: object) -> Cost:
    """`sizes` are flags; without them the default sweep runs."""
    imports, whole = (
        measure(CODELET_TEST, *kernel, "--size", one_size, repeats=2),
        measure(CODELET_TEST, *kernel, *sizes),
    )
    return Cost(whole.wall - imports.wall, whole.cpu - imports.cpu, whole.megabytes)


def figures() -> list[Figure]:
    rate = 60_000 / apart_from_imports(NUMPY, "1", "--size", "1..1000", "--align-start", *range(0, 240, 4)).cpu
    add, softmax = apart_from_imports(TRITON_ADD, "1"), apart_from_imports(TRITON_SOFTMAX, "m=1,n=1")
    detail = f"{rate:,.0f} against {baseline_rate():,.0f}"
    return [
        Figure("NumPy: tests per CPU-second / pytest's", rate / baseline_rate(), (">=", 8), detail),
        Figure("Triton add: default sweep, seconds", add.wall, ("<=", 15), f"{add.cpu:.1f} s of CPU"),
        Figure("Triton softmax: default sweep, seconds", softmax.wall, ("<=", 30), f"{softmax.cpu:.1f} s of CPU"),
    ]
