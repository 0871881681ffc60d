"""The reference for a kernel in which each result follows from one element of every input."""

from dataclasses import replace

from codelet_test.expr.operation import Expression
from codelet_test.model.case import Layout
from codelet_test.model.reference import Expectation, Inputs
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec, Tolerance
from codelet_test.numerics.formats import Format
from codelet_test.numerics.rounding import converted
from codelet_test.numerics.structs import Field
from codelet_test.operations.operation import Operation
from codelet_test.reference.exact import Evaluator
from codelet_test.reference.expected import ByRule
from codelet_test.reference.rule import Rule, input_formats_of, limit_for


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


def rules_for(spec: Spec) -> list[Rule]:
    """Returns a rule for each output. A second output is the opposite of the first, as in PopLibs' comparisons."""
    rule = rule_for(spec.operation, input_formats_of(spec), spec.output_type, spec.tolerance)
    rule = replace(rule, half_overflows=spec.half_overflows)
    if len(spec.values.outputs) == 1:
        return [rule]
    opposite = replace(rule.evaluator, function=lambda *numbers: ~rule.evaluator.function(*numbers))
    return [rule, replace(rule, evaluator=opposite)]


def rule_for(operation: Operation, formats: tuple[Format, ...], target: Format, tolerance: Tolerance) -> Rule:
    """Returns the rule for inputs of these formats and a result of the format `target`."""
    source = formats[0]
    # Each special rule is imported only where it is needed: together they would slow every start by a tenth.
    if tolerance.rounding or tolerance.saturate:
        from codelet_test.reference.converted import conversion_for, converted_rule

        if conversion := conversion_for(operation, formats, target, tolerance):
            return converted_rule(operation, formats, conversion, tolerance)
    if isinstance(operation, Expression):
        from codelet_test.reference.expression import expression_rule

        return expression_rule(operation.node, formats, tolerance)
    if operation.is_scaled:
        from codelet_test.reference.scaled import scaled_rule

        return scaled_rule(operation, formats, target, tolerance)
    if target.is_complex or (source.is_complex and not operation.function):
        from codelet_test.reference.complexes import complex_rule

        return complex_rule(operation, formats, target, tolerance)
    if operation.function:
        evaluator = Evaluator(operation.function, source, target)
        return Rule(evaluator, formats, limit_for(target, 1.0, tolerance), tolerance)
    limit = operation.ulp_limit(target) if source.is_float else None
    return Rule(Evaluator.of(operation, source, target), formats, limit_for(target, limit, tolerance), tolerance)
