"""An entry of a catalogue of vertices: a form, with an operation and types. From them follows its signature."""

from collections.abc import Sequence
from typing import NamedTuple

from codelet_test.ipu.dims import GRID, axes_of
from codelet_test.ipu.forms import VertexForm
from codelet_test.model.signature import Operand, Signature
from codelet_test.numerics.formats import FLOAT, Format
from codelet_test.operations.operation import Operation


class CatalogueEntry(NamedTuple):
    """A vertex that could be selected. It is only built if it is."""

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
