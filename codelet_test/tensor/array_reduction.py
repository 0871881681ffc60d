"""A reduction of a caller's array, with PopLibs' scale and update. Each of those is a further checked step."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from codelet_test.errors import UsageError
from codelet_test.expr.tree import Apply, Input
from codelet_test.numerics.formats import FLOAT, HALF, Array, Format
from codelet_test.operations.operation import Operation
from codelet_test.operations.reductions import REDUCTIONS, SUMS, check_reduction_types, reduction_named
from codelet_test.operations.table import CAST, OPERATIONS
from codelet_test.tensor.arrays import check_output, evaluate, reduced
from codelet_test.tensor.descriptors import shape_text
from codelet_test.tensor.operands import format_of, operation_operands
from codelet_test.tensor.options import Options


def reduce_array(
    array: Array,
    dims: int | Sequence[int] | None,
    name: str,
    target: Format | None,
    options: Options,
    *,
    scale: ArrayLike | None = None,
    out: Array | None = None,
    update: bool = False,
) -> Array:
    """Returns what `out` is to hold, and leaves it as it is."""
    axes, source = _axes(dims, array.shape), format_of(array.dtype)
    if not isinstance(name, str):
        raise UsageError(f"the reduction {name!r} is no name; give one of {', '.join(REDUCTIONS)}")
    operation, target = reduction_named(name), target or source
    check_reduction_types(operation, source, target)
    if out is not None:
        check_output(out, target, tuple(length for axis, length in enumerate(array.shape) if axis not in axes))
    if scale is None and not update:
        return reduced(operation, array, axes, target, options)

    is_logarithmic = operation.name == "LOG_ADD"
    if operation.name not in SUMS and not is_logarithmic:
        raise UsageError(f"{operation.name} takes no scale or update; only ADD, SQUARE_ADD and LOG_ADD do")
    if scale is not None and np.ndim(scale):
        raise UsageError(f"the scale has the shape {shape_text(np.shape(scale))}; give a single number")
    # A sum may overflow the target's type before it is scaled.
    wide = max(FLOAT if target == HALF else target, source, key=lambda fmt: fmt.size)
    result = reduced(operation, array, axes, wide, options)
    if scale is not None:
        result = _step(OPERATIONS["ADD" if is_logarithmic else "MULTIPLY"], [result, scale], wide, options)
    if update and out is not None:
        both = np.stack([_step(CAST, [out], wide, options), result])
        result = reduced(REDUCTIONS["LOG_ADD" if is_logarithmic else "ADD"], both, [0], wide, options)
    return _step(CAST, [result], target, options)


def _step(operation: Operation, values: Sequence[ArrayLike], target: Format, options: Options) -> Array:
    operands = operation_operands(operation, values)
    inputs = tuple(Input(index, fmt) for index, fmt in enumerate(operands.formats))
    return evaluate(Apply(operation, inputs, target), operands, None, options)


def _axes(dims: int | Sequence[int] | None, shape: tuple[int, ...]) -> list[int]:
    if dims is None:
        return list(range(len(shape)))
    given = np.ravel(list(dims) if isinstance(dims, set) else dims).tolist()
    if not all(type(dim) is int for dim in given):
        raise UsageError(f"dims={dims!r} are not whole numbers; write reduce(array, [0, 2], 'add')")
    for dim in given:
        if not -len(shape) <= dim < len(shape):
            raise UsageError(f"{dim} is no dimension of the shape {shape_text(shape)}, which has {len(shape)}")
    axes = sorted({dim % len(shape) for dim in given})
    if len(axes) < len(given):
        raise UsageError(f"dims={dims!r} names a dimension twice; give it once")
    return axes
