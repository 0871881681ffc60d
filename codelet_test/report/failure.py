"""The text of a failure report."""

from collections.abc import Sequence

from codelet_test.check.fault import Fault, MemoryMap
from codelet_test.check.result import Result
from codelet_test.report.tally import Cause

_MAP_WIDTH = 64
_MARGIN = 4
_SYMBOLS = {"row": "o", "guard": ".", "fault": "X"}


def headline(causes: Sequence[Cause]) -> str:
    counts = ", ".join(f"{cause.kind} in {cause.count} test{'s' * (cause.count > 1)}" for cause in causes)
    return f"FAILED {causes[0].smallest.case.vertex.label}: {counts}"


def report_lines(causes: Sequence[Cause]) -> list[str]:
    """All of one failure's report below its headline; the last line is the command."""
    details = [f"  {line}" for cause in causes for line in body(cause)]
    return [*details, "  to run it again:", f"    {causes[0].smallest.repro}"]


def faults_text(result: Result) -> str:
    """The faults of one test, as it ran."""
    lines = [line for fault in result.faults for line in (f"{fault.kind}:", *(f"  {x}" for x in details(fault)))]
    return "\n".join([*lines, "to run it again:", f"  {result.repro}"])


def body(cause: Cause) -> list[str]:
    """The smallest test's fault, when it happens, and what would excuse it."""
    smallest = cause.smallest
    lines = [line for fault in smallest.faults if fault.kind == cause.kind for line in details(fault)]
    return [f"{cause.kind} in {smallest.case.description}", *(f"  {line}" for line in (*lines, *remarks(cause)))]


def remarks(cause: Cause) -> list[str]:
    """What shrinking found out."""
    smallest, first, lines = cause.smallest, cause.first, []
    if smallest.case.rows != first.case.rows or smallest.case.align != first.case.align:
        before, after = (_last_line(result, cause.kind) for result in (first, smallest))
        count = f" ({before})" if before.startswith("Failed: ") and before != after else ""
        lines.append(f"shrunk from {first.case.description}{count}")
    if cause.diagnosis and cause.diagnosis.patterns:
        lines.append(f"pattern: {'; '.join(cause.diagnosis.patterns)}")
    if cause.diagnosis and cause.diagnosis.excuses:
        lines.append(f"if that is the kernel's contract, say so with {' or '.join(cause.diagnosis.excuses)}")
    return lines


def _last_line(result: Result, kind: str) -> str:
    return next(fault for fault in result.faults if fault.kind == kind).message.rpartition("\n")[2]


def details(fault: Fault) -> list[str]:
    lines = fault.message.split("\n")
    if fault.memory_map:
        # The contract has `Failed: ...` end the details.
        at = len(lines) - lines[-1].startswith("Failed: ")
        lines[at:at] = draw_map(fault.memory_map)
    return lines


def map_cells(memory: MemoryMap) -> dict[int, str]:
    """The elements around the first that is marked, by index: each is of the row, a guard or the fault."""
    first = memory.marks[0][0]
    low = min(-_MARGIN, first)
    high = max(memory.length + _MARGIN, *(stop for _, stop in memory.marks))
    if high - low > _MAP_WIDTH:
        low = max(low, min(first - _MAP_WIDTH // 2, high - _MAP_WIDTH))
        high = low + _MAP_WIDTH
    cells = {}
    for index in range(low, high):
        is_marked = any(start <= index < stop for start, stop in memory.marks)
        cells[index] = "fault" if is_marked else "row" if 0 <= index < memory.length else "guard"
    return cells


def draw_map(memory: MemoryMap) -> list[str]:
    """One character for each element, over the indices of the ends."""
    cells = map_cells(memory)
    text = "".join("[" * (at == 0) + "]" * (at == memory.length) + _SYMBOLS[cell] for at, cell in cells.items())
    legend = f"elements {min(cells)} to {max(cells)}:  [o] the row   . guard   X the fault"
    return [f"{memory.label}  {text}", f"{' ' * len(memory.label)}  {legend}"]
