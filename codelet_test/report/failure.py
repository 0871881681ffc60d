"""The text of a failure report."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from codelet_test.diagnosis.findings import survey_in
from codelet_test.model.case import Layout
from codelet_test.model.fault import Fault, Grid, MemoryMap, exception_in
from codelet_test.model.result import Result
from codelet_test.numerics.text import decimals
from codelet_test.report.summary import FailureGroup

_MAP_WIDTH = 64
_MARGIN = 4
_MOST_EXCEPTIONS = 4
_MOST_INPUTS = 16
_SYMBOLS = {"row": "o", "guard": ".", "fault": "X"}


class Worst(NamedTuple):
    """The worst wrong value of a run: its test, its line with the inputs around it, and the command for that test."""

    heading: str
    lines: list[str]
    repro: str


class WiderMap(NamedTuple):
    """The map of a test that is larger than the smallest."""

    heading: str
    grid: Grid


def tests_text(count: int) -> str:
    return "1 test" if count == 1 else f"{count} tests"


def headline(groups: Sequence[FailureGroup]) -> str:
    counts = ", ".join(f"{group.kind} in {tests_text(group.count)}" for group in groups)
    return f"FAILED {groups[0].smallest.subject.spec.label}: {counts}"


def report_lines(groups: Sequence[FailureGroup]) -> list[str]:
    """Returns all of one failure's report below its headline; the last line is the command."""
    details = [f"  {line}" for group in groups for line in body(group)]
    warning = [f"  {line}" for line in rerun_remarks(groups)]
    return [*details, *warning, "  to run it again:", f"    {groups[0].smallest.repro}"]


def rerun_remarks(groups: Sequence[FailureGroup]) -> list[str]:
    """Returns what a reader must know before trying the command."""
    lines = []
    for group in groups:
        runs, failures = group.diagnosis.reruns if group.diagnosis else (0, 0)
        if runs and not failures:
            lines.append(
                f"run again alone, this test passed the {group.kind} check: the fault comes by chance, "
                "or from earlier calls, so run the whole command to see it"
            )
        elif failures < runs:
            count = f"{failures} of {runs} runs"
            lines.append(f"run again alone, this test had its {group.kind} in {count}: the fault comes by chance")
    return lines


def faults_text(result: Result) -> str:
    """Returns the faults of one test, as it ran."""
    lines = [line for fault in result.faults for line in (f"{fault.kind}:", *(f"  {x}" for x in details(fault)))]
    return "\n".join([*lines, "to run it again:", f"  {result.repro}"])


def body(group: FailureGroup) -> list[str]:
    """Returns the smallest test's fault, when it happens, and the flags that would allow it."""
    smallest = group.smallest
    lines = [line for fault in smallest.faults if fault.kind == group.kind for line in details(fault)]
    lines += remarks(group)
    if wider := wider_map(group):
        lines += [f"{wider.heading}:", *(f"  {line}" for line in _draw_grid(wider.grid, group.kind))]
    if group.classes:
        lines.append(classes_line(group))
    if worst := worst_of(group):
        lines += [f"{worst.heading}:", *(f"  {line}" for line in worst.lines), f"  to run the worst: {worst.repro}"]
    return [f"{group.kind} in {_description(smallest)}", *(f"  {line}" for line in (*lines, *advice(group)))]


def wider_map(group: FailureGroup) -> WiderMap | None:
    if not group.diagnosis or not (wider := group.diagnosis.wider):
        return None
    grid = next(fault.memory_map for fault in wider.faults if fault.kind == group.kind)
    assert isinstance(grid, Grid)
    return WiderMap(f"in a larger test, [{wider.case.size}]", grid)


def classes_line(group: FailureGroup) -> str:
    counts = ", ".join(f"{name}: {count}" for name, count in group.classes.most_common())
    return f"wrong values in the run, by class: {counts}"


def worst_of(group: FailureGroup) -> Worst | None:
    """Returns None if the smallest test's own lines begin with a value that is as bad."""
    worst = group.worst
    if not worst or not (survey := survey_in(worst)):
        return None
    own = survey_in(group.smallest)
    if own and own.rank >= survey.rank and any(each.message.startswith(own.line) for each in group.smallest.faults):
        return None
    heading = f"the worst, in {_description(worst)}"
    if not group.diagnosis or not group.diagnosis.worst:
        return Worst(heading, [survey.line], worst.repro)
    if not group.diagnosis.worst_fails_alone:
        heading += " (not as bad when run again alone)"
    return Worst(heading, [survey.line, *_input_lines(worst)], worst.repro)


