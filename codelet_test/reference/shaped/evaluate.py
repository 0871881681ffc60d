"""Evaluates a formula on tests of one shape: each term's best value, and the values that a right kernel can have.

Every array has one axis for the tests, and then one for each dimension, of length 1 where a term does not vary.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import permutations
from typing import Any

import numpy as np

from codelet_test.expr.formula import RING_STEPS, SCANS, Element, Fold, Length, Number, Step, Term, terms_in
from codelet_test.expr.terms import axes_of
from codelet_test.expr.tree import Apply, Input
from codelet_test.numerics.formats import FLOAT, Array, Format
from codelet_test.numerics.interval import Interval
from codelet_test.operations.operation import Rounded, Within
from codelet_test.operations.table import CAST, OPERATIONS
from codelet_test.reference.fold_bounds import Accumulator
from codelet_test.reference.propagation import Propagation, constant_interval
from codelet_test.reference.shaped import folds
from codelet_test.reference.shaped.folds import Value
from codelet_test.reference.shaped.polynomial import Polynomial, contraction
from codelet_test.reference.steps import holds_all, step_value

_SELECTIONS = {
    "max": folds.largest,
    "min": folds.smallest,
    "argmax": folds.place_of_largest,
    "argmin": folds.place_of_smallest,
    "all": folds.every,
    "any": folds.some,
}
_ROUNDED_FOLDS = {
    "prod": folds.product,
    "logsumexp": folds.log_sum_exp,
    "softmax": folds.softmax,
    "log_softmax": folds.log_softmax,
}
_SUMS = ("sum", "mean", "cumsum")


@dataclass
class Evaluation:
    """Use it with NumPy's warnings off."""

    axes: tuple[str, ...]
    # The length of each axis, and the value of each variable.
    lengths: Mapping[str, int]
    inputs: Mapping[str, Array]
    propagation: Propagation
    # The inputs that a decode call gave, which has rounded them once or twice where the kernel need not.
    decoded: frozenset[str] = frozenset()
    _values: dict[Term, Value] = field(default_factory=dict)
    _polynomials: dict[Term, Polynomial] = field(default_factory=dict)

    def value(self, term: Term) -> Value:
        if term not in self._values:
            best, bounds = _sealed(self._polynomial(term)) if _is_polynomial(term) else self._value(term)
            if _is_polynomial(term) and _has_sum(term):
                # A compensated sum takes an infinity from itself, and so may a product that is multiplied out.
                bounds = bounds._replace(may_be_nan=bounds.may_be_nan | np.isinf(best))
            self._values[term] = Value(best, bounds)
        return self._values[term]

    def magnitude(self, term: Term) -> Array:
        """Returns how large it would be if nothing in its last sum cancelled."""
        return self._polynomial(term).size if _is_polynomial(term) else np.abs(self.value(term).best)

    def _value(self, term: Term) -> Value:
        single = (1,) * (1 + len(self.axes))
        match term:
            case Element():
                numbers = getattr(self.inputs[term.name], term.part or "real")
                bounds = Interval.of(numbers)
                if term.name in self.decoded:
                    error = np.abs(numbers) * term.format.epsilon
                    bounds = Interval(numbers - error, numbers + error, bounds.may_be_nan)
                return Value(numbers, self.propagation.flushed(term.format, bounds))
            case Length():
                return Value.of(np.full(single, self.lengths[term.name]))
            case Number(constant=constant):
                bounds = constant_interval(constant, 1)
                bounds = bounds.including(term.highest * (1 + term.format.epsilon)) if term.highest else bounds
                best = np.full(
                    single, constant.value if constant.written is None else constant.written, bounds.low.dtype
                )
                return Value(best, _reshaped(self.propagation.flushed(term.format, bounds), single))
            case Step(name="EXPONENT", operands=(argument,)) if _has_fold(argument):
                # As in a softmax, the argument may be scaled for `exp2`.
                best, (low, high, may_be_nan) = self._roughly(argument)
                share = 2 * min(term.format.epsilon, FLOAT.epsilon)
                bounds = Interval(low * (1 - share * np.sign(low)), high * (1 + share * np.sign(high)), may_be_nan)
                return self._after(term.node, [Value(best, bounds)])
            case Step(node=node):
                is_inexact = isinstance(node.operation.on_floats, Rounded | Within)
                return self._after(node, list(map(self._roughly if is_inexact else self.value, term.operands)))
        assert isinstance(term, Fold)
        if term.name in _SUMS:
            return self._integer_sum(term)
        if term.name in _SELECTIONS:
            return self._along_rows(term, _SELECTIONS[term.name])
        return self._along_rows(term, lambda rows: _ROUNDED_FOLDS[term.name](rows, self._accumulator(term.format)))

    def _after(self, node: Apply, arguments: Sequence[Value]) -> Value:
        shape = np.broadcast_shapes(*(each.best.shape for each in arguments))

        def flat(values: Array) -> Array:
            return np.broadcast_to(values, shape).ravel()

        best = step_value(node, [flat(each.best) for each in arguments]).reshape(shape)
        is_exact = all(each.bounds.low is each.bounds.high for each in arguments)
        if is_exact and _gives_one_value(node):
            return Value.of(best)
        bounds = self.propagation.after(node, [Interval(*map(flat, each.bounds)) for each in arguments])
        return Value(best, _reshaped(bounds, shape))

    def _roughly(self, term: Term) -> Value:
        """Returns a sum that goes into a root, a quotient or the like. It may be scaled on the way, as in nrm2."""
        if not (_is_polynomial(term) and _has_sum(term)):
            return self.value(term)
        polynomial = self._polynomial(term)
        # Exact terms repeat, and so do their errors once they are scaled. Those don't average out.
        steps = np.where(polynomial.is_exact, polynomial.steps + 6, _steps_of_a_running_algorithm(polynomial.steps))
        best, bounds = _sealed(polynomial.rounded_again(steps))
        if epsilon := _added_to_squares(term):
            least = self.value(epsilon).bounds.low * (1 - 4 * polynomial.accumulator.unit)
            bounds = bounds._replace(low=np.where((bounds.low < least) & (least > 0), least, bounds.low))
        return Value(best, bounds)

    def _polynomial(self, term: Term) -> Polynomial:
        if term not in self._polynomials:
            self._polynomials[term] = self._sum(term) if isinstance(term, Fold) else self._ring_step(term)
        return self._polynomials[term]

    def _operand(self, term: Term, fmt: Format, is_apart: bool = False) -> Polynomial:
        """What is computed apart is a single term: its steps don't mix with those around it."""
        if _is_polynomial(term) and not is_apart:
            return self._polynomial(term)
        return Polynomial.of(*self.value(term), self._accumulator(fmt))

    def _factor(self, term: Term, fmt: Format) -> Polynomial:
        """A sum in brackets is a single factor, since to multiply it out would let its terms' errors grow."""
        return self._operand(term, fmt, isinstance(term, Step) and term.name in ("ADD", "SUBTRACT"))

    def _summand(self, term: Term, step: Step) -> Polynomial:
        """A row's mean that is taken from each of its elements is computed once, and not added onto each."""
        return self._operand(term, step.format, _has_sum(term) and len(term.axes) < len(step.axes))

    def _ring_step(self, step: Term) -> Polynomial:
        assert isinstance(step, Step)
        fmt, x, y = step.format, step.operands[0], step.operands[-1]
        if step.name == "CAST" and x.format.is_float:
            return self._polynomial(x)
        if step.name == "CAST":  # A kernel may convert each integer, or add them up first.
            best, bounds = self.value(x)
            low = bounds.low.astype(np.float64)
            bounds = Interval(low, low if bounds.low is bounds.high else bounds.high.astype(np.float64), low != low)
            return Polynomial.of(best.astype(np.float64), bounds, self._accumulator(fmt))._replace(steps=1)
        if step.name == "MULTIPLY":
            return self._product([x, y], fmt)
        if step.name == "DIVIDE":  # It may be a product with the reciprocal.
            reciprocal = self._after(Apply(OPERATIONS["INVERSE"], (Input(0, fmt),), fmt), [self._roughly(y)])
            if isinstance(y, Number) and abs(math.frexp(self.value(y).best.item())[0]) == 0.5:
                reciprocal = Value.of(reciprocal.best)  # That of a power of two is exact.
            return self._factor(x, fmt).times(Polynomial.of(*reciprocal, self._accumulator(fmt)))
        last = self._summand(y, step) if step.name == "ADD" else self._summand(y, step).negated()
        return last if step.name == "NEGATE" else self._summand(x, step).plus(last)

    def _product(self, factors: Sequence[Term], fmt: Format) -> Polynomial:
        operands = [self._factor(each, fmt) for each in factors]
        product = reduce(Polynomial.times, operands)
        for scale in (operand for term, operand in zip(factors, operands, strict=True) if _is_scale(term)):
            # As in BLAS, what a scale of 0 multiplies need not be read.
            product = product.unknown((scale.value == 0) & np.isnan(product.value))
        return product

    def _sum(self, fold: Fold) -> Polynomial:
        fmt, places = fold.format, self._places(fold)
        if fold.name == "cumsum":
            terms = self._operand(fold.argument, fmt)
            return _swapped(_swapped(terms, places[0]).accumulated(), places[0])
        if halves := _halves_of(fold):
            total = self._product(halves[0], fmt).contracted(self._product(halves[1], fmt), places)
        else:
            total = self._operand(fold.argument, fmt).summed(places)
        if fold.name == "sum":
            return total
        count = math.prod(self.lengths[name] for name in fold.over)
        share = np.full((1,) * total.value.ndim, 1 / count)
        mean = total.times(Polynomial.of(share, Interval.of(share), total.accumulator))
        # Nobody keeps a running mean in 16 bits, where it would soon stop moving.
        narrowness = 2.0 ** max(FLOAT.mantissa_bits - fmt.mantissa_bits, 0)
        return mean.rounded_again(max(_steps_of_a_running_algorithm(count) / narrowness, 4))

    def _integer_sum(self, fold: Fold) -> Value:
        places = self._places(fold)
        if halves := _halves_of(fold):
            factors = [list(map(self.value, half)) for half in halves]
            if all(each.bounds.low is each.bounds.high for half in factors for each in half):
                first, second = (reduce(np.multiply, [each.best for each in half]) for half in factors)
                return Value.of(contraction(first, second, places))
        best, (low, high, _) = self.value(fold.argument)
        best, low, high = (
            each.cumsum(places[0]) if fold.name == "cumsum" else each.sum(places, keepdims=True)
            for each in (best, low, high)
        )
        return Value(best, Interval(low, high, np.zeros(best.shape, bool)))

    def _along_rows(self, fold: Fold, function: Callable[[Value], Value]) -> Value:
        """Makes one last axis of those that are folded, for the function, and then puts them back."""
        places, (best, bounds) = self._places(fold), self.value(fold.argument)
        ends = tuple(range(-len(places), 0))
        shape = np.moveaxis(best, places, ends).shape
        outer, inner = shape[: -len(places)], shape[-len(places) :]

        def as_rows(values: Array) -> Array:
            return np.moveaxis(np.broadcast_to(values, best.shape), places, ends).reshape(*outer, math.prod(inner))

        def restored(values: Array) -> Array:
            values = np.broadcast_to(values, result.best.shape)
            return np.moveaxis(values.reshape(shape if fold.name in SCANS else outer + (1,) * len(inner)), ends, places)

        result = function(Value(as_rows(best), Interval(*map(as_rows, bounds))))
        return Value(restored(result.best), Interval(*map(restored, result.bounds)))

    def _places(self, fold: Fold) -> tuple[int, ...]:
        return tuple(1 + self.axes.index(name) for name in fold.over)

    def _accumulator(self, fmt: Format) -> Accumulator:
        if not fmt.is_float:
            return Accumulator(8 * fmt.size, fmt.highest, 1)
        accumulator = Accumulator.of(fmt)
        return accumulator._replace(tiny=fmt.smallest_normal) if self.propagation.flush_subnormals else accumulator


