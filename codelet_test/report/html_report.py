"""`--html`: one page that needs no other file. html_page/ holds its parts."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from codelet_test.accuracy.result import Accuracy
from codelet_test.model.result import Result
from codelet_test.report import failure
from codelet_test.report.files import replacing
from codelet_test.report.html_page.functions import Functions
from codelet_test.report.html_page.listing import Listing
from codelet_test.report.html_page.loads import Loads
from codelet_test.report.html_page.text import clipped, pasteable, visible
from codelet_test.report.record import Record
from codelet_test.report.tally import Tally


class HtmlReport:
    def __init__(self, path: str) -> None:
        self._path = path
        self._listing, self._functions, self._loads = Listing(), Functions(), Loads()

    def add(self, tally: Tally, results: Sequence[Result]) -> None:
        self._listing.add(tally, results)
        if isinstance(results[0], Accuracy):
            self._functions.add(tally, results)
        elif not results[0].case.vertex.is_native:
            self._loads.add(tally, results)

    def finish(self, record: Record) -> None:
        data = {"tests": self._listing.data(), "functions": self._functions.data(), "loads": self._loads.data()}
        page = _environment().get_template("page.html")
        text = page.render(
            record=record,
            failures=[(tally, causes) for tally in record.tallies for causes in tally.failures()],
            listing=self._listing,
            functions=self._functions,
            loads=self._loads,
            data=data,
        )
        with replacing(self._path, "--html") as stream:
            # Standard output need not be UTF-8.
            stream.write(text.encode("ascii", "xmlcharrefreplace").decode())


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("codelet_test.report.html_page", "assets"),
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
        "pasteable": pasteable,
        "remarks": failure.remarks,
        "classes_line": failure.classes_line,
        "worst_of": failure.worst_of,
        "advice": failure.advice,
        "rerun_remarks": failure.rerun_remarks,
        "map_cells": failure.map_cells,
    }
    return environment
