"""Checks a gathered tensor. Vertices that are each right can still have been handed the wrong slices.

It broadcasts with NumPy, and so shares no index arithmetic with the lowering.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from codelet_test.model.fault import MOST_LINES, Fault
from codelet_test.model.result import Result
from codelet_test.numerics.formats import Array
from codelet_test.numerics.text import decimal_and_hex
from codelet_test.reference.elementwise import Reference, references
from codelet_test.tensor.launch import Step
from codelet_test.tensor.lowering import Program
from codelet_test.tensor.mapping import indices_at

_CHUNK = 2**18


def check_coverage(step: Step, results: Sequence[Result]) -> None:
    """Every element of a step's output needs exactly one writer. A gap is the fault of the vertex after it."""
    reached, size = 0, step.output.size
    for start, stop, owner in [*_written(step), (size, size, len(results) - 1)]:
        if start != reached:
            low, high = sorted((reached, start))
            place = f"{element_name(step.output.shape, low)} to {element_name(step.output.shape, high - 1)}"
            if start > reached:
                message = f"no vertex of this step writes {place}\nFailed: {high - low} value(s) left unwritten"
                fail(results[owner], Fault("unwritten", message))
            else:
                fail(results[owner], Fault("race", f"another vertex of this step also writes some of {place}"))
        reached = max(reached, stop)


def check_values(program: Program, inputs: Sequence[Array], actual: Array, results: Sequence[Result]) -> None:
    """A wrong element fails the vertex that wrote it, unless that has failed already."""
    reference, shape = references(program.whole, results[0].settings.max_ulp)[0], program.output.shape
    spread = [np.broadcast_to(values.reshape(t.shape), shape) for t, values in zip(program.inputs, inputs, strict=True)]
    wrong = np.concatenate(list(_wrong_positions(reference, spread, actual)))
    for owner, positions in by_writer(program.steps[-1], wrong).items():
        if results[owner].faults:
            continue
        shown = positions[:MOST_LINES]
        operands = [values.flat[shown] for values in spread]
        expected, fmt = reference.expected(operands), reference.format
        lines = ["this vertex is right for what it was given, but the whole tensor is wrong here:"]
        for line, position in enumerate(shown.tolist()):
            texts = [decimal_and_hex(t.format, each, line) for t, each in zip(program.inputs, operands, strict=True)]
            lines.append(
                f"{element_name(shape, position)} = {_call(program.whole.operation.name, texts)} =>  "
                f"expected:{decimal_and_hex(fmt, expected, line)};  actual:{decimal_and_hex(fmt, actual, position)}"
            )
        fail(results[owner], Fault("mismatch", "\n".join([*lines, f"Failed: mismatch on {len(positions)} value(s)"])))


def by_writer(step: Step, positions: Array) -> dict[int, Array]:
    """Sorted positions in a step's output, by the index of the launch that wrote them."""
    parts: dict[int, list[Array]] = {}
    for start, stop, owner in _written(step) if len(positions) else ():
        if len(part := positions[positions.searchsorted(start) : positions.searchsorted(stop)]):
            parts.setdefault(owner, []).append(part)
    return {owner: np.concatenate(each) for owner, each in parts.items()}


def fail(result: Result, fault: Fault) -> None:
    result.faults += (fault,)
    result.status = "failed"


def _written(step: Step) -> list[tuple[int, int, int]]:
    """Each region's start and stop, and the index of its launch."""
    return sorted((r.start, r.stop, index) for index, launch in enumerate(step.launches) for r in launch.regions)


def _wrong_positions(reference: Reference, spread: Sequence[Array], actual: Array) -> Iterator[Array]:
    flats = [values.reshape(-1) if values.flags.c_contiguous else values.flat for values in spread]
    bits = reference.format.bits
    for start in range(0, len(actual), _CHUNK):
        operands, got = [flat[start : start + _CHUNK] for flat in flats], actual[start : start + _CHUNK]
        differing = np.flatnonzero(reference.expected(operands).view(bits) != got.view(bits))
        yield start + differing[~reference.accepts([values[differing] for values in operands], got[differing])]


def element_name(shape: tuple[int, ...], position: int) -> str:
    return f"out[{','.join(map(str, indices_at(position, shape)))}]"


def _call(name: str, operands: list[str]) -> str:
    if not name.isidentifier():
        return f"{name} for {', '.join(operands)}"
    return f" {name} ".join(operands) if len(operands) == 2 else f"{name}({', '.join(operands)})"
