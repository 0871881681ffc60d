"""The data source of element-wise kernels: each test's inputs are a window on the seed's stream of values."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from codelet_test.inputs.blocks import SAMPLE_KINDS, random_structs
from codelet_test.inputs.domain import go_together, has_overflowing_quotient, needs_matching_inputs
from codelet_test.inputs.draws import indices_within
from codelet_test.inputs.stream import LEAD_IN, UNIFORM_RUN, Stream, is_scale, stream_of
from codelet_test.inputs.uniform import (
    BODY_AND_TAIL,
    drawn_struct,
    edge_value_pairings,
    extreme_values,
    set_input_values,
    undefined_values,
)
from codelet_test.model.case import Arrays, Case, Layout
from codelet_test.model.data import Landmarks
from codelet_test.model.kernel import Traits
from codelet_test.model.settings import Settings
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode

# Ordinary scales are sought this far, which is further than the uniform runs of the scales reach.
_SEARCHED = 4096
# Beyond this, many functions saturate or reduce their argument the slow way.
_LARGEST_TYPICAL = 16
_VECTORS_IN_A_TEST = 256

_Evaluate = Callable[[Arrays], Array] | None


class StreamSource:
    """A test's `data_start` is the place in the stream at which its window starts."""

    def draw(self, spec: Spec, layout: Layout, seed: int) -> Arrays:
        stream, starts = stream_of(spec, seed), data_starts(spec, layout.cases, seed)
        aliased = spec.signature.aliased
        windows = _moderate_windows if aliased and aliased.lead else _windows
        inputs = _as_items(spec, layout, windows(spec, layout, stream, starts), starts, seed)
        set_input_values(spec, layout, inputs)
        return inputs

    def typical(self, spec: Spec, layout: Layout, seed: int, evaluate: _Evaluate) -> Arrays:
        operands = spec.values.inputs
        run = _moderate_values(spec, seed)
        ordinary = _most_ordinary(spec, run, evaluate)
        # A broadcast operand keeps one value, so the others must suit that one.
        if fixed := [operand.name for operand in operands if not operand.is_full]:
            run |= {name: np.full_like(run[name], ordinary[name][0]) for name in fixed}
            ordinary = _most_ordinary(spec, run, evaluate)
        inputs = {
            operand.name: np.concatenate([np.resize(ordinary[operand.name], n) for n in _lengths(layout, operand)])
            for operand in operands
        }
        return _as_items(spec, layout, inputs, [0] * len(layout), seed)

    def special_cases(
        self, spec: Spec, traits: Traits, settings: Settings, case_for_size: Callable[[int], Case]
    ) -> Iterator[list[Case]]:
        yield list(_special_windows(spec, stream_of(spec, settings.seed), case_for_size))
        yield list(_uniform_cases(spec, settings.strict and "fp flags" in traits.supports, case_for_size))

    def sweep_rounds(self, spec: Spec, traits: Traits, case: Case, is_first_placement: bool) -> Sequence[Case]:
        return (case,)

    def retries(self, spec: Spec, traits: Traits, case: Case) -> Sequence[Case]:
        return ()

    def grade(self, spec: Spec, case: Case) -> None:
        return None

    def start_of(self, spec: Spec, case: Case, seed: int) -> int:
        return data_starts(spec, [case], seed)[0]

    def moved(self, spec: Spec, case: Case, seed: int, failed: Case, position: int | None, at_end: bool) -> Case:
        if position is None:
            return case._replace(data_start=None)
        start = position + spec.signature.block - case.elements if at_end else position
        return case._replace(data_start=start % stream_of(spec, seed).period)

    def landmarks(self, spec: Spec, seed: int) -> Landmarks:
        stream = stream_of(spec, seed)
        moderate = partial(_moderate_values, spec, seed)
        return Landmarks(stream.edge_positions(), stream.mixed_length, stream.block_length, moderate)

    def kind_of(self, spec: Spec, case: Case) -> None:
        return None

    def on_every_kind(self, spec: Spec, cases: Sequence[Case]) -> Sequence[Case]:
        return cases


def _moderate_values(spec: Spec, seed: int) -> dict[str, Array]:
    names = (operand.name for operand in spec.values.inputs)
    return dict(zip(names, stream_of(spec, seed).moderate_run(), strict=True))


