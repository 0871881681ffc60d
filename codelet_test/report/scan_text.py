"""The table of a scan, worst first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from codelet_test.model.result import Result
from codelet_test.model.scanned import KernelRow, Severity
from codelet_test.model.targets import on_target
from codelet_test.printable import printable
from codelet_test.report.console import Console
from codelet_test.report.summary import RunSummary
from codelet_test.report.terminal import note_lines

_VERDICTS = {
    Severity.MEMORY: ("FAULT", "red"),
    Severity.GROSS: ("WRONG", "red"),
    Severity.EXTREME: ("EXTREME", "red"),
    Severity.ROUNDING: ("rounding", "green"),
    Severity.NONE: ("passed", "green"),
}
_STATUSES = ("failed", "passed", "not-understood", "skipped")
_WIDEST_COLUMN = 60


def verdict_of(row: KernelRow) -> tuple[str, str]:
    """Returns the word that opens a row, and its colour."""
    if row.is_known:
        return "known", "yellow"
    return _VERDICTS[row.severity] if row.status in ("passed", "failed") else (row.status.replace("-", " "), "yellow")


def in_order(rows: Sequence[KernelRow]) -> list[KernelRow]:
    return sorted(rows, key=lambda row: (_STATUSES.index(row.status), row.is_known, -row.severity))


def counts_line(rows: Sequence[KernelRow]) -> str:
    counts = Counter(row.status for row in rows)
    parts = ", ".join(f"{counts[status]} {status.replace('-', ' ')}" for status in _STATUSES if counts[status])  # type: ignore[index]
    if known := sum(row.is_known for row in rows):
        parts = parts.replace(" failed", f" failed ({known} known)")
    return f"{len(rows)} kernel{'' if len(rows) == 1 else 's'}{': ' if parts else ''}{parts}"


@dataclass
class ScanText:
    console: Console
    quiet: bool = False

    def add(self, results: Sequence[Result]) -> None:
        """The table is sorted, so it comes only at the end."""

    def finish(self, run: RunSummary) -> None:
        rows = [row for row in in_order(run.kernels) if row.status != "passed" or not self.quiet]
        lines = [*self._table(rows), ""] if rows else []
        lines += note_lines(self.console, run)
        if run.is_interrupted:
            lines.append(self.console.paint(f"Interrupted after {len(run.kernels)} of {run.planned} kernels", "yellow"))
        self.console.write([*lines, counts_line(run.kernels)])

    def _table(self, rows: Sequence[KernelRow]) -> Iterator[str]:
        cells = [("verdict", "kernel", "held to", "finding")]
        cells += [
            (
                verdict_of(row)[0],
                on_target(row.name, row.target),
                row.held_to,
                "  ".join(filter(None, (row.reason, str(row.timing or "")))),
            )
            for row in rows
        ]
        widths = [min(max(len(each[column]) for each in cells), _WIDEST_COLUMN) for column in range(3)]
        for row, (verdict, *others, finding) in zip((None, *rows), cells, strict=True):
            first = (
                self.console.paint(verdict.ljust(widths[0]), verdict_of(row)[1]) if row else verdict.ljust(widths[0])
            )
            yield f"{first}  {printable('  '.join([*map(str.ljust, others, widths[1:]), finding]))}".rstrip()
            if row and row.command:
                yield f"    {self.console.paint(row.command, 'cyan') if row.status == 'failed' else row.command}"


def dry_run_lines(rows: Sequence[KernelRow]) -> Iterator[str]:
    width = min(max(len(row.name) for row in rows), _WIDEST_COLUMN)
    for row in rows:
        plan = f"not called: {row.reason}" if row.reason else f"against {row.twin}" if row.twin else ""
        yield printable(f"{row.name.ljust(width)}  {row.place}  {plan}".rstrip())
    yield f"{sum(not row.reason for row in rows)} of {len(rows)} functions would be called; none was"
