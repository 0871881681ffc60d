"""Element-wise operations on NumPy arrays, in the manner of PopLibs' popops. They run on the simulated tiles.

`map`, `map_in_place` and `map_with_output` take an expression. Every operation is also here by name, in the same
three forms: `add(a, b)`, `add_in_place(a, b)` and `add_with_output(a, b, out)`. A Python number is a constant.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from codelet_test.errors import UsageError
from codelet_test.expr.parse import input_count, parse
from codelet_test.expr.tree import Apply, Input
from codelet_test.numerics.formats import FLOAT, HALF, Array, Format
from codelet_test.numerics.operations import CAST, OPERATIONS, Operation
from codelet_test.tensor.arrays import CheckError, Operands, evaluate, format_of
from codelet_test.tensor.lowering import as_lowered


class _Options(TypedDict, total=False):
    tiles: int
    device_type: str
    enable_optimisations: bool
    enable_expression_optimisations: bool
    fuse: bool


def map(expression: str, *operands: ArrayLike, **options: Unpack[_Options]) -> Array:
    """The value of an expression in `a`, `b`, `c` (or `_1`, `_2`, ...), with the operands broadcast."""
    return _map(expression, operands, None, options)


def map_in_place(expression: str, first: Array, *others: ArrayLike, **options: Unpack[_Options]) -> None:
    _map(expression, (first, *others), _writable(first), options)


def map_with_output(expression: str, *operands: ArrayLike, out: Array, **options: Unpack[_Options]) -> None:
    _map(expression, operands, _writable(out), options)


def fused_source(expression: str, *operands: ArrayLike) -> str:
    """The codelet that `fuse=True` runs for operands of these types, as a file for `--codelet`."""
    from codelet_test.codelets import fused

    formats = Operands(operands).formats
    return fused.fused_source(as_lowered(parse(expression, formats), simplifies=True), formats)


def cast(operand: ArrayLike, dtype: DTypeLike, **options: Unpack[_Options]) -> Array:
    return _apply(CAST, (operand,), None, options, dtype)


def cast_with_output(operand: ArrayLike, out: Array, **options: Unpack[_Options]) -> None:
    _apply(CAST, (operand,), _writable(out), options, out.dtype)


def variance_to_inv_std_dev(
    variance: ArrayLike, epsilon: ArrayLike, dtype: DTypeLike | None = None, **options: Unpack[_Options]
) -> Array:
    """1 / sqrt(variance + epsilon), as `dtype`: float may give half."""
    return _apply(OPERATIONS["VARIANCE_TO_INV_STD_DEV"], (variance, epsilon), None, options, dtype)


def inv_std_dev_to_variance(
    inv_std_dev: ArrayLike, epsilon: ArrayLike, dtype: DTypeLike | None = None, **options: Unpack[_Options]
) -> Array:
    """1 / inv_std_dev ** 2 - epsilon, as `dtype`: half may give float."""
    return _apply(OPERATIONS["INV_STD_DEV_TO_VARIANCE"], (inv_std_dev, epsilon), None, options, dtype)


def _map(expression: str, values: Sequence[ArrayLike], out: Array | None, options: _Options) -> Array:
    if (count := input_count(expression)) != len(values):
        raise UsageError(f"the expression has {count} operand(s), and {len(values)} were given")
    operands = Operands(values)
    return evaluate(parse(expression, operands.formats), operands, out, **options)


def _apply(
    operation: Operation,
    values: Sequence[ArrayLike],
    out: Array | None,
    options: _Options,
    dtype: DTypeLike | None = None,
) -> Array:
    if len(values) != operation.arity:
        raise TypeError(f"{operation.name} takes {operation.arity} operand(s), and {len(values)} were given")
    operands = Operands(values, operation)
    source = operands.formats[0]
    if not operation.accepts(source):
        raise UsageError(f"{operation.name} is not defined for {source.name}, but is for {operation.types}")
    if operands.formats != [operation.input_format(source, index) for index in range(operation.arity)]:
        names = ", ".join(fmt.name for fmt in operands.formats)
        raise UsageError(f"{operation.name} can't mix the types {names}; cast one")
    target = operation.result_format(source) if dtype is None else _format(dtype)
    if operation is not CAST and dtype is not None and target != source and {source, target} != {HALF, FLOAT}:
        raise UsageError(f"{operation.name} converts between half and float, not {source.name} and {target.name}")
    inputs = tuple(Input(index, fmt) for index, fmt in enumerate(operands.formats))
    return evaluate(Apply(operation, inputs, target), operands, out, **options)


def _format(dtype: DTypeLike) -> Format:
    try:
        return format_of(np.dtype(dtype))
    except TypeError:
        raise UsageError(f"{dtype!r} is no NumPy type; give one such as np.float16 or 'int32'") from None


def _writable(out: object) -> Array:
    if not isinstance(out, np.ndarray) or not out.flags.writeable:
        raise UsageError("the output must be a NumPy array that can be written, not a constant or a read-only array")
    return out


def _forms(operation: Operation) -> dict[str, Callable[..., Any]]:
    def plain(*operands: ArrayLike, **options: Unpack[_Options]) -> Array:
        return _apply(operation, operands, None, options)

    def in_place(first: Array, *others: ArrayLike, **options: Unpack[_Options]) -> None:
        _apply(operation, (first, *others), _writable(first), options)

    def with_output(*arrays: Any, out: Array | None = None, **options: Unpack[_Options]) -> None:
        *operands, out = arrays if out is None else (*arrays, out)
        out = _writable(out)
        _apply(operation, operands, out, options, out.dtype if "VARIANCE" in operation.name else None)

    forms: dict[str, Callable[..., Any]] = {"": plain, "_in_place": in_place, "_with_output": with_output}
    for suffix, function in forms.items():
        function.__name__ = function.__qualname__ = operation.name.lower() + suffix
    names = (operation.name.lower(), *(alias for alias in operation.aliases.split() if alias.isidentifier()))
    return {name + suffix: function for name in names for suffix, function in forms.items()}


# Kept out of the module's own names, where `abs`, `max` and `round` would hide Python's.
_BY_NAME = {name: form for each in OPERATIONS.values() if each is not CAST for name, form in _forms(each).items()}
__all__ = ["CheckError", "cast", "cast_with_output", "fused_source", "map", "map_in_place", "map_with_output"]


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in _BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _BY_NAME[name]


def __dir__() -> list[str]:
    return sorted({*__all__, *_BY_NAME})
