"""`--html`: one page that needs no other file. html_page/ holds its parts."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from codelet_test.accuracy.result import AccuracyDetail
from codelet_test.model.result import Result
from codelet_test.report import failure
from codelet_test.report.files import replacing
from codelet_test.report.html_page.functions import Functions
from codelet_test.report.html_page.listing import Listing
from codelet_test.report.html_page.loads import Loads
from codelet_test.report.html_page.text import clipped, pasteable, visible
from codelet_test.report.summary import RunSummary, SessionSummary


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
    environment.tests["of_accuracy"] = _is_of_accuracy
    return environment
