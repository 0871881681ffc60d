"""One step of a fused codelet, with the arithmetic of the built-in vertices."""

import numpy as np
from numpy.typing import ArrayLike

from codelet_test.backends.tile.row import register_type
from codelet_test.errors import UsageError
from codelet_test.numerics.formats import Array, Format, format_named
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import operation_named
from codelet_test.poplibs.conversion import arithmetic_of, narrowed, widened


def compute(operation: str, data_type: str, *values: ArrayLike, output_type: str | None = None) -> Array:
    """Returns an operation's result for values that a codelet loaded, rounded once to its type or to `output_type`."""
    performed, source = operation_named(operation, among=()), format_named(data_type)
    if len(values) != performed.arity or not performed.accepts(source):
        raise UsageError(f"{performed.name} takes {performed.arity} operand(s) of {performed.types or 'any type'}")
    target = format_named(output_type) if output_type else performed.result_format(source)
    formats = [performed.input_format(source, index) for index in range(performed.arity)]
    arrays = [np.array(each, register_type(fmt), copy=None, ndmin=1) for each, fmt in zip(values, formats, strict=True)]
    return computed(performed, source, target, *np.broadcast_arrays(*arrays))


def computed(operation: Operation, source: Format, target: Format, *values: Array) -> Array:
    wide = [widened(each, operation.input_format(source, index)) for index, each in enumerate(values)]
    with np.errstate(all="ignore"):
        return narrowed(arithmetic_of(operation.name, source)(*wide), target, register_type(target))
