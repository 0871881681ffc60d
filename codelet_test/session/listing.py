"""`codelet-test list`: shows what a selection holds."""

import json
import sys

from codelet_test.operations.shaped import find_shaped
from codelet_test.report.files import replacing
from codelet_test.report.json_report import SCHEMA
from codelet_test.report.listing import listing_entries, listing_text, shapes_of, shapes_of_rows, shapes_text
from codelet_test.resolve.notes import notes_on
from codelet_test.resolve.request import Request
from codelet_test.resolve.subjects import selection_from
from codelet_test.session.reporting import check_report_path
from codelet_test.session.run import Plan


def plan(request: Request) -> Plan:
    if request.json is not None:
        check_report_path(request.json, "--json", [request])
    rows = list(filter(None, map(find_shaped, request.operation)))
    # Without a kernel there is only the operation itself to show. `axpy` names built-in vertices too.
    has_no_kernel = not (request.call or request.codelet) and any(row.name != "AXPY" for row in rows)
    selection = None if has_no_kernel else selection_from(request)
    notes = list(request.repeats.values())
    if selection:
        selection.checked_total()
        notes += notes_on(request, selection)
    shapes = shapes_of(selection) if selection and request.call else shapes_of_rows(rows)

    def show() -> None:
        lines = [
            *(f"Note: {note}" for note in notes),
            *shapes_text(shapes),
            *([listing_text(selection)] if selection else []),
        ]
        print("\n".join(lines), file=sys.stderr if request.json == "-" else sys.stdout)
        if request.json:
            with replacing(request.json, "--json") as stream:
                content = {
                    "schema": SCHEMA,
                    "vertices": listing_entries(selection) if selection else [],
                    "notes": notes,
                }
                content |= {"signatures": shapes} if shapes else {}
                print(json.dumps(content, indent=1), file=stream)

    return show
