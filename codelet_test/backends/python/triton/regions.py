"""The buffers that a kernel may touch, and the events for accesses that miss them."""

import ctypes
from dataclasses import dataclass

import numpy as np

from codelet_test.backends.python.child.operand import PlacedOperand
from codelet_test.model.kernel import Event
from codelet_test.numerics.formats import Array

_MOST_DAMAGE_SHOWN = 8


@dataclass(eq=False)
class Region:
    start: int
    size: int
    # What messages call a buffer that the call has made. It is kept alive, so that its addresses stay its own.
    label: str = ""
    owner: object = None
    operand: PlacedOperand | None = None
    # For each byte, whether a stride steps over it.
    gaps: Array | None = None

    @staticmethod
    def of(operand: PlacedOperand) -> "Region":
        gaps = None if (is_gap := operand.gaps) is None else is_gap.repeat(operand.rows.size)
        return Region(operand.arena.address + operand.start, operand.stop - operand.start, operand=operand, gaps=gaps)

    @property
    def is_input(self) -> bool:
        return bool(self.operand and not self.operand.rows.is_output)

    def holds(self, offsets: Array, width: int) -> Array:
        """Returns for each of these accesses whether all of it is the buffer's."""
        is_inside = (offsets >= 0) & (offsets <= self.size - width)
        if self.gaps is not None:
            is_inside[is_inside] = ~self.gaps[offsets[is_inside]]
        return is_inside

    def differs(self, offsets: Array, values: Array) -> Array:
        """Returns for each of these stores whether it would change what is there."""
        memory = np.ctypeslib.as_array(ctypes.cast(self.start, ctypes.POINTER(ctypes.c_uint8)), (self.size,))
        return (memory[offsets[:, None] + np.arange(values.itemsize)] != values[:, None].view(np.uint8)).any(axis=1)

    def event(
        self, kind: str, offsets: Array, width: int, where: str, source: str, values: Array | None = None
    ) -> Event:
        """Returns the event for accesses that are outside it, or that store these values into an input."""
        is_past = offsets > self.size - width
        chosen = is_past if is_past.any() else offsets < 0 if (offsets < 0).any() else offsets == offsets[0]
        chosen = np.ones_like(is_past) if kind == "clobber" else chosen
        offsets, values = offsets[chosen], None if values is None else values[chosen]
        start, stop = int(offsets.min()), int(offsets.max()) + width
        if not self.operand:
            verb = "read" if kind == "overread" else "wrote"
            reach = f"{-start} byte(s) before the start" if start < 0 else f"{stop - self.size} byte(s) past the end"
            return Event(kind, f"{verb} up to {reach} of {self.label}{where}", source=source)
        damage = () if values is None else self._damage(offsets, values)
        count = 0 if values is None else len(np.unique(offsets)) * width
        return Event(kind, where, self.operand.name, 0, start, stop, None, damage, count, source)

    def event_at(self, kind: str, text: str, offset: int, width: int, source: str) -> Event:
        """Returns an event about one element. `text` follows "the kernel", but for a race, where it stands alone."""
        if self.operand:
            return Event(kind, text, self.operand.name, 0, offset, offset + width, source=source)
        verb = "has" if kind == "race" else "made a"
        return Event(kind, f"{verb} {text}, at byte {offset} of {self.label}", source=source)

    def _damage(self, offsets: Array, values: Array) -> tuple[tuple[int, int, int], ...]:
        assert self.operand
        positions = (offsets[:_MOST_DAMAGE_SHOWN, None] + np.arange(values.itemsize)).ravel().tolist()
        new, guard = values[:_MOST_DAMAGE_SHOWN].tobytes(), self.operand.guard

        def old(at: int) -> int:
            is_inside = 0 <= at < self.size
            return (
                ctypes.string_at(self.start + at, 1)[0]
                if is_inside
                else guard[(at if at < 0 else at - self.size) % len(guard)]
            )

        return tuple((at, old(at), byte) for at, byte in zip(positions[:_MOST_DAMAGE_SHOWN], new, strict=False))
