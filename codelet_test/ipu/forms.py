"""The forms of PopLibs' vertices: which operands each has, how they are broadcast, and how its workers share them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from codelet_test.errors import unknown_name
from codelet_test.expr.tree import input_name
from codelet_test.frozen import frozen
from codelet_test.ipu.dims import GRID, Extent, axes_of
from codelet_test.model.limits import WORKERS
from codelet_test.model.signature import Operand, Signature
from codelet_test.numerics.formats import FLOAT, Format
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import CAST

_FULL: tuple[Extent, ...] = ("full",)
_SCALAR: tuple[Extent, ...] = ("scalar",)


@frozen(kw_only=True)
class VertexForm:
    name: str
    family: str
    # The names of its fields. A form with no outputs works in place on its first input; a reduction, on its last.
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    # One for each input.
    extents: tuple[Extent, ...]
    is_2d: bool = False
    workers: int = WORKERS
    # The output's type is not the one that the operation gives by itself.
    converts: bool = False
    # The name of the one operation that it performs, if it takes none as a template argument.
    operation: str | None = None
    # VectorOuter: each worker takes whole rows of the matrix, and not a part of every row.
    splits_rows: bool = False
    # A reduction: its rows lie end to end in one operand; and it multiplies each result by the factor `k`.
    is_continuous: bool = False
    is_scaled: bool = False

    @cached_property
    def in_place(self) -> bool:
        return not self.outputs

    @cached_property
    def broadcast(self) -> Extent:
        """Returns the broadest way in which an input is broadcast, or "full" if none is."""
        kinds: tuple[Extent, ...] = ("outer", "inner", "per-row", "scalar")
        return next((kind for kind in kinds if kind in self.extents), "full")

    @cached_property
    def state(self) -> tuple[str, ...]:
        """Returns the names of the numbers that it takes besides its operands."""
        by_broadcast: dict[Extent, tuple[str, ...]] = {"outer": ("columns",), "inner": ("slices",)}
        return () if self.is_2d else by_broadcast.get(self.broadcast, ())

    def overwriting(self, *inputs: str) -> "VertexForm":
        """Returns the element-wise form that does the same in place, with these names for its inputs."""
        return replace(self, name=f"{self.name}InPlace", inputs=inputs or self.inputs, outputs=())

    def updating(self) -> "VertexForm":
        """Returns the reduction that combines its results with what its output holds."""
        return replace(self, inputs=self.inputs + self.outputs, outputs=(), extents=(*self.extents, "per-row"))


def _rows(form: VertexForm, name: str) -> VertexForm:
    """Returns the form in which one worker does the same on several rows."""
    return replace(form, name=name, is_2d=True, workers=1)


def _both(form: VertexForm, *inputs: str) -> tuple[VertexForm, VertexForm]:
    return form, form.overwriting(*inputs)


def _broadcast(name: str, extent: Extent) -> VertexForm:
    return VertexForm(name=name, family="binary", inputs=("data", "B"), outputs=("out",), extents=("full", extent))


def _ternary(name: str, operation: str, extents: tuple[Extent, ...] = _FULL * 3) -> VertexForm:
    inputs = ("in1", "in2", "in3")
    form = VertexForm(name="", family="ternary", inputs=inputs, outputs=("out",), extents=extents, operation=operation)
    return _rows(form, name)


def _elementwise_forms() -> Iterator[VertexForm]:
    """Yields them in the order in which PopLibs runs them."""
    unary = VertexForm(name="UnaryOp1D", family="unary", inputs=("in",), outputs=("out",), extents=("full",))
    yield from _both(unary, "inOut")
    yield from _both(_rows(unary, "UnaryOp2D"), "inOut")

    binary = replace(_broadcast("BinaryOp1D", "full"), inputs=("in1", "in2"))
    yield from _both(binary, "in1Out", "in2")
    yield from _both(_rows(binary, "BinaryOp2D"), "in1Out", "in2")

    scalar = _broadcast("BroadcastScalar1D", "scalar")
    two_types = replace(scalar, name="BroadcastScalar2Types1D", converts=True)
    yield from _both(scalar)
    yield two_types
    yield from _both(_rows(scalar, "BroadcastScalar2DData"))
    yield _rows(two_types, "BroadcastScalar2Types2DData")
    yield from _both(_rows(_broadcast("", "per-row"), "BroadcastScalar2D"))
    yield replace(two_types, name="BroadcastScalar1DRelationalOpDualOutput", outputs=("out", "outInv"))

    inner = _broadcast("BroadcastVectorInner1D", "inner")
    yield from _both(inner)
    yield from _both(_rows(inner, "BroadcastVectorInner2D"))
    yield from _both(replace(_broadcast("BroadcastVectorOuterByRow1D", "outer"), splits_rows=True))
    yield from _both(_broadcast("BroadcastVectorOuterByColumn1D", "outer"))

    cast = replace(unary, name="Cast1D", family="cast", inputs=("src",), outputs=("dst",), converts=True)
    yield replace(cast, name="Cast1DSingleWorker", workers=1)
    yield cast
    yield _rows(cast, "Cast2D")

    in_place = ("in1Out", "in2", "in3")
    yield from _both(_ternary("Select", "SELECT"), *in_place)
    yield _ternary("BroadcastSelect", "SELECT", ("scalar", "scalar", "full"))
    yield from _both(_ternary("BroadcastSelectorSelect", "SELECT", ("full", "full", "scalar")), *in_place)
    yield from _both(_ternary("Clamp", "CLAMP"), *in_place)
    yield from _both(_ternary("BroadcastClamp", "CLAMP", ("full", "scalar", "scalar")), *in_place)


def _reduce_forms() -> Iterator[VertexForm]:
    """Yields them without their updates. `out` is one row, with a value for each row that is reduced."""
    form = VertexForm(
        name="", family="reduce", inputs=("partials",), outputs=("out",), extents=("full",), converts=True
    )
    separate = _rows(form, "Reduce")
    continuous = replace(form, name="ContinuousReduce", workers=1, is_continuous=True)
    for each in (separate, continuous):
        yield each
        name = f"Scaled{each.name}"
        yield replace(each, name=name, inputs=("partials", "k"), extents=("full", "scalar"), is_scaled=True)


def _scaled_forms(stem: str, operation: str, *scales: str) -> tuple[VertexForm, VertexForm]:
    extents = _FULL * 2 + _SCALAR * len(scales)
    inputs, name = ("A", "B", *scales), f"{stem}Supervisor"
    form = VertexForm(name=name, family="scaled", inputs=inputs, outputs=(), extents=extents, operation=operation)
    return form, _rows(form, f"{stem}2D")


_FILL = VertexForm(
    name="Fill", family="scaled", inputs=("in",), outputs=("out",), extents=("scalar",), workers=1, operation="FILL"
)
_SCALED_PAIRS = (
    _scaled_forms("ScaledAdd", "SCALED_ADD", "scaleB"),
    _scaled_forms("ScaledSubtract", "SCALED_SUBTRACT", "scaleB"),
    _scaled_forms("aXPlusbY", "AX_PLUS_BY", "scaleA", "scaleB"),
    _scaled_forms("aXMinusbY", "AX_MINUS_BY", "scaleA", "scaleB"),
    _scaled_forms("XMinusaXPlusbY", "X_MINUS_AX_PLUS_BY", "scaleA", "scaleB"),
    (_FILL, _rows(_FILL, "Fill2d")),
)
# By the operation's name: the form for one row, and that for several.
SCALED_FORMS = {pair[0].operation: pair for pair in _SCALED_PAIRS}
ELEMENTWISE_FORMS = tuple(_elementwise_forms())
REDUCE_FORMS = tuple(_reduce_forms())
FORMS = {form.name: form for forms in (ELEMENTWISE_FORMS, REDUCE_FORMS, *_SCALED_PAIRS) for form in forms}


def family_of(operation: Operation) -> str:
    """Returns the word that `--family` has for the operation's vertices."""
    if operation.is_fold:
        return "reduce"
    if operation.is_scaled:
        return "scaled"
    if operation is CAST:
        return "cast"
    return {1: "unary", 2: "binary"}.get(operation.arity, "ternary")


