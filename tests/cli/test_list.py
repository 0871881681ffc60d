"""`codelet-test list`."""

from helpers import Log, cli, codelet_file, elementwise, refusal, report


def test_it_shows_vertices_operations_types_and_counts():
    outcome = cli("list", "--vertex", "UnaryOp1D", "--operation", "sqrt", "sin", "--size", "1..4")
    assert outcome.code == 0
    assert [line.split() for line in outcome.out.splitlines()[2:]] == [
        ["UnaryOp1D", "SQRT", "half", "float", "int", "12"],
        ["UnaryOp1D", "SIN", "half", "float", "8"],
        [],
        ["5", "vertices,", "20", "tests"],
    ]


def test_it_runs_nothing_and_counts_what_a_run_would():
    calls = Log()
    path = codelet_file(elementwise(lambda a: calls.append(a) or -a, operation="negate", data_type="half"))
    (vertex,) = report("list", "--codelet", path)["vertices"]
    assert calls.entries() == []
    assert vertex["tests"] == report("--codelet", path)["summary"]["total"]


def test_an_empty_selection_is_refused():
    assert "no vertex matches" in refusal("list", "--operation", "sin", "--data-type", "int")
