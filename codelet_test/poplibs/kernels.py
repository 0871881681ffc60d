"""The few kernels behind all built-in vertices: one for each way of walking the operands."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from codelet_test.backends.tile.row import Row
from codelet_test.backends.tile.worker import Worker
from codelet_test.frozen import frozen
from codelet_test.ipu.forms import VertexForm
from codelet_test.model.limits import VECTOR_BYTES, WORD_BYTES
from codelet_test.numerics.formats import Array, Format
from codelet_test.poplibs.arithmetic import Arithmetic
from codelet_test.poplibs.compute import narrowed, widened

# A broadcast operand, held in registers: its values for the elements from a start to a stop.
Held = Callable[[int, int], Array]
REDUCTION_STEPS: dict[str, np.ufunc] = {
    "ADD": np.add,
    "MUL": np.multiply,
    "MIN": np.fmin,
    "MAX": np.fmax,
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_OR": np.logical_or,
    "SQUARE_ADD": np.add,
    "LOG_ADD": np.logaddexp,
}


@frozen
class Walker:
    """A built-in codelet. It walks the operands of a form, and applies an arithmetic to them."""

    form: VertexForm
    arithmetic: Arithmetic
    source: Format
    target: Format
    # Elements that the loop's body handles at a time, and so the unit in which work is divided.
    grain: int

    def __call__(self, worker: Worker, *operands: Row | list[Row], **state: int) -> None:
        count, walk = self._walk
        walk(self, worker, operands[:count], operands[count:] or operands[:1], **state)

    @cached_property
    def _walk(self) -> tuple[int, Callable[..., None]]:
        """Returns the number of inputs, and the method that walks them."""
        count = len(self.form.inputs)
        return count, _WALKS[self.form.family if count == 3 else self.form.broadcast, self.form.is_2d]

    def plain(self, worker: Worker, inputs: Sequence[Row], outputs: Sequence[Row]) -> None:
        self.shared_span(worker, inputs, None, outputs, 0, len(outputs[0]))

    def plain_rows(self, worker: Worker, inputs: Sequence[list[Row]], outputs: Sequence[list[Row]]) -> None:
        for *sources, out in zip(*inputs, *outputs, strict=True):
            self.span(worker, sources, None, [out], 0, len(out))

    def scalar(self, worker: Worker, inputs: Sequence[Row], outputs: Sequence[Row]) -> None:
        self.shared_span(worker, inputs[:1], _one_value(worker, inputs[1], 0), outputs, 0, len(outputs[0]))

    def scalar_rows(self, worker: Worker, inputs: tuple[list[Row], Row], outputs: Sequence[list[Row]]) -> None:
        rows, b = inputs
        for index, (data, out) in enumerate(zip(rows, outputs[0], strict=True)):
            self.span(worker, [data], _one_value(worker, b, index % len(b)), [out], 0, len(out))

    def mixed_rows(self, worker: Worker, inputs: Sequence[Row | list[Row]], outputs: Sequence[list[Row]]) -> None:
        """Walks rows of which any input may be a single value."""
        if not any(map(len, outputs[0])):
            return
        held = {
            index: widened(_one_value(worker, row, 0)(0, 1), self.source)
            for index, row in enumerate(inputs)
            if isinstance(row, Row)
        }

        def arithmetic(*loaded: Array) -> Array:
            rest = iter(loaded)
            return self.arithmetic(*(held[index] if index in held else next(rest) for index in range(len(inputs))))

        replace(self, arithmetic=arithmetic).plain_rows(
            worker, [rows for rows in inputs if isinstance(rows, list)], outputs
        )

    def inner(self, worker: Worker, inputs: Sequence[Row], outputs: Sequence[Row], slices: int = 1) -> None:
        data, b = inputs
        slice_length, period = len(data) // slices, len(b) // slices
        per_word = max(WORD_BYTES // data.itemsize, 1)
        if not slice_length:
            return
        vector = worker.load(b, 0, len(b), _widest(b, 0, 0))

        def repeated(start: int, stop: int) -> Array:
            positions = np.arange(start, stop)
            return vector[positions // slice_length * period + positions % period]

        # Whole repeats of B for each worker, but a word that two would share goes to the first of them.
        first, last = worker.share(slice_length, period)
        for base in range(0, len(data), slice_length):
            start, stop = (min(edge + -edge % per_word, len(data)) for edge in (base + first, base + last))
            self.span(worker, [data], repeated, outputs, start, stop)

    def inner_rows(self, worker: Worker, inputs: Sequence[list[Row]], outputs: Sequence[list[Row]]) -> None:
        for data, b, out in zip(*inputs, *outputs, strict=True):
            self.inner(worker, [data, b], [out])

    def outer(self, worker: Worker, inputs: Sequence[Row], outputs: Sequence[Row], columns: int) -> None:
        data, b = inputs
        rows = len(data) // columns if columns else 0
        if self.form.splits_rows:
            # Rows that end inside a word go in pairs, so that the word has one writer.
            together = 2 if columns * data.itemsize % WORD_BYTES else 1
            mine, walk = [row for row in range(rows) if row // together % worker.count == worker.id], self.span
        else:
            mine, walk = list(range(rows)), self.shared_span
        for row in mine:
            walk(worker, [data], _one_value(worker, b, row % len(b)), outputs, row * columns, (row + 1) * columns)

    def shared_span(
        self, worker: Worker, inputs: Sequence[Row], held: Held | None, outputs: Sequence[Row], start: int, stop: int
    ) -> None:
        """Walks this worker's part of a span. The last worker takes both ends, whose words neighbours may share."""
        body = min(_next_aligned(outputs[0], start, WORD_BYTES), stop)
        if body > start and worker.id == worker.count - 1:
            self.step(worker, inputs, held, outputs, start, body, is_tail=True)
        first, last = worker.share(stop - body, self.grain)
        self.span(worker, inputs, held, outputs, body + first, body + last)

    def span(
        self, worker: Worker, inputs: Sequence[Row], held: Held | None, outputs: Sequence[Row], start: int, stop: int
    ) -> None:
        """Walks a head up to the output's first 64-bit boundary, if the span is long enough; a body; and a tail."""
        body = _next_aligned(outputs[0], start, VECTOR_BYTES)
        if body > start and stop - start > 8 * self.grain:
            self.step(worker, inputs, held, outputs, start, body, is_tail=True)
            start = body
        tail = stop - (stop - start) % self.grain
        if start < tail:
            self.step(worker, inputs, held, outputs, start, tail, is_tail=False)
        if tail < stop:
            self.step(worker, inputs, held, outputs, tail, stop, is_tail=True)

    def step(
        self,
        worker: Worker,
        inputs: Sequence[Row],
        held: Held | None,
        outputs: Sequence[Row],
        start: int,
        stop: int,
        is_tail: bool,
    ) -> None:
        """Loads, computes and stores: a body 64 bits at a time where the addresses allow, a tail by words."""
        count, values = None if is_tail else stop - start, []
        for row in inputs:  # A comprehension would cost a further call.
            values.append(widened(worker.load(row, start, stop, _widest(row, start, count)), self.source))
        if held:
            values.append(widened(held(start, stop), self.source))
        result = self.arithmetic(*values)
        for out in outputs:
            if out is not outputs[0]:
                result = np.logical_not(result)
            worker.store(out, start, narrowed(result, self.target, out.dtype), _widest(out, start, count))


