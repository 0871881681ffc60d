"""`--reference-call`: another kernel's output as the reference."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from codelet_test.frozen import frozen
from codelet_test.model.case import Arrays, Layout
from codelet_test.model.reference import Column, Expectation, HelperRun, Inputs
from codelet_test.model.settings import Settings
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array
from codelet_test.numerics.structs import Field, fields_of
from codelet_test.reference.complexes import ComplexRule
from codelet_test.reference.exact import Evaluator
from codelet_test.reference.expected import ByResults, is_scale
from codelet_test.reference.flushing import flushed_arrays
from codelet_test.reference.fold import in_any_order
from codelet_test.reference.rule import Rule, limit_for

# In ULP, for a scale beside codes that may be off: amax / 127, amax * (1 / 127) and 1 / (127 / amax) all pass.
SCALE_LIMIT = 4.0


@frozen
class ByKernel:
    """It serves outputs of any shape, since it asks nothing of how they follow from the inputs."""

    run: Callable[[Spec, Layout, Arrays, Settings], HelperRun]

    def expect(self, spec: Spec, layout: Layout, inputs: Inputs, settings: Settings) -> Expectation:
        first = self.run(spec, layout, inputs.operands, settings)

        @cache
        def flushed_runs() -> list[HelperRun]:
            readings = flushed_arrays(spec.signature.inputs, inputs.operands)
            return [self.run(spec, layout, reading, settings) for reading in readings]

        def flushed_results(name: str, field: Field) -> list[Array]:
            return [field.values_in(run.outputs[name]) for run in flushed_runs()]

        is_plain = spec.is_elementwise and not spec.contents
        given = _broadcast_inputs(spec, layout, inputs) if is_plain else []
        outputs = []
        for operand in spec.values.outputs:
            for field in fields_of(operand.format):
                results = field.values_in(first.outputs[operand.name])
                expected = ByResults(
                    operation=spec.operation,
                    operand=operand,
                    field=field,
                    rule=call_rule(spec, operand, field),
                    arguments=[results],
                    may_repeat=is_plain and len(layout) == 1,
                    flushed_results=partial(flushed_results, operand.name, field),
                    inputs=[(field.format, results)] if spec.contents else given,
                    in_any_order=in_any_order(spec, layout, inputs),
                )
                outputs.append(expected)
        return Expectation(outputs, first.faults, first.unusable)


@frozen
class _CallRule(Rule):
    """Its one input is the other kernel's output."""

    def expected(self, inputs: Sequence[Array]) -> Array:
        return inputs[0]

    def demand(self, allowed: Sequence[Array] = ()) -> str:
        return "must be the reference call's bits" if self.limit is None else super().demand()

    def is_tie(self, inputs: Sequence[Array]) -> Array:
        return np.zeros(len(inputs[0]), bool)  # The exact result is unknown.

    def _may_overflow(self, numbers: Sequence[Array]) -> Array:
        return np.isinf(numbers[0])  # Its result does not say where an infinity came from.


@frozen
class _ComplexCallRule(_CallRule, ComplexRule):
    """The same, for a complex output."""


def call_rule(spec: Spec, operand: Operand, field: Field) -> Rule:
    """Returns the rule whose one input is what the other kernel gave."""
    fmt, tolerance, own_limit = field.format, spec.tolerance, None
    if is_scale(spec, operand, field):
        tolerance, own_limit = replace(tolerance, max_abs_error=0), SCALE_LIMIT
    kind = _ComplexCallRule if fmt.is_complex else _CallRule
    evaluator, limit = Evaluator(np.asarray, fmt, fmt), limit_for(fmt, own_limit, tolerance)
    return kind(evaluator, (fmt,), limit, tolerance, half_overflows=spec.half_overflows)


def _broadcast_inputs(spec: Spec, layout: Layout, inputs: Inputs) -> list[Column]:
    return [(each.format, layout.broadcast(each, inputs.operands[each.name])) for each in spec.signature.inputs]
