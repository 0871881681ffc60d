"""The operations whose results float64 can't hold, in multiple precision, by MPFR."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import gmpy2
import numpy as np

from codelet_test.numerics.formats import DOUBLE, Array
from codelet_test.numerics.ulp import Exact
from codelet_test.operations.operation import Operation, Rounded, Within

# The hardest known cases of rounding a double need about 160.
_CONTEXT = gmpy2.context(precision=256)
_TINY = DOUBLE.smallest_subnormal


def precise_function(operation: Operation) -> Callable[..., Any]:
    facts = operation.on_floats
    if not isinstance(facts, Rounded | Within):
        return facts.function  # That of a cast, which gives its argument.
    return getattr(gmpy2, facts.precise) if isinstance(facts.precise, str) else facts.precise


def precisely(operation: Operation, numbers: Sequence[Array]) -> Exact:
    """Returns the nearest doubles to the results, and how far off they are. No input may be a NaN."""
    function = precise_function(operation)
    # The two zeros are equal as keys, so the signs go along.
    signs = sum(np.signbit(values) * 2**index for index, values in enumerate(numbers))
    with _CONTEXT:
        keys = zip(np.asarray(signs).tolist(), *(values.tolist() for values in numbers), strict=True)
        pairs = np.array([_evaluate(function, key) for key in keys], np.float64).reshape(-1, 2)
    return Exact(pairs[:, 0], pairs[:, 1])


@lru_cache(2**18)
def _evaluate(function: Callable[..., Any], key: tuple[float, ...]) -> tuple[float, float]:
    return nearest_double(function(*map(gmpy2.mpfr, key[1:])))


def nearest_double(result: Any) -> tuple[float, float]:
    """Returns it, with how many of its ULP the result lies above it."""
    if result.rc and gmpy2.is_regular(result):
        # It may have been rounded onto a tie, as atan2(tiny, 2) is. A step back shows the side that it came from.
        result = gmpy2.next_below(result) if result.rc > 0 else gmpy2.next_above(result)
    nearest = float(result)
    if not math.isfinite(nearest) or nearest == result:
        return nearest, 0
    below = math.nextafter(nearest, 0) if abs(nearest) > abs(result) else nearest
    excess = (result - nearest) / math.ulp(below)
    # Even an excess too small for a double says on which side the result lies.
    return nearest, float(excess) or math.copysign(_TINY, gmpy2.sign(excess))
