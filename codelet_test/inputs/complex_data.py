"""Complex inputs: the edge values, and random ones."""

import math

import numpy as np

from codelet_test.inputs.draws import Draws
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.parts import joined
from codelet_test.numerics.rounding import decode, encode


def complex_edges(fmt: Format, arity: int) -> Array:
    """The more inputs, the fewer values, since every combination is tested."""
    part, inf, nan = fmt.part, math.inf, math.nan
    tiny, normal, top, above_one = part.smallest_subnormal, part.smallest_normal, part.highest, 1 + part.epsilon
    # Products of these just overflow or underflow.
    large, small = math.sqrt(top), math.sqrt(normal)
    if arity == 1:
        sizes = [0.0, tiny, normal, small / 64, small, 1, above_one, large / 2, large, top, inf]
        values = [*sizes, *(-size for size in sizes), nan]
        pairs = [(real, imaginary) for real in values for imaginary in values]
    else:
        pairs = [(0.0, 0.0), (1, 0), (0, 1), (1, -1), (tiny, -tiny), (top, top), (inf, 1), (1, nan)]
    if arity == 2:
        pairs += [(-0.0, -0.0), (0.0, -0.0), (-1, -0.0), (-0.0, -1), (1, 1), (3, -4), (normal, tiny), (-top, 1)]
        pairs += [(above_one, 1), (1, -above_one), (part.epsilon / 2, 1.5), (small, small), (small / 64, -small)]
        pairs += [(large, large), (large, -large / 2), (tiny, top), (0, -inf), (inf, inf), (nan, 0), (-inf, nan)]
    return encode(fmt, np.array([complex(*pair) for pair in pairs]))


def draw_complex(fmt: Format, draws: Draws, is_wide: Array, first: Array | None) -> Array:
    """Where `is_wide` holds, from the whole range. `first` is an earlier input of the same type."""
    part = fmt.part
    real, imaginary = (np.where(is_wide, draws.wide(part), draws.moderate(part)) for _ in range(2))
    # Parts of like size, where both matter and the rounding errors are largest.
    alike = encode(part, decode(part, real) * (2 * draws.fractions() - 1))
    choice = draws.below(4)
    values = joined(np.where(choice == 0, alike, real), np.choose(choice, [real, alike, imaginary, imaginary]))
    if first is None:
        return values
    # With these a difference, a sum, or one part of a product cancels.
    x, y = draws.near(part, first.real), draws.near(part, first.imag)
    partners = [joined(x, y), joined(-x, -y), joined(x, -y), joined(y, x)]
    return np.choose(np.minimum(draws.below(16), len(partners)), [*partners, values])
