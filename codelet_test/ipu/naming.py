"""Makes a vertex of a candidate, with its name as PopLibs prints it and the flags that select it."""

from collections.abc import Sequence

from codelet_test.errors import shortened
from codelet_test.expr.operation import Expression
from codelet_test.ipu.forms import SHAPES
from codelet_test.model.limits import MAX_REDUCED
from codelet_test.model.subject import LengthLimit, Vertex, operands_of
from codelet_test.operations.table import CAST, FILL
from codelet_test.poplibs.choice import Candidate


def vertex_for(candidate: Candidate, kernel: object, alignments: Sequence[int], flags: tuple[str, ...]) -> Vertex:
    """`flags` are those that say where the codelet comes from."""
    name, shape, operation, source, target, allow_misaligned, input_types = candidate
    flags += ("--vertex", name)
    arguments = [source.printed, target.printed] if shape.converts else [source.printed]
    if operation is CAST:
        flags += ("--data-type", source.name, "--cast", target.name)
    elif isinstance(operation, Expression):
        arguments[:0] = [shortened(operation.name)]
        flags += ("--data-type", source.name)
    else:
        name_says_it = shape.family in ("ternary", "scaled") and SHAPES.get(name) == shape
        arguments[:0] = [] if name_says_it else [operation.name]
        flags += ("--operation", operation.name, "--data-type", source.name)
    if shape.family == "scaled" and operation is not FILL:
        arguments += [fmt.printed for fmt in input_types[1:]]
        flags += ("--input-types", *(fmt.name for fmt in input_types or [source]))
    if len(shape.outputs) == 2 or shape.family == "reduce":
        flags += ("--output-type", target.name)
    if shape.family == "reduce":
        arguments.append(str(shape.in_place).lower())
        flags += ("--update", arguments[-1])
    if allow_misaligned is not None:
        arguments.append(str(allow_misaligned).lower())
        flags += ("--allow-misaligned", arguments[-1])
    label = f"{name}<{','.join(arguments)}>"
    operands = operands_of(shape, operation, source, target, alignments, input_types)
    limit = LengthLimit(MAX_REDUCED, "the check of a reduction") if shape.family == "reduce" else None
    return Vertex(
        name, label, shape, operation, operands, kernel, flags, allow_misaligned=allow_misaligned, length_limit=limit
    )
