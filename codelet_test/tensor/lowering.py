"""Turns an expression on tensors into steps: one for each operation, or one fused codelet for all."""

from collections.abc import Sequence

import numpy as np

from codelet_test.engine.running import subject_of
from codelet_test.errors import UsageError
from codelet_test.expr.tree import Apply, Constant, Input, Node
from codelet_test.frozen import frozen
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import encode
from codelet_test.operations.table import CAST
from codelet_test.poplibs.fused import fused_vertex
from codelet_test.poplibs.simplify import simplify
from codelet_test.tensor.choice import VertexSelector
from codelet_test.tensor.descriptors import shape_text
from codelet_test.tensor.program import Launch, Step, TensorProgram, vertex_named
from codelet_test.tensor.tensors import Feed, Tensor, broadcast_shape, linear


@frozen(kw_only=True)
class Strategy:
    tiles: int
    in_place: bool = False
    uses_broadcast_vertices: bool = True
    simplifies: bool = True
    fuses: bool = False


def lower(node: Node, inputs: Sequence[Tensor], strategy: Strategy) -> TensorProgram:
    program = TensorProgram(inputs, _whole(node, tuple(tensor.format for tensor in inputs)))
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
    return simplify(node) if simplifies and not _is_lone_operation(node) else node


def stored(constant: Constant) -> Array:
    fmt = constant.format
    return encode(fmt, np.array([constant.value], np.float64 if fmt.is_float else fmt.dtype))


def _add_steps(program: TensorProgram, node: Node, strategy: Strategy, output: Tensor | None = None) -> Tensor:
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
    launches = []
    for tile, regions in output.mapping.items():
        selector = VertexSelector(node.operation, operands, output, in_place, strategy.uses_broadcast_vertices, tile)
        launches += selector.launches(regions)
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
    subject = subject_of(fused_vertex(node, tuple(tensor.format for tensor in inputs)))
    launches = []
    for tile, regions in output.mapping.items():
        for region in regions:
            feeds = [Feed(tensor, output.shape, [region]) for tensor in inputs]
            launches.append(Launch(tile, subject, subject.case_for_size(len(region)), feeds, [region]))
    return Step("fused", inputs, output, launches)


def _whole(node: Node, formats: tuple[Format, ...]) -> Subject:
    if isinstance(node, Apply) and _is_lone_operation(node) and len(node.arguments) == len(formats):
        name = ("UnaryOp1D", "BinaryOp1D", node.operation.name.title())[node.operation.arity - 1]
        return vertex_named("Cast1D" if node.operation is CAST else name, node.operation, formats[0], node.format)
    return subject_of(fused_vertex(node, formats))


def _is_lone_operation(node: Node) -> bool:
    return isinstance(node, Apply) and all(
        isinstance(each, Input) and each.index == index for index, each in enumerate(node.arguments)
    )
