"""The reference for a kernel with a `--signature` and an `--expr`, or a named operation that brings both."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from codelet_test.expr.formula import Fold, Formula, Term, terms_in
from codelet_test.model.case import Arrays, Layout
from codelet_test.model.reference import Expectation, Inputs
from codelet_test.model.settings import Settings
from codelet_test.model.shapes import values_of
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec, Tolerance
from codelet_test.numerics.formats import HALF, Array, Format
from codelet_test.numerics.interval import Interval
from codelet_test.numerics.rounding import decode, spacing
from codelet_test.numerics.structs import Field
from codelet_test.reference.propagation import Propagation
from codelet_test.reference.shaped.bounded import Bounded, as_output
from codelet_test.reference.shaped.evaluate import Evaluation, held_axes
from codelet_test.reference.shaped.polynomial import with_either_zero

# A piece of work has about this many elements in its largest array, and a dozen such arrays.
_MOST_AT_ONCE = 2**19
# The name of the axis along which tests of one shape are stacked. No dimension can have it.
_TESTS = ""

_Piece = dict[str, range]


class ByFormula:
    def expect(self, spec: Spec, layout: Layout, inputs: Inputs, settings: Settings) -> Expectation:
        with np.errstate(all="ignore"):
            return Expectation([_expected(spec, layout, inputs.values, output) for output in spec.values.outputs])


def _expected(spec: Spec, layout: Layout, inputs: Arrays, output: Operand) -> Bounded:
    formula, fmt = spec.operation, output.format
    assert isinstance(formula, Formula)
    terms = formula.results[output.name]
    shape = int(layout.starts(output)[-1]), len(terms)
    columns = [np.empty(shape, np.float64 if terms[0].format.is_float else terms[0].format.dtype) for _ in range(3)]
    columns.append(np.empty(shape, bool))
    for tests in layout.by_shape():
        lengths = {_TESTS: len(tests), **values_of(spec.signature, layout.cases[tests[0]])}
        if not all(lengths[axis.dim.name] for axis in output.axes):
            continue
        numbers = {
            each.name: _numbers(each, inputs[each.name][layout.items_of(each, tests)], lengths)
            for each in spec.values.inputs
        }
        places = layout.items_of(output, tests)
        for part, term in enumerate(terms):
            for column, values in zip(columns, _evaluated(spec, term, output, numbers, lengths), strict=True):
                column[places, part] = values.ravel()
    best, low, high, may_be_nan = columns
    stored, bounds = as_output(fmt, spec.tolerance, best, Interval(low, high, may_be_nan))
    for value in spec.half_overflows if fmt == HALF else ():
        overflows = np.isfinite(best) & (np.isinf(bounds.low) | np.isinf(bounds.high))
        bounds = bounds.including(np.copysign(value, best), overflows)
    return Bounded(
        operand=output,
        field=Field("", fmt),
        tolerance=spec.tolerance,
        stored=stored,
        bounds=lambda at, _: Interval(*(each[at] for each in bounds)),
        demand="exact in any order",
    )


def _numbers(operand: Operand, stored: Array, lengths: Mapping[str, int]) -> Array:
    """Returns an input with an axis for the tests. An item that stands for several elements is given to each."""
    shape = [lengths[dim.name] // per for dim, per in operand.axes]
    numbers = decode(operand.format, stored).reshape(lengths[_TESTS], *shape)
    for place, (_, per) in enumerate(operand.axes, 1):
        numbers = np.repeat(numbers, per, place) if per > 1 else numbers
    return numbers


def _evaluated(spec: Spec, term: Term, output: Operand, numbers: Arrays, lengths: Mapping[str, int]) -> Sequence[Array]:
    """Returns the best values, the lowest, the highest and where a NaN passes, each in the output's shape."""
    own = [_TESTS, *_names(output)]
    axes = tuple(dict.fromkeys(name for each in (output, *spec.values.inputs) for name in _names(each)))
    folded = {name for each in terms_in(term) if isinstance(each, Fold) for name in each.over}
    aligned = {each.name: _aligned(numbers[each.name], _names(each), axes) for each in spec.values.inputs}
    propagation = Propagation(None, spec.tolerance.flush_subnormals, spec.half_overflows)
    shape = [lengths[name] if name in own else 1 for name in (_TESTS, *axes)]
    results: list[Array] = []
    whole = {name: range(lengths[name]) for name in (_TESTS, *axes)}
    for piece in _pieces(whole, held_axes(term), {name for name in own if name not in folded}):
        inputs = {name: _part(values, piece) for name, values in aligned.items()}
        evaluation = Evaluation(axes, lengths, inputs, propagation, spec.decoded)
        best, bounds = evaluation.value(term)
        if (limit := spec.tolerance.max_ulp) is not None and output.format.part.is_float and term.format.is_float:
            bounds = _within(spec.tolerance, limit, output.format.part, evaluation.magnitude(term), best, bounds)
        results = results or [np.empty(shape, each.dtype) for each in (best, *bounds)]
        for result, values in zip(results, (best, *bounds), strict=True):
            _part(result, piece)[...] = values
    return results


def _within(tolerance: Tolerance, limit: float, fmt: Format, size: Array, best: Array, derived: Interval) -> Interval:
    """Returns the range of `--max-ulp`, but the derived one where that allows an infinity or a NaN."""
    slack, is_finite = limit * spacing(fmt, np.array(size)), np.isfinite(derived.low) & np.isfinite(derived.high)
    low, high = np.where(is_finite, best - slack, derived.low), np.where(is_finite, best + slack, derived.high)
    if tolerance.flush_subnormals:  # So small a result may have terms that were flushed.
        is_tiny = size * fmt.epsilon < fmt.smallest_normal
        low, high = (
            np.where(is_tiny, np.fmin(low, derived.low), low),
            np.where(is_tiny, np.fmax(high, derived.high), high),
        )
    return with_either_zero(Interval(low, high, derived.may_be_nan))


def _names(operand: Operand) -> list[str]:
    return [axis.dim.name for axis in operand.axes]


def _aligned(numbers: Array, names: Sequence[str], axes: Sequence[str]) -> Array:
    """Returns an operand with an axis for every dimension, in the order of `axes`."""
    order = sorted(range(len(names)), key=lambda place: axes.index(names[place]))
    absent = tuple(place for place, name in enumerate(axes, 1) if name not in names)
    return np.expand_dims(numbers.transpose(0, *(place + 1 for place in order)), absent)


def _pieces(piece: _Piece, held: set[tuple[str, ...]], free: set[str]) -> Iterator[_Piece]:
    """Halves the work along axes that nothing folds, until its largest array is small."""
    largest = (_TESTS, *max(held, key=lambda names: math.prod(len(piece[name]) for name in names)))
    name = max(free.intersection(largest), key=lambda name: (len(piece[name]), name))
    if math.prod(len(piece[each]) for each in largest) <= _MOST_AT_ONCE or len(piece[name]) == 1:
        yield piece
        return
    middle = len(piece[name]) // 2
    for half in (piece[name][:middle], piece[name][middle:]):
        yield from _pieces(piece | {name: half}, held, free)


def _part(values: Array, piece: _Piece) -> Array:
    pairs = zip(values.shape, piece.values(), strict=True)
    return values[tuple(slice(None) if length == 1 else slice(each.start, each.stop) for length, each in pairs)]
