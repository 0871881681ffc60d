"""Chooses the tests of a scan: about one in six of a kernel's default sweep, and all that its code calls for."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from codelet_test.diagnosis.probe import EVERY_EDGE
from codelet_test.engine.running import groups
from codelet_test.model.case import Arrays, Case, Layout
from codelet_test.model.recent_arrays import RecentArrays
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Subject
from codelet_test.plan.guided import guided_cases
from codelet_test.plan.placements import LARGE_SIZES
from codelet_test.plan.sweep import sweep

# Of the tests at a size that has had one, every so-manieth is taken. They are prime, to fall in with no cycle.
_EVERY, _EVERY_OF_MEDIUM = 7, 23
# So many edge values are each taken as the last element of a test. Pairs of them are too many.
_MOST_EDGES = 200
# Past the first, a size gets about one test; past the second, only a few sizes do.
_SMALL, _LARGE, _LARGEST = 300, 2**13 + 1, 2**17
_MOST_AT_ONCE = 500
_MOST_KEPT = 64

_samples: dict[object, list[list[Case]]] = {}
_drawn = RecentArrays[Arrays](lambda inputs: inputs)


def sample(subject: Subject, settings: Settings) -> list[list[Case]]:
    """Returns the tests in the groups that are run together. Kernels that are alike share the work of choosing."""
    spec = subject.spec
    key = (
        None if spec.operation.is_unnamed else spec.operation.name,
        *(spec.signature, spec.contents, spec.contract, spec.length_limit, spec.boundaries, spec.defined_for),
        *(subject.kernel.traits, settings.seed, settings.thorough, settings.strict, settings.is_emulated),
    )
    if key not in _samples:
        if len(_samples) == _MOST_KEPT:
            del _samples[next(iter(_samples))]
        _samples[key] = list(_groups(subject, settings))
    shared = _samples[key]
    swept = {case.dims for group in shared for case in group}
    return [*shared, *_grouped(subject, guided_cases(subject, settings, swept))]


def inputs_of(subject: Subject, group: Sequence[Case], seed: int) -> Arrays | None:
    """Returns the group's data, which the variants of a twin share. A test that has retries must draw its own."""
    spec = subject.spec
    if any(subject.data.retries(spec, subject.kernel.traits, case) for case in group if case.data_start is None):
        return None
    key = (
        *(spec.operation.name, spec.values, spec.contract, spec.boundaries, spec.orders_bounds, seed, tuple(group)),
        *(spec.tolerance.rounding, spec.tolerance.saturate, spec.tolerance.flush_subnormals),
    )
    return _drawn.get(key, lambda: subject.data.draw(spec, Layout(group), seed))


def _groups(subject: Subject, settings: Settings) -> Iterator[list[Case]]:
    """A test with values of every kind goes first and alone, so that the rest run under the limits that it shows."""
    spec, cases = subject.spec, list(sweep(subject, settings))
    if landmarks := subject.data.landmarks(spec, settings.seed):
        length = min(max(landmarks.length, EVERY_EDGE), _LARGEST // 2, spec.longest_row)
        yield [subject.case_for_size(length)._replace(data_start=0)]
    has_one_size = spec.signature.is_shaped and not spec.signature.variables
    if not (settings.thorough or has_one_size):
        takes_every_edge = bool(landmarks and len(landmarks.edges) <= _MOST_EDGES)
        cases = list(filter(_Sieve(takes_every_edge).takes, cases))
    yield from _grouped(subject, cases)


def _grouped(subject: Subject, cases: list[Case]) -> Iterator[list[Case]]:
    for start in range(0, len(cases), _MOST_AT_ONCE):
        chunk = cases[start : start + _MOST_AT_ONCE]
        yield from (chunk[part] for part in groups([subject.kernel.footprint(subject.spec, case) for case in chunk]))


@dataclass
class _Sieve:
    """It takes each size but the large ones once. Placements and kinds of data take turns beside them."""

    takes_every_edge: bool
    _sizes: set[object] = field(default_factory=set)
    _turns: Counter[str] = field(default_factory=Counter)

    def takes(self, case: Case) -> bool:
        is_new, elements = case.dims not in self._sizes, case.elements
        self._sizes.add(case.dims)
        if case.calls > 1 or case.input_values:
            return True
        if (elements if len(case.size.numbers) == 1 else case.work // 8) > _LARGE:
            # A 16-bit counter wraps in the last of the large sizes.
            is_last = is_new and elements == LARGE_SIZES[-1]
            return is_last or (elements <= _LARGEST and self._is_turn("large", _EVERY))
        if is_new or (self.takes_every_edge and case.data_start is not None):
            return True
        return self._is_turn("small", _EVERY) if elements <= _SMALL else self._is_turn("medium", _EVERY_OF_MEDIUM)

    def _is_turn(self, series: str, every: int) -> bool:
        self._turns[series] += 1
        return self._turns[series] % every == 0
