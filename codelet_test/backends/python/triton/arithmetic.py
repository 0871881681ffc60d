"""Repairs the interpreter's arithmetic. It keeps bfloat16 and FP8 as integers, and would compute on those."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import triton.language as tl
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle, _get_np_dtype

from codelet_test.backends.python.protocol import Refusal
from codelet_test.backends.python.triton.libdevice import function_named, fused
from codelet_test.errors import shortened
from codelet_test.numerics.formats import Array

# By Triton's name.
NARROW = {
    "bf16": ml_dtypes.bfloat16,
    "fp8e4nv": ml_dtypes.float8_e4m3fn,
    "fp8e5": ml_dtypes.float8_e5m2,
    "fp8e4b8": ml_dtypes.float8_e4m3fnuz,
    "fp8e5b16": ml_dtypes.float8_e5m2fnuz,
}
_NUMPY_TYPES: dict[str, np.dtype[Any]] = {}


def unsupported(what: str) -> Refusal:
    return Refusal(f"the kernel uses {what}, which can't be run without a GPU", "--call")


def numpy_type(dtype: Any) -> np.dtype[Any]:
    """Returns the type in which the interpreter keeps the lanes of one of Triton's."""
    if (name := dtype.scalar.name) not in _NUMPY_TYPES:
        _NUMPY_TYPES[name] = _get_np_dtype(dtype)
    return _NUMPY_TYPES[name]


def numbers_in(handle: Any) -> Array:
    """Returns floats as float64, and integers as they are."""
    name, data = handle.dtype.scalar.name, np.asarray(handle.data)
    if name == "fp8e4b15":
        raise unsupported("the type float8e4b15")
    if name in NARROW:
        return data.view(NARROW[name]).astype(np.float64)
    return data.astype(np.float64) if data.dtype.kind == "f" else data


def _rounded_to_odd(values: Array) -> Array:
    """Returns floats that round to a narrower type as the values themselves would, which the nearest ones may not."""
    exact = values if values.dtype.kind == "f" else values.astype(np.longdouble)
    nearest = exact.astype(np.float32)
    truncated = nearest.view(np.uint32) - (np.abs(nearest) > np.abs(exact))
    return np.where(np.isfinite(nearest) & (nearest != exact), (truncated | 1).view(np.float32), nearest)


class ArithmeticBuilder(InterpreterBuilder):
    """Each float function is computed in float64 and rounded once. A GPU's approximations are not modelled."""

    # Whether a cast to FP8 clamps, as NVIDIA's GPUs do, and does not overflow, as ml_dtypes does.
    saturates = False

    def rounded(self, values: Any, dtype: Any) -> Any:
        values, dtype = np.asarray(values), dtype.scalar
        if dtype.name == "fp8e4b15":
            raise unsupported("the type float8e4b15")
        if dtype.name not in NARROW:
            return TensorHandle(values.astype(numpy_type(dtype)), dtype)
        if self.saturates and dtype.name != "bf16":
            highest = float(ml_dtypes.finfo(NARROW[dtype.name]).max)
            values = np.clip(values, -highest, highest)
        return TensorHandle(_rounded_to_odd(values).astype(NARROW[dtype.name]).view(numpy_type(dtype)), dtype)

    def get_bf16(self, value: float) -> Any:
        return self.rounded([value], tl.bfloat16)

    def cast_impl(self, source: Any, dtype: Any) -> Any:
        return self.rounded(numbers_in(source), dtype)

    def create_fp_to_fp(self, source: Any, dtype: Any, rounding: Any) -> Any:
        result = self.cast_impl(source, dtype)
        if "RTZ" not in str(rounding):
            return result
        exact, nearest = np.abs(numbers_in(source)), np.abs(numbers_in(result))
        bits = result.data.view(f"u{result.data.itemsize}")
        truncated = TensorHandle((bits - (nearest > exact)).view(result.data.dtype), result.dtype)
        if dtype.scalar.name not in NARROW:
            return truncated
        highest = float(ml_dtypes.finfo(NARROW[dtype.scalar.name]).max)
        is_past = np.isfinite(exact) & (exact > highest)
        return self.rounded(np.where(is_past, np.copysign(highest, numbers_in(source)), numbers_in(truncated)), dtype)

    def binary_op(self, left: Any, right: Any, operation: Callable[..., Array]) -> Any:
        if left.dtype.scalar.name in NARROW:
            values = operation(numbers_in(left), numbers_in(right))
            return self.rounded(values, tl.int1 if values.dtype == bool else left.dtype)
        result = super().binary_op(left, right, operation)
        if result.data.dtype == bool:  # The interpreter gives a comparison its operands' type.
            result.dtype = tl.int1
        return result

    def unary_op(self, operand: Any, operation: Callable[..., Array]) -> Any:
        return self.rounded(operation(numbers_in(operand)), operand.dtype)

    def create_rsqrt(self, operand: Any) -> Any:
        return self.unary_op(operand, lambda x: 1 / np.sqrt(x))

    def create_erf(self, operand: Any) -> Any:
        return self.unary_op(operand, function_named("erf"))

    def create_clampf(self, operand: Any, low: Any, high: Any, nans: Any) -> Any:
        larger, smaller = (np.fmax, np.fmin) if "NONE" in str(nans) else (np.maximum, np.minimum)
        return self.binary_op(self.binary_op(operand, low, larger), high, smaller)

    def create_fma(self, *operands: Any) -> Any:
        x, y, z = map(numbers_in, operands)
        return self.rounded(fused(x, y, z, is_double=operands[2].data.itemsize == 8), operands[2].dtype)

    def create_dot(self, left: Any, right: Any, accumulator: Any, *_: Any) -> Any:
        """Float32 operands keep all their bits, though a GPU may by default cut them to TF32."""
        wide = {"f": np.float64 if accumulator.data.itemsize == 8 else np.float32}.get(
            numbers_in(left).dtype.kind, np.int64
        )
        left, right, added = (numbers_in(each).astype(wide) for each in (left, right, accumulator))
        return self.rounded(left @ right + added, accumulator.dtype)

    def create_extern_elementwise(
        self, _: str, __: str, symbol: str, operands: list[Any], dtype: Any, *___: Any
    ) -> Any:
        try:
            function = function_named(symbol)
        except KeyError:
            raise unsupported(f"the external function {symbol}") from None
        return self.rounded(function(*map(numbers_in, operands)), dtype)

    def create_inline_asm(self, text: str, *_: Any) -> Any:
        raise unsupported(f"inline assembly ({shortened(' '.join(text.split()))})")

    def create_dot_scaled(self, *_: Any) -> Any:
        raise unsupported("tl.dot_scaled")
