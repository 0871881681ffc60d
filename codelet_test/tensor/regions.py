"""Cuts a tile's regions, and shares them among its workers."""

from collections.abc import Sequence
from itertools import pairwise

from codelet_test.model.limits import WORKERS, ceil_div, round_up


def total(regions: Sequence[range]) -> int:
    return sum(map(len, regions))


def piece_count(regions: Sequence[range], period: int) -> int:
    """How many `cut` gives, without making them."""
    return sum(region[-1] // period - region.start // period + 1 for region in regions)


def cut(regions: Sequence[range], period: int) -> list[range]:
    """At every multiple of `period`."""
    return [
        range(start, stop)
        for region in regions
        for start, stop in pairwise(
            [region.start, *range(round_up(region.start + 1, period), region.stop, period), region.stop]
        )
    ]


def shared(regions: Sequence[range], grain: int) -> list[list[range]]:
    """For each worker that gets any: at least two grains, cut at whole grains from a region's start."""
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
