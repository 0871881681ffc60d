"""For which inputs values are wrong, and the flag of a kernel's contract that would excuse it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from codelet_test.diagnosis.conversions import conversion_pattern
from codelet_test.diagnosis.pattern import Excuse, Pattern
from codelet_test.diagnosis.probe import LARGE, Probe
from codelet_test.engine.judge import Trial
from codelet_test.engine.values import Comparison
from codelet_test.inputs.data import draw_inputs
from codelet_test.inputs.stream import stream_of
from codelet_test.ipu.addresses import fits
from codelet_test.model.result import Result
from codelet_test.numerics.formats import Array
from codelet_test.numerics.parts import parts_of
from codelet_test.numerics.rounding import decode
from codelet_test.numerics.ulp import is_equal
from codelet_test.reference.by_kernel import CallReference
from codelet_test.reference.elementwise import Reference

_LARGE_SIZE = 12_289
_MOST_WINDOWS = 1200
_LONGEST_WINDOW = 256


class _Trait(NamedTuple):
    """A kind of input, the wrong elements that are of that kind, and the switch of a contract that rules it out."""

    text: str
    holds: Array
    flag: str = ""


def input_patterns(smallest: Result, probe: Probe) -> Iterator[Pattern]:
    found = _wrong_values(smallest, probe) if smallest.case.elements <= LARGE else None
    if not found:
        return
    seen, right_inputs, is_right_elsewhere = found
    reference = seen.reference
    assert isinstance(reference, Reference)
    numbers = [decode(fmt, values) for fmt, values in zip(reference.input_formats, seen.inputs, strict=False)]
    traits = _traits(seen, reference, numbers)
    # Whether a NaN or an infinity is handled in some places only.
    is_uneven = any((trait.holds & is_right_elsewhere).any() for trait in traits if trait.flag == "finite_only")
    for count in (1, 2, 3):
        for chosen in combinations(traits, count):
            if np.any([trait.holds for trait in chosen], axis=0).all():
                excuse = _excuse_for(chosen) if all(trait.flag for trait in chosen) else {}
                text = f"only for {' and for '.join(trait.text for trait in chosen)}"
                yield Pattern(text, excuse, is_a_bug=is_uneven and "finite_only" in excuse)
                return
    if pattern := conversion_pattern(seen, probe.vertex):
        yield pattern
        return
    special, ordinary = [], np.ones(len(seen.actual), bool)
    for trait in traits:
        if trait.flag and (trait.holds & ordinary).any():
            special.append(trait)
            ordinary &= ~trait.holds
    besides = ", special values aside" * bool(special)
    target = reference.format.part
    worst = reference.errors(seen.inputs, seen.actual)[ordinary].max() if target.is_float else math.inf
    if worst < 2 ** (target.mantissa_bits / 2):
        # Other inputs may be a little worse than those that were tried here.
        limit = math.ceil(1.2 * worst) if worst > 1 else math.floor(worst) + 1
        excuse = {"max_ulp": limit} | _excuse_for(special)
        yield Pattern(f"off by up to {limit} ULP{besides}", excuse, is_a_bug=is_uneven)
    elif (
        len(numbers) == 1 and numbers[0].dtype.kind != "c" and (ends := _good_range(numbers[0][ordinary], right_inputs))
    ):
        sides = [f"below {ends[0]:.9g}"] * bool((numbers[0][ordinary] < ends[0]).any())
        sides += [f"above {ends[1]:.9g}"] * bool((numbers[0][ordinary] > ends[1]).any())
        excuse = {"domain": ends} | _excuse_for([trait for trait in special if trait.flag != "finite_only"])
        text = f"only for inputs {' or '.join(sides)}{besides}"
        yield Pattern(text, excuse, is_a_bug=bool(is_right_elsewhere[ordinary].any()))


def _excuse_for(traits: Iterable[_Trait]) -> Excuse:
    return {trait.flag: True for trait in traits}


def _wrong_values(smallest: Result, probe: Probe) -> tuple[Comparison, Array, Array] | None:
    """The wrong elements when every edge value takes the failing one's place, and in one large test.

    With them come the first inputs of the elements that were right, and which wrong ones' inputs were among those.
    """
    case, fault = smallest.case, probe.fault_in(smallest)
    assert fault and fault.element is not None
    positions = stream_of(case.vertex, probe.settings.seed).edge_positions()[:_MOST_WINDOWS]
    cases = [case, probe.resized(case, probe.lengths(_LARGE_SIZE, 1)[0])]
    if case.elements <= _LONGEST_WINDOW:
        # One step on from an edge value lies a moderate one, so those get their turn too.
        starts = (position - fault.element + step for step in (0, 1) for position in positions[:: step * 7 + 1])
        cases += [probe.starting_at(case, start) for start in starts]
    cases = [each for each in cases if fits(each, probe.settings)]
    trial = Trial(cases, draw_inputs(cases, probe.settings.seed), probe.settings)
    seen = trial.comparisons[0]
    wrong = np.setdiff1d(*trial.suspects(seen)) if not case.vertex.works_in_place else trial.suspects(seen)[0]
    if not len(wrong):
        return None
    keys = _keys(seen.inputs[: len(case.vertex.inputs)])
    right_keys = np.delete(keys, np.concatenate(seen.suspects(case.vertex.works_in_place)))
    right_inputs = np.delete(decode(case.vertex.data_type, seen.inputs[0]), wrong)
    return seen.at(wrong), right_inputs, np.isin(keys[wrong], right_keys)


def _keys(inputs: Sequence[Array]) -> Array:
    """A number for each element, which is the same where the bytes of all inputs are."""
    rows = np.hstack([np.ascontiguousarray(values).view(np.uint8).reshape(len(values), -1) for values in inputs])
    return np.unique(rows.view(f"V{rows.shape[1]}").ravel(), return_inverse=True)[1]


def _traits(seen: Comparison, reference: Reference, numbers: list[Array]) -> list[_Trait]:
    source = reference.input_formats[0].part
    traits = []
    with np.errstate(all="ignore"):
        is_zero = is_equal(reference.format, seen.expected, seen.actual)
        if source.is_float:
            is_flushed = replace(reference, flush_subnormals=True).accepts(seen.inputs, seen.actual)
            parts = np.hstack([parts_of(x) for x in numbers])
            is_tiny = ((parts != 0) & (np.abs(parts) < source.smallest_normal)).any(axis=1)
            if isinstance(reference, CallReference):  # What it gives for flushed inputs shows when the excuse is tried.
                is_flushed |= is_tiny
            traits += [
                _Trait("NaN inputs", np.any([np.isnan(x) for x in numbers], axis=0), "finite_only"),
                _Trait("infinite inputs", np.any([np.isinf(x) for x in numbers], axis=0), "finite_only"),
                _Trait("subnormals, which it treats as zero", is_flushed & (is_tiny | ~is_zero), "flush_subnormals"),
            ]
        if reference.format.part.is_float:
            traits.append(_Trait("the sign of a zero", is_zero, "no_signed_zeros"))
        if any(fmt.is_complex for fmt in (*reference.input_formats, reference.format)):
            return traits
        # Ties are found in float64, which can't tell one from its neighbours among 64-bit integers.
        is_blurred = source.is_integer and source.size == 8
        traits.append(_Trait("ties" + " or values beside one" * is_blurred, reference.is_tie(seen.inputs)))
    return traits


def _good_range(wrong: Array, right: Array) -> tuple[float, float] | None:
    """The range around 1 that holds no wrong input, if a fair share of the right ones lie in it."""
    wrong, right = (values[np.isfinite(values)] for values in (wrong, right))
    wrong = wrong.astype(np.float64)
    below, above = wrong[wrong < 1].max(initial=-np.inf), wrong[wrong >= 1].min(initial=np.inf)
    inside = right[(right > below) & (right < above)]
    if len(wrong) < 4 or len(np.unique(inside)) < 20 or len(inside) < len(right) / 10:
        return None
    return inside.min().item(), inside.max().item()
