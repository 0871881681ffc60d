"""The inputs of tests under `--alias a+1`, in which the kernel's results come back to it as inputs."""

import math
from collections.abc import Sequence

import numpy as np

from codelet_test.expr.operation import Expression
from codelet_test.inputs.domain import domain_of
from codelet_test.inputs.stream import Stream
from codelet_test.model.case import Case
from codelet_test.model.subject import Vertex
from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import converted, decode


def moderate_windows(cases: Sequence[Case], starts: Sequence[int], stream: Stream) -> list[Array]:
    """Moderate values alone: after one NaN or infinity, most results would be the same whatever the kernel read."""
    vertex, run = cases[0].vertex, stream.moderate_run()
    # The length is odd, so that no two vectors near each other hold the same values.
    period = (len(run[0]) - 1) | 1
    every = np.concatenate([np.arange(start, start + case.elements) for start, case in zip(starts, cases, strict=True)])
    return [
        values[(every if operand.extent == "full" else np.array(starts)) % period]
        for operand, values in zip(vertex.inputs, run, strict=True)
    ]


def is_allowed(vertex: Vertex, inputs: Sequence[Array]) -> Array:
    """Where the operation is defined, and the contract allows the input that `out` overlaps."""
    assert vertex.alias
    operation, index = vertex.operation, vertex.alias.input
    with np.errstate(all="ignore"):
        allowed = domain_of(vertex, index).holds(inputs[index])
        if operation.integers == "divisor" and vertex.data_type.kind == "signed":
            allowed &= (inputs[0] != vertex.data_type.lowest) | (inputs[1] != -1)
        if isinstance(operation, Expression) and operation.is_defined:
            formats = [operand.format for operand in vertex.inputs]
            allowed &= operation.is_defined(list(map(converted, formats, operation.input_formats, inputs)))
        if operation.name == "CLAMP" and index:
            formats = [operand.format for operand in vertex.inputs]
            allowed &= ~(decode(formats[1], inputs[1]) > decode(formats[2], inputs[2]))
    return allowed


def may_leave_domain(vertex: Vertex) -> bool:
    """Whether some value of the overlapped input's type is not allowed."""
    assert vertex.alias
    operation, domain = vertex.operation, domain_of(vertex, vertex.alias.input)
    fmt = domain.format.part
    if isinstance(operation, Expression) and operation.is_defined:
        return True
    if operation.name == "CLAMP" and vertex.alias.input:
        return True
    if fmt.is_float:
        return not domain.has_nan or (fmt.has_infinity and (domain.low, domain.high) != (-math.inf, math.inf))
    return operation.integers == "divisor" or (domain.low, domain.high) != (fmt.lowest, fmt.highest)
