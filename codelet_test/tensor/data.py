"""The values of a program's inputs."""

from collections.abc import Mapping

import numpy as np

from codelet_test.errors import UsageError, shortened
from codelet_test.expr.operation import Expression
from codelet_test.expr.tree import Constant
from codelet_test.inputs.data import data_starts
from codelet_test.inputs.stream import stream_of
from codelet_test.model.case import sized
from codelet_test.numerics.formats import Array
from codelet_test.plan.sizes import Size
from codelet_test.reference.steps import Ideal, may_be_undefined
from codelet_test.tensor.lowering import Program, stored
from codelet_test.tensor.reduced import draw_reduced


def check_constants(program: Program, given: Mapping[int, Constant], seed: int) -> None:
    for index, constant in given.items():
        if not stream_of(program.whole, seed).domains[index].holds(stored(constant))[0]:
            raise UsageError(
                f"{program.whole.operation.name} is not defined for the constant {constant.value} as operand "
                f"{index + 1}, so any result would pass",
                f"--map{index + 1}",
            )
    operation = program.whole.operation
    if isinstance(operation, Expression) and may_be_undefined(operation.node):
        tried = stream_of(program.whole, seed).first(1)
        tried = [np.resize(stored(given[i]), len(each)) if i in given else each for i, each in enumerate(tried)]
        if not Ideal(operation.node, operation.input_formats).is_defined(tried).any():
            raise UsageError(f"{shortened(operation.name)} is undefined for all inputs tried, so any result would pass")


def draw(program: Program, given: Mapping[int, Constant], seed: int) -> list[Array]:
    """As a vertex's, but a broadcast operand starts with moderate values: one NaN there could hide a wrong slice."""
    if program.dims is not None:
        return [draw_reduced(program, seed)]
    size, stream = program.output.size, stream_of(program.whole, seed)
    start = data_starts([sized(program.whole, Size((size,)))], seed)[0]
    starts = [start if tensor.size == size or not seed else stream.mixed_length for tensor in program.inputs]
    spans = [slice(start, start + tensor.size) for start, tensor in zip(starts, program.inputs, strict=True)]
    sources = stream.first(max(span.stop for span in spans))
    return [
        stored(given[index]) if index in given else source[span]
        for index, (source, span) in enumerate(zip(sources, spans, strict=True))
    ]
