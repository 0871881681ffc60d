"""For which inputs values are wrong, and the flag of a kernel's contract that would excuse it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from codelet_test.check.result import Result
from codelet_test.check.trial import Trial
from codelet_test.check.values import Comparison
from codelet_test.diagnosis.placement import Pattern
from codelet_test.diagnosis.probe import Probe
from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import decode
from codelet_test.plan.data import draw_inputs
from codelet_test.plan.layout import fits
from codelet_test.plan.stream import stream_of

_LARGE_SIZE = 12_289
_MOST_WINDOWS = 1200
_LONGEST_WINDOW = 256


def input_patterns(smallest: Result, probe: Probe) -> Iterator[Pattern]:
    found = _wrong_values(smallest, probe)
    if not found:
        return
    seen, right_inputs = found
    reference = seen.reference
    numbers = [decode(fmt, values) for fmt, values in zip(reference.input_formats, seen.inputs, strict=True)]
    traits = _traits(seen, numbers)
    for count in (1, 2, 3):
        for chosen in combinations(traits, count):
            if np.any([traits[trait] for trait in chosen], axis=0).all():
                excuses = dict.fromkeys(trait.excuse for trait in chosen)
                text = " and for ".join(trait.text for trait in chosen)
                yield Pattern(f"only for {text}", " ".join(excuses) if all(excuses) else "")
                return
    excused = {trait.excuse: holds for trait, holds in traits.items() if trait.excuse and holds.any()}
    is_special = [holds for trait, holds in traits.items() if trait.excuse]
    ordinary = ~np.any([np.zeros(len(seen.actual), bool), *is_special], axis=0)
    besides = ", special values aside" * bool(excused)
    worst = reference.errors(seen.inputs, seen.actual)[ordinary].max() if reference.format.is_float else math.inf
    if worst < 2 ** (reference.format.mantissa_bits / 2):
        flags = [f"--max-ulp {math.floor(worst) + 1}", *excused]
        yield Pattern(f"off by {worst:.4g} ULP at most{besides}", " ".join(flags))
    elif len(numbers) == 1 and (ends := _good_range(numbers[0][ordinary], right_inputs)):
        low, high = (f"{end:.17g}" if abs(end) > 2**24 else f"{end:.9g}" for end in ends)
        yield Pattern(f"only for inputs outside {low} to {high}{besides}", f"--domain={low}:{high}")


def _wrong_values(smallest: Result, probe: Probe) -> tuple[Comparison, Array] | None:
    """The wrong elements when every edge value takes the failing one's place, and in one large test.

    With them come the first inputs of the elements that were right.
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
    wrong = np.setdiff1d(*trial.suspects(seen)) if not case.vertex.shape.in_place else trial.suspects(seen)[0]
    if not len(wrong):
        return None
    return seen.at(wrong), np.delete(decode(seen.reference.input_formats[0], seen.inputs[0]), wrong)


def _traits(seen: Comparison, numbers: list[Array]) -> dict[Pattern, Array]:
    """Kinds of input, each with the wrong elements that are of that kind."""
    reference = seen.reference
    traits = {}
    with np.errstate(all="ignore"):
        if reference.input_formats[0].is_float:
            flushing = replace(reference, flush_subnormals=True)
            traits[Pattern("NaN inputs", "--finite-only")] = np.any([np.isnan(x) for x in numbers], axis=0)
            traits[Pattern("infinite inputs", "--finite-only")] = np.any([np.isinf(x) for x in numbers], axis=0)
            traits[Pattern("subnormals, which it treats as zero", "--flush-subnormals")] = flushing.accepts(
                seen.inputs, seen.actual
            )
        if reference.format.is_float:
            expected, actual = (decode(reference.format, values) for values in (seen.expected, seen.actual))
            traits[Pattern("the sign of a zero")] = (expected == 0) & (actual == 0)
        traits[Pattern("ties")] = reference.is_tie(seen.inputs)
    return traits


def _good_range(wrong: Array, right: Array) -> tuple[float, float] | None:
    """The range around 1 that holds no wrong input, if a fair share of the right ones lie in it."""
    wrong, right = (values[np.isfinite(values)].astype(np.float64) for values in (wrong, right))
    below, above = wrong[wrong < 1].max(initial=-np.inf), wrong[wrong >= 1].min(initial=np.inf)
    inside = right[(right > below) & (right < above)]
    if len(wrong) < 4 or len(np.unique(inside)) < 20 or len(inside) < len(right) / 10:
        return None
    return float(inside.min()), float(inside.max())
