"""Learns what each parameter of a function is, by watching how its reach into each array grows with each integer."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import combinations, permutations
from typing import Literal, NamedTuple

import numpy as np

from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import decode, encode
from codelet_test.numerics.structs import bytes_of
from codelet_test.scan.watching import NotUnderstoodError, Sighting, Watcher, ordinary_values

# Sizes are multiples of these, so that no tail is reached: a block is seldom longer than the first.
_UNITS = (32, 256)
_MOST_SIZES = 7

# The value of each integer parameter, by its place.
Point = Mapping[int, int]


class Length(NamedTuple):
    """`ratio` times the sum of some size parameters, and `offset` more. With no size it is fixed."""

    sizes: tuple[int, ...] = ()
    ratio: Fraction = Fraction(1)
    offset: int = 0

    def at(self, point: Point) -> int:
        return int(self.ratio * sum(point[size] for size in self.sizes)) + self.offset


class Extent(NamedTuple):
    """One array: its lengths along each axis, and the parameter that is the step along the first, if one is."""

    role: Literal["in", "out", "inout"]
    lengths: tuple[Length, ...]
    stride: int | None = None


class Understanding(NamedTuple):
    arrays: Mapping[int, Extent]
    # The integers that must be 1, since it dies of other values.
    ones: frozenset[int]
    # Whether each result follows from the inputs at its own place, or in its own block.
    is_local: bool
    # The values of the integers at which it was watched last.
    point: Point

    @property
    def sizes(self) -> list[int]:
        return sorted({size for each in self.arrays.values() for length in each.lengths for size in length.sizes})

    @property
    def strides(self) -> dict[int, int]:
        """Returns by a parameter's place that of the array whose stride it is."""
        return {each.stride: at for at, each in self.arrays.items() if each.stride is not None}

    def without_offsets(self, roles: Sequence[str] = ("in", "out", "inout")) -> "Understanding":
        """Returns it as if an array that reaches a little past a size, or stops short of it, did so by a mistake."""

        def mended(each: Extent) -> Extent:
            lengths = (one._replace(offset=0) if len(one.sizes) == 1 else one for one in each.lengths)
            return each._replace(lengths=tuple(lengths)) if each.role in roles else each

        return self._replace(arrays={at: mended(each) for at, each in self.arrays.items()})


def understand(watcher: Watcher) -> Understanding:
    """It raises `NotUnderstoodError` with the reason that came first."""
    if not watcher.arrays:
        watcher.watch([watcher.values({})])
        return Understanding({}, frozenset(), True, {})
    if len(watcher.integers) > _MOST_SIZES:
        raise NotUnderstoodError(f"it has more than {_MOST_SIZES} integer parameters")
    attempts = [(watcher.integers, _UNITS[0])]
    attempts += [([size], _UNITS[0]) for size in watcher.integers if watcher.integers[1:]]
    attempts += [([size], _UNITS[1]) for size in watcher.integers]
    first_error = None
    for varied, unit in attempts:
        try:
            return _understood(watcher, varied, unit)
        except NotUnderstoodError as error:
            first_error = first_error or error
            if "in time" in str(error):  # Each further try would be waited for too.
                break
    assert first_error
    raise first_error


def _understood(watcher: Watcher, varied: Sequence[int], unit: int) -> Understanding:
    ones = frozenset(watcher.integers).difference(varied)
    points = [dict.fromkeys(ones, 1) | point for point in _points(varied, unit)]
    # At the last point again: on other integers, and with other values in what it may write.
    last = watcher.values(points[-1])
    wide = watcher.values(points[-1], is_wide=True)
    *sightings, on_wide = watcher.watch([*map(watcher.values, points), wide])
    written = [at for at in watcher.arrays if any(each.written[at] for each in sightings)]
    names = [each.name or f"parameter {at + 1}" for at, each in enumerate(watcher.function.parameters)]
    if not (written or watcher.function.result):
        raise NotUnderstoodError("it wrote nothing while it was watched")
    # Reads in assembly go unseen, and so do those of an array that it has no use for.
    unseen = [at for at in watcher.arrays if not any(_reach(each, at) for each in sightings)]
    read_first = _read_before_written(watcher, sightings[-1], written)
    arrays = {}
    for at in (each for each in watcher.arrays if each not in unseen):
        if _reach(on_wide, at) != _reach(sightings[-1], at):
            raise NotUnderstoodError(f"how much it uses of {names[at]} depends on the data")
        reaches = [_reach(each, at) for each in sightings]
        if not (fit := next((each for each in _fits(points, reaches, varied) if _gives(each, points, reaches)), None)):
            raise NotUnderstoodError(f"how much it uses of {names[at]} follows from its integers in no known way")
        is_partly_written = at in written and sightings[-1].written[at] < reaches[-1]
        role = "in" if at not in written else "inout" if at in read_first or is_partly_written else "out"
        arrays[at] = Extent(role, *fit)  # type: ignore[arg-type]
    understanding = Understanding(arrays, ones, False, points[-1])
    if varied and not understanding.sizes and (unseen or any(map(_is_named_as_a_size, (names[at] for at in varied)))):
        only = [at for at in varied if _is_named_as_a_size(names[at])]
        if len(only) != 1 or not unseen:
            raise NotUnderstoodError("no array that it was seen to use grows with any of its integers")
        arrays |= {at: Extent("in", (Length((only[0],)),)) for at in unseen}
    longest = max(
        arrays.values(), key=lambda each: len(each.lengths) + bool(each.lengths and each.lengths[0].sizes), default=None
    )
    for at in (each for each in unseen if each not in arrays):
        if not longest:
            raise NotUnderstoodError(f"it was not seen to use {names[at]}")
        arrays[at] = Extent("in", longest.lengths)
    if len(set(understanding.strides) | set(understanding.sizes)) < sum(
        each.stride is not None for each in arrays.values()
    ) + len(understanding.sizes):
        raise NotUnderstoodError("one integer is the stride of several arrays, or a size too")
    understanding = understanding._replace(arrays=dict(sorted(arrays.items())))
    return understanding._replace(is_local=_is_local(watcher, understanding, last, sightings[-1]))


