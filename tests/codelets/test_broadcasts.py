"""Which element of B meets which element of the data. Counting data makes every sum exact."""

import pytest
from helpers import buffers


@pytest.mark.parametrize(
    ("vertex", "sizes", "b_index"),
    [
        ("BinaryOp1D", "--size 2x2", [0, 1, 2, 3]),
        ("BroadcastScalar1D", "--size 3", [0, 0, 0]),
        ("BroadcastScalar2DData", "--size [1,2]", [0, 0, 0]),
        ("BroadcastScalar2D", "--size [1,3,2]", [0, 1, 1, 1, 2, 2]),
        ("BroadcastVectorInner1D", "--size 6", [0, 1] * 3),
        ("BroadcastVectorInner1D", "--size 9", [0] * 9),
        ("BroadcastVectorInner1D", "--size 21", [0, 1, 2] * 7),
        ("BroadcastVectorInner1D", "--size 8 --size2 4 --b-slices 2", [0, 1, 0, 1, 2, 3, 2, 3]),
        ("BroadcastVectorInner2D", "--size [4,6] --size2 [2,3]", [0, 1, 0, 1, 2, 3, 4, 2, 3, 4]),
        ("BroadcastVectorOuterByRow1D", "--size 3x3 --allow-misaligned true", [0, 0, 0, 1, 1, 1, 0, 0, 0]),
        ("BroadcastVectorOuterByColumn1D", "--size 3x1 --size2 3 --allow-misaligned false", [0, 0, 1, 1, 2, 2]),
    ],
)
def test_second_operand_is_spread_as_in_poplibs(vertex, sizes, b_index):
    selection = ("--vertex", vertex, "--operation", "add", "--data-type", "float")
    data, b, out = buffers(*selection, *sizes.split(), "--random-seed", 0).values()
    assert len(set(b)) == len(b) == max(b_index) + 1
    assert out == [value + b[index] for value, index in zip(data, b_index, strict=True)]


def test_dual_output_gives_the_comparison_and_its_opposite():
    vertex = ("--vertex", "BroadcastScalar1DRelationalOpDualOutput", "--output-type", "half")
    seen = buffers(*vertex, "--operation", "less_than", "--size", 300, "--random-seed", 0)
    assert seen["out"] == [value < seen["B"][0] for value in seen["data"]]
    assert seen["outInv"] == [1 - value for value in seen["out"]]
