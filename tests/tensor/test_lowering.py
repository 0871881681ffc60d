"""Which vertices a tensor operation gets, and that a wrong lowering is caught."""

import random
import shlex

import pytest
from helpers import cli, report, shared_table

from codelet_test.operations.table import OPERATIONS
from codelet_test.tensor import choice, lowering, tensors


def add(shape1, shape2, *more, operation="add", data_type="float"):
    shapes = ("--shape1", shape1, "--shape2", shape2)
    return report("tensor", "--operation", operation, "--data-type", data_type, *shapes, *more)


def ran(found):
    assert found["summary"]["failed"] == 0, found["tests"]
    return [(test["tile"], test["vertex"], test["size"]) for test in found["tests"]]


def faults(found):
    return {fault["kind"] for test in found["tests"] for fault in test["faults"]}


def test_poplibs_own_commands_pass():
    rows = [row for row in shared_table("commands.tsv") if row["tool"] in ("unary-op", "binary-op")]
    assert len(rows) == 52
    for row in rows:
        outcome = cli("tensor", *shlex.split(row["args"]), "--device-type", row["variants"].split(",")[0], "--quiet")
        assert outcome.code == 0, (row["args"], outcome)


def test_later_entries_override_and_each_tile_gets_its_regions():
    found = add("{3,4}", "{3,4}", "--map1", "0:{}", "2:{1}", "1:{2,3}")
    assert ran(found) == [(0, "BinaryOp2D", [4, 3]), (1, "BinaryOp1D", [1]), (2, "BinaryOp1D", [4])]


def test_a_linear_mapping_gives_whole_vectors_and_128_bytes_to_a_tile():
    assert [size for _, _, size in ran(add(101, 101, "--tiles", 8))] == [[34], [34], [33]]


@pytest.mark.parametrize(
    ("shapes", "options", "vertices"),
    [
        ((1000, 1), {}, {"BroadcastScalar1D"}),
        ((1, 1000), {}, {"BroadcastScalar1D"}),
        ((1, 1000), {"operation": "sub"}, {"BinaryOp1D"}),
        (("{8,100}", "{8,1}"), {}, {"BroadcastScalar2D"}),
        (("{9,8}", "{8}"), {"data_type": "half"}, {"BroadcastVectorInner1D"}),
        (("{9,7}", "{7}"), {"data_type": "half"}, {"BinaryOp1D"}),
        (("{9,8}", "{8}"), {}, {"BinaryOp1D"}),
        (("{8,4,3}", "{8,1,3}"), {"operation": "div"}, {"BroadcastVectorInner1D"}),
        (("{300,3}", "{300,1}"), {}, {"BroadcastVectorOuterByRow1D"}),
        (("{100,3,12}", "{3,1}"), {}, {"BroadcastVectorOuterByColumn1D"}),
        (("{300,3}", "{300,1}"), {"operation": "max"}, {"BinaryOp1D"}),
    ],
)
def test_the_vertex_follows_the_broadcast(shapes, options, vertices):
    assert {vertex for _, vertex, _ in ran(add(*shapes, **options))} == vertices
    assert {vertex for _, vertex, _ in ran(add(*shapes, "--enable-optimisations", "false", **options))} == {
        "BinaryOp1D"
    }


def test_in_place_and_casts_get_their_own_vertices():
    assert ran(add(1000, 1, "--in-place", "--map2", "c:2.5")) == [(0, "BroadcastScalar1DInPlace", [1000])]
    assert ran(report("tensor", "--operation", "cast<float>", "--shape", 12)) == [(0, "Cast1DSingleWorker", [12])]
    assert ran(report("tensor", "--operation", "float", "--shape", 13)) == [(0, "Cast1D", [13])]


@pytest.mark.parametrize(
    ("operation", "shapes", "vertex"),
    [
        ("select", (9, 9, 9), "Select"),
        ("select", (1, 1, 9), "BroadcastSelect"),
        ("select", (9, 9, 1), "BroadcastSelectorSelect"),
        ("clamp", (9, 1, 9), "Clamp"),
        ("clamp", (9, 1, 1), "BroadcastClamp"),
    ],
)
def test_ternary_operations(operation, shapes, vertex):
    words = [word for index, shape in enumerate(shapes, 1) for word in (f"--shape{index}", shape)]
    assert {name for _, name, _ in ran(report("tensor", "--operation", operation, *words))} == {vertex}


