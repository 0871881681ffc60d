"""An expression's value with no rounding but that of its casts. Floats are float64; the rest keep their type."""

from collections.abc import Sequence

import numpy as np

from codelet_test.expr.tree import Apply, Constant, Input, Node, fold, nodes_of
from codelet_test.frozen import frozen
from codelet_test.numerics.formats import DOUBLE, Array, Format
from codelet_test.numerics.rounding import decode, encode
from codelet_test.operations.table import CAST
from codelet_test.reference.exact import Evaluator


def evaluator_of(step: Apply) -> Evaluator:
    return Evaluator.of(step.operation, step.arguments[0].format, step.format)


def repeated(value: int | float, fmt: Format, count: int) -> Array:
    return np.full(count, value, np.float64 if fmt.is_float else fmt.dtype)


def holds_all(wide: Format, narrow: Format) -> bool:
    """Returns whether both are floats, and a cast from `narrow` to `wide` changes no value."""
    is_finer = wide.mantissa_bits >= narrow.mantissa_bits and wide.smallest_subnormal <= narrow.smallest_subnormal
    return narrow.is_float and (wide == narrow or (wide.has_infinity and is_finer and wide.highest >= narrow.highest))


def step_value(step: Apply, numbers: Sequence[Array]) -> Array:
    fmt, evaluator = step.format, evaluator_of(step)
    if step.operation is CAST:
        return numbers[0] if holds_all(fmt, evaluator.source) else decode(fmt, encode(fmt, numbers[0]))
    if not fmt.is_float:
        return encode(fmt, evaluator.quickly(numbers))
    return evaluator.for_rounding(numbers) if fmt == DOUBLE else evaluator.quickly(numbers)


def is_step_undefined(step: Apply, numbers: Sequence[Array]) -> Array | bool:
    fmt, source, x = step.format, step.arguments[0].format, numbers[0]
    if step.operation is CAST and source.is_float and fmt.is_integer:
        return ~((x > fmt.lowest - 1.0) & (x < fmt.highest + 1.0) | (x == fmt.lowest))
    return source.is_integer and step.operation.is_undefined(numbers)


def may_be_undefined(root: Node) -> bool:
    return any(
        step.arguments[0].format.is_float if step.operation is CAST else step.operation.integers != "any"
        for step in nodes_of(root)
        if isinstance(step, Apply) and step.format.is_integer
    )


@frozen
class UnroundedValue:
    root: Node
    input_formats: tuple[Format, ...]

    def __call__(self, *numbers: Array) -> Array:
        def visit(node: Node, arguments: list[Array]) -> Array:
            return step_value(node, arguments) if isinstance(node, Apply) else leaf_value(node, numbers)

        return fold(self.root, visit)

    def is_defined(self, inputs: Sequence[Array]) -> Array:
        """Returns for stored inputs whether every integer step that is reached has a result."""
        numbers = list(map(decode, self.input_formats, inputs))

        def visit(node: Node, arguments: list[tuple[Array, Array]]) -> tuple[Array, Array]:
            if not isinstance(node, Apply):
                return leaf_value(node, numbers), np.zeros(len(inputs[0]), bool)
            values, undefined = map(list, zip(*arguments, strict=True))
            if node.operation.has_condition:
                undefined[:2] = [np.where(values[2], *undefined[:2])]
            elif node.operation.short_circuits_at is not None:
                undefined[1] = undefined[1] & (values[0] != node.operation.short_circuits_at)
            return step_value(node, values), np.any(undefined, axis=0) | is_step_undefined(node, values)

        with np.errstate(all="ignore"):
            return ~fold(self.root, visit)[1]


def leaf_value(node: Input | Constant, numbers: Sequence[Array]) -> Array:
    if isinstance(node, Input):
        return numbers[node.index]
    return repeated(node.value if node.written is None else node.written, node.format, len(numbers[0]))
