"""The sizes of a kernel with a `--signature`: how they are written, and the sweep over several dimensions.

The product of all remainders of all dimensions is far too large. So each dimension takes every value while the others
take turns, and every pair of remainders comes once. See docs/shapes.md.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations, cycle, islice, product
from typing import Any

import numpy as np

from codelet_test.errors import UsageError, unknown_name
from codelet_test.model.case import Case, Size
from codelet_test.model.limits import SMALL_SIZES
from codelet_test.model.settings import Settings
from codelet_test.model.shapes import (
    Values,
    affordable,
    case_of,
    gap_patterns,
    gaps_of,
    legal_values,
    nearest_case,
    rules_of,
    values_of,
)
from codelet_test.model.signature import Signature
from codelet_test.model.spec import Spec
from codelet_test.model.subject import Subject
from codelet_test.plan.placements import LARGE_SIZES, MANY_CALLS, MEDIUM_SIZES, skews

# Each dimension of several takes all values below this: two of the widest vectors of halves, and a tail.
_SMALL = 71
_FEWEST_STEPS = 10
# What the other dimensions are meanwhile, as places among their legal values: none, or a whole tile and more.
_THIN, _WIDE = (1, 2, 3, 1, 5), (9, 17, 7, 19, 8, 13, 16)
# A prime, so that every pair of remainders by up to 16 can come once in its square of tests.
_LEVELS = 17
_ROUND = (32, 33, 48, 63, 64, 65, 96, 100, 128, 129)
_PAST_BLOCKS = (127, 128, 129, 193, 255, 256, 257, 321, 385, 512, 513, 777, 1024, 1025, 2049, 4099)
_BOTH_LARGE = ((261, 259), (131, 515))
_PAST_16_BITS = 70_001
# Rows of these lengths get every kind of data.
_ROW_LENGTHS = (*range(1, 20), 23, 31, 32, 33, 40, 47, 64, 67, 131, 1031)
_LONGEST, _LONGEST_WHEN_THOROUGH = 2**20 + 4157, 2**24 + 4157


class ShapedSizing:
    """The `Sizing` of a `--signature`."""

    def __init__(self, signature: Signature) -> None:
        self._signature = signature

    def case(self, size: Size, size2: Size | None = None, slices: int = 1) -> Case:
        return case_of(self._signature, fixed_by(self._signature, size))

    def near(self, spec: Spec, length: int) -> Case:
        rank = max(len(operand.axes) for operand in self._signature.operands)
        wanted = dict.fromkeys(self._signature.variables, round(length ** (1 / rank)))
        return nearest_case(spec, wanted) or case_of(self._signature, wanted)

    def lengths_in(self, size: Size) -> Sequence[int]:
        return size.numbers

    def further_cases(self, legal_length: Callable[[int], int]) -> Iterator[tuple[Case, bool]]:
        return iter(())

    def smaller_cases(self, case: Case, lengths: range, legal_length: Callable[[int], int]) -> Iterator[Case]:
        return iter(())

    def describe(self, case: Case) -> str:
        return f"[{case.size}]"

    def flags(self, case: Case) -> list[str]:
        return ["--size", str(case.size)]


def fixed_by(signature: Signature, size: Size) -> dict[str, int]:
    """Returns the values that a `--size` gives. One number is that of every dimension, and `RxC` is two in order."""
    names = signature.variables
    for name in size.names:
        if name not in names and name not in signature.strides:
            known = [*names, *signature.strides]
            raise unknown_name("dimension", name, known, f"The signature has {', '.join(known) or 'none to give'}.")
    if size.names:
        return size.by_name
    if len(size.numbers) not in (1, len(names)):
        example = ",".join(f"{name}=8" for name in names) or "8"
        raise UsageError(f"--size {size} does not say which dimension is which; write it as {example}", "--size")
    return dict(zip(names, cycle(size.numbers)))


def fixed_case(spec: Spec, fixed: Values) -> Case | None:
    """Returns the least test with these values, or None if they break a rule."""
    return nearest_case(spec, {}, fixed=fixed)


def why_left_out(spec: Spec, size: Size) -> str:
    signature, fixed = spec.signature, fixed_by(spec.signature, size)
    for rule in rules_of(spec):
        if fixed.keys() >= set(rule.names) and not rule(fixed):
            nearest = nearest_case(spec, fixed)
            return f"{size} does not have {rule.text}" + (
                f"; the nearest that fits is {nearest.size}" if nearest else ""
            )
    if any(name in signature.strides for name in fixed):
        return f"in {size} a stride is less than the length of what it steps over"
    return f"no size with {size} meets {' and '.join(rule.text for rule in rules_of(spec))}"


def shaped_sweep(
    subject: Subject, settings: Settings, aligns: tuple[int, ...], is_free: bool, fixed: Values
) -> list[Case]:
    """Returns the tests of every dimension that is not `fixed`, the smallest first. `is_free` allows any placement."""
    return _sweep(subject, settings.thorough, aligns, is_free, tuple(fixed.items()))


@lru_cache(16)
def _sweep(
    subject: Subject, is_thorough: bool, aligns: tuple[int, ...], is_free: bool, fixed: tuple[tuple[str, int], ...]
) -> list[Case]:
    sweep, cases = _Sweep(subject, aligns, is_free, dict(fixed)), dict[Case, None]()
    for series in sweep.lone_dimension() if len(sweep.names) <= 1 else sweep.several_dimensions():
        meant = [case for case in series if subject.kernel.is_meant_for(subject.spec, case)]
        cases |= dict.fromkeys(affordable(subject.kernel.traits, meant, 8 if is_thorough else 1))
    cases |= dict.fromkeys(sweep.long_runs(is_thorough))
    variables = len(subject.spec.signature.variables)
    return sorted(cases, key=lambda case: (case.work, case.elements, case.dims[:variables]))


class _Sweep:
    """Its two public generators yield series of tests, each of which is thinned if it would take too long."""

    def __init__(self, subject: Subject, aligns: tuple[int, ...], is_free: bool, fixed: Values) -> None:
        self._subject, self._spec, self._fixed, self._aligns = subject, subject.spec, fixed, aligns
        signature = subject.spec.signature
        self.names = [name for name in signature.variables if name not in fixed]
        self._ladders = {name: self._ladder(name, _SMALL if self.names[1:] else SMALL_SIZES) for name in self.names}
        self._gaps = gap_patterns(signature)
        self._placements = self._all_placements(is_free)

    def lone_dimension(self) -> Iterator[Iterable[Case]]:
        small = (
            self._sized({name: value} for name in self.names for value in self._ladders[name])
            if self.names
            else self._sized([{}])
        )
        large = self._sized({name: value} for name in self.names for value in sorted((*MEDIUM_SIZES, *LARGE_SIZES)))
        yield self._with_rounds(small)
        yield (each for case in small for each in self._placed(case, len(self._aligns) + 4))
        yield self._with_gaps(small, 2)
        yield self._subject.data.on_every_kind(self._spec, small)
        yield self._with_rounds(large)
        yield (*(each for case in large[::2] for each in self._placed(case, 1)), *self._with_gaps(large[::-4], 1))
        yield self._subject.data.on_every_kind(
            self._spec, self._sized({name: n} for name in self.names for n in (1031, 8209))
        )

    def several_dimensions(self) -> Iterator[Iterable[Case]]:
        for wanted in (
            self._corners(),
            self._each_value(),
            self._pairs_of_remainders(),
            self._past_blocks(),
            self._large_together(),
        ):
            cases = self._sized(wanted)
            yield self._with_rounds(cases)
            yield self._with_gaps(cases, 1) if self._spec.signature.strides else ()
            yield (each for case in cases for each in self._placed(case, 1))
        rows = self._sized(
            self._beside(name, length, (2, 3), turn) for name in self.names for turn, length in enumerate(_ROW_LENGTHS)
        )
        yield self._subject.data.on_every_kind(self._spec, rows)

    def long_runs(self, is_thorough: bool) -> Iterator[Case]:
        """Yields a test that is called again and again, and one that is long enough for paths with threads."""
        subject = self._subject
        if "calls" in subject.kernel.traits.supports:
            for case in self._sized([dict.fromkeys(self.names, 5 if self.names[1:] else 35)]):
                if case.work * MANY_CALLS <= 2**27:
                    yield case._replace(calls=MANY_CALLS, data_start=0)
        if "long rows" in subject.kernel.traits.supports and self.names:
            longest = _LONGEST_WHEN_THOROUGH if is_thorough else _LONGEST
            side = round(longest ** (1 / len(self.names)))
            for case in self._sized([dict.fromkeys(self.names, side)]):
                if case.work <= 4 * longest:
                    yield case._replace(data_start=0)

    def _corners(self) -> Iterator[Values]:
        """Yields every combination of 0, 1 and 2, and of a tile of 4 with each remainder, as far as there is room."""
        for places in ((0, 1, 2), (4, 5, 6, 7)):
            every = list(product(places, repeat=len(self.names)))
            yield from map(self._at, every[:: len(every) // 256 * 2 + 1])

    def _each_value(self) -> Iterator[Values]:
        for name in self.names:
            for turn, value in enumerate(self._ladders[name]):
                yield self._beside(name, value, _THIN, turn)
                yield self._beside(name, value, _WIDE if len(self.names) <= 3 else _THIN[::-1], turn)

    def _pairs_of_remainders(self) -> Iterator[Values]:
        """Yields an orthogonal array. With more than three dimensions, only three at a time are past a tile of 16."""
        for first, second in product(range(_LEVELS), repeat=2):
            levels = [second, *((first + second * step) % _LEVELS for step in range(len(self.names) - 1))]
            wide = {(first + step) % len(levels) for step in range(3)}
            yield self._at([16 + level if at in wide else 1 + level % 4 for at, level in enumerate(levels)])

    def _past_blocks(self) -> Iterator[Values]:
        for name in self.names:
            for turn, value in enumerate(_PAST_BLOCKS):
                yield self._beside(name, value, _WIDE if turn % 2 and len(self.names) <= 3 else _THIN[1:], turn)
            yield self._beside(name, _PAST_16_BITS, (1,), 0)

    def _large_together(self) -> Iterator[Values]:
        for value in _ROUND:
            yield dict.fromkeys(self.names, min(value, round(2 ** (21.1 / len(self.names)))))
        for (first, second), values in product(combinations(self.names, 2), _BOTH_LARGE):
            yield {**self._at([2] * len(self.names)), first: values[0], second: values[1]}

    def _at(self, places: Sequence[int]) -> Values:
        """Returns the legal values at these places, counted round and round. Only place 0 is an empty dimension."""
        values = {}
        for name, place in zip(self.names, places, strict=True):
            filled = [value for value in self._ladders[name] if value] or [0]
            values[name] = filled[(place - 1) % len(filled)] if place else 0
        return values

    def _beside(self, name: str, value: int, places: Sequence[int], turn: int) -> Values:
        """Returns one value of a dimension, while the others take turns among these places."""
        others = [places[(turn + at * (1 + turn // len(places))) % len(places)] for at in range(len(self.names))]
        return {**self._at(others), name: value}

    def _ladder(self, name: str, reach: int) -> list[int]:
        """Returns a variable's small legal values: all within `reach` of the least, and a few in any case."""
        least = fixed_case(self._spec, self._fixed)
        start = values_of(self._spec.signature, least)[name] if least else 0
        values = legal_values(self._spec, name, np.union1d(np.arange(reach), np.arange(start, start + 2**14)))
        return list(values[(values < values[:1] + reach) | (np.arange(len(values)) < _FEWEST_STEPS)].tolist()) or [0]

    def _sized(self, wanted: Iterable[Values]) -> list[Case]:
        cases = (nearest_case(self._spec, values, fixed=self._fixed) for values in wanted)
        return [case._replace(align=self._aligns[0]) for case in dict.fromkeys(cases) if case]

    def _with_rounds(self, cases: Iterable[Case]) -> Iterator[Case]:
        return (each for case in cases for each in self._rounds(case, is_first=True))

    def _rounds(self, case: Case, is_first: bool) -> Sequence[Case]:
        return self._subject.data.sweep_rounds(self._spec, self._subject.kernel.traits, case, is_first)

    def _with_gaps(self, cases: Iterable[Case], each: int) -> Iterator[Case]:
        signature = self._spec.signature
        for case in cases:
            for gaps in islice(self._gaps, each):
                gapped = nearest_case(self._spec, values_of(signature, case), gaps, self._fixed)
                if gapped and gaps_of(signature, gapped):
                    yield from self._rounds(case.sized_as(gapped), is_first=False)

    def _placed(self, case: Case, each: int) -> Iterator[Case]:
        for fields in islice(self._placements, each):
            yield from self._rounds(case._replace(**fields), is_first=False)

    def _all_placements(self, is_free: bool) -> Iterator[dict[str, Any]]:
        """Yields without end each alignment, then two with one operand misaligned, and then three skewed ones."""
        full = self._spec.signature.full
        loose = [operand for operand in full if is_free and len(full) > 1 and operand.alignment in self._aligns]
        skewed = skews(full) if loose and "skews" in self._subject.kernel.traits.supports else iter(())
        alone = cycle(loose)
        while loose or self._aligns[1:]:
            yield from ({"align": align} for align in self._aligns[1:])
            yield from ({"align": operand.alignment, "align_only": operand.name} for operand in islice(alone, 2))
            yield from ({"offsets": offsets} for offsets in islice(skewed, 3))
