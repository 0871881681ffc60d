"""`codelet-test list`: shows what a selection holds."""

import json
import sys

from codelet_test.report.files import replacing
from codelet_test.report.json_report import SCHEMA
from codelet_test.report.listing import listing_entries, listing_text
from codelet_test.resolve.notes import notes_on
from codelet_test.resolve.request import Request
from codelet_test.resolve.subjects import selection_from
from codelet_test.session.reporting import check_report_path
from codelet_test.session.run import Plan


def plan(request: Request) -> Plan:
    if request.json is not None:
        check_report_path(request.json, "--json", [request])
    selection = selection_from(request)
    selection.checked_total()
    notes = [*request.repeats.values(), *notes_on(request, selection)]

    def show() -> None:
        lines = [*(f"Note: {note}" for note in notes), listing_text(selection)]
        print("\n".join(lines), file=sys.stderr if request.json == "-" else sys.stdout)
        if request.json:
            with replacing(request.json, "--json") as stream:
                content = {"schema": SCHEMA, "vertices": listing_entries(selection), "notes": notes}
                print(json.dumps(content, indent=1), file=stream)

    return show
