"""References for the outputs of a kernel with structured operands. Each comes with the arrays that it takes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from codelet_test.inputs.data import elements_per_item, spread
from codelet_test.model.case import Case
from codelet_test.model.subject import Operand, Vertex
from codelet_test.numerics.formats import COMPLEX_FORMATS, DOUBLE, FORMATS, Array, Format
from codelet_test.numerics.rounding import converted, decode
from codelet_test.numerics.structs import Field, fields_of
from codelet_test.operations.table import Operation
from codelet_test.reference.by_function import UsersFunction
from codelet_test.reference.elementwise import Reference, flushings, references

Judge = tuple[Reference, Sequence[Array]]
_AS_GIVEN = Operation("", 1, "", function=lambda numbers: numbers)
# In ULP, for a scale beside codes that may be off: amax / 127, amax * (1 / 127) and 1 / (127 / amax) all pass.
SCALE_LIMIT = 4.0


def is_scale(vertex: Vertex, operand: Operand, field: Field) -> bool:
    """Whether this is a block's float under a `--max-abs-error` that counts codes, and would let any scale pass."""
    has_codes = any(each.format.is_integer for output in vertex.plain.outputs for each in fields_of(output.format))
    return has_codes and vertex.contract.max_abs_error >= 1 and operand.per > 1 and field.format.part.is_float


def by_reference_call(vertex: Vertex, fmt: Format, given: Sequence[Array], max_ulp: float | None) -> Judge:
    """`given` is the call's output, then its outputs for inputs with subnormals flushed."""
    return references(_unary(vertex, fmt, fmt), max_ulp)[0], [given[0], *given]


def by_function(
    cases: Sequence[Case], inputs: Sequence[Array], max_ulp: float | None
) -> list[tuple[Reference, Sequence[Array], Sequence[Array]]]:
    """The user's function gets whole operands, since an output may depend on a whole block.

    With each judge come the results for each way of reading subnormal inputs as zero, if the kernel may.
    """
    vertex = cases[0].vertex.plain
    function = vertex.operation.function
    assert isinstance(function, UsersFunction)
    pairs = zip(vertex.inputs, inputs, strict=True)
    numbers = [decode(operand.format, spread(cases, operand, values)) for operand, values in pairs]
    readings: Iterable[Sequence[Array]] = [numbers]
    if vertex.contract.flush_subnormals:
        readings = product(*map(flushings, (operand.format for operand in vertex.inputs), numbers))
    results = [_outputs(function, cases, reading) for reading in readings]
    judges: list[tuple[Reference, Sequence[Array], Sequence[Array]]] = []
    for operand, (values, *flushed) in zip(vertex.outputs, zip(*results, strict=True), strict=True):
        source = {"f": DOUBLE, "c": COMPLEX_FORMATS[-1]}.get(values.dtype.kind, FORMATS["longlong"])
        unary = replace(_unary(vertex, source, operand.format), operation=_AS_GIVEN)
        judges.append((references(unary, max_ulp)[0], [values], flushed))
    return judges


def _outputs(function: UsersFunction, cases: Sequence[Case], numbers: Sequence[Array]) -> list[Array]:
    """Where an output is one value for a test or for a row, the function gets each of those alone."""
    outputs = cases[0].vertex.plain.outputs
    short = next((each for each in outputs if each.extent != "full"), None)
    if not short:
        elements = sum(case.elements for case in cases)
        return function.outputs(numbers, {each.name: (elements // each.per, each.format) for each in outputs})
    lengths, pieces = elements_per_item(cases, short), []
    for stop, length in zip(np.cumsum(lengths), lengths, strict=True):
        wanted = {each.name: (length if each.extent == "full" else 1, each.format) for each in outputs}
        if length:
            pieces.append(function.outputs([values[stop - length : stop] for values in numbers], wanted))
        else:
            pieces.append([np.zeros(count, bool) for count, _ in wanted.values()])  # Not judged.
    return [np.concatenate(parts) for parts in zip(*pieces, strict=True)]


def by_operation(cases: Sequence[Case], inputs: Sequence[Array], max_ulp: float | None) -> Judge:
    """As in C, an input of another type is converted first. An item stands for each of its elements."""
    vertex = cases[0].vertex.plain
    operands = [replace(operand, format=operand.read_as or operand.format) for operand in vertex.operands]
    each = [
        np.repeat(spread(cases, operand, converted(operand.format, meant.format, values)), operand.per)
        for operand, meant, values in zip(vertex.inputs, operands, inputs, strict=False)
    ]
    return references(replace(vertex, operands=tuple(operands)), max_ulp)[0], each


def _unary(vertex: Vertex, source: Format, target: Format) -> Vertex:
    operands = (Operand("a", source, "full", True, False, 1), Operand("out", target, "full", False, True, 1))
    return replace(vertex, operands=operands, contents=())
