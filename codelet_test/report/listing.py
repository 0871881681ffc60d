"""`codelet-test list`: what a selection holds."""

from typing import Any

from codelet_test.model.subject import Vertex
from codelet_test.plan.selection import Selection


def listing_text(selection: Selection) -> str:
    from tabulate import tabulate  # Takes a tenth of a second to import.

    groups: dict[tuple[str, str], list[Vertex]] = {}
    for vertex in selection.vertices:
        doing = f"CAST to {vertex.output_type.name}" if vertex.shape.family == "cast" else vertex.operation.name
        groups.setdefault((vertex.name, doing), []).append(vertex)
    rows = [(*key, " ".join(map(_types, group)), sum(map(selection.count, group))) for key, group in groups.items()]
    table = tabulate(rows, ("vertex", "operation", "types", "tests"))
    vertices, tests = len(selection.vertices), sum(row[-1] for row in rows)
    return f"{table}\n\n{vertices} {'vertex' if vertices == 1 else 'vertices'}, {tests} test{'s' * (tests != 1)}"


def listing_entries(selection: Selection) -> list[dict[str, Any]]:
    return [
        {
            "name": vertex.label,
            "vertex": vertex.name,
            "operation": vertex.operation.name,
            "data_type": vertex.data_type.name,
            "output_type": vertex.output_type.name,
            "tests": selection.count(vertex),
        }
        for vertex in selection.vertices
    ]


def _types(vertex: Vertex) -> str:
    text = vertex.data_type.name
    if vertex.shape.family == "scaled" and len({operand.format for operand in vertex.inputs}) > 1:
        text = ",".join(operand.format.name for operand in vertex.inputs[:3])
    if vertex.shape.converts and vertex.shape.family != "cast":
        text += f">{vertex.output_type.name}"
    is_update = vertex.shape.family == "reduce" and vertex.shape.in_place
    return text + "(misaligned)" * bool(vertex.allow_misaligned) + "(update)" * is_update
