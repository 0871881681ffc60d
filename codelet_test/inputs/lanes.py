"""Vectors for `--lanes`. One special lane often sends all of them down a slow path, so each has at most one."""

from collections.abc import Sequence

import numpy as np

from codelet_test.inputs.domain import Domain
from codelet_test.inputs.draws import Draws
from codelet_test.numerics.formats import Array
from codelet_test.numerics.parts import joined
from codelet_test.numerics.rounding import encode

# A vector's ordinary lanes all come from one of these ranges. No one range suits both asin and acosh.
_FLOAT_RANGES = np.array([(1 / 16, 1), (1, 10), (-10, 10)])
_INTEGER_RANGES = np.array([(1, 11), (1, 100), (-100, 100)])
_ORDINARY_VECTORS = 384
# Beyond this, a special value gets only some of the lanes.
_MOST_ELEMENTS = 2**21


def lane_vectors(domains: Sequence[Domain], specials: Sequence[Array], lanes: int, seed: int) -> list[Array]:
    """Returns for each input ordinary vectors, then each of `specials` in each lane of an ordinary vector."""
    count, kinds = len(specials[0]), len(_FLOAT_RANGES)
    # The combinations of several inputs are many, and take turns with the ranges.
    turns = min(lanes * kinds if len(domains) == 1 else lanes, max(_MOST_ELEMENTS // (count * lanes), 1))
    special, turn = np.divmod(np.arange(count * turns), turns)
    places = (_ORDINARY_VECTORS + np.arange(count * turns)) * lanes + (special + turn) % lanes
    ranges = np.repeat(np.append(np.arange(_ORDINARY_VECTORS), special + turn) % kinds, lanes)
    draws = Draws(len(ranges), seed, lanes)
    inputs = [_ordinary(domain, ranges, draws) for domain in domains]
    for values, each in zip(inputs, specials, strict=True):
        values[places] = each[special]
    return inputs


def _ordinary(domain: Domain, ranges: Array, draws: Draws) -> Array:
    fmt = domain.format.part
    low, high = np.clip(_FLOAT_RANGES if fmt.is_float else _INTEGER_RANGES, fmt.lowest, fmt.highest + 1.0)[ranges].T

    def drawn() -> Array:
        numbers = low + (high - low) * draws.fractions()
        if fmt.is_float:
            return encode(fmt, np.clip(numbers, fmt.lowest, fmt.highest))
        return np.floor(numbers).astype(fmt.dtype)

    return domain.confine(joined(drawn(), drawn()) if domain.format.is_complex else drawn(), draws.fractions())
