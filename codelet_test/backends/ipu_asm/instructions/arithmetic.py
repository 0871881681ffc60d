"""What the meanings of floating-point instructions call: IEEE 754 results where Python would raise."""

import math
from collections.abc import Callable

# By rounding mode: to even, up, down, toward zero, and halves away from zero.
_TO_INTEGER: tuple[Callable[[float], int], ...] = (
    round, math.ceil, math.floor, math.trunc, lambda x: math.trunc(x + math.copysign(0.5, x)),
)  # fmt: skip


def larger(x: float, y: float) -> float:
    return x if x >= y or y != y else y


def smaller(x: float, y: float) -> float:
    return x if x <= y or y != y else y


def clamped(x: float, low: float, high: float) -> float:
    x = low if x < low else x
    return high if x > high else x


def quotient(x: float, y: float) -> float:
    return x / y if y else x * math.copysign(math.inf, y)


def root(x: float) -> float:
    return math.nan if x < 0 else math.sqrt(x)


def power(function: Callable[[float], float], x: float) -> float:
    """A finite x gives a finite result, so that an overflow can be told from an infinity that was passed on."""
    return function(700 if 700 < x < math.inf else x)


def logarithm(function: Callable[[float], float], x: float) -> float:
    return function(x) if x > 0 else -math.inf if x == 0 else math.nan


def integral(x: float, mode: int) -> float:
    return math.copysign(_TO_INTEGER[mode](x), x) if math.isfinite(x) else x


def saturated(x: float, low: int, high: int, mode: int) -> int:
    return 0 if x != x else _TO_INTEGER[mode](min(max(x, low), high))


def to_half_precision(x: float, mode: int) -> float:
    """Rounds to the digits of a half. The result may lie past its range."""
    spacing = 2.0 ** max(math.frexp(x)[1] - 11, -24)
    return integral(x / spacing, mode) * spacing


def is_exact_as_float(number: int) -> bool:
    return (math.frexp(number)[0] * 2**24).is_integer()


def class_of(value: int, bits: int) -> int:
    """Returns 1 for a signalling NaN, 2 for a quiet one, and 3 to 8 for -inf, negative, -0, +0, positive and +inf."""
    infinity, quiet = (0x7C00, 0x200) if bits == 16 else (0x7F800000, 0x400000)
    is_negative, size = divmod(value, 1 << bits - 1)
    if size > infinity:
        return 2 if size & quiet else 1
    rank = (size > 0) + (size == infinity)
    return 5 - rank if is_negative else 6 + rank
