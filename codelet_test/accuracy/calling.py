"""Gets a function's results for any inputs from its kernel."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from codelet_test.engine.events import faults_of
from codelet_test.engine.observe import observe
from codelet_test.model.case import Layout
from codelet_test.model.fault import Fault
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array
from codelet_test.numerics.text import decimal_and_hex, decimals
from codelet_test.plan.sweep import longest_row

# Short enough for a 16-bit count and to stay in cache.
_LONGEST_CALL = 16_384


class Results(NamedTuple):
    # None if a call did not finish. The next call may overwrite them.
    values: Array | None
    faults: list[Fault]


def results_for(subject: Subject, inputs: Sequence[Array], settings: Settings) -> Results:
    """Returns the kernel's result for each set of inputs. If it is stopped, the faults name the input that does it."""
    results = _call(subject, inputs, settings)
    if results.values is not None:
        return results
    # Halves the inputs while one half alone still stops the kernel. A vector stays whole.
    signature = subject.spec.signature
    unit = signature.lanes or 1
    while len(inputs[0]) > unit:
        middle = len(inputs[0]) // unit // 2 * unit
        halves = ([values[part] for values in inputs] for part in (slice(middle), slice(middle, None)))
        if not (half := next((half for half in halves if _call(subject, half, settings).values is None), None)):
            return results
        inputs = half
    shown = ", ".join(
        f"{{{', '.join(decimals(operand.format, values))}}}" if unit > 1 else decimal_and_hex(operand.format, values, 0)
        for operand, values in zip(signature.inputs, inputs, strict=True)
    )
    return Results(None, [Fault(fault.kind, f"for the input {shown}, {fault.message}") for fault in results.faults])


def scalar_changes(spec: Spec, inputs: Sequence[Array]) -> set[int]:
    """Returns the positions at which an operand that is one value for a whole call takes another."""
    changes: set[int] = set()
    for operand, values in zip(spec.signature.inputs, inputs, strict=True):
        if not operand.is_full:
            changes.update((np.flatnonzero(np.diff(values.view(operand.format.bits))) + 1).tolist())
    return changes


def _call(subject: Subject, inputs: Sequence[Array], settings: Settings) -> Results:
    spec, traits, count = subject.spec, subject.kernel.traits, len(inputs[0])
    longest = min(_LONGEST_CALL, longest_row(subject) or 1)
    starts = sorted({*range(0, count, longest), *scalar_changes(spec, inputs)})
    wanted = [stop - start for start, stop in pairwise([*starts, count])]
    # Aligned, but not at a page's start, where a compiled kernel would be run a second time.
    align = traits.vector_bytes if traits.speed == "compiled" else 0
    case_for = {length: subject.case_for_size(length)._replace(align=align) for length in set(wanted)}
    cases = [case_for[length] for length in wanted]

    taken: Array | slice = slice(None)
    own: Array | slice = slice(None)
    if any(case.elements > length for length, case in case_for.items()):
        # A call that the kernel's contract does not allow is filled up with its last input.
        lengths = [case.elements for case in cases]
        steps, lasts = np.concatenate(list(map(np.arange, lengths))), np.repeat(wanted, lengths) - 1
        taken, own = np.repeat(starts, lengths) + np.minimum(steps, lasts), steps <= lasts
    pairs = zip(spec.signature.inputs, inputs, strict=True)
    arrays = {operand.name: values[taken] if operand.is_full else values[starts] for operand, values in pairs}

    seen = observe(subject.kernel, spec, Layout(cases), arrays, settings, "values").seen
    if seen.unfinished:
        test = min(seen.unfinished)
        return Results(None, faults_of(spec, cases[test], seen.events[test]))
    faults = next((faults_of(spec, cases[test], events) for test, events in seen.events.items()), [])
    return Results(seen.outputs[spec.signature.outputs[0].name][own], faults)
