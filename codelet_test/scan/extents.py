"""Finds the shape of an array from how far a function reaches into it, for several values of its integers."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import combinations, permutations, product
from typing import NamedTuple

from codelet_test.frozen import frozen

# The value of each integer parameter, by its place.
Point = Mapping[int, int]

_SIZE_NAME = re.compile(r"[nmkwh]|len|length|size|count|num\w*|n_?elem\w*|\w*(len|size|count)|width|height|rows|cols")
_STRIDE_NAME = re.compile(r"\w*(stride|pitch|step|linesize)\w*|ld_?[a-z]?|inc_?[a-z]?")
# The numbers of rows that a block of fixed size may have, where no name says that it has a stride.
_BLOCK_ROWS = (4, 8, 16, 32, 64)
# By how much the rows or columns of a matrix may differ from a size, as a filter's do.
_MARGINS = (0, -1, 1, -2, 2, -4, 4)


class Length(NamedTuple):
    """`ratio` times the sum of some size parameters, and `offset` more. With no size it is fixed."""

    sizes: tuple[int, ...] = ()
    ratio: Fraction = Fraction(1)
    offset: int = 0

    def at(self, point: Point) -> int:
        return int(self.ratio * sum(point[size] for size in self.sizes)) + self.offset


class Shape(NamedTuple):
    """An array's lengths along each axis, and the parameter that is the step along the first, if one is."""

    lengths: tuple[Length, ...] = ()
    stride: int | None = None
    # What the stride counts for each item: 1, or the item's bytes.
    stride_scale: int = 1

    @property
    def sizes(self) -> set[int]:
        return {size for length in self.lengths for size in length.sizes}

    def row_at(self, point: Point) -> int:
        return math.prod(length.at(point) for length in self.lengths[1:])

    def reach_at(self, point: Point) -> int:
        rows = self.lengths[0].at(point) if self.lengths else 1
        if self.stride is None:
            return rows * self.row_at(point)
        return (rows - 1) * point[self.stride] // self.stride_scale + self.row_at(point)


def is_named_as_a_size(name: str) -> bool:
    return bool(_SIZE_NAME.fullmatch(name.lower())) and not is_named_as_a_stride(name)


def is_named_as_a_stride(name: str) -> bool:
    return bool(_STRIDE_NAME.fullmatch(name.lower()))


def points_for(varied: Sequence[int], unit: int) -> Iterator[dict[int, int]]:
    """Yields all at one unit, each alone at two, all at two, and all different, with the later ones larger."""
    yield dict.fromkeys(varied, unit)
    yield from (dict.fromkeys(varied, unit) | {at: 2 * unit} for at in varied)
    if varied[1:]:  # A product and a sum may agree at all of those.
        yield dict.fromkeys(varied, 2 * unit)
        yield {at: unit * (1 + place) for place, at in enumerate(varied)}
    elif varied:
        yield {varied[0]: 3 * unit}