@lru_cache(256)
def held_axes(root: Term) -> set[tuple[str, ...]]:
    """Returns the axes of the arrays that evaluating it takes. A contraction never holds its products."""
    held, seen, waiting = set(), set(), [root]
    while waiting:
        if (term := waiting.pop()) not in seen:
            seen.add(term)
            halves = _halves_of(term) if isinstance(term, Fold) else None
            held |= {term.axes, *(axes_of(*half) for half in halves or ())}
            waiting += [*halves[0], *halves[1]] if halves else term.arguments
    return held


@lru_cache(256)
def _halves_of(fold: Fold) -> tuple[list[Term], list[Term]] | None:
    """Returns the factors of a sum of products in two groups, if each has all the axes that are summed."""
    if fold.name not in ("sum", "mean"):
        return None
    first, *others = sorted(_factors(fold.argument), key=lambda term: -len(term.axes))
    left = [first, *(each for each in others if set(each.axes) < set(first.axes))]
    right = [each for each in others if each not in left[1:]]
    return (left, right) if all(set(fold.over) <= set(axes_of(*half)) for half in (left, right)) else None


def _factors(term: Term) -> list[Term]:
    if isinstance(term, Step) and term.name == "MULTIPLY":
        return [factor for operand in term.operands for factor in _factors(operand)]
    return [term]


