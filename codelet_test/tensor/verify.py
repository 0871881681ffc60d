"""Checks a gathered tensor. Vertices that are each right can still have been handed the wrong slices.

It broadcasts and finds rows with NumPy, and so shares no index arithmetic with the lowering.
Each fault comes with the index of the launch that is blamed for it.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from codelet_test.engine.compare import compare
from codelet_test.engine.describe import explained, mismatch_message, value_line
from codelet_test.frozen import frozen
from codelet_test.inputs.draws import Draws
from codelet_test.model.case import Layout
from codelet_test.model.fault import MOST_LINES, Fault
from codelet_test.model.reference import Expected, Inputs, expect_elements
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array
from codelet_test.tensor.program import Step, TensorProgram
from codelet_test.tensor.tensors import element_name

_CHUNK = 2**18


def coverage_faults(step: Step) -> Iterator[tuple[int, Fault]]:
    """Every element of a step's output needs exactly one writer. A gap is the fault of the vertex after it."""
    reached, size = 0, step.output.size
    for start, stop, owner in [*_written(step), (size, size, len(step.launches) - 1)]:
        if start != reached:
            low, high = sorted((reached, start))
            place = f"{element_name(step.output.shape, low)} to {element_name(step.output.shape, high - 1)}"
            if start > reached:
                message = f"no vertex of this step writes {place}\nFailed: {high - low} value(s) left unwritten"
                yield owner, Fault("unwritten", message)
            else:
                yield owner, Fault("race", f"another vertex of this step also writes some of {place}")
        reached = max(reached, stop)


@frozen
class WholeCheck:
    """Compares a program's result with what one vertex should give for all of it."""

    program: TensorProgram
    inputs: Sequence[Array]
    actual: Array
    settings: Settings

    def faults(self) -> Iterator[tuple[int, Fault]]:
        """A wrong element is the fault of the vertex that wrote it."""
        return self._elementwise_faults() if self.program.dims is None else self._reduction_faults()

    @cached_property
    def _spec(self) -> Spec:
        spec = self.program.whole.spec
        return spec.with_contract(spec.contract, self.program.tolerance)

    def _elementwise_faults(self) -> Iterator[tuple[int, Fault]]:
        wrong = [
            start + compare(self._expected_at(slice(start, start + _CHUNK)), self.actual[start : start + _CHUNK]).wrong
            for start in range(0, len(self.actual), _CHUNK)
        ]
        for owner, positions in _by_writer(self.program.steps[-1], np.concatenate(wrong)).items():
            shown = positions[:MOST_LINES]
            explanations = explained(self._expected_at(shown), np.arange(len(shown)), self.actual[shown])
            lines = [value_line(self._label(at), *each) for at, each in zip(shown, explanations, strict=True)]
            yield owner, _mismatch(lines, len(positions))

    def _expected_at(self, positions: Array | slice) -> Expected:
        inputs = {}
        for operand, tensor, values in zip(self._spec.values.inputs, self.program.inputs, self.inputs, strict=True):
            whole = np.broadcast_to(values.reshape(tensor.shape), self.program.output.shape)
            inputs[operand.name] = whole.reshape(-1)[positions] if whole.flags.c_contiguous else whole.flat[positions]
        return expect_elements(self.program.whole.reference, self._spec, inputs, self.settings)

    def _reduction_faults(self) -> Iterator[tuple[int, Fault]]:
        program, spec, case = self.program, self._spec, self.program.reduction_case
        rows = {spec.values.inputs[0].name: program.by_row(self.inputs[0]).reshape(-1)}
        (expected,) = program.whole.reference.expect(spec, Layout([case]), Inputs(rows, rows), self.settings).outputs
        wrong, misrouted = compare(expected, self.actual).wrong, _misrouted(program)
        for owner, positions in _by_writer(program.steps[-1], np.union1d(wrong, misrouted)).items():
            lines = []
            for at in positions[:MOST_LINES]:
                causes = []
                if at in wrong:
                    (explanation,) = explained(expected, np.array([at]), self.actual[[at]])
                    causes.append(value_line(self._label(at), *explanation))
                if at in misrouted:
                    cause = f"not made from each of its {case.folds[0]} element(s) once"
                    causes.append(cause if causes else value_line(self._label(at), "", [cause]))
                lines.append(";  ".join(causes))
            yield owner, _mismatch(lines, len(positions))

    def _label(self, position: int) -> str:
        return element_name(self.program.output.shape, position)


def _mismatch(lines: Sequence[str], count: int) -> Fault:
    heading = "this vertex is right for what it was given, but the whole tensor is wrong here:"
    return Fault("mismatch", f"{heading}\n{mismatch_message(lines, count)}")


def _misrouted(program: TensorProgram) -> Array:
    """Sums a random 64-bit tag for each element along the same routes: a maximum alone would hide most wrong ones."""
    tags = Draws(program.inputs[0].size).bits()
    expected = program.by_row(tags).reshape(program.output.size, -1).sum(axis=1)
    for step in program.steps:
        sums = np.zeros(step.output.size, np.uint64)
        for launch in step.launches:
            lengths = np.array(launch.case.folds)
            places = np.concatenate([np.arange(region.start, region.stop) for region in launch.regions])
            sums[places] = np.add.reduceat(np.concatenate(launch.feeds[0].pieces(tags)), np.cumsum(lengths) - lengths)
        tags = sums
    return np.flatnonzero(tags != expected)


def _by_writer(step: Step, positions: Array) -> dict[int, Array]:
    """Returns sorted positions in a step's output, by the index of the launch that wrote them."""
    parts: dict[int, list[Array]] = {}
    for start, stop, owner in _written(step) if len(positions) else ():
        if len(part := positions[positions.searchsorted(start) : positions.searchsorted(stop)]):
            parts.setdefault(owner, []).append(part)
    return {owner: np.concatenate(each) for owner, each in parts.items()}


def _written(step: Step) -> list[tuple[int, int, int]]:
    """Returns each region's start and stop, and the index of its launch."""
    return sorted((r.start, r.stop, index) for index, launch in enumerate(step.launches) for r in launch.regions)
