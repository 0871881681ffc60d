"""Numbers inside the items of an operand: which test has them, and what a report calls them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from codelet_test.engine.observe import Run
from codelet_test.model.case import Case, Layout
from codelet_test.model.fault import Grid, MemoryMap
from codelet_test.model.limits import ceil_div
from codelet_test.model.signature import Operand
from codelet_test.numerics.formats import Array
from codelet_test.numerics.parts import parts_of
from codelet_test.numerics.rounding import decode
from codelet_test.numerics.structs import Field, fields_of
from codelet_test.numerics.ulp import identical

MOST_MARKS = 64
# The most rows and columns of cells in the map of a matrix.
_GRID_CELLS = (16, 64)


class Places(NamedTuple):
    """Some numbers of one field of one operand. Positions count that field's numbers, item after item."""

    operand: Operand
    field: Field
    positions: Array

    @property
    def items(self) -> Array:
        return self.positions // self.field.length

    @property
    def first_label(self) -> str:
        return self.label(self.positions[0])

    def label(self, position: int) -> str:
        item, index = divmod(position, self.field.length)
        return f"{self.operand.name}[{item}]{self.field.label(index)}"

    def by_test(self, layout: Layout) -> Iterator[tuple[int, "Places"]]:
        """Yields each test of a group that has any of them, with its own, counted from its start."""
        starts = layout.starts(self.operand)
        for test, part in layout.by_test(self.operand, self.items):
            yield test, self._replace(positions=self.positions[part] - starts[test] * self.field.length)


def places_that_differ(output: Operand, first: Run, second: Run) -> Iterator[tuple[Places, Places]]:
    """Yields for each field what two runs from different sentinels left untouched, and what else they differ in."""
    for field in fields_of(output.format):
        fmt = field.format
        results = [field.values_in(run.seen.outputs[output.name]) for run in (first, second)]
        at = np.flatnonzero(results[0].view(fmt.bits) != results[1].view(fmt.bits))
        is_kept = np.ones((len(at), 1), bool)
        for run, values in zip((first, second), results, strict=True) if len(at) else ():
            is_kept = is_kept & same_parts(field.values_in(run.initial[output.name])[at], values[at], field)
        is_untouched = is_kept.any(axis=1)
        differs = ~is_untouched & ~identical(*(decode(fmt, values[at]) for values in results))
        yield Places(output, field, at[is_untouched]), Places(output, field, at[differs])


def same_parts(first: Array, second: Array, field: Field) -> Array:
    """Returns which bits are equal, with a column for each part of a complex number."""
    bits = field.format.part.bits
    return parts_of(first).view(bits) == parts_of(second).view(bits)


def row_label(operand: Operand, row: int) -> str:
    return f"{operand.name}[{row}]" if operand.is_ragged else operand.name


def elements_label(operand: Operand, row: int, start: int, stop: int, case: Case | None = None) -> str:
    """Returns `out[5]`, `out[5..7]` with both ends included, or `out[2][5]` for a row of a 2D operand."""
    if not (case and operand.is_shaped):
        return f"{row_label(operand, row)}[{start if stop - start <= 1 else f'{start}..{stop - 1}'}]"
    steps = (operand if operand.is_in_memory else replace(operand, strides=())).steps(case.dims)
    # What lies just past the last row is more likely a part of it than the start of another.
    ends = operand.shape(case.dims)[:-1] if stop - start < steps[0] else ()
    first, last = (_indices(steps, ends, item) for item in (start, max(stop - 1, start)))
    if first[:-1] == last[:-1] and first != last and steps[-1] == 1:
        return f"{operand.name}{''.join(first[:-1])}{first[-1][:-1]}..{last[-1][1:]}"
    return " to ".join(dict.fromkeys(operand.name + "".join(each) for each in (first, last)))


