"""One step of a built-in vertex or a fused codelet: it widens stored values, computes, and rounds once."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from codelet_test.backends.tile.row import register_type
from codelet_test.errors import UsageError
from codelet_test.numerics.formats import Array, Format, format_named
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import operation_named
from codelet_test.poplibs.arithmetic import ON_FLOATS, ON_INTEGERS, Arithmetic, next_after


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


def widened(values: Array, fmt: Format) -> Array:
    """Returns floats in the narrowest type from which a second rounding is harmless: it has twice the bits, and two."""
    if fmt.is_padded:
        return values.astype(np.float64)
    if fmt.size >= 4 or not fmt.is_float:
        return values
    wide = values.astype(np.float32)
    return np.ldexp(wide, fmt.scale) if fmt.scale else wide


def narrowed(values: Array, fmt: Format, dtype: np.dtype[Any]) -> Array:
    """Returns the values rounded once. NumPy does that for its own types; ml_dtypes only from float32."""
    if not (fmt.extension or fmt.is_padded):
        return values.astype(dtype)
    if values.dtype != np.float32 or fmt.scale or fmt.is_padded or not fmt.has_zero:
        values = _rounded(np.ldexp(_sticky_double(values), -fmt.scale), fmt)
    return values.astype(dtype)


def _sticky_double(values: Array) -> Array:
    """Returns float64 values. An integer too long for one keeps its top bits, and a 1 if any lower bit was set."""
    if values.dtype.kind not in "iu" or values.itemsize < 8:
        return values.astype(np.float64)
    top, rest = np.divmod(values, 2**20)
    return np.where(np.abs(top) < 2**32, values, (top + np.where(rest, 0.5, 0.0)) * 2**20)


def _rounded(values: Array, fmt: Format) -> Array:
    """Rounds by adding and taking away a number so large that only the format's own bits survive the sum."""
    lowest, highest = fmt.min_exponent - fmt.scale, fmt.max_exponent - fmt.scale
    magnitudes = np.abs(values)
    exponents = np.clip(np.frexp(magnitudes)[1] - 1, lowest, highest + 1)
    large = np.ldexp(1.0, exponents + 52 - fmt.mantissa_bits)
    if not fmt.has_zero:
        # With no mantissa, a tie goes to the even exponent field: a step more in the addend turns its direction.
        large += np.ldexp((exponents + fmt.bias + 1) % 2 * 1.0, exponents)
        magnitudes = np.where(magnitudes > 0, np.maximum(magnitudes, 2.0**lowest), np.nan)
    result = (magnitudes + large) - large
    result[result > np.ldexp(fmt.highest, -fmt.scale)] = np.inf
    return np.copysign(result, values) if fmt.is_signed else np.where(values < 0, np.nan, result)


def has_arithmetic(operation: str, source: Format) -> bool:
    """Returns whether there is a built-in vertex for an operation. Users' kernels can be tested without one."""
    return operation in ("CAST", "NEXTAFTER") or operation in (ON_FLOATS if source.is_float else ON_INTEGERS)


def arithmetic_of(operation: str, source: Format) -> Arithmetic:
    if not has_arithmetic(operation, source):
        raise UsageError(f"no built-in vertex computes {operation} of {source.name}; test a kernel of your own for it")
    if operation == "CAST":
        return lambda x: x
    if operation == "NEXTAFTER":
        return partial(next_after, source)
    return (ON_FLOATS if source.is_float else ON_INTEGERS)[operation]
