"""A program: steps, each of vertices launched on tiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from codelet_test.ipu.forms import SHAPES
from codelet_test.model.case import Case
from codelet_test.model.subject import Vertex
from codelet_test.numerics.formats import Format
from codelet_test.operations.table import Operation
from codelet_test.poplibs import builtin
from codelet_test.poplibs.choice import Candidate
from codelet_test.tensor.tensors import Feed, Gather, Tensor


class Launch(NamedTuple):
    tile: int
    case: Case
    # One for each of the vertex's inputs.
    feeds: Sequence[Feed | Gather]
    # Where its results go in the step's output.
    regions: Sequence[range]


@dataclass(frozen=True)
class Step:
    """The tiles work side by side, and all finish before the next step starts."""

    name: str
    inputs: Sequence[Tensor]
    output: Tensor
    launches: Sequence[Launch]


@cache
def vertex_named(
    name: str, operation: Operation, source: Format, target: Format, allow_misaligned: bool | None = None
) -> Vertex:
    return builtin.build(Candidate(name, SHAPES[name], operation, source, target, allow_misaligned))
