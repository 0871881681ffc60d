"""Makes a further C call on some tests' data, such as that of `--reference-call`, and keeps its faults apart."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from codelet_test.check.events import faults_of
from codelet_test.check.fault import Fault
from codelet_test.check.poison import poison
from codelet_test.devices.interface import Job, Observation
from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import decode
from codelet_test.numerics.ulp import identical
from codelet_test.plan.case import Case
from codelet_test.plan.settings import Settings
from codelet_test.plan.vertex import SideCall


class SideResult(NamedTuple):
    # One flat array for each output of the side call.
    outputs: Sequence[Array]
    # By the test's index: faults whose kind is the call's role.
    faults: dict[int, list[Fault]]
    # The tests whose outputs mean nothing: those with a fault, and those that were not run after many timeouts.
    unusable: set[int]


def run_side_call(side: SideCall, cases: Sequence[Case], inputs: Sequence[Array], settings: Settings) -> SideResult:
    """At the sizes and alignments of `cases`, which may be those of the kernel under test."""
    cases = [case._replace(vertex=side.vertex) for case in cases]
    seen, fills = _observe(cases, inputs, settings, swapped=False)
    faults = {test: faults_of(cases[test], events, f"the {side.role} call") for test, events in seen.events.items()}
    unusable = {*faults, *seen.unfinished}
    # A second run would wait for each timeout again.
    if fills and not any(fault.kind == "timeout" for found in faults.values() for fault in found):
        again, _ = _observe(cases, inputs, settings, swapped=True)
        for test, fault in _unsteady(side, cases, fills, seen, again).items():
            if test not in unusable:
                faults[test] = [fault]
    blamed = {test: [_blamed(side, fault) for fault in found] for test, found in faults.items()}
    return SideResult(seen.outputs, blamed, unusable | set(faults))


def _observe(
    cases: Sequence[Case], inputs: Sequence[Array], settings: Settings, swapped: bool
) -> tuple[Observation, list[Array]]:
    vertex = cases[0].vertex
    fills = [
        poison(operand.format, [sum(case.rows_of(operand)) for case in cases], None, swapped)
        for operand in vertex.outputs
        if not operand.is_input
    ]
    return vertex.kernel.run(Job(cases, [*inputs, *fills], settings)), fills


def _unsteady(
    side: SideCall, cases: Sequence[Case], fills: Sequence[Array], first: Observation, second: Observation
) -> dict[int, Fault]:
    """The tests whose outputs differ between two runs that found different things in them."""
    faults = {}
    for operand, fill, one, other in zip(side.vertex.outputs, fills, first.outputs, second.outputs, strict=True):
        fmt = operand.format
        at = np.flatnonzero(one.view(fmt.bits) != other.view(fmt.bits))
        is_untouched = one[at].view(fmt.bits) == fill[at].view(fmt.bits)
        differs = is_untouched | ~identical(decode(fmt, one[at]), decode(fmt, other[at]))
        at, is_untouched = at[differs], is_untouched[differs]
        starts = np.cumsum([0, *(sum(case.rows_of(operand)) for case in cases)])
        tests, firsts = np.unique(np.searchsorted(starts, at, side="right") - 1, return_index=True)
        for test, index in zip(tests.tolist(), firsts.tolist(), strict=True):
            place = f"{operand.name}[{at[index] - starts[test]}]"
            if is_untouched[index]:
                faults[test] = Fault("unwritten", f"nothing was written to {place}")
            else:
                text = f"{place} differs from one run to the next; if the call reads {operand.name}, write it in place"
                faults[test] = Fault("mismatch", text)
    return faults


def _blamed(side: SideCall, fault: Fault) -> Fault:
    lines = [f"{fault.kind} in {side.flag}, not in the kernel", *fault.message.replace("--call", side.flag).split("\n")]
    if "SIGFPE" in fault.message:
        lines.append("to leave out the inputs for which it is undefined, name its --operation, or give a --domain")
    return replace(fault, kind=side.role, message="\n".join(lines))
