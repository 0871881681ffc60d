"""What a whole run came to: that of one command, or of all the files of a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from codelet_test.model.result import Result
from codelet_test.report.baseline import Baseline
from codelet_test.report.tally import Tally

STATUSES = ("passed", "failed", "unchecked")
ALL_PASSED = "All passed"


@dataclass
class Record:
    tallies: Sequence[Tally]
    is_interrupted: bool = False

    @property
    def is_batch(self) -> bool:
        return any(tally.file for tally in self.tallies)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for tally in self.tallies for note in tally.notes))

    @property
    def baselines(self) -> list[Baseline]:
        return list(dict.fromkeys(tally.baseline for tally in self.tallies if tally.baseline))

    @property
    def verdict(self) -> str:
        """It is "All passed" only if there were tests, and none was cut off or given up."""
        summary = self.summary()
        has_given_up = any(tally.statuses["unchecked"] and not tally.ignores_data for tally in self.tallies)
        if summary["failed"] or not summary["total"] or self.is_interrupted or has_given_up:
            return f"{summary['failed']} failed"
        return ALL_PASSED

    def summary(self) -> dict[str, int]:
        counts = {status: sum(tally.statuses[status] for tally in self.tallies) for status in STATUSES}
        return {"total": sum(counts.values()), **counts}


class FileReport(Protocol):
    """Gets each tally's results in turn, and holds no more than a small part of them in memory."""

    def add(self, tally: Tally, results: Sequence[Result]) -> None: ...

    def finish(self, record: Record) -> None:
        """Writes the file. By now the failures are shrunk."""
