"""`--flush-subnormals`: the ways in which a kernel may read its subnormal inputs as zero.

Every reference gives what it expects for each of them as `Expected.flushed`, and `engine/compare.py` tries those.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, product

import numpy as np

from codelet_test.model.case import Arrays
from codelet_test.model.signature import Operand
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.parts import joined
from codelet_test.numerics.rounding import decode, encode


def flushed_readings(formats: Sequence[Format], inputs: Sequence[Array]) -> Iterator[Sequence[Array]]:
    """Yields the stored inputs with the subnormals of one or more of them flushed, in every combination."""
    return islice(product(*map(_readings, formats, inputs)), 1, None)


def flushed_arrays(operands: Sequence[Operand], arrays: Arrays) -> Iterator[Arrays]:
    """Yields the same readings for inputs that are held by name."""
    names = [operand.name for operand in operands]
    for reading in flushed_readings([operand.format for operand in operands], [arrays[name] for name in names]):
        yield dict(zip(names, reading, strict=True))


def _readings(fmt: Format, stored: Array) -> list[Array]:
    """The first is the input as it is. Hardware keeps the sign of what it flushes, and code often does not."""
    if fmt.is_complex:
        pairs = product(_readings(fmt.part, stored.real), _readings(fmt.part, stored.imag))
        return [joined(*pair) for pair in pairs]
    if not fmt.is_float:
        return [stored]
    with np.errstate(all="ignore"):
        numbers = decode(fmt, stored)
        is_subnormal = (np.abs(numbers) < fmt.smallest_normal) & (numbers != 0)
    if not is_subnormal.any():
        return [stored]
    zeros = np.copysign(0, numbers), np.zeros(1)
    return [stored, *(np.where(is_subnormal, encode(fmt, zero), stored) for zero in zeros)]
