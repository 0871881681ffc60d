"""Runs a job whose `out` starts some elements into an input, as `--alias a+1` asks.

The two share one row, which is longer than `out` by those leading elements. Callers see `out` alone.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from codelet_test.model.kernel import Event, Job, Observation
from codelet_test.model.signature import Operand
from codelet_test.numerics.formats import Array

_MOST_BYTES_SHOWN = 8


def run_overlapping(run: Callable[[Job], Observation], job: Job) -> Observation:
    out = job.spec.signature.aliased
    assert out and out.same_as
    shared = _shared_rows(job, out, job.arrays[out.same_as])
    seen = run(replace(job, arrays={**job.arrays, out.name: shared}))
    if job.mode == "time":
        return seen
    events = {test: [_counted_from(out, event) for event in found] for test, found in seen.events.items()}
    # For each test, where its leading elements lie among the shared rows of all.
    starts = job.layout.starts(out)[:-1] + out.lead * np.arange(len(job.cases))
    leading = starts[:, None] + np.arange(out.lead)
    before, after = (rows[leading].view(np.uint8) for rows in (shared, seen.outputs[out.name]))
    for test in np.flatnonzero((before != after).any(axis=1)).tolist():
        if test not in seen.unfinished:
            events.setdefault(test, []).append(_clobber(out.same_as, before[test], after[test]))
    outputs = {**seen.outputs, out.name: np.delete(seen.outputs[out.name], leading.ravel())}
    return replace(seen, events=events, outputs=outputs)


def _shared_rows(job: Job, out: Operand, source: Array) -> Array:
    """Returns what `out` holds at the start, with each test's row preceded by the input's first elements."""
    stops, initial, pieces = job.layout.starts(out)[1:-1], job.arrays[out.name], []
    for values, row in zip(np.split(source.view(initial.dtype), stops), np.split(initial, stops), strict=True):
        pieces += [np.resize(values[: out.lead], out.lead), row]
    return np.concatenate(pieces)


def _counted_from(out: Operand, event: Event) -> Event:
    if event.operand != out.name:
        return event
    lead_bytes = out.lead * out.format.size
    damage = tuple((position - lead_bytes, old, new) for position, old, new in event.damage)
    return replace(event, start=event.start - lead_bytes, stop=event.stop - lead_bytes, damage=damage)


def _clobber(name: str, before: Array, after: Array) -> Event:
    changed = np.flatnonzero(before != after).tolist()
    damage = tuple((at, int(before[at]), int(after[at])) for at in changed[:_MOST_BYTES_SHOWN])
    return Event(
        "clobber", operand=name, start=changed[0], stop=changed[-1] + 1, damage=damage, damaged_bytes=len(changed)
    )
