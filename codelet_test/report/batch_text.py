"""The tables of `batch`: one for each options file, and one of them all."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from codelet_test.model.result import Result
from codelet_test.report.record import STATUSES, Record


class FileTable:
    """A row for each kind of vertex."""

    def __init__(self) -> None:
        self._statuses: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, results: Sequence[Result]) -> None:
        for result in results:
            self._statuses[result.case.vertex.name][result.status] += 1

    def lines(self) -> list[str]:
        rows = [(name, n.total(), *(n[status] for status in STATUSES)) for name, n in self._statuses.items()]
        return _table(rows, ("vertex", "tests", *STATUSES)) if rows else []


def files_table(record: Record) -> list[str]:
    rows = [(tally.file, tally.command, *tally.summary().values(), tally.seconds) for tally in record.tallies]
    return _table(rows, ("file", "command", "tests", *STATUSES, "seconds"))


def _table(rows: Sequence[Sequence[object]], headers: Sequence[str]) -> list[str]:
    from tabulate import tabulate  # Takes a tenth of a second to import.

    return tabulate(rows, headers, floatfmt=".1f", disable_numparse=[0]).split("\n")
