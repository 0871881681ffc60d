"""Stored values as people read them."""

import math

import numpy as np

from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode


def decimals(fmt: Format, stored: Array) -> list[str]:
    """Each value in decimal, with enough digits to tell it from its neighbours."""
    if not fmt.is_float:
        return [str(value) for value in stored.tolist()]
    digits = math.ceil((fmt.mantissa_bits + 1) * math.log10(2)) + 1
    return [f"{value:.{digits}g}" for value in decode(fmt, stored).tolist()]


def decimal_and_hex(fmt: Format, stored: Array, index: int) -> str:
    """One value as `1.5 (0x3e00)`."""
    value = stored[index : index + 1]
    digits = 2 * fmt.size if fmt.is_float else 1
    return f"{decimals(fmt, value)[0]} (0x{int(np.asarray(value).view(fmt.bits)[0]):0{digits}x})"