@frozen
class Reaches:
    """How many items of one array a function reached at each point. The points are those of `points_for`."""

    points: Sequence[Point]
    counts: Sequence[int]
    # The names of the integers that were varied, by their places.
    names: Mapping[int, str]
    item_bytes: int

    def exact_shape(self) -> Shape | None:
        """Returns the simplest shape that has these very reaches."""
        for shape in self._candidates():
            if all(shape.reach_at(point) == count for point, count in zip(self.points, self.counts, strict=True)):
                return _in_whole_groups(shape)
        return None

    def covering_shape(self, others: Sequence[Shape]) -> Shape | None:
        """Returns a shape that it nearly fills, as it does if it skips an image's border or reads under a mask."""
        rows = [Shape((Length((at,)),)) for at in self.names]
        matrices = [Shape((Length((m,)), Length((n,)))) for m, n in combinations(self.names, 2)]
        for shape in (*others, *rows, *matrices):
            pairs = zip(map(shape.reach_at, self.points), self.counts, strict=True)
            if shape.sizes and all(0.6 * whole <= count <= whole for whole, count in pairs):
                return shape
        return None

    @property
    def _slopes(self) -> dict[int, Fraction]:
        """Returns by how much the reach grows with each integer that makes it grow."""
        slopes = {
            at: Fraction(self.counts[1 + place] - self.counts[0], self.points[0][at])
            for place, at in enumerate(self.names)
        }
        return {at: slope for at, slope in slopes.items() if slope > 0}

    def _candidates(self) -> Iterator[Shape]:
        yield Shape() if self.counts[0] == 1 else Shape((Length(offset=self.counts[0]),))
        strided = list(self._strided())
        # The reach into a block of 8 by 8, 7 * stride + 8, would pass for a length too.
        yield from filter(self._is_a_block, strided)
        yield from self._rows()
        yield from self._dense()
        yield from (shape for shape in strided if shape.lengths[0].sizes)

    def _rows(self) -> Iterator[Shape]:
        slopes = self._slopes
        for sizes in (*combinations(slopes, 1), *combinations(slopes, 2)):
            length = Length(sizes, slopes[sizes[0]])
            yield Shape((length._replace(offset=self.counts[0] - length.at(self.points[0])),))

    def _dense(self) -> Iterator[Shape]:
        growing, first = list(self._slopes), self.points[0]
        for *outer, inner in (*combinations(growing, 2), *combinations(growing, 3)):
            ratio = Fraction(self.counts[0], math.prod(first[at] for at in (*outer, inner)))
            yield Shape((*(Length((at,)) for at in outer), Length((inner,), ratio)))
        for (m, n), (rows, columns) in product(combinations(growing, 2), product(_MARGINS, repeat=2)):
            yield Shape((Length((m,), offset=rows), Length((n,), offset=columns)))

    def _strided(self) -> Iterator[Shape]:
        """The reach is (rows - 1) * stride + columns. Of two integers that can swap, the later is the stride."""
        slopes, first = self._slopes, self.points[0]
        strides = sorted(slopes, key=lambda at: (not is_named_as_a_stride(self.names[at]), -at))
        for stride, scale in product(strides, dict.fromkeys((1, self.item_bytes))):
            rows = slopes[stride] * scale + 1
            columns = self.counts[0] - slopes[stride] * first[stride]
            if rows.denominator > 1 or columns < 1:
                continue
            others = [at for at in slopes if at != stride]
            for down, across in permutations([*others, None, None], 2):
                down_ratio = slopes[down] * scale / first[stride] if down is not None else Fraction(0)
                lengths = [self._length(down, down_ratio, int(rows))]
                if across is not None or columns > 1:
                    across_ratio = slopes[across] if across is not None else Fraction(0)
                    lengths.append(self._length(across, across_ratio, int(columns)))
                yield Shape(tuple(lengths), stride, scale)

    def _length(self, size: int | None, ratio: Fraction, at_first_point: int) -> Length:
        if size is None:
            return Length(offset=at_first_point)
        return Length((size,), ratio, at_first_point - int(ratio * self.points[0][size]))

    def _is_a_block(self, shape: Shape) -> bool:
        rows, name = shape.lengths[0], self.names[shape.stride or 0]
        if rows.sizes:
            return False
        has_usual_rows = rows.offset in _BLOCK_ROWS and shape.row_at(self.points[0]) >= rows.offset / 2
        return is_named_as_a_stride(name) or (has_usual_rows and not is_named_as_a_size(name))


def _in_whole_groups(shape: Shape) -> Shape:
    """A function that takes the first of each pair reaches 2 * n - 1, but its array holds n pairs."""
    lengths = (
        each._replace(offset=0) if each.sizes and -each.ratio < each.offset < 0 else each for each in shape.lengths
    )
    return shape._replace(lengths=tuple(lengths))