def test_random_shapes_and_mappings_pass_and_reach_every_broadcast_vertex():
    generator, seen = random.Random(5), set()
    for _ in range(150):
        shape = [generator.choice([1, 2, 3, 4, 8, 13]) for _ in range(generator.randint(1, 4))]
        other = [generator.choice([length, 1]) for length in shape][generator.randint(0, len(shape) - 1) :]
        entries = [
            f"{generator.randrange(3)}:{{{','.join(str(generator.randrange(n)) for n in shape[:depth])}}}"
            for depth in generator.choices(range(1, len(shape) + 1), k=generator.randint(1, 4))
        ]
        found = add(
            *("{" + ",".join(map(str, each)) + "}" for each in (shape, other)),
            *("--tiles", 3, "--map1", *entries, "--in-place", generator.random() < 0.3),
            operation=generator.choice(["add", "sub", "mul", "div"]),
            data_type=generator.choice(["half", "half", "float", "int"]),
        )
        seen |= {vertex.removesuffix("InPlace") for _, vertex, _ in ran(found)}
    forms = ("Scalar1D", "Scalar2D", "Scalar2DData", "VectorInner1D", "VectorInner2D", "VectorOuterByRow1D")
    assert seen >= {"BinaryOp1D", "BinaryOp2D", *(f"Broadcast{form}" for form in forms)}


def test_a_missed_region_is_caught(monkeypatch):
    launches = choice.VertexSelector.launches
    monkeypatch.setattr(choice.VertexSelector, "launches", lambda self, regions: launches(self, regions[:1]))
    found = add("{3,4}", "{4}", "--map1", "0:{}", "2:{1}")
    assert faults(found) == {"unwritten"}
    assert "no vertex of this step writes out[2,0] to out[2,3]" in str(found)


def test_a_region_that_two_vertices_write_is_caught(monkeypatch):
    launches = choice.VertexSelector.launches
    monkeypatch.setattr(choice.VertexSelector, "launches", lambda self, regions: launches(self, regions) * 2)
    assert faults(add("{3,4}", "{4}")) == {"race"}


@pytest.mark.parametrize("optimised", [True, False])
def test_a_broadcast_along_the_wrong_axis_is_caught(monkeypatch, optimised):
    axes_of = tensors.axes_of
    for module in (tensors, choice):
        monkeypatch.setattr(module, "axes_of", lambda own, shape: axes_of(own, shape)[::-1])
    found = add("{4,4}", "{4}", "--enable-optimisations", optimised, data_type="half")
    assert faults(found) == {"mismatch"}
    assert "the whole tensor is wrong" in str(found)


def test_swapping_the_operands_of_a_subtraction_is_caught(monkeypatch):
    monkeypatch.setitem(vars(OPERATIONS["SUBTRACT"]), "commutes", True)
    assert faults(add(1, 40, operation="sub")) == {"mismatch"}


def test_a_wrong_simplification_is_caught(monkeypatch):
    monkeypatch.setattr(lowering, "as_lowered", lambda node, simplifies: node.arguments[0])
    assert faults(report("tensor", "--expr", "a * 3 + 1", "--shape", 40)) == {"mismatch"}


def cycles(*words):
    outcome = cli("tensor", *words)
    assert outcome.code == 0, outcome
    return int(outcome.out.splitlines()[-2].split()[0].replace(",", ""))


def test_fusing_and_broadcast_vertices_save_counted_cycles():
    expression = ("--shape1", "{64,64}", "--shape2", "{64,64}", "--tiles", 4, "--expr", "a * b + a - b")
    assert cycles(*expression, "--fuse") < cycles(*expression)
    bias = ("--operation", "add", "--shape1", "{512,64}", "--shape2", "{64}", "--tiles", 4)
    assert cycles(*bias) < cycles(*bias, "--enable-optimisations", "false")
