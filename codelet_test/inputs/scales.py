"""The values of a scale. One meets a whole test, so most are ordinary: a zero or a NaN would hide every other fault."""

from collections.abc import Sequence

import numpy as np

from codelet_test.inputs.draws import Draws
from codelet_test.numerics.formats import HALF, Array, Format
from codelet_test.numerics.rounding import decode, encode, round_to
from codelet_test.operations.table import Operation

# Further than the uniform runs of the scales reach.
SEARCHED = 4096


def is_scale(operation: Operation, index: int) -> bool:
    """Of an input. The value of a fill is none: it is drawn as any other input is."""
    return bool(operation.formulas) and index >= 2


def draw_scales(fmt: Format, draws: Draws) -> Array:
    """Of 16: 11 ordinary, 1 from the whole range, 4 special."""
    if fmt.is_float:
        numbers = np.ldexp(1 + draws.fractions(), draws.below(6) - 3) * (1 - 2 * draws.below(2))
        # A vertex with a float scale may take another path for one that a half holds.
        ordinary = encode(fmt, np.where(draws.below(4) == 0, round_to(HALF, numbers), numbers))
        magnitudes = np.array([0, 1, 2, fmt.smallest_subnormal, fmt.highest, np.inf, np.nan])
        special = encode(fmt, np.concatenate([magnitudes, -magnitudes]))
    else:
        ordinary = draws.moderate(fmt)
        ordinary = np.where(ordinary == 0, ordinary + 3, ordinary)
        special = np.array([0, 1, 2, -1 if fmt.lowest else 3, fmt.lowest, fmt.highest], fmt.dtype)
    kind = draws.below(16)
    return np.where(kind < 11, ordinary, np.where(kind == 11, draws.wide(fmt), special[draws.below(len(special))]))


def to_ordinary(formats: Sequence[Format], scales: Sequence[Array], positions: Sequence[int]) -> list[int]:
    """For each position in the stream, the steps to the next at which no scale is special; 0 if none is near."""
    is_ordinary = np.ones(len(scales[0]), bool)
    for fmt, values in zip(formats, scales, strict=True):
        size = np.abs(decode(fmt, values))
        is_ordinary &= (size >= 1 / 8) & (size <= 8) & (size != 1) if fmt.is_float else size > 1
    return [int(is_ordinary[position : position + SEARCHED].argmax()) for position in positions]
