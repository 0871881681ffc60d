"""Which built-in vertices there are, and that they pass."""

import pytest
from helpers import cli, report, shared_table

FAMILIES = {"unary": 296, "binary": 1210, "cast": 345}


@pytest.mark.parametrize(("family", "count"), FAMILIES.items())
def test_a_family_has_as_many_vertices_as_the_poplibs_tool(family, count):
    names = [vertex["name"] for vertex in report("list", "--family", family)["vertices"]]
    assert len(names) == len(set(names)) == count


@pytest.mark.parametrize("family", FAMILIES)
def test_names_and_order_are_those_of_poplibs(family):
    rows = [row for row in shared_table("vertices.tsv") if row["family"] == family]
    vertices = report("list", "--family", family)["vertices"]
    assert [(v["name"], v["vertex"], v["operation"], v["data_type"], v["output_type"]) for v in vertices] == [
        (r["printed"], r["vertex"], r["operation"], r["input_type"], r["output_type"]) for r in rows
    ]


@pytest.mark.parametrize(("family", "count"), FAMILIES.items())
def test_every_vertex_passes_and_is_close_to_its_estimate(family, count):
    outcome = cli("--family", family, "--size", "7x5", 1000, 4096, "--compare-cycles", "--quiet")
    assert outcome == (0, f"{3 * count} codelets tests run in total; All passed\n", "")


def test_every_shape_passes_with_empty_rows_and_at_odd_addresses():
    outcome = cli(
        *("--operation", "add", "tanh", "less_than", "variance_to_inv_std_dev", "--data-type", "half", "uint"),
        *("--size", 0, 1, "[3,0,9]", "7x3", "2x67", "--align-start", 0, 2, 4, 6, "--quiet"),
    )
    assert outcome.code == 0, outcome.out
