"""The true inputs of tests under `--alias a+1`, in which each result is the input of a later element.

Each element is judged given the kernel's own result before it. So the reference still works on whole arrays, and
errors that are within their limits don't add up.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from codelet_test.engine.reference_call import reference_result
from codelet_test.inputs.data import spread
from codelet_test.inputs.overlap import is_allowed, may_leave_domain
from codelet_test.model.case import Case, sized
from codelet_test.model.fault import Fault
from codelet_test.model.kernel import Event, Job, Observation
from codelet_test.model.settings import Settings
from codelet_test.numerics.formats import Array
from codelet_test.plan.sizes import Size
from codelet_test.plan.sweep import legal_length
from codelet_test.reference.elementwise import references

# The reference is slow one step at a time, so it follows a test that died for only this many.
_MOST_STEPS = 128


class Recurrence(NamedTuple):
    observation: Observation
    # What out held at the start.
    initial: Array
    # What each element was computed from. Where `is_unjudged`, or in a test that died, it is what was drawn.
    inputs: list[Array]
    # The elements that got an input which the kernel need not handle.
    is_unjudged: Array


def run_recurrence(cases: Sequence[Case], drawn: Sequence[Array], settings: Settings) -> Recurrence:
    vertex = cases[0].vertex
    assert vertex.alias
    index, offset = vertex.alias.input, vertex.alias.offset
    stops = np.cumsum([case.elements for case in cases])[:-1]
    rows = np.split(drawn[index], stops)
    initial = np.concatenate([np.roll(row, -offset) for row in rows]).view(vertex.output_type.dtype)
    seen: Observation = vertex.kernel.run(Job(cases, [*drawn, initial], settings))

    inputs = list(drawn)
    inputs[index] = drawn[index].copy()
    results = np.split(seen.outputs[0].view(drawn[index].dtype), stops)
    for test, (row, result) in enumerate(zip(np.split(inputs[index], stops), results, strict=True)):
        if test not in seen.unfinished:
            row[offset:] = result[:-offset]
    is_unjudged = ~is_allowed(vertex, _spread(cases, inputs))
    inputs[index][is_unjudged] = drawn[index][is_unjudged]

    strayed = {test for test, own in enumerate(np.split(is_unjudged, stops)) if own.any()}
    strayed |= _led_astray(cases, drawn, seen, settings)
    events = {
        test: kept
        for test, found in seen.events.items()
        if (kept := [event for event in found if test not in strayed or not _may_come_of_a_value(event)])
    }
    fp_flags = {test: flags for test, flags in seen.fp_flags.items() if test not in strayed}
    return Recurrence(replace(seen, events=events, fp_flags=fp_flags), initial, inputs, is_unjudged)


def without_deaths(faults: dict[int, list[Fault]]) -> dict[int, list[Fault]]:
    """Of the faults of --reference-call. A result of the kernel that kills it is an input with no right answer."""
    deaths = ("crash in ", "timeout in ", "undefined in ")
    return {test: found for test, found in faults.items() if not any(each.message.startswith(deaths) for each in found)}


def _spread(cases: Sequence[Case], inputs: Sequence[Array]) -> list[Array]:
    return [spread(cases, operand, values) for operand, values in zip(cases[0].vertex.inputs, inputs, strict=True)]


def _may_come_of_a_value(event: Event) -> bool:
    """A read outside any operand may be a look-up in a table."""
    return event.kind in ("crash", "timeout", "undefined") or (event.kind == "overread" and not event.operand)


def _led_astray(cases: Sequence[Case], drawn: Sequence[Array], seen: Observation, settings: Settings) -> set[int]:
    """The tests that died, and left no results, of which the reference says that they may have met a bad input."""
    vertex = cases[0].vertex
    assert vertex.alias
    index, offset = vertex.alias.input, vertex.alias.offset
    tests = np.array([test for test in seen.unfinished if test in seen.events], int)
    if not len(tests) or not (may_leave_domain(vertex) or vertex.side_call("reference")):
        return set()
    lengths = np.array([case.elements for case in cases])
    starts, each = np.cumsum(lengths) - lengths, [values.copy() for values in _spread(cases, drawn)]
    strayed = set[int]()
    for step in range(_MOST_STEPS):
        tests = tests[lengths[tests] > step]
        if not len(tests):
            break
        positions = starts[tests] + step
        results, is_defined = _one_step(cases[0], [values[positions] for values in each], settings)
        goes_on = step + offset < lengths[tests]
        each[index][positions[goes_on] + offset] = results.view(each[index].dtype)[goes_on]
        strayed.update(tests[~is_defined].tolist())
        tests = tests[is_defined]
    return strayed | set(tests[lengths[tests] > _MOST_STEPS].tolist())


def _one_step(case: Case, inputs: list[Array], settings: Settings) -> tuple[Array, Array]:
    """The reference's result for each of these elements, and whether it has one."""
    vertex = case.vertex
    is_defined = is_allowed(vertex, inputs)
    if not vertex.side_call("reference"):
        return references(vertex, settings.max_ulp)[0].expected(inputs), is_defined
    # Each element is a test of its own, so that one on which the call dies takes no other with it.
    length = legal_length(vertex, 1)
    pairs = zip(vertex.inputs, inputs, strict=True)
    repeated = [np.repeat(values, length) if operand.extent == "full" else values for operand, values in pairs]
    result = reference_result([sized(vertex, Size((length,)))] * len(is_defined), repeated, settings)
    is_defined[list(result.unusable)] = False
    return result.outputs[0][::length], is_defined
