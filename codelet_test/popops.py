"""Element-wise operations and reductions on NumPy arrays, as in PopLibs' popops. They run on the simulated tiles.

`map`, `map_in_place` and `map_with_output` take an expression or an operation. Every operation is also here by name,
in the same three forms: `add(a, b)`, `add_in_place(a, b)` and `add_with_output(a, b, out)`. Every name has a camelCase
twin, such as `addInPlace`. A single number is a constant. docs/tensors.md lists the options.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from codelet_test.errors import UsageError
from codelet_test.expr.parse import input_count
from codelet_test.expr.tree import LETTERS, Node
from codelet_test.numerics.formats import Array, Format
from codelet_test.operations.operation import Operation
from codelet_test.operations.spellings import POPLIBS_NAMES, camel_case
from codelet_test.operations.table import CAST, OPERATIONS, check_conversion, operation_named
from codelet_test.poplibs import fused
from codelet_test.tensor.arrays import CheckError, evaluate, reduce_array
from codelet_test.tensor.lowering import as_lowered
from codelet_test.tensor.operands import (
    Operands,
    applied,
    expression_operands,
    format_of,
    operation_operands,
    options_from,
    takes_destination_type,
)

# An expression, an operation's name, or an operation's function such as `popops.add`.
_Mapped = str | Callable[..., Any]
_Dims = int | Sequence[int] | None


def map(expression: _Mapped, *operands: ArrayLike, dtype: DTypeLike | None = None, **options: Any) -> Array:
    """Computes an operation, or an expression in `a`, `b`, `c` (or `_1`, `_2`, ...), with the operands broadcast."""
    return _map(_meaning(expression), operands, None, dtype, options)


def map_in_place(expression: _Mapped, first: Array, *others: ArrayLike, **options: Any) -> None:
    dtype = options.pop("dtype", None)
    _map(_meaning(expression), (first, *others), _writable(first), dtype, options)


def map_with_output(expression: _Mapped, *operands: ArrayLike, out: Array | None = None, **options: Any) -> None:
    """Writes the result to `out`, which may also follow the operands."""
    dtype = options.pop("dtype", None)
    _map(_meaning(expression), *_with_output(operands, out), dtype, options)


def fused_source(expression: _Mapped, *operands: ArrayLike, **options: Any) -> str:
    """Returns the codelet that `fuse=True` runs for operands of these types, as a file for `--codelet`."""
    node, typed = _typed(_meaning(expression), operands, None)
    simplifies = options_from(options).enable_expression_optimisations
    return fused.fused_source(as_lowered(node, simplifies), typed.formats)


def cast(operand: ArrayLike, dtype: DTypeLike, **options: Any) -> Array:
    return _map("cast", (operand,), None, dtype, options)


def cast_with_output(operand: ArrayLike, out: Array, **options: Any) -> None:
    _map("cast", (operand,), _writable(out), None, options)


def variance_to_inv_std_dev(
    variance: ArrayLike, epsilon: ArrayLike, dtype: DTypeLike | None = None, **options: Any
) -> Array:
    """Returns 1 / sqrt(variance + epsilon), as `dtype`: float may give half."""
    return _map("variance_to_inv_std_dev", (variance, epsilon), None, dtype, options)


def inv_std_dev_to_variance(
    inv_std_dev: ArrayLike, epsilon: ArrayLike, dtype: DTypeLike | None = None, **options: Any
) -> Array:
    """Returns 1 / inv_std_dev ** 2 - epsilon, as `dtype`: half may give float."""
    return _map("inv_std_dev_to_variance", (inv_std_dev, epsilon), None, dtype, options)


def reduce(
    operand: ArrayLike,
    dims: _Dims = None,
    operation: str = "add",
    dtype: DTypeLike | None = None,
    *,
    scale: ArrayLike | None = None,
    **options: Any,
) -> Array:
    """Folds the dimensions `dims`, or all of them, and multiplies the result by `scale`."""
    chosen = options_from(options, reduces=True)
    return reduce_array(np.asarray(operand), dims, operation, _format(dtype), chosen, scale=scale)


def reduce_with_output(
    operand: ArrayLike,
    out: Array,
    dims: _Dims = None,
    operation: str = "add",
    *,
    scale: ArrayLike | None = None,
    update: bool = False,
    **options: Any,
) -> None:
    """Reduces to the type of `out`. With `update`, the result is added to what `out` holds."""
    target, chosen = _format(_writable(out).dtype), options_from(options, reduces=True)
    out[...] = reduce_array(np.asarray(operand), dims, operation, target, chosen, scale=scale, out=out, update=update)


def reduce_many(reductions: Iterable[Mapping[str, Any]], **options: Any) -> list[Array]:
    """Each mapping holds the arguments of one `reduce`, or of one `reduce_with_output` if it has an `out`."""
    results = []
    for arguments in reductions:
        if "out" in arguments:
            reduce_with_output(**{**options, **arguments})
            results.append(arguments["out"])
        else:
            results.append(reduce(**{**options, **arguments}))
    return results


def _meaning(expression: _Mapped) -> str:
    """Returns the text of an expression, or the name of an operation."""
    if isinstance(expression, str):
        return expression
    if callable(expression) and expression in _BY_NAME.values():
        return expression.__name__
    raise UsageError(f"{expression!r} can't be mapped; give an expression such as 'a + b', 'ADD' or popops.add")


def _operation_in(text: str) -> Operation | None:
    """A lone word that is no operand names an operation."""
    word = text.strip()
    if re.fullmatch(r"%?[A-Za-z][\w.:]*", word) and word.lower() not in tuple(LETTERS):
        return operation_named(word, among=())
    return None


def _map(
    text: str, values: Sequence[ArrayLike], out: Array | None, dtype: DTypeLike | None, options: Mapping[str, Any]
) -> Array:
    chosen, operation = options_from(options), _operation_in(text)
    if dtype is None and out is not None and operation and takes_destination_type(operation):
        dtype = out.dtype
    node, operands = _typed(text, values, _format(dtype))
    return evaluate(node, operands, out, chosen)


def _typed(text: str, values: Sequence[ArrayLike], target: Format | None) -> tuple[Node, Operands]:
    operation = _operation_in(text)
    count = operation.arity if operation else input_count(text)
    if count != len(values):
        raise UsageError(f"the expression has {count} operand(s), and {len(values)} were given")
    if not operation:
        if target:
            raise UsageError(f"an expression takes no dtype; cast its value, as in {target.name}(a + b)")
        return expression_operands(text, values)
    operands = operation_operands(operation, values)
    source = operands.formats[0]
    node = applied(operation, operands.formats, target)
    if operands.formats != [operation.input_format(source, index) for index in range(operation.arity)]:
        names = ", ".join(fmt.name for fmt in operands.formats)
        raise UsageError(f"{operation.name} can't mix the types {names}; cast one")
    if operation is CAST:
        if not target:
            raise UsageError("a cast needs a type; give one such as dtype=np.float16")
        check_conversion([text], source, target)
    return node, operands


def _format(dtype: DTypeLike | None) -> Format | None:
    if dtype is None:
        return None
    try:
        return format_of(np.dtype(dtype))
    except TypeError:
        raise UsageError(f"{dtype!r} is no NumPy type; give one such as np.float16 or 'int32'") from None


def _writable(out: object) -> Array:
    if not isinstance(out, np.ndarray) or not out.flags.writeable:
        raise UsageError("the output must be a NumPy array that can be written, not a constant or a read-only array")
    return out


def _with_output(arrays: Sequence[ArrayLike], out: Array | None) -> tuple[Sequence[ArrayLike], Array]:
    if out is None and arrays:
        return arrays[:-1], _writable(arrays[-1])
    return arrays, _writable(out)


def _forms(operation: Operation) -> dict[str, Callable[..., Any]]:
    name = operation.name.lower()

    def apply(operands: Sequence[ArrayLike], out: Array | None, options: dict[str, Any]) -> Array:
        if len(operands) != operation.arity:
            raise TypeError(f"{operation.name} takes {operation.arity} operand(s), and {len(operands)} were given")
        return _map(name, operands, out, options.pop("dtype", None), options)

    def plain(*operands: ArrayLike, **options: Any) -> Array:
        return apply(operands, None, options)

    def in_place(first: Array, *others: ArrayLike, **options: Any) -> None:
        apply((first, *others), _writable(first), options)

    def with_output(*arrays: ArrayLike, out: Array | None = None, **options: Any) -> None:
        apply(*_with_output(arrays, out), options)

    forms: dict[str, Callable[..., Any]] = {"": plain, "_in_place": in_place, "_with_output": with_output}
    for suffix, function in forms.items():
        function.__name__ = function.__qualname__ = name + suffix
    names = [name, *(alias for alias in operation.aliases.split() if alias.isidentifier())]
    names += [spelling for spelling, meaning in POPLIBS_NAMES.items() if meaning == operation.name]
    return {each + suffix: function for each in names for suffix, function in forms.items()}


def _functions() -> dict[str, Callable[..., Any]]:
    functions = {name: form for each in OPERATIONS.values() if each is not CAST for name, form in _forms(each).items()}
    written_out: list[Callable[..., Any]] = [
        map_in_place, map_with_output, fused_source, cast, cast_with_output, variance_to_inv_std_dev,
        inv_std_dev_to_variance, reduce_with_output, reduce_many,
    ]  # fmt: skip
    functions |= {function.__name__: function for function in written_out}
    functions["output_generated_codelet"] = fused_source
    return {camel_case(name): function for name, function in functions.items()} | functions


# Kept out of the module's own names, where `abs`, `max` and `round` would hide Python's.
_BY_NAME = _functions()
__all__ = [
    "CheckError", "cast", "cast_with_output", "fused_source", "map", "map_in_place", "map_with_output", "reduce",
    "reduce_many", "reduce_with_output",
]  # fmt: skip


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in _BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _BY_NAME[name]


def __dir__() -> list[str]:
    return sorted({*__all__, *_BY_NAME})
