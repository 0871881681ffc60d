"""The page's list of tests, from which it also plots cycles. Rows are compressed as they come."""

from collections import Counter
from collections.abc import Sequence

from codelet_test.model.fault import Fault
from codelet_test.model.result import Result
from codelet_test.report.failure import details
from codelet_test.report.html_page.text import clipped, packed, pasteable, visible
from codelet_test.report.summary import RunSummary

_CHUNK = 1000
_LONGEST_LINE = 300
# Once the packed details are this long, further tests keep only the first line of each fault.
_DETAIL_BYTES = 1_500_000


class Listing:
    # Of each status.
    MOST_LISTED = 50_000

    def __init__(self) -> None:
        self.listed: Counter[str] = Counter()
        self.shortened = 0
        self._has_room = True
        # The number of each vertex that has a listed test, by its run and its label.
        self.vertices: dict[tuple[RunSummary, str], int] = {}
        self._vertex_data: list[dict[str, object]] = []
        self._chunks: list[dict[str, str]] = []
        self._rows: list[object] = []
        self._details: list[object] = []

    def add(self, run: RunSummary, results: Sequence[Result]) -> None:
        for result in results:
            if self.listed[result.status] < self.MOST_LISTED:
                self.listed[result.status] += 1
                if result.faults and not self._has_room:
                    self.shortened += 1
                self._rows.append(self._row(run, result))
                faults = [(fault.kind, self._message(fault)) for fault in result.faults]
                self._details.append((faults, pasteable(result.repro)))
                if len(self._rows) == _CHUNK:
                    self._pack()

    def data(self) -> dict[str, object]:
        self._pack()
        return {"vertices": packed(self._vertex_data), "chunks": self._chunks}

    def _row(self, run: RunSummary, result: Result) -> tuple[object, ...]:
        """Returns a test's cells, in the order that `readTests` in tests.js expects."""
        timing = result.verdict.metrics.timing
        return (
            self._vertex_number(run, result),
            visible(clipped(result.name, _LONGEST_LINE)),
            result.status,
            list(dict.fromkeys(fault.kind for fault in result.faults)),
            result.case.elements,
            result.cycles,
            result.estimated_cycles,
            result.recorded_cycles,
            timing and [float(f"{figure:.3g}") for figure in (timing.ns_per_element, timing.spread)],
        )

    def _vertex_number(self, run: RunSummary, result: Result) -> int:
        label, device = result.subject.spec.label, result.settings.device
        if (run, label) not in self.vertices:
            self.vertices[run, label] = len(self.vertices)
            self._vertex_data.append(
                {"label": visible(label), "file": visible(run.file), "device": device.name, "cycles": device.cycles}
            )
        return self.vertices[run, label]

    def _message(self, fault: Fault) -> str:
        if self._has_room:
            return visible(clipped("\n".join(details(fault))))
        return visible(clipped(fault.message.partition("\n")[0], _LONGEST_LINE))

    def _pack(self) -> None:
        """The page unpacks a chunk's details only when one of its tests is opened."""
        self._chunks.append({"rows": packed(self._rows), "details": packed(self._details)})
        self._rows, self._details = [], []
        self._has_room = sum(len(chunk["details"]) for chunk in self._chunks) < _DETAIL_BYTES
