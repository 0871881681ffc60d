"""How the built-in vertices move values between their stored type and the type in which they compute."""

import numpy as np

from codelet_test.authoring import Row
from codelet_test.codelets.arithmetic import ON_FLOATS, ON_INTEGERS, Arithmetic
from codelet_test.numerics.formats import Array, Format


def widened(values: Array, fmt: Format) -> Array:
    """Floats in float32, where rounding a second time is harmless."""
    if not fmt.is_float or fmt.size >= 4:
        return values
    wide = values.astype(np.float32)
    return np.ldexp(wide, fmt.scale) if fmt.scale else wide


def narrowed(values: Array, fmt: Format, row: Row) -> Array:
    if fmt.scale:
        values = np.ldexp(values.astype(np.float32), -fmt.scale)
    return values.astype(row.dtype)


def arithmetic_of(operation: str, source: Format) -> Arithmetic:
    if operation == "CAST":
        return lambda x: x
    return (ON_FLOATS if source.is_float else ON_INTEGERS)[operation]
