"""What wrong integers have in common: another rounding, clamping, or a small distance from the right ones."""

from dataclasses import replace
from itertools import product

from codelet_test.diagnosis.pattern import Excuse, Pattern
from codelet_test.engine.values import Comparison
from codelet_test.model.subject import Vertex
from codelet_test.numerics.conversion import ROUNDINGS
from codelet_test.numerics.ulp import is_within
from codelet_test.reference.elementwise import references

_FARTHEST_EXCUSED = 4


def conversion_pattern(wrong: Comparison, vertex: Vertex) -> Pattern | None:
    """`wrong` holds only wrong elements."""
    fmt, contract = vertex.output_type, vertex.contract
    if not (fmt.is_integer and vertex.is_native and len(vertex.outputs) == 1):
        return None
    if not (vertex.side_calls or vertex.operation.formulas or vertex.data_type.is_complex):
        for saturate, rounding in product(dict.fromkeys((contract.saturate, True)), (contract.rounding, *ROUNDINGS)):
            other = vertex.under(replace(contract, rounding=rounding, saturate=saturate), ())
            if references(other)[0].accepts(wrong.inputs, wrong.actual).all():
                excuse: Excuse = {"rounding": rounding} if rounding != contract.rounding else {}
                excuse |= {"saturate": True} if saturate != contract.saturate else {}
                habits = {"rounding": f"rounds {rounding}", "saturate": "clamps results that are out of range"}
                return Pattern(f"it {' and '.join(habits[name] for name in excuse)}", excuse)
    for distance in range(1, _FARTHEST_EXCUSED + 1):
        if is_within(fmt, wrong.expected, wrong.actual, distance).all():
            return Pattern(f"off by up to {distance}", {"max_abs_error": distance})
    is_at_an_end = (wrong.expected == fmt.lowest) | (wrong.expected == fmt.highest)
    if (contract.saturate or vertex.side_calls) and is_at_an_end.all():
        return Pattern("only for results at an end of the output's range")
    return None
