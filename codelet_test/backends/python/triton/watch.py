"""Checks each access of a call's launches, before the interpreter makes it.

A race with a read matters only if what was read is used, and an undefined value in a buffer of the call's own only if
it reaches a result. Those are suspects: the call is made once more, with such a read's lanes marked as undefined,
and with undefined values spoilt as they are stored.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from codelet_test.backends.python.child.frames import is_users, quoted
from codelet_test.backends.python.child.operand import PlacedOperand
from codelet_test.backends.python.protocol import Task, Unchecked
from codelet_test.backends.python.triton.marks import REGION
from codelet_test.backends.python.triton.races import Access, AccessKind, Conflict, Races
from codelet_test.backends.python.triton.regions import Region
from codelet_test.model.kernel import Event
from codelet_test.numerics.formats import Array

Program = tuple[int, int, int]

# A persistent kernel would walk through all the zeros that precede a test's data.
_MOST_ACCESSES_ON_ZEROS = 10_000
_MOST_SUSPECTS = 500
# An access, with the arithmetic that leads to it, takes about a tenth of a millisecond.
_MOST_SWEPT_ACCESSES = 20_000
# An atomic that gives the same so many times in a row is waiting for another program.
_MOST_POLLS = 100


class Watch:
    """It lasts for one task. `begin` comes before each call."""

    # The one whose task is running. There is none while a file is imported.
    current: "Watch | None" = None

    def __init__(self, task: Task, beat: Callable[[], None]) -> None:
        self.task, self._beat, self._is_confirming = task, beat, False
        self.begin((), 0)

    def begin(self, operands: Sequence[PlacedOperand], test: int) -> None:
        self.operands, self.preceded_by = operands, self.task.preceded_by[test]
        self._regions = [Region.of(each) for each in operands]
        self._events: dict[tuple[str, object], Event] = {}
        self._causes: list[Callable[[], Event]] = []
        self._count = self._new_count = 0
        self._last_poll: tuple[int, bytes, int] = (0, b"", 0)
        # An undefined value that went into a buffer of the call's own.
        self._stored: Event | None = None
        if not self._is_confirming:
            # By a read's number: the addresses at which it has a race.
            self._racing: dict[int, list[tuple[Array, Event]]] = {}

    def take_events(self) -> list[Event]:
        events, self._events = list(self._events.values()), {}
        self._has_race = any(event.kind == "race" for event in events)
        return events

    @property
    def has_suspects(self) -> bool:
        return bool(self._stored or (self._racing and not self._has_race))

    def confirmed(self, run_again: Callable[[], list[Event]], gives_the_same: Callable[[], bool]) -> list[Event]:
        self._is_confirming = True
        try:
            events = [each for each in run_again() if each.kind == "race"]
        finally:
            self._is_confirming = False
        return [*events, self._stored] if self._stored and not gives_the_same() else events

    def region_at(self, start: int, size: int, label: str, owner: object) -> Region:
        """Returns the region of a tensor's storage, which it makes if that is no operand's."""
        for region in self._regions:
            if region.start <= start <= region.start + region.size and (region.operand or region.start == start):
                return region
        self._regions.append(region := Region(start, size, label, owner))
        return region

    def programs(self, name: str, programs: Sequence[Program]) -> Iterator[Program]:
        """Yields the programs of a launch. Each has the whole timeout."""
        self._name, self._programs = name, programs
        self._races = Races(len(programs)) if len(programs) > 1 and not self.preceded_by else None
        for self._program, program in enumerate(programs):
            self._beat()
            self._reached: set[tuple[tuple[str, int], int]] = set()
            if self._races:
                self._races.start_program()
            yield program

    def access(self, kind: AccessKind, pointers: Any, mask: Array, width: int, values: Array | None = None) -> Array:
        """Returns the mask without the lanes that must not be touched."""
        self._count += 1
        if self.preceded_by and self._count > _MOST_ACCESSES_ON_ZEROS:
            raise Unchecked("each of its programs walks through too much of the operands")
        addresses = pointers.data[mask].view(np.int64)
        self._last = access = Access(self._count, kind, self._program, _place())
        if not addresses.size:
            return mask
        values = None if values is None else values[mask]
        if region := pointers.attr.get(REGION):
            allowed = self._check(access, region, addresses - region.start, width, values)
        else:
            allowed = self._check_each(access, addresses, width, values)
        if allowed is None or allowed.all():
            self._note_progress(access, int(addresses[0]))
            return mask
        mask = mask.copy()
        mask[mask] = allowed
        return mask

    def synchronise(self, address: int, ordering: str) -> None:
        """Follows the access of an atomic. `ordering` is the name of its `sem`."""
        if self._races:
            self._races.synchronise(self._last, address, "ACQUIRE" in ordering, "RELEASE" in ordering)

    def polled(self, addresses: Array, values: Array) -> None:
        """Follows an atomic that gave these values. Only for the last program is an endless wait sure to be a hang."""
        number, earlier, repeats = self._last_poll
        seen = addresses.tobytes() + values.tobytes()
        repeats = repeats + 1 if (number + 1, earlier) == (self._count, seen) else 0
        self._last_poll = self._count, seen, repeats
        if repeats > _MOST_POLLS and self._program < len(self._programs) - 1:
            where = f"program {self._name_of(self._program)} of {self._name}"
            raise Unchecked(f"{where} waits for another, and here no later program runs before it has ended")

    def masked_off(self) -> int:
        """Returns the number of a cause, for the lanes that the last load has left undefined."""
        place = self._last.place
        text = "used a masked-off lane of a load that has no `other`, which a GPU leaves undefined"
        self._causes.append(lambda: Event("uninitialised", text, note=f"  the load is at {quoted(*place)}"))
        return len(self._causes)

    def racing_lanes(self, pointers: Any) -> Array | None:
        """Returns the causes for the lanes of the last load that the first run has found a race for."""
        causes = None
        for addresses, event in self._racing.get(self._count, ()) if self._is_confirming else ():
            self._causes.append(lambda event=event: event)  # type: ignore[misc]
            causes = np.where(np.isin(pointers.data, addresses), len(self._causes), 0 if causes is None else causes)
        return causes

    def use(self, causes: Array, how: str, region: Region | None = None) -> bool:
        """Notes that undefined lanes are used, or stored to a region. Returns whether they are to be spoilt."""
        if not (cause := int(causes.max(initial=0))):
            return False
        event = self._causes[cause - 1]()
        if event.kind != "race":
            event = replace(event, text=f"{event.text}: it {how}{self._where}", source=quoted(*_place()))
        if region and not region.operand:
            self._stored = self._stored or event
            return self._is_confirming
        self._events.setdefault((event.kind, None), event)
        return False

    @property
    def _where(self) -> str:
        return f", in program {self._name_of(self._program)} of {self._name}"

    def _name_of(self, program: int) -> str:
        x, y, z = self._programs[program]
        return str((x, y, z) if self._programs[-1][2] else (x, y) if self._programs[-1][1] else x)

    def _note_progress(self, access: Access, address: int) -> None:
        """A line that reaches new elements is no hang, however slow the interpreter is. There are only so many."""
        if (access.place, address) in self._reached:
            return
        self._reached.add((access.place, address))
        self._beat()
        self._new_count += 1
        if self._new_count > _MOST_SWEPT_ACCESSES and self.task.is_sweep:
            raise Unchecked("its loads and stores are too many for a sweep; --size runs any number")

    def _check_each(self, access: Access, addresses: Array, width: int, values: Array | None) -> Array:
        """For pointers that were loaded or made of integers: each lane is taken to be for the nearest buffer."""
        distances = [
            np.maximum(each.start - addresses, addresses + 1 - each.start - each.size) for each in self._regions
        ]
        nearest, allowed = np.argmin(distances, axis=0), np.ones(len(addresses), bool)
        for index in np.unique(nearest).tolist():
            region, own = self._regions[index], nearest == index
            found = self._check(
                access, region, addresses[own] - region.start, width, None if values is None else values[own]
            )
            allowed[own] = True if found is None else found
        return allowed

    def _check(self, access: Access, region: Region, offsets: Array, width: int, values: Array | None) -> Array | None:
        """Returns which lanes may be touched, or None if all may."""
        allowed, is_read = None, access.kind == "read"
        if region.gaps is not None or int(offsets.view(np.uint64).max()) + width > region.size:
            allowed = region.holds(offsets, width)
            is_excused = (
                (offsets >= 0)
                & (offsets <= region.size + self.task.allowed_overread - width)
                & (offsets > region.size - width)
            )
            if (stray := ~(allowed | is_excused) if is_read else ~allowed).any():
                self._note(
                    "overread" if is_read else "overwrite",
                    access,
                    region,
                    offsets[stray],
                    width,
                    None if values is None else values[stray],
                )
            offsets, values = offsets[allowed], None if values is None else values[allowed]
            if not offsets.size:
                return allowed
        if (np.bitwise_or.reduce(offsets) | region.start) & (width - 1) and len(
            odd := offsets[(offsets + region.start) % width > 0]
        ):
            text = f"{8 * width}-bit access at an address not aligned for it{self._where}"
            self._events.setdefault(
                ("misaligned", region), region.event_at("misaligned", text, int(odd[0]), width, quoted(*access.place))
            )
        if region.is_input and not is_read:
            self._note("clobber", access, region, offsets, width, values)
        if self._races:
            for conflict in self._races.conflicts(access, region, region.size, offsets):
                self._note_conflict(conflict, access, region, offsets, width, values)
        return allowed

    def _note(
        self, kind: str, access: Access, region: Region, offsets: Array, width: int, values: Array | None
    ) -> None:
        if (kind, region) not in self._events:
            self._events[kind, region] = region.event(kind, offsets, width, self._where, quoted(*access.place), values)

    def _note_conflict(
        self, conflict: Conflict, later: Access, region: Region, offsets: Array, width: int, values: Array | None
    ) -> None:
        earlier, lanes, is_strict = conflict.earlier, conflict.lanes, self.task.is_strict
        if later.kind == "wrote" and values is not None and not is_strict:
            lanes = lanes & region.differs(offsets, values)
        if ("race", None) in self._events or not lanes.any():
            return
        first, second = (f"program {self._name_of(each.program)} {each.kind}" for each in (earlier, later))
        text = f"a race in {self._name}: {first} what {second}, and nothing orders the two"
        source = f"{quoted(*earlier.place)}\n  and {quoted(*later.place)}"
        event = region.event_at("race", text, int(offsets[lanes][0]), width, source)
        read = next((each for each in (earlier, later) if each.kind == "read"), None)
        if is_strict or not read:
            self._events["race", None] = event
        elif not self._is_confirming and len(self._racing) < _MOST_SUSPECTS:
            self._racing.setdefault(read.number, []).append(((offsets[lanes] + region.start).view(np.uint64), event))


def _place() -> tuple[str, int]:
    """Returns the innermost line that is the user's."""
    frame: Any = sys._getframe(2)
    while frame.f_back and not is_users(frame.f_globals.get("__name__")):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno
