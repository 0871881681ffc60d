"""Runs an expression on a caller's NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from codelet_test.check.result import Result
from codelet_test.devices.tile.row import register_type
from codelet_test.errors import UsageError
from codelet_test.expr.parse import constant
from codelet_test.expr.tree import Node
from codelet_test.numerics.formats import Array, Format, format_named
from codelet_test.numerics.operations import CAST, Operation
from codelet_test.plan.limits import MAX_TILES
from codelet_test.plan.settings import Settings, device_named
from codelet_test.tensor.descriptors import shape_text
from codelet_test.tensor.execution import Execution
from codelet_test.tensor.lowering import Strategy, lower, stored
from codelet_test.tensor.mapping import linear
from codelet_test.tensor.memory import check_memory
from codelet_test.tensor.tensors import Tensor, broadcast_shape


class CheckError(AssertionError):
    """A vertex or the whole result failed a check. `results` holds the tests that did."""

    def __init__(self, results: Sequence[Result]) -> None:
        fault = results[0].faults[0]
        super().__init__(f"{len(results)} vertices failed; {fault.kind} in {results[0].name}\n{fault.message}")
        self.results = results


class Operands:
    """Arrays have their own types. A Python number is a constant, of the type of the first array."""

    def __init__(self, values: Sequence[ArrayLike], operation: Operation = CAST) -> None:
        self.given = values
        arrays = {index: np.asarray(value) for index, value in enumerate(values) if not _is_number(value)}
        formats = {index: format_of(array.dtype) for index, array in arrays.items()}
        if not arrays:
            raise UsageError("every operand is a Python number; give at least one NumPy array")
        data_type = next(iter(formats.values()))
        if operation.name == "SELECT" and min(arrays) == 2:
            data_type = format_of(np.result_type(*values[:2]))
        self.formats = [formats.get(index, operation.input_format(data_type, index)) for index in range(len(values))]
        self.shapes = [arrays[index].shape if index in arrays else () for index in range(len(values))]
        self.values = [
            _flat(arrays[index], fmt) if index in arrays else stored(constant(value, fmt))  # type: ignore[arg-type]
            for index, (value, fmt) in enumerate(zip(values, self.formats, strict=True))
        ]

    def tensors(self, tiles: int) -> list[Tensor]:
        return [
            Tensor(f"operand {index}", shape, fmt, {} if _is_number(given) else linear(len(values), fmt, tiles))
            for index, (given, shape, fmt, values) in enumerate(
                zip(self.given, self.shapes, self.formats, self.values, strict=True), 1
            )
        ]


def format_of(dtype: np.dtype[Any]) -> Format:
    if dtype.kind in "cOSUMm":
        raise UsageError(f"tensors can't hold {dtype.name}; use a float, integer or bool type")
    return format_named(dtype.name)


def evaluate(
    node: Node,
    operands: Operands,
    out: Array | None,
    *,
    tiles: int = 4,
    device_type: str = "IpuModel2",
    enable_optimisations: bool = True,
    enable_expression_optimisations: bool = True,
    fuse: bool = False,
) -> Array:
    """`out` is written only once every check has passed."""
    if not isinstance(tiles, int) or not 1 <= tiles <= MAX_TILES:
        raise UsageError(f"tiles={tiles!r} is not a whole number from 1 to the limit of {MAX_TILES:,}")
    inputs, settings = operands.tensors(tiles), Settings(device=device_named(device_type))
    shape = broadcast_shape(inputs)
    if out is not None and (out.shape, format_of(out.dtype).name) != (shape, _stored_as(node.format)):
        raise UsageError(
            f"the output is {format_of(out.dtype).name} {shape_text(out.shape)}, "
            f"but the result is {node.format.name} {shape_text(shape)}"
        )
    result = np.empty(shape, register_type(node.format))
    if result.size:
        strategy = Strategy(
            tiles=tiles,
            in_place=out is operands.given[0],
            uses_broadcast_vertices=enable_optimisations,
            simplifies=enable_expression_optimisations,
            fuses=fuse,
        )
        program = lower(node, inputs, strategy)
        check_memory(inputs, program.steps, settings.device)
        execution = Execution(program, operands.values, settings)
        if failed := [each for results in execution.results() for each in results if each.faults]:
            raise CheckError(failed)
        result = execution.values[program.output].view(result.dtype).reshape(shape)
    if out is not None:
        out[...] = result
    return result


def _stored_as(fmt: Format) -> str:
    return format_of(register_type(fmt)).name


def _is_number(value: object) -> bool:
    return type(value) in (bool, int, float)


def _flat(array: Array, fmt: Format) -> Array:
    return np.ascontiguousarray(array, register_type(fmt)).reshape(-1).view(fmt.dtype)
