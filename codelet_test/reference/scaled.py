"""The references for the scaled family: the operation's formula as an expression, with some leave for the scales."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np

from codelet_test.expr.parse import parse
from codelet_test.expr.tree import Apply, Input, Node, fold
from codelet_test.frozen import frozen
from codelet_test.model.spec import Tolerance
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode, encode, round_to
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import FILL
from codelet_test.reference.exact import Evaluator
from codelet_test.reference.expression import ExpressionRule
from codelet_test.reference.rule import Rule
from codelet_test.reference.steps import UnroundedValue

# PopLibs' default for the relative change up to which a scale is rounded to the data's narrower type.
_SCALE_TOLERANCE = 1e-6


@frozen(kw_only=True)
class _ScaledRule(ExpressionRule):
    # One for each order of evaluation.
    nodes: tuple[Node, ...]

    def accepts(self, inputs: Sequence[Array], actual: Array) -> Array:
        result = np.zeros(len(actual), bool)
        readings = map(self._scale_readings, self.input_formats[2:], inputs[2:])
        for node, scales in product(self.nodes, product(*readings)):
            if len(left := np.flatnonzero(~result)):
                reading = [values[left] for values in (*inputs[:2], *scales)]
                result[left] = ExpressionRule.accepts(replace(self, node=node), reading, actual[left])
        return result

    def _scale_readings(self, fmt: Format, stored: Array) -> list[Array]:
        """A zero may have either sign, as `0 - s` and BLAS's early return give it."""
        if not fmt.is_float:
            return [stored]
        with np.errstate(all="ignore"):
            scale = decode(fmt, stored)
            rounded = round_to(self.format, scale)
            is_close = np.abs(rounded - scale) <= _SCALE_TOLERANCE * np.abs(scale)
            other = encode(fmt, np.where(scale == 0, -scale, np.where(is_close, rounded, scale)))
        return [stored] if np.array_equal(other.view(fmt.bits), stored.view(fmt.bits)) else [stored, other]


class _FillRule(Rule):
    """A copy, so even a NaN keeps its bits."""

    def expected(self, inputs: Sequence[Array]) -> Array:
        return inputs[0]

    def accepts(self, inputs: Sequence[Array], actual: Array) -> Array:
        fmt = self.format
        is_same = actual.view(fmt.bits) == inputs[0].view(fmt.bits)
        return is_same | (super().accepts(inputs, actual) & ~np.isnan(decode(fmt, inputs[0])))

    def demand(self, allowed: Sequence[Array] = ()) -> str:
        return "must be the same bits"


def scaled_rule(operation: Operation, formats: tuple[Format, ...], fmt: Format, tolerance: Tolerance) -> Rule:
    if operation is FILL:
        return _FillRule(Evaluator(np.copy, fmt, fmt), formats, None, tolerance)
    nodes = tuple(_tree(formula, formats) for formula in operation.formulas)
    evaluator = Evaluator(UnroundedValue(nodes[0], formats), fmt, fmt)
    return _ScaledRule(evaluator, formats, tolerance.max_ulp, tolerance, node=nodes[0], nodes=nodes)


@lru_cache(256)
def _tree(formula: str, formats: tuple[Format, ...]) -> Node:
    """Every step has the type of a, and so may be rounded to that. No input is rounded to it first."""

    def retyped(node: Node, arguments: list[Node]) -> Node:
        if isinstance(node, Input):
            return Input(node.index, formats[node.index])
        return Apply(node.operation, tuple(arguments), node.format) if isinstance(node, Apply) else node

    return fold(parse(formula.replace("s", "_3").replace("t", "_4"), formats[:1] * len(formats)), retyped)
