"""Makes the `--encode` and `--decode` calls: between the values that a test is about, and a kernel's operands."""

from collections.abc import Sequence

from codelet_test.engine.helpers import SideResult, run_side_call
from codelet_test.model.case import Case
from codelet_test.model.fault import Fault
from codelet_test.model.settings import Settings
from codelet_test.model.subject import VALUES, Operand
from codelet_test.numerics.formats import Array


def encoded(cases: Sequence[Case], drawn: Sequence[Array], settings: Settings) -> SideResult:
    """The kernel's inputs, from an array for each input of the plain vertex."""
    vertex, faults, unusable = cases[0].vertex, dict[int, list[Fault]](), set[int]()
    arrays = _by_name(vertex.plain.inputs, drawn)
    for side in vertex.side_calls:
        if side.role == "encode":
            known = arrays | {VALUES: arrays[side.vertex.outputs[0].name]}
            result = run_side_call(side, cases, [known[operand.name] for operand in side.vertex.inputs], settings)
            arrays |= _by_name(side.vertex.outputs, result.outputs)
            faults, unusable = result.faults | faults, unusable | result.unusable
    return SideResult([arrays[operand.name] for operand in vertex.inputs], faults, unusable)


def decoded(cases: Sequence[Case], inputs: Sequence[Array], outputs: Sequence[Array], settings: Settings) -> SideResult:
    """An array for each output of the plain vertex, from the kernel's operands after a call."""
    vertex, faults, unusable = cases[0].vertex, dict[int, list[Fault]](), set[int]()
    arrays, values = _by_name(vertex.inputs, inputs) | _by_name(vertex.outputs, outputs), []
    for output in vertex.plain.outputs:
        if side := vertex.coder_of(output.name, "decode"):
            result = run_side_call(side, cases, [arrays[operand.name] for operand in side.vertex.inputs], settings)
            faults, unusable = result.faults | faults, unusable | result.unusable
            values.append(result.outputs[0])
        else:
            values.append(arrays[output.name])
    return SideResult(values, faults, unusable)


def _by_name(operands: Sequence[Operand], arrays: Sequence[Array]) -> dict[str, Array]:
    return {operand.name: values for operand, values in zip(operands, arrays, strict=True)}
