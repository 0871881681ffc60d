"""One test's part of a tile's memory: its bytes, the padding around rows, and the judging of unusual accesses."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from codelet_test.backends.tile.row import Access, Row
from codelet_test.ipu.addresses import GUARD_BYTES, row_addresses
from codelet_test.model.case import Case
from codelet_test.model.kernel import Event
from codelet_test.model.limits import VECTOR_BYTES, WORD_BYTES
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array, Format, signalling_nan

MOST_EVENTS = 64
_MOST_DAMAGE_SHOWN = 64
_LONGEST_ACCESS = 2**32
_GUARD_CYCLE = bytes(range(2, 123))
# These only move the sign bit, and trap on no machine.
_QUIET = (np.negative, np.positive, np.absolute, np.fabs, np.copysign, np.signbit)


class Memory:
    def __init__(
        self, spec: Spec, case: Case, contents: Sequence[memoryview], patterns: Sequence[bytes], traps: bool
    ) -> None:
        """`contents` starts with this test's bytes of each operand; `patterns` are the operands' guards."""
        addresses, size = row_addresses(spec.signature, case)
        self.bytes = memory = bytearray(size)
        self.rows: list[list[Row]] = []
        for operand, starts, data, pattern in zip(spec.signature.operands, addresses, contents, patterns, strict=True):
            rows, taken, offset = [], 0, case.offset_of(operand)
            if not self.rows:
                memory[:GUARD_BYTES] = guard(pattern, GUARD_BYTES)
            for index, length in enumerate(operand.rows(case.dims)):
                row = Row(operand, index, starts[index], length, memory)
                start, end = row.address, row._end
                after = GUARD_BYTES + -end % VECTOR_BYTES
                if offset:
                    memory[start - offset : start] = guard(pattern, offset)
                memory[start:end] = data[taken : taken + end - start]
                memory[end : end + after] = guard(pattern, after)
                taken += end - start
                rows.append(row)
            self.rows.append(rows)
        self.traps = traps
        self._allowed_overread = spec.contract.allow_overread
        self.events: list[Event] = []
        # Stores are logged as the whole words that they touch, loads only where a store may meet them.
        self.writes: list[Access] = []
        self.reads: list[Access] = []
        # When set, loads see these accesses of other workers with every bit flipped; see execution.py.
        self.scrambled: Sequence[Access] = ()

    def report(self, kind: str, text: str, row: Row, low: int, high: int, worker: int) -> None:
        if len(self.events) < MOST_EVENTS:
            place = (row.name, row.index, low - row.address, high - row.address)
            self.events.append(Event(kind, text, *place, worker))

    def unusual_load(self, row: Row, low: int, wanted: int, high: int, width: int, worker: int) -> Array:
        """Judges a load of the bytes from `low` to `high`, of which the codelet gets the first `wanted`."""
        self._check_alignment("load", row, low, high, width, worker)
        first = row.address - row.address % VECTOR_BYTES if len(row) else row.address
        if low < first:
            self.report("overread", "", row, low, min(high, row.address), worker)
        if high > max(row._read_end, row._end + self._allowed_overread):
            self.report("overread", "", row, max(low, row._end), high, worker)
        data = self._window(low, low + wanted)
        flipped = ~data
        for start, stop, writer, _ in self.scrambled:
            if writer != worker:
                foreign = slice(max(start - low, 0), max(stop - low, 0))
                data[foreign] = flipped[foreign]
        values = data.view(row.dtype)
        if not (self.traps and is_nan_padded(row._operand) and (low < row.address or low + wanted > row._end)):
            return values
        span = (low, row.address) if low < row.address else (max(low, row._end), low + wanted)
        return padded(
            values,
            padding_bits(row._operand.format),
            lambda doing: self.report("fp-exception", doing, row, *span, worker),
        )

    def unusual_store(self, row: Row, low: int, values: Array, high: int, width: int, worker: int) -> None:
        """Judges a store of `values` at `low`. Up to `high`, and to whole words, it writes back what it finds."""
        self._check_alignment("store", row, low, high, width, worker)
        first, last = low - low % WORD_BYTES, high + -high % WORD_BYTES
        old = self._window(first, last)
        new = old.copy()
        new[low - first : low - first + values.nbytes] = values.view(np.uint8)
        start, stop = max(first, 0), min(last, len(self.bytes))
        if start < stop:
            self.bytes[start:stop] = new[start - first : stop - first].tobytes()

        for event in store_events(row._operand, row.index, row.address, row._end, first, old, new):
            if len(self.events) < MOST_EVENTS:
                self.events.append(replace(event, worker=worker))

    def _check_alignment(self, access: str, row: Row, low: int, high: int, width: int, worker: int) -> None:
        if high - low > _LONGEST_ACCESS:
            raise ValueError(f"a {access} of {high - low:,} bytes is longer than the address space")
        if low % width:
            text = f"{8 * width}-bit {access} at an address {low % width} bytes past a multiple of {width}"
            self.report("misaligned", text, row, low, low + width, worker)

    def _window(self, low: int, high: int) -> Array:
        """Returns a copy of these bytes. Outside the test's own memory they read as zero, and stores are dropped."""
        data = np.zeros(high - low, np.uint8)
        start, stop = max(low, 0), min(high, len(self.bytes))
        if start < stop:
            data[start - low : stop - low] = np.frombuffer(self.bytes, np.uint8, stop - start, start)
        return data


def store_events(
    operand: Operand, row: int, start: int, end: int, first: int, old: Array, new: Array, is_gap: Array | None = None
) -> list[Event]:
    """Judges a store of whole words at `first`, in or near the row that lies from `start` to `end`.

    `is_gap` says which items of the row lie between those of an operand with a stride.
    """
    addresses, changed = np.arange(first, first + len(new)), old != new
    inside = (addresses >= start) & (addresses < end)
    own_words = (addresses >= start - start % WORD_BYTES) & (
        addresses < (end + -end % WORD_BYTES if end > start else end)
    )
    if is_gap is not None:
        inside[inside] = ~is_gap[(addresses[inside] - start) // operand.format.size]
        own_words = inside.reshape(-1, WORD_BYTES).any(axis=1).repeat(WORD_BYTES)
    if operand.is_output:
        verdicts = {"overwrite": ~inside & (changed | ~own_words)}
    else:
        clobbered = inside & changed
        verdicts = {"clobber": clobbered, "overwrite": ~own_words | (~inside & changed if clobbered.any() else True)}
    events = []
    for kind, is_bad in verdicts.items():
        if bad := np.flatnonzero(is_bad).tolist():
            damage = tuple((first + at - start, int(old[at]), int(new[at])) for at in bad[:_MOST_DAMAGE_SHOWN])
            span = (first + bad[0] - start, first + bad[-1] + 1 - start)
            events.append(Event(kind, "", operand.name, row, *span, damage=damage, damaged_bytes=len(bad)))
    return events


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
