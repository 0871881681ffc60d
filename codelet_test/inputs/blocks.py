"""Inputs for kernels that take several elements at once: a quantiser's blocks, structs, and vectors for `--lanes`."""

from collections.abc import Sequence

import numpy as np

from codelet_test.inputs.domain import Domain
from codelet_test.inputs.draws import Draws, KeyedDraws
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.parts import joined
from codelet_test.numerics.rounding import encode
from codelet_test.numerics.structs import Struct, bytes_of

# A run is this many blocks long, so most blocks lie inside one, wherever a test starts.
_BLOCKS_IN_A_RUN = 3
# The largest codes of common formats. Where one is a block's peak, its scale is a power of two and halves are ties.
_PEAKS = (1, 3, 7, 8, 15, 16, 31, 32, 127, 127, 127, 128)
# A round has one sample block of each kind. There are as many rounds as fit these limits.
SAMPLE_KINDS = 8
_MOST_ROUNDS, _MOST_SAMPLE_ELEMENTS = 16, 32_768
# Their largest values, where the domain is too wide to say what is usual.
_USUAL_REACH, _WIDEST_REACH = 128, 2**15
# A vector's ordinary lanes all come from one of these ranges. No one range suits both asin and acosh.
_FLOAT_RANGES = np.array([(1 / 16, 1), (1, 10), (-10, 10)])
_INTEGER_RANGES = np.array([(1, 11), (1, 100), (-100, 100)])
_ORDINARY_VECTORS = 384
# Beyond this, a special value gets only some of the lanes.
_MOST_LANE_ELEMENTS = 2**21


def sample_length(block: int) -> int:
    length = SAMPLE_KINDS * block
    return length * min(max(_MOST_SAMPLE_ELEMENTS // length, 1), _MOST_ROUNDS)


def sample_blocks(domain: Domain, block: int, mixed: Array, draws: Draws) -> Array:
    """Returns floats for a test of a few blocks. They fill the domain, so that an absolute limit hides no fault.

    `mixed` holds stored values with edge values among them.
    """
    index, place = np.divmod(np.arange(draws.count), block)
    turn, kind = np.divmod(index, SAMPLE_KINDS)
    unit, sign = 2 * draws.fractions() - 1, np.where(turn % 2, 1, -1)
    # From round to round, each place holds a peak and each tie has its turn.
    is_peak, counter = place == (2 * turn - np.where(kind == 0, 1, 0)) % block, turn * block + place
    sides = [side for side in (-domain.low, domain.high) if side > 0]
    reach = _USUAL_REACH if min(sides, default=np.inf) > _WIDEST_REACH else min(sides)

    def ties(peak: Array | int) -> Array:
        codes = np.where(is_peak, sign * peak, counter * 101 % (2 * peak) - peak + 0.5)
        return codes * 2.0 ** np.floor(np.log2(reach) - np.log2(peak))

    kinds = [
        ties(127),
        np.zeros(draws.count),  # The place of `mixed`.
        -reach * np.abs(unit),
        reach * np.where(is_peak, -1, unit / 256) * np.where(turn % 4 == 3, -1, 1),
        np.zeros(draws.count),
        ties(np.take((8, 7, 8, 16, 8, 15, 8, 32), turn % 8)),
        reach * np.abs(unit),
        reach * sign * (1 + np.abs(unit[index])) / 2,
    ]
    values = np.choose(kind, kinds)
    if len(sides) == 1:
        values = np.copysign(values, domain.low + domain.high)
    stored = np.where(kind == 1, mixed[counter % len(mixed)], encode(domain.format, values))
    return domain.confine(stored, draws.fractions())


def block_runs(fmt: Format, block: int, draws: Draws) -> Array:
    """Returns floats. A quantiser's paths depend on a whole block, and independent values make most blocks alike."""
    positions = np.arange(draws.count)
    run = positions // (_BLOCKS_IN_A_RUN * block)
    unit, kind = 2 * draws.fractions() - 1, draws.below(12)[run]
    sign, peak = np.where(draws.below(2), 1, -1)[run], np.take(_PEAKS, draws.below(len(_PEAKS)))[run]
    is_peak = positions % block == draws.below(block)[run]
    ties = np.where(is_peak, sign * peak, np.trunc(2 * peak * unit) / 2) / 2.0 ** np.ceil(np.log2(peak))
    kinds = [
        *(ties, ties, ties),
        np.zeros(draws.count),
        sign * np.abs(unit),
        np.where(is_peak, sign, unit / 1024),
        unit[run],
        unit[run] + unit / 64,
    ]
    values = np.choose(np.minimum(kind, len(kinds)), [*kinds, unit])
    # Mostly ordinary scales. The rest reach below those that a half can hold.
    exponents = np.where(draws.below(4), draws.below(12) - 4, draws.below(50) - 30)[run]
    return encode(fmt, np.clip(np.ldexp(values, exponents), fmt.lowest, fmt.highest))


def random_structs(fmt: Struct, positions: Array, seed: int) -> Array:
    """Returns a struct for each position in the stream. Floats are moderate, and all other bits random."""
    words = -(-fmt.size // 8)
    draws = KeyedDraws(seed, np.repeat(positions, words), np.tile(np.arange(words), len(positions)))
    raw = draws.bits().view(np.uint8).reshape(len(positions), 8 * words)[:, : fmt.size].copy()
    for field in fmt.fields:
        part = field.format.part
        if not part.is_integer and not field.bits:
            count = field.length * field.format.size // part.size
            indices = np.tile(np.arange(count), len(positions)) + words + field.offset
            values = KeyedDraws(seed, np.repeat(positions, count), indices).moderate(part)
            size = count * part.size
            raw[:, field.offset : field.offset + size] = bytes_of(values).reshape(len(positions), size)
    return raw.ravel().view(fmt.dtype)


def lane_vectors(domains: Sequence[Domain], specials: Sequence[Array], lanes: int, seed: int) -> list[Array]:
    """Returns for each input ordinary vectors, then each of `specials` in each lane of an ordinary vector.

    One special lane often sends all of them down a slow path, so each vector has at most one.
    """
    count, kinds = len(specials[0]), len(_FLOAT_RANGES)
    # The combinations of several inputs are many, and take turns with the ranges.
    turns = min(lanes * kinds if len(domains) == 1 else lanes, max(_MOST_LANE_ELEMENTS // (count * lanes), 1))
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
