"""Reads `--size` as PopLibs does for each form of vertex, and writes sizes as it does."""

import math
from collections.abc import Callable, Iterator, Sequence

from codelet_test.errors import UsageError
from codelet_test.ipu.dims import GRID, b_lengths_of, extent_of, slices_of
from codelet_test.model.case import Case, Size
from codelet_test.model.limits import MAX_ELEMENTS, PERIOD, WINDOW, round_up
from codelet_test.model.signature import Signature
from codelet_test.model.spec import Spec

_RAGGED_ROWS = [(1, 2, 3, 4, 5), (9, 0, 8, 7), (25, 12, 21), (1,) * 13, (300, 1)]
_GRIDS = [(rows, columns) for rows in (1, 3, 6, 7, 13) for columns in (1, 3, 4, 5, 8, 33)]


class RowSizing:
    """The `Sizing` of a signature whose dimensions are those of `dims.py`."""

    def __init__(self, name: str, signature: Signature, column_multiple: int = 1) -> None:
        """`name` is the kernel's, for errors. The rows of a VectorOuter matrix are rounded up to `column_multiple`."""
        self._name, self._inputs, self._column_multiple = name, signature.inputs, column_multiple
        extents = {extent_of(operand.axes) for operand in signature.operands}
        self._is_inner, self._is_outer = "inner" in extents, "outer" in extents
        self._is_ragged = any(operand.is_ragged for operand in signature.operands)
        self._is_grid = any(operand.axes == GRID for operand in signature.operands)
        self._reduces = not any(operand.is_full for operand in signature.outputs)
        self._described: tuple[object, str] = None, ""

    def case(self, size: Size, size2: Size | None = None, slices: int = 1) -> Case:
        if len(size.numbers) == 1 and size.length > MAX_ELEMENTS:
            return self.case(Size((PERIOD * WINDOW,)))._replace(size=size, stretched_to=size.length)
        if self._is_outer:
            return self._outer(size, size2)
        if self._is_ragged:
            rows = size.rows
            return self._inner_2d(size, size2) if self._is_inner else Case(size, (rows, len(rows)), rows)
        if self._is_grid and size.is_grid:
            return Case(size, size.numbers[::-1], (size.length,))
        if len(size.numbers) > 1:
            size = Size((size.length,))
        return self._inner_1d(size, size2, slices) if self._is_inner else Case(size, (size.length, 1), size.numbers)

    def near(self, spec: Spec, length: int) -> Case:
        return self.case(Size((spec.legal_length(length),)))

    def lengths_in(self, size: Size) -> Sequence[int]:
        if self._is_ragged or (size.is_grid and self._is_grid):
            return size.numbers[1:] if size.is_grid else size.numbers
        return (size.length,)

    def further_cases(self, legal_length: Callable[[int], int]) -> Iterator[tuple[Case, bool]]:
        for rows in _RAGGED_ROWS if self._is_ragged else ():
            yield self.case(Size(tuple(map(legal_length, rows)))), True
        for count, columns in _GRIDS if self._is_outer or self._is_grid else ():
            yield self.case(Size((count, legal_length(columns)), is_grid=True)), True
        for repeats, b_length in _GRIDS if self._is_inner else ():
            yield self.case(Size((legal_length(repeats) * b_length,)), Size((b_length,))), False

    def smaller_cases(self, case: Case, lengths: range, legal_length: Callable[[int], int]) -> Iterator[Case]:
        if len(case.rows) > 1:
            yield from (self.case(Size((length, length))) for length in lengths[:20])
        if case.size.is_grid and not self._is_ragged:
            grids = (Size((rows, columns), is_grid=True) for rows in range(1, 14) for columns in lengths[1:10])
            yield from map(self.case, grids)
        if self._is_inner:
            b_length = b_lengths_of(case)[0] // slices_of(case)
            yield from (self.case(Size((legal_length(count) * b_length,)), Size((b_length,))) for count in range(1, 14))

    def describe(self, case: Case) -> str:
        """Tests of one size come in a row, at each alignment."""
        if self._described[0] != (case.size, case.dims, case.rows):
            self._described = (case.size, case.dims, case.rows), self._describe(case)
        return self._described[1]

    def _describe(self, case: Case) -> str:
        if self._reduces or len(self._inputs) == 1:
            return f"[{case.size}]" if self._reduces and case.size.is_grid else f"[{_joined(case.rows)}]"
        first, *others = self._inputs
        rows = _joined(case.rows_of(first))
        text = f"{first.name}: [{case.size if case.size.is_grid and first.is_full else rows}]"
        for other in others:
            text += f";  {other.name}: [{rows if other.axes == first.axes else _joined(case.rows_of(other))}]"
        return text

    def flags(self, case: Case) -> list[str]:
        flags = ["--size", str(case.size)]
        if self._is_inner or self._is_outer:
            flags += ["--size2", str(Size(b_lengths_of(case)))]
        if slices_of(case) != 1:
            flags += ["--b-slices", str(slices_of(case))]
        return flags

    def _outer(self, size: Size, size2: Size | None) -> Case:
        rows = size.numbers[0] if size.is_grid else _default_divisor(size.length)
        columns = round_up(size.length // rows, self._column_multiple)
        b_length = size2.numbers[0] if size2 else max(rows - 1, 1)
        if b_length == 0:
            raise UsageError(f"--size2 0: {self._name} needs at least 1 element in B", "--size2")
        length = rows * columns
        return Case(Size((rows, columns), is_grid=True), (length, rows, b_length, columns, 1), (length,))

    def _inner_1d(self, size: Size, size2: Size | None, slices: int) -> Case:
        if size.length % slices:
            raise UsageError(f"--b-slices {slices} must divide the size {size} for {self._name}", "--b-slices")
        b_length = size2.length if size2 else slices * _default_divisor(size.length // slices)
        self._check_divides(b_length, size.length)
        if b_length % slices:
            raise UsageError(f"--b-slices {slices} must divide --size2 {b_length} for {self._name}", "--b-slices")
        return Case(size, (size.length, 1, b_length, 0, slices), size.rows)

    def _inner_2d(self, size: Size, size2: Size | None) -> Case:
        rows = size.rows
        b_rows = size2.rows if size2 and len(size2.rows) == len(rows) else tuple(map(_default_divisor, rows))
        for b_length, length in zip(b_rows, rows, strict=True):
            self._check_divides(b_length, length)
        return Case(size, (rows, len(rows), b_rows), rows)

    def _check_divides(self, b_length: int, length: int) -> None:
        if b_length == 0 or length % b_length:
            divisors = (d for k in range(1, math.isqrt(length) + 1) if length % k == 0 for d in (k, length // k))
            nearest = min(divisors, key=lambda d: abs(d - b_length), default=1)
            raise UsageError(
                f"--size2 {b_length} must divide the row length {length} for {self._name}; "
                f"the nearest that does is {nearest}",
                "--size2",
            )


def _default_divisor(length: int) -> int:
    if length % 2 == 0:
        return 2
    return next((d for d in range(3, math.isqrt(length), 2) if length % d == 0), 1)


def _joined(rows: tuple[int, ...]) -> str:
    return str(rows[0]) if len(rows) == 1 else ",".join(map(str, rows))
