"""The reference for a reduction: what each row should give, and which other values also pass."""

from collections.abc import Sequence

import numpy as np

from codelet_test.model.case import Case
from codelet_test.numerics.formats import HALF, Array
from codelet_test.numerics.rounding import decode, encode, spacing
from codelet_test.numerics.text import decimal_and_hex, decimals
from codelet_test.numerics.ulp import identical
from codelet_test.operations.reductions import SUMS
from codelet_test.reference import fold_bounds
from codelet_test.reference.fold_bounds import Bounds, Folded, Working

_MOST_SHOWN = 10


class RowReference:
    """Made for the rows of some tests. Where a `Reference` takes inputs, this takes the numbers of rows."""

    def __init__(self, cases: Sequence[Case], inputs: Sequence[Array], max_ulp: float | None = None) -> None:
        self._vertex = vertex = cases[0].vertex
        self._partials, self.format = inputs[0], vertex.output_type
        counts = [len(case.folds) for case in cases]
        self._rows = Folded(
            decode(vertex.data_type, inputs[0]),
            np.array([length for case in cases for length in case.folds]),
            np.repeat(inputs[1].astype(np.float64), counts) if vertex.shape.is_scaled else None,
            decode(self.format, inputs[-1]) if vertex.shape.in_place else None,
        )
        self.row_numbers = np.arange(sum(counts))
        with np.errstate(all="ignore"):
            bounds = self._float_bounds(max_ulp) if self.format.is_float else self._integer_bounds()
        self._expected = encode(self.format, bounds.exact)
        # Rounding keeps order, so what lies between two ends still does when all three are rounded.
        self._low, self._high = (decode(self.format, encode(self.format, end)) for end in (bounds.low, bounds.high))
        self._exact, self._may_be_nan = bounds.exact, bounds.may_be_nan
        self._may_be_either_zero = np.broadcast_to(bounds.may_be_either_zero, len(self._low))

    def expected(self, inputs: Sequence[Array]) -> Array:
        return self._expected[inputs[0]]

    def accepts(self, inputs: Sequence[Array], actual: Array) -> Array:
        rows, got = inputs[0], decode(self.format, actual)
        passes = (self._low[rows] <= got) & (got <= self._high[rows])
        if not self.format.is_float:
            return passes
        if self.format == HALF:
            exact = self._exact[rows]
            overflows = np.isfinite(exact) & (np.isinf(self._low[rows]) | np.isinf(self._high[rows]))
            for value in self._vertex.half_overflows:
                passes |= overflows & identical(got, np.copysign(value, exact))
        has_other_sign = np.signbit(got) != np.signbit(decode(self.format, self._expected[rows]))
        passes &= ~((got == 0) & has_other_sign & ~self._may_be_either_zero[rows])
        return passes | (np.isnan(got) & self._may_be_nan[rows])

    def describe(self, row: int, actual: Array) -> str:
        """A row, and why the one value in `actual` is wrong for it."""
        rows, fmt, source = self._rows, self.format, self._vertex.data_type
        start, length = int(rows.lengths[:row].sum()), int(rows.lengths[row])
        values = self._partials[start : start + length]
        if length <= _MOST_SHOWN:
            call = f"{{{', '.join(decimals(source, values))}}}"
        else:
            ends = (", ".join(decimals(source, part)) for part in (values[:3], values[-4:]))
            call = f"{length} values {{{', ..., '.join(ends)}}}"
        call += "" if rows.scales is None else f", k={rows.scales[row]:g}"
        call += "" if rows.olds is None else f", onto {rows.olds[row]:g}"
        low, high = self._low[row], self._high[row]
        limit = f"{low:.9g} to {high:.9g} pass" if low < high else "exact in any order"
        return (
            f"{self._vertex.operation.name} of {call}  =>  expected:{decimal_and_hex(fmt, self._expected, row)};  "
            f"actual:{decimal_and_hex(fmt, actual, 0)}  ({limit})"
        )

    def _float_bounds(self, max_ulp: float | None) -> Bounds:
        name, rows, source = self._vertex.operation.name, self._rows, self._vertex.data_type
        # An update may round to the output's type before it adds.
        working = Working.of(source) if rows.olds is None else Working.of(source, self.format)
        if name in SUMS:
            bounds = fold_bounds.sum_bounds(rows, working, squares=name == "SQUARE_ADD")
        elif name in ("MIN", "MAX"):
            bounds = fold_bounds.extreme_bounds(rows, working, is_max=name == "MAX")
        else:
            bounds = (fold_bounds.product_bounds if name == "MUL" else fold_bounds.log_sum_bounds)(rows, working)
        if max_ulp is None:
            return bounds
        slack, is_finite = max_ulp * spacing(self.format, bounds.exact), np.isfinite(bounds.exact)
        return bounds._replace(
            low=np.where(is_finite, bounds.exact - slack, bounds.low),
            high=np.where(is_finite, bounds.exact + slack, bounds.high),
        )

    def _integer_bounds(self) -> Bounds:
        """Integers wrap, so the order does not matter."""
        name, rows, fmt = self._vertex.operation.name, self._rows, self.format
        wide = np.int64 if fmt.kind == "signed" else np.uint64
        function, identity = {
            "MUL": (np.multiply, 1),
            "MIN": (np.minimum, fmt.highest),
            "MAX": (np.maximum, fmt.lowest),
            "LOGICAL_AND": (np.minimum, 1),
        }.get(name, (np.add, 0))
        exact = rows.each(function, rows.values.astype(wide) ** (1 + (name == "SQUARE_ADD")), identity)
        if rows.scales is not None:
            exact *= rows.scales.astype(wide)
        if rows.olds is not None:
            exact += rows.olds.astype(wide)
        return Bounds(exact, exact, exact, np.zeros(len(exact), bool))
