"""Runs tests of one vertex on its device, and judges everything that was observed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from codelet_test.check.events import faults_of
from codelet_test.check.fault import Fault
from codelet_test.check.poison import poison
from codelet_test.check.values import Comparison, value_faults
from codelet_test.devices.interface import Job, Kernel, Observation
from codelet_test.numerics.formats import Array
from codelet_test.plan.case import Case
from codelet_test.plan.data import spread
from codelet_test.plan.settings import Settings
from codelet_test.reference.oracle import references


@dataclass(frozen=True)
class Trial:
    observation: Observation
    # By the test's index; a test that passed has no entry.
    faults: dict[int, list[Fault]]


def run_trial(cases: Sequence[Case], inputs: Sequence[Array], settings: Settings) -> Trial:
    """`inputs` holds a flat array for each input, as `plan.data.draw_inputs` makes them."""
    vertex, lengths = cases[0].vertex, [sum(case.rows) for case in cases]
    oracles = references(vertex, settings.max_ulp) if settings.check_values else []
    each = [spread(cases, operand, values) for operand, values in zip(vertex.inputs, inputs, strict=True)]
    expected = [oracle.expected(each) for oracle in oracles]

    def observe(swapped: bool) -> tuple[Observation, list[Comparison]]:
        fills = [
            poison(vertex.output_type, lengths, expected[index] if expected else None, swapped)
            for index in range(len(vertex.shape.outputs))
        ]
        kernel: Kernel = vertex.kernel
        seen = kernel.run(Job(cases, [*inputs, *fills], settings))
        outputs = zip(vertex.outputs, oracles, expected, fills or inputs, seen.outputs, strict=False)
        return seen, [Comparison(out.name, oracle, each, *arrays) for out, oracle, *arrays in outputs]

    seen, comparisons = observe(swapped=False)
    faults = {test: faults_of(cases[test], events) for test, events in seen.events.items()}
    bounds = [0, *accumulate(lengths)]
    second_run: list[Comparison] = []
    for index, comparison in enumerate(comparisons):
        wrong, untouched = comparison.suspects(is_poisoned=not vertex.shape.in_place)
        tests = np.searchsorted(bounds, np.concatenate([wrong, untouched]), side="right") - 1
        for test in sorted(set(np.flatnonzero(np.bincount(tests)).tolist()) - seen.unfinished):
            if not second_run and not vertex.shape.in_place:
                second_run = observe(swapped=True)[1]
            start, stop = bounds[test], bounds[test + 1]
            found = value_faults(
                cases[test],
                comparison.part(start, stop),
                _within(wrong, start, stop),
                _within(untouched, start, stop),
                second_run[index].part(start, stop) if second_run else None,
                seen.writes.get(test, ()),
            )
            if found:
                faults.setdefault(test, []).extend(found)
    return Trial(seen, faults)


def _within(positions: Array, start: int, stop: int) -> Array:
    return positions[positions.searchsorted(start) : positions.searchsorted(stop)] - start
