"""The text output: a line for each test, then the failures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Protocol

from codelet_test.model.result import Result
from codelet_test.model.subject import Vertex
from codelet_test.numerics.text import decimals
from codelet_test.report import failure
from codelet_test.report.console import Console
from codelet_test.report.record import ALL_PASSED, Record
from codelet_test.report.tally import Tally
from codelet_test.report.tiles import tile_table

if TYPE_CHECKING:
    from codelet_test.report.profile import LineProfile

# PopLibs' widths for a vertex's name.
_NAME_WIDTHS = {"unary": 70, "cast": 60}
_WIDEST = 79


class TextReport(Protocol):
    def add(self, results: Sequence[Result]) -> None: ...

    def finish(self, tally: Tally) -> None: ...


@dataclass
class Terminal:
    console: Console
    quiet: bool = False
    shows_cycles: bool = False
    shows_tiles: bool = False
    _profiles: dict[Vertex, "LineProfile"] = field(default_factory=dict)

    def add(self, results: Sequence[Result]) -> None:
        lines = []
        for result in results:
            if not self.quiet:
                lines.append(self.line(result, _NAME_WIDTHS.get(result.case.vertex.shape.family, _WIDEST)))
            if result.buffers:
                lines += _buffer_lines(result)
            lines += result.trace
            if result.profile:
                self._profile_of(result.case.vertex).add(result.profile)
        if not results[0].settings.check_values and not self.quiet:
            lines.append("Result not checked for correctness")
        if self.shows_tiles:
            lines += ["", tile_table(results), ""]
        self.console.write(lines)

    def finish(self, tally: Tally) -> None:
        paint, lines = self.console.paint, [line for profile in self._profiles.values() for line in profile.lines()]
        for causes in tally.failures():
            *details, repro = failure.report_lines(causes)
            lines += ["", paint(failure.headline(causes), "red"), *details, paint(repro, "cyan")]
        if tally.failed:
            lines.append("")
        lines += note_lines(self.console, tally)
        if self.quiet and tally.statuses["unchecked"]:
            lines.append(f"Result not checked for correctness in {tally.statuses['unchecked']} test(s)")
        if tally.is_interrupted:
            lines.append(paint(f"Interrupted after {tally.total} of {tally.planned} tests", "yellow"))
        self.console.write(lines)

    def line(self, result: Result, name_width: int) -> str:
        line = f"{result.case.vertex.label} ".ljust(name_width) + result.case.description
        if self.shows_cycles and result.cycles is not None:
            line += f"  launch:{result.launch_cycles}" * bool(result.launch_cycles) + f"  cycles:{result.cycles}"
        if result.timing:
            line += f"  {result.timing}"
        if result.comparison:
            line += f"  {result.comparison}"
        if result.recorded_cycles and result.cycles:
            line += f"  baseline:{result.recorded_cycles} ({result.cycles / result.recorded_cycles - 1:+.2%})"
        if result.faults:
            kinds = ", ".join(dict.fromkeys(fault.kind for fault in result.faults if fault.kind != "cycles"))
            if any(fault.kind == "cycles" for fault in result.faults):
                line += self.console.paint(" <<== FAIL", "red")
            line += self.console.paint(f"  FAILED: {kinds}", "red") if kinds else ""
        elif result.status == "unchecked" and result.settings.check_values:
            line += self.console.paint("  not run: too many timeouts", "yellow")
        return line

    def _profile_of(self, vertex: Vertex) -> "LineProfile":
        from codelet_test.report.profile import LineProfile  # Most runs have no assembly.

        return self._profiles.setdefault(vertex, LineProfile(vertex.label, vertex.kernel))


def note_lines(console: Console, tally: Tally) -> list[str]:
    return [console.paint(f"Note: {note}", "yellow") for note in tally.notes]


def summary_line(console: Console, record: Record) -> str:
    summary = record.summary()
    if summary["failed"]:
        verdict = console.paint(record.verdict, "red")
    else:
        verdict = console.paint(record.verdict, "green" if record.verdict == ALL_PASSED else "yellow")
    return f"{summary['total']} codelets tests run in total; {verdict}"


def _buffer_lines(result: Result) -> Iterator[str]:
    case = result.case
    for operand, values in zip((*case.vertex.inputs, *case.vertex.outputs), result.buffers, strict=True):
        texts = decimals(operand.format, values)
        bounds = pairwise(accumulate(case.rows_of(operand), initial=0))
        rows = ["{" + ", ".join(texts[start:stop]) + "}" for start, stop in bounds]
        if len(rows) == 1:
            yield f"{operand.name}: {rows[0]}"
        else:
            yield from (f"{operand.name}: {{", *(f"{row}," for row in rows), "}")
