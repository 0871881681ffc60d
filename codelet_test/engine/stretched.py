"""Judges a test of billions of elements, whose output the backend gives as its distinct windows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from codelet_test.engine.compare import compare
from codelet_test.engine.describe import unwritten_fault
from codelet_test.engine.events import faults_of
from codelet_test.engine.helpers import Faults
from codelet_test.engine.observe import Run
from codelet_test.engine.places import Places, same_parts
from codelet_test.engine.values import Mismatch, WrongValues
from codelet_test.model.case import Case, Layout
from codelet_test.model.kernel import Event, Window
from codelet_test.model.limits import PERIOD, WINDOW
from codelet_test.model.reference import Expectation
from codelet_test.model.spec import Spec

# Among many wrong bytes, some are by chance what the output held before.
_MISMATCHES_PER_CHANCE = 50


def findings(spec: Spec, layout: Layout, expectation: Expectation, run: Run) -> tuple[Faults, WrongValues]:
    """Returns the faults of the group's one test, and its mismatch. The first window that has any stands for all."""
    (case,) = layout.cases
    events = [*map(_worded, run.seen.events.get(0, ())), *_overwrites(spec, case, run)]
    faults, mismatches, unwritten = faults_of(spec, case.at_full_length, events), [], []
    for expected in expectation.outputs:
        for window in run.seen.windows:
            part = _drawn_part(case, window)
            actual = window.values[: part.stop - part.start]
            differing, wrong = compare(expected, actual, start=part.start)
            suspects = wrong if spec.signature.works_in_place else differing
            initial = run.initial[expected.operand.name][part]
            untouched = suspects[same_parts(actual[suspects], initial[suspects], expected.field).all(axis=1)]
            if len(untouched):
                places = Places(expected.operand, expected.field, window.start + untouched)
                unwritten.append((places, len(untouched) * window.repeats))
            if len(wrong := np.setdiff1d(wrong, untouched)):
                places = Places(expected.operand, expected.field, window.start + wrong)
                total = len(wrong) * window.repeats
                mismatches.append(Mismatch(0, expected, places, part.start + wrong, actual[wrong], total))
    wrong_count, unwritten_count = sum(each.total for each in mismatches), sum(count for _, count in unwritten)
    if unwritten and unwritten_count * _MISMATCHES_PER_CHANCE >= wrong_count:
        faults.append(unwritten_fault(case.at_full_length, unwritten[0][0], unwritten_count))
    return {0: faults}, WrongValues([first._replace(total=wrong_count) for first in mismatches[:1]])


def _drawn_part(case: Case, window: Window) -> slice:
    """Returns the drawn elements that a window repeats."""
    start = window.start % (PERIOD * WINDOW)
    return slice(start, start + min(WINDOW, case.stretched_to - window.start))


def _overwrites(spec: Spec, case: Case, run: Run) -> Iterator[Event]:
    """Yields any write into the rest of the last window."""
    output = spec.signature.outputs[0]
    for window in run.seen.windows[-1:]:
        part = _drawn_part(case, window)
        before = np.ascontiguousarray(run.initial[output.name][part.stop : part.start + WINDOW]).view(np.uint8)
        if changed := np.flatnonzero(window.values[part.stop - part.start :].view(np.uint8) != before).tolist():
            end = case.stretched_to * output.format.size
            yield Event("overwrite", operand=output.name, start=end + changed[0], stop=end + changed[-1] + 1)


def _worded(event: Event) -> Event:
    if event.kind != "timeout":
        return event
    if event.start < 0:
        return replace(event, text="ran for seconds without getting any further in its operands")
    text = f"went back after element {event.start - 1}, as a counter that wraps does, so never ends"
    return replace(event, text=text)
