"""A codelet's handle on one row of an operand."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from codelet_test.ipu.costs import Loop
from codelet_test.model.limits import VECTOR_BYTES, WORD_BYTES
from codelet_test.model.signature import Operand
from codelet_test.numerics.formats import Format

_BOOL = np.dtype(bool)


class Row:
    """Where a row lies. `len(row)` is its element count; its values are reached through a `Worker` alone.

    `address` is in bytes, `dtype` is the NumPy type of loaded values, and `itemsize` its size in bytes.
    A `quarter` value stands for itself times `2 ** scale`.
    """

    __slots__ = (
        "_charge", "_end", "_folds", "_length", "_operand", "_read_end", "_values", "_write_end",
        "address", "dtype", "index", "itemsize", "name", "scale",
    )  # fmt: skip

    def __init__(self, operand: Operand, index: int, address: int, length: int, memory: bytearray) -> None:
        fmt = operand.format
        self.name, self.index, self.address = operand.name, index, address
        self.dtype, self.itemsize, self.scale = register_type(fmt), fmt.size, fmt.scale
        self._operand, self._length = operand, length
        self._values = np.frombuffer(memory, self.dtype, length, address)
        self._end = end = address + length * fmt.size
        # The ends of the last 64-bit word and of the last 32-bit word; an empty row has neither.
        self._read_end = end + -end % VECTOR_BYTES if length else address
        self._write_end = end + -end % WORD_BYTES if length else address
        self._charge: Charge | None = None
        # For a reduction's output: how many elements each value is made from.
        self._folds: tuple[int, ...] = ()

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: object) -> None:
        raise TypeError(f"{self.name} is a row of tile memory: read it with worker.load(row, start, stop)")

    def __setitem__(self, index: object, value: object) -> None:
        raise TypeError(f"{self.name} is a row of tile memory: write it with worker.store(row, start, values)")

    def __array__(self, *_: object, **__: object) -> None:
        self[0]

    __add__ = __sub__ = __mul__ = __truediv__ = __neg__ = __array__

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process gets the row's place, which is all that the log of accesses needs.
        return SimpleNamespace, (), {"name": self.name, "index": self.index, "address": self.address}

    def __repr__(self) -> str:
        return f"<row {self.index} of {self.name}: {self._length} x {self.dtype}>"


# What a store to the first output pays: its loop; the accesses that a pass and a row's set-up include; and the
# length of the stretches (matrix rows, slices) that are each set up anew.
Charge = tuple[Loop, int, int, int]
# The addresses that a worker read or wrote through a row: first, one past the last, worker, row.
Access = tuple[int, int, int, Row]


def register_type(fmt: Format) -> np.dtype[Any]:
    """Returns the NumPy type in which a codelet gets the values of a format."""
    if fmt.extension:
        import ml_dtypes  # Takes a second, and few types need it.

        return np.dtype(getattr(ml_dtypes, fmt.extension))
    return _BOOL if fmt.kind == "bool" else fmt.dtype
