"""The functions of integers that are too long for their rows. Each is exact modulo 2**64; storing a result wraps it."""

from collections.abc import Callable

import numpy as np

from codelet_test.numerics.formats import Array


def wide(x: Array) -> Array:
    """Returns them sign-extended to 64 bits, as unsigned, where NumPy's arithmetic wraps by definition."""
    return x.astype(np.uint64)


def widely(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *numbers: function(*map(wide, numbers))


def own_bits(x: Array) -> Array:
    return x.view(f"u{x.itemsize}").astype(np.uint64)


def _with_sign(size: Array, is_negative: Array) -> Array:
    return np.where(is_negative, ~size + 1, size)


def magnitude(x: Array) -> Array:
    return _with_sign(wide(x), x < 0)


def each_bit(x: Array) -> Array:
    """Returns each value shifted right by every count below its width."""
    return own_bits(x)[:, np.newaxis] >> np.arange(8 * x.itemsize, dtype=np.uint64)


def signum(x: Array) -> Array:
    return np.where(x > 0, 1, np.where(x < 0, -1, 0))


def root(x: Array) -> Array:
    found = np.zeros(len(x), np.uint64)
    for bit in reversed(range(4 * x.itemsize)):
        trial = found | (1 << bit)
        found = np.where(trial * trial <= wide(x), trial, found)
    return found


def power(x: Array, y: Array) -> Array:
    result, square = np.ones(len(x), np.uint64), wide(x)
    for bit in range(int(y.max(initial=0)).bit_length()):
        result = np.where(wide(y) >> bit & 1, result * square, result)
        square = square * square
    return np.where(y < 0, 0, result)


def shift_right_keeping_sign(x: Array, y: Array) -> Array:
    return np.where(x < 0, ~(~wide(x) >> wide(y)), wide(x) >> wide(y))


def quotient(x: Array, y: Array) -> Array:
    return _with_sign(magnitude(x) // magnitude(y), (x < 0) != (y < 0))


def remainder(x: Array, y: Array) -> Array:
    return _with_sign(magnitude(x) % magnitude(y), x < 0)


def floored_remainder(x: Array, y: Array) -> Array:
    rest = magnitude(x) % magnitude(y)
    return _with_sign(np.where((rest != 0) & ((x < 0) != (y < 0)), magnitude(y) - rest, rest), y < 0)


def select(x: Array, y: Array, condition: Array) -> Array:
    return np.where(condition != 0, x, y)


def clamp(x: Array, low: Array, high: Array) -> Array:
    """It serves floats too: a NaN passes through, and a bound that is one does nothing."""
    raised = np.where(x < low, low, x)
    return np.where(raised > high, high, raised)
