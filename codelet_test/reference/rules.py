"""Chooses the rule for an element-wise operation."""

from dataclasses import replace

from codelet_test.expr.operation import Expression
from codelet_test.model.spec import Spec, Tolerance
from codelet_test.numerics.formats import Format
from codelet_test.operations.operation import Operation
from codelet_test.reference import limits
from codelet_test.reference.complexes import complex_rule
from codelet_test.reference.converted import conversion_for, converted_rule
from codelet_test.reference.exact import Evaluator
from codelet_test.reference.expression import expression_rule
from codelet_test.reference.floats import float_function
from codelet_test.reference.integers import INTEGER_FUNCTIONS
from codelet_test.reference.rule import Rule, input_formats_of, limit_for
from codelet_test.reference.scaled import scaled_rule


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
    if conversion := conversion_for(operation, formats, target, tolerance):
        return converted_rule(operation, formats, conversion, tolerance)
    if isinstance(operation, Expression):
        return expression_rule(operation.node, formats, tolerance)
    if operation.is_scaled:
        return scaled_rule(operation, formats, target, tolerance)
    if target.is_complex or (source.is_complex and not operation.function):
        return complex_rule(operation, formats, target, tolerance)
    if operation.function:
        return Rule(
            Evaluator("", operation.function, source, target), formats, limit_for(target, 1.0, tolerance), tolerance
        )
    name = operation.name
    function = float_function(name, source) if source.is_float else INTEGER_FUNCTIONS[name]
    limit = limits.ulp_limit(name, target) if source.is_float else None
    return Rule(Evaluator(name, function, source, target), formats, limit_for(target, limit, tolerance), tolerance)
