"""The reference for an expression."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from codelet_test.expr.tree import Apply, Constant, Input, Node
from codelet_test.frozen import frozen
from codelet_test.model.spec import Tolerance
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode, encode, round_to
from codelet_test.numerics.text import decimals
from codelet_test.numerics.ulp import identical
from codelet_test.reference.exact import Evaluator
from codelet_test.reference.propagation import Propagation
from codelet_test.reference.rule import Rule, chunks, limit_for
from codelet_test.reference.steps import UnroundedValue, evaluator_of, repeated


@frozen(kw_only=True)
class ExpressionRule(Rule):
    """Each element has its own interval. `limit` is the user's, if any: each step may use it, and so may the whole."""

    node: Node

    @property
    def covers_flushed_inputs(self) -> bool:
        return self.limit is None  # Its intervals hold the zeros already.

    def accepts(self, inputs: Sequence[Array], actual: Array) -> Array:
        fmt, result = self.format, np.zeros(len(actual), bool)
        with np.errstate(all="ignore"):
            for part in chunks(len(result)):
                got = decode(fmt, actual[part])
                result[part] = self._propagation.interval(self.node, self._numbers(inputs, part)).holds(got)
                # No step of `a` or `max(a, -b)` computes a new number, so none has used the limit.
                if self.limit is not None and fmt.is_float and not result[part].all():
                    result[part] |= super().accepts([values[part] for values in inputs], actual[part])
                if fmt.is_padded:  # A float with more bits than the format is no value of it.
                    result[part] &= identical(round_to(fmt, got), got)
        return result

    def allowed(self, inputs: Sequence[Array]) -> Sequence[Array]:
        """Returns the lowest and the highest stored value, and whether a NaN passes."""
        fmt = self.format
        if not fmt.is_float:
            return ()
        with np.errstate(all="ignore"):
            parts = [
                self._propagation.interval(self.node, self._numbers(inputs, part)) for part in chunks(len(inputs[0]))
            ]
            low, high, may_be_nan = map(np.concatenate, zip(*parts, strict=True))
            return encode(fmt, low), encode(fmt, high), may_be_nan

    def demand(self, allowed: Sequence[Array] = ()) -> str:
        if not allowed:
            return "the limits of its steps" if self.limit is None else super().demand()
        ends = dict.fromkeys(decimals(self.format, np.concatenate(allowed[:2])))
        text = "its steps allow " + " to ".join(ends)
        if allowed[2][0] and "nan" not in ends:
            text += " or nan"
        return text if self.limit is None else f"{super().demand()}; {text}"

    def for_accuracy(self) -> Rule:
        from codelet_test.reference.precise_steps import PreciseEvaluator  # Importing gmpy2 takes a tenth of a second.

        widest = max(self.input_formats, key=lambda fmt: fmt.size)
        evaluator = PreciseEvaluator(self.evaluator.function, widest, self.format, root=self.node)
        return replace(self, evaluator=evaluator) if self.format.is_float else self

    @property
    def _propagation(self) -> Propagation:
        return Propagation(self.limit, self.flush_subnormals, self.half_overflows)


@frozen(kw_only=True)
class _LoneStep(Rule):
    """It is one operation's own rule, with the inputs and constants in the places that the expression gives them."""

    step: Apply

    def _numbers(self, inputs: Sequence[Array], part: slice = slice(None)) -> list[Array]:
        numbers = super()._numbers(inputs, part)
        return [
            numbers[leaf.index] if isinstance(leaf, Input) else repeated(leaf.value, leaf.format, len(numbers[0]))
            for leaf in self.step.arguments
            if not isinstance(leaf, Apply)
        ]


def expression_rule(node: Node, formats: tuple[Format, ...], tolerance: Tolerance) -> Rule:
    fmt = node.format
    if isinstance(node, Apply) and all(_is_plain(argument, tolerance) for argument in node.arguments):
        own = node.operation.ulp_limit(fmt) if node.arguments[0].format.is_float else None
        return _LoneStep(evaluator_of(node), formats, limit_for(fmt, own, tolerance), tolerance, step=node)
    evaluator = Evaluator(UnroundedValue(node, formats), fmt, fmt)
    return ExpressionRule(evaluator, formats, tolerance.max_ulp, tolerance, node=node)


def _is_plain(node: Node, tolerance: Tolerance) -> bool:
    """Rounding a constant is a step of its own, and so is flushing one."""
    if not isinstance(node, Constant):
        return isinstance(node, Input)
    is_subnormal = node.format.is_float and 0 < abs(node.value) < node.format.smallest_normal
    return node.written is None and not (is_subnormal and tolerance.flush_subnormals)
