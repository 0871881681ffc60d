"""`--reference-call`: the reference that is another C call's output."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from codelet_test.model.subject import Vertex
from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import decode
from codelet_test.reference.elementwise import Reference
from codelet_test.reference.exact import Evaluator


@dataclass(frozen=True)
class CallReference(Reference):
    """After the inputs, its methods take the call's output, then any outputs for inputs with subnormals flushed."""

    def expected(self, inputs: Sequence[Array]) -> Array:
        return inputs[len(self.input_formats)]

    def demand(self, allowed: Sequence[Array] = ()) -> str:
        return "must be the reference call's bits" if self.limit is None else super().demand()

    def is_tie(self, inputs: Sequence[Array]) -> Array:
        return np.zeros(len(inputs[0]), bool)  # The exact result is unknown.

    def _numbers(self, inputs: Sequence[Array], part: slice = slice(None)) -> list[Array]:
        return [decode(self.format, values[part]) for values in inputs[len(self.input_formats) :]]

    def _readings(self, numbers: list[Array]) -> Iterator[Sequence[Array]]:
        return ([values] for values in numbers[: None if self.flush_subnormals else 1])


def call_reference(vertex: Vertex, max_ulp: float | None) -> Reference:
    fmt = vertex.output_type
    kind = CallReference
    if fmt.is_complex:
        from codelet_test.reference.complexes import ComplexCallReference  # It builds on this file.

        kind = ComplexCallReference
    return kind(
        Evaluator("", lambda *outputs: outputs[0], fmt, fmt),
        tuple(operand.format for operand in vertex.inputs),
        max_ulp if fmt.part.is_float else None,
        max_ulp is not None,
        vertex.contract.flush_subnormals,
    )
