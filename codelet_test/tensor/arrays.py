"""Runs an expression or a reduction on a caller's NumPy arrays."""

import math
from collections.abc import Sequence

import numpy as np

from codelet_test.backends.tile.row import register_type
from codelet_test.errors import UsageError
from codelet_test.expr.tree import Apply, Node, nodes_of
from codelet_test.model.result import Result
from codelet_test.numerics.formats import Array, Format
from codelet_test.operations.operation import Operation
from codelet_test.tensor.descriptors import shape_text
from codelet_test.tensor.execution import TensorExecution
from codelet_test.tensor.lowering import Strategy, lower
from codelet_test.tensor.operands import Operands, format_of
from codelet_test.tensor.options import Options
from codelet_test.tensor.program import TensorProgram, check_memory
from codelet_test.tensor.reduction import check_reducible, lower_reduction
from codelet_test.tensor.tensors import Tensor, broadcast_shape
from codelet_test.tensor.undefined import check_defined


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
        check_output(out, node.format, shape)
    result = np.empty(shape, register_type(node.format))
    if result.size:
        check_defined(node, inputs, operands.values)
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


def reduced(operation: Operation, array: Array, dims: Sequence[int], target: Format, options: Options) -> Array:
    operands = Operands([array], [format_of(array.dtype)])
    (source,) = operands.tensors(options.tiles)
    check_reducible(operation, source, target)
    if not array.size:
        shape = [length for axis, length in enumerate(array.shape) if axis not in dims]
        return np.full(shape, _identity(operation, target), register_type(target))
    return _run(lower_reduction(operation, source, dims, target, options.tiles), operands, options)


def check_output(out: Array, fmt: Format, shape: tuple[int, ...]) -> None:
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
