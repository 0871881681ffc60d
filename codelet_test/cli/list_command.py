"""`codelet-test list`: shows what a selection holds."""

import json
import sys

from codelet_test.cli.command import Command, Options
from codelet_test.cli.flags import TEST_TOPICS
from codelet_test.plan.left_out import left_out_notes
from codelet_test.report.files import replacing
from codelet_test.report.json_report import SCHEMA
from codelet_test.report.listing import listing_entries, listing_text
from codelet_test.resolve.notes import idle_words
from codelet_test.resolve.subjects import selection_from
from codelet_test.session.reporting import check_report_path
from codelet_test.session.run import Plan


def _list(options: Options) -> Plan:
    if options.json is not None:
        check_report_path(options.json, "--json", [options])
    selection = selection_from(options)
    selection.checked_total()
    notes = [*options.repeats.values(), *left_out_notes(selection.vertices, selection.sizes)]
    notes += idle_words(options, selection.vertices)

    def show() -> int:
        lines = [*(f"Note: {note}" for note in notes), listing_text(selection)]
        print("\n".join(lines), file=sys.stderr if options.json == "-" else sys.stdout)
        if options.json:
            with replacing(options.json, "--json") as stream:
                content = {"schema": SCHEMA, "vertices": listing_entries(selection), "notes": notes}
                print(json.dumps(content, indent=1), file=stream)
        return 0

    return show


LIST = Command(
    "codelet-test list",
    _list,
    TEST_TOPICS,
    help="Shows the vertices, operations, types and number of tests of a selection, without running it.",
    examples="""
    codelet-test list --family unary --data-type half
    codelet-test list @configs/smoke.opts
    """,
)
