"""`--reference` and `--reference-call` for a kernel with a `--signature`: results that may be summed in another order.

How they follow from the inputs is not known, so their limit is measured by running the reference on changed inputs.
See docs/bounds.md.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from codelet_test.expr.formula import Formula
from codelet_test.expr.terms import computing_format, widest
from codelet_test.frozen import frozen
from codelet_test.model.case import Arrays, Layout
from codelet_test.model.reference import Expectation, HelperRun, Inputs
from codelet_test.model.settings import Settings
from codelet_test.model.shapes import values_of
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import DOUBLE, Array, Format
from codelet_test.numerics.interval import Interval, hull
from codelet_test.numerics.parts import parts_of
from codelet_test.numerics.rounding import decode, encode, spacing
from codelet_test.numerics.structs import Field, bytes_of, fields_of
from codelet_test.reference.flushing import flushed_arrays
from codelet_test.reference.fold_bounds import Accumulator
from codelet_test.reference.shaped.bounded import Bounded, as_output
from codelet_test.reference.shaped.by_formula import ByFormula
from codelet_test.reference.shaped.polynomial import with_either_zero

# Beside one rounding for each term: those of an exponential, a root and a few products.
_FURTHER_STEPS = 16
_PERTURBATIONS = 3
# Where all results are whole numbers, a lost term changes one by 1 at least.
_WHOLE_SLACK, _WHOLE_ULP = 0.25, 4

# Returns the reference's outputs for drawn inputs. If the kernel's own inputs are known too, they come last.
Runner = Callable[[Spec, Layout, Arrays, Settings, Arrays | None], HelperRun]


@frozen
class ByAgreement:
    run: Runner

    def expect(self, spec: Spec, layout: Layout, inputs: Inputs, settings: Settings) -> Expectation:
        first = self.run(spec, layout, inputs.values, settings, inputs.operands)
        group = _Group(spec, layout, inputs, settings, self.run)
        derived = (
            ByFormula().expect(spec, layout, inputs, settings).outputs if isinstance(spec.operation, Formula) else ()
        )
        with np.errstate(all="ignore"):
            outputs = [
                _Limits(
                    group, operand, field, first.outputs[operand.name], derived[index] if derived else None
                ).expected()
                for index, operand in enumerate(spec.values.outputs)
                for field in fields_of(operand.format)
            ]
        return Expectation(outputs, first.faults, first.unusable)


class _Group(NamedTuple):
    spec: Spec
    layout: Layout
    inputs: Inputs
    settings: Settings
    run: Runner


class _Limits:
    """The range of each value of one field. A test's further runs are made only if its values need a wider one."""

    def __init__(self, group: _Group, operand: Operand, field: Field, results: Array, derived: Any) -> None:
        self._group, self._operand, self._field, self._derived = group, operand, field, derived
        self._best = self._numbers(results)
        self._starts = group.layout.starts(operand) * field.length
        self._measured: set[int] = set()
        self._stored, self._bounds = self._rounded(self._best, Interval.of(self._best))
        # The tests whose ranges are more than their reference's values.
        self._widened: set[int] = set()

    def expected(self) -> Bounded:
        tolerance = self._group.spec.tolerance
        return Bounded(
            operand=self._operand,
            field=self._field,
            tolerance=tolerance,
            stored=self._stored,
            bounds=self._bounds_at,
            demand="must be the reference's value",
        )

    def _bounds_at(self, at: Array, actual: Array) -> Interval:
        if self._field.format.part.is_float:
            if not self._widened:
                self._bounds = Interval(*(each.copy() for each in self._bounds))
            for test in self._tests_of(at) - self._widened:
                self._widen(test, np.abs(self._best[self._part(test)]))
                self._widened.add(test)
            outside = at[~self._at(at).holds(actual).all(axis=1)]
            if tests := sorted(self._tests_of(outside) - self._measured):
                self._measure(tests)
        bounds = self._at(at)
        if self._derived:  # Two results also agree if the formula allows both.
            other = self._derived.bounds(at, actual)
            agrees = other.holds(parts_of(decode(self._field.format, self._stored[at])))
            bounds = hull([bounds, Interval(*(np.where(agrees, *pair) for pair in zip(other, bounds, strict=True)))])
        return bounds

    def _at(self, at: Array) -> Interval:
        return Interval(*(each[at] for each in self._bounds))

    def _tests_of(self, at: Array) -> set[int]:
        return set(np.unique(self._starts.searchsorted(at, side="right") - 1).tolist())

    def _part(self, test: int) -> slice:
        return slice(*self._starts[test : test + 2].tolist())

    def _measure(self, tests: list[int]) -> None:
        """Finds how large the terms of each result are: with no signs, and by how it moves with its inputs."""
        spec, layout, inputs, settings, run = self._group
        own = Layout([layout.cases[test] for test in tests])
        values = {
            each.name: np.concatenate([inputs.values[each.name][layout.part(each, test)] for test in tests])
            for each in spec.values.inputs
        }
        best = np.concatenate([self._best[self._part(test)] for test in tests])

        def results(changed: Arrays) -> Array:
            return self._numbers(run(spec, own, changed, settings, None).outputs[self._operand.name])

        scales = [np.abs(best), np.abs(results(_changed(spec, own, values, lambda numbers, _: np.abs(numbers))))]
        share = 2.0 ** math.floor(-0.75 * min(_accumulator(spec, self._field.format).bits, _fewest_bits(spec)))
        for turn in range(_PERTURBATIONS):
            moved = _changed(spec, own, values, partial(_perturbed, share, turn))
            scales.append(np.abs(results(moved) - best) / share)
        scale = np.fmax.reduce(scales)
        flushed = flushed_arrays(spec.values.inputs, values) if spec.tolerance.flush_subnormals else ()
        slack = np.fmax.reduce([np.zeros_like(best), *(np.abs(results(each) - best) for each in flushed)])
        stops = np.cumsum([self._part(test).stop - self._part(test).start for test in tests])[:-1]
        for test, *parts in zip(tests, np.split(scale, stops), np.split(slack, stops), strict=True):
            self._widen(test, *parts)
        self._measured.update(tests)

    def _widen(self, test: int, scale: Array, further: Array | float = 0) -> None:
        spec, case, fmt = self._group.spec, self._group.layout.cases[test], self._field.format.part
        best, accumulator = self._best[self._part(test)], _accumulator(spec, fmt)
        if not best.size:
            return
        if spec.tolerance.max_ulp is not None:
            slack = spec.tolerance.max_ulp * spacing(fmt, np.array(scale))
        else:
            # A value that has cancelled by chance has errors as large as those of the others in its row.
            scale = self._of_row(test, np.where(np.isfinite(best), scale, 0))
            steps = _terms(spec, self._operand, values_of(spec.signature, case)) + _FURTHER_STEPS
            slack = steps * (accumulator.unit * scale + accumulator.tiny) + spacing(fmt, best.copy())
            if (best == np.rint(best)).all() and self._has_whole_inputs(test):
                slack = np.minimum(slack, np.maximum(_WHOLE_SLACK, _WHOLE_ULP * spacing(fmt, best.copy())))
        slack = slack + further
        bounds = with_either_zero(Interval(best - slack, best + slack, np.isnan(best)))
        # Which of an infinity and a NaN comes out depends on the order, and so does whether anything overflows.
        is_free = ~np.isfinite(best) | (scale > accumulator.highest)
        if np.isnan(best).any() and any(np.isinf(each).any() for each in self._inputs_of(test)):
            is_free = is_free | self._of_row(test, np.isnan(best))
        bounds = bounds.anything(DOUBLE, is_free)
        for whole, values in zip(self._bounds, self._rounded(best, bounds)[1], strict=True):
            whole[self._part(test)] = values

    def _of_row(self, test: int, values: Array) -> Array:
        """Returns for each value of a test the largest in its row."""
        length = self._operand.shape(self._group.layout.cases[test].dims)[-1] if self._operand.axes else 1
        rows = values.reshape(-1, length * self._field.length * values.shape[1])
        return np.broadcast_to(rows.max(axis=1, keepdims=True), rows.shape).reshape(values.shape)

    def _inputs_of(self, test: int) -> list[Array]:
        """Returns the numbers of all inputs but structs."""
        spec, layout, inputs, *_ = self._group
        plain = (each for each in spec.values.inputs if each.format.kind != "struct")
        return [parts_of(decode(each.format, inputs.values[each.name][layout.part(each, test)])) for each in plain]

    def _has_whole_inputs(self, test: int) -> bool:
        """Returns whether they are whole and so small that all sums of their products are exact."""
        spec, layout, *_ = self._group
        if spec.encoded or any(each.format.kind == "struct" for each in spec.values.inputs):
            return False
        arrays = self._inputs_of(test)
        if not all((each == np.rint(each)).all() for each in arrays):
            return False
        largest = [float(np.abs(each.astype(np.float64)).max(initial=1)) for each in arrays]
        terms = _terms(spec, self._operand, values_of(spec.signature, layout.cases[test]))
        count = min(terms, max((np.count_nonzero(each) for each in arrays), default=0))
        peak = count * math.prod(largest) if len(arrays) > 1 else count * max(largest, default=1) ** 2
        return peak <= 2.0 ** _accumulator(spec, self._field.format).bits

    def _numbers(self, results: Array) -> Array:
        """A function gives numbers, and a call stored values."""
        if self._group.spec.operation.function:
            return parts_of(results)
        return parts_of(decode(self._field.format, self._field.values_in(results)))

    def _rounded(self, best: Array, bounds: Interval) -> tuple[Array, Interval]:
        return as_output(self._field.format, self._group.spec.tolerance, best, bounds)


