"""The text output: a line for each test, then the failures; and the tables of `batch`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Protocol

from codelet_test.model.result import Result
from codelet_test.model.subject import Subject
from codelet_test.numerics.text import decimals
from codelet_test.report import failure
from codelet_test.report.console import Console, table
from codelet_test.report.summary import ALL_PASSED, STATUSES, RunSummary, SessionSummary

if TYPE_CHECKING:
    from codelet_test.report.profile import LineProfile


class TextReport(Protocol):
    def add(self, results: Sequence[Result]) -> None: ...

    def finish(self, run: RunSummary) -> None: ...


@dataclass
class Terminal:
    console: Console
    quiet: bool = False
    shows_cycles: bool = False
    shows_tiles: bool = False
    _profiles: dict[Subject, "LineProfile"] = field(default_factory=dict)

    def add(self, results: Sequence[Result]) -> None:
        lines = []
        for result in results:
            subject, metrics = result.subject, result.verdict.metrics
            if not self.quiet:
                lines.append(self.line(result, subject.naming.width))
            if result.verdict.buffers:
                lines += _buffer_lines(result)
            lines += metrics.trace
            if metrics.profile:
                from codelet_test.report.profile import LineProfile  # Most runs are spared its imports.

                self._profiles.setdefault(subject, LineProfile(subject)).add(metrics.profile)
        if not results[0].settings.check_values and not self.quiet:
            lines.append("Result not checked for correctness")
        if self.shows_tiles:
            from codelet_test.report.profile import tile_table  # Likewise.

            lines += ["", tile_table(results), ""]
        self.console.write(lines)

    def finish(self, run: RunSummary) -> None:
        paint, lines = self.console.paint, [line for profile in self._profiles.values() for line in profile.lines()]
        for groups in run.failures():
            *details, repro = failure.report_lines(groups)
            lines += ["", paint(failure.headline(groups), "red"), *details, paint(repro, "cyan")]
        if run.failed:
            lines.append("")
        lines += note_lines(self.console, run)
        if self.quiet and (unchecked := run.statuses["unchecked"] - run.known):
            lines.append(f"Result not checked for correctness in {unchecked} test(s)")
        if run.is_interrupted:
            lines.append(paint(f"Interrupted after {run.total} of {run.planned} tests", "yellow"))
        self.console.write(lines)

    def line(self, result: Result, name_width: int) -> str:
        subject, metrics = result.subject, result.verdict.metrics
        line = f"{subject.spec.label} ".ljust(name_width) + subject.describe(result.case)
        has_figures = self.shows_cycles or metrics.timing or result.verdict.comparison or result.recorded_cycles
        if result.verdict.status == "passed" and not (has_figures or result.recorded_speedup or result.known_faults):
            return line
        if self.shows_cycles and metrics.cycles is not None:
            if metrics.launch_cycles:
                line += f"  launch:{metrics.launch_cycles}"
            line += f"  cycles:{metrics.cycles}"
        if metrics.timing:
            line += f"  {metrics.timing}"
        if result.verdict.comparison:
            line += f"  {result.verdict.comparison}"
        if result.recorded_cycles and result.cycles:
            line += f"  baseline:{result.recorded_cycles} ({result.cycles / result.recorded_cycles - 1:+.2%})"
        if result.recorded_speedup:
            line += f"  baseline:{result.recorded_speedup:.2f}x"
        if result.known_faults:
            known = ", ".join(dict.fromkeys(fault.kind for fault in result.known_faults))
            line += self.console.paint(f"  known: {known}", "yellow")
        if result.faults:
            kinds = ", ".join(dict.fromkeys(fault.kind for fault in result.faults if fault.kind != "cycles"))
            if any(fault.kind == "cycles" for fault in result.faults):
                line += self.console.paint(" <<== FAIL", "red")
            line += self.console.paint(f"  FAILED: {kinds}", "red") if kinds else ""
        elif result.status == "unchecked" and result.settings.check_values and not result.known_faults:
            line += self.console.paint("  not run: too many timeouts", "yellow")
        return line


class FileTable:
    """The table of one options file, with a row for each kind of vertex."""

    def __init__(self) -> None:
        self._statuses: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, results: Sequence[Result]) -> None:
        for result in results:
            self._statuses[result.subject.naming.name][result.status] += 1

    def lines(self) -> list[str]:
        rows = [(name, n.total(), *(n[status] for status in STATUSES)) for name, n in self._statuses.items()]
        return _table(rows, ("vertex", "tests", *STATUSES)) if rows else []


def files_table(session: SessionSummary) -> list[str]:
    rows = [(run.title, run.command, *run.summary().values(), run.seconds) for run in session.runs]
    return _table(rows, ("file", "command", "tests", *STATUSES, "seconds"))


def note_lines(console: Console, run: RunSummary) -> list[str]:
    return [console.paint(f"Note: {note}", "yellow") for note in run.notes]


def summary_line(console: Console, session: SessionSummary) -> str:
    summary = session.summary()
    if session.fails:
        verdict = console.paint(session.verdict, "red")
    else:
        verdict = console.paint(session.verdict, "green" if session.verdict == ALL_PASSED else "yellow")
    return f"{summary['total']} codelets tests run in total; {verdict}"


def _buffer_lines(result: Result) -> Iterator[str]:
    case, signature = result.case, result.subject.spec.signature
    for operand, values in zip((*signature.inputs, *signature.outputs), result.verdict.buffers, strict=True):
        texts = decimals(operand.format, values)
        lengths = case.rows_of(operand)
        if operand.is_shaped and texts:
            lengths = operand.shape(case.dims)[-1:] * (len(texts) // operand.shape(case.dims)[-1])
        bounds = pairwise(accumulate(lengths, initial=0))
        rows = ["{" + ", ".join(texts[start:stop]) + "}" for start, stop in bounds]
        if len(rows) == 1:
            yield f"{operand.name}: {rows[0]}"
        else:
            yield from (f"{operand.name}: {{", *(f"{row}," for row in rows), "}")


def _table(rows: Sequence[Sequence[object]], headers: Sequence[str]) -> list[str]:
    return table(rows, headers, floatfmt=".1f", disable_numparse=[0]).split("\n")
