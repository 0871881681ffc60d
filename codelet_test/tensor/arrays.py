"""Runs an expression or a reduction on a caller's NumPy arrays, for `popops`."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from codelet_test.backends.tile.row import register_type
from codelet_test.errors import UsageError, shortened
from codelet_test.expr.tree import Apply, Input, Node, input_name, nodes_of, text_of
from codelet_test.model.result import Result
from codelet_test.numerics.formats import FLOAT, HALF, Array, Format
from codelet_test.numerics.text import decimals
from codelet_test.operations.operation import Operation
from codelet_test.operations.reductions import REDUCTIONS, SUMS, check_reduction_types, reduction_named
from codelet_test.operations.table import CAST, OPERATIONS
from codelet_test.reference.steps import UnroundedValue, may_be_undefined
from codelet_test.tensor.descriptors import shape_text
from codelet_test.tensor.execution import TensorExecution
from codelet_test.tensor.lowering import Strategy, lower
from codelet_test.tensor.operands import Operands, Options, format_of, operation_operands
from codelet_test.tensor.program import TensorProgram, check_memory
from codelet_test.tensor.reduction import check_reducible, lower_reduction
from codelet_test.tensor.tensors import Tensor, broadcast_shape, element_name

_CHUNK = 2**18
_INTEGER_RULES = {
    "divisor": "an integer can't be divided by zero, nor the lowest one by -1",
    "shift count": "a shift count must be from 0 to one less than the type's width in bits",
    "non-negative": "a negative integer has no square root",
}


class CheckError(AssertionError):
    """A vertex or the whole result failed a check. `results` holds the tests that did."""

    def __init__(self, results: Sequence[Result]) -> None:
        fault = results[0].faults[0]
        super().__init__(f"{len(results)} vertices failed; {fault.kind} in {results[0].name}\n{fault.message}")
        self.results = results


def evaluate(node: Node, operands: Operands, out: Array | None, options: Options) -> Array:
    """`out` is written only once every check has passed."""
    inputs = operands.tensors(options.tiles)
    shape = broadcast_shape(inputs)
    if out is not None:
        _check_output(out, node.format, shape)
    result = np.empty(shape, register_type(node.format))
    if result.size:
        _check_defined(node, inputs, operands.values)
        strategy = Strategy(
            tiles=options.tiles,
            in_place=out is operands.given[0],
            uses_broadcast_vertices=options.enable_optimisations,
            simplifies=options.enable_expression_optimisations,
            fuses=_fuses(node, inputs, options),
        )
        result = _run(lower(node, inputs, strategy), operands, options).reshape(shape)
    if out is not None:
        out[...] = result
    return result


def _reduced(operation: Operation, array: Array, dims: Sequence[int], target: Format, options: Options) -> Array:
    operands = Operands([array], [format_of(array.dtype)])
    (source,) = operands.tensors(options.tiles)
    check_reducible(operation, source, target)
    if not array.size:
        shape = [length for axis, length in enumerate(array.shape) if axis not in dims]
        return np.full(shape, _identity(operation, target), register_type(target))
    return _run(lower_reduction(operation, source, dims, target, options.tiles), operands, options)


def _check_output(out: Array, fmt: Format, shape: tuple[int, ...]) -> None:
    if (out.shape, format_of(out.dtype)) != (shape, format_of(register_type(fmt))):
        raise UsageError(
            f"the output is {format_of(out.dtype).name} {shape_text(out.shape)}, "
            f"but the result is {fmt.name} {shape_text(shape)}"
        )


def _run(program: TensorProgram, operands: Operands, options: Options) -> Array:
    settings, output = options.settings, program.output
    check_memory(program.inputs, program.steps, settings.device)
    execution = TensorExecution(program, operands.values, settings)
    if failed := [each for results in execution.results() for each in results if each.faults]:
        raise CheckError(failed)
    return execution.values[output].view(register_type(output.format)).reshape(output.shape)


def _fuses(node: Node, inputs: Sequence[Tensor], options: Options) -> bool:
    if options.enable_generate_codelet is None:
        return options.fuse
    steps = sum(isinstance(each, Apply) for each in nodes_of(node))
    shapes = {tensor.shape for tensor in inputs if tensor.size > 1}
    return options.enable_generate_codelet and (options.fuse or (steps > 1 and len(shapes) <= 1))


def _identity(operation: Operation, fmt: Format) -> int | float:
    """Returns what reducing no elements gives."""
    lowest, highest = (-math.inf, math.inf) if fmt.is_float else (fmt.lowest, fmt.highest)
    return {"MUL": 1, "LOGICAL_AND": 1, "MIN": highest, "MAX": lowest, "LOG_ADD": lowest}.get(operation.name, 0)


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
    """Returns what `out` is to hold, and leaves it as it is. A scale and an update are further checked steps."""
    axes, source = _axes(dims, array.shape), format_of(array.dtype)
    if not isinstance(name, str):
        raise UsageError(f"the reduction {name!r} is no name; give one of {', '.join(REDUCTIONS)}")
    operation, target = reduction_named(name), target or source
    check_reduction_types(operation, source, target)
    if out is not None:
        _check_output(out, target, tuple(length for axis, length in enumerate(array.shape) if axis not in axes))
    if scale is None and not update:
        return _reduced(operation, array, axes, target, options)

    is_logarithmic = operation.name == "LOG_ADD"
    if operation.name not in SUMS and not is_logarithmic:
        raise UsageError(f"{operation.name} takes no scale or update; only ADD, SQUARE_ADD and LOG_ADD do")
    if scale is not None and np.ndim(scale):
        raise UsageError(f"the scale has the shape {shape_text(np.shape(scale))}; give a single number")
    # A sum may overflow the target's type before it is scaled.
    wide = max(FLOAT if target == HALF else target, source, key=lambda fmt: fmt.size)
    result = _reduced(operation, array, axes, wide, options)
    if scale is not None:
        result = _step(OPERATIONS["ADD" if is_logarithmic else "MULTIPLY"], [result, scale], wide, options)
    if update and out is not None:
        both = np.stack([_step(CAST, [out], wide, options), result])
        result = _reduced(REDUCTIONS["LOG_ADD" if is_logarithmic else "ADD"], both, [0], wide, options)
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


def _check_defined(node: Node, inputs: Sequence[Tensor], values: Sequence[Array]) -> None:
    """Refuses values for which an integer step has no result, since any answer would pass the checks."""
    if not may_be_undefined(node):
        return
    shape, unrounded = broadcast_shape(inputs), UnroundedValue(node, tuple(tensor.format for tensor in inputs))
    broadcast = [
        np.broadcast_to(each.reshape(tensor.shape), shape) for tensor, each in zip(inputs, values, strict=True)
    ]
    for start in range(0, broadcast[0].size, _CHUNK):
        chunks = [each.flat[start : start + _CHUNK] for each in broadcast]
        is_defined = unrounded.is_defined(chunks)
        if is_defined.all():
            continue
        at = int(is_defined.argmin())
        operands = ", ".join(
            f"{input_name(index)} = {decimals(tensor.format, chunks[index][at : at + 1])[0]}"
            for index, tensor in enumerate(inputs)
        )
        raise UsageError(
            f"{shortened(text_of(node))} is undefined for {operands}, at {element_name(shape, start + at)}: "
            f"{'; '.join(_rules(node))}. Change those values, or guard the step with select"
        )


def _rules(root: Node) -> list[str]:
    rules = []
    for step in nodes_of(root):
        if not isinstance(step, Apply) or not step.format.is_integer:
            continue
        if step.operation is CAST and step.arguments[0].format.is_float:
            rules.append(f"a float that is cast to {step.format.name} must lie in its range")
        elif step.operation.integers in _INTEGER_RULES:
            rules.append(_INTEGER_RULES[step.operation.integers])
    return list(dict.fromkeys(rules))
