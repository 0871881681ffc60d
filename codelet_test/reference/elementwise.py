"""The reference for a kernel in which each result follows from one element of every input."""

from codelet_test.model.case import Layout
from codelet_test.model.reference import Expectation, Inputs
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec
from codelet_test.numerics.rounding import converted
from codelet_test.numerics.structs import Field
from codelet_test.reference.expected import ByRule
from codelet_test.reference.rules import rules_for


class Elementwise:
    def expect(self, spec: Spec, layout: Layout, inputs: Inputs, settings: Settings) -> Expectation:
        """As in C, an input of another type is converted first. An item stands for each of its elements."""
        arguments = [
            layout.broadcast(each, converted(each.format, each.read_as or each.format, inputs.values[each.name]))
            for each in spec.values.inputs
        ]
        outputs = [
            ByRule(
                operation=spec.operation,
                operand=operand,
                field=Field("", operand.format),
                rule=rule,
                arguments=arguments,
                may_repeat=len(layout) == 1,
            )
            for operand, rule in zip(spec.values.outputs, rules_for(spec), strict=True)
        ]
        return Expectation(outputs)
