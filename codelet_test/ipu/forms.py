"""Vertex shapes: which operands a vertex has, and how the second one is spread over the first."""

from dataclasses import dataclass
from typing import Literal

from codelet_test.errors import unknown_name
from codelet_test.expr.tree import input_name
from codelet_test.model.limits import WORKERS
from codelet_test.operations.table import CAST, FILL, Operation

# full: as many elements as the test's size. scalar: one value. per-row: one for each row.
# inner: a vector repeated along a row. outer: one value for each row of a flattened matrix.
Extent = Literal["full", "scalar", "per-row", "inner", "outer"]


@dataclass(frozen=True)
class Shape:
    name: str
    family: str
    # Field names. A shape with no outputs works in place on its first input.
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    second: Extent = "full"
    is_2d: bool = False
    workers: int = WORKERS
    # The output's type is not the one that the operation gives by itself.
    converts: bool = False
    # The inputs that `second` is about, if not all after the first.
    broadcast: tuple[int, ...] = ()

    @property
    def is_continuous(self) -> bool:
        """Whether it reduces the rows of a grid, which lie end to end in one operand."""
        return self.name.endswith("ContinuousReduce")

    @property
    def is_scaled(self) -> bool:
        """Whether it is a reduction that takes a factor."""
        return self.family == "reduce" and self.name.startswith("Scaled")

    def extent_of(self, index: int) -> Extent:
        """Of an input."""
        return self.second if index in (self.broadcast or range(1, len(self.inputs))) else "full"

    @property
    def in_place(self) -> bool:
        return not self.outputs


def _shape(name: str, family: str, inputs: str, outputs: str, second: Extent = "full", converts: bool = False) -> Shape:
    is_2d = "2D" in name
    workers = 1 if is_2d or name.endswith("SingleWorker") else WORKERS
    return Shape(name, family, tuple(inputs.split()), tuple(outputs.split()), second, is_2d, workers, converts)


# In the order in which PopLibs runs them.
POPLIBS_SHAPES = (
    _shape("UnaryOp1D", "unary", "in", "out"),
    _shape("UnaryOp1DInPlace", "unary", "inOut", ""),
    _shape("UnaryOp2D", "unary", "in", "out"),
    _shape("UnaryOp2DInPlace", "unary", "inOut", ""),
    _shape("BinaryOp1D", "binary", "in1 in2", "out"),
    _shape("BinaryOp1DInPlace", "binary", "in1Out in2", ""),
    _shape("BinaryOp2D", "binary", "in1 in2", "out"),
    _shape("BinaryOp2DInPlace", "binary", "in1Out in2", ""),
    _shape("BroadcastScalar1D", "binary", "data B", "out", "scalar"),
    _shape("BroadcastScalar1DInPlace", "binary", "data B", "", "scalar"),
    _shape("BroadcastScalar2Types1D", "binary", "data B", "out", "scalar", converts=True),
    _shape("BroadcastScalar2DData", "binary", "data B", "out", "scalar"),
    _shape("BroadcastScalar2DDataInPlace", "binary", "data B", "", "scalar"),
    _shape("BroadcastScalar2Types2DData", "binary", "data B", "out", "scalar", converts=True),
    _shape("BroadcastScalar2D", "binary", "data B", "out", "per-row"),
    _shape("BroadcastScalar2DInPlace", "binary", "data B", "", "per-row"),
    _shape("BroadcastScalar1DRelationalOpDualOutput", "binary", "data B", "out outInv", "scalar", converts=True),
    _shape("BroadcastVectorInner1D", "binary", "data B", "out", "inner"),
    _shape("BroadcastVectorInner1DInPlace", "binary", "data B", "", "inner"),
    _shape("BroadcastVectorInner2D", "binary", "data B", "out", "inner"),
    _shape("BroadcastVectorInner2DInPlace", "binary", "data B", "", "inner"),
    _shape("BroadcastVectorOuterByRow1D", "binary", "data B", "out", "outer"),
    _shape("BroadcastVectorOuterByRow1DInPlace", "binary", "data B", "", "outer"),
    _shape("BroadcastVectorOuterByColumn1D", "binary", "data B", "out", "outer"),
    _shape("BroadcastVectorOuterByColumn1DInPlace", "binary", "data B", "", "outer"),
    _shape("Cast1DSingleWorker", "cast", "src", "dst", converts=True),
    _shape("Cast1D", "cast", "src", "dst", converts=True),
    _shape("Cast2D", "cast", "src", "dst", converts=True),
)


def _ternary(name: str, scalars: tuple[int, ...] = ()) -> Shape:
    inputs, outputs = (("in1Out", "in2", "in3"), ()) if name.endswith("InPlace") else (("in1", "in2", "in3"), ("out",))
    return Shape(name, "ternary", inputs, outputs, "scalar" if scalars else "full", True, 1, broadcast=scalars)


TERNARY_SHAPES = (
    _ternary("Select"),
    _ternary("SelectInPlace"),
    _ternary("BroadcastSelect", scalars=(0, 1)),
    _ternary("BroadcastSelectorSelect", scalars=(2,)),
    _ternary("BroadcastSelectorSelectInPlace", scalars=(2,)),
    _ternary("Clamp"),
    _ternary("ClampInPlace"),
    _ternary("BroadcastClamp", scalars=(1, 2)),
    _ternary("BroadcastClampInPlace", scalars=(1, 2)),
)


def scaled_shape(
    name: str, inputs: tuple[str, ...], outputs: tuple[str, ...], is_2d: bool = False, workers: int = 1
) -> Shape:
    """Its inputs are two rows and one or two scales; or the one value of a fill."""
    scales = tuple(range(len(inputs)))[2:] or (0,)
    return Shape(name, "scaled", inputs, outputs, "scalar", is_2d, workers, broadcast=scales)


def _scaled_pair(stem: str, *scales: str) -> tuple[Shape, Shape]:
    inputs = ("A", "B", *scales, "scaleB")
    return scaled_shape(f"{stem}Supervisor", inputs, (), workers=WORKERS), scaled_shape(f"{stem}2D", inputs, (), True)


# By operation: for one row, and for several.
SCALED_SHAPES = {
    "SCALED_ADD": _scaled_pair("ScaledAdd"),
    "SCALED_SUBTRACT": _scaled_pair("ScaledSubtract"),
    "AX_PLUS_BY": _scaled_pair("aXPlusbY", "scaleA"),
    "AX_MINUS_BY": _scaled_pair("aXMinusbY", "scaleA"),
    "X_MINUS_AX_PLUS_BY": _scaled_pair("XMinusaXPlusbY", "scaleA"),
    FILL.name: (scaled_shape("Fill", ("in",), ("out",)), scaled_shape("Fill2d", ("in",), ("out",), True)),
}


def reduce_shape(name: str, is_update: bool = False) -> Shape:
    """`out` is one row, with a value for each row that is reduced. An update reads it too."""
    inputs = ("partials", *("k",) * name.startswith("Scaled"), *("out",) * is_update)
    return Shape(name, "reduce", inputs, ("out",) * (not is_update), "scalar", "Continuous" not in name, 1, True)


def users_reduce_shape(name: str, source: str, target: str, is_update: bool, is_2d: bool = False) -> Shape:
    """That of a compiled kernel, whose operands have the user's names."""
    inputs, outputs = ((source, target), ()) if is_update else ((source,), (target,))
    return Shape(name, "reduce", inputs, outputs, "scalar", is_2d, 1, True)


REDUCE_NAMES = ("Reduce", "ScaledReduce", "ContinuousReduce", "ScaledContinuousReduce")
REDUCE_SHAPES = tuple(reduce_shape(name, is_update) for name in REDUCE_NAMES for is_update in (False, True))
SHAPES = {shape.name: shape for shape in (*POPLIBS_SHAPES, *TERNARY_SHAPES, *map(reduce_shape, REDUCE_NAMES))}
SHAPES |= {shape.name: shape for pair in SCALED_SHAPES.values() for shape in pair}


def family_of(operation: Operation) -> str:
    if operation.formulas:
        return "scaled"
    return "cast" if operation is CAST else ("reduce", "unary", "binary", "ternary")[min(operation.arity, 3)]


def fused_shape(operation: Operation) -> Shape:
    """That of an expression: six workers, and a full operand for each input."""
    return Shape("Fused1D", family_of(operation), tuple(map(input_name, range(operation.arity))), ("out",))


def shape_named(word: str) -> Shape:
    for shape in SHAPES.values():
        if shape.name.lower() == word.lower():
            return shape
    raise unknown_name("vertex shape", word, SHAPES)
