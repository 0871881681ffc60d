"""Makes a further C call on some tests' data, such as that of `--reference-call`, and keeps its faults apart."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from codelet_test.engine.events import faults_of
from codelet_test.engine.places import unsteady_places
from codelet_test.engine.poison import poison
from codelet_test.model.case import Case
from codelet_test.model.fault import Fault
from codelet_test.model.kernel import Job, Observation
from codelet_test.model.settings import Settings
from codelet_test.model.subject import SideCall
from codelet_test.numerics.formats import Array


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
    settings = replace(settings, judges_later_calls=False)
    seen, fills = _observe(cases, inputs, settings, swapped=False)
    faults = {test: faults_of(cases[test], events, f"the {side.role} call") for test, events in seen.events.items()}
    unusable = {*faults, *seen.unfinished}
    # A second run would wait for each timeout again.
    if fills and not any(fault.kind == "timeout" for found in faults.values() for fault in found):
        again, other_fills = _observe(cases, inputs, settings, swapped=True)
        for test, fault in _unsteady(cases, (fills, other_fills), (seen, again)):
            if test not in unusable:
                faults.setdefault(test, [fault])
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
    cases: Sequence[Case], fills: Sequence[Sequence[Array]], runs: Sequence[Observation]
) -> Iterator[tuple[int, Fault]]:
    """The tests whose outputs differ between two runs that found different things in them."""
    for index, operand in enumerate(cases[0].vertex.outputs):
        pairs = unsteady_places(operand, [each[index] for each in fills], [run.outputs[index] for run in runs])
        for untouched, differing in pairs:
            for test, _, own in untouched.by_test(cases):
                yield test, Fault("unwritten", f"nothing was written to {own.label(own.positions[0])}")
            for test, _, own in differing.by_test(cases):
                text = f"differs from one run to the next; if the call reads {operand.name}, write it in place"
                yield test, Fault("mismatch", f"{own.label(own.positions[0])} {text}")


def with_side_faults(own: dict[int, list[Fault]], blamed: dict[int, list[Fault]]) -> dict[int, list[Fault]]:
    """Inputs on which a side call dies too are undefined, and so no fault of the kernel."""
    return own | {
        test: [*faults, *(fault for fault in own.get(test, ()) if not _is_shared_death(fault, faults))]
        for test, faults in blamed.items()
    }


def _is_shared_death(fault: Fault, blamed: list[Fault]) -> bool:
    return fault.kind in ("crash", "timeout") and any(each.message.startswith(f"{fault.kind} in ") for each in blamed)


def _blamed(side: SideCall, fault: Fault) -> Fault:
    lines = [f"{fault.kind} in {side.flag}, not in the kernel", *fault.message.replace("--call", side.flag).split("\n")]
    if "SIGFPE" in fault.message:
        lines.append("to leave out the inputs for which it is undefined, name its --operation, or give a --domain")
    return replace(fault, kind=side.role, message="\n".join(lines))
