"""Learns what each parameter of a function is, by watching it: an input, an output, a size, a stride or a datum."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np

from codelet_test.frozen import frozen
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import encode
from codelet_test.scan.extents import Length, Point, Reaches, Shape, is_named_as_a_size, points_for
from codelet_test.scan.watching import (
    HangError,
    NotUnderstoodError,
    Sighting,
    Values,
    Watcher,
    is_same,
    ordinary_values,
)

# Sizes are multiples of these, so that no tail is reached: a block is seldom longer than the first.
_UNIT, _LARGE_UNIT = 32, 256
# The items of each buffer: where one integer is varied, and where several are.
_ITEMS, _ITEMS_FOR_MATRICES = 2**13, 2**16
_MOST_INTEGERS = 10
# The items that a buffer has to spare, once the shapes are known.
_SPARE = 80
_BYTE_TABLE = Shape((Length(offset=256),))

# Stands for a size where a function of single values is called on each element of rows.
CALLS = -1

Role = Literal["in", "out", "inout"]


class Extent(NamedTuple):
    role: Role
    shape: Shape
    # Whether it is an output that has items which are never written.
    has_holes: bool = False


@frozen
class Understanding:
    arrays: Mapping[int, Extent]
    # The integers that are always given as 1, since it dies of other values or has no use for them.
    ones: frozenset[int] = frozenset()
    # For a size that counts bytes: how many it counts for each element.
    size_scales: Mapping[int, int] = field(default_factory=dict)
    # Whether it reads before the start of an array, as a predictor reads the pixel on its left.
    reaches_back: bool = False
    # The rest is learnt in contracts.py. Whether each result follows from the inputs at its own place or in its block.
    is_local: bool = False
    # The sizes that it takes.
    least_size: int = 0
    size_multiple: int = 1
    # Whether it refuses other sizes by an assertion. If not, they may be a mistake.
    asserts_sizes: bool = False
    # Whether one of the `ones` has a meaning that is not known, such as the index at which a loop starts.
    has_guesses: bool = False
    # The least and the greatest value of each integer that is neither a size nor of the data's kind, as a shift is.
    domains: Mapping[int, tuple[int, int]] = field(default_factory=dict)

    @property
    def sizes(self) -> list[int]:
        return sorted({size for each in self.arrays.values() for size in each.shape.sizes})

    @property
    def strides(self) -> dict[int, list[int]]:
        """Returns by a parameter's place those of the arrays whose stride it is."""
        strides: dict[int, list[int]] = {}
        for at, each in self.arrays.items():
            if each.shape.stride is not None:
                strides.setdefault(each.shape.stride, []).append(at)
        return strides

    def values(self, watcher: Watcher, sizes: Point, turn: int = 0, is_wide: bool = False) -> dict[int, Array]:
        """Returns ordinary arguments for these sizes, with no gap between rows."""
        point = dict(sizes)
        for stride, places in self.strides.items():
            shapes = [self.arrays[at].shape for at in places]
            point[stride] = max(shape.row_at(sizes) * shape.stride_scale for shape in shapes)
        reach = max((each.shape.reach_at(point) for each in self.arrays.values()), default=sizes.get(CALLS, 0))
        point |= dict.fromkeys(self.ones, 1) | {at: sizes[at] * scale for at, scale in self.size_scales.items()}
        return watcher.values(point, max(reach, 0) + _SPARE, turn, is_wide)

    def usual_sizes(self) -> dict[int, int]:
        """Returns small sizes that leave no tail, and differ from each other."""
        block = math.lcm(*(one.ratio.denominator for each in self.arrays.values() for one in each.shape.lengths))
        if self.sizes[1:]:
            return {at: math.lcm(16, block) * (1 + place % 4) for place, at in enumerate(self.sizes)}
        return dict.fromkeys(self.sizes or [CALLS], 3 * math.lcm(_UNIT, block))

    def as_intended(self) -> "Understanding":
        """Returns it as if to reach a little past a size, stop short of it or skip an item were a mistake."""
        arrays = {at: Extent(each.role, _without_offsets(each.shape)) for at, each in self.arrays.items()}
        if self.asserts_sizes:
            return replace(self, arrays=arrays)
        return replace(self, arrays=arrays, least_size=0, size_multiple=1)

    def as_seen(self) -> "Understanding":
        """Returns it as if all that it was seen to do were meant. What it leaves of an output must then stay."""
        arrays = {at: each._replace(role="inout") if each.has_holes else each for at, each in self.arrays.items()}
        return replace(self, arrays=arrays)

    def without_overruns(self) -> "Understanding":
        """Returns it as if to reach past a size were a mistake, where no stencil or running sum can account for it."""
        offsets = {one.offset for each in self.arrays.values() for one in each.shape.lengths if one.sizes}
        writes_rows = any(each.role != "in" and each.shape.sizes for each in self.arrays.values())
        is_a_mistake = max(offsets, default=0) > 0 if self.is_local else offsets == {1} and writes_rows
        return self.as_intended() if is_a_mistake else self.as_seen()


