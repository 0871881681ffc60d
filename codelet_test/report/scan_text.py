"""The table of a scan in the terminal, worst first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from codelet_test.model.result import Result
from codelet_test.model.scanned import KernelRow
from codelet_test.printable import printable
from codelet_test.report.console import Console
from codelet_test.report.scan_table import by_rank, counts_line, rank_of, speed_lines
from codelet_test.report.summary import RunSummary
from codelet_test.report.terminal import note_lines

_COLOURS = {"failed": "red", "passed": "green", "unchecked": "yellow"}
_HEADINGS = ("verdict", "kernel", "held to", "finding")
# A longer cell pushes the rest of its own row aside, and no other.
_WIDEST_COLUMN = 56
_MOST_NAMED = 3


@dataclass
class ScanText:
    console: Console
    quiet: bool = False

    def add(self, results: Sequence[Result]) -> None:
        """The table is sorted, so it comes only at the end."""

    def finish(self, run: RunSummary) -> None:
        rows = [row for row in run.kernels if row.status != "passed" or not self.quiet]
        parts = [list(self._table(rows)), list(map(printable, speed_lines(run.kernels))), note_lines(self.console, run)]
        lines = [line for part in parts if part for line in (*part, "")]
        lines += self._legend(run.kernels)
        if run.is_interrupted:
            lines.append(self.console.paint(f"Interrupted after {len(run.kernels)} of {run.planned} kernels", "yellow"))
        self.console.write([*lines, counts_line(run.kernels)])

    def _table(self, rows: Sequence[KernelRow]) -> Iterator[str]:
        if not rows:
            return
        columns = zip(_HEADINGS, *((rank_of(row).word, row.title, row.held_to) for row in rows), strict=False)
        widths = [max(len(cell) for cell in column if len(cell) <= _WIDEST_COLUMN) for column in columns]
        yield "  ".join([*map(str.ljust, _HEADINGS, widths), _HEADINGS[-1]])
        for at, row in enumerate(rows):
            if at and (rows[at - 1].status == "failed" or rank_of(rows[at - 1]) != rank_of(row)):
                yield ""
            yield from self._row(row, widths)

    def _row(self, row: KernelRow, widths: Sequence[int]) -> Iterator[str]:
        """A failure's details get a line of their own, which starts with its place as a compiler's message does."""
        rank, paint, has_failed = rank_of(row), self.console.paint, row.status == "failed"
        finding, _, details = row.reason.partition(": ") if has_failed else (row.reason, "", "")
        cells = "  ".join([row.title.ljust(widths[1]), row.held_to.ljust(widths[2]), finding]).rstrip()
        yield f"{paint(rank.word.ljust(widths[0]), _COLOURS[rank.tone])}  {printable(cells)}"
        if has_failed:
            yield printable(f"    {row.place}: {details}" if details else f"    {row.place}")
        if row.command:
            yield f"    {paint(printable(row.command), 'cyan' if has_failed else 'grey')}"

    def _legend(self, rows: Sequence[KernelRow]) -> Iterator[str]:
        """The top of a long table has scrolled away by its end, so the worst are named again."""
        ranks = by_rank(rows)
        for rank, own in ranks.items():
            count = str(len(own)).rjust(len(str(len(rows))))
            word = self.console.paint(rank.word.ljust(max(len(each.word) for each in ranks)), _COLOURS[rank.tone])
            names = ", ".join(row.title for row in own[:_MOST_NAMED]) + (", ..." if own[_MOST_NAMED:] else "")
            yield f"{count}  {word}  {rank.meaning}" + (f": {printable(names)}" if rank.tone == "failed" else "")


@dataclass
class DryRunText:
    """What `--dry-run` prints: a line for each function, in the order of the sources."""

    console: Console
    called: int

    def add(self, results: Sequence[Result]) -> None:
        """A dry run has none."""

    def finish(self, run: RunSummary) -> None:
        cells = [(row.title, row.place) for row in run.kernels]
        widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*cells, strict=True)]
        lines = []
        for row in run.kernels:
            plan = row.reason if row.status == "skipped" else f"not called: {row.reason}"
            lines.append(printable(f"{row.title.ljust(widths[0])}  {row.place.ljust(widths[1])}  {plan}"))
        counts = f"{self.called} of {len(run.kernels)} functions would be called; none was"
        self.console.write([*lines, *note_lines(self.console, run), counts])
