"""Finds races in a test's access log."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import itemgetter

from codelet_test.backends.tile.row import Access
from codelet_test.model.kernel import Event

_by_address = itemgetter(0)


def shared_word(writes: Sequence[Access]) -> Event | None:
    """Returns the first word that two workers wrote."""
    reach, owner = -(2**63), 0
    for low, high, worker, row in sorted(writes, key=_by_address):
        if low < reach and worker != owner:
            first, second = sorted((owner, worker))
            text = f"workers {first} and {second} both wrote the same 32-bit word"
            return Event("race", text, row.name, row.index, low - row.address, min(high, reach) - row.address)
        if high > reach:
            reach, owner = high, worker
    return None


def foreign_load(reads: Sequence[Access], writes: Sequence[Access]) -> Event | None:
    """Returns the first load of bytes that another worker wrote. It is a race only if the value was used.

    No two workers share a word here, or `shared_word` has already reported it.
    """
    merged: list[tuple[int, int, int]] = []
    for low, high, worker, _ in sorted(writes, key=_by_address):
        if merged and low < merged[-1][1]:
            low, high = merged[-1][0], max(high, merged.pop()[1])
        merged.append((low, high, worker))
    ends = [high for _, high, _ in merged]
    for low, high, reader, row in reads:
        for index in range(bisect_right(ends, low), len(merged)):
            start, stop, writer = merged[index]
            if start >= high:
                break
            if writer != reader:
                text = f"worker {reader} used a value that worker {writer} wrote"
                span = (max(low, start) - row.address, min(high, stop) - row.address)
                return Event("race", text, row.name, row.index, *span)
    return None
