"""Gets a function's results for any inputs from its device."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from codelet_test.engine.events import faults_of
from codelet_test.engine.poison import poison
from codelet_test.model.case import sized
from codelet_test.model.fault import Fault
from codelet_test.model.kernel import Job, Kernel
from codelet_test.model.limits import NATIVE_VECTOR_BYTES
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Vertex
from codelet_test.numerics.formats import Array
from codelet_test.numerics.text import decimal_and_hex, decimals
from codelet_test.plan.sizes import Size
from codelet_test.plan.sweep import legal_length, longest_row

# Short enough for a 16-bit count and to stay in cache.
_LONGEST_CALL = 16_384


class Results(NamedTuple):
    # None if a call did not finish. The next call may overwrite them.
    values: Array | None
    faults: list[Fault]


def results_for(vertex: Vertex, inputs: Sequence[Array], settings: Settings) -> Results:
    results = _call(vertex, inputs, settings)
    if results.values is not None:
        return results
    # Halves the inputs while one half alone still stops the kernel. A vector stays whole.
    unit = vertex.contract.lanes or 1
    while len(inputs[0]) > unit:
        middle = len(inputs[0]) // unit // 2 * unit
        halves = ([values[part] for values in inputs] for part in (slice(middle), slice(middle, None)))
        if not (half := next((half for half in halves if _call(vertex, half, settings).values is None), None)):
            return results
        inputs = half
    shown = ", ".join(
        f"{{{', '.join(decimals(operand.format, values))}}}" if unit > 1 else decimal_and_hex(operand.format, values, 0)
        for operand, values in zip(vertex.inputs, inputs, strict=True)
    )
    return Results(None, [Fault(fault.kind, f"for the input {shown}, {fault.message}") for fault in results.faults])


def _call(vertex: Vertex, inputs: Sequence[Array], settings: Settings) -> Results:
    count, is_scalar = len(inputs[0]), vertex.shape.second == "scalar"
    cuts = set(range(0, count, min(_LONGEST_CALL, longest_row(vertex) or 1)))
    for values in inputs[1:] if is_scalar else ():
        cuts.update((np.flatnonzero(np.diff(values.view(f"u{values.itemsize}"))) + 1).tolist())
    spans = list(pairwise([*sorted(cuts), count]))
    wanted = [stop - start for start, stop in spans]
    # Aligned, but not at a page's start, where a native kernel would be run a second time.
    align = NATIVE_VECTOR_BYTES * vertex.is_native
    case_for = {n: sized(vertex, Size((legal_length(vertex, n),)))._replace(align=align) for n in set(wanted)}
    cases = [case_for[n] for n in wanted]
    lengths = [case.rows[0] for case in cases]
    contents = list(inputs)
    if is_filled := sum(lengths) > count:
        # A call that the kernel's contract does not allow is filled up with its last input.
        places = [
            np.minimum(np.arange(start, start + n), stop - 1) for (start, stop), n in zip(spans, lengths, strict=True)
        ]
        contents = [values[np.concatenate(places)] for values in inputs]
    if is_scalar:
        contents[1:] = [values[[start for start, _ in spans]] for values in inputs[1:]]
    if vertex.is_native and len(case_for) == 1:
        fill = np.broadcast_to(poison(vertex.output_type, lengths[:1], None)[:1], sum(lengths))
    else:
        fill = poison(vertex.output_type, lengths, None)
    contents += [fill] * len(vertex.shape.outputs)

    kernel: Kernel = vertex.kernel
    seen = kernel.run(Job(cases, contents, settings, borrows_outputs=True))
    faults = next((faults_of(cases[test], events) for test, events in seen.events.items()), [])
    if seen.unfinished:
        return Results(None, faults_of(cases[min(seen.unfinished)], seen.events[min(seen.unfinished)]))
    if not is_filled:
        return Results(seen.outputs[0], faults)
    is_own = [np.arange(n) < stop - start for (start, stop), n in zip(spans, lengths, strict=True)]
    return Results(seen.outputs[0][np.concatenate(is_own)], faults)
