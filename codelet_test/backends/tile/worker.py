"""A worker: the codelet's only way to memory. It logs every access and counts the cycles of what ran."""

import numpy as np
from numpy.typing import ArrayLike

from codelet_test.backends.tile.memory import Memory
from codelet_test.backends.tile.row import Row
from codelet_test.numerics.formats import Array

_WIDTHS = (1, 2, 4, 8)


class Worker:
    """One of the `count` workers that run a codelet; `id` counts from 0.

    Positions are in elements from the start of a row. Nothing is clamped, and a negative one lies before the row.
    """

    __slots__ = ("_accesses", "_cycles", "_memory", "_stretches", "count", "id")

    def __init__(self, id: int, count: int, memory: Memory) -> None:
        self.id, self.count, self._memory = id, count, memory
        self._cycles = 0.0
        # Accesses made, less those that the loops' costs include.
        self._accesses = 0
        self._stretches: set[tuple[int, int]] = set()

    def share(self, length: int, grain: int) -> tuple[int, int]:
        """Returns its start and stop when `length` elements are divided in whole grains. The last gets the rest."""
        each, extra = divmod(length // grain, self.count)
        id = self.id
        start = (id * each + (id if id < extra else extra)) * grain
        return start, length if id == self.count - 1 else start + (each + (id < extra)) * grain

    def load(self, row: Row, start: int, stop: int, width: int = 8) -> Array:
        """Returns elements `start` to `stop` of a row, read `width` bytes at a time. The last read is whole too."""
        if stop <= start:
            return row._values[:0].copy()
        if width not in _WIDTHS:
            raise _bad_width("load", width)
        size = row.itemsize
        low, wanted = row.address + start * size, (stop - start) * size
        count = -(-wanted // width)
        high = low + count * width
        self._accesses += count
        memory = self._memory
        if row._operand.is_output:
            memory.reads.append((low, low + wanted, self.id, row))
        if start < 0 or stop > row._length or high > row._read_end or low % width or memory.scrambled:
            return memory.unusual_load(row, int(low), int(wanted), int(high), width, self.id)
        return row._values[start:stop].copy()

    def store(self, row: Row, start: int, values: ArrayLike, width: int = 8) -> None:
        """Writes `values`, converted to the row's type, from element `start`, `width` bytes at a time.

        Where the last write or a 32-bit word is only partly filled, the rest is read and written back.
        """
        if type(values) is not np.ndarray or values.ndim != 1:
            if values is None:
                raise TypeError("worker.store got None, not values")
            values = np.ravel(np.asarray(values))
        length = len(values)
        if not length:
            return
        if width not in _WIDTHS:
            raise _bad_width("store", width)
        low = row.address + start * row.itemsize
        count = -(-length * row.itemsize // width)
        high = low + count * width
        self._accesses += count
        memory = self._memory
        memory.writes.append((low & -4, high + -high % 4, self.id, row))
        if row._charge:
            self._pay(row, start, length)
        stop = start + length
        if start < 0 or stop > row._length or high > row._write_end or low % width or not row._operand.is_output:
            memory.unusual_store(row, int(low), np.ascontiguousarray(values, row.dtype), int(high), width, self.id)
        else:
            row._values[start:stop] = values

    def _pay(self, row: Row, start: int, length: int) -> None:
        """A store of results closes a loop of as many passes as it took to compute them."""
        assert row._charge
        (lanes, per_pass, per_row), pass_accesses, row_accesses, stretch = row._charge
        if row._folds:
            folds = row._folds[max(start, 0) : max(start + length, 0)]
            passes = sum(-(-count // lanes) for count in folds)
            self._cycles += passes * per_pass + len(folds) * per_row
            self._accesses -= passes * pass_accesses + len(folds) * row_accesses
            return
        passes = -(-length // lanes)
        self._cycles += passes * per_pass
        self._accesses -= passes * pass_accesses
        if (row.index, start // stretch) not in self._stretches:
            self._stretches.add((row.index, start // stretch))
            self._cycles += per_row
            self._accesses -= row_accesses


def _bad_width(access: str, width: object) -> ValueError:
    return ValueError(f"a {access} is 1, 2, 4 or 8 bytes wide, not {width!r}")


def cycles_of(worker: Worker) -> float:
    """Returns the cycles of its loops, and one cycle for each access that they don't include."""
    return float(worker._cycles + max(worker._accesses, 0))
