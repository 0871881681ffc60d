"""The values of a program's inputs."""

from collections.abc import Mapping

import numpy as np

from codelet_test.errors import UsageError, shortened
from codelet_test.expr.operation import Expression
from codelet_test.expr.tree import Constant
from codelet_test.inputs.stream import stream_of
from codelet_test.inputs.stream_source import data_starts
from codelet_test.model.case import Layout, Size
from codelet_test.numerics.formats import Array
from codelet_test.reference.steps import UnroundedValue, may_be_undefined
from codelet_test.tensor.lowering import stored
from codelet_test.tensor.program import TensorProgram


def check_constants(program: TensorProgram, given: Mapping[int, Constant], seed: int) -> None:
    """Refuses constants, or an expression, for which any result would pass."""
    spec = program.whole.spec
    operation = spec.operation
    for index, constant in given.items():
        if not stream_of(spec, seed).domains[index].holds(stored(constant))[0]:
            raise UsageError(
                f"{operation.name} is not defined for the constant {constant.value} as operand "
                f"{index + 1}, so any result would pass",
                f"--map{index + 1}",
            )
    if isinstance(operation, Expression) and may_be_undefined(operation.node):
        tried = stream_of(spec, seed).first(1)
        tried = [np.resize(stored(given[i]), len(each)) if i in given else each for i, each in enumerate(tried)]
        if not UnroundedValue(operation.node, operation.input_formats).is_defined(tried).any():
            raise UsageError(f"{shortened(operation.name)} is undefined for all inputs tried, so any result would pass")


def draw(program: TensorProgram, given: Mapping[int, Constant], seed: int) -> list[Array]:
    """Draws as for a vertex, but starts a broadcast operand at moderate values: a NaN could hide a wrong slice."""
    if program.dims is not None:
        return [_draw_reduced(program, seed)]
    size, stream = program.output.size, stream_of(program.whole.spec, seed)
    start = data_starts(program.whole.spec, [program.whole.sizing.case(Size((size,)))], seed)[0]
    starts = [start if tensor.size == size or not seed else stream.mixed_length for tensor in program.inputs]
    spans = [slice(start, start + tensor.size) for start, tensor in zip(starts, program.inputs, strict=True)]
    sources = stream.first(max(span.stop for span in spans))
    return [
        stored(given[index]) if index in given else source[span]
        for index, (source, span) in enumerate(zip(sources, spans, strict=True))
    ]


def _draw_reduced(program: TensorProgram, seed: int) -> Array:
    """Draws such that the elements of each result make an ordinary row of a vertex's test."""
    whole = program.whole
    (rows,) = whole.data.draw(whole.spec, Layout([program.reduction_case]), seed).values()
    values = np.empty_like(rows)
    view = program.by_row(values)
    view[...] = rows.reshape(view.shape)
    return values
