"""`codelet-test list`: what a selection holds."""

from typing import Any

from codelet_test.plan.selection import Selection
from codelet_test.report.console import table
from codelet_test.report.failure import tests_text


def listing_text(selection: Selection) -> str:
    # By a vertex's name and operation: the number of tests of each of its types.
    groups: dict[tuple[str, str], list[tuple[str, int]]] = {}
    for subject in selection.subjects:
        operation, types = subject.naming.listed_as
        groups.setdefault((subject.naming.name, operation), []).append((types, selection.count(subject)))
    rows = [(*key, " ".join(types for types, _ in group), sum(n for _, n in group)) for key, group in groups.items()]
    text = table(rows, ("vertex", "operation", "types", "tests"))
    vertices, tests = len(selection.subjects), sum(row[-1] for row in rows)
    return f"{text}\n\n{vertices} {'vertex' if vertices == 1 else 'vertices'}, {tests_text(tests)}"


def listing_entries(selection: Selection) -> list[dict[str, Any]]:
    return [
        {
            "name": subject.spec.label,
            "vertex": subject.naming.name,
            "operation": subject.spec.operation.name,
            "data_type": subject.spec.data_type.name,
            "output_type": subject.spec.output_type.name,
            "tests": selection.count(subject),
        }
        for subject in selection.subjects
    ]
