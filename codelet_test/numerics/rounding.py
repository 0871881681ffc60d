"""Between stored values and the numbers that they stand for, rounding once, to nearest and ties to even."""

import math
from functools import cache

import numpy as np

from codelet_test.numerics.formats import Array, Format

_EXPONENT_FIELD = np.uint64(0x7FF << 52)


def decode(fmt: Format, stored: Array) -> Array:
    """Floats as float64, which holds every format exactly; complex numbers as complex128; integers as they are."""
    if not fmt.part.is_float:
        return stored
    if fmt.size <= 2:
        return _value_of_code(fmt).take(stored.view(fmt.bits))
    with np.errstate(invalid="ignore"):
        return stored.astype(np.complex128 if fmt.is_complex else np.float64)


def encode(fmt: Format, numbers: Array) -> Array:
    """Returns stored values for float64 or integer `numbers`. An integer format truncates floats and wraps integers."""
    with np.errstate(all="ignore"):
        if fmt.kind == "bool":
            return (numbers != 0).view(np.uint8)
        if not fmt.is_float or _is_numpy_float(fmt):
            return numbers.astype(fmt.dtype)
        rounded = round_to(fmt, numbers if numbers.dtype.kind == "f" else rounded_to_odd(numbers))
        return rounded.astype(fmt.dtype) if fmt.dtype.kind == "f" else _code_of_value(fmt, rounded)


def converted(source: Format, target: Format, stored: Array) -> Array:
    return stored if source == target else encode(target, decode(source, stored))


def spacing(fmt: Format, numbers: Array) -> Array:
    """Returns one ULP at each float64 number: the gap between neighbouring values of `fmt` in the number's binade."""
    powers = (numbers.view(np.uint64) & _EXPONENT_FIELD).view(np.float64)
    powers.clip(fmt.smallest_normal, math.ldexp(1, fmt.max_exponent), out=powers)
    powers *= fmt.epsilon
    return powers


def round_to(fmt: Format, numbers: Array) -> Array:
    """Returns the nearest values of a float format, as float64. What it lacks, such as an overflow, gives NaN."""
    with np.errstate(all="ignore"):
        gap = spacing(fmt, numbers)
        rounded = np.rint(numbers / gap) * gap
        if not fmt.has_zero:
            # With no mantissa, the even neighbour of a tie is the one with the even exponent field.
            is_down = (numbers == 1.5 * gap) & ((np.frexp(gap)[1] - 1 + fmt.bias) % 2 == 0)
            rounded = np.where(is_down, gap, np.where(numbers == 0, np.nan, np.maximum(rounded, fmt.lowest)))
        beyond = np.copysign(np.inf, numbers) if fmt.has_infinity else np.nan
        rounded = np.where(np.abs(rounded) > fmt.highest, beyond, rounded)
        if not fmt.is_signed:
            rounded = np.where(numbers < 0, np.nan, rounded)
        return rounded if fmt.is_signed and fmt.specials != "fnuz" else rounded + 0.0


def _is_numpy_float(fmt: Format) -> bool:
    return fmt.dtype.kind == "f" and np.finfo(fmt.dtype).nmant == fmt.mantissa_bits


def rounded_to_odd(integers: Array) -> Array:
    """Integers as float64, with any bits that don't fit kept as one sticky bit, so the next rounding is right."""
    if integers.itemsize < 8:
        return integers.astype(np.float64)
    magnitude = np.abs(integers).view(np.uint64)
    sticky = (magnitude & ~np.uint64(0xFFF)) | ((magnitude & 0xFFF != 0).astype(np.uint64) << 11)
    sticky |= magnitude & 0x800
    return np.copysign(np.where(magnitude >> 53 == 0, magnitude, sticky).astype(np.float64), integers)


@cache
def _value_of_code(fmt: Format) -> Array:
    exponent, mantissa = np.divmod(np.arange(2 ** (fmt.exponent_bits + fmt.mantissa_bits)), 2**fmt.mantissa_bits)
    is_normal = exponent >= fmt.has_zero
    significand = np.where(is_normal, mantissa + 2**fmt.mantissa_bits, mantissa).astype(np.float64)
    positive = np.ldexp(significand, exponent + ~is_normal - fmt.bias + fmt.scale - fmt.mantissa_bits)
    special = positive > fmt.highest
    positive[special] = np.nan
    if fmt.has_infinity:
        positive[special.argmax()] = np.inf
    values = np.concatenate([positive, -positive]) if fmt.is_signed else positive
    if fmt.specials == "fnuz":
        values[len(positive)] = np.nan
    return values


def _code_of_value(fmt: Format, values: Array) -> Array:
    table = _value_of_code(fmt)
    sign_bit = 2 ** (fmt.exponent_bits + fmt.mantissa_bits)
    codes = np.searchsorted(table[:sign_bit], np.abs(values)) | np.signbit(values) * sign_bit
    nan = sign_bit if fmt.specials == "fnuz" else sign_bit - 1
    return np.where(np.isnan(values), nan, codes).astype(fmt.dtype)
