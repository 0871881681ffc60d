"""Refuses a caller's values for which an integer step has no result, since any answer would pass the checks."""

from collections.abc import Sequence

import numpy as np

from codelet_test.errors import UsageError, shortened
from codelet_test.expr.tree import Apply, Node, input_name, nodes_of, text_of
from codelet_test.numerics.formats import Array
from codelet_test.numerics.text import decimals
from codelet_test.operations.table import CAST
from codelet_test.reference.steps import UnroundedValue, may_be_undefined
from codelet_test.tensor.mapping import element_name
from codelet_test.tensor.tensors import Tensor, broadcast_shape

_CHUNK = 2**18
_RULES = {
    "divisor": "an integer can't be divided by zero, nor the lowest one by -1",
    "shift count": "a shift count must be from 0 to one less than the type's width in bits",
    "non-negative": "a negative integer has no square root",
}


def check_defined(node: Node, inputs: Sequence[Tensor], values: Sequence[Array]) -> None:
    if not may_be_undefined(node):
        return
    shape, ideal = broadcast_shape(inputs), UnroundedValue(node, tuple(tensor.format for tensor in inputs))
    spread = [np.broadcast_to(each.reshape(tensor.shape), shape) for tensor, each in zip(inputs, values, strict=True)]
    for start in range(0, spread[0].size, _CHUNK):
        chunks = [each.flat[start : start + _CHUNK] for each in spread]
        is_defined = ideal.is_defined(chunks)
        if is_defined.all():
            continue
        at = int(is_defined.argmin())
        operands = ", ".join(
            f"{input_name(index)} = {decimals(tensor.format, chunks[index][at : at + 1])[0]}"
            for index, tensor in enumerate(inputs)
        )
        raise UsageError(
            f"{shortened(text_of(node))} is undefined for {operands}, at {element_name(shape, start + at)}: "
            f"{'; '.join(_rules(node))}. Change those values, or guard the step with select"
        )


def _rules(root: Node) -> list[str]:
    rules = []
    for step in nodes_of(root):
        if not isinstance(step, Apply) or not step.format.is_integer:
            continue
        if step.operation is CAST and step.arguments[0].format.is_float:
            rules.append(f"a float that is cast to {step.format.name} must lie in its range")
        elif step.operation.integers in _RULES:
            rules.append(_RULES[step.operation.integers])
    return list(dict.fromkeys(rules))
