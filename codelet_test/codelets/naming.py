"""Makes a vertex of a candidate, with its name as PopLibs prints it and the flags that select it."""

from collections.abc import Sequence

from codelet_test.errors import shortened
from codelet_test.expr.operation import Expression
from codelet_test.numerics.operations import CAST
from codelet_test.plan.choice import Candidate
from codelet_test.plan.limits import MAX_REDUCED
from codelet_test.plan.shapes import TERNARY_SHAPES
from codelet_test.plan.vertex import LengthLimit, Vertex, operands_of


def vertex_for(candidate: Candidate, kernel: object, alignments: Sequence[int], flags: tuple[str, ...]) -> Vertex:
    """`flags` are those that say where the codelet comes from."""
    name, shape, operation, source, target, allow_misaligned = candidate
    flags += ("--vertex", name)
    arguments = [source.printed, target.printed] if shape.converts else [source.printed]
    if operation is CAST:
        flags += ("--data-type", source.name, "--cast", target.name)
    elif isinstance(operation, Expression):
        arguments[:0] = [shortened(operation.name)]
        flags += ("--data-type", source.name)
    else:
        arguments[:0] = [] if shape in TERNARY_SHAPES and name == shape.name else [operation.name]
        flags += ("--operation", operation.name, "--data-type", source.name)
    if len(shape.outputs) == 2 or shape.family == "reduce":
        flags += ("--output-type", target.name)
    if shape.family == "reduce":
        arguments.append(str(shape.in_place).lower())
        flags += ("--update", arguments[-1])
    if allow_misaligned is not None:
        arguments.append(str(allow_misaligned).lower())
        flags += ("--allow-misaligned", arguments[-1])
    label = f"{name}<{','.join(arguments)}>"
    operands = operands_of(shape, operation, source, target, alignments)
    limit = LengthLimit(MAX_REDUCED, "the check of a reduction") if shape.family == "reduce" else None
    return Vertex(
        name, label, shape, operation, operands, kernel, flags, allow_misaligned=allow_misaligned, length_limit=limit
    )
