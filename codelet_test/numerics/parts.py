"""The real and imaginary parts of complex values. Arithmetic can't join them: inf * 1j holds a NaN."""

import numpy as np

from codelet_test.numerics.formats import Array


def parts_of(values: Array) -> Array:
    """Returns a row for each value, with a column for each part. A real value has one."""
    return np.stack([values.real, values.imag], axis=1) if values.dtype.kind == "c" else values[:, None]


def joined(real: Array, imaginary: Array) -> Array:
    values = np.empty(len(real), np.result_type(real, np.complex64))
    values.real, values.imag = real, imaginary
    return values
