"""A kernel whose `out` starts some elements into an input, as `--alias a+1` asks.

The two share one row, which is longer than `out` by those leading elements. Callers see `out` alone.
"""

from dataclasses import replace

import numpy as np

from codelet_test.backends.native.kernel import NativeKernel
from codelet_test.model.kernel import Event, Job, Observation, Timing
from codelet_test.numerics.formats import Array

_MOST_BYTES_SHOWN = 8


class OverlappingKernel(NativeKernel):
    def run(self, job: Job) -> Observation:
        vertex, lead = job.cases[0].vertex, _leading_positions(job)
        assert vertex.alias
        longer = _with_leading_elements(job)
        seen = super().run(longer)
        events = {
            test: [_counted_from_out(event, vertex.lead_bytes) for event in found]
            for test, found in seen.events.items()
        }
        before, after = (rows[lead].view(np.uint8) for rows in (longer.contents[-1], seen.outputs[0]))
        for test in np.flatnonzero((before != after).any(axis=1)).tolist():
            if test not in seen.unfinished:
                events.setdefault(test, []).append(
                    _clobber(vertex.inputs[vertex.alias.input].name, before[test], after[test])
                )
        return replace(seen, events=events, outputs=[np.delete(seen.outputs[0], lead.ravel())])

    def timings(self, job: Job) -> dict[int, Timing]:
        return super().timings(_with_leading_elements(job))


def _leading_positions(job: Job) -> Array:
    """For each test, where its leading elements lie among the shared rows of all."""
    alias = job.cases[0].vertex.alias
    assert alias
    lengths = np.array([case.elements for case in job.cases]) + alias.offset
    return (np.cumsum(lengths) - lengths)[:, None] + np.arange(alias.offset)


def _with_leading_elements(job: Job) -> Job:
    alias, out = job.cases[0].vertex.alias, job.contents[-1]
    assert alias
    stops = np.cumsum([case.elements for case in job.cases])[:-1]
    inputs, pieces = np.split(job.contents[alias.input].view(out.dtype), stops), []
    for values, initial in zip(inputs, np.split(out, stops), strict=True):
        pieces += [np.resize(values[: alias.offset], alias.offset), initial]
    return replace(job, contents=[*job.contents[:-1], np.concatenate(pieces)])


def _counted_from_out(event: Event, lead_bytes: int) -> Event:
    if event.operand != "out":
        return event
    damage = tuple((position - lead_bytes, old, new) for position, old, new in event.damage)
    return replace(event, start=event.start - lead_bytes, stop=event.stop - lead_bytes, damage=damage)


def _clobber(name: str, before: Array, after: Array) -> Event:
    changed = np.flatnonzero(before != after).tolist()
    damage = tuple((at, int(before[at]), int(after[at])) for at in changed[:_MOST_BYTES_SHOWN])
    return Event(
        "clobber", operand=name, start=changed[0], stop=changed[-1] + 1, damage=damage, damaged_bytes=len(changed)
    )
