"""A scan of a library of 100 right kernels, with an empty cache, so that compiling is included."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Figure
from benchmarks.native import uncached

# By name: the type, and one result from a[i] and b[i]. Each has a plain twin and three variants.
_ELEMENTWISE = {
    "add": ("float", "a[i] + b[i]"),
    "multiply": ("float", "a[i] * b[i]"),
    "divide": ("double", "a[i] / b[i]"),
    "blend": ("float", "0.25f * a[i] + 0.75f * b[i]"),
    "distance": ("float", "fabsf(a[i] - b[i])"),
    "squares": ("double", "a[i] * a[i] + b[i] * b[i]"),
    "either": ("uint32_t", "a[i] | b[i]"),
    "larger": ("int16_t", "a[i] > b[i] ? a[i] : b[i]"),
    "average": ("uint8_t", "(a[i] + b[i] + 1) >> 1"),
    "difference": ("uint16_t", "a[i] - b[i]"),
    "gate": ("float", "b[i] > 0.5f ? a[i] : 0"),
    "mask": ("int32_t", "a[i] & ~b[i]"),
    "turn": ("float _Complex", "conjf(a[i]) + b[i]"),
    "wave": ("float", "sinf(a[i]) * b[i]"),
    "mix": ("uint64_t", "a[i] * 31 + b[i]"),
}
# By name: the type, and one term of the sum. These have twins and variants too.
_SUMS = {
    "dot": ("float", "a[i] * b[i]"),
    "inner": ("double", "a[i] * b[i]"),
    "manhattan": ("float", "fabsf(a[i] - b[i])"),
    "euclid": ("float", "(a[i] - b[i]) * (a[i] - b[i])"),
    "matches": ("uint32_t", "a[i] == b[i]"),
}
# These have no twin, so each must be recognised.
_LONE = {
    "negate": "-a[i]",
    "magnitude": "fabsf(a[i])",
    "root": "sqrtf(a[i])",
    "square": "a[i] * a[i]",
    "invert": "1 / a[i]",
    "down": "floorf(a[i])",
    "up": "ceilf(a[i])",
    "grow": "exp(a[i])",
}
_LONE_SUMS = {"total": "a[i]", "energy": "a[i] * a[i]"}
# A function's ending, and how many elements each pass of its main loop takes.
_WIDTHS = {"generic": 1, "x4": 4, "x8": 8, "x16": 16}


def _loops(width: int, statement: str) -> str:
    """Returns a loop over whole vectors, and one over the tail."""
    vectors = f"for (; at + {width} <= n; at += {width}) for (size_t i = at; i < at + {width}; i++) {statement};"
    return f"size_t at = 0; {vectors if width > 1 else ''} for (size_t i = at; i < n; i++) {statement};"


def _map(name: str, kind: str, inputs: str, width: int, result: str) -> str:
    parameters = "".join(f"const {kind} *{each}, " for each in inputs)
    return f"void {name}({kind} *out, {parameters}size_t n) {{ {_loops(width, f'out[i] = {result}')} }}"


def _sum(name: str, kind: str, inputs: str, width: int, term: str) -> str:
    parameters = "".join(f"const {kind} *{each}, " for each in inputs)
    loops = _loops(width, f"lanes[i % {width}] += {term}")
    ending = f"for (int i = 1; i < {width}; i++) lanes[0] += lanes[i]; return lanes[0];"
    return f"{kind} {name}({parameters}size_t n) {{ {kind} lanes[{width}] = {{0}}; {loops} {ending} }}"


def library() -> Iterator[str]:
    """Yields the lines of a C file."""
    yield from (f"#include <{name}.h>" for name in ("complex", "math", "stddef", "stdint"))
    for table, write in ((_ELEMENTWISE, _map), (_SUMS, _sum)):
        for name, (kind, value) in table.items():
            yield from (write(f"{name}_{ending}", kind, "ab", width, value) for ending, width in _WIDTHS.items())
    for lone, write in ((_LONE, _map), (_LONE_SUMS, _sum)):
        for name, value in lone.items():
            yield from (write(f"{name}_{kind}", kind, "a", 4, _in(kind, value)) for kind in ("float", "double"))


def _in(kind: str, value: str) -> str:
    """Returns the expression with the C library's functions for that type."""
    return value.replace("f(", "(") if kind == "double" else value


def figures() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        source, report = Path(folder, "library.c"), Path(folder, "report.json")
        source.write_text("\n".join(library()) + "\n")
        # With workers, the time of the kernels' own processes would go uncounted.
        cost = uncached("scan", source, "--jobs", 1, "--json", report)
        statuses = [kernel["status"] for kernel in json.loads(report.read_text())["kernels"]]
    # A kernel that was not understood costs little, so it does not count.
    passed = statuses.count("passed")
    detail = f"{cost.cpu:.1f} s for {len(statuses)} kernels, of which {passed} passed"
    return [Figure("scan: CPU-seconds for each kernel", cost.cpu / passed, ("<=", 0.3), detail)]
