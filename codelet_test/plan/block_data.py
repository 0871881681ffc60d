"""Inputs for kernels that work on blocks: runs that share a scale, and structs that no call encodes."""

import numpy as np

from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import encode
from codelet_test.numerics.structs import Struct, bytes_of
from codelet_test.plan.draws import Draws, KeyedDraws

# A run is this many blocks long, so most blocks lie inside one, wherever a test starts.
_BLOCKS_IN_A_RUN = 3
# The largest codes of common formats. Where one is a block's peak, its scale is a power of two and halves are ties.
_PEAKS = (1, 3, 7, 8, 15, 16, 31, 32, 127, 127, 127, 128)


def block_runs(fmt: Format, block: int, draws: Draws) -> Array:
    """Floats. A quantiser's paths depend on a block as a whole, and independent values make most blocks alike."""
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
    """One for each position in the stream. Floats are moderate, and all other bits random."""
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
