"""Remembers the latest results that hold arrays, up to a number of bytes."""

from collections.abc import Callable
from typing import Generic, TypeVar

from codelet_test.model.case import Arrays

Kept = TypeVar("Kept")
_MOST_BYTES = 2**24


class RecentArrays(Generic[Kept]):
    def __init__(self, arrays_of: Callable[[Kept], Arrays]) -> None:
        self._arrays_of, self._bytes = arrays_of, 0
        # Each with its bytes, the longest unused first.
        self._kept: dict[object, tuple[Kept, int]] = {}

    def get(self, key: object, make: Callable[[], Kept]) -> Kept:
        if not (entry := self._kept.pop(key, None)):
            made = make()
            entry = made, sum(values.nbytes for values in self._arrays_of(made).values())
            self._bytes += entry[1]
        self._kept[key] = entry
        while self._bytes > _MOST_BYTES:
            self._bytes -= self._kept.pop(next(iter(self._kept)))[1]
        return entry[0]
