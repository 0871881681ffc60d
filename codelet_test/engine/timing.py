"""The job on which a native kernel is timed: the tests' sizes and alignments, with ordinary values."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from codelet_test.engine.coding import encoded
from codelet_test.expr.operation import Expression
from codelet_test.inputs.data import as_items, draw_inputs
from codelet_test.inputs.stream import stream_of
from codelet_test.model.case import Case
from codelet_test.model.kernel import Job, Timing
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Vertex
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import converted, decode
from codelet_test.reference.elementwise import references

# Beyond this, many functions saturate or reduce their argument the slow way.
_LARGEST = 16


def timings(cases: Sequence[Case], settings: Settings) -> dict[int, Timing]:
    """By the test's index; with the time of --reference-call on the same values, if there is one."""
    vertex = cases[0].vertex
    found: dict[int, Timing] = vertex.kernel.timings(_timing_job(cases, settings, vertex))
    if side := vertex.side_call("reference"):
        job = _timing_job([case._replace(vertex=side.vertex) for case in cases], settings, vertex)
        for test, other in side.vertex.kernel.timings(job).items():
            if test in found:
                found[test] = found[test]._replace(reference_ns_per_element=other.ns_per_element)
    return found


def _timing_job(cases: Sequence[Case], settings: Settings, tested: Vertex) -> Job:
    """The values are those that suit `tested`."""
    vertex, seed = cases[0].vertex, settings.seed or 1
    lengths = [sum(sum(case.rows_of(operand)) for case in cases) for operand in vertex.operands]
    if vertex.shape.family == "reduce":
        # Round 0 is that of ordinary rows.
        inputs = draw_inputs([case._replace(data_start=0) for case in cases], seed)
    else:
        inputs = [
            np.concatenate([np.resize(values, sum(case.rows_of(replace(operand, per=1)))) for case in cases])
            for operand, values in zip(tested.plain.inputs, _ordinary_inputs(tested, seed), strict=True)
        ]
    if tested.contents:
        own = [case._replace(vertex=tested) for case in cases]
        inputs = list(encoded(own, as_items(own, inputs, [0] * len(own), seed), settings).outputs)
    pairs = zip(vertex.operands, lengths, strict=True)
    outputs = [np.zeros(length, operand.format.dtype) for operand, length in pairs if not operand.is_input]
    if vertex.alias:
        outputs[0] = inputs[vertex.alias.input].view(outputs[0].dtype)
    return Job(cases, [*inputs, *outputs], settings)


@lru_cache(256)
def _ordinary_inputs(vertex: Vertex, seed: int) -> list[Array]:
    candidates = stream_of(vertex, seed).moderate_run()
    # A broadcast operand keeps one value, so the others must suit that one.
    paired = zip(vertex.plain.inputs, candidates, _most_ordinary(vertex, candidates), strict=True)
    fixed = [values if operand.extent == "full" else np.full_like(values, best[0]) for operand, values, best in paired]
    return _most_ordinary(vertex, fixed)


def _most_ordinary(vertex: Vertex, inputs: list[Array]) -> list[Array]:
    """Those that meet each wish in turn, unless the domain leaves none that do."""
    formats, operation = [operand.format for operand in vertex.plain.inputs], vertex.operation
    if isinstance(operation, Expression) and operation.is_defined:
        is_defined = operation.is_defined(list(map(converted, formats, operation.input_formats, inputs)))
        inputs = [values[is_defined] for values in inputs]
    pairs = list(zip(formats, inputs, strict=True))
    wishes = [_is_normal(*pair) for pair in pairs]
    if not (vertex.side_call("reference") or vertex.contents):
        wishes.append(_is_normal(vertex.output_type, references(vertex)[0].expected(inputs)))
    wishes += [np.abs(decode(fmt, values)) <= _LARGEST for fmt, values in pairs if fmt.part.is_float]
    kept = np.ones(len(inputs[0]), bool)
    for wish in wishes:
        if (kept & wish).any():
            kept &= wish
    return [values[kept] for values in inputs]


def _is_normal(fmt: Format, stored: Array) -> Array:
    """Zero counts, or a function such as ReLU would be timed on one side only."""
    if not fmt.part.is_float:
        return np.ones(len(stored), bool)
    sizes = np.abs(decode(fmt, stored))
    return (sizes == 0) | ((sizes >= fmt.part.smallest_normal) & (sizes <= fmt.part.highest))