def _input_lines(result: Result) -> list[str]:
    """A short test that has not shrunk to one element needs the others, so one of them may be the cause."""
    case, subject, spec = result.case, result.subject, result.subject.spec
    least = 1 if spec.signature.is_shaped else 2
    if not least <= case.elements <= _MOST_INPUTS or spec.operation.is_fold:
        return []
    drawn = subject.data.draw(spec, Layout([case]), result.settings.seed)
    return [
        f"{'all of ' if operand.axes or least > 1 else ''}{operand.name}: "
        + ", ".join(decimals(operand.format, drawn[operand.name]))
        for operand in spec.values.inputs
        if drawn[operand.name].dtype == operand.format.dtype and len(drawn[operand.name])
    ]


def remarks(group: FailureGroup) -> list[str]:
    """Returns what shrinking found out."""
    smallest, first, lines = group.smallest, group.first, []
    if group.kind == "mismatch" and smallest.subject.spec.signature.is_shaped:
        lines += _input_lines(smallest)
    if group.diagnosis and _shape(smallest) != _shape(first):
        before, after = (_last_line(result, group.kind) for result in (first, smallest))
        count = f" ({before})" if before.startswith("Failed: ") and before != after else ""
        verb = "first seen in" if smallest.case.elements > first.case.elements else "shrunk from"
        lines.append(f"{verb} {_description(first)}{count}")
    if group.diagnosis and group.diagnosis.patterns:
        lines.append(f"pattern: {'; '.join(group.diagnosis.patterns)}")
    if group.also_in_place:
        lines.append(f"it fails alike with out in place of {' or '.join(group.also_in_place)}; those tests are counted")
    return [*lines, *_other_exceptions(group)]


def _other_exceptions(group: FailureGroup) -> Iterator[str]:
    """An exception for an empty input must not hide the real one."""
    shown = set(map(exception_in, group.smallest.faults))
    others = [result for exception, result in group.by_exception.items() if exception not in shown]
    for result in others[:_MOST_EXCEPTIONS]:
        yield f"another exception, in {_description(result)}:"
        yield from (f"  {line}" for fault in result.faults if fault.kind == "crash" for line in details(fault))
        yield f"  to run that: {result.repro}"


def advice(group: FailureGroup) -> list[str]:
    """It comes last, so that the reader has seen what the flag would hide."""
    if not group.diagnosis or not group.diagnosis.suggested_flags:
        return []
    return [f"if that is the kernel's contract, say so with {' or '.join(group.diagnosis.suggested_flags)}"]


def _description(result: Result) -> str:
    return result.subject.describe(result.case)


def _shape(result: Result) -> tuple[object, ...]:
    return (
        result.case.size if result.case.size.names else result.case.at_full_length.rows,
        result.case.align,
        result.case.offsets,
    )


def _last_line(result: Result, kind: str) -> str:
    return next(fault for fault in result.faults if fault.kind == kind).message.rpartition("\n")[2]


def details(fault: Fault) -> list[str]:
    lines = fault.message.split("\n")
    if fault.memory_map:
        # The contract has `Failed: ...` end the details.
        at = len(lines) - 1 if lines[-1].startswith("Failed: ") else len(lines)
        memory = fault.memory_map
        lines[at:at] = _draw_grid(memory, fault.kind) if isinstance(memory, Grid) else _draw_map(memory)
    return lines


def map_cells(memory: MemoryMap) -> dict[int, str]:
    """Returns the elements around the first that is marked, by index: each is of the row, a guard or the fault."""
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


def grid_legend(grid: Grid) -> str:
    (rows, columns), (down, across) = grid.shape, grid.axes
    cells = "" if grid.cell == (1, 1) else "; a cell is {} by {} elements".format(*grid.cell)
    return f"{grid.label}: {down} = {rows} down, {across} = {columns} across{cells}"


def _draw_grid(grid: Grid, kind: str) -> list[str]:
    """Draws each row of cells after the index of its first row."""
    width = len(str(grid.shape[0] - 1))
    lines = [f"  {place * grid.cell[0]:{width}}  {line}" for place, line in enumerate(grid.lines)]
    some = "" if grid.cell == (1, 1) else "   x partly"
    symbols = "o written   X unwritten" if kind == "unwritten" else "o right   X wrong"
    return [f"{grid_legend(grid)}:  {symbols}{some}", *lines]


def _draw_map(memory: MemoryMap) -> list[str]:
    """Draws one character for each element, over the indices of the ends."""
    cells = map_cells(memory)
    brackets = {0: "[", memory.length: "]"} if memory.length else {0: "[]"}
    text = "".join(brackets.get(at, "") + _SYMBOLS[cell] for at, cell in cells.items())
    legend = f"elements {min(cells)} to {max(cells)}:  [o] the row   . guard   X the fault"
    return [f"{memory.label}  {text}", f"{' ' * len(memory.label)}  {legend}"]
