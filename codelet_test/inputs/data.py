"""The inputs of a group of tests of one vertex, each input as one flat array."""

from collections.abc import Sequence

import numpy as np

from codelet_test.expr.operation import Expression
from codelet_test.inputs.block_data import GALLERY_KINDS, random_structs
from codelet_test.inputs.folds.rounds import draw_reduction_inputs
from codelet_test.inputs.overlap import moderate_windows
from codelet_test.inputs.scales import SEARCHED, is_scale, to_ordinary
from codelet_test.inputs.stream import LEAD_IN, Stream, stream_of
from codelet_test.inputs.uniform import set_input_values
from codelet_test.model.case import Case
from codelet_test.model.subject import Operand
from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import converted
from codelet_test.numerics.structs import Struct


def data_starts(cases: Sequence[Case], seed: int) -> list[int]:
    """Where each test's window starts. Left to itself, it starts among the edge values, or a gallery's round."""
    stream = stream_of(cases[0].vertex, seed)
    places = stream.gallery_positions()[::GALLERY_KINDS] or range(stream.mixed_length - LEAD_IN if seed else 1)
    period = stream.period
    starts = [
        places[(sum(case.rows) * 2654435761 + case.align * 40503 + seed * 7919) % 1000003 % len(places)]
        if case.data_start is None
        else case.data_start % period
        for case in cases
    ]
    if not seed or not is_scale(stream.operation, len(stream.domains) - 1):
        return starts
    # A test may be the only one that is run, so left to itself it gets ordinary scales.
    lasts = [max(start + case.elements - 1, 0) for start, case in zip(starts, cases, strict=True)]
    formats = [domain.format for domain in stream.domains[2:]]
    steps = to_ordinary(formats, stream.first(max(lasts) + SEARCHED)[2:], lasts)
    return [start + step * (case.data_start is None) for start, step, case in zip(starts, steps, cases, strict=True)]


def draw_inputs(cases: Sequence[Case], seed: int) -> list[Array]:
    inputs = _drawn(cases, seed)
    if any(case.input_values for case in cases):
        set_input_values(cases, inputs)
    return inputs


def _drawn(cases: Sequence[Case], seed: int) -> list[Array]:
    vertex = cases[0].vertex
    if vertex.shape.family == "reduce":
        return draw_reduction_inputs(cases, seed)
    starts = data_starts(cases, seed)
    if vertex.lead_bytes:
        return moderate_windows(cases, starts, stream_of(vertex, seed))
    if not vertex.contents:
        return _windows(cases, starts, stream_of(vertex, seed))
    plain = [case._replace(vertex=vertex.plain) for case in cases]
    return as_items(cases, _windows(plain, starts, stream_of(vertex, seed)), starts, seed)


def as_items(cases: Sequence[Case], windows: Sequence[Array], starts: Sequence[int], seed: int) -> list[Array]:
    """Of a value for each element, an operand with fewer items keeps the last of each."""
    vertex, inputs = cases[0].vertex, []
    for place, (operand, values) in enumerate(zip(vertex.plain.inputs, windows, strict=True)):
        fmt = next(each.format for each in vertex.inputs if each.name == operand.name)
        if isinstance(fmt, Struct) and not vertex.coder_of(operand.name, "encode"):
            spans = [
                start + np.arange(0, case.elements, operand.per) for start, case in zip(starts, cases, strict=True)
            ]
            inputs.append(random_structs(fmt, np.concatenate(spans) % stream_of(vertex, seed).period, seed + place))
        else:
            inputs.append(values[operand.per - 1 :: operand.per].copy())
    return inputs


def _windows(cases: Sequence[Case], starts: Sequence[int], stream: Stream) -> list[Array]:
    vertex = cases[0].vertex
    full = [(start, start + sum(case.rows)) for start, case in zip(starts, cases, strict=True)]
    short = full
    if vertex.shape.second != "full":
        # A broadcast operand ends where the full ones do, so the last element still meets its own pair.
        lengths = [sum(case.broadcast_rows) for case in cases]
        short = [(max(stop - n, 0), max(stop, n)) for (_, stop), n in zip(full, lengths, strict=True)]
    sources = stream.first(min(max(stop for _, stop in short), stream.period))
    inputs = [
        _joined_windows(source, full if operand.extent == "full" else short)
        for source, operand in zip(sources, vertex.inputs, strict=True)
    ]
    if vertex.operation.integers == "divisor" and vertex.data_type.kind == "signed":
        # The one quotient that overflows.
        divisors = spread(cases, vertex.inputs[1], inputs[1])
        inputs[0][(inputs[0] == vertex.data_type.lowest) & (divisors == -1)] += 1
    if isinstance(vertex.operation, Expression) and vertex.operation.is_defined and short is not full:
        # A broadcast value meets others than its own pair. Where that is undefined, it gets its own.
        triples = zip(vertex.inputs, vertex.operation.input_formats, inputs, strict=True)
        is_defined = vertex.operation.is_defined(
            [converted(operand.format, fmt, spread(cases, operand, values)) for operand, fmt, values in triples]
        )
        broadcast = next(operand for operand in vertex.inputs if operand.extent != "full")
        for source, operand, values in zip(sources, vertex.inputs, inputs, strict=True):
            if operand.extent == "full":
                own = spread(cases, broadcast, _joined_windows(source, short))
                values[~is_defined] = own[~is_defined]
    return inputs


def _joined_windows(source: Array, windows: Sequence[tuple[int, int]]) -> Array:
    """Past its end the source starts again."""
    pieces, period = [], len(source)
    for start, stop in windows:
        if stop <= period:
            pieces.append(source[start:stop])
        else:
            pieces += [source[max(start - at, 0) : stop - at] for at in range(start - start % period, stop, period)]
    return np.concatenate(pieces)


def elements_per_item(cases: Sequence[Case], operand: Operand) -> list[int]:
    """For an operand of one value for each test or for each row: the length of each of those."""
    if operand.extent == "scalar":
        return [case.elements for case in cases]
    return [length for case in cases for length in case.rows]


def spread(cases: Sequence[Case], operand: Operand, values: Array) -> Array:
    """An input with one value for each output element."""
    if operand.extent == "full":
        return values
    if operand.extent == "scalar":
        return np.repeat(values, [sum(case.rows) for case in cases])
    if operand.extent == "per-row":
        return np.repeat(values, [length for case in cases for length in case.rows])
    pieces, start = [], 0
    for case in cases:
        for length, b_length in zip(case.rows, case.broadcast_rows, strict=True):
            b, start = values[start : start + b_length], start + b_length
            if operand.extent == "outer":
                pieces.append(np.repeat(np.resize(b, case.size.numbers[0]), case.columns))
            else:
                pieces.append(np.tile(b.reshape(case.slices, -1), length // b_length).ravel())
    return np.concatenate(pieces)
