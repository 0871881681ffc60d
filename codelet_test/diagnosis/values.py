"""Which values cause a fault, and the flags of a kernel's contract that would allow them.

For a mismatch, one trial gathers many wrong values. Their inputs are looked at first, and then how far off they are.
For any other fault, such as a hang on infinity, the one input that sets it off is sought.
"""

import math
from bisect import bisect_left
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from codelet_test.diagnosis.findings import Pattern, SuggestedFlags
from codelet_test.diagnosis.probe import EVERY_EDGE, LARGE, Probe
from codelet_test.diagnosis.suggested_flags import spec_with_flags
from codelet_test.engine.compare import passes
from codelet_test.engine.judge import Trial
from codelet_test.frozen import frozen
from codelet_test.model.case import Arrays, Case
from codelet_test.model.data import Landmarks
from codelet_test.model.limits import SMALL_SIZES, ceil_div
from codelet_test.model.reference import Expected
from codelet_test.model.result import Result
from codelet_test.model.signature import Operand
from codelet_test.numerics.conversion import ROUNDINGS
from codelet_test.numerics.formats import Array
from codelet_test.numerics.parts import parts_of
from codelet_test.numerics.rounding import decode
from codelet_test.numerics.text import decimal_and_hex
from codelet_test.numerics.ulp import is_equal

# So many elements hold every kind of block, several times over.
_EVERY_BLOCK = 30_000
_MOST_WINDOWS = 1200
_LONGEST_WINDOW = 256
_FARTHEST_SUGGESTED = 4
_FEWEST_ALIKE = 4
_MOST_KINDS_NAMED = 3
_FILLERS = 4


class _Trait(NamedTuple):
    """A kind of input, the wrong values that are of that kind, and the switch of a contract that rules it out."""

    text: str
    holds: Array
    flag: str = ""


@frozen
class _Wrong:
    """A trial's wrong values in one field of one output."""

    probe: Probe
    trial: Trial
    expected: Expected
    at: Array
    actual: Array

    @cached_property
    def errors(self) -> Array:
        return self.expected.errors(self.at, self.actual)

    @cached_property
    def is_sign_of_zero(self) -> Array:
        return is_equal(self.expected.field.format, self.expected.stored[self.at], self.actual)

    @cached_property
    def inputs(self) -> list[Array]:
        return [decode(fmt, values) for fmt, values in self.expected.inputs_at(self.at)]

    @cached_property
    def right(self) -> Array:
        """Returns the positions of the values that were written and are right."""
        expected, trial = self.expected, self.trial
        starts = trial.layout.starts(expected.operand)
        unwritten = [starts[test] + each.positions for test, found in trial.found.unwritten.items() for each in found]
        return np.delete(np.arange(starts[-1]), np.concatenate([self.at, *unwritten]))

    @cached_property
    def is_right_elsewhere(self) -> Array:
        """Returns which of them have the same inputs as a value that is right."""
        columns = [np.ascontiguousarray(values) for _, values in self.expected.inputs_at(slice(None))]
        rows = np.hstack([values.view(np.uint8).reshape(len(values), -1) for values in columns])
        keys = np.unique(rows.view(f"V{rows.shape[1]}").ravel(), return_inverse=True)[1]
        return np.isin(keys[self.at], keys[self.right])

    def pass_under(self, flags: SuggestedFlags) -> Array:
        """Returns which of them would pass under another tolerance."""
        probe, trial = self.probe, self.trial
        other = probe.subject.reference.expect(
            spec_with_flags(probe.spec, flags), trial.layout, trial.inputs, probe.settings
        )
        return passes(other.outputs[trial.expectation.outputs.index(self.expected)], self.at, self.actual)


def value_patterns(smallest: Result, probe: Probe) -> Iterator[Pattern]:
    """Yields what a mismatch's wrong values have in common."""
    if not probe.landmarks or (smallest.case.elements > LARGE and not probe.spec.contents):
        return
    wrong = _wrong_values(list(filter(probe.fits, _boundary_cases(smallest, probe, probe.landmarks))), probe)
    if wrong and probe.spec.contents:
        yield from _block_patterns(wrong)
    elif wrong and wrong[0].inputs and (pattern := _element_pattern(wrong[0])):
        yield pattern


