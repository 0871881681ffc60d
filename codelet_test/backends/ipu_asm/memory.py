"""The tile's bytes during one test, and the judging of the accesses that are not plainly allowed."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from codelet_test.backends.ipu_asm.instructions.control import INVALID
from codelet_test.backends.ipu_asm.placement import MARGIN, Placement
from codelet_test.backends.ipu_asm.program import END_ADDRESS, FIRST_ADDRESS, Instruction, Program
from codelet_test.backends.ipu_asm.state import Row
from codelet_test.backends.ipu_asm.worker import GARBAGE, Trap, Worker
from codelet_test.backends.tile.memory import guard, guard_pattern, is_nan_padded, store_events
from codelet_test.model.case import Arrays
from codelet_test.model.kernel import Event
from codelet_test.model.limits import VECTOR_BYTES, WORD_BYTES, round_up
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array

# A pipelined loop loads ahead, by one 64-bit word for each of the six workers.
ALLOWED_OVERREAD = 48
# An access that is further than this from any row is not told as an element of one.
_NEAR = 4096
# Unlike an output's, or a store of what was computed from them could seem to have changed nothing.
_INPUT_GUARD = bytes(byte ^ 0xA5 for byte in range(2, 123))
# For each instruction, so that one which goes wrong at every element is neither slow nor hides the faults of others.
_MOST_EVENTS = 12
_WORDS = 2**20 // VECTOR_BYTES
# By the size of a float: the bits of infinity, and the one that makes a NaN quiet.
_NAN_BITS = {2: (0x7C00, 0x200), 4: (0x7F800000, 0x400000)}


class Memory:
    def __init__(self, program: Program, scratch: range, has_several_workers: bool) -> None:
        self._program, self._scratch, self._has_several_workers = program, scratch, has_several_workers
        self.bytes = bytearray(np.resize(np.array(GARBAGE, "<u4"), END_ADDRESS // WORD_BYTES).tobytes())
        self.bytes[FIRST_ADDRESS : FIRST_ADDRESS + len(program.image)] = program.image
        self._at_start = bytes(self.bytes[FIRST_ADDRESS:])
        # For each 64-bit word: whether any load from it, or any store to it, needs no further look.
        self._loadable, self._storable = bytearray(_WORDS), bytearray(_WORDS)
        view = memoryview(self.bytes)
        self._views = {1: view, 2: view.cast("H"), 4: view.cast("I"), 8: view.cast("Q")}
        # What the instructions' meanings use.
        self.names: dict[str, Any] = {"memory": self, "loadable": self._loadable, "storable": self._storable}
        self.names |= {f"M{size}": view for size, view in self._views.items()}

    def fill(
        self, spec: Spec, placement: Placement, contents: Sequence[bytes], gaps: Arrays, traps: bool, watches_all: bool
    ) -> None:
        """Sets a test up. `contents` has each operand's bytes. If it `watches_all`, the site of every store is kept."""
        memory = self.bytes
        self._views[1][FIRST_ADDRESS:] = self._at_start
        self._loadable[:] = self._storable[:] = bytes(_WORDS)
        self.events: list[Event] = []
        self._counts: Counter[Instruction] = Counter()
        # The instructions that have had their most events, and are judged no further.
        self._silenced: set[Instruction] = set()
        self.store_sites: dict[tuple[int, int], Instruction] = {}
        # By worker: words that its loads see with every bit flipped. See machine.py.
        self.scrambled: Sequence[set[int]] = ()
        self._rows = [row for rows in placement.rows.values() for row in rows]
        if aliased := spec.signature.aliased:
            # Bytes that two operands share count as the output's.
            self._rows = placement.rows[aliased.name] + self._rows
        self._further = max(ALLOWED_OVERREAD, spec.contract.allow_overread)
        self._padding: dict[tuple[int, int], str] = {}
        # For each operand that has gaps: which of its items are gaps, and the addresses of each run of the others.
        self._gaps = {name: is_gap for name, is_gap in gaps.items() if is_gap.any()}
        self._runs = {name: _runs(placement.rows[name][0], is_gap) for name, is_gap in self._gaps.items()}

        state = range(placement.state, placement.state + round_up(len(placement.contents[placement.state]), WORD_BYTES))
        self._writable = [self._scratch, state, *self._program.writable]
        self._shared = bytearray(_WORDS)
        readable = [range(address, address + len(data)) for address, data in placement.contents.items()]
        for area in (*readable, *self._program.readable):
            self._allow_loads(area.start, area.stop, is_shared=False)
        for area in (self._scratch, *self._program.writable):
            self._allow_loads(area.start, area.stop, self._has_several_workers)
        for address in self._program.undefined_data:
            self._loadable[address >> 3] = 0
        for address, data in placement.contents.items():
            memory[address : address + len(data)] = data

        patterns: dict[str, bytes] = {}
        for operand, data in zip(spec.signature.operands, contents, strict=True):
            pattern = patterns[operand.same_as] if operand.same_as else self._guard_pattern(operand, contents, traps)
            patterns[operand.name], taken = pattern, 0
            before = b"" if operand.same_as else guard(pattern, MARGIN)
            after = guard(pattern, MARGIN - ALLOWED_OVERREAD + self._further)
            for row in placement.rows[operand.name]:
                start, end = row.address, row.end
                memory[start - len(before) : end + len(after)] = before + data[taken : taken + end - start] + after
                taken += end - start
                runs = self._runs.get(operand.name, [(start, end)])
                for first, last in runs:
                    self._allow_loads(first, last, operand.is_output and self._has_several_workers)
                    if operand.is_output and not watches_all:
                        _mark(self._storable, round_up(first, VECTOR_BYTES), last)
                # An input's gaps are padding like any other. What an output's hold is checked by whoever put it there.
                for (_, first), (last, _) in pairwise(() if operand.is_output else runs):
                    memory[first:last] = guard(pattern, last - first)
            if value := placement.values.get(operand.name):
                memory[value : value + len(data)] = data

    def load(self, worker: Worker, site: Instruction, address: int, size: int, is_used: bool) -> int:
        if address & size - 1 or not FIRST_ADDRESS <= address < END_ADDRESS:
            self.check(site, "load", address, size)
        value = self._views[size][address // size]
        if not is_used:
            return value
        if not self._shared[address >> 3]:
            if site not in self._silenced:
                self._stray_load(worker, site, address, size)
            return value
        first, last = address >> 2, address + size - 1 >> 2
        worker.loaded[first] = worker.loaded[last] = site
        if self.scrambled:
            foreign = self.scrambled[worker.id]
            low, high = (0xFFFFFFFF if word in foreign else 0 for word in (first, last))
            value ^= (low | high << 32) % 256**size
        return value

    def store(self, worker: Worker, site: Instruction, address: int, size: int, value: int) -> None:
        if address & size - 1 or not FIRST_ADDRESS <= address < END_ADDRESS:
            self.check(site, "store", address, size)
        old, new = self.bytes[address : address + size], value.to_bytes(size, "little")
        self.bytes[address : address + size] = new
        for word in range(address >> 2, address + size >> 2):
            worker.stored.add(word)
            self.store_sites[worker.id, word] = site
        if site in self._silenced or any(address in area and address + size - 1 in area for area in self._writable):
            return
        if not (row := self._nearest(address)):
            return self._report(worker, site, Event("overwrite", f"wrote {self._elsewhere(address, size)}"))
        start, end = self._run_at(row, address)
        own = max(end - address, 0)
        if not (row.operand.is_output and start <= address < end and size - own < 4 and old[own:] == new[own:]):
            arrays = np.frombuffer(old, np.uint8), np.frombuffer(new, np.uint8), self._gaps.get(row.operand.name)
            for event in store_events(row.operand, row.number, row.address, row.end, address, *arrays):
                self._report(worker, site, event)

    def check(self, site: Instruction, access: str, address: int, size: int) -> None:
        """Raises what the tile would."""
        if not FIRST_ADDRESS <= address < END_ADDRESS:
            text = f"made a {access} at {address:#x}, which is outside the tile's memory (TEXCPT_INVALID_ADDR)"
            raise Trap(site, "crash", text)
        if address % size:
            text = f"{8 * size}-bit {access} at an address {address % size} bytes past a multiple of {size}"
            if row := self._nearest(address):
                raise Trap(site, "misaligned", text, _place(row, address, address + size))
            raise Trap(site, "misaligned", f"made a {text}, {address:#x}")

    def conflict(self, site: Instruction, first: int, second: int) -> None:
        places = " and ".join(self._label(address) for address in (first, second))
        text = f"accessed {places} at once, which lie in one memory element (TEXCPT_CONFLICT)"
        if self._nearest(first) is not self._nearest(second):
            text += "; if the vertex is promised separate elements, say so with --separate-operands"
        raise Trap(site, "crash", text)

    def check_nans(self, worker: Worker, site: Instruction) -> None:
        """Judges an instruction that may have a NaN among its sources."""
        if site in self._silenced:
            return
        for size, index in site.float_lanes:
            bits = (worker.halves if size == 2 else worker.words)[index] & ~(1 << 8 * size - 1)
            infinity, quiet = _NAN_BITS[size]
            if infinity < bits < infinity | quiet:
                if name := self._padding.get((size, bits)):
                    text = f"fed the signalling NaNs that pad {name} to {site.statement.text.split()[0]}"
                    return self._report(worker, site, Event("fp-exception", text))
                worker.raise_flag(site, INVALID)

    def read(self, rows: Sequence[Row]) -> bytes:
        return b"".join([self.bytes[row.address : row.end] for row in rows])

    def row_at(self, address: int) -> Row | None:
        """Returns the row of which the word there is a part."""
        row = self._nearest(address)
        return row if row and row.address - WORD_BYTES < address < row.end else None

    def _allow_loads(self, start: int, end: int, is_shared: bool) -> None:
        """Allows loads from these bytes. Those from what workers share are logged."""
        _mark(self._shared if is_shared else self._loadable, start, round_up(end, VECTOR_BYTES) + ALLOWED_OVERREAD)
        if is_shared:
            _mark(self._loadable, start, round_up(end, VECTOR_BYTES), b"\0")

    def _guard_pattern(self, operand: Operand, contents: Sequence[bytes], traps: bool) -> bytes:
        """Returns, for floats, a NaN with a payload that no other operand has, and none of the test's values."""
        size = operand.format.size
        if not is_nan_padded(operand):
            return guard_pattern(operand) if operand.is_output else _INPUT_GUARD
        if not traps or operand.format.name not in ("half", "float"):
            return guard_pattern(operand)
        infinity, _ = _NAN_BITS[size]
        for bits in range(infinity | 0x2B, infinity | 0x6B):
            patterns = [(bits | sign).to_bytes(size, "little") for sign in (0, 1 << 8 * size - 1)]
            if (size, bits) not in self._padding and not any(each in data for each in patterns for data in contents):
                self._padding[size, bits] = operand.name
                return patterns[0]
        return guard_pattern(operand)

    def _stray_load(self, worker: Worker, site: Instruction, address: int, size: int) -> None:
        for at, error in self._program.undefined_data.items():
            if address <= at < address + size:
                raise error
        if any(address in area for area in self._program.readable):
            return
        if not (row := self._nearest(address)):
            self._report(worker, site, Event("overread", f"read {self._elsewhere(address, size)}"))
        elif address < row.address or address + size > self._run_at(row, address)[1] + self._further:
            self._report(worker, site, Event("overread", "", *_place(row, address, address + size)))

    def _run_at(self, row: Row, address: int) -> tuple[int, int]:
        """Returns where the row's last stretch without a gap starts and ends, of those that start by this address."""
        if not (runs := self._runs.get(row.operand.name)):
            return row.address, row.end
        return runs[max(bisect_right(runs, (address, END_ADDRESS)) - 1, 0)]

    def _report(self, worker: Worker, site: Instruction, event: Event) -> None:
        self.events.append(replace(event, worker=worker.id, source=str(site.statement)))
        self._counts[site] += 1
        if self._counts[site] >= _MOST_EVENTS:
            self._silenced.add(site)

    def _nearest(self, address: int) -> Row | None:
        def distance(row: Row) -> int:
            # Code runs past the end of a row far more often than it starts too early.
            return max(4 * (row.address - address), address - row.end, 0)

        row = min(self._rows, key=distance)
        reach = _NEAR if row.operand.is_full else MARGIN + self._further
        return row if distance(row) <= reach else None

    def _label(self, address: int) -> str:
        if not (row := self._nearest(address)):
            return f"{address:#x}"
        return f"{row.operand.name}[{(address - row.address) // row.operand.format.size}] ({address:#x})"

    def _elsewhere(self, address: int, size: int) -> str:
        return f"{size} bytes at {address:#x}, outside its operands, its state and its scratch area"


def _runs(row: Row, is_gap: Array) -> list[tuple[int, int]]:
    edges = (
        row.address + np.flatnonzero(np.diff(is_gap, prepend=True, append=True)) * row.operand.format.size
    ).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _mark(words: bytearray, start: int, end: int, mark: bytes = b"\1") -> None:
    if (count := (end >> 3) - (start >> 3)) > 0:
        words[start >> 3 : end >> 3] = mark * count


def _place(row: Row, low: int, high: int) -> tuple[str, int, int, int]:
    return row.operand.name, row.number, low - row.address, high - row.address
