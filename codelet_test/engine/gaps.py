"""Spreads an operand out by its strides for a backend, and gathers it again. The gaps between its items are guards."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from codelet_test.model.case import Layout
from codelet_test.model.kernel import Event, Job, Kernel, Observation
from codelet_test.model.signature import Operand
from codelet_test.numerics.formats import Array
from codelet_test.numerics.structs import bytes_of, poison_item

_MOST_DAMAGE_SHOWN = 8


def run_with_gaps(kernel: Kernel, job: Job) -> Observation:
    """Runs a job whose arrays have no gaps, and returns outputs that have none."""
    spec, arrays, gaps = job.spec.in_memory, dict(job.arrays), {}
    for operand in spec.signature.operands:
        if operand.strides and job.layout.starts(operand)[-1] > len(arrays[operand.name]):
            gaps[operand.name] = is_gap = _gaps(operand, job.layout)
            arrays[operand.name] = poison_item(operand.format, operand.is_output).repeat(len(is_gap))
            arrays[operand.name][~is_gap] = job.arrays[operand.name]
    seen = kernel.run(replace(job, spec=spec, arrays=arrays, gaps=gaps))
    outputs = dict(seen.outputs)
    for name in gaps.keys() & outputs.keys():
        for test, event in _overwrites(spec.signature[name], job.layout, gaps[name], arrays[name], outputs[name]):
            is_known = any(each.kind == "overwrite" and each.operand == name for each in seen.events.get(test, ()))
            if not is_known and test not in seen.unfinished:
                seen.events.setdefault(test, []).append(event)
        outputs[name] = outputs[name][~gaps[name]]
    return replace(seen, outputs=outputs)


def _gaps(operand: Operand, layout: Layout) -> Array:
    starts = layout.starts(operand).tolist()
    is_gap = np.ones(starts[-1], bool)
    for case, start, stop in zip(layout.cases, starts, starts[1:], strict=False):
        if stop > start:
            np.ndarray(operand.shape(case.dims), bool, is_gap, start, operand.steps(case.dims))[...] = False
    return is_gap


def _overwrites(
    operand: Operand, layout: Layout, is_gap: Array, before: Array, after: Array
) -> Iterator[tuple[int, Event]]:
    """Yields an event for each test whose gaps have changed."""
    items, size = np.flatnonzero(is_gap), operand.format.size
    old, new = bytes_of(before[items]), bytes_of(after[items])
    rows, columns = np.nonzero(old != new)
    for test, part in layout.by_test(operand, items[rows]):
        positions = ((items[rows[part]] - layout.starts(operand)[test]) * size + columns[part]).tolist()
        shown = (rows[part][:_MOST_DAMAGE_SHOWN], columns[part][:_MOST_DAMAGE_SHOWN])
        damage = tuple(zip(positions, old[shown].tolist(), new[shown].tolist(), strict=False))
        start = positions[0] - positions[0] % size
        yield test, Event("overwrite", "", operand.name, 0, start, start + size, None, damage, len(positions))
