"""Numbers a format's values in order, so that ranges of them can be counted, walked and sampled.

Zero is 0 and each next value is one more; a float's -0 is -1, and its NaNs lie beyond the infinities.
"""

import numpy as np

from codelet_test.numerics.formats import Array, Format

_FLOAT_MANTISSA, _FLOAT_BIAS, _FLOAT_INFINITY = 23, 127, 0x7F800000


def all_ordinals(fmt: Format) -> range:
    if not fmt.is_float:
        shift = 2**63 if fmt.highest >= 2**63 else 0
        return range(int(fmt.lowest) - shift, int(fmt.highest) + 1 - shift)
    codes = 2 ** (fmt.exponent_bits + fmt.mantissa_bits)
    return range(-codes if fmt.is_signed else 0, codes)


def ordinals_of(fmt: Format, stored: Array) -> Array:
    if not fmt.is_float:
        return (stored ^ np.uint64(2**63) if fmt.highest >= 2**63 else stored).astype(np.int64)
    bits, sign = stored.view(fmt.bits), _sign_bit(fmt)
    codes = bits & ~sign
    if fmt.is_padded:
        with np.errstate(all="ignore"):
            scaled = np.ldexp(codes.view(np.float32), fmt.bias - _FLOAT_BIAS).view(np.uint32)
        special = codes - np.uint32(_FLOAT_INFINITY - _infinity(fmt))
        codes = np.where(codes >= _FLOAT_INFINITY, special, scaled) >> (_FLOAT_MANTISSA - fmt.mantissa_bits)
    codes = codes.astype(np.int64)
    return np.where(bits & sign, ~codes, codes)


def values_at(fmt: Format, ordinals: Array) -> Array:
    if not fmt.is_float:
        stored = ordinals.astype(fmt.dtype)
        return stored ^ np.uint64(2**63) if fmt.highest >= 2**63 else stored
    is_negative = ordinals < 0
    codes = np.where(is_negative, ~ordinals, ordinals).astype(fmt.bits)
    bits = _stored_bits(fmt, codes)
    return np.where(is_negative, bits | _sign_bit(fmt), bits).view(fmt.dtype)


def values_in(fmt: Format, ordinals: range) -> Array:
    """Returns what `values_at` does, several times faster for a run of floats of one sign."""
    start, stop = ordinals.start, ordinals.stop
    if not fmt.is_float or start < 0 < stop:
        return values_at(fmt, np.arange(stop - start) + start)
    if start >= 0:
        return _stored_bits(fmt, np.arange(start, stop, dtype=fmt.bits)).view(fmt.dtype)
    bits = _stored_bits(fmt, np.arange(~start, ~stop, -1, dtype=f"i{fmt.size}").view(fmt.bits))
    bits |= _sign_bit(fmt)
    return bits.view(fmt.dtype)


def _sign_bit(fmt: Format) -> np.unsignedinteger:
    return fmt.bits.type(fmt.is_signed << (8 * fmt.size - 1))


def _infinity(fmt: Format) -> int:
    """Returns a padded format's exponent field, all ones, in a float's place for it."""
    return (2**fmt.exponent_bits - 1) << _FLOAT_MANTISSA


def _stored_bits(fmt: Format, codes: Array) -> Array:
    if not fmt.is_padded:
        return codes
    bits = codes << (_FLOAT_MANTISSA - fmt.mantissa_bits)
    with np.errstate(all="ignore"):
        scaled = np.ldexp(bits.view(np.float32), _FLOAT_BIAS - fmt.bias).view(np.uint32)
    return np.where(bits >= _infinity(fmt), bits | _FLOAT_INFINITY, scaled)
