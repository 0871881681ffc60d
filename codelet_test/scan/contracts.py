"""Learns, by watching a function whose arrays are understood, which sizes and which integers it takes."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode, encode
from codelet_test.scan.understanding import Understanding
from codelet_test.scan.watching import Sighting, Values, Watcher, is_same, ordinary_values

_COUNT_NAME = re.compile(r"shift|bits|shamt", re.IGNORECASE)
ASSERTION = re.compile(r"SIGABRT.*(assert|check)", re.IGNORECASE | re.DOTALL)
_MULTIPLES = (2, 4, 8, 16, 32)
# What is tried for an integer that is no size. A shift by 65 is one by 1 on most processors.
_INTEGERS = (1, 65, 2, 5, 100, 0)
# The greatest value for an integer of unknown meaning, and for a shift of data that are wider than bytes.
_SMALL, _LONGEST_SHIFT = 7, 15


def with_contract(watcher: Watcher, understanding: Understanding) -> Understanding:
    if not understanding.arrays:
        return replace(understanding, domains=dict.fromkeys(_counts_among_single_values(watcher), (0, _SMALL)))
    used = {*understanding.sizes, *understanding.strides, *understanding.ones}
    understanding = replace(understanding, has_guesses=_depends_on_ones(watcher, understanding))
    understanding = _with_integers(watcher, understanding, [at for at in watcher.integers if at not in used])
    if len(understanding.sizes) != 1 or understanding.strides:
        return understanding
    block = _block_of_effects(watcher, understanding)
    return _with_sizes(watcher, replace(understanding, is_local=block == 1), block)


def _counts_among_single_values(watcher: Watcher) -> list[int]:
    parameters = enumerate(watcher.function.parameters)
    return [at for at, each in parameters if at and each.format.is_integer and _COUNT_NAME.search(each.name)]


def _depends_on_ones(watcher: Watcher, understanding: Understanding) -> bool:
    """Returns whether it takes 0 too for an integer that is given as 1, and then does something else."""
    if not understanding.ones:
        return False
    values = understanding.values(watcher, understanding.usual_sizes())
    plain, *others = watcher.try_each([values, *({**values, at: values[at] * 0} for at in understanding.ones)])
    return any(not each.failure and not _gives_the_same(each, plain) for each in others)


def _with_integers(watcher: Watcher, understanding: Understanding, places: Sequence[int]) -> Understanding:
    """An integer of the data's own type takes any value, unless it is a shift. Others take small ones."""
    data = {watcher.format_of(at) for at in watcher.arrays}
    ones, domains = set(understanding.ones), {}
    values = understanding.values(watcher, understanding.usual_sizes(), is_wide=True)
    for at in (each for each in places if watcher.format_of(each).kind != "bool"):
        calls = [{**values, at: np.full_like(values[at], number)} for number in _INTEGERS]
        seen = dict(zip(_INTEGERS, watcher.try_each(calls), strict=True))
        alike = {number for number, each in seen.items() if not each.failure and _gives_the_same(each, seen[1])}
        is_count = bool(_COUNT_NAME.search(watcher.name_of(at))) or (65 in alike and not alike & {2, 5})
        if alike == set(_INTEGERS) and watcher.format_of(at) not in data:
            ones.add(at)
        elif is_count or watcher.format_of(at) not in data:
            is_long = is_count and min(fmt.size for fmt in data) > 1
            domains[at] = (1 if seen[0].failure else 0, _LONGEST_SHIFT if is_long else _SMALL)
        elif seen[0].failure:
            domains[at] = (1, int(min(watcher.format_of(at).highest, 2**31 - 1)))
    return replace(understanding, ones=frozenset(ones), domains=domains)


def _gives_the_same(first: Sighting, second: Sighting) -> bool:
    return all(values.tobytes() == second.after[at].tobytes() for at, values in first.after.items())


