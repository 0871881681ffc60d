"""The built-in reduction vertices."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from codelet_test.backends.tile.kernel import TileKernel
from codelet_test.backends.tile.row import Row
from codelet_test.backends.tile.worker import Worker
from codelet_test.ipu.entry import CatalogueEntry
from codelet_test.ipu.forms import REDUCE_FORMS, VertexForm
from codelet_test.ipu.naming import loaded_vertex
from codelet_test.model.source import Loaded
from codelet_test.numerics.formats import FLOAT, FORMATS, HALF, Array
from codelet_test.operations.reductions import REDUCTIONS, SELECTIONS
from codelet_test.poplibs.choice import CatalogueFilter

_STEPS: dict[str, np.ufunc] = {
    "ADD": np.add,
    "MUL": np.multiply,
    "MIN": np.fmin,
    "MAX": np.fmax,
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_OR": np.logical_or,
    "SQUARE_ADD": np.add,
    "LOG_ADD": np.logaddexp,
}


def reduce_candidates(choice: CatalogueFilter) -> Iterator[CatalogueEntry]:
    """Yields entries only for a family or a name, since PopLibs' tools have no reductions."""
    if not (choice.family or choice.names):
        return
    forms = [each for form in REDUCE_FORMS for each in (form, form.updating())]
    operations = [operation for operation in REDUCTIONS.values() if operation.name in _STEPS]
    for form, operation in product(forms, operations):
        for source in map(FORMATS.__getitem__, operation.types.split()):
            for target in (HALF, FLOAT) if source.is_float and operation.name not in SELECTIONS else (source,):
                yield CatalogueEntry(form.name, form, operation, source, target)


def build_reduction(entry: CatalogueEntry) -> Loaded:
    return loaded_vertex(entry, TileKernel(Reducer(entry.form, entry.operation.name), entry), (8, 4), ())


@dataclass(frozen=True)
class Reducer:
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
        step = _STEPS[self.operation]
        if step.identity is not None:
            return step.reduce(rows, axis=1, dtype=rows.dtype)
        ends = (-np.inf, np.inf) if rows.dtype.kind == "f" else (np.iinfo(rows.dtype).min, np.iinfo(rows.dtype).max)
        return step.reduce(rows, axis=1, initial=ends[self.operation == "MIN"])
