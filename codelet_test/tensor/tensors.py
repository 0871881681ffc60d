"""A tensor's shape and type, which tile each element lies on, and how it is broadcast. Its values are held apart."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import groupby, pairwise, zip_longest
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from codelet_test.errors import UsageError
from codelet_test.frozen import frozen
from codelet_test.model.limits import VECTOR_BYTES, WORKERS, ceil_div, round_up
from codelet_test.numerics.formats import Array, Format
from codelet_test.tensor.descriptors import MappingEntry, check_size, shape_text

# By tile, in rising order: its regions, which are runs of positions in the flattened tensor.
Mapping = dict[int, list[range]]

_LEAST_BYTES_ON_A_TILE = 128
_NO_TILE = -1


def linear(size: int, fmt: Format, tiles: int) -> Mapping:
    """Spreads a tensor evenly, in whole vectors, over as many of the tiles as get 128 bytes each."""
    grain = VECTOR_BYTES // fmt.size
    grains = ceil_div(size, grain)
    used = max(min(tiles, size * fmt.size // _LEAST_BYTES_ON_A_TILE), 1)
    edges = [min(grain * (grains * tile // used), size) for tile in range(used + 1)]
    return {tile: [range(edges[tile], edges[tile + 1])] for tile in range(used)}


def mapped(shape: tuple[int, ...], base: Mapping, entries: Sequence[MappingEntry], flag: str) -> Mapping:
    """Returns `base`, with each entry in turn laid over it."""
    size = math.prod(shape)
    pieces = sorted((region.start, tile) for tile, regions in base.items() for region in regions) or [(0, _NO_TILE)]
    for entry in entries:
        region = _region_of(entry, shape, flag)
        first, last = (bisect_right(pieces, at, key=itemgetter(0)) for at in (region.start - 1, region.stop))
        pieces[first:last] = [(region.start, entry.tile), (region.stop, pieces[last - 1][1])]
    starts = [next(run) for _, run in groupby((piece for piece in pieces if piece[0] < size), itemgetter(1))]
    mapping: Mapping = {}
    for (start, tile), (stop, _) in zip(starts, [*starts[1:], (size, _NO_TILE)], strict=True):
        if tile == _NO_TILE:
            raise UsageError(
                f"{flag} leaves the element {shape_text(indices_at(start, shape))} on no tile; start it with 0:{{}}, "
                "or give --tiles to spread the rest",
                flag,
            )
        mapping.setdefault(tile, []).append(range(start, stop))
    return dict(sorted(mapping.items()))


def indices_at(position: int, shape: Sequence[int]) -> list[int]:
    return [int(index) for index in np.unravel_index(position, shape)]


def element_name(shape: tuple[int, ...], position: int) -> str:
    return f"out[{','.join(map(str, indices_at(position, shape)))}]"


def _region_of(entry: MappingEntry, shape: tuple[int, ...], flag: str) -> range:
    outside = f"{flag} {entry} is outside the tensor of shape {shape_text(shape)}"
    if len(entry.indices) > len(shape):
        raise UsageError(f"{outside}: it has {len(entry.indices)} indices for {len(shape)} dimension(s)", flag)
    start = 0
    for axis, index in enumerate(entry.indices):
        if index >= shape[axis]:
            raise UsageError(f"{outside}: the last index of dimension {axis} is {shape[axis] - 1}", flag)
        start += index * math.prod(shape[axis + 1 :])
    return range(start, start + math.prod(shape[len(entry.indices) :]))


def total(regions: Sequence[range]) -> int:
    return sum(map(len, regions))


def piece_count(regions: Sequence[range], period: int) -> int:
    """Returns how many pieces `cut` gives, without making them."""
    return sum(region[-1] // period - region.start // period + 1 for region in regions)


def cut(regions: Sequence[range], period: int) -> list[range]:
    """Cuts the regions at every multiple of `period`."""
    return [
        range(start, stop)
        for region in regions
        for start, stop in pairwise(
            [region.start, *range(round_up(region.start + 1, period), region.stop, period), region.stop]
        )
    ]


def shared(regions: Sequence[range], grain: int) -> list[list[range]]:
    """Returns the share of each worker that gets any: at least two grains, cut at whole grains of a region."""
    share = max(2 * grain, round_up(ceil_div(total(regions), WORKERS), grain))
    parts: list[list[range]] = []
    room = 0
    for region in regions:
        while region:
            if room <= 0:
                parts.append([])
                room = share
            taken = round_up(room, grain)
            parts[-1].append(region[:taken])
            region, room = region[taken:], room - len(parts[-1][-1])
    return parts


@frozen(eq=False)
class Tensor:
    name: str
    shape: tuple[int, ...]
    format: Format
    # Empty for a constant, which every vertex gets a copy of.
    mapping: Mapping

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)


class Axis(NamedTuple):
    """Neighbouring dimensions of the output, along all of which an operand either repeats or does not."""

    length: int
    repeats: bool


def broadcast_shape(tensors: Sequence[Tensor]) -> tuple[int, ...]:
    shapes = " and ".join(f"{tensor.name} {shape_text(tensor.shape)}" for tensor in tensors)
    reversed_shape: list[int] = []
    for lengths in zip_longest(*(tensor.shape[::-1] for tensor in tensors), fillvalue=1):
        others = sorted(set(lengths) - {1})
        if len(others) > 1:
            raise UsageError(
                f"the shapes of {shapes} do not broadcast: counted from the right, dimension {len(reversed_shape)} "
                f"has the lengths {others[0]} and {others[1]}, which must be equal, or one of them 1"
            )
        reversed_shape.append(others[0] if others else 1)
    check_size(reversed_shape, f"the result of broadcasting {shapes}")
    return tuple(reversed(reversed_shape))


@lru_cache(256)
def axes_of(own: tuple[int, ...], shape: tuple[int, ...]) -> list[Axis]:
    """Returns how an operand of its `own` shape fills `shape`, innermost first. They repeat and don't in turn."""
    pairs = [pair for pair in zip_longest(shape[::-1], own[::-1], fillvalue=1) if pair[0] > 1]
    runs = groupby(pairs, lambda pair: pair[1] == 1)
    return [Axis(math.prod(length for length, _ in run), repeats) for repeats, run in runs]


class Feed(NamedTuple):
    """The elements of a tensor that lie in these regions once it is broadcast to `shape`."""

    tensor: Tensor
    shape: tuple[int, ...]
    regions: Sequence[range]

    def pieces(self, values: Array) -> list[Array]:
        axes = axes_of(self.tensor.shape, self.shape)
        if not any(axis.repeats for axis in axes):
            return [values[region.start : region.stop : region.step] for region in self.regions]
        positions = np.concatenate([np.arange(region.start, region.stop, region.step) for region in self.regions])
        sources, outer_stride, own_stride = np.zeros_like(positions), 1, 1
        for length, repeats in axes:
            if not repeats:
                sources += positions // outer_stride % length * own_stride
                own_stride *= length
            outer_stride *= length
        return [values[sources]]


class Gather(NamedTuple):
    """The elements of a tensor at these positions."""

    tensor: Tensor
    positions: Array

    def pieces(self, values: Array) -> list[Array]:
        return [values[self.positions]]