def _without_offsets(shape: Shape) -> Shape:
    lengths = (each._replace(offset=0) if len(each.sizes) == 1 else each for each in shape.lengths)
    return shape._replace(lengths=tuple(lengths))


def understand(watcher: Watcher) -> Understanding:
    """It tries all integers as sizes, and then each alone. It raises `NotUnderstoodError` with the first reason."""
    if not watcher.arrays:
        watcher.watch([watcher.values({}, _UNIT)])
        return Understanding({}, is_local=True)
    if len(watcher.integers) > _MOST_INTEGERS:
        raise NotUnderstoodError(f"it has more than {_MOST_INTEGERS} integer parameters")
    attempts = [(watcher.integers, _UNIT)]
    if watcher.integers[1:]:
        attempts += [([size], _UNIT) for size in watcher.integers]
    attempts += [([size], _LARGE_UNIT) for size in watcher.integers]
    errors: list[NotUnderstoodError] = []
    for varied, unit in attempts:
        try:
            return _understood(watcher, varied, unit)
        except HangError as error:
            errors.append(error)
            break
        except NotUnderstoodError as error:
            errors.append(error)
    raise errors[0]


def _understood(watcher: Watcher, varied: Sequence[int], unit: int) -> Understanding:
    ones = frozenset(watcher.integers).difference(varied)
    points = [dict.fromkeys(ones, 1) | point for point in points_for(varied, unit)]
    items = _ITEMS_FOR_MATRICES if varied[1:] else _ITEMS
    if varied[4:]:  # Or a stride times a size would leave the buffers.
        points[-1] = {at: unit * (1 + place % 4) for place, at in enumerate(varied)}
    calls = [watcher.values(point, items) for point in points]
    # The first call goes alone, since a function that dies in it would most likely die in all.
    sightings = watcher.watch(calls[:1])
    *others, on_wide = watcher.watch([*calls[1:], watcher.values(points[0], items, 1, is_wide=True)])
    sightings += others
    outputs = _outputs(watcher, [*sightings, on_wide])
    shapes = _shapes(watcher, varied, points, sightings, on_wide)
    shapes, size_scales = _in_elements(shapes)
    understanding = Understanding({at: Extent("in", shapes[at]) for at in watcher.arrays}, ones, size_scales)
    if set(understanding.sizes) & set(understanding.strides):
        raise NotUnderstoodError("one integer is a size of one array, and the stride of another")
    return _with_roles(watcher, understanding, outputs)


def _outputs(watcher: Watcher, sightings: Sequence[Sighting]) -> list[int]:
    """A const array is an input even if it is written, which is then a fault."""
    writable = [at for at in watcher.arrays if not watcher.function.parameters[at].is_const]
    written = [at for at in writable if any(each.written[at] for each in sightings)]
    if written or watcher.function.result:
        return written
    # It may store only where a value is out of the ordinary.
    if read := [at for at in writable if any(each.read[at] for each in sightings)]:
        return read
    raise NotUnderstoodError("it wrote nothing while it was watched")


def _shapes(
    watcher: Watcher, varied: Sequence[int], points: Sequence[Point], sightings: Sequence[Sighting], on_wide: Sighting
) -> dict[int, Shape]:
    names = {at: watcher.name_of(at) for at in varied}
    reaches = {}
    for at in watcher.arrays:
        counts = [each.reach(at) for each in sightings]
        if not any(counts):
            likely = [max(point.values(), default=0) for point in points]
            counts = _reaches_by_effect(watcher, at, sightings, likely)
        if any(counts):
            reaches[at] = Reaches(points, counts, names, watcher.format_of(at).size)
    follows_data = {at for at in reaches if on_wide.reach(at) != sightings[0].reach(at)}
    shapes = {at: shape for at, each in reaches.items() if at not in follows_data and (shape := each.exact_shape())}
    for at in (each for each in reaches if each not in shapes):
        shape = reaches[at].covering_shape(list(shapes.values()))
        if shape and on_wide.reach(at) <= shape.reach_at(points[0]):
            shapes[at] = shape
        elif at in follows_data and _is_indexed_by_bytes(watcher, at, [*sightings, on_wide]):
            shapes[at] = _BYTE_TABLE
        elif at in follows_data:
            raise NotUnderstoodError(f"how much it uses of {watcher.name_of(at)} depends on the data")
        else:
            raise NotUnderstoodError(
                f"how much it uses of {watcher.name_of(at)} follows from its integers in no known way"
            )
    if not shapes:
        raise NotUnderstoodError("it was not seen to use any of its arrays")
    longest = max(shapes.values(), key=lambda shape: (bool(shape.sizes), shape.reach_at(points[0])))
    if not longest.sizes and longest.stride is None and any(map(is_named_as_a_size, names.values())):
        raise NotUnderstoodError("no array that it was seen to use grows with any of its integers")
    # An array that it had no use for may be of use to a variant.
    return {at: shapes.get(at, Shape(longest.lengths)) for at in watcher.arrays}


