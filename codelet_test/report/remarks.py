"""What a report lists besides its tests: known failures, and the files and targets that were not run."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from codelet_test.model.targets import on_target
from codelet_test.printable import printable
from codelet_test.report.console import Console
from codelet_test.report.summary import SessionSummary

HEADING = "Known failures, and what was not run"


class Remark(NamedTuple):
    status: Literal["known", "not seen", "stale", "skipped", "unusable"]
    name: str
    text: str

    @property
    def fails(self) -> bool:
        return self.status in ("stale", "unusable")


def remarks_of(session: SessionSummary) -> list[Remark]:
    """Returns them with those that fail the run last, where a log ends."""
    remarks = [Remark(run.left_out.status, run.title, run.left_out.reason) for run in session.runs if run.left_out]
    return sorted([*_of_known_failures(session), *remarks], key=lambda remark: remark.fails)


def _of_known_failures(session: SessionSummary) -> Iterator[Remark]:
    for known, standings in session.standings.items():
        for entry, failed_tests, is_stale in standings:
            name, place = f"{on_target(entry.kernel, entry.target)}: {entry.kind}", f"{known.path}:{entry.line}"
            if is_stale:
                yield Remark("stale", name, f"it no longer fails; remove it from {place}, or use --save-known-failures")
            elif failed_tests:
                yield Remark("known", name, f"in {failed_tests} test{'s' if failed_tests > 1 else ''}, as {place} says")
            else:
                yield Remark("not seen", name, f"this run lacks tests that may show it, so {place} stands")


def remark_lines(console: Console, session: SessionSummary) -> Iterator[str]:
    for remark in remarks_of(session):
        status = console.paint(remark.status.upper(), "red" if remark.fails else "yellow")
        yield f"{status} {printable(remark.name)}: {printable(remark.text)}"
