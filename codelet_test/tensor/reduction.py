"""Lowers a reduction: each tile reduces what it holds to partials, and a second step combines them."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from codelet_test.errors import UsageError
from codelet_test.frozen import frozen
from codelet_test.model.case import Size
from codelet_test.model.limits import MAX_REDUCED, WORD_BYTES, WORKERS, ceil_div, round_up
from codelet_test.numerics.formats import FLOAT, HALF, Array, Format
from codelet_test.operations.operation import Operation
from codelet_test.operations.reductions import REDUCTIONS, SELECTIONS, check_reduction_types
from codelet_test.tensor.descriptors import shape_text
from codelet_test.tensor.program import Launch, Step, TensorProgram, vertex_named
from codelet_test.tensor.tensors import Gather, Mapping, Tensor, linear

# A worker with fewer elements than this would spend longer on starting than on them.
_LEAST_SHARE = 32
_MOST_RAGGED_ROWS = 32
_FLOATS = ("half", "float", "double")


class Work(NamedTuple):
    """What one vertex reduces: positions in its source, row after row; each row's length; the output it is part of."""

    tile: int
    positions: Array
    lengths: Array
    outputs: Array


def check_reducible(operation: Operation, source: Tensor, target: Format) -> None:
    check_reduction_types(operation, source.format, target)
    for fmt in (source.format, target):
        if fmt.is_float and fmt.name not in _FLOATS:
            raise UsageError(f"no built-in vertex reduces {fmt.name}; use {', '.join(_FLOATS)}", "--data-type")
    if source.size > MAX_REDUCED:
        raise UsageError(
            f"the shape {shape_text(source.shape)} is past the limit of 2^25 ({MAX_REDUCED:,}) elements in a reduction"
        )


def lower_reduction(
    operation: Operation, source: Tensor, dims: Sequence[int], target: Format, tiles: int
) -> TensorProgram:
    shape = tuple(length for axis, length in enumerate(source.shape) if axis not in dims)
    size = math.prod(shape)
    program = TensorProgram(
        [source], vertex_named("ContinuousReduce", operation, source.format, target), dims=tuple(dims)
    )
    works = []
    for tile, regions in source.mapping.items():
        positions = np.concatenate([np.arange(region.start, region.stop) for region in regions])
        works += _shared(_in_rows(tile, positions, outputs_of(positions, source.shape, dims)), target, may_cut=True)
    owners = np.concatenate([work.outputs for work in works])
    if len(owners) == size:
        program.steps.append(_Stage(operation, source, works).step("out", shape, target))
        return program

    is_widened = source.format == HALF and operation.name not in SELECTIONS
    starts = np.cumsum([0, *(len(work.lengths) for work in works)])
    works = [work._replace(outputs=np.arange(*ends)) for work, ends in zip(works, pairwise(starts), strict=True)]
    widest = max(FLOAT if is_widened else source.format, target, key=lambda fmt: fmt.size)
    first = _Stage(operation, source, works).step("partials", (len(owners),), widest)
    everything = _in_rows(0, np.arange(len(owners)), owners)
    mapping = linear(size, target, tiles)
    parts = _split(everything, [region.start for (region,) in mapping.values()])
    works = [
        work for tile, part in zip(mapping, parts, strict=True) for work in _shared(part._replace(tile=tile), target)
    ]
    # The partials are squared already.
    combining = REDUCTIONS["ADD"] if operation.name == "SQUARE_ADD" else operation
    program.steps += [first, _Stage(combining, first.output, works).step("out", shape, target)]
    return program


def outputs_of(positions: Array, shape: Sequence[int], dims: Sequence[int]) -> Array:
    """Returns the element of the result that each position of the source is part of."""
    outputs = np.zeros_like(positions)
    for axis, length in enumerate(shape):
        if axis not in dims:
            outputs = outputs * length + positions // math.prod(shape[axis + 1 :]) % length
    return outputs


def _in_rows(tile: int, positions: Array, outputs: Array) -> Work:
    distinct, lengths = np.unique(outputs, return_counts=True)
    return Work(tile, positions[np.argsort(outputs, kind="stable")], lengths, distinct)


def _split(work: Work, first_rows: Sequence[int]) -> list[Work]:
    starts = np.concatenate([[0], np.cumsum(work.lengths)])
    return [
        Work(work.tile, work.positions[starts[low] : starts[high]], work.lengths[low:high], work.outputs[low:high])
        for low, high in pairwise([*first_rows, len(work.lengths)])
    ]


def _shared(work: Work, target: Format, may_cut: bool = False) -> list[Work]:
    """Shares work among a tile's workers, by whole words of results. `may_cut` lets several share a row."""
    workers, rows = min(ceil_div(len(work.positions), _LEAST_SHARE), WORKERS), len(work.lengths)
    if may_cut and (cuts := workers // rows) > 1:
        lengths = np.diff(work.lengths[:, None] * np.arange(cuts + 1) // cuts).reshape(-1)
        work = work._replace(lengths=lengths[lengths > 0], outputs=np.repeat(work.outputs, cuts)[lengths > 0])
        return _split(work, range(len(work.lengths)))
    share = round_up(ceil_div(rows, workers), ceil_div(WORD_BYTES, target.size))
    return [alike for part in _split(work, range(0, rows, share)) for alike in _by_length(part)]


def _by_length(work: Work) -> list[Work]:
    """Many rows go to the continuous vertex, which takes rows of one length only."""
    is_few = len(work.lengths) <= _MOST_RAGGED_ROWS
    return [work] if is_few else _split(work, np.flatnonzero(np.diff(work.lengths, prepend=0)).tolist())


@frozen
class _Stage:
    operation: Operation
    source: Tensor
    works: Sequence[Work]

    def step(self, name: str, shape: tuple[int, ...], fmt: Format) -> Step:
        """Its result lies where it is computed."""
        launches = [self._launch(work, fmt) for work in self.works]
        mapping: Mapping = {
            tile: [region for launch in each for region in launch.regions]
            for tile, each in groupby(launches, lambda launch: launch.tile)
        }
        return Step(f"reduce {self.operation.name}", [self.source], Tensor(name, shape, fmt, mapping), launches)

    def _launch(self, work: Work, fmt: Format) -> Launch:
        lengths = work.lengths.tolist()
        is_even = len(set(lengths)) == 1
        vertex = vertex_named("ContinuousReduce" if is_even else "Reduce", self.operation, self.source.format, fmt)
        size = Size((len(lengths), lengths[0]), is_grid=True) if is_even else Size(tuple(lengths))
        feeds = [Gather(self.source, work.positions)]
        return Launch(work.tile, vertex, vertex.sizing.case(size), feeds, list(_runs(work.outputs)))


def _runs(positions: Array) -> Iterator[range]:
    for run in np.split(positions, np.flatnonzero(np.diff(positions) != 1) + 1):
        yield range(run[0], run[-1] + 1)