def _accumulator(spec: Spec, output: Format) -> Accumulator:
    floats = [each.format.part for each in spec.values.inputs if each.format.part.is_float]
    fmt = computing_format(widest(floats or [output.part]), output.part)
    accumulator = Accumulator.of(fmt)
    return accumulator._replace(tiny=fmt.smallest_normal) if spec.tolerance.flush_subnormals else accumulator


def _fewest_bits(spec: Spec) -> int:
    fields = (field.format.part for each in spec.values.inputs for field in fields_of(each.format))
    return min((fmt.mantissa_bits + 1 for fmt in fields if fmt.is_float), default=64)


def _terms(spec: Spec, output: Operand, lengths: Mapping[str, int]) -> int:
    """Returns the most elements of one input that a result may sum: those along axes that it lacks, or a row."""
    own = {axis.dim.name for axis in output.axes}
    counts = [1]
    for operand in spec.values.inputs:
        names = [axis.dim.name for axis in operand.axes]
        counts.append(math.prod(lengths[name] for name in [name for name in names if name not in own] or names[-1:]))
    return max(counts)


def _perturbed(share: float, turn: int, numbers: Array, keys: Array) -> Array:
    """Returns each number a little larger or smaller, as a hash of its key says."""
    mixed = (keys.astype(np.uint64) + np.uint64(1 + 7919 * turn)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> 29)) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray(numbers * np.where(mixed >> 63, 1 + share, 1 - share))


def _changed(spec: Spec, layout: Layout, inputs: Arrays, change: Callable[[Array, Array], Array]) -> Arrays:
    """Returns the inputs with every number changed, as far as its type and domain allow.

    `change` also gets a key for each, which does not depend on the other tests of the group.
    """
    changed = {}
    for index, operand in enumerate(spec.values.inputs):
        raw = bytes_of(np.array(inputs[operand.name]))
        items = np.arange(len(raw)) - np.repeat(layout.starts(operand)[:-1], layout.lengths(operand))
        for field in fields_of(operand.format):
            part = field.format.part
            if not part.is_float:
                continue
            columns = raw[:, field.offset : field.offset + field.length * field.format.size]
            numbers = decode(part, columns.copy().view(part.dtype))
            keys = (items[:, None] * numbers.shape[1] + np.arange(numbers.shape[1])) * 64 + index + (field.offset << 40)
            moved = change(numbers, keys)
            low, high = spec.contract.range_of(operand.name) or (part.lowest, part.highest)
            columns[:] = encode(part, np.where((low <= moved) & (moved <= high), moved, numbers)).view(np.uint8)
        changed[operand.name] = raw.ravel().view(operand.format.dtype)
    return changed