def _block_of_effects(watcher: Watcher, understanding: Understanding) -> int:
    """Returns the length of the blocks that no input's effect leaves, or 0. It is 1 for an element-wise function."""
    shapes = {at: each.shape for at, each in understanding.arrays.items()}
    ratios = {at: each.lengths[0].ratio for at, each in shapes.items() if len(each.lengths) == 1 and each.sizes}
    outputs = [at for at, each in understanding.arrays.items() if each.role != "in"]
    if watcher.function.result or not set(outputs) <= set(ratios):
        return 0
    sizes = understanding.usual_sizes()
    size, step = sizes[understanding.sizes[0]], math.lcm(*(ratio.denominator for ratio in ratios.values()))
    values = understanding.values(watcher, sizes)

    def changed(start: int, sign: int) -> Values:
        copies = {at: each.copy() for at, each in values.items()}
        for at, ratio in ratios.items():
            part = slice(int(start * ratio), int((start + step) * ratio))
            copies[at][part] = _unusual_values(watcher.format_of(at), len(values[at]), sign)[part]
        return copies

    # The last element of one block and the first of another: a stencil's effect leaves any block from there.
    changes = [(start, sign) for start in (size // 3 - step, 2 * size // 3) for sign in (1, -1)]
    plain, *others = watcher.try_each([values, *(changed(*each) for each in changes)])
    # For each result that changed: the element that was changed, and the one that the result belongs to.
    effects = [
        (start, int(item) // ratios[at])
        for (start, _), other in zip(changes, others, strict=True)
        for at in outputs
        for item in np.flatnonzero(~is_same(plain.after[at], other.after[at]) & ~(plain.kept(at) & other.kept(at)))
    ]
    for block in (1, *_MULTIPLES):
        if all(cause // (block * step) == effect // (block * step) for cause, effect in effects):
            return block
    return 0


def _unusual_values(fmt: Format, count: int, sign: int) -> Array:
    """Returns values beyond the ordinary ones, which a running maximum or minimum would carry on."""
    if fmt.is_float:
        return encode(fmt, sign * 9 * (1 + np.abs(decode(fmt, ordinary_values(fmt, count, 500)))))
    if fmt.is_integer and fmt.kind != "bool":
        return np.full(count, 120 * sign if fmt.lowest or sign > 0 else 1, fmt.dtype)
    return ordinary_values(fmt, count, 500 + sign)


def _with_sizes(watcher: Watcher, understanding: Understanding, block: int) -> Understanding:
    """Only an assertion can excuse an element-wise function from a size. Others may need a few elements, or blocks."""
    lengths = [length for each in understanding.arrays.values() for length in each.shape.lengths]
    step = math.lcm(*(length.ratio.denominator for length in lengths))

    def tried(counts: Sequence[int]) -> list[Sighting]:
        return watcher.try_each([understanding.values(watcher, {understanding.sizes[0]: each}) for each in counts])

    def fits(size: int, seen: Sighting) -> bool:
        for at, each in understanding.arrays.items():
            count = max(each.shape.reach_at({understanding.sizes[0]: size}), 0)
            if seen.reach(at) > count or (each.role != "in" and each.shape.sizes and seen.written[at] < count):
                return False
        return not seen.failure

    sizes = [0, step, 2 * step, 33 * step]
    seen = dict(zip(sizes, tried(sizes), strict=True))
    least, multiple = int(_is_refused(seen[0])), 1
    if _is_refused(seen[step]) and _is_refused(seen[33 * step]):
        longer = zip(_MULTIPLES, tried([(32 + each) * step for each in _MULTIPLES]), strict=True)
        multiple = next((each * step for each, sighting in longer if not sighting.failure), 1)
    if least or multiple > 1:
        return replace(understanding, least_size=least, size_multiple=multiple, asserts_sizes=True)
    if block == 1:
        return understanding
    if not fits(33 * step, seen[33 * step]):
        multiple = max(block * step, 1)
    least = max((size + 1 for size in sizes[:3] if size % multiple == 0 and not fits(size, seen[size])), default=0)
    return replace(understanding, least_size=least, size_multiple=multiple)


def _is_refused(seen: Sighting) -> bool:
    return bool(seen.failure and ASSERTION.search(str(seen.failure)))