def _indices(steps: Sequence[int], ends: Sequence[int], item: int) -> list[str]:
    """Returns an item's indices in brackets. One in a gap of the last axis is so many past the one before it."""
    indices = []
    for axis, step in enumerate(steps):
        index = item // step if axis == len(steps) - 1 else max(item // step, 0)
        index = min(index, max(ends[axis] - 1, 0)) if axis < len(ends) else index
        indices.append(f"[{index}]")
        item -= index * step
    return [*indices[:-1], f"{indices[-1]} + {item}"] if item else indices


def locate(case: Case, operand: Operand, item: int) -> tuple[int, int]:
    """Returns the row of one of a test's items, and its index there."""
    for row, length in enumerate(case.rows_of(operand)):
        if item < length:
            return row, item
        item -= length
    raise IndexError(item)


def runs_in(positions: Array) -> list[tuple[int, int]]:
    """Returns the start and the stop of the first runs of neighbouring positions."""
    breaks = np.flatnonzero(positions[1:] - positions[:-1] != 1)[:MOST_MARKS].tolist()
    firsts, lasts = positions[[0, *(each + 1 for each in breaks)]], positions[[*breaks, -1]]
    return list(zip(firsts.tolist(), (lasts + 1).tolist(), strict=True))[:MOST_MARKS]


def runs_by_row(case: Case, operand: Operand, items: Array) -> list[tuple[int, int, int]]:
    """Returns the first runs of a test's neighbouring items, each as row, start and stop."""
    if operand.is_shaped:  # A run ends with its row.
        length = operand.shape(case.dims)[-1] + 1
        spaced = runs_in(items + items // (length - 1))
        return [(0, start - start // length, stop - start // length) for start, stop in spaced]
    if not operand.is_ragged:
        return [(0, *run) for run in runs_in(items)]
    row_starts = np.array([0, *accumulate(case.rows_of(operand))])
    rows = row_starts.searchsorted(items, side="right") - 1
    # One place between rows makes a run end with its row.
    spaced_starts = row_starts + np.arange(len(row_starts))
    runs = runs_in(items + rows)
    owners = (spaced_starts.searchsorted([start for start, _ in runs], side="right") - 1).tolist()
    pairs = zip(owners, runs, strict=True)
    return [(row, start - int(spaced_starts[row]), stop - int(spaced_starts[row])) for row, (start, stop) in pairs]


def memory_map(case: Case, places: Sequence[Places]) -> MemoryMap | Grid | None:
    """Returns the map of the first row in which the first of these lies. They are of one test."""
    operand = places[0].operand
    items = places[0].items
    if len(places) > 1 or places[0].field.length > 1:
        items = np.unique(np.concatenate([each.items for each in places if each.operand == operand]))
    if operand.is_shaped and operand.axes[1:]:
        return _grid(case, operand, items) if case.rows_of(operand)[0] > 1 else None
    if case.size.names and not operand.axes:
        return None
    runs = runs_by_row(case, operand, items)
    row = runs[0][0]
    marks = tuple((start, stop) for each, start, stop in runs if each == row)
    return MemoryMap(row_label(operand, row), case.rows_of(operand)[row], marks)


def _grid(case: Case, operand: Operand, items: Array) -> Grid:
    """Returns the map of the last two axes, in the matrix that has the first of these items."""
    *outer, rows, columns = operand.shape(case.dims)
    matrix = int(items[0]) // (rows * columns)
    own = items[items // (rows * columns) == matrix] % (rows * columns)
    height, width = ceil_div(rows, _GRID_CELLS[0]), ceil_div(columns, _GRID_CELLS[1])
    sizes = np.outer(np.bincount(np.arange(rows) // height), np.bincount(np.arange(columns) // width))
    cells = own // columns // height * sizes.shape[1] + own % columns // width
    counts = np.bincount(cells, minlength=sizes.size).reshape(sizes.shape)
    symbols = np.where(counts == 0, ord("o"), np.where(counts < sizes, ord("x"), ord("X"))).astype(np.uint8)
    label = operand.name + "".join(f"[{index}]" for index in (np.unravel_index(matrix, outer) if outer else ()))
    names = operand.axes[-2].dim.name, operand.axes[-1].dim.name
    return Grid(label, names, (rows, columns), (height, width), tuple(line.tobytes().decode() for line in symbols))
