"""Tells when tests expect nothing but NaN, which a kernel can give without computing anything."""

from collections.abc import Iterable

import numpy as np

from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode


def all_nan(expected: Iterable[tuple[Format, Array]]) -> bool | None:
    """Whether every value is NaN. It is None if there is no value."""
    answer = None
    for fmt, values in expected:
        if not len(values):
            continue
        # The first few settle nearly every group.
        if not fmt.part.is_float or not all(np.isnan(decode(fmt, part)).all() for part in (values[:16], values)):
            return False
        answer = True
    return answer
