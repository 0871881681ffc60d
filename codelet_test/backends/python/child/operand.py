"""One operand of a test in its arena: how it is placed there, and what the call has done to it."""

import math
import mmap
from collections.abc import Iterator

import numpy as np

from codelet_test.backends.python.child.arena import Arena
from codelet_test.backends.python.child.libraries import dtype_named
from codelet_test.backends.python.protocol import Rows, Task
from codelet_test.backends.python.views import origin_of
from codelet_test.model.kernel import Event
from codelet_test.numerics.formats import Array

_MARGIN = 256
_MOST_DAMAGE_SHOWN = 8
_GUARD_CYCLE = bytes(2 + each % 121 for each in range(2 * _MARGIN))


class PlacedOperand:
    """After `place`, its bytes lie in the arena's memory from `start` to `stop`, and `array` is a view of them."""

    def __init__(self, rows: Rows, index: int, task: Task, shared: mmap.mmap, arena: Arena | None) -> None:
        self.rows, self.name, self.dtype = rows, rows.name, dtype_named(rows.type_name)
        self._task, self._shared = task, shared
        # Each input's differ from the outputs', so that a guard which is copied to an output shows.
        shift = 0 if rows.is_output else 37 + 22 * (index % 10)
        self.guard = _GUARD_CYCLE[shift : shift + _MARGIN]
        self.arena = arena or Arena(0)

    def place(self, test: int, at_the_end: bool) -> None:
        """Puts it as near to the guard page after it, or to the one before it, as its alignment lets it go."""
        rows, task, self._test = self.rows, self._task, test
        self._before = data = self._shared[rows.starts[test] : rows.starts[test + 1]]
        shape, offset, zeros = rows.shapes[test], rows.offsets[test], 0
        self.preceded_by = task.preceded_by[test] if rows.can_be_preceded else 0
        if self.preceded_by:
            zeros = self.preceded_by * (rows.steps[test][0] if rows.steps else math.prod(shape[1:])) * rows.size
            shape = (shape[0] + self.preceded_by, *shape[1:])
        reach = offset + zeros + len(data) + task.allowed_overread
        reach += -reach % task.boundary
        if zeros or reach + _MARGIN > self.arena.stop - self.arena.start:
            self.arena = Arena(reach + _MARGIN)
        arena = self.arena
        self.start = start = offset + (arena.stop - reach if at_the_end else arena.start)
        self.stop = stop = start + zeros + len(data)
        self._guards = first, last = self.guard[: start - arena.start], self.guard[: arena.stop - stop]
        memory = arena.memory
        memory[start - len(first) : start] = first
        memory[stop - len(data) : stop] = data
        memory[stop : stop + len(last)] = last
        if rows.steps:
            steps, origin = [step * rows.size for step in rows.steps[test]], origin_of(shape, rows.steps[test])
            self.array: Array = np.ndarray(shape, self.dtype, memory, start + origin * rows.size, steps)
        else:
            self.array = np.ndarray(shape, self.dtype, memory, start + rows.lead * rows.size)

    def leading_view(self, dtype: np.dtype[np.generic]) -> Array:
        """Returns the input in which this output lies, under `--alias`."""
        return np.ndarray(self.array.shape, dtype, self.arena.memory, self.start)

    @property
    def gaps(self) -> Array | None:
        """Returns for each of its items whether a stride steps over it, if one does over any."""
        rows = self.rows
        if not rows.gaps_at or self.preceded_by:
            return None
        first, count = (rows.starts[self._test] - rows.starts[0]) // rows.size, len(self._before) // rows.size
        is_gap = np.frombuffer(self._shared[rows.gaps_at + first : rows.gaps_at + first + count], bool)
        return is_gap if is_gap.any() else None

    @property
    def contents(self) -> bytes:
        return self.arena.memory[self.stop - len(self._before) : self.stop]

    @property
    def is_changed(self) -> bool:
        return self.contents != self._before

    def keep(self, contents: bytes) -> None:
        """Gives the harness an output's values."""
        self._shared[self.rows.starts[self._test] : self.rows.starts[self._test + 1]] = contents

    @property
    def is_intact(self) -> bool:
        memory, (first, last) = self.arena.memory, self._guards
        return (
            memory[self.stop : self.stop + len(last)] == last
            and memory[self.start - len(first) : self.start] == first
            and not self.arena.touched
            and (self.rows.is_output or not self.is_changed)
        )

    def events(self) -> Iterator[Event]:
        """Yields what was done around it, or to it if it is an input."""
        arena, (first, last) = self.arena, self._guards
        touches = sorted(arena.touched.values(), key=lambda touch: abs(touch.at - self.start))
        source = touches[0].source if touches else ""
        written = [
            self._damage("overwrite", at, old, source)
            for at, old in ((self.stop, last), (self.start - len(first), first))
        ]
        for touch in (each for each in touches if each.is_write and not any(written)):
            position = touch.at - self.start
            damage = ((position, 0, arena.memory[touch.at]),)
            written.append(Event("overwrite", "", self.name, 0, position, position + 1, None, damage, 1, source))
        yield from filter(None, written)
        if touches and not any(written):  # To load, change and store the same bytes is one fault.
            position = touches[0].at - self.start
            yield Event("overread", "", self.name, 0, position, position + 1, source=source, by_guard_page=True)
        if not self.rows.is_output:
            yield from filter(None, [self._damage("clobber", self.stop - len(self._before), self._before, "")])
        arena.close_pages()

    def _damage(self, kind: str, at: int, before: bytes, source: str) -> Event | None:
        old, new = (np.frombuffer(each, np.uint8) for each in (before, self.arena.memory[at : at + len(before)]))
        if not len(changed := np.flatnonzero(old != new)):
            return None
        positions, shown = changed + at - self.start, changed[:_MOST_DAMAGE_SHOWN]
        damage = tuple(zip(positions[: len(shown)].tolist(), old[shown].tolist(), new[shown].tolist(), strict=True))
        return Event(
            kind, "", self.name, 0, int(positions[0]), int(positions[-1]) + 1, None, damage, len(changed), source
        )