def fused_form(operation: Operation) -> VertexForm:
    """Returns the form of an expression: six workers, and a full operand for each input."""
    inputs = tuple(map(input_name, range(operation.arity)))
    extents = _FULL * len(inputs)
    return VertexForm(name="Fused1D", family=family_of(operation), inputs=inputs, outputs=("out",), extents=extents)


def form_named(word: str) -> VertexForm:
    for form in FORMS.values():
        if form.name.lower() == word.lower():
            return form
    raise unknown_name("vertex shape", word, FORMS)


class CatalogueEntry(NamedTuple):
    """A vertex that could be selected: a form, with an operation and types. It is only built if it is."""

    name: str
    form: VertexForm
    operation: Operation
    data_type: Format
    output_type: Format
    # VectorOuter only: whether a row of the matrix may end inside a vector.
    allow_misaligned: bool | None = None
    # Those of a, of b and of the scales, if they are not all the data type.
    input_types: tuple[Format, ...] = ()

    def input_type(self, index: int) -> Format:
        if self.input_types:
            return self.input_types[min(index, 2)]
        return self.operation.input_format(self.data_type, index)

    def signature(self, alignments: Sequence[int] = (1, 1)) -> Signature:
        """Returns its operands. `alignments` holds the bytes that inputs need, and those that outputs do."""
        form = self.form
        if form.family == "reduce":
            return self._reduction_signature(alignments)
        operands = []
        for index, (name, extent) in enumerate(zip(form.inputs, form.extents, strict=True)):
            fmt, axes = self.input_type(index), axes_of(extent, form.is_2d)
            alignment = max(alignments[0], fmt.size) if extent in ("full", "inner") else fmt.size
            operands.append(Operand(name, fmt, axes, "inout" if form.in_place and index == 0 else "in", alignment))
        fmt, axes = self.output_type, axes_of("full", form.is_2d)
        operands += [Operand(name, fmt, axes, "out", max(alignments[1], fmt.size)) for name in form.outputs]
        return Signature(tuple(operands))

    def _reduction_signature(self, alignments: Sequence[int]) -> Signature:
        form, source, target = self.form, self.data_type, self.output_type
        axes = GRID if form.is_continuous else axes_of("full", form.is_2d)
        operands = [Operand(form.inputs[0], source, axes, "in", max(alignments[0], source.size))]
        if form.is_scaled:
            operands.append(Operand("k", FLOAT, (), "in", FLOAT.size))
        axes = axes_of("per-row" if form.is_2d or form.is_continuous else "scalar")
        alignment = max(alignments[1], target.size)
        operands.append(Operand("out", target, axes, "inout" if form.in_place else "out", alignment))
        return Signature(tuple(operands))