_WALKS: dict[tuple[str, bool], Callable[..., None]] = {
    ("full", False): Walker.plain,
    ("full", True): Walker.plain_rows,
    ("scalar", False): Walker.scalar,
    ("scalar", True): Walker.scalar_rows,
    ("per-row", True): Walker.scalar_rows,
    ("inner", False): Walker.inner,
    ("inner", True): Walker.inner_rows,
    ("outer", False): Walker.outer,
    ("ternary", True): Walker.mixed_rows,
}


@frozen
class Scaler:
    """A scaled codelet, which computes narrow floats in float and rounds them once."""

    walker: Walker
    scale_type: Format

    def __call__(self, worker: Worker, a: Any, b: Any, *scales: Row) -> None:
        if not any(map(len, a if self.walker.form.is_2d else [a])):
            return
        held = [widened(worker.load(row, 0, 1, row.itemsize), self.scale_type) for row in scales]
        walker = replace(self.walker, arithmetic=lambda x, y: self.walker.arithmetic(x, y, *held))
        (walker.plain_rows if walker.form.is_2d else walker.plain)(worker, [a, b], [a])


@frozen
class Filler:
    """A codelet that stores one value everywhere."""

    walker: Walker

    def __call__(self, worker: Worker, value: Row, out: Row | list[Row]) -> None:
        if rows := list(filter(len, out if isinstance(out, list) else [out])):
            held = worker.load(value, 0, 1, value.itemsize)
            for row in rows:
                self.walker.span(worker, [], lambda start, stop: np.repeat(held, stop - start), [row], 0, len(row))


@frozen
class Reducer:
    """A codelet that folds each row into one value."""

    form: VertexForm
    operation: str

    def __call__(self, worker: Worker, partials: Row | list[Row], *rest: Row) -> None:
        *scale, out = rest
        if isinstance(partials, Row):
            grids = [worker.load(partials, 0, len(partials)).reshape(len(out), len(partials) // len(out))]
        else:
            grids = [worker.load(row, 0, len(row))[None] for row in partials]
        results = np.concatenate(
            [self._folded(grid if out.dtype.kind == "f" else grid.astype(out.dtype)) for grid in grids]
        )
        is_log = self.operation == "LOG_ADD"
        for row in scale:
            k = worker.load(row, 0, 1, row.itemsize).astype(results.dtype)
            results = results + k if is_log else results * k
        results = results.astype(out.dtype)
        if self.form.in_place:
            old = worker.load(out, 0, len(out), out.itemsize)
            results = np.logaddexp(old, results) if is_log else old + results
        worker.store(out, 0, results, out.itemsize)

    def _folded(self, rows: Array) -> Array:
        """Returns each row's result. As in PopLibs, halves are summed in float, but multiplied in half."""
        if rows.dtype == np.float16 and self.operation in ("ADD", "SQUARE_ADD", "LOG_ADD"):
            rows = rows.astype(np.float32)
        if self.operation == "SQUARE_ADD":
            rows = rows * rows
        step = REDUCTION_STEPS[self.operation]
        if step.identity is not None:
            return step.reduce(rows, axis=1, dtype=rows.dtype)
        ends = (-np.inf, np.inf) if rows.dtype.kind == "f" else (np.iinfo(rows.dtype).min, np.iinfo(rows.dtype).max)
        return step.reduce(rows, axis=1, initial=ends[self.operation == "MIN"])


def _next_aligned(row: Row, start: int, alignment: int) -> int:
    return start + -(row.address + start * row.itemsize) % alignment // row.itemsize


def _widest(row: Row, start: int, count: int | None) -> int:
    """Returns the widest access that is aligned and fits `count` elements exactly; with no count, a word at most."""
    size = row.itemsize
    multiples = (row.address + start * size) | VECTOR_BYTES | (max(WORD_BYTES, size) if count is None else count * size)
    return multiples & -multiples


def _one_value(worker: Worker, row: Row, index: int) -> Held:
    value = worker.load(row, index, index + 1, row.itemsize)
    return lambda start, stop: value
