"""What is expected of an output whose every value is judged by one rule, and the words for a wrong value."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import starmap

import numpy as np

from codelet_test.frozen import frozen
from codelet_test.model.reference import Column, Expected, Explanation
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec, Tolerance
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.structs import Field, fields_of
from codelet_test.numerics.text import decimals_and_hex
from codelet_test.operations.operation import Operation
from codelet_test.reference.flushing import flushed_readings
from codelet_test.reference.period import period_of
from codelet_test.reference.rule import Rule


@frozen(eq=False, kw_only=True)
class ByRule:
    """An `Expected` for values that each follow from one element of every input."""

    operation: Operation
    operand: Operand
    field: Field
    rule: Rule
    # What the rule takes: arrays with a stored value for each position.
    arguments: Sequence[Array]
    # Only a group of one test is searched for a period.
    may_repeat: bool = False

    @property
    def tolerance(self) -> Tolerance:
        return self.rule.tolerance

    @cached_property
    def period(self) -> int:
        return period_of(self.arguments) if self.may_repeat else 0

    @cached_property
    def stored(self) -> Array:
        if not self.period:
            return self.rule.expected(self.arguments)
        return np.resize(self.rule.expected(self._arguments_at(slice(self.period))), len(self.arguments[0]))

    def accepts(self, at: Array, actual: Array) -> Array:
        return self.rule.accepts(self._arguments_at(at), actual)

    def flushed(self, at: Array) -> Iterator[tuple[Expected, Array]]:
        if not self.rule.covers_flushed_inputs:
            for reading in flushed_readings(self.rule.input_formats, self._arguments_at(at)):
                yield replace(self, arguments=reading, may_repeat=False), np.arange(len(at))

    def errors(self, at: Array, actual: Array) -> Array:
        return self.rule.errors(self._arguments_at(at), actual)

    def is_tie(self, at: Array) -> Array:
        with np.errstate(all="ignore"):
            return self.rule.is_tie(self._arguments_at(at))

    def inputs_at(self, at: Array | slice) -> Sequence[Column]:
        return list(zip(self.rule.input_formats, self._arguments_at(at), strict=True))

    def explain(self, at: Array, actual: Array) -> list[Explanation]:
        if not len(at):
            return []
        return list(map(Explanation, self._calls(at), self._notes(at, actual)))

    def _arguments_at(self, at: Array | slice) -> list[Array]:
        return [values[at] for values in self.arguments]

    def _calls(self, at: Array) -> list[str]:
        columns = list(starmap(decimals_and_hex, self.inputs_at(at)))
        if not columns:
            return [""] * len(at)
        return [self.operation.applied_to(values, self.field.format) for values in zip(*columns, strict=True)]

    def _notes(self, at: Array, actual: Array) -> Iterator[list[str]]:
        """Yields for each value how far off it is, and how far it may be."""
        rule, fmt, arguments = self.rule, self.field.format, self._arguments_at(at)
        errors = rule.errors(arguments, actual).tolist() if fmt.part.is_float else None
        allowed = rule.allowed(arguments)
        has_leeway = bool(self.tolerance.max_abs_error or self.tolerance.max_rel_error)
        for index in range(len(at)):
            own = slice(index, index + 1)
            notes = rule.remarks([values[own] for values in arguments])
            if errors is not None:
                demand = rule.demand([values[own] for values in allowed])
                need_not_be_exact = has_leeway and rule.limit is None and not allowed
                notes.insert(0, _distance(errors[index], "" if need_not_be_exact else demand, fmt))
            yield notes


@frozen(eq=False, kw_only=True)
class ByResults(ByRule):
    """An `Expected` whose one argument is what a function or another kernel gave for whole operands."""

    # Returns the results for each way of flushing the inputs.
    flushed_results: Callable[[], Sequence[Array]]
    # What `inputs_at` takes its values from.
    inputs: Sequence[Column]
    # The positions that have no result, and where any value passes.
    is_free: Array | None = None
    # For a reduction: two results agree if each is what some order of evaluation may give.
    in_any_order: Expected | None = None

    @cached_property
    def period(self) -> int:
        return period_of([*self.arguments, *(values for _, values in self.inputs)]) if self.may_repeat else 0

    def accepts(self, at: Array, actual: Array) -> Array:
        is_right = super().accepts(at, actual)
        if self.in_any_order:
            is_right |= self.in_any_order.accepts(at, actual) & self.in_any_order.accepts(at, self.stored[at])
        return is_right if self.is_free is None else is_right | self.is_free[at]

    def flushed(self, at: Array) -> Iterator[tuple[Expected, Array]]:
        for results in self.flushed_results():
            inputs = self.inputs_at(at)
            other = replace(
                self, arguments=[results[at]], inputs=inputs, is_free=None, in_any_order=None, may_repeat=False
            )
            yield other, np.arange(len(at))

    def inputs_at(self, at: Array | slice) -> Sequence[Column]:
        return [(fmt, values[at]) for fmt, values in self.inputs]


def is_scale(spec: Spec, operand: Operand, field: Field) -> bool:
    """Returns whether this is a block's float under a `--max-abs-error` that counts codes, and would pass any scale."""
    has_codes = any(each.format.is_integer for output in spec.values.outputs for each in fields_of(output.format))
    return has_codes and spec.tolerance.max_abs_error >= 1 and operand.per > 1 and field.format.part.is_float


def _distance(error: float, demand: str, fmt: Format) -> str:
    if error == np.inf:
        return "wrong NaN, infinity or sign of zero: inf ULP"
    if error == 0 and fmt.is_complex:
        return "wrong sign of a zero part"
    distance = f"{error:.4g} ULP of the norm" if fmt.is_complex else f"{error:.4g} ULP"
    return f"{distance}, {demand}" if demand else distance
