"""The true inputs of tests under `--alias a+1`, in which each result is the input of a later element.

Each element is judged given the kernel's own result before it. So the reference still works on whole arrays, and
errors that are within their limits don't add up.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from codelet_test.engine.helpers import Faults
from codelet_test.engine.observe import Run, observe
from codelet_test.inputs.domain import is_allowed, may_be_disallowed
from codelet_test.model.case import Arrays, Layout
from codelet_test.model.fault import Fault
from codelet_test.model.kernel import Event, Mode, Observation
from codelet_test.model.reference import Inputs
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array

# The reference is slow one step at a time, so it follows a test that died for only this many.
_MOST_STEPS = 128


def run_recurrence(
    subject: Subject, layout: Layout, drawn: Arrays, settings: Settings, mode: Mode
) -> tuple[Run, Inputs, Array]:
    """Returns the run, what each element was computed from, and which got an input that the kernel need not handle.

    Those, and the elements of a test that died, keep the inputs that were drawn.
    """
    spec = subject.spec
    out, (name, lead) = spec.signature.outputs[0], _overlap(spec)
    run = observe(subject.kernel, spec, layout, drawn, settings, mode)
    seen, stops = run.seen, layout.starts(out)[1:-1]
    inputs = {**drawn, name: drawn[name].copy()}
    results = np.split(seen.outputs[out.name].view(drawn[name].dtype), stops)
    for test, (row, result) in enumerate(zip(np.split(inputs[name], stops), results, strict=True)):
        if test not in seen.unfinished:
            row[lead:] = result[:-lead]

    is_unjudged = ~is_allowed(spec, _broadcast(spec, layout, inputs))
    inputs[name][is_unjudged] = drawn[name][is_unjudged]
    strayed = set(layout.tests_of(out, np.flatnonzero(is_unjudged)).tolist())
    strayed |= _led_astray(subject, layout, drawn, seen, settings)
    events = {
        test: kept
        for test, found in seen.events.items()
        if (kept := [event for event in found if test not in strayed or not _may_come_of_a_value(event)])
    }
    fp_flags = {test: flags for test, flags in seen.fp_flags.items() if test not in strayed}
    return run._replace(seen=replace(seen, events=events, fp_flags=fp_flags)), Inputs(inputs, inputs), is_unjudged


def without_deaths(faults: Mapping[int, list[Fault]]) -> Faults:
    """A result of the kernel that kills --reference-call is an input with no right answer, and no fault."""
    deaths = ("crash in ", "timeout in ", "undefined in ")
    return {test: found for test, found in faults.items() if not any(each.message.startswith(deaths) for each in found)}


def _overlap(spec: Spec) -> tuple[str, int]:
    """Returns the name of the input that the output lies in, and how many elements into it."""
    out = spec.signature.aliased
    assert out and out.same_as
    return out.same_as, out.lead


def _broadcast(spec: Spec, layout: Layout, inputs: Arrays) -> Arrays:
    return {operand.name: layout.broadcast(operand, inputs[operand.name]) for operand in spec.signature.inputs}


def _may_come_of_a_value(event: Event) -> bool:
    """A read outside any operand may be a look-up in a table."""
    return event.kind in ("crash", "timeout", "undefined") or (event.kind == "overread" and not event.operand)


def _led_astray(subject: Subject, layout: Layout, drawn: Arrays, seen: Observation, settings: Settings) -> set[int]:
    """Returns the tests that died with no results, and that may have met a bad input, as the reference says."""
    spec = subject.spec
    out, (name, lead) = spec.signature.outputs[0], _overlap(spec)
    tests = np.array([test for test in seen.unfinished if test in seen.events], int)
    if not len(tests) or not (may_be_disallowed(spec, name) or subject.helper("reference")):
        return set()
    lengths, starts = layout.lengths(out), layout.starts(out)
    each = {key: values.copy() for key, values in _broadcast(spec, layout, drawn).items()}
    strayed = set[int]()
    for step in range(_MOST_STEPS):
        tests = tests[lengths[tests] > step]
        if not len(tests):
            break
        positions = starts[tests] + step
        results, is_defined = _one_step(subject, {key: values[positions] for key, values in each.items()}, settings)
        goes_on = step + lead < lengths[tests]
        each[name][positions[goes_on] + lead] = results.view(each[name].dtype)[goes_on]
        strayed.update(tests[~is_defined].tolist())
        tests = tests[is_defined]
    return strayed | set(tests[lengths[tests] > _MOST_STEPS].tolist())


def _one_step(subject: Subject, elements: Arrays, settings: Settings) -> tuple[Array, Array]:
    """Returns the reference's result for each of these elements, and whether it has one."""
    spec, case = subject.spec, subject.case_for_size(1)
    is_defined = is_allowed(spec, elements)
    # Each element is a test of its own, so that one on which a reference call dies takes no other with it.
    inputs = {each.name: np.repeat(elements[each.name], sum(case.rows_of(each))) for each in spec.signature.inputs}
    expectation = subject.reference.expect(spec, Layout([case] * len(is_defined)), Inputs(inputs, inputs), settings)
    is_defined[list(expectation.unjudged)] = False
    return expectation.outputs[0].stored[:: case.elements].copy(), is_defined
