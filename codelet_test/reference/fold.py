"""The reference for a reduction: what each row should give, and which other values also pass."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from codelet_test.model.case import Arrays, Layout
from codelet_test.model.reference import Column, Expectation, Expected, Explanation, Inputs
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import HALF, Array
from codelet_test.numerics.rounding import decode, encode, spacing
from codelet_test.numerics.structs import Field
from codelet_test.numerics.text import decimals
from codelet_test.numerics.ulp import Exact, identical, integer_error, ulp_error
from codelet_test.operations.reductions import SUMS
from codelet_test.reference import fold_bounds
from codelet_test.reference.flushing import flushed_arrays
from codelet_test.reference.fold_bounds import Accumulator, Bounds, Folded

_MOST_SHOWN = 10


class Fold:
    def expect(self, spec: Spec, layout: Layout, inputs: Inputs, settings: Settings) -> Expectation:
        return Expectation([_FoldedRows(spec, layout, inputs.values)])


def in_any_order(spec: Spec, layout: Layout, inputs: Inputs) -> Expected | None:
    """Returns what a reduction may give beside a user's reference, unless `--max-ulp` says how far off it may be."""
    if not spec.operation.is_fold or spec.tolerance.max_ulp is not None or spec.contents:
        return None
    return _FoldedRows(spec, layout, inputs.values)


class _Limits(NamedTuple):
    """For each row: the best stored value, and the lowest and the highest number of the output's type that pass."""

    stored: Array
    low: Array
    high: Array
    unrounded: Bounds