def kind_patterns(smallest: Result, probe: Probe) -> Iterator[Pattern]:
    """Yields the kinds of data that show a fault, if each test is of one kind and ordinary data shows none."""
    case, spec, data = smallest.case, probe.spec, probe.subject.data
    if not data.kind_of(spec, case) or case.elements > LARGE:
        return
    sizes = (case, probe.resized(case, SMALL_SIZES // 2 - 1))
    results = probe.screen(data.on_every_kind(spec, sizes))
    found = dict.fromkeys(data.kind_of(spec, each.case) for each in (smallest, *results) if probe.fault_in(each))
    if None in found:
        return
    kinds = list(filter(None, found))
    flags = _switches(kind.flag for kind in kinds) if all(kind.flag for kind in kinds) else {}
    telling = [kind for kind in kinds if kind.is_telling] or kinds
    rows = "rows" if len(kinds) <= _MOST_KINDS_NAMED and telling == kinds else "special rows, such as those"
    *others, last = (kind.text for kind in telling[:_MOST_KINDS_NAMED])
    listed = f"{', '.join(others)} or {last}" if others else last
    yield Pattern(f"only for {rows} with {listed}", flags)


def _boundary_cases(smallest: Result, probe: Probe, landmarks: Landmarks) -> list[Case]:
    """Returns the test, a large one, and the test with every edge value in the failing one's place."""
    case, fault = smallest.case, probe.fault_in(smallest)
    if probe.spec.contents:
        return [case, probe.starting_at(probe.resized(case, max(_EVERY_BLOCK, landmarks.length)), 0)]
    assert fault and fault.element is not None
    cases, edges = [case, probe.resized(case, EVERY_EDGE)], landmarks.edges[:_MOST_WINDOWS]
    if case.elements <= _LONGEST_WINDOW:
        # One step on from an edge value lies a moderate one, so those get their turn too.
        positions = [*edges, *(edge + 1 for edge in edges[::8])]
        cases += [probe.starting_at(case, position - fault.element) for position in positions]
    return cases


def _wrong_values(cases: list[Case], probe: Probe) -> list[_Wrong]:
    trial, wrong = probe.trial(cases, probe.draw(*cases)), []
    for expected in trial.expectation.outputs:
        if own := [each for each in trial.found.mismatches if each.expected is expected]:
            at, actual = np.concatenate([each.at for each in own]), np.concatenate([each.actual for each in own])
            wrong.append(_Wrong(probe, trial, expected, at, actual))
    return wrong


def _switches(names: Iterable[str]) -> SuggestedFlags:
    return dict.fromkeys(names, True)


def _element_pattern(wrong: _Wrong) -> Pattern | None:
    """Returns the pattern of values that each have inputs of their own."""
    traits = _traits(wrong)
    # Whether a NaN or an infinity is handled in some places only.
    is_uneven = any((trait.holds & wrong.is_right_elsewhere).any() for trait in traits if trait.flag == "finite_only")
    for count in (1, 2, 3):
        for chosen in combinations(traits, count):
            if np.any([trait.holds for trait in chosen], axis=0).all():
                flags = _switches(trait.flag for trait in chosen) if all(trait.flag for trait in chosen) else {}
                text = f"only for {' and for '.join(trait.text for trait in chosen)}"
                return Pattern(text, flags, is_a_bug=is_uneven and "finite_only" in flags)
    if wrong.expected.field.format.is_integer and (pattern := _integer_pattern(wrong)):
        return pattern
    special, is_ordinary = [], np.ones(len(wrong.at), bool)
    for trait in traits:
        if trait.flag and (trait.holds & is_ordinary).any():
            special.append(trait.flag)
            is_ordinary &= ~trait.holds
    aside = ", special values aside" if special else ""
    if near := _distance_pattern([wrong], is_ordinary) if wrong.expected.field.format.part.is_float else None:
        return Pattern(near.text + aside, near.flags | _switches(special), is_a_bug=is_uneven)
    if outside := _range_pattern(wrong, is_ordinary):
        flags = outside.flags | _switches(flag for flag in special if flag != "finite_only")
        return Pattern(outside.text + aside, flags, is_a_bug=outside.is_a_bug)
    return None


def _traits(wrong: _Wrong) -> list[_Trait]:
    formats = [fmt for fmt, _ in wrong.expected.inputs_at(wrong.at[:1])]
    source, target, numbers = formats[0].part, wrong.expected.field.format, wrong.inputs
    traits = []
    with np.errstate(all="ignore"):
        if source.is_float:
            parts = np.hstack([parts_of(x) for x in numbers])
            is_tiny = ((parts != 0) & (np.abs(parts) < source.smallest_normal)).any(axis=1)
            is_flushed = wrong.pass_under({"flush_subnormals": True}) & (is_tiny | ~wrong.is_sign_of_zero)
            traits += [
                _Trait("NaN inputs", np.any([np.isnan(x) for x in numbers], axis=0), "finite_only"),
                _Trait("infinite inputs", np.any([np.isinf(x) for x in numbers], axis=0), "finite_only"),
                _Trait("subnormals, which it treats as zero", is_flushed, "flush_subnormals"),
            ]
        if target.part.is_float:
            traits.append(_Trait("the sign of a zero", wrong.is_sign_of_zero, "no_signed_zeros"))
        if not any(fmt.is_complex for fmt in (*formats, target)):
            # Ties are found in float64, which can't tell one from its neighbours among 64-bit integers.
            text = "ties or values beside one" if source.is_integer and source.size == 8 else "ties"
            traits.append(_Trait(text, wrong.expected.is_tie(wrong.at)))
    return traits


def _integer_pattern(wrong: _Wrong) -> Pattern | None:
    """Returns another rounding or clamping that gives these integers, or else how they differ from the right ones."""
    spec, helpers = wrong.probe.spec, wrong.probe.subject.helpers
    if len(spec.values.outputs) > 1:
        return None
    if not (helpers or spec.operation.is_scaled or spec.data_type.is_complex):
        clampings: list[SuggestedFlags] = [{}] if spec.tolerance.saturate else [{}, {"saturate": True}]
        roundings = [{}, *({"rounding": name} for name in ROUNDINGS if name != spec.tolerance.rounding)]
        for clamping, rounding in product(clampings, roundings):
            if (flags := rounding | clamping) and wrong.pass_under(flags).all():
                habits = {
                    "rounding": f"rounds {flags.get('rounding')}",
                    "saturate": "clamps results that are out of range",
                }
                return Pattern(f"it {' and '.join(habits[name] for name in flags)}", flags)
    if near := _distance_pattern([wrong]):
        return near
    fmt = wrong.expected.field.format
    if (spec.tolerance.saturate or helpers) and np.isin(
        wrong.expected.stored[wrong.at], (fmt.lowest, fmt.highest)
    ).all():
        return Pattern("only for results at an end of the output's range")
    return None


def _distance_pattern(wrong: Sequence[_Wrong], counted: Array | slice = slice(None)) -> Pattern | None:
    """A limit applies to every field, so one is named only if all wrong values are integers, or all are floats."""
    formats = {each.expected.field.format.part for each in wrong}
    worst = max(float(each.errors[counted].max()) for each in wrong)
    if all(fmt.is_integer for fmt in formats) and worst <= _FARTHEST_SUGGESTED:
        return Pattern(f"off by up to {worst:g}", {"max_abs_error": int(worst)})
    if all(fmt.is_float and worst < 2 ** (fmt.mantissa_bits / 2) for fmt in formats):
        # Other inputs may be a little worse than those that were tried here.
        limit = math.ceil(1.2 * worst) if worst > 1 else math.floor(worst) + 1
        return Pattern(f"off by up to {limit} ULP", {"max_ulp": limit})
    return None


def _range_pattern(wrong: _Wrong, counted: Array) -> Pattern | None:
    """Returns the range around 1 that holds no wrong value's one input, if a fair share of the right ones lie in it."""
    if len(wrong.inputs) > 1 or wrong.inputs[0].dtype.kind == "c":
        return None
    inputs, right = wrong.inputs[0][counted], decode(*wrong.expected.inputs_at(wrong.right)[0])
    finite, right = inputs[np.isfinite(inputs)].astype(np.float64), right[np.isfinite(right)]
    below, above = finite[finite < 1].max(initial=-np.inf), finite[finite >= 1].min(initial=np.inf)
    inside = right[(right > below) & (right < above)]
    if len(finite) < _FEWEST_ALIKE or len(np.unique(inside)) < 20 or len(inside) < len(right) / 10:
        return None
    low, high = inside.min().item(), inside.max().item()
    sides = {f"below {low:.9g}": inputs < low, f"above {high:.9g}": inputs > high}
    text = " or ".join(side for side, holds in sides.items() if holds.any())
    is_a_bug = bool(wrong.is_right_elsewhere[counted].any())
    return Pattern(f"only for inputs {text}", {"domain": (low, high)}, is_a_bug=is_a_bug)


def _block_patterns(wrong: Sequence[_Wrong]) -> Iterator[Pattern]:
    """Yields the patterns of values that come from a block of inputs, or that are one of several fields."""
    first, spec = wrong[0].expected, wrong[0].probe.spec
    if pattern := _block_input_pattern(wrong):
        yield pattern
    if len(wrong) == 1 and not spec.decoded and (len(spec.signature.outputs) > 1 or first.field.path):
        yield Pattern(f"only in {first.operand.name}{first.field.path}")
    if all(each.is_sign_of_zero.all() for each in wrong):
        yield Pattern("only for the sign of a zero", {"no_signed_zeros": True})
    elif pattern := _distance_pattern(wrong):
        yield pattern


def _block_input_pattern(wrong: Sequence[_Wrong]) -> Pattern | None:
    probe, layout, drawn = wrong[0].probe, wrong[0].trial.layout, wrong[0].trial.inputs.values
    floats = [each for each in probe.spec.values.inputs if each.format.part.is_float]
    floats = [each for each in floats if drawn[each.name].dtype == each.format.dtype]
    if not floats:
        return None
    blocks = np.unique(np.concatenate([_elements_of(each) for each in wrong]) // probe.block)
    count = sum(case.elements for case in layout.cases) // probe.block
    numbers = [parts_of(decode(each.format, layout.broadcast(each, drawn[each.name]))) for each in floats]
    inputs = np.hstack([values.reshape(count, -1)[blocks] for values in numbers])
    sizes = np.abs(inputs)
    with_any, with_all = ("blocks with ", "blocks of ") if probe.block > 1 else ("", "")
    if (~np.isfinite(sizes)).any(axis=1).all():
        return Pattern(f"only for {with_any}NaNs or infinities", {"finite_only": True})
    if not sizes.any():
        return Pattern(f"only for {with_all}zeros")
    if (sizes < floats[0].format.part.smallest_normal).all():
        return Pattern(f"only for {with_all}{'subnormals' if sizes.all() else 'subnormals and zeros'}")
    # Under a domain of one sign, the right blocks have it too.
    has_both_signs = any((values < 0).any() and (values > 0).any() for values in numbers)
    if probe.block > 1 and len(blocks) >= _FEWEST_ALIKE and has_both_signs:
        kinds = {"one value": inputs == inputs[:, :1], "negative values": inputs < 0, "positive values": inputs > 0}
        return next((Pattern(f"only for blocks of {name}") for name, holds in kinds.items() if holds.all()), None)
    return None


def _elements_of(wrong: _Wrong) -> Array:
    """Returns the first element of the trial that each wrong value stands for."""
    operand = wrong.expected.operand
    items = wrong.at // wrong.expected.field.length
    if operand.is_full:
        return items * operand.per
    return np.cumsum([0, *(case.elements for case in wrong.trial.layout.cases)])[items]


class Trigger(NamedTuple):
    text: str
    # It is None if no one element is enough.
    position: int | None


def trigger_of(failure: Result, probe: Probe) -> Trigger | None:
    """Puts the test's own values back among ordinary ones, to see which it takes. Returns None if it takes none."""
    case, operands = failure.case, probe.spec.values.inputs
    if probe.kind in ("mismatch", "cycles") or not 0 < case.elements <= LARGE or case.calls > 1:
        return None
    drawn = probe.draw(case)
    filler = _harmless(case, drawn, probe)
    if not filler:
        return None

    def fails_with(start: int, stop: int, harmless: Container[Operand] = ()) -> bool:
        inputs = {name: values.copy() for name, values in filler.items()}
        for operand in operands:
            if operand not in harmless:
                span = slice(start // operand.per, ceil_div(stop, operand.per)) if operand.is_full else slice(None)
                inputs[operand.name][span] = drawn[operand.name][span]
        return probe.fails_on(case, inputs)

    last = bisect_left(range(case.elements), True, key=lambda at: fails_with(0, at + 1))
    if last == case.elements:
        return None
    if not fails_with(last, last + 1):
        return Trigger("only for some values: it passes at this size with others", None)
    harmless: list[Operand] = []
    for operand in operands:
        if len(harmless) < len(operands) - 1 and fails_with(last, last + 1, [*harmless, operand]):
            harmless.append(operand)
    named = [_named(operand, drawn[operand.name], last) for operand in operands if operand not in harmless]
    position = probe.start_of(case) + last - last % probe.block
    return Trigger(f"set off by a value: {' with '.join(named)}", position)


def _harmless(case: Case, drawn: Arrays, probe: Probe) -> Arrays | None:
    """Returns inputs of one moderate value each, with which the test passes."""
    if not probe.landmarks:
        return None
    moderate = probe.landmarks.moderate()
    if any(moderate[name].dtype != own.dtype for name, own in drawn.items()):
        return None  # An operand of random structs has no moderate value.
    for at in range(_FILLERS):
        filler = {name: np.full_like(own, moderate[name][at]) for name, own in drawn.items()}
        if not probe.fails_on(case, filler):
            return filler
    return None


def _named(operand: Operand, values: Array, element: int) -> str:
    if not operand.is_full and len(values) > 1:
        return f"one of {operand.name}"
    fmt, at = operand.format, element // operand.per if operand.is_full else 0
    text, number = f"{operand.name}[{at}] = {decimal_and_hex(fmt, values, at)}", decode(fmt, values[at : at + 1])[0]
    if fmt.is_float and 0 < abs(number) < fmt.smallest_normal:
        return f"{text}, a subnormal"
    if fmt.kind == "signed" and number == fmt.lowest:
        return f"{text}, the lowest {fmt.name}"
    return text
