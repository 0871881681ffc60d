"""Finds the accesses of two programs of one launch that conflict, with nothing to order them.

Programs run one after the other, so each access is compared with earlier programs' only. An atomic that releases, and a
later one at the same address that acquires, order what came before the first against what follows the second.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from codelet_test.numerics.formats import Array

AccessKind = Literal["read", "wrote", "updated atomically"]


class Access(NamedTuple):
    # Counted from 1 through all launches of a call, so that a second run gives it the same.
    number: int
    kind: AccessKind
    program: int
    # Its file and line.
    place: tuple[str, int]


class Conflict(NamedTuple):
    earlier: Access
    # Which of the later access's lanes meet it.
    lanes: Array


@dataclass
class _History:
    """For each byte of a buffer at which an element starts, the number of an access of each kind, or 0."""

    # The first read, since an earlier program is all that matters; and the last write and atomic.
    latest: dict[AccessKind, Array] = field(default_factory=dict)
    # Reads are entered only once something is written, which spares inputs the time.
    waiting: list[tuple[int, Array]] = field(default_factory=list)


class Races:
    def __init__(self, programs: int) -> None:
        self._programs, self._accesses = programs, dict[int, Access]()
        self._histories: dict[object, _History] = {}
        # By address, and for the running program: the last access of each program that is ordered before.
        self._released: dict[int, Array] = {}
        self._known: Array | None = None
        self._first_own = self._last = 0

    def start_program(self) -> None:
        self._known, self._first_own = None, self._last + 1

    def conflicts(self, access: Access, buffer: object, size: int, offsets: Array) -> Iterator[Conflict]:
        """Enters an access to these bytes of a buffer of this size."""
        history = self._histories.setdefault(buffer, _History())
        self._accesses[access.number], self._last = access, access.number
        if access.kind == "read" and not history.latest:
            history.waiting.append((access.number, offsets))
            return
        if history.waiting:
            history.latest["read"] = np.zeros(size, np.int32)
            for number, earlier in reversed(history.waiting):
                history.latest["read"][earlier] = number
            history.waiting = []
        for kind, latest in history.latest.items():
            if kind != access.kind or kind == "wrote":
                yield from self._unordered(latest[offsets])
        if access.kind not in history.latest:
            history.latest[access.kind] = np.zeros(size, np.int32)
        own = history.latest[access.kind]
        own[offsets[own[offsets] == 0] if access.kind == "read" else offsets] = access.number

    def synchronise(self, access: Access, address: int, acquires: bool, releases: bool) -> None:
        if acquires and address in self._released:
            released = self._released[address]
            self._known = released if self._known is None else np.maximum(self._known, released)
        if releases:
            clock = self._released.get(address, np.zeros(self._programs, np.int32))
            self._released[address] = clock = clock.copy() if self._known is None else np.maximum(clock, self._known)
            clock[access.program] = access.number

    def _unordered(self, numbers: Array) -> Iterator[Conflict]:
        if not numbers.any():
            return
        for number in np.unique(numbers[(numbers > 0) & (numbers < self._first_own)]).tolist():
            earlier = self._accesses[number]
            if self._known is None or self._known[earlier.program] < number:
                yield Conflict(earlier, numbers == number)
