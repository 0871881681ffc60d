"""`--html`: one page that needs no other file. html_page/ holds its templates, style and scripts."""

import base64
import json
import os
import re
import shlex
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from codelet_test.accuracy.result import LARGEST_PLOTTED, AccuracyDetail
from codelet_test.model.fault import Fault
from codelet_test.model.result import Result
from codelet_test.report import failure, scan_table
from codelet_test.report.accuracy_text import bins, figures, ulps
from codelet_test.report.coverage import rows_of, totals_of
from codelet_test.report.files import replacing
from codelet_test.report.profile import tile_loads
from codelet_test.report.remarks import HEADING, remarks_of
from codelet_test.report.summary import RunSummary, SessionSummary

_CHUNK = 1000
_LONGEST_LINE = 300
# Once the packed details are this long, further tests keep only the first line of each fault.
_DETAIL_BYTES = 1_500_000
_LONGEST_MESSAGE = 4000
# Control characters but the line end, those that turn text round, and a name's bytes that are no UTF-8.
_UNSEEN = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class HtmlReport:
    def __init__(self, path: str) -> None:
        self._path = path
        self._listing, self._functions, self._loads = Listing(), Functions(), Loads()

    def add(self, run: RunSummary, results: Sequence[Result]) -> None:
        self._listing.add(run, results)
        if _is_of_accuracy(results[0]):
            self._functions.add(run, results)
        elif "cycles" in results[0].subject.kernel.traits.measures:
            self._loads.add(run, results)

    def finish(self, session: SessionSummary) -> None:
        data = {"tests": self._listing.data(), "functions": self._functions.data(), "loads": self._loads.data()}
        page = _environment().get_template("page.html")
        text = page.render(
            session=session,
            failures=[(run, causes) for run in session.runs for causes in run.failures()],
            session_remarks=remarks_of(session),
            remarks_heading=HEADING,
            kernels=session.kernels,
            families=scan_table.side_by_side(session.kernels),
            listing=self._listing,
            functions=self._functions,
            loads=self._loads,
            data=data,
        )
        with replacing(self._path, "--html") as stream:
            # Standard output need not be UTF-8.
            stream.write(text.encode("ascii", "xmlcharrefreplace").decode())


