"""Judges the tests whose calls gave different results. Each may be right: threads can sum in any order, for one."""

from collections.abc import Mapping
from dataclasses import replace

from codelet_test.model.fault import Fault


def with_first_calls(
    faults: Mapping[int, list[Fault]], changes: Mapping[int, str], first_faults: Mapping[int, list[Fault]]
) -> dict[int, list[Fault]]:
    """For the tests in `changes`, `faults` are those of a later call, and `first_faults` those of the first."""
    merged = dict(faults)
    for test, note in changes.items():
        first = first_faults.get(test, [])
        kinds = {fault.kind for fault in first}
        later = [_noted(fault, note) for fault in faults.get(test, ()) if fault.kind not in kinds]
        merged[test] = [*first, *later]
    return merged


def _noted(fault: Fault, note: str) -> Fault:
    if fault.kind not in ("mismatch", "unwritten"):
        return fault
    lines = fault.message.split("\n")
    # The line with the count stays the last.
    lines.insert(len(lines) - 1 if lines[-1].startswith("Failed:") else len(lines), note)
    return replace(fault, message="\n".join(lines))