@lru_cache(1024)
def _is_polynomial(term: Term) -> bool:
    """Returns whether it is a sum or a product of floats, whose steps a kernel may take in any order."""
    if not term.format.is_float or not isinstance(term, Step | Fold):
        return False
    if isinstance(term, Step) and term.node.operation is CAST:
        source = term.operands[0]
        return not source.format.is_float or (holds_all(term.format, source.format) and _is_polynomial(source))
    return term.name in (*RING_STEPS, "DIVIDE", *_SUMS)


@lru_cache(256)
def _has_sum(term: Term) -> bool:
    return any(isinstance(each, Fold) and each.name in _SUMS for each in terms_in(term))


@lru_cache(256)
def _has_fold(term: Term) -> bool:
    return any(isinstance(each, Fold) for each in terms_in(term))


def _added_to_squares(term: Term) -> Term | None:
    """Returns a norm's epsilon. However the squares underflow, their sum with it is no less than it."""
    for squares, other in permutations(term.operands) if isinstance(term, Step) and term.name == "ADD" else ():
        if isinstance(squares, Fold) and squares.name in _SUMS and _is_scale(other):
            factors = [_uncast(each) for each in _factors(squares.argument)]
            return other if len(factors) == 2 and factors[0] is factors[1] else None
    return None


