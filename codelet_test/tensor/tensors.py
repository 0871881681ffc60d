"""A tensor's shape, type and place, and how it is broadcast. Its values are held apart, in a flat array."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby, zip_longest
from typing import NamedTuple

import numpy as np

from codelet_test.errors import UsageError
from codelet_test.numerics.formats import Array, Format
from codelet_test.tensor.descriptors import check_size, shape_text
from codelet_test.tensor.mapping import Mapping


@dataclass(frozen=True, eq=False)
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
