"""Turns an expression on tensors into steps: one for each operation, or one fused codelet for all."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from codelet_test.errors import UsageError
from codelet_test.expr.tree import Apply, Constant, Input, Node
from codelet_test.model.case import sized
from codelet_test.model.subject import Vertex
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import encode
from codelet_test.operations.table import CAST
from codelet_test.plan.sizes import Size
from codelet_test.tensor.choice import Chooser
from codelet_test.tensor.descriptors import shape_text
from codelet_test.tensor.launch import Launch, Step, vertex_named
from codelet_test.tensor.mapping import linear
from codelet_test.tensor.tensors import Feed, Tensor, broadcast_shape


@dataclass(frozen=True, kw_only=True)
class Strategy:
    tiles: int
    in_place: bool = False
    uses_broadcast_vertices: bool = True
    simplifies: bool = True
    fuses: bool = False


@dataclass
class Program:
    inputs: Sequence[Tensor]
    # One vertex that would compute it all. It never runs: the data and the reference are those that it would get.
    whole: Vertex
    steps: list[Step] = field(default_factory=list)
    constants: dict[Tensor, Array] = field(default_factory=dict)
    # The dimensions that it reduces; None if it is element-wise.
    dims: tuple[int, ...] | None = None

    @property
    def output(self) -> Tensor:
        return self.steps[-1].output

    @property
    def title(self) -> str:
        """What it computes, in the same words however the command was spelled."""
        operands = ", ".join(f"{tensor.format.name} {shape_text(tensor.shape)}" for tensor in self.inputs)
        dims = "" if self.dims is None else f" along {shape_text(sorted(self.dims))}"
        return f"{self.whole.operation.name} of {operands}{dims}"


def lower(node: Node, inputs: Sequence[Tensor], strategy: Strategy) -> Program:
    program = Program(inputs, _whole(node, [tensor.format for tensor in inputs]))
    output = _output("out", inputs, node.format, strategy.tiles)
    if strategy.in_place:
        _check_in_place(inputs[0], output)
    node = as_lowered(node, strategy.simplifies)
    if strategy.fuses:
        program.steps.append(_fused_step(node, inputs, output))
    else:
        # What needs no operation is still copied, so that the output is written.
        last = node if isinstance(node, Apply) else Apply(CAST, (node,), node.format)
        _add_steps(program, last, strategy, output)
    return program


def as_lowered(node: Node, simplifies: bool) -> Node:
    if not simplifies or _is_lone_operation(node):
        return node
    from codelet_test.poplibs.simplify import simplify

    return simplify(node)


def stored(constant: Constant) -> Array:
    fmt = constant.format
    return encode(fmt, np.array([constant.value], np.float64 if fmt.is_float else fmt.dtype))


def _add_steps(program: Program, node: Node, strategy: Strategy, output: Tensor | None = None) -> Tensor:
    """Returns the tensor that then holds the node's value."""
    if isinstance(node, Input):
        return program.inputs[node.index]
    if isinstance(node, Constant):
        tensor = Tensor(str(node.value), (), node.format, {})
        program.constants[tensor] = stored(node)
        return tensor
    operands = [_add_steps(program, argument, strategy) for argument in node.arguments]
    first = operands[0]
    in_place = bool(output and strategy.in_place and (first.size, first.format) == (output.size, output.format))
    in_place &= first is program.inputs[0] or (first not in program.inputs and bool(first.mapping))
    output = output or _output(f"the result of step {len(program.steps)}", operands, node.format, strategy.tiles)
    launches = [
        launch
        for tile, regions in output.mapping.items()
        for launch in Chooser(
            node.operation, operands, output, in_place, strategy.uses_broadcast_vertices, tile
        ).launches(regions)
    ]
    program.steps.append(Step(node.operation.name, operands, output, launches))
    return output


def _output(name: str, operands: Sequence[Tensor], fmt: Format, tiles: int) -> Tensor:
    """It lies as the first operand of its size does, so that this one need not move."""
    unmapped = Tensor(name, broadcast_shape(operands), fmt, {})
    like = next((each.mapping for each in operands if each.size == unmapped.size and each.mapping), None)
    return Tensor(name, unmapped.shape, fmt, like or linear(unmapped.size, fmt, tiles))


def _check_in_place(first: Tensor, output: Tensor) -> None:
    if not first.mapping:
        cause = "it is a constant"
    elif first.shape != output.shape and first.size != output.size:
        cause = f"its shape is {shape_text(first.shape)} and the result's is {shape_text(output.shape)}"
    elif first.format != output.format:
        cause = f"its type is {first.format.name} and the result's is {output.format.name}"
    else:
        return
    raise UsageError(f"in place, the first operand must hold the result, but {cause}", "--in-place")


def _fused_step(node: Node, inputs: Sequence[Tensor], output: Tensor) -> Step:
    from codelet_test.poplibs.fused import fused_vertex

    vertex = fused_vertex(node, [tensor.format for tensor in inputs])
    launches = [
        Launch(tile, sized(vertex, Size((len(region),))), [Feed(t, output.shape, [region]) for t in inputs], [region])
        for tile, regions in output.mapping.items()
        for region in regions
    ]
    return Step("fused", inputs, output, launches)


def _whole(node: Node, formats: Sequence[Format]) -> Vertex:
    if isinstance(node, Apply) and _is_lone_operation(node) and len(node.arguments) == len(formats):
        name = ("UnaryOp1D", "BinaryOp1D", node.operation.name.title())[node.operation.arity - 1]
        return vertex_named("Cast1D" if node.operation is CAST else name, node.operation, formats[0], node.format)
    from codelet_test.poplibs.fused import fused_vertex

    return fused_vertex(node, formats)


def _is_lone_operation(node: Node) -> bool:
    return isinstance(node, Apply) and all(
        isinstance(each, Input) and each.index == index for index, each in enumerate(node.arguments)
    )