def data_starts(spec: Spec, cases: Sequence[Case], seed: int) -> list[int]:
    """Returns where each test's window starts. Left to itself, it starts among edge values or sample blocks."""
    stream = stream_of(spec, seed)
    places = stream.sample_positions()[::SAMPLE_KINDS] or range(stream.mixed_length - LEAD_IN if seed else 1)
    period = stream.period
    starts = [
        places[(sum(case.rows) * 2654435761 + case.align * 40503 + seed * 7919) % 1000003 % len(places)]
        if case.data_start is None
        else case.data_start % period
        for case in cases
    ]
    if not seed or not is_scale(stream.operation, len(stream.domains) - 1):
        return starts
    # A test may be the only one that is run, so left to itself it gets ordinary scales.
    lasts = [max(start + case.elements - 1, 0) for start, case in zip(starts, cases, strict=True)]
    is_ordinary = _has_ordinary_scales(stream, max(lasts) + _SEARCHED)
    return [
        start + int(is_ordinary[last : last + _SEARCHED].argmax()) if case.data_start is None else start
        for start, last, case in zip(starts, lasts, cases, strict=True)
    ]


def _has_ordinary_scales(stream: Stream, count: int) -> Array:
    """Returns, for at least so many places in the stream, whether no scale there is special."""
    inputs = stream.first(count)
    is_ordinary = np.ones(len(inputs[0]), bool)
    for domain, values in zip(stream.domains[2:], inputs[2:], strict=True):
        size = np.abs(decode(domain.format, values))
        is_ordinary &= (size >= 1 / 8) & (size <= 8) & (size != 1) if domain.format.is_float else size > 1
    return is_ordinary


def _lengths(layout: Layout, operand: Operand) -> list[int]:
    """Returns how many values each test draws for an input: one for each element, unless it is broadcast."""
    if operand.is_full:
        return [sum(case.rows) for case in layout.cases]
    return layout.lengths(operand).tolist() if operand.axes else [1] * len(layout)


def _windows(spec: Spec, layout: Layout, stream: Stream, starts: list[int]) -> Arrays:
    operands = spec.values.inputs
    full = [(start, start + sum(case.rows)) for start, case in zip(starts, layout.cases, strict=True)]
    spans = dict.fromkeys((operand.name for operand in operands), full)
    reach = max(stop for _, stop in full)
    for operand in operands:
        if not operand.is_full:
            # A broadcast operand ends where the full ones do, so the last element still meets its own pair.
            lengths = _lengths(layout, operand)
            spans[operand.name] = [(max(end - n, 0), max(end, n)) for (_, end), n in zip(full, lengths, strict=True)]
            reach = max(reach, *lengths)
    sources = dict(zip(spans, stream.first(min(reach, stream.period)), strict=True))
    inputs = {name: _joined(source, spans[name]) for name, source in sources.items()}
    if has_overflowing_quotient(spec):
        dividend, divisor = (_by_element(layout, operand, inputs[operand.name]) for operand in operands)
        overflows = (dividend == spec.data_type.lowest) & (divisor == -1)
        inputs[operands[0].name][_items_at(layout, operands[0], overflows)] += 1
    elif needs_matching_inputs(spec):
        _match_broadcasts(spec, layout, inputs, lambda name, lead: _joined(sources[name], spans[lead]))
    return inputs


def _match_broadcasts(spec: Spec, layout: Layout, inputs: Arrays, window: Callable[[str, str], Array]) -> None:
    """Gives a broadcast value its own partners in the stream, where it meets others that it is undefined with.

    `window` returns the first input's values at the places from which the second was drawn.
    """
    operands = spec.values.inputs
    kinds = {operand.axes: operand for operand in operands if not operand.is_full}
    leads = sorted(kinds.values(), key=lambda operand: not operand.axes)
    # A single value also changes those of whole rows, whose other elements then need a second pass.
    for lead in [*leads, *leads[1:]]:
        elements = {operand.name: _by_element(layout, operand, inputs[operand.name]) for operand in operands}
        is_undefined = ~go_together(spec, elements)
        for operand in operands:
            if operand.is_full or (operand.axes and not lead.axes):
                partners = layout.broadcast(lead, window(operand.name, lead.name))
                inputs[operand.name][_items_at(layout, operand, is_undefined)] = partners[is_undefined]


def _by_element(layout: Layout, operand: Operand, drawn: Array) -> Array:
    return drawn if operand.is_full else layout.broadcast(operand, drawn)


def _items_at(layout: Layout, operand: Operand, is_chosen: Array) -> Array:
    """Returns an index into an input's drawn values, for those that the chosen elements take."""
    if operand.is_full:
        return is_chosen
    return layout.broadcast(operand, np.arange(layout.starts(operand)[-1]))[is_chosen]


def _joined(source: Array, spans: Sequence[tuple[int, int]]) -> Array:
    """Returns these parts of the source end to end. Past its end the source starts again."""
    pieces, period = [], len(source)
    for start, stop in spans:
        if stop <= period:
            pieces.append(source[start:stop])
        else:
            pieces += [source[max(start - at, 0) : stop - at] for at in range(start - start % period, stop, period)]
    return np.concatenate(pieces)


