"""The data source of kernels with a `--signature`. All of a test's data is of one kind, which `row_kinds.py` draws.

A test's `data_start` holds the kind and a phase. The phase says where a special value lies, and which elements of a
long sum count: phase 0 is about a row's last element, phase 1 about its first, and later ones walk back from the end.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from zlib import crc32

import numpy as np

from codelet_test.inputs.blocks import random_structs
from codelet_test.inputs.domain import domain_of
from codelet_test.inputs.draws import KeyedDraws, indices_within
from codelet_test.inputs.row_kinds import KINDS, ORDINARY, RANDOM, Kind, Rows, kinds_for
from codelet_test.inputs.row_profile import Profile, profile_of
from codelet_test.inputs.uniform import set_input_values
from codelet_test.model.case import Arrays, Case, Layout
from codelet_test.model.data import DataKind
from codelet_test.model.fault import Grade
from codelet_test.model.kernel import Traits
from codelet_test.model.limits import SMALL_SIZES, ceil_div
from codelet_test.model.settings import Settings
from codelet_test.model.shapes import affordable_count, gap_patterns, nearest_case, values_of
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array
from codelet_test.numerics.parts import joined
from codelet_test.numerics.structs import Struct

# Room for further kinds, so that a stored command keeps its meaning.
_KIND_SLOTS = 32
_PHASES = 997
_FEWEST_RETRIES, _MOST_RETRIES = 3, 600
_BUDGETS_FOR_EVERY_TERM = 16
# With no size to sweep, other data must give the variety.
_TESTS_OF_THE_ONLY_SIZE = 512


class ShapedRows:
    def draw(self, spec: Spec, layout: Layout, seed: int) -> Arrays:
        profile = profile_of(spec)
        starts = np.array([case.data_start or 0 for case in layout.cases])
        kinds = [_kind_of(profile, case) for case in layout.cases]
        terms = np.array([profile.terms(case) for case in layout.cases])
        inputs = {}
        for index, operand in enumerate(spec.values.inputs):
            lengths = layout.lengths(operand)
            if isinstance(operand.format, Struct):
                keys = np.repeat((starts << 6) + index, lengths) << 24
                inputs[operand.name] = random_structs(operand.format, keys + indices_within(lengths), seed)
                continue
            inputs[operand.name] = values = np.empty(lengths.sum(), operand.format.dtype)
            for kind in dict.fromkeys(kinds):
                is_chosen = np.array([each is kind for each in kinds]) & (lengths > 0)
                if is_chosen.any():
                    cases = [layout.cases[test] for test in np.flatnonzero(is_chosen).tolist()]
                    drawn = _drawn(spec, index, kind, cases, terms[is_chosen], seed)
                    values[np.repeat(is_chosen, lengths)] = drawn
        set_input_values(spec, layout, inputs)
        return inputs

    def typical(self, spec: Spec, layout: Layout, seed: int, evaluate: Callable[[Arrays], Array] | None) -> Arrays:
        return self.draw(spec, Layout([_on(case, RANDOM, 0) for case in layout.cases]), seed)

    def special_cases(
        self, spec: Spec, traits: Traits, settings: Settings, case_for_size: Callable[[int], Case]
    ) -> Iterator[list[Case]]:
        return iter(())

    def sweep_rounds(self, spec: Spec, traits: Traits, case: Case, is_first_placement: bool) -> Sequence[Case]:
        """Whole numbers show a lost term. At the first placement, other kinds take turns beside them."""
        profile, turn = profile_of(spec), _turn(case)
        rounds = [_on(case, ORDINARY, turn)]
        if is_first_placement and case.elements:
            telling = [kind for kind in kinds_for(profile) if kind.is_for_every_size]
            rounds += [_on(case, kind, turn) for kind in (telling[turn % len(telling)], *_in_turn(profile, turn))]
            if profile.terms(case) > SMALL_SIZES:
                rounds += [_on(case, kind, 0) for kind in telling if kind.is_for_long_rows]
        return rounds

    def retries(self, spec: Spec, traits: Traits, case: Case) -> Iterable[Case]:
        if case.data_start is not None or not case.elements:
            return ()
        count = min(max(affordable_count(traits, case), _FEWEST_RETRIES), _MOST_RETRIES)
        # A long row counts only in part in each test, so it takes many before each of its terms has counted.
        phases = ceil_div(profile_of(spec).terms(case), profile_of(spec).capacity)
        if phases > _BUDGETS_FOR_EVERY_TERM * affordable_count(traits, case):
            phases = min(phases, count // 2)
        sparse = (_on(case, ORDINARY, phase) for phase in range(1, phases))
        return chain(islice(_retries(spec, case), count), sparse)

    def grade(self, spec: Spec, case: Case) -> Grade:
        return _kind_of(profile_of(spec), case).grade

    def start_of(self, spec: Spec, case: Case, seed: int) -> int:
        return case.data_start or 0

    def moved(self, spec: Spec, case: Case, seed: int, failed: Case, position: int | None, at_end: bool) -> Case:
        if at_end:
            return _on(case, _kind_of(profile_of(spec), failed), 0)
        return case._replace(data_start=failed.data_start or 0)

    def landmarks(self, spec: Spec, seed: int) -> None:
        return None

    def kind_of(self, spec: Spec, case: Case) -> DataKind | None:
        kind = _kind_of(profile_of(spec), case)
        return None if kind is ORDINARY else DataKind(kind.text, kind.flag, kind is not RANDOM)

    def on_every_kind(self, spec: Spec, cases: Sequence[Case]) -> Iterator[Case]:
        kinds = kinds_for(profile_of(spec))
        for case in cases:
            # A few tests can each afford more phases.
            phases: Iterable[int] = (_turn(case),) if len(cases) > 4 else (0, 1, 2, 3, _turn(case))
            if not spec.signature.variables:
                phases = range(_TESTS_OF_THE_ONLY_SIZE // len(kinds))
            yield from (_on(case, kind, phase) for kind in kinds for phase in phases if case.elements)


def _on(case: Case, kind: Kind, phase: int) -> Case:
    return case._replace(data_start=phase * _KIND_SLOTS + KINDS.index(kind))


def _kind_of(profile: Profile, case: Case) -> Kind:
    index = (case.data_start or 0) % _KIND_SLOTS
    return KINDS[index] if index < len(KINDS) and KINDS[index] in kinds_for(profile) else ORDINARY


def _turn(case: Case) -> int:
    """Returns a phase that depends on the test alone. One in three is about an end of the row."""
    number = crc32(repr((case.dims, case.align, case.align_only, case.offsets)).encode())
    return number // 3 % (2 if number % 3 == 0 else _PHASES)


def _in_turn(profile: Profile, turn: int) -> Sequence[Kind]:
    others = [kind for kind in kinds_for(profile)[1:] if not kind.is_for_every_size]
    return [others[turn // 3 % len(others)]] if others and turn > 1 else []


def _retries(spec: Spec, case: Case) -> Iterator[Case]:
    """Yields the most telling first, since a large test can afford few."""
    signature, profile = spec.signature, profile_of(spec)
    values, fixed = values_of(signature, case), case.size.by_name
    patterns = islice(gap_patterns(signature), 2 * len(signature.strides) + 2)
    sizes = dict.fromkeys(nearest_case(spec, values, gaps, fixed) for gaps in patterns)
    gapped = [case.sized_as(each)._replace(data_start=0) for each in sizes if each and each.dims != case.dims]
    kinds = sorted(kinds_for(profile)[1:], key=lambda kind: not kind.is_for_every_size) if not case.input_values else []
    length = profile.terms(case)
    walks = (_on(case, kind, phase) for phase in range(4, min(length, SMALL_SIZES) + 1) for kind in kinds if kind.walks)
    firsts, later = ((_on(case, kind, phase) for phase in phases for kind in kinds) for phases in ((0,), (1, 2, 3)))
    return chain(gapped[:1], firsts, gapped[1:], later, walks)


def _drawn(spec: Spec, index: int, kind: Kind, cases: Sequence[Case], terms: Array, seed: int) -> Array:
    """Returns one input of tests that have one kind of data."""
    operand, profile = spec.values.inputs[index], profile_of(spec)
    along = profile.row_axes(operand)
    places = [_places(operand.shape(case.dims), along) for case in cases]
    counts = np.array([len(columns) for _, columns, _ in places])
    rows, columns = (np.concatenate([each[part] for each in places]) for part in (0, 1))
    starts = np.array([case.data_start or 0 for case in cases])
    keys = np.repeat(((starts << 6) + index) << 28, counts) + rows

    def each_element(values: Sequence[int] | Array) -> Array:
        return np.repeat(values, counts) if len(cases) > 1 else np.asarray(values)

    lengths = each_element([length for _, _, length in places])
    domain, parts = domain_of(spec, index), []
    for part in range(2 if operand.format.is_complex else 1):
        draws = KeyedDraws(seed, keys, 2 * columns + part)
        drawn = Rows(
            profile,
            operand,
            domain,
            draws,
            rows,
            columns,
            lengths,
            each_element(starts // _KIND_SLOTS),
            each_element(terms),
        )
        parts.append(drawn.stored(kind))
    stored = joined(*parts) if parts[1:] else parts[0]
    return stored if domain.holds(stored).all() else domain.confine(stored, draws.fractions())


def _places(shape: tuple[int, ...], along: tuple[bool, ...]) -> tuple[Array, Array, int]:
    """Returns each item's row, its column there, and the length of a row. A row runs along the marked axes."""
    return (_cached_places if math.prod(shape) <= 4096 else _cached_places.__wrapped__)(shape, along)


@lru_cache(2048)
def _cached_places(shape: tuple[int, ...], along: tuple[bool, ...]) -> tuple[Array, Array, int]:
    inside = [length if is_along else 1 for length, is_along in zip(shape, along, strict=True)]
    across = [1 if is_along else length for length, is_along in zip(shape, along, strict=True)]
    rows, columns = (
        np.broadcast_to(np.arange(math.prod(each)).reshape(each), shape).ravel() for each in (across, inside)
    )
    return rows, columns, math.prod(inside)
