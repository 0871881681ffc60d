"""The distance of a computed value from the exact result, in units in the last place."""

import math
from typing import NamedTuple

import numpy as np

from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.parts import parts_of
from codelet_test.numerics.rounding import decode, round_to, spacing


class Exact(NamedTuple):
    """Exact results. Floats are float64 values that round to the output format as the true results do."""

    values: Array
    # For a double output, where float64 has no bits to spare: how many ULP the true result lies above the value.
    excess: Array | None = None

    def spacing(self, fmt: Format) -> Array:
        if self.excess is None:
            return spacing(fmt, self.values)
        # A result that was rounded up to a power of two belongs to the binade below.
        return spacing(fmt, np.where(self.excess * np.sign(self.values) < 0, np.nextafter(self.values, 0), self.values))


def ulp_error(fmt: Format, exact: Exact, actual: Array) -> Array:
    """It is infinite for a NaN or an infinity that was lost or invented, and for a zero of the wrong sign.

    `actual` may be of any float type. Call it with NumPy's warnings off.
    """
    if _are_one_right_special(fmt, exact.values, actual):
        return np.zeros(len(actual))
    error = actual.astype(np.float64)  # Quicker than a subtraction of mixed types.
    error -= exact.values
    if gap := _common_spacing(fmt, exact):
        error *= 1 / gap
    else:
        error /= exact.spacing(fmt)
    if exact.excess is not None:
        error -= exact.excess
    np.abs(error, out=error)
    # Only a result that rounds to zero has a sign of zero to get wrong.
    if error.max(initial=0) < np.inf and (gap or np.count_nonzero(actual == 0) == 0):
        return error
    odd = np.flatnonzero(~(error < np.inf) | ((actual == 0) & (np.signbit(actual) != np.signbit(exact.values))))
    gaps = Exact(*(part if part is None else part[odd] for part in exact)).spacing(fmt)  # type: ignore[arg-type]
    error[odd] = _special_error(fmt, exact.values[odd], actual[odd], gaps, error[odd])
    return error


def integer_error(fmt: Format, expected: Array, actual: Array) -> Array:
    """Returns the distance between stored integers, which may be more than their type holds."""
    return (np.maximum(actual, expected) - np.minimum(actual, expected)).view(fmt.bits).astype(np.float64)


def _are_one_right_special(fmt: Format, exact: Array, actual: Array) -> bool:
    """Most of a sweep over all floats can lie outside a function's domain, or far past overflow."""
    if not len(actual) or math.isfinite(first := float(actual[0])):
        return False
    if math.isnan(first):
        return bool(np.isnan(actual).all() and np.isnan(exact).all())
    least = exact.min() if first > 0 else -exact.max()
    return bool(fmt.has_infinity and least >= 2 * fmt.highest and (actual == first).all())


def _common_spacing(fmt: Format, exact: Exact) -> float | None:
    """In an exhaustive sweep most runs of results lie in one normal binade, and so are spared a division each."""
    values = exact.values
    if fmt.size == 8 or len(values) < 4096 or math.frexp(values[0])[1] != math.frexp(values[-1])[1]:
        return None
    low, high = float(values.min()), float(values.max())
    exponent = math.frexp(low)[1]
    is_normal = fmt.smallest_normal <= abs(low) < math.ldexp(2, fmt.max_exponent)
    if is_normal and 0 < low * high < math.inf and math.frexp(high)[1] == exponent:
        return math.ldexp(fmt.epsilon, exponent - 1)
    return None


def _special_error(fmt: Format, exact: Array, actual: Array, gap: Array, error: Array) -> Array:
    if identical(actual, exact).all():
        return np.where(actual == 0, error, 0)
    rounded = round_to(fmt, exact)
    is_right = identical(actual, rounded)
    # An infinity where the result just fails to overflow is one step past the largest value.
    half_top = np.copysign(math.ldexp(1, fmt.max_exponent), actual, dtype=np.float64)
    error = np.where(np.isinf(actual) & fmt.has_infinity, np.abs(half_top - exact + half_top) / gap, error)
    error[np.isnan(error) | ((actual == 0) & (rounded == 0) & ~is_right)] = np.inf
    error[is_right & ~np.isfinite(rounded)] = 0
    return error


def identical(first: Array, second: Array) -> Array:
    """Returns where they are equal, with the same sign of zero; any NaN is as good as any other."""
    if first.dtype.kind == "c":
        return identical(first.real, second.real) & identical(first.imag, second.imag)
    same = (first == second) & (np.signbit(first) == np.signbit(second))
    return same | (np.isnan(first) & np.isnan(second))


def is_equal(fmt: Format, expected: Array, actual: Array) -> Array:
    """Returns where stored values are identical but for the sign of a zero, in either part of a complex one."""
    with np.errstate(all="ignore"):
        first, second = (parts_of(decode(fmt, values)) for values in (expected, actual))
        return ((first == second) | ((first != first) & (second != second))).all(axis=1)


def is_within(fmt: Format, expected: Array, actual: Array, distance: float, share: float = 0) -> Array:
    """Returns where values are within `distance`, or `share` of the expected magnitude. No NaN or infinity is."""
    if not fmt.part.is_float:
        gaps = (np.maximum(actual, expected) - np.minimum(actual, expected)).view(fmt.bits)
        return (gaps <= int(distance)) | (gaps <= share * np.abs(expected.astype(np.float64)))
    with np.errstate(all="ignore"):
        wanted = decode(fmt, expected)
        gaps = np.abs(decode(fmt, actual) - wanted)
        return np.isfinite(gaps) & (gaps <= np.maximum(distance, share * np.abs(wanted)))
