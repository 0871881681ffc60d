"""Folds constants, and drops or cheapens steps where that changes no result, not even the sign of a zero."""

import math

import numpy as np

from codelet_test.backends.tile.row import register_type
from codelet_test.expr.tree import Apply, Constant, Node, fold
from codelet_test.operations.table import CAST, OPERATIONS
from codelet_test.poplibs.compute import computed, has_arithmetic, narrowed, widened

# The second operand that leaves the first as it is. For floats, x + 0 is not x: it turns -0 into 0.
_IDENTITIES = {
    "ADD": -0.0, "SUBTRACT": 0.0, "MULTIPLY": 1, "DIVIDE": 1, "POWER": 1, "BITWISE_OR": 0, "BITWISE_XOR": 0,
    "SHIFT_LEFT": 0, "SHIFT_RIGHT": 0, "SHIFT_RIGHT_SIGN_EXTEND": 0, "LOGICAL_AND": 1, "LOGICAL_OR": 0,
}  # fmt: skip
_OWN_INVERSES = ("NEGATE", "BITWISE_NOT", "LOGICAL_NOT")


def simplify(node: Node) -> Node:
    """Returns a tree of the same value. It may be a bare input or constant, and may leave some inputs unused."""

    def visit(node: Node, arguments: list[Node]) -> Node:
        return _simplified(Apply(node.operation, tuple(arguments), node.format)) if isinstance(node, Apply) else node

    return fold(node, visit)


def _simplified(step: Apply) -> Node:
    name, fmt, x, y = step.operation.name, step.format, step.arguments[0], step.arguments[-1]
    constants = [each for each in step.arguments if isinstance(each, Constant)]
    if len(constants) == len(step.arguments) and has_arithmetic(name, x.format):
        return _folded(step, constants)
    if step.operation is CAST and x.format == fmt:
        return x
    if name == "SELECT" and isinstance(y, Constant):
        return step.arguments[not y.value]
    if name in _OWN_INVERSES and isinstance(x, Apply) and x.operation.name == name:
        return x.arguments[0]
    if step.operation.commutes and isinstance(x, Constant):
        x, y = y, x
    if name not in _IDENTITIES or not isinstance(y, Constant):
        return step
    if y == Constant(_IDENTITIES[name], fmt, y.written):
        return x
    if name == "POWER" and y.value == 2:
        return Apply(OPERATIONS["SQUARE"], (x,), fmt)
    is_power_of_two = fmt.is_float and abs(math.frexp(y.value)[0]) == 0.5
    if name == "DIVIDE" and is_power_of_two and fmt.smallest_normal <= abs(1 / y.value) <= fmt.highest:
        return Apply(OPERATIONS["MULTIPLY"], (x, Constant(1 / y.value, fmt)), fmt)
    return step


def _folded(step: Apply, constants: list[Constant]) -> Constant:
    """Returns the value that the step's own vertex would give."""
    values = [
        narrowed(np.array([each.value], float if fmt.is_float else fmt.dtype), fmt, register_type(fmt))
        for each in constants
        for fmt in [each.format]
    ]
    value = widened(computed(step.operation, constants[0].format, step.format, *values), step.format).item()
    return Constant(float(value) if step.format.is_float else int(value), step.format)
