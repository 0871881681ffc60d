"""The distance of a computed value from the exact result, in units in the last place."""

import math

import numpy as np

from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import round_to, spacing


def ulp_error(fmt: Format, exact: Array, actual: Array) -> Array:
    """Infinite for a NaN or an infinity that was lost or invented, and for a zero of the wrong sign."""
    with np.errstate(all="ignore"):
        rounded = round_to(fmt, exact)
        # An infinity where the result just fails to overflow is one step past the largest value.
        top = math.ldexp(1, fmt.max_exponent)
        distance = np.where(
            np.isinf(actual),
            np.abs(np.copysign(top, actual) - exact + np.copysign(top, actual)),
            np.abs(actual - exact),
        )
        error = distance / spacing(fmt, exact)
        error[np.isnan(error) | ((actual == 0) & (rounded == 0) & ~identical(actual, rounded))] = np.inf
        error[~np.isfinite(rounded) & identical(actual, rounded)] = 0
        return error


def identical(first: Array, second: Array) -> Array:
    """Equal, with the same sign of zero; any NaN is as good as any other."""
    same = (first == second) & (np.signbit(first) == np.signbit(second))
    return same | (np.isnan(first) & np.isnan(second))