def _is_indexed_by_bytes(watcher: Watcher, at: int, sightings: Sequence[Sighting]) -> bool:
    has_bytes = any(watcher.format_of(each).name == "uchar" for each in watcher.arrays if each != at)
    return has_bytes and 200 < max(each.reach(at) for each in sightings) <= 256


def _reaches_by_effect(watcher: Watcher, at: int, sightings: Sequence[Sighting], likely: Sequence[int]) -> list[int]:
    """Returns for each call how many items any result depends on. Reads in assembly or in a library go unseen."""
    items = len(sightings[0].before[at])
    others = _telling_values(watcher.format_of(at), items)

    def have_effect(starts: Array) -> Array:
        """Returns for each call whether a result changes with the items from its start on."""
        pairs = [(each, start, other) for each, start in zip(sightings, starts, strict=True) for other in others]
        calls = [{**each.before, at: np.concatenate([each.before[at][:n], other[n:]])} for each, n, other in pairs]
        differ = [_results_differ(each[0], seen, at) for each, seen in zip(pairs, watcher.watch(calls), strict=True)]
        return np.asarray(np.reshape(differ, (len(sightings), -1)).any(axis=1))

    low, high = np.zeros(len(sightings), int), np.full(len(sightings), items)
    if all(likely) and have_effect(np.array(likely) - 1).all() and not have_effect(np.array(likely)).any():
        return list(likely)
    if not have_effect(low).any():
        return low.tolist()
    while (high - low > 1).any():
        middle = (low + high) // 2
        found = have_effect(middle)
        low, high = np.where(found, middle, low), np.where(found, high, middle)
    return high.tolist()


def _telling_values(fmt: Format, items: int) -> list[Array]:
    """A maximum or a minimum shows only values beyond all others."""
    if fmt.is_float:
        return [encode(fmt, np.full(items, value)) for value in (1e4, -1e4)]
    if fmt.is_integer:
        return [np.full(items, value, fmt.dtype) for value in (fmt.highest, fmt.lowest or 1)]
    return [ordinary_values(fmt, items, 999)]


def _results_differ(first: Sighting, second: Sighting, input_place: int) -> bool:
    return any(
        values.tobytes() != second.after[at].tobytes() for at, values in first.after.items() if at != input_place
    )


def _in_elements(shapes: Mapping[int, Shape]) -> tuple[dict[int, Shape], dict[int, int]]:
    """Returns the shapes as if a size that counts bytes counted elements, and what each such size counts for one."""
    lengths = [length for shape in shapes.values() for length in shape.lengths]
    scales = {}
    for size in {size for length in lengths for size in length.sizes}:
        own = [length for length in lengths if size in length.sizes]
        scale = math.gcd(*(length.ratio.denominator for length in own))
        if scale > 1 and all(length.sizes == (size,) for length in own):
            scales[size] = scale

    def scaled(length: Length) -> Length:
        return (
            length._replace(ratio=length.ratio * Fraction(scales.get(length.sizes[0], 1))) if length.sizes else length
        )

    return {at: shape._replace(lengths=tuple(map(scaled, shape.lengths))) for at, shape in shapes.items()}, scales


def _with_roles(watcher: Watcher, understanding: Understanding, outputs: Sequence[int]) -> Understanding:
    """Calls it again with other values in each output. If any result changes, that output is an input too."""
    sizes = understanding.usual_sizes()
    values = understanding.values(watcher, sizes)
    plain, *others = watcher.watch([values, *(_with_other(watcher, values, at) for at in outputs)])
    arrays = dict(understanding.arrays)
    for at, other in zip(outputs, others, strict=True):
        count = math.prod(length.at(sizes) for length in arrays[at].shape.lengths)
        is_skipped = plain.kept(at) & other.kept(at)
        is_updated = not (is_same(plain.after[at], other.after[at]) | is_skipped).all()
        is_read = is_updated or _results_differ(plain, other, at) or bool(plain.read[at] and is_skipped.all())
        has_holes = not is_read and bool(is_skipped[:count].any())
        arrays[at] = Extent("inout" if is_read else "out", arrays[at].shape, has_holes)
    return replace(understanding, arrays=arrays, reaches_back=plain.reaches_back)


def _with_other(watcher: Watcher, values: Values, at: int) -> Values:
    """Each item differs from the one that it replaces, so that none which is written can seem kept in both calls."""
    other = ordinary_values(watcher.format_of(at), len(values[at]), 999, is_wide=True).copy()
    other.view(np.uint8)[:: other.itemsize] ^= is_same(other, values[at])
    return {**values, at: other}
