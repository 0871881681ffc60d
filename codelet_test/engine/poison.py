"""What an output holds before a test, so that an element left untouched can't pass."""

from collections.abc import Sequence

import numpy as np

from codelet_test.numerics.formats import Array, Format, signalling_nan

# A longer row of one pattern is a view of one value.
_LONGEST_STORED = 2**20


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
    flip = fmt.bits.type(odd ^ finite)
    is_long = parts == 1 and len(lengths) == 1 and lengths[0] > _LONGEST_STORED
    if is_long and (expected is None or patterns[0] not in expected.view(fmt.bits)):
        return np.broadcast_to((patterns ^ flip if swapped else patterns).view(fmt.dtype), lengths)
    bits = np.repeat(patterns, counts)
    if expected is not None:
        bits[bits == expected.view(fmt.bits)] ^= flip
    return (bits ^ flip if swapped else bits).view(fmt.dtype)
