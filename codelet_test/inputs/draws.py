"""Random values of a format, the same on every machine and with every version of NumPy."""

import numpy as np

from codelet_test.numerics.formats import HALF, Array, Format
from codelet_test.numerics.parts import joined
from codelet_test.numerics.rounding import decode, encode, round_to, spacing


class Draws:
    """This is SplitMix64 over a counter. NumPy's generators cost start-up time, and don't promise a stable stream."""

    def __init__(self, count: int, *key: int) -> None:
        self.count = count
        self._state = 0
        for part in key:
            self._state = int(_mixed(np.array([(self._state + part + 1) % 2**64], np.uint64))[0])

    def bits(self) -> Array:
        counter = np.arange(self.count, dtype=np.uint64) + np.uint64(self._state)
        self._state = (self._state + self.count) % 2**64
        return _mixed(counter)

    def fractions(self) -> Array:
        return (self.bits() >> 11) * 2.0**-53

    def below(self, bound: int) -> Array:
        return (self.fractions() * bound).astype(np.int64)

    def moderate(self, fmt: Format) -> Array:
        """Returns values like those that a kernel usually gets: floats from 1/64 to 1024, integers of any length."""
        if fmt.is_float:
            return self._floats(fmt, max(-6, fmt.min_exponent), min(9, fmt.max_exponent))
        values = self.wide(fmt)
        return values if fmt.kind == "bool" else values >> self.below(8 * fmt.size).astype(fmt.dtype)

    def wide(self, fmt: Format) -> Array:
        """Returns values from the whole range: for floats, every exponent is as likely as any other."""
        if fmt.is_float:
            return self._floats(fmt, fmt.min_exponent - fmt.mantissa_bits, fmt.max_exponent)
        return (self.bits() & 1 if fmt.kind == "bool" else self.bits()).astype(fmt.dtype)

    def ties(self, fmt: Format, target: Format) -> Array:
        """Returns values of `fmt` halfway between two of `target`, or one step from there."""
        if target.is_float:
            lower = round_to(target, decode(fmt, self.wide(fmt)).astype(np.float64))
            halfway = lower + spacing(target, lower) / 2
        else:
            halfway = np.floor(decode(fmt, self.moderate(fmt))) + 0.5
        return self.near(fmt, encode(fmt, np.clip(np.nan_to_num(halfway), fmt.lowest, fmt.highest * 0.999)))

    def near(self, fmt: Format, stored: Array) -> Array:
        """Returns the same values, or their neighbours."""
        steps = (self.below(4) % 3).astype(np.float64)
        steps[steps == 2] = -1
        if fmt.is_integer:
            return stored + steps.astype(np.int64).astype(fmt.dtype)
        if not fmt.is_float:
            return stored
        numbers = decode(fmt, stored)
        return encode(fmt, np.clip(numbers + steps * spacing(fmt, numbers), fmt.lowest, fmt.highest))

    def _floats(self, fmt: Format, low: int, high: int) -> Array:
        low = min(low, high)
        bits = self.bits()
        significands = ((bits & ~np.uint64(0x7FF << 52)) | np.uint64(0x3FF << 52)).view(np.float64)
        numbers = np.ldexp(significands, low + self.below(high - low + 1))
        return encode(fmt, np.clip(numbers, fmt.lowest, fmt.highest))


class KeyedDraws(Draws):
    """Each value depends on its own key and index alone, whatever is drawn beside it."""

    def __init__(self, seed: int, keys: Array, indices: Array) -> None:
        super().__init__(len(keys), seed)
        self.is_random = seed != 0
        self._counters = _mixed(keys.astype(np.uint64) + np.uint64(self._state)) + (indices.astype(np.uint64) << 8)

    def bits(self) -> Array:
        self._counters += 1
        return _mixed(self._counters)


def draw_complex(fmt: Format, draws: Draws, is_wide: Array, first: Array | None) -> Array:
    """Returns values that are from the whole range where `is_wide` holds. `first` is an earlier input of this type."""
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


def draw_scales(fmt: Format, draws: Draws) -> Array:
    """Returns scales, of which 11 in 16 are ordinary, 1 is from the whole range and 4 are special.

    One scale meets a whole test, so a zero or a NaN would hide every other fault.
    """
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


def indices_within(lengths: Array) -> Array:
    """Returns 0, 1, 2 and so on, for each length in turn."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _mixed(counter: Array) -> Array:
    bits = counter * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)
