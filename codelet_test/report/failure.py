"""The text of a failure report."""

from collections.abc import Sequence
from typing import NamedTuple

from codelet_test.diagnosis.diagnose import survey_in
from codelet_test.inputs.data import draw_inputs
from codelet_test.model.fault import Fault, MemoryMap
from codelet_test.model.result import Result
from codelet_test.numerics.text import decimals
from codelet_test.report.tally import Cause

_MAP_WIDTH = 64
_MARGIN = 4
_MOST_INPUTS = 16
_SYMBOLS = {"row": "o", "guard": ".", "fault": "X"}


class Worst(NamedTuple):
    """The worst wrong value of a run: its test, its line with the inputs around it, and the command for that test."""

    heading: str
    lines: list[str]
    repro: str


def headline(causes: Sequence[Cause]) -> str:
    counts = ", ".join(f"{cause.kind} in {cause.count} test{'s' * (cause.count > 1)}" for cause in causes)
    return f"FAILED {causes[0].smallest.case.vertex.label}: {counts}"


def report_lines(causes: Sequence[Cause]) -> list[str]:
    """All of one failure's report below its headline; the last line is the command."""
    details = [f"  {line}" for cause in causes for line in body(cause)]
    warning = [f"  {line}" for line in rerun_remarks(causes)]
    return [*details, *warning, "  to run it again:", f"    {causes[0].smallest.repro}"]


def rerun_remarks(causes: Sequence[Cause]) -> list[str]:
    """What a reader must know before trying the command."""
    lines = []
    for cause in causes:
        runs, failures = cause.diagnosis.reruns if cause.diagnosis else (0, 0)
        if runs and not failures:
            lines.append(
                f"run again alone, this test passed the {cause.kind} check: the fault comes by chance, "
                "or from earlier calls, so run the whole command to see it"
            )
        elif failures < runs:
            count = f"{failures} of {runs} runs"
            lines.append(f"run again alone, this test had its {cause.kind} in {count}: the fault comes by chance")
    return lines


def faults_text(result: Result) -> str:
    """The faults of one test, as it ran."""
    lines = [line for fault in result.faults for line in (f"{fault.kind}:", *(f"  {x}" for x in details(fault)))]
    return "\n".join([*lines, "to run it again:", f"  {result.repro}"])


def body(cause: Cause) -> list[str]:
    """The smallest test's fault, when it happens, and what would excuse it."""
    smallest = cause.smallest
    lines = [line for fault in smallest.faults if fault.kind == cause.kind for line in details(fault)]
    lines += remarks(cause)
    if cause.classes:
        lines.append(classes_line(cause))
    if worst := worst_of(cause):
        lines += [f"{worst.heading}:", *(f"  {line}" for line in worst.lines), f"  to run the worst: {worst.repro}"]
    return [f"{cause.kind} in {smallest.case.description}", *(f"  {line}" for line in (*lines, *advice(cause)))]


def classes_line(cause: Cause) -> str:
    counts = ", ".join(f"{name}: {count}" for name, count in cause.classes.most_common())
    return f"wrong values in the run, by class: {counts}"


def worst_of(cause: Cause) -> Worst | None:
    """None if the smallest test's own lines begin with a value that is as bad."""
    worst = cause.worst
    if not worst or not (survey := survey_in(worst)):
        return None
    own = survey_in(cause.smallest)
    if own and own.rank >= survey.rank and any(each.message.startswith(own.line) for each in cause.smallest.faults):
        return None
    heading = f"the worst, in {worst.case.description}"
    if not cause.diagnosis or not cause.diagnosis.worst:
        return Worst(heading, [survey.line], worst.repro)
    if not cause.diagnosis.worst_fails_alone:
        heading += " (not as bad when run again alone)"
    return Worst(heading, [survey.line, *_input_lines(worst)], worst.repro)


def _input_lines(result: Result) -> list[str]:
    """A short test that has not shrunk to one element needs the others, so one of them may be the cause."""
    case = result.case
    if not 1 < case.elements <= _MOST_INPUTS or case.vertex.shape.family == "reduce":
        return []
    pairs = zip(case.vertex.plain.inputs, draw_inputs([case], result.settings.seed), strict=True)
    return [
        f"all of {operand.name}: {', '.join(decimals(operand.format, values))}"
        for operand, values in pairs
        if values.dtype == operand.format.dtype
    ]


def remarks(cause: Cause) -> list[str]:
    """What shrinking found out."""
    smallest, first, lines = cause.smallest, cause.first, []
    if cause.diagnosis and _shape(smallest) != _shape(first):
        before, after = (_last_line(result, cause.kind) for result in (first, smallest))
        count = f" ({before})" if before.startswith("Failed: ") and before != after else ""
        verb = "first seen in" if smallest.case.elements > first.case.elements else "shrunk from"
        lines.append(f"{verb} {first.case.description}{count}")
    if cause.diagnosis and cause.diagnosis.patterns:
        lines.append(f"pattern: {'; '.join(cause.diagnosis.patterns)}")
    if cause.also_in_place:
        lines.append(f"it fails alike with out in place of {' or '.join(cause.also_in_place)}; those tests are counted")
    return lines


def advice(cause: Cause) -> list[str]:
    """It comes last, so that the reader has seen what the flag would hide."""
    if not cause.diagnosis or not cause.diagnosis.excuses:
        return []
    return [f"if that is the kernel's contract, say so with {' or '.join(cause.diagnosis.excuses)}"]


def _shape(result: Result) -> tuple[object, ...]:
    return result.case.at_full_length.rows, result.case.align, result.case.offsets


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
