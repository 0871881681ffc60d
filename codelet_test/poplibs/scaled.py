"""The built-in vertices of the scaled family: ScaledAdd and its like, and Fill."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from codelet_test.backends.tile.kernel import TileKernel
from codelet_test.backends.tile.row import Row
from codelet_test.backends.tile.worker import Worker
from codelet_test.ipu.costs import Costs
from codelet_test.ipu.entry import CatalogueEntry
from codelet_test.ipu.forms import SCALED_FORMS, VertexForm
from codelet_test.ipu.naming import loaded_vertex
from codelet_test.model.limits import VECTOR_BYTES, WORD_BYTES
from codelet_test.model.source import Loaded
from codelet_test.numerics.formats import BOOL, FLOAT, FORMATS, HALF, Format
from codelet_test.operations.input_types import InputTypes
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import FILL, SCALED_OPERATIONS
from codelet_test.poplibs.arithmetic import Arithmetic
from codelet_test.poplibs.choice import CatalogueFilter
from codelet_test.poplibs.conversion import widened
from codelet_test.poplibs.kernels import Walker

_ARITHMETIC: dict[str, Arithmetic] = {
    "SCALED_ADD": lambda a, b, s: a + s * b,
    "SCALED_SUBTRACT": lambda a, b, s: a - s * b,
    "AX_PLUS_BY": lambda a, b, s, t: s * a + t * b,
    "AX_MINUS_BY": lambda a, b, s, t: s * a - t * b,
    "X_MINUS_AX_PLUS_BY": lambda a, b, s, t: t * b - s * a + a,
}


def scaled_candidates(choice: CatalogueFilter) -> Iterator[CatalogueEntry]:
    """Yields entries of PopLibs' types, and of any other that is named."""
    for operation in SCALED_OPERATIONS:
        if not (choice.family or choice.names or operation in choice.operations or choice.input_types):
            continue
        sources = dict.fromkeys((*(FORMATS[name] for name in operation.types.split()), *choice.data_types))
        for form in SCALED_FORMS.get(operation.name, ()):
            for source in filter(operation.accepts, sources):
                yield CatalogueEntry(form.name, form, operation, source, source)
            for mix in _mixes(operation, form):
                yield CatalogueEntry(form.name, form, operation, mix[0], mix[0], input_types=mix)


def _mixes(operation: Operation, form: VertexForm) -> list[InputTypes]:
    if operation.name == "SCALED_ADD":
        return [
            (HALF, HALF, FLOAT),
            (HALF, FLOAT, HALF),
            (HALF, FLOAT, FLOAT),
            (FLOAT, HALF, HALF),
            (FLOAT, HALF, FLOAT),
        ]
    if operation.name == "SCALED_SUBTRACT" and not form.is_2d:
        return [(HALF, HALF, FLOAT), (HALF, FLOAT, HALF)]
    return [] if operation.name in ("FILL", "X_MINUS_AX_PLUS_BY") else [(HALF, HALF, FLOAT)]


def build_scaled(entry: CatalogueEntry) -> Loaded:
    _, form, operation, source, *_ = entry
    lanes = Costs(entry).loop.lanes
    if operation is FILL:
        # As for BOOL, nothing is converted on the way, so every bit is kept.
        return loaded_vertex(entry, TileKernel(_Fill(Walker(form, np.copy, BOOL, BOOL, lanes)), entry), (1, 1), ())
    walker = Walker(form, _ARITHMETIC[operation.name], source, source, max(lanes, WORD_BYTES // source.size))
    return loaded_vertex(entry, TileKernel(_Scaled(walker, entry.input_type(2)), entry), (VECTOR_BYTES,) * 2, ())


@dataclass(frozen=True)
class _Scaled:
    """A scaled codelet, which computes narrow floats in float and rounds them once."""

    walker: Walker
    scale_type: Format

    def __call__(self, worker: Worker, a: Any, b: Any, *scales: Row) -> None:
        if not any(map(len, a if self.walker.form.is_2d else [a])):
            return
        held = [widened(worker.load(row, 0, 1, row.itemsize), self.scale_type) for row in scales]
        walker = replace(self.walker, arithmetic=lambda x, y: self.walker.arithmetic(x, y, *held))
        (walker.plain_rows if walker.form.is_2d else walker.plain)(worker, [a, b], [a])


@dataclass(frozen=True)
class _Fill:
    walker: Walker

    def __call__(self, worker: Worker, value: Row, out: Row | list[Row]) -> None:
        if rows := list(filter(len, out if isinstance(out, list) else [out])):
            held = worker.load(value, 0, 1, value.itemsize)
            for row in rows:
                self.walker.span(worker, [], lambda start, stop: np.repeat(held, stop - start), [row], 0, len(row))
