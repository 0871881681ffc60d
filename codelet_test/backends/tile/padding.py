"""The bytes around rows, and the trap on computing with the signalling NaNs among them."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from codelet_test.model.signature import Operand
from codelet_test.numerics.formats import Array, Format, signalling_nan

_GUARD_CYCLE = bytes(range(2, 123))
# These only move the sign bit, and trap on no machine.
_QUIET = (np.negative, np.positive, np.absolute, np.fabs, np.copysign, np.signbit)


def is_nan_padded(operand: Operand) -> bool:
    return operand.is_input and operand.format.has_infinity and operand.format.size > 1


def padding_bits(fmt: Format) -> int:
    return signalling_nan(fmt, 0x2B)


def guard_pattern(operand: Operand) -> bytes:
    """Returns the bytes that repeat before and after each row of an operand."""
    fmt = operand.format
    return padding_bits(fmt).to_bytes(fmt.size, "little") if is_nan_padded(operand) else _GUARD_CYCLE


@lru_cache(1024)
def guard(pattern: bytes, count: int) -> bytes:
    return (pattern * (count // len(pattern) + 1))[:count]


class Padded(np.ndarray[Any, Any]):
    """Loaded values with padding among them. Moving or dropping those lanes is free; computing with them traps."""

    nan_bits: int
    trap: Callable[[str], None]

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, Padded):
            self.nan_bits, self.trap = source.nan_bits, source.trap

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        # A lane of padding stays an array, of no dimensions, since a NumPy scalar can't carry the trap.
        if isinstance(item, np.generic) and self._holds_padding(np.asarray(item)):
            return self._marked(np.asarray(item))
        return item

    # NumPy computes with each lane to format it.
    def __repr__(self) -> str:
        return repr(_plain(self))

    def __str__(self) -> str:
        return str(_plain(self))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        for value in inputs:
            if isinstance(value, Padded) and ufunc not in _QUIET:
                value.check(ufunc.__name__, options.get("where", True))
        if "out" in options:
            options["out"] = tuple(map(_plain, options["out"]))
        return self._marked(getattr(ufunc, method)(*map(_plain, inputs), **options))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return self._marked(super().__array_function__(function, types, arguments, options))

    def astype(self, dtype: Any, *arguments: Any, **options: Any) -> Any:
        if np.dtype(dtype) != self.dtype:
            self.check("a conversion")
        return super().astype(dtype, *arguments, **options)

    def check(self, doing: str, where: Any = True) -> None:
        if self._holds_padding(self.view(np.ndarray), _plain(where)):
            self.trap(doing)

    def _holds_padding(self, values: Array, where: Any = True) -> bool:
        if values.dtype.kind in "iub":
            return False
        return bool(np.any((values.view(f"u{values.itemsize}") << 1 >> 1 == self.nan_bits) & where))

    def _marked(self, result: Any) -> Any:
        if type(result) is np.ndarray and result.dtype == self.dtype:
            return padded(result, self.nan_bits, self.trap)
        return result


def padded(values: Array, nan_bits: int, trap: Callable[[str], None]) -> Array:
    marked = values.view(Padded)
    marked.nan_bits, marked.trap = nan_bits, trap
    return marked


def _plain(value: Any) -> Any:
    return value.view(np.ndarray) if isinstance(value, Padded) else value
