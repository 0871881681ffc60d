"""Which vertices the words select, and in what order."""

import pytest
from helpers import report


def selected(words, field="name"):
    return [vertex[field] for vertex in report("list", *words.split())["vertices"]]


@pytest.mark.parametrize(
    ("words", "operation"),
    [
        ("--operation mul", "MULTIPLY"),
        ("--operation Subt", "SUBTRACT"),
        ("--operation exp", "EXPONENT"),
        ("--operation exponent", "EXPONENT"),
        ("--operation log1p", "LOGARITHM_ONE_PLUS"),
        ("--operation tan", "TAN"),
        ("--operation shift_right", "SHIFT_RIGHT"),
        ("--family binary --operation atan", "ATAN2"),
        ("--vertex Add", "ADD"),
    ],
)
def test_an_operation_by_name_alias_or_prefix(words, operation):
    assert set(selected(words, "operation")) == {operation}


def test_types_by_their_numpy_and_c_names():
    words = "--vertex cast1d --cast bool --data-type float16 F16 float32 FLOAT int32 unsigned uint8"
    assert selected(words, "data_type") == ["half", "half", "float", "float", "int", "uint", "uchar"]


def test_without_a_family_the_selection_spans_all_three():
    families = [name for family in ("unary", "binary", "cast") for name in selected(f"--family {family}")]
    assert selected("") == families


def test_a_vertex_name_is_exact_and_a_pattern_is_searched():
    assert set(selected("--vertex UnaryOp1D", "vertex")) == {"UnaryOp1D"}
    assert set(selected("--vertexRE ryOp1D$ --operation add sin", "vertex")) == {"UnaryOp1D", "BinaryOp1D"}


def test_allow_misaligned_alone_selects_the_outer_vertices():
    names = selected("--family binary --allow-misaligned true")
    assert len(names) == 24
    assert all("VectorOuter" in name and name.endswith(",true>") for name in names)


def test_tests_run_by_vertex_operation_type_size_and_alignment_in_the_order_given():
    words = "--vertex BinaryOp2D BinaryOp1D --operation subtract add --data-type int float --size 5 3 --align-start 4 0"
    fields = ("vertex", "operation", "data_type", "size", "align")
    assert [tuple(test[field] for field in fields) for test in report(*words.split())["tests"]] == [
        (vertex, operation, data_type, [size], align)
        for vertex in ("BinaryOp2D", "BinaryOp1D")
        for operation in ("SUBTRACT", "ADD")
        for data_type in ("int", "float")
        for size in (5, 3)
        for align in (4, 0)
    ]
