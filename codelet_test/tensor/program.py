"""A program: steps, each of vertices launched on tiles; and whether it fits those tiles."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from codelet_test.engine.running import subject_of
from codelet_test.errors import UsageError
from codelet_test.frozen import frozen
from codelet_test.ipu.forms import FORMS, CatalogueEntry
from codelet_test.model.case import Case, Size
from codelet_test.model.settings import DeviceType
from codelet_test.model.spec import Tolerance
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array, Format
from codelet_test.operations.operation import Operation
from codelet_test.poplibs import builtin
from codelet_test.tensor.descriptors import shape_text
from codelet_test.tensor.tensors import Feed, Gather, Tensor, total


class Launch(NamedTuple):
    tile: int
    subject: Subject
    case: Case
    # One for each of the vertex's inputs.
    feeds: Sequence[Feed | Gather]
    # Where its results go in the step's output.
    regions: Sequence[range]

    @property
    def memory(self) -> int:
        return self.subject.kernel.footprint(self.subject.spec, self.case)


@frozen
class Step:
    """The tiles work side by side, and all finish before the next step starts."""

    name: str
    inputs: Sequence[Tensor]
    output: Tensor
    launches: Sequence[Launch]


@dataclass
class TensorProgram:
    inputs: Sequence[Tensor]
    # One vertex that would compute it all. It never runs: the data and the reference are those that it would get.
    whole: Subject
    steps: list[Step] = field(default_factory=list)
    constants: dict[Tensor, Array] = field(default_factory=dict)
    # The dimensions that it reduces; None if it is element-wise.
    dims: tuple[int, ...] | None = None
    # What each vertex and the whole result are judged with.
    tolerance: Tolerance = field(default_factory=Tolerance)

    @property
    def output(self) -> Tensor:
        return self.steps[-1].output

    @property
    def title(self) -> str:
        """It says what is computed, in the same words however the command was spelled."""
        operands = ", ".join(f"{tensor.format.name} {shape_text(tensor.shape)}" for tensor in self.inputs)
        dims = "" if self.dims is None else f" along {shape_text(sorted(self.dims))}"
        return f"{self.whole.spec.operation.name} of {operands}{dims}"

    @property
    def reduction_case(self) -> Case:
        """Returns the test of `whole` that has a row for each element of a reduction's result."""
        rows = self.output.size
        return self.whole.sizing.case(Size((rows, self.inputs[0].size // rows), is_grid=True))

    def by_row(self, values: Array) -> Array:
        """Returns a view of a reduction's input that has the reduced dimensions last."""
        dims = self.dims or ()
        return np.moveaxis(values.reshape(self.inputs[0].shape), dims, range(-len(dims), 0))


@cache
def vertex_named(
    name: str, operation: Operation, source: Format, target: Format, allow_misaligned: bool | None = None
) -> Subject:
    return subject_of(builtin.build(CatalogueEntry(name, FORMS[name], operation, source, target, allow_misaligned)))


def check_memory(inputs: Sequence[Tensor], steps: Sequence[Step], device: DeviceType) -> None:
    """In a step, a tile holds its vertices' operands with their guards, and its part of every other live tensor."""
    live = list(inputs)
    for index, step in enumerate(steps if device.memory else ()):
        needed: Counter[int] = Counter()
        for launch in step.launches:
            needed[launch.tile] += launch.memory
        working = set(needed)
        for tensor in live:
            for tile, regions in tensor.mapping.items():
                # An operand that lies where it is needed is the vertex's own, not a second copy.
                is_used_here = tensor in step.inputs and tile in working
                is_in_use = is_used_here and (
                    regions == step.output.mapping.get(tile) or tensor.size != step.output.size
                )
                needed[tile] += 0 if is_in_use else total(regions) * tensor.format.size
        tile, most = needed.most_common(1)[0]
        if device.memory and most > device.memory:
            raise UsageError(
                f"tile {tile} is too small: step {index}, {step.name}, needs {most:,} bytes there, past the limit of "
                f"{device.memory:,} (624 KiB) in a {device.name} tile's memory; spread the tensors over more --tiles, "
                "or use --device-type IpuModel2, which has no such limit",
                "--tiles",
            )
        live = [tensor for tensor in live if tensor in inputs or tensor not in step.inputs] + [step.output]