def _is_named_as_a_size(name: str) -> bool:
    return bool(
        re.fullmatch(r"n|len|length|size|count|num\w*|n_?elem\w*|\w*_(len|size|count)|blocksize|width", name.lower())
    )


def _points(varied: Sequence[int], unit: int) -> Iterator[dict[int, int]]:
    """Yields all at one unit, each alone at two, all at two, and all different, with the later ones larger."""
    yield dict.fromkeys(varied, unit)
    yield from (dict.fromkeys(varied, unit) | {at: 2 * unit} for at in varied)
    if varied[1:]:  # A product and a sum may agree at all of those.
        yield dict.fromkeys(varied, 2 * unit)
    if varied:
        yield {at: unit * (3 if len(varied) == 1 else 1 + place) for place, at in enumerate(varied)}


def _reach(sighting: Sighting, at: int) -> int:
    return max(sighting.read[at], sighting.written[at])


def _read_before_written(watcher: Watcher, sighting: Sighting, written: Sequence[int]) -> set[int]:
    """Returns the outputs on whose values at the start any result depends."""
    others = [
        {**sighting.before, at: ordinary_values(watcher.function.parameters[at].format, watcher.items, 999)}
        for at in written
    ]
    found = set()
    for at, other in zip(written, watcher.watch(others) if written else (), strict=True):
        for place, values in sighting.after.items():
            count = sighting.written.get(place, 1)
            # An item that it steps over keeps its value, whichever that was.
            is_kept = _is_same(values[:count], sighting.before[place][:count]) if place in sighting.before else False
            is_skipped = (
                is_kept & _is_same(other.after[place][:count], other.before[place][:count])
                if place in sighting.before
                else False
            )
            if not (_is_same(values[:count], other.after[place][:count]) | is_skipped).all():
                found.add(at)
        if sighting.read[at] and _is_same(sighting.after[at], sighting.before[at]).all():
            found.add(at)
    return found


def _is_same(first: Array, second: Array) -> Array:
    return np.asarray((bytes_of(first) == bytes_of(second)).all(axis=1))


_Fit = tuple[tuple[Length, ...], int | None]


def _fits(points: Sequence[Point], reaches: Sequence[int], varied: Sequence[int]) -> Iterator[_Fit]:
    """Yields the shapes that might give these reaches, the simplest first."""
    first, reach = points[0], reaches[0]
    yield (() if reach == 1 else (Length(offset=reach),)), None
    slopes = {at: Fraction(reaches[1 + place] - reach, first[at]) for place, at in enumerate(varied)}
    growing = [at for at in varied if slopes[at] > 0]
    for count in (1, 2):
        for sizes in combinations(growing, count):
            length = Length(sizes, slopes[sizes[0]])
            yield (length._replace(offset=reach - length.at(first)),), None
    for count in (2, 3):
        for sizes in combinations(growing, count):
            ratio = Fraction(reach, first[sizes[0]] ** count)
            yield (*(Length((at,)) for at in sizes[:-1]), Length(sizes[-1:], ratio)), None
    # Of a size and a stride that give the same reach, the stride is the later parameter.
    for rows, stride in permutations(growing, 2):
        yield (Length((rows,)),), stride
    for rows, columns, stride in permutations(growing, 3):
        yield (Length((rows,)), Length((columns,))), stride


def _gives(fit: _Fit, points: Sequence[Point], reaches: Sequence[int]) -> bool:
    lengths, stride = fit
    for point, reach in zip(points, reaches, strict=True):
        counts = [length.at(point) for length in lengths]
        row = int(np.prod(counts[1:]))
        if reach != (int(np.prod(counts)) if stride is None else (counts[0] - 1) * point[stride] + row):
            return False
    return True


def _is_local(watcher: Watcher, understanding: Understanding, values: Mapping[int, Array], plain: Sighting) -> bool:
    """Changes the inputs of one block in the middle, and sees whether any result outside it changes."""
    rows = {
        at: each.lengths[0]
        for at, each in understanding.arrays.items()
        if len(each.lengths) == 1 and each.lengths[0].sizes
    }
    outputs = [at for at, each in understanding.arrays.items() if each.role != "in"]
    if (
        watcher.function.result
        or len(understanding.sizes) != 1
        or understanding.strides
        or not set(outputs) <= set(rows)
    ):
        return False
    block = int(np.lcm.reduce([each.ratio.denominator for each in rows.values()]))
    start = (understanding.point[understanding.sizes[0]] // block // 3) * block
    parts = {at: slice(int(start * each.ratio), int((start + block) * each.ratio)) for at, each in rows.items()}

    def changed(factor: int) -> dict[int, Array]:
        copies = {at: each.copy() for at, each in values.items()}
        for at, part in parts.items():
            fmt = watcher.function.parameters[at].format
            other = ordinary_values(fmt, watcher.items, 500 + factor)[part]
            copies[at][part] = encode(fmt, np.abs(decode(fmt, other)) * factor + factor) if fmt.is_float else other
        return copies

    for sighting in watcher.watch([changed(9), changed(-9)]):
        for at in outputs:
            differing = np.flatnonzero(~_is_same(sighting.after[at], plain.after[at]))
            if len(differing) and not parts[at].start <= differing[0] <= differing[-1] < parts[at].stop:
                return False
    return True
