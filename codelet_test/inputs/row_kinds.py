"""The kinds of data for a kernel with a `--signature`: one row of `KINDS` for each, and a method that draws it."""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np

from codelet_test.frozen import frozen
from codelet_test.inputs.domain import Domain, domain_of
from codelet_test.inputs.draws import KeyedDraws
from codelet_test.inputs.row_profile import EXPONENTIALS, Profile
from codelet_test.model.fault import Grade
from codelet_test.model.signature import Operand
from codelet_test.numerics.formats import FLOAT, Array, Format
from codelet_test.numerics.rounding import encode

_LARGEST_WHOLE = 9
# An exponential of this overflows a float, and one of its negative is zero.
_PEAK = 200
_SELECTIONS = ("max", "min", "argmax", "argmin", "all", "any")


@frozen
class Rows:
    """The elements of one input in some tests. Each array has a value for every element, or one for all."""

    profile: Profile
    operand: Operand
    domain: Domain
    draws: KeyedDraws
    rows: Array
    columns: Array
    lengths: Array
    phases: Array
    # The most elements that a result of the test depends on.
    terms: Array

    @cached_property
    def format(self) -> Format:
        return self.operand.format.part

    def stored(self, kind: "Kind") -> Array:
        """Returns the values of a kind. Only the largest input gets its special ones, unless it is about all."""
        fmt = self.format
        if self.profile.has_only_values and not kind.is_whole:
            numbers = self.lone_values()
        elif not self.operand.axes:
            numbers = self.special_scalars() if kind.has_special_scales else self.scalars(kind.is_whole)
        elif kind.is_about_all or self.operand is self.profile.arrays[0]:
            numbers = kind.draw(self)
        elif kind.walks and self.profile.is_logical:  # The special value then decides a comparison with this input.
            numbers = np.zeros(1)
        else:
            numbers = self.whole() if kind.is_whole else self.random()
        numbers = np.broadcast_to(numbers, self.columns.shape)
        if fmt.kind == "bool":
            return encode(fmt, numbers > 0)
        if numbers.dtype == fmt.dtype and fmt.is_integer:
            return numbers
        if fmt.lowest >= 0 or self.domain.low >= 0:
            numbers = np.abs(numbers)
        elif self.domain.high <= 0:
            numbers = -np.abs(numbers)
        clipped = np.clip(numbers, fmt.lowest, fmt.highest)
        if kind.is_whole and math.ceil(low := max(self.domain.low, -(2.0**62))) <= (
            high := min(self.domain.high, 2.0**62)
        ):
            # Where the domain has whole numbers, the sums stay exact.
            inside = np.clip(clipped, math.ceil(low), math.floor(high))
            clipped = np.where((inside != 0) | (clipped == 0), inside, clipped)
        return encode(fmt, np.where(np.isfinite(numbers), clipped, numbers) if fmt.is_float else clipped)

    @property
    def place(self) -> int:
        """Returns the input's place among the arrays."""
        return self.profile.arrays.index(self.operand)

    def signs(self) -> Array:
        return 1 - 2 * self.draws.below(2)

    def spot(self, shift: Array | int = 0) -> Array:
        """Returns the column that the phase is about."""
        return (np.where(self.phases == 1, 0, -np.maximum(self.phases, 1)) - shift) % self.lengths

    def is_spot(self) -> Array:
        """Returns where a row has its special value, which is elsewhere in each row."""
        return np.asarray(self.columns == self.spot(5 * self.rows))

    def small(self, largest: Array | int) -> Array:
        """Returns whole numbers up to this magnitude. None is zero, so that each shows in a sum."""
        if not self.draws.is_random:
            return np.asarray((self.columns + self.rows) % largest + 1)
        return np.asarray((1 + self.draws.fractions() * largest).astype(np.int64) * self.signs())

    def whole(self) -> Array:
        """A row that is too long for an exact sum has zeros, but for its ends and the places that the phase picks."""
        profile = self.profile
        counts = np.minimum(self.terms, profile.capacity)
        largest = min(_LARGEST_WHOLE, 2 ** (self.format.mantissa_bits + 1) if self.format.is_float else _LARGEST_WHOLE)
        # In a row that is nearly too long, only terms of like size stand out from each other's errors.
        most = 1 if profile.sums_exponentials else np.minimum(largest, 2 * profile.capacity // np.maximum(counts, 1))
        values = self.small(np.clip((2.0**profile.bits / counts) ** (1 / profile.degree), 1, most).astype(np.int64))
        if not profile.is_folded(self.operand) or self.lengths.max() <= profile.capacity:
            return values
        steps, from_end = -(-self.lengths // profile.capacity), self.lengths - 1 - self.columns
        counts_in = (from_end % steps == self.phases % steps) | (from_end == 0) | (self.columns == 0)
        return np.where(counts_in, values, -_PEAK if profile.sums_exponentials else 0)

    def random(self) -> Array:
        """Integers fill their type in even phases, and half of it in odd ones."""
        fmt = self.format
        if fmt.is_float:
            return np.asarray(np.ldexp(1 + self.draws.fractions(), self.draws.below(5) - 3) * self.signs())
        values = self.draws.wide(fmt)
        return np.where(self.phases % 2 == 1, values >> (4 * fmt.size), values) if fmt.is_integer else values

    def scalars(self, is_whole: bool) -> Array:
        if is_whole or not self.format.is_float:
            return np.array([2, -2, 3, -3] if self.profile.precision > 11 else [2, -2, -1, 2])[self.draws.below(4)]
        return self.random()

    def lone_values(self) -> Array:
        """One integer in eight is 0, 1 or an end of its type."""
        if not self.format.is_integer:
            return self.random()
        edges = np.array([0, 1, self.format.lowest, self.format.highest], self.format.dtype)
        return np.where(self.draws.below(8) == 0, edges[self.draws.below(4)], self.random())

    def special_scalars(self) -> Array:
        """In the first phases, two scales have each pairing of 0 and 1."""
        place = [each for each in self.profile.spec.values.inputs if not each.axes].index(self.operand)
        return np.where(
            self.phases < 4, self.phases >> place % 2 & 1, np.array([0, 1, 1, 0, -1, 2])[self.draws.below(6)]
        )

    def few(self, values: Array) -> Array:
        """Returns zeros but for two columns, the same in every input. The error of their sum is then a few ULP."""
        if not self.profile.is_folded(self.operand):
            return values
        return np.where((self.columns == self.spot()) | (self.columns == self.spot(self.lengths // 2)), values, 0)

    def few_long(self) -> Array:
        """Their products take all the bits that a sum has, so that rounding one to a narrower type shows."""
        profile = self.profile
        if not profile.is_folded(self.operand):
            return self.small(2)
        bits = np.full(1, max((profile.bits - 1) // profile.degree, 1))
        if profile.degree == 2 and len(profile.arrays) > 1 and self.place < 2:
            bits = bits + bits // 2 * (self.phases % 3 - 1) * (1 - 2 * self.place)
        bits = np.clip(bits, 1, self.format.mantissa_bits + 1 if self.format.is_float else 8 * self.format.size - 1)
        return self.few(((np.ldexp(1 + self.draws.fractions(), bits - 1)).astype(np.int64) | 1) * self.signs())

    def power_of_two(self) -> Array:
        """The phases give a product each exponent with each sign. So one is a tie, whatever it is shifted by."""
        if not (self.format.is_integer and self.profile.is_folded(self.operand)):
            return self.small(2)
        exponents = (self.phases // 2 + self.place) // self.profile.degree % (8 * self.format.size - 1)
        signs = 1 - 2 * (self.phases % 2) if self.place == len(self.profile.arrays) - 1 else 1
        return np.where(self.columns == self.spot(), signs * 2.0**exponents, 0)

    def magnitudes(self) -> Array:
        return np.abs(self.random()) if self.format.is_float else np.abs(self.small(100))

    def peak(self, sign: int) -> Array:
        """Returns rows of one sign, with one far larger value of the other. Unsigned ones lie around 128."""
        if self.format.kind == "unsigned":
            return np.where(self.is_spot(), 128 + 127 * sign, 128 - sign * self.magnitudes())
        return np.where(self.is_spot(), sign * min(_PEAK, self.format.highest), -sign * self.magnitudes())

    def ties(self) -> Array:
        """The largest and the smallest value each come a few times or, in every third phase, all over the row."""
        share = np.where(self.phases % 3 == 0, 1 / 3, np.minimum(3 / self.lengths, 1 / 3))
        chance, middle = self.draws.fractions(), 6 if self.format.kind == "unsigned" else 0
        return middle + np.where(chance < share, 5, np.where(chance > 1 - share, -5, self.small(4)))

    def large(self, sign: int) -> Array:
        """Returns values past an exponential's range, far past it or, where nothing multiplies, at the type's end."""
        highest = self.format.highest
        ceiling = highest / 256 if self.profile.products else highest / 2
        sizes = np.minimum(
            [_PEAK, 1e4, 1e30 if self.profile.formula else 1e3, ceiling if self.profile.formula else 1e4], ceiling
        )
        size = sizes[self.phases % 4]
        values = sign * (size + np.maximum(size * min(self.format.epsilon * 256, 1 / 4), 1) * np.abs(self.random()))
        return np.where((self.phases % 8 == 3) & (not self.profile.products), sign * highest, values)

    def tiny(self) -> Array:
        """They are near a norm's epsilon, or so small that their squares or they themselves are about to underflow."""
        least = self.format.smallest_normal
        sizes = np.array([2.0**-10, 2.0**-14, math.sqrt(least), 8 * least] if self.profile.formula else [2.0**-10] * 4)
        return np.asarray(self.random() * np.maximum(sizes, 8 * least)[self.phases % 4])

    def equal(self) -> Array:
        firsts = KeyedDraws(self.place, self.phases * 7919 + self.rows, np.zeros(1, np.int64))
        return np.asarray(
            (1 + 2 * firsts.fractions()) * (1 - 2 * firsts.below(2)) * (1 if self.format.is_float else 30)
        )

    def large_mean(self) -> Array:
        """A variance from the mean of the squares loses all its bits. In odd phases a float holds the row's sum."""
        bits, signs = self.format.mantissa_bits, 1 - 2 * (self.rows % 2)
        mean = 2.0 ** ((bits + 1) // 2 - self.phases % 3)
        room = max(bits, FLOAT.mantissa_bits)
        whole_mean = 2.0 ** np.clip(room - np.ceil(np.log2(self.lengths)), 0, min(bits, (room + 1) // 2))
        return np.where(self.phases % 2 == 1, signs * whole_mean + self.small(1), signs * mean + self.random() / 2)

    def minus_infinity_first(self) -> Array:
        """The first value, the first half, all but the last, or a random half, as an attention mask leaves them."""
        stops = np.choose(self.phases % 4, [1, self.lengths // 2, self.lengths, 1])
        is_masked = (self.columns < stops) | ((self.phases % 4 == 3) & (self.draws.below(2) == 0))
        return np.where(is_masked & (self.columns < self.lengths - 1), -np.inf, self.random())

    def one(self, value: float) -> Array:
        """One input has it, in every other row."""
        is_chosen = self.phases // 2 % len(self.profile.arrays) == self.place
        return np.where(is_chosen & self.is_spot() & (self.rows % 2 == 0), value, self.random())

    def zero_times_infinity(self) -> Array:
        special = np.where((self.phases + self.place) % 2 == 0, 0, np.inf)
        return np.where((self.columns == self.spot()) & (self.rows % 2 == 0) & (self.place < 2), special, self.random())

    def extremes(self) -> Array:
        """The first phases have each pairing of whole rows of the lowest and the highest value; later ones mix them."""
        if not self.format.is_integer:
            return self.whole()
        ends = np.array([self.domain.low, self.domain.high], self.format.dtype)
        phases = self.phases % 8
        return np.asarray(ends[np.where(phases < 4, phases >> self.place % 2 & 1, self.draws.below(3) // 2)])

    def near_one(self) -> Array:
        """Each factor changes a product, and no product overflows."""
        if self.format.kind == "unsigned":
            return 3 + 2 * self.draws.below(3)
        is_doubled = self.draws.fractions() * self.lengths < 6
        return np.where(self.is_spot(), 3, np.where(is_doubled, 2, -1))

    def stale_nans(self) -> Array:
        """What is updated holds NaN, as a matrix may that was never set because beta is 0."""
        return np.full(1, np.nan) if self.profile.is_updated(self.operand) and self.format.is_float else self.whole()

    def any_magnitude(self) -> Array:
        if not self.format.is_float:
            return self.random()
        exponents = self.format.min_exponent + self.draws.below(self.format.max_exponent - self.format.min_exponent)
        return np.asarray(np.ldexp(1 + self.draws.fractions(), exponents) * self.signs())


@frozen(eq=False)
class Kind:
    # As it follows "rows with".
    text: str
    draw: Callable[[Rows], Array]
    suits: Callable[[Profile], object] = lambda _: True
    grade: Grade = Grade.GROSS_ON_MODERATE
    # The field of `Contract` or `Tolerance` that rules it out, if one does.
    flag: str = ""
    is_whole: bool = False
    has_special_scales: bool = False
    # Whether every array gets it, and not only the largest.
    is_about_all: bool = False
    # Whether a sweep gives it to many sizes; to every long one; and whether one size gets it at every place.
    is_for_every_size: bool = False
    is_for_long_rows: bool = False
    walks: bool = False


def _has_floats(profile: Profile) -> bool:
    """Blocks are left out, since their scales have a narrow range."""
    return profile.arrays[0].format.part.is_float and not profile.spec.encoded


def _has_specials(profile: Profile) -> bool:
    """Returns whether the first input may hold what is not finite. A reference's integer for that is undefined."""
    first, values = profile.arrays[0], profile.spec.values
    has_result = profile.formula or all(each.format.is_float for each in values.outputs)
    if not (has_result and _has_floats(profile) and first.format.has_infinity):
        return False
    return domain_of(profile.spec, values.inputs.index(first)).low == -math.inf


def _has_nans(profile: Profile) -> bool:
    """What a NaN does is a convention, which a reference need not share."""
    return bool(profile.formula) and _has_specials(profile)


def _scales_its_output(profile: Profile) -> bool:
    return profile.has_scalars and _has_specials(profile) and any(map(profile.is_updated, profile.arrays))


def _requantises(profile: Profile) -> bool:
    formats = (profile.arrays[0].format, profile.spec.values.outputs[0].format)
    return all(each.is_integer for each in formats) and profile.has_fold("sum", "mean")


def _selects(profile: Profile) -> bool:
    return profile.has_fold(*_SELECTIONS, *EXPONENTIALS) or not (profile.formula and profile.formula.is_polynomial)


_EXTREME, _SPECIAL = Grade.GROSS_ON_EXTREME, Grade.GROSS_ON_SPECIAL
# A kind's place is a part of `--data-start`, so new ones go last.
KINDS = (
    ORDINARY := Kind("small whole numbers", Rows.whole, is_whole=True, is_about_all=True),
    RANDOM := Kind("random values", Rows.random, is_about_all=True, is_for_every_size=True),
    Kind("one large value", lambda rows: rows.peak(1), _selects, is_for_every_size=True, is_for_long_rows=True,
         walks=True),
    Kind("one very negative value", lambda rows: rows.peak(-1), _selects, is_for_every_size=True, walks=True),
    Kind("a few long whole numbers", Rows.few_long, lambda profile: profile.has_fold("sum", "mean", "cumsum"),
         is_whole=True, is_about_all=True, is_for_every_size=True, is_for_long_rows=True, walks=True),
    Kind("a few random values among zeros", lambda rows: rows.few(rows.random()), is_about_all=True),
    Kind("ties", Rows.ties, lambda profile: profile.has_fold(*_SELECTIONS), is_whole=True, is_for_every_size=True),
    Kind("only negative values", lambda rows: -rows.magnitudes()),
    Kind("only positive values", Rows.magnitudes, is_about_all=True),
    Kind("hugely negative values", lambda rows: rows.large(-1), _has_floats, _EXTREME),
    Kind("huge values", lambda rows: rows.large(1), _has_floats, _EXTREME),
    Kind("tiny values", Rows.tiny, _has_floats, _EXTREME),
    Kind("subnormals", lambda rows: rows.random() * rows.format.smallest_normal / 4,
         lambda profile: profile.formula and _has_floats(profile), _SPECIAL, "flush_subnormals"),
    Kind("equal values", Rows.equal),
    Kind("a large mean", Rows.large_mean, _has_floats),
    Kind("only zeros", lambda rows: np.where(rows.phases % 2 == 1, -0.0, 0.0)),
    Kind("-inf first", Rows.minus_infinity_first, _has_specials, _SPECIAL, "finite_only"),
    Kind("only -inf", lambda rows: np.where(rows.rows % 2 == 0, -np.inf, rows.random()), _has_nans, _SPECIAL,
         "finite_only"),
    Kind("a NaN", lambda rows: rows.one(np.nan) if rows.format.is_float else rows.whole(), _has_nans, _SPECIAL,
         "finite_only", is_about_all=True, walks=True),
    Kind("an infinity", lambda rows: rows.one(np.inf) if rows.format.is_float else rows.whole(), _has_nans, _SPECIAL,
         "finite_only", is_about_all=True),
    Kind("zero times infinity", lambda rows: rows.zero_times_infinity() if rows.format.is_float else rows.whole(),
         lambda profile: profile.arrays[1:] and profile.products and _has_nans(profile), _SPECIAL, "finite_only",
         is_about_all=True),
    Kind("the type's extremes", Rows.extremes, lambda profile: any(each.format.is_integer for each in profile.arrays),
         _EXTREME, is_about_all=True, is_for_every_size=True, is_for_long_rows=True),
    Kind("a scale of 0 or 1", Rows.whole, lambda profile: profile.has_scalars, is_whole=True, is_about_all=True,
         has_special_scales=True, is_for_every_size=True),
    Kind("values near 1", Rows.near_one, lambda profile: profile.has_fold("prod"), is_whole=True, is_about_all=True,
         is_for_every_size=True),
    Kind("values of every magnitude", Rows.any_magnitude,
         lambda profile: not profile.folded and profile.products <= 1 and _has_floats(profile), _EXTREME,
         is_about_all=True),
    Kind("a scale of 0 or 1 and NaN in the output", Rows.stale_nans, _scales_its_output, _SPECIAL, "finite_only",
         is_whole=True, is_about_all=True, has_special_scales=True),
    Kind("one value among zeros", lambda rows: np.where(rows.is_spot(), rows.small(4), 0),
         lambda profile: profile.is_logical, is_for_every_size=True, walks=True),
    Kind("one zero", lambda rows: np.where(rows.is_spot(), 0, rows.magnitudes()), lambda profile: profile.is_logical,
         is_for_every_size=True, walks=True),
    Kind("a power of two among zeros", Rows.power_of_two, _requantises, is_whole=True, is_about_all=True,
         is_for_every_size=True, walks=True),
)  # fmt: skip


@lru_cache(256)
def kinds_for(profile: Profile) -> list[Kind]:
    """Returns those that suit the kernel, the ordinary one first. Structs are random, whatever the kind."""
    has_numbers = profile.arrays and profile.arrays[0].format.kind != "struct"
    return [kind for kind in KINDS if kind.suits(profile)] if has_numbers else [ORDINARY, RANDOM]
