"""The reference under `--rounding` or `--saturate`: a result before its conversion, and that conversion."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from codelet_test.expr.operation import Expression
from codelet_test.expr.tree import Apply, Input, Node, nodes_of
from codelet_test.frozen import frozen
from codelet_test.model.spec import Spec, Tolerance
from codelet_test.numerics.conversion import Conversion, as_floats
from codelet_test.numerics.formats import DOUBLE, FLOAT, Array, Format
from codelet_test.numerics.interval import Interval
from codelet_test.numerics.rounding import decode, round_to
from codelet_test.operations.operation import Operation, Wrapping
from codelet_test.operations.table import CAST
from codelet_test.reference.exact import Evaluator
from codelet_test.reference.propagation import Propagation
from codelet_test.reference.rule import Rule, chunks, input_formats_of, limit_for
from codelet_test.reference.steps import UnroundedValue


@frozen(kw_only=True)
class ConvertedRule(Rule):
    conversion: Conversion
    # Both take the inputs' numbers: the result before it is converted, and what a right kernel can have there.
    ideal: Callable[..., Array]
    interval: Callable[[Sequence[Array]], Interval]

    def accepts(self, inputs: Sequence[Array], actual: Array) -> Array:
        fmt, conversion, result = self.format, self.conversion, super().accepts(inputs, actual)
        with np.errstate(all="ignore"):
            for part in chunks(len(result)):
                numbers, got = self._numbers(inputs, part), decode(fmt, actual[part])
                before = self.interval(numbers)
                low, high = conversion(before.low), conversion(before.high)
                result[part] |= Interval(low, high, before.may_be_nan).holds(got)
                if not fmt.is_float:
                    is_undefined = conversion.is_undefined(before.low) | conversion.is_undefined(before.high)
                    result[part] |= is_undefined | before.may_be_nan
                elif conversion.saturates:
                    # Processors differ on whether an infinity that was there already is clamped.
                    was_there = np.any([np.isinf(as_floats(x)) for x in numbers], axis=0) & before.holds(got)
                    result[part] = np.where(np.isinf(got), was_there, result[part])
        return result

    def unconverted(self, inputs: Sequence[Array]) -> Array:
        with np.errstate(all="ignore"):
            return self.ideal(*self._numbers(inputs))

    def is_tie(self, inputs: Sequence[Array]) -> Array:
        return self.conversion.is_tie(self.unconverted(inputs))

    def demand(self, allowed: Sequence[Array] = ()) -> str:
        is_directed = self.limit is None and self.conversion.is_directed
        return f"must be rounded {self.conversion.rounding}" if is_directed else super().demand()

    def remarks(self, inputs: Sequence[Array]) -> list[str]:
        value = self.unconverted(inputs).tolist()[0]
        return [f"converted from {value:.12g}" if isinstance(value, float) else f"converted from {value}"]


def conversion_of(spec: Spec) -> Conversion | None:
    """Returns the conversion that `--rounding` and `--saturate` ask for, or None if they change no result."""
    if spec.operation.is_unnamed or spec.operation.is_fold:
        return None
    return conversion_for(spec.operation, input_formats_of(spec), spec.output_type, spec.tolerance)


def unconverted_node(spec: Spec) -> Node:
    """Returns what the kernel computes, up to its last conversion."""
    return _unconverted(spec.operation, input_formats_of(spec), spec.output_type, spec.tolerance)


def conversion_for(
    operation: Operation, formats: tuple[Format, ...], target: Format, tolerance: Tolerance
) -> Conversion | None:
    if not (tolerance.rounding or tolerance.saturate):
        return None
    conversion = Conversion(target, tolerance.rounding, tolerance.saturate)
    if tolerance.saturate or operation.function:
        return conversion
    if target.is_float:
        return conversion if conversion.is_directed else None
    return conversion if _unconverted(operation, formats, target, tolerance).format.is_float else None


def converted_rule(
    operation: Operation, formats: tuple[Format, ...], conversion: Conversion, tolerance: Tolerance
) -> ConvertedRule:
    target, own_limit = conversion.target, None
    ideal: Callable[..., Array]
    interval: Callable[[Sequence[Array]], Interval]
    if operation.function:
        ideal = partial(_on_wide_integers, operation.function)
        is_in_float = all(fmt.is_float and fmt != DOUBLE for fmt in formats) and target != FLOAT
        interval = partial(_interval_of, ideal, is_in_float)
        # A user's function has 1 ULP, which would hide the rounding that was asked for.
        own_limit = None if conversion.rounding else 1.0
    elif _has_floats(node := _unconverted(operation, formats, target, tolerance)):
        ideal = UnroundedValue(node, formats)
        interval = partial(Propagation(tolerance.max_ulp, tolerance.flush_subnormals).interval, node)
    else:
        ideal = partial(_without_overflow, node, formats)
        interval = partial(_interval_of, ideal, False)
    evaluator = Evaluator(lambda *numbers: conversion.for_measuring(ideal(*numbers)), DOUBLE, target)
    limit = limit_for(target, own_limit, tolerance)
    return ConvertedRule(evaluator, formats, limit, tolerance, conversion=conversion, ideal=ideal, interval=interval)


def _unconverted(operation: Operation, formats: tuple[Format, ...], target: Format, tolerance: Tolerance) -> Node:
    source = formats[0]
    if isinstance(operation, Expression):
        node = operation.node
    else:
        leaves: tuple[Node, ...] = tuple(Input(index, fmt) for index, fmt in enumerate(formats))
        if operation.name == "DIVIDE" and source.is_integer and source.size < 8 and tolerance.rounding:
            return Apply(operation, tuple(Apply(CAST, (leaf,), DOUBLE) for leaf in leaves), DOUBLE)
        is_of_floats = source.is_float and target.is_float and not operation.gives_bool
        node = Apply(operation, leaves, target if is_of_floats else operation.result_format(source))
    if isinstance(node, Apply) and node.operation is CAST:
        return node.arguments[0]
    if isinstance(node, Apply) and node.format.is_float and node.format == target:
        # The conversion is the only rounding of this step, if it is one that is defined exactly.
        return node if node.operation.ulp_limit(target) else Apply(node.operation, node.arguments, DOUBLE)
    return node


def _has_floats(root: Node) -> bool:
    return any(node.format.is_float for node in nodes_of(root))


def _on_wide_integers(function: Callable[..., Array], *numbers: Array) -> Array:
    """Calls a user's function so that its a + b has not wrapped before it is clamped."""
    values = function(*(x.astype(np.int64) if x.dtype.kind in "iu" and x.itemsize < 8 else x for x in numbers))
    return values.view(np.uint8) if values.dtype == bool else values


def _interval_of(ideal: Callable[..., Array], is_in_float: bool, numbers: Sequence[Array]) -> Interval:
    """`is_in_float` says that a kernel may hold the result in a float before it converts it."""
    values = ideal(*numbers)
    result = Interval.of(values)
    return result.including(round_to(FLOAT, values)) if is_in_float and values.dtype.kind == "f" else result


def _without_overflow(root: Node, formats: tuple[Format, ...], *numbers: Array) -> Array:
    """The last steps of an expression of integers don't wrap, if they are of those that can overflow."""
    steps = [node.operation.name for node in nodes_of(root) if isinstance(node, Apply) and node.operation is not CAST]
    # Python's integers are many times slower, and one sum or product of short values needs none.
    is_short = all(fmt.size <= 2 for fmt in formats) and steps in ([], ["ADD"], ["SUBTRACT"], ["MULTIPLY"])

    def value(node: Node) -> Array:
        if isinstance(node, Apply) and isinstance(node.operation.on_integers, Wrapping):
            return node.operation.on_integers.unbounded(*map(value, node.arguments))
        return UnroundedValue(node, formats)(*numbers).astype(np.int64 if is_short else object)

    return value(root)
