"""The text of a failure report."""

from collections.abc import Sequence

from codelet_test.check.fault import MemoryMap
from codelet_test.check.result import Result
from codelet_test.report.tally import Cause

_MAP_WIDTH = 64
_MARGIN = 4


def headline(causes: Sequence[Cause]) -> str:
    counts = ", ".join(f"{cause.kind} in {cause.count} test{'s' * (cause.count > 1)}" for cause in causes)
    return f"FAILED {causes[0].smallest.case.vertex.label}: {counts}"


def body(result: Result, kinds: Sequence[str]) -> list[str]:
    """The lines that show a test's faults of these kinds."""
    lines = []
    for fault in result.faults:
        if fault.kind in kinds:
            lines.append(f"{fault.kind} in {result.case.description}")
            details = fault.message.split("\n")
            if fault.memory_map:
                # The contract has `Failed: ...` end the details.
                at = len(details) - details[-1].startswith("Failed: ")
                details[at:at] = draw_map(fault.memory_map)
            lines += [f"  {line}" for line in details]
    return lines


def draw_map(memory: MemoryMap) -> list[str]:
    """One character for each element around the first that is marked, under the indices of the ends."""
    first = memory.marks[0][0]
    low = min(-_MARGIN, first)
    high = max(memory.length + _MARGIN, *(stop for _, stop in memory.marks))
    if high - low > _MAP_WIDTH:
        low = max(low, min(first - _MAP_WIDTH // 2, high - _MAP_WIDTH))
        high = low + _MAP_WIDTH
    cells = ""
    for index in range(low, high):
        cells += "[" * (index == 0) + "]" * (index == memory.length)
        is_marked = any(start <= index < stop for start, stop in memory.marks)
        cells += "X" if is_marked else "o" if 0 <= index < memory.length else "."
    legend = f"elements {low} to {high - 1}:  [o] the row   . guard   X the fault"
    return [f"{memory.label}  {cells}", f"{' ' * len(memory.label)}  {legend}"]