def _moderate_windows(spec: Spec, layout: Layout, stream: Stream, starts: list[int]) -> Arrays:
    """Returns moderate values alone, for `--alias a+1`, under which results come back to the kernel as inputs.

    After one NaN or infinity, most results would be the same whatever the kernel read.
    """
    inputs = {}
    for operand, values in zip(spec.values.inputs, stream.moderate_run(), strict=True):
        lengths = np.array(_lengths(layout, operand))
        # The period is odd, so that no two vectors near each other hold the same values.
        inputs[operand.name] = values[(np.repeat(starts, lengths) + indices_within(lengths)) % ((len(values) - 1) | 1)]
    return inputs


def _as_items(spec: Spec, layout: Layout, drawn: Arrays, starts: Sequence[int], seed: int) -> Arrays:
    """Returns the inputs as items. One with an item for several elements keeps the last value of each."""
    inputs = dict(drawn)
    for place, operand in enumerate(spec.values.inputs):
        if struct := drawn_struct(spec, operand):
            pairs = zip(starts, _lengths(layout, operand), strict=True)
            positions = np.concatenate([np.arange(start, start + length, operand.per) for start, length in pairs])
            inputs[operand.name] = random_structs(struct, positions % stream_of(spec, seed).period, seed + place)
        elif operand.per > 1:
            inputs[operand.name] = drawn[operand.name][operand.per - 1 :: operand.per].copy()
    return inputs


def _most_ordinary(spec: Spec, inputs: Arrays, evaluate: _Evaluate) -> Arrays:
    """Returns the inputs that pass each filter in turn, but for a filter that would leave none."""
    is_defined = go_together(spec, inputs)
    inputs = {name: values[is_defined] for name, values in inputs.items()}
    pairs = [(operand.format, inputs[operand.name]) for operand in spec.values.inputs]
    filters = [_is_normal(*pair) for pair in pairs]
    if evaluate:
        filters.append(_is_normal(spec.output_type, evaluate(inputs)))
    filters += [np.abs(decode(fmt, values)) <= _LARGEST_TYPICAL for fmt, values in pairs if fmt.part.is_float]
    is_kept = np.ones(np.count_nonzero(is_defined), bool)
    for passes in filters:
        if (is_kept & passes).any():
            is_kept &= passes
    return {name: values[is_kept] for name, values in inputs.items()}


def _is_normal(fmt: Format, stored: Array) -> Array:
    """Zero counts as normal, or a function such as ReLU would be timed on one side only."""
    if not fmt.part.is_float:
        return np.ones(len(stored), bool)
    sizes = np.abs(decode(fmt, stored))
    return (sizes == 0) | ((sizes >= fmt.part.smallest_normal) & (sizes <= fmt.part.highest))


def _special_windows(spec: Spec, stream: Stream, case_for_size: Callable[[int], Case]) -> Iterator[Case]:
    # Each edge value or pair ends one test of odd size, so it is in the tail whatever the vector's width.
    odd_cases = [case_for_size(length) for length in range(129, 257, 2)]
    for count, position in enumerate(stream.edge_positions()):
        case = odd_cases[count % len(odd_cases)]
        yield case._replace(data_start=(position + 1 - case.elements) % stream.period)

    case = case_for_size(UNIFORM_RUN)
    yield from (case._replace(data_start=position) for position in stream.uniform_positions())

    # Each of a quantiser's sample blocks ends a test of an odd number of blocks.
    block = spec.signature.block
    for position in stream.sample_positions():
        case = case_for_size(3 * block)
        yield case._replace(data_start=(position + block - case.elements) % stream.period)

    length = _VECTORS_IN_A_TEST * spec.signature.lanes
    if length and (case := case_for_size(length)).elements >= length:
        yield from (case._replace(data_start=position) for position in stream.lane_positions()[:: case.elements])


def _uniform_cases(spec: Spec, is_strict: bool, case_for_size: Callable[[int], Case]) -> Iterator[Case]:
    """Yields tests whose rows have one value. Extremes side by side overflow a sum of neighbours."""
    case = case_for_size(BODY_AND_TAIL)
    yield from (case._replace(input_values=values) for values in extreme_values(spec))
    if not is_strict:
        return
    yield from (case._replace(input_values=values) for values in undefined_values(spec))
    # Among mixed values, some element nearly always calls for each floating-point flag.
    if any(operand.format.is_float for operand in spec.values.operands) and (pairings := edge_value_pairings(spec)):
        yield from (case._replace(input_values=values) for values in pairings)
        for shorter in dict.fromkeys(map(case_for_size, range(1, BODY_AND_TAIL))):
            yield shorter._replace(input_values=pairings[0])
