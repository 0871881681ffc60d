"""A caller's arrays and numbers as operands: the type of each, and which of them are constants."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from codelet_test.backends.tile.row import register_type
from codelet_test.errors import UsageError
from codelet_test.expr.parse import constant, parse
from codelet_test.expr.tree import Node
from codelet_test.numerics.formats import BOOL, FLOAT, HALF, Array, Format, format_named
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import CAST
from codelet_test.tensor.lowering import stored
from codelet_test.tensor.mapping import linear
from codelet_test.tensor.tensors import Tensor


class Operands:
    """A Python number is a constant. So is a NumPy scalar or 0-d array that `formats` gives another type."""

    def __init__(self, given: Sequence[ArrayLike], formats: Sequence[Format]) -> None:
        self.given, self.formats = given, list(formats)
        self.shapes = [np.shape(value) for value in given]
        self._is_constant = [_own_format(value) != fmt for value, fmt in zip(given, formats, strict=True)]
        self.values = [
            stored(constant(_number(value), fmt)) if is_constant else _flat(value, fmt)
            for value, fmt, is_constant in zip(given, formats, self._is_constant, strict=True)
        ]

    def tensors(self, tiles: int) -> list[Tensor]:
        tensors = []
        for index, fmt in enumerate(self.formats):
            mapping = {} if self._is_constant[index] else linear(len(self.values[index]), fmt, tiles)
            tensors.append(Tensor(f"operand {index + 1}", self.shapes[index], fmt, mapping))
        return tensors


def operation_operands(operation: Operation, values: Sequence[ArrayLike]) -> Operands:
    """Every single value takes the type that the operation needs in its place."""
    _check_some_array(values)
    data = values[:2] if operation.name == "SELECT" else values
    # Only a select of two numbers has no array to go by.
    data_type = _first_format(sorted(data, key=_is_single)) or format_of(np.result_type(*map(np.asarray, data)))
    formats = [
        operation.input_format(data_type, index) if _is_single(value) else _array_format(value)
        for index, value in enumerate(values)
    ]
    return Operands(values, formats)


def expression_operands(expression: str, values: Sequence[ArrayLike]) -> tuple[Node, Operands]:
    """NumPy's single values keep their types if the expression allows, as `float(a) * b` does for a float b."""
    _check_some_array(values)
    first = _first_format(values)
    assert first
    formats = [_own_format(value) or first for value in values]
    with suppress(UsageError):
        return parse(expression, formats), Operands(values, formats)
    numeric = [value for value in values if _own_format(value) != BOOL]
    data_type = _first_format(sorted(numeric, key=_is_single)) or first
    for index, value in enumerate(values):
        if _is_single(value):
            formats[index] = BOOL if np.asarray(value).dtype == bool else data_type
    return parse(expression, formats), Operands(values, formats)


def takes_destination_type(operation: Operation) -> bool:
    return operation is CAST or operation.name in ("VARIANCE_TO_INV_STD_DEV", "INV_STD_DEV_TO_VARIANCE")


def destination_type(operation: Operation, source: Format, named: Format | None) -> Format:
    """Returns the type of an operation's result, where the caller may have named one."""
    if named is None:
        return operation.result_format(source)
    if not takes_destination_type(operation):
        raise UsageError(
            f"{operation.name} takes no destination type, as only casts, variance conversions and reductions do; "
            f"cast its result to {named.name}"
        )
    if operation is not CAST and named != source and {source, named} != {HALF, FLOAT}:
        raise UsageError(f"{operation.name} converts between half and float, not {source.name} and {named.name}")
    return named


def format_of(dtype: np.dtype[Any]) -> Format:
    if dtype.kind in "cOSUMm":
        raise UsageError(f"tensors can't hold {dtype.name}; use a float, integer or bool type")
    return format_named(dtype.name)


def _check_some_array(values: Sequence[ArrayLike]) -> None:
    formats = [_own_format(value) for value in values]  # Of all, since it refuses a type that no tensor holds.
    if not any(formats):
        raise UsageError("every operand is a Python number; give at least one NumPy array")


def _first_format(values: Sequence[ArrayLike]) -> Format | None:
    return next(filter(None, map(_own_format, values)), None)


def _own_format(value: ArrayLike) -> Format | None:
    return None if type(value) in (bool, int, float) else _array_format(value)


def _array_format(value: ArrayLike) -> Format:
    return format_of(np.asarray(value).dtype)


def _is_single(value: ArrayLike) -> bool:
    return np.ndim(value) == 0


def _number(value: ArrayLike) -> int | float:
    number: int | float = np.asarray(value).item()
    return number


def _flat(value: ArrayLike, fmt: Format) -> Array:
    return np.ascontiguousarray(value, register_type(fmt)).reshape(-1).view(fmt.dtype)
