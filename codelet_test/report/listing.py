"""`codelet-test list`: what a selection holds."""

from collections.abc import Iterable, Iterator
from typing import Any

from codelet_test.model.signature import Operand
from codelet_test.operations.shaped import ShapedOperation, as_called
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


def shapes_of(selection: Selection) -> list[dict[str, str]]:
    """Returns the signature and the expression of each kernel that has them."""
    shapes = []
    for spec in (subject.spec for subject in selection.subjects if subject.spec.signature.is_shaped):
        sides = (", ".join(map(_declared, side)) for side in (spec.signature.inputs, spec.signature.outputs))
        expression = getattr(spec.operation, "text", "")
        shapes.append({"name": spec.label, "signature": " -> ".join(sides).strip(), "expr": expression})
    return shapes


def shapes_of_rows(rows: Iterable[ShapedOperation]) -> list[dict[str, str]]:
    """Returns those of named operations, for a call that uses all that they can have."""
    return [
        {
            "name": row.name,
            "signature": as_called(row.signature, lambda _: True).replace(": U", f": {row.output_type}"),
            "expr": as_called(row.expression, lambda _: True),
        }
        for row in rows
    ]


def shapes_text(shapes: Iterable[dict[str, str]]) -> Iterator[str]:
    for shape in shapes:
        yield from (shape["name"], f"  --signature '{shape['signature']}'")
        yield f"  --expr '{shape['expr']}'\n" if shape["expr"] else ""


def _declared(operand: Operand) -> str:
    axes = ",".join(f"{dim.name}/{per}" if per > 1 else dim.name for dim, per in operand.axes)
    return f"{operand.name}: {operand.c_type or operand.format.name}" + (f"[{axes}]" if axes else "")
