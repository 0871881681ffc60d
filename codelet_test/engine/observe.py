"""Runs a kernel on a group of tests. It is the only place that makes a job."""

from collections.abc import Container
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from codelet_test.engine.gaps import run_with_gaps
from codelet_test.model.case import Arrays, Layout
from codelet_test.model.kernel import Job, Kernel, Mode, Observation
from codelet_test.model.settings import Settings
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array, Format, signalling_nan

# More elements than this of one sentinel are a view of one value.
_MOST_STORED = 2**20


class Run(NamedTuple):
    seen: Observation
    # What each output held at the start.
    initial: Arrays
    # The inputs as the kernel was given them.
    inputs: Arrays

    @property
    def has_timed_out(self) -> bool:
        return any(event.kind == "timeout" for events in self.seen.events.values() for event in events)


def observe(
    kernel: Kernel,
    spec: Spec,
    layout: Layout,
    inputs: Arrays,
    settings: Settings,
    mode: Mode = "watch",
    *,
    avoid: Arrays = MappingProxyType({}),
    swapped: bool = False,
    skip: Container[int] = (),
) -> Run:
    """An output starts as a sentinel, which is nowhere the value in `avoid`. `swapped` takes the other sentinel.

    In the mode "values", the outputs last only until the kernel's next run.
    """
    initial = {}
    for output in spec.signature.outputs:
        if source := spec.signature.overwritten_by(output):
            initial[output.name] = _as_output(inputs[source], output, layout)
        elif mode == "time":
            initial[output.name] = np.zeros(layout.starts(output)[-1], output.format.dtype)
        else:
            lengths = layout.lengths(output)
            may_be_view = mode == "values" or lengths.sum() > _MOST_STORED
            takes_second = (lengths >> 1 & 1) == 1
            if spec.signature.is_shaped:  # A NaN shows a product with 0 of what the output held, so most tests get it.
                takes_second = np.array([(case.data_start or 0) % 5 == 3 for case in layout.cases])
            avoided = avoid.get(output.name)
            initial[output.name] = _sentinels(
                output.format, lengths, takes_second != swapped, avoided, swapped, may_be_view
            )
    job = Job(spec, layout, {**inputs, **initial}, settings, mode, skip, borrows_outputs=mode == "values")
    return Run(run_with_gaps(kernel, job) if spec.signature.strides else kernel.run(job), initial, inputs)


def _as_output(values: Array, output: Operand, layout: Layout) -> Array:
    """Returns what an output holds that starts at, or some elements into, an input with these values."""
    if output.lead:
        values = np.concatenate([np.roll(row, -output.lead) for row in np.split(values, layout.starts(output)[1:-1])])
    return values.view(output.format.dtype)


def _sentinels(
    fmt: Format, lengths: Array, takes_second: Array, avoided: Array | None, swapped: bool, may_be_view: bool
) -> Array:
    """Returns one of two patterns for each test, so that an element which is left untouched can't pass.

    For floats one is a NaN and one is finite, since a kernel that reads its output may ignore either.
    """
    if fmt.kind == "struct":
        return np.repeat(np.where(takes_second, 0x5A, 0xA5).astype(np.uint8), lengths * fmt.size).view(fmt.dtype)
    part = fmt.part
    first = signalling_nan(part, 0xA5) if part.has_infinity and part.size > 1 else int.from_bytes(b"\xa5" * part.size)
    second = int.from_bytes(b"\x5a" * part.size)
    patterns = np.array([first, second], part.bits)[takes_second.astype(np.intp)]
    # The second run's sentinel is the first run's other one, also where that had to avoid a value.
    flip = part.bits.type(first ^ second)
    unswapped = patterns ^ flip if swapped else patterns
    taken = None if avoided is None else avoided.view(part.bits)
    is_uniform = may_be_view and not fmt.is_complex and (patterns == patterns[0]).all()
    if is_uniform and (taken is None or unswapped[0] not in taken):
        return np.broadcast_to(patterns[:1].view(fmt.dtype), lengths.sum())
    bits = np.repeat(unswapped, lengths * (fmt.size // part.size))
    if taken is not None:
        bits[bits == taken] ^= flip
    return (bits ^ flip if swapped else bits).view(fmt.dtype)