def _is_of_accuracy(result: Result) -> bool:
    return isinstance(result.detail, AccuracyDetail)


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("codelet_test.report", "html_page/assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        # Markup, which is of a subclass, has been through this already.
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.filters |= {
        "commas": "{:,}".format,
        "clipped": clipped,
        "coverage_rows": rows_of,
        "coverage_totals": totals_of,
        "pasteable": pasteable,
        "remarks": failure.remarks,
        "classes_line": failure.classes_line,
        "worst_of": failure.worst_of,
        "wider_map": failure.wider_map,
        "advice": failure.advice,
        "rerun_remarks": failure.rerun_remarks,
        "map_cells": failure.map_cells,
        "grid_legend": failure.grid_legend,
        "by_rank": scan_table.by_rank,
        "counts_line": scan_table.counts_line,
        "speed_cells": scan_table.speed_cells,
    }
    environment.tests["of_accuracy"] = _is_of_accuracy
    return environment


class Listing:
    """It holds the list of tests, from which the page also plots cycles. Rows are compressed as they come."""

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
                faults += [(f"known {fault.kind}", self._message(fault)) for fault in result.known_faults]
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
            list(dict.fromkeys([*(f.kind for f in result.faults), *(f"known {f.kind}" for f in result.known_faults)])),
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
            return visible(clipped("\n".join(failure.details(fault))))
        return visible(clipped(fault.message.partition("\n")[0], _LONGEST_LINE))

    def _pack(self) -> None:
        """The page unpacks a chunk's details only when one of its tests is opened."""
        self._chunks.append({"rows": packed(self._rows), "details": packed(self._details)})
        self._rows, self._details = [], []
        self._has_room = sum(len(chunk["details"]) for chunk in self._chunks) < _DETAIL_BYTES


class Functions:
    """It holds the functions that `accuracy` measured."""

    MOST = 1000

    def __init__(self) -> None:
        self.total = 0
        self.shown: list[dict[str, Any]] = []

    def add(self, summary: RunSummary, results: Sequence[Result]) -> None:
        for result in results:
            self.total += 1
            if self.total <= self.MOST:
                self.shown.append(_function(summary, result))

    def data(self) -> str:
        return packed(self.shown)


def _function(summary: RunSummary, result: Result) -> dict[str, Any]:
    detail = result.detail
    assert isinstance(detail, AccuracyDetail)
    entry, (errors, edges) = detail.fields(), detail.plotted_columns()
    return {
        "label": visible(result.name),
        "file": visible(summary.file),
        "status": result.status,
        "error": ulps(float(entry["max_ulp"])),
        "worst": ", ".join(entry["worst_input"]),
        "inputs": f"all {entry['inputs']:,}" if entry["exhaustive"] else f"{entry['inputs']:,}",
        "figures": visible("\n".join(figures(detail))),
        "limit": None if entry["limit_ulp"] is None else min(entry["limit_ulp"], LARGEST_PLOTTED),
        "operand": detail.space.operands[0].name,
        "bins": list(bins(detail).items()),
        "edges": list(map(repr, edges)),
        "errors": [None if error < 0 else error for error in errors],
    }


class Loads:
    """It holds each tile's load: in each step of `tensor`, and in all the batches of other runs together."""

    # In all the charts together. The one that passes it is still whole.
    MOST_TILES = 500_000

    def __init__(self) -> None:
        self.charts: list[dict[str, str]] = []
        self.left_out = 0
        self._tiles_kept = 0
        # The chart that is being added to: its run and title, and each tile's cycles, memory and tests.
        self._chart: tuple[RunSummary, str] | None = None
        self._tiles: dict[int, tuple[int, int, int]] = {}

    def add(self, run: RunSummary, results: Sequence[Result]) -> None:
        first = results[0]
        title = f"step {first.batch}: {first.subject.spec.operation.name}" if first.detail else "all batches"
        if (run, title) != self._chart:
            self._pack()
            self._chart = (run, title)
        for tile, load in tile_loads(results).items():
            cycles, memory, tests = self._tiles.get(tile, (0, 0, 0))
            self._tiles[tile] = (cycles + load.cycles, max(memory, load.memory), tests + load.tests)

    def data(self) -> list[dict[str, str]]:
        self._pack()
        return self.charts

    def _pack(self) -> None:
        if not self._chart:
            return
        (run, title), tiles = self._chart, self._tiles
        self._chart, self._tiles = None, {}
        if self._tiles_kept >= self.MOST_TILES:
            self.left_out += 1
            return
        self._tiles_kept += len(tiles)
        rows = [(tile, *tiles[tile]) for tile in sorted(tiles)]
        self.charts.append({"label": visible(title), "file": visible(run.file), "tiles": packed(rows)})


def visible(text: str) -> str:
    return _UNSEEN.sub(lambda match: ascii(match[0])[1:-1], text)


def clipped(text: str, most: int = _LONGEST_MESSAGE) -> str:
    """Returns the text without its middle, if it is too long."""
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"


def pasteable(command: str) -> str:
    """Returns the same command, with characters that a page can't carry spelt as bash and zsh read them."""
    if command.isprintable():
        return command
    return " ".join(shlex.quote(word) if word.isprintable() else _spelt(word) for word in shlex.split(command))


def _spelt(word: str) -> str:
    text = "".join(chr(b) if 32 <= b < 127 and chr(b) not in "'\\" else f"\\x{b:02x}" for b in os.fsencode(word))
    return f"$'{text}'"


def packed(data: object) -> str:
    """Returns what `unpack` in common.js reads. It is small, and has no character that means anything in HTML."""
    return base64.b64encode(zlib.compress(json.dumps(data, allow_nan=False, separators=(",", ":")).encode())).decode()