class _FoldedRows:
    """An `Expected` whose positions are the rows of all tests."""

    period = 0

    def __init__(self, spec: Spec, layout: Layout, inputs: Arrays) -> None:
        self._spec, self._layout, self._inputs = spec, layout, inputs
        self.operand, self.tolerance = spec.values.outputs[0], spec.tolerance
        self.field = Field("", self.operand.format)

    @property
    def stored(self) -> Array:
        return self._limits.stored

    def accepts(self, at: Array, actual: Array) -> Array:
        fmt, limits = self.field.format, self._limits
        got, low, high, unrounded = decode(fmt, actual), limits.low[at], limits.high[at], limits.unrounded
        passes = (low <= got) & (got <= high)
        if not fmt.is_float:
            return passes
        if fmt == HALF:
            exact = unrounded.exact[at]
            overflows = np.isfinite(exact) & (np.isinf(low) | np.isinf(high))
            for value in self._spec.half_overflows:
                passes |= overflows & identical(got, np.copysign(value, exact))
        has_other_sign = np.signbit(got) != np.signbit(decode(fmt, limits.stored[at]))
        may_be_either_zero = np.broadcast_to(unrounded.may_be_either_zero, len(limits.low))[at]
        passes &= ~((got == 0) & has_other_sign & ~may_be_either_zero)
        return passes | (np.isnan(got) & unrounded.may_be_nan[at])

    def flushed(self, at: Array) -> Iterator[tuple[Expected, Array]]:
        return ((other, at) for other in self._flushed)

    def errors(self, at: Array, actual: Array) -> Array:
        fmt = self.field.format
        if not fmt.is_float:
            return integer_error(fmt, self.stored[at], actual)
        with np.errstate(all="ignore"):
            return ulp_error(fmt, Exact(self._limits.unrounded.exact[at]), decode(fmt, actual))

    def is_tie(self, at: Array) -> Array:
        return np.zeros(len(at), bool)

    def inputs_at(self, at: Array | slice) -> Sequence[Column]:
        return ()

    def explain(self, at: Array, actual: Array) -> list[Explanation]:
        stops, limits = np.cumsum(self._rows.lengths), self._limits
        explanations = []
        for row in at.tolist():
            low, high = limits.low[row], limits.high[row]
            note = f"{low:.9g} to {high:.9g} pass" if low < high else "exact in any order"
            explanations.append(Explanation(self._call(row, int(stops[row])), [note]))
        return explanations

    def _call(self, row: int, stop: int) -> str:
        rows, source = self._rows, self._spec.values.inputs[0]
        length = int(rows.lengths[row])
        values = self._inputs[source.name][stop - length : stop]
        if length <= _MOST_SHOWN:
            call = f"{{{', '.join(decimals(source.format, values))}}}"
        else:
            ends = (", ".join(decimals(source.format, part)) for part in (values[:3], values[-4:]))
            call = f"{length} values {{{', ..., '.join(ends)}}}"
        if rows.scales is not None:
            call += f", k={rows.scales[row]:g}"
        if rows.initial_values is not None:
            call += f", onto {rows.initial_values[row]:g}"
        return f"{self._spec.operation.name} of {call}"

    @cached_property
    def _flushed(self) -> list["_FoldedRows"]:
        readings = flushed_arrays(self._spec.values.inputs, self._inputs)
        return [_FoldedRows(self._spec, self._layout, reading) for reading in readings]

    @cached_property
    def _rows(self) -> Folded:
        (source, *others), cases = self._spec.values.inputs, self._layout.cases
        scales = initial_values = None
        for operand in others:
            if operand.is_output:
                initial_values = decode(operand.format, self._inputs[operand.name])
            else:
                scales = np.repeat(self._inputs[operand.name].astype(np.float64), [len(case.folds) for case in cases])
        lengths = np.array([length for case in cases for length in case.folds])
        return Folded(decode(source.format, self._inputs[source.name]), lengths, scales, initial_values)

    @cached_property
    def _limits(self) -> _Limits:
        fmt = self.field.format
        with np.errstate(all="ignore"):
            bounds = self._float_bounds() if fmt.is_float else self._integer_bounds()
        # Rounding keeps order, so what lies between two ends still does when all three are rounded.
        low, high = (decode(fmt, encode(fmt, end)) for end in (bounds.low, bounds.high))
        return _Limits(encode(fmt, bounds.exact), low, high, bounds)

    def _float_bounds(self) -> Bounds:
        name, rows, source, fmt = self._spec.operation.name, self._rows, self._spec.data_type, self.field.format
        # An update may round to the output's type before it adds.
        accumulator = Accumulator.of(source) if rows.initial_values is None else Accumulator.of(source, fmt)
        if name in SUMS:
            bounds = fold_bounds.sum_bounds(rows, accumulator, squares=name == "SQUARE_ADD")
        elif name in ("MIN", "MAX"):
            bounds = fold_bounds.extreme_bounds(rows, accumulator, is_max=name == "MAX")
        else:
            bounds = (fold_bounds.product_bounds if name == "MUL" else fold_bounds.log_sum_bounds)(rows, accumulator)
        if (max_ulp := self.tolerance.max_ulp) is None:
            return bounds
        slack, is_finite = max_ulp * spacing(fmt, bounds.exact), np.isfinite(bounds.exact)
        return bounds._replace(
            low=np.where(is_finite, bounds.exact - slack, bounds.low),
            high=np.where(is_finite, bounds.exact + slack, bounds.high),
        )

    def _integer_bounds(self) -> Bounds:
        """Integers wrap, so the order does not matter."""
        name, rows, fmt = self._spec.operation.name, self._rows, self.field.format
        wide = np.int64 if fmt.kind == "signed" else np.uint64
        function, identity = {
            "MUL": (np.multiply, 1),
            "MIN": (np.minimum, fmt.highest),
            "MAX": (np.maximum, fmt.lowest),
            "LOGICAL_AND": (np.minimum, 1),
        }.get(name, (np.add, 0))
        values = rows.values.astype(wide)
        exact = rows.each(function, values * values if name == "SQUARE_ADD" else values, identity)
        if rows.scales is not None:
            exact *= rows.scales.astype(wide)
        if rows.initial_values is not None:
            exact += rows.initial_values.astype(wide)
        return Bounds(exact, exact, exact, np.zeros(len(exact), bool))
