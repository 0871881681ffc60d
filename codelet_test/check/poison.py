"""What an output holds before a test, so that an element left untouched can't pass."""

from collections.abc import Sequence

import numpy as np

from codelet_test.numerics.formats import Array, Format, signalling_nan


def poison(fmt: Format, lengths: Sequence[int], expected: Array | None, swapped: bool = False) -> Array:
    """One of two patterns for each test, never the expected value; `swapped` gives the other everywhere.

    For floats one is a NaN and one is finite, since a kernel that reads its output may ignore either.
    """
    if fmt.kind == "struct":
        patterns = np.where((np.array(lengths) >> 1 & 1) == swapped, 0xA5, 0x5A).astype(np.uint8)
        return np.repeat(patterns, np.array(lengths) * fmt.size).view(fmt.dtype)
    if fmt.is_complex:
        parts = None if expected is None else expected.view(fmt.part.dtype)
        return _poison(fmt.part, np.array(lengths), 2, parts, swapped).view(fmt.dtype)
    return _poison(fmt, np.array(lengths), 1, expected, swapped)


def _poison(fmt: Format, lengths: Array, parts: int, expected: Array | None, swapped: bool) -> Array:
    finite = int.from_bytes(b"\x5a" * fmt.size)
    odd = signalling_nan(fmt, 0xA5) if fmt.has_infinity and fmt.size > 1 else int.from_bytes(b"\xa5" * fmt.size)
    counts = lengths * parts
    patterns = np.array([odd, finite], fmt.bits)[lengths >> 1 & 1]
    bits = np.full(counts.sum(), patterns[0]) if (patterns == patterns[0]).all() else np.repeat(patterns, counts)
    flip = fmt.bits.type(odd ^ finite)
    if expected is not None:
        bits[bits == expected.view(fmt.bits)] ^= flip
    return (bits ^ flip if swapped else bits).view(fmt.dtype)
