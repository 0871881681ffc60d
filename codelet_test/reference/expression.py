"""The reference for an expression."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from codelet_test.expr.tree import Apply, Input, Node
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode, encode, round_to
from codelet_test.numerics.text import decimals
from codelet_test.numerics.ulp import identical
from codelet_test.reference import limits
from codelet_test.reference.elementwise import Reference, chunks, flushings
from codelet_test.reference.exact import Evaluator
from codelet_test.reference.propagation import Propagation
from codelet_test.reference.steps import Ideal, evaluator_of, repeated


@dataclass(frozen=True, kw_only=True)
class ExpressionReference(Reference):
    """Each element has its own interval. `limit` is the user's, if any: each step may use it, and so may the whole."""

    node: Node

    def accepts(self, inputs: Sequence[Array], actual: Array) -> Array:
        fmt, result = self.format, np.zeros(len(actual), bool)
        with np.errstate(all="ignore"):
            for part in chunks(len(result)):
                got = decode(fmt, actual[part])
                result[part] = self._propagation.interval(self._numbers(inputs, part)).holds(got)
                # No step of `a` or `max(a, -b)` computes a new number, so none has used the limit.
                if self.limit is not None and fmt.is_float and not result[part].all():
                    result[part] |= super().accepts([values[part] for values in inputs], actual[part])
                if fmt.is_padded:  # A float with more bits than the format is no value of it.
                    result[part] &= identical(round_to(fmt, got), got)
        return result

    def allowed(self, inputs: Sequence[Array]) -> Sequence[Array]:
        """The lowest and the highest stored value, and whether a NaN."""
        fmt = self.format
        if not fmt.is_float:
            return ()
        with np.errstate(all="ignore"):
            parts = [self._propagation.interval(self._numbers(inputs, part)) for part in chunks(len(inputs[0]))]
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

    def for_accuracy(self) -> Reference:
        from codelet_test.reference.precise_steps import PreciseEvaluator  # Importing gmpy2 takes a tenth of a second.

        widest = max(self.input_formats, key=lambda fmt: fmt.size)
        evaluator = PreciseEvaluator("", self.evaluator.function, widest, self.format, self.node)
        return replace(self, evaluator=evaluator) if self.format.is_float else self

    @property
    def _propagation(self) -> Propagation:
        return Propagation(self.node, self.limit, self.flush_subnormals, self.half_overflows)


@dataclass(frozen=True, kw_only=True)
class _LoneStep(Reference):
    """One operation's own reference, with the inputs and constants in the places that the expression gives them."""

    step: Apply

    def _numbers(self, inputs: Sequence[Array], part: slice = slice(None)) -> list[Array]:
        numbers = super()._numbers(inputs, part)
        return [
            numbers[leaf.index] if isinstance(leaf, Input) else repeated(leaf.value, leaf.format, len(numbers[0]))
            for leaf in self.step.arguments
            if not isinstance(leaf, Apply)
        ]

    def _readings(self, numbers: list[Array]) -> Iterator[Sequence[Array]]:
        if not self.flush_subnormals:
            return iter([numbers])
        return product(*map(flushings, (leaf.format for leaf in self.step.arguments), numbers))


def expression_reference(
    node: Node, input_formats: Sequence[Format], max_ulp: float | None = None, flush_subnormals: bool = False
) -> Reference:
    formats, fmt = tuple(input_formats), node.format
    if isinstance(node, Apply) and all(map(_is_plain, node.arguments)):
        own = limits.ulp_limit(node.operation.name, fmt) if node.arguments[0].format.is_float else None
        limit = own if max_ulp is None or not fmt.is_float else max_ulp
        return _LoneStep(evaluator_of(node), formats, limit, max_ulp is not None, flush_subnormals, step=node)
    evaluator = Evaluator("", Ideal(node, formats), fmt, fmt)
    return ExpressionReference(evaluator, formats, max_ulp, max_ulp is not None, flush_subnormals, node=node)


def _is_plain(node: Node) -> bool:
    """Rounding a constant is a step of its own."""
    return isinstance(node, Input) or (not isinstance(node, Apply) and node.written is None)