def _uncast(term: Term) -> Term:
    return _uncast(term.operands[0]) if isinstance(term, Step) and term.name == "CAST" else term


@lru_cache(256)
def _is_scale(term: Term) -> bool:
    """Returns whether it is made of single values alone, as alpha is."""
    return not any(each.axes for each in terms_in(term))


def _gives_one_value(node: Apply) -> bool:
    """Returns whether exact arguments leave a kernel no choice, so that no interval need be carried."""
    source, name = node.arguments[0].format, node.operation.name
    if source.is_float:
        return name == "ABSOLUTE" or (node.operation is CAST and holds_all(node.format, source))
    return not node.format.is_float and node.operation.integers == "any"


def _steps_of_a_running_algorithm(count: Any) -> Any:
    """Returns the roundings to allow where each element rounds the result so far, as in Welford's mean.

    It is no proof: it takes those errors to be independent, and allows over ten times their usual sum.
    """
    return np.minimum(count, 4 * np.sqrt(count)) + 6


def _sealed(polynomial: Polynomial) -> Value:
    return Value(polynomial.value, polynomial.interval())


def _swapped(polynomial: Polynomial, place: int) -> Polynomial:
    """Returns it with this axis and the last one changed over."""
    fields: tuple[Any, ...] = polynomial[:-1]
    value, radius, size, steps, quantum = (np.swapaxes(each, place, -1) if np.ndim(each) else each for each in fields)
    return Polynomial(value, radius, size, steps, quantum, polynomial.accumulator)


def _reshaped(bounds: Interval, shape: tuple[int, ...]) -> Interval:
    low = bounds.low.reshape(shape)
    return Interval(
        low, low if bounds.low is bounds.high else bounds.high.reshape(shape), bounds.may_be_nan.reshape(shape)
    )
