"""Where a test lies in the tile.

After the program come the workers' scratch areas, the state, broadcast operands and tables. The full operands lie in
interleaved memory, in the order of the state.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from codelet_test.backends.ipu_asm.program import ELEMENT_BYTES, END_ADDRESS, INTERLEAVED_ADDRESS
from codelet_test.backends.ipu_asm.state import Field, Row, Unfit, encoded, offsets_of
from codelet_test.model.case import Case
from codelet_test.model.limits import TILE_BYTES, VECTOR_BYTES, WORKERS, round_up
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec

# Below $mworker_base for a stack, and as many above it.
STACK_BYTES = 1024
# Of guard on each side of a row: more than may be read, so that a read which goes too far meets no other row.
MARGIN = 64
_PAIR_BYTES = 2 * ELEMENT_BYTES
# Vertices take operands to be apart from a little over one pair of elements on.
_APART = 2 * _PAIR_BYTES


class Placement(NamedTuple):
    rows: dict[str, list[Row]]
    state: int
    # The state and the tables, each by its address; and where the state holds an operand's value itself.
    contents: dict[int, bytes]
    values: dict[str, int]


class Placer:
    def __init__(
        self, fields: Sequence[Field], program_end: int, distance: int | None, is_separate: bool, most: int
    ) -> None:
        """`distance` is the user's. If it `is_separate`, no two operands may share a memory element.

        `most` is the longest row that the code is known to handle.
        """
        self.fields, self._distance, self._is_separate, self._most = fields, distance, is_separate, most
        first = round_up(program_end, ELEMENT_BYTES)
        self.scratch = range(first, first + 2 * STACK_BYTES * WORKERS)
        self._cached = lru_cache(2048)(self._place)

    def placements(self, spec: Spec, case: Case) -> list[Case]:
        """Returns the test with its operands adjacent, and far apart too if there is room."""
        full = [operand for operand in spec.signature.full if not operand.same_as]
        if self._distance is not None or len(full) == 1:
            return [case._replace(operand_distance=self._distance)]
        longest = max(self._rows(spec, case, operand, 0)[1] for operand in full)
        apart = case._replace(operand_distance=max(_APART, round_up(longest, _PAIR_BYTES)))
        if self._is_separate:
            return [apart]
        adjacent = case._replace(operand_distance=0)
        return [adjacent, apart] if self._is_interleaved(spec, apart) else [adjacent]

    def longest_row(self, spec: Spec, case_for_size: Callable[[int], Case]) -> int:
        """Returns the longest row that the state holds, in interleaved memory."""

        def is_too_long(length: int) -> bool:
            return not self._is_interleaved(spec, self.placements(spec, case_for_size(length))[0])

        # An odd length is cut into other rows or repeats than its neighbours, so it is tried last.
        even = 2 * bisect_left(range(2, self._most + 1, 2), True, key=is_too_long)
        return even + 1 if even < self._most and not is_too_long(even + 1) else even

    def is_meant_for(self, spec: Spec, case: Case) -> bool:
        """Returns whether the state holds a test of a `--signature`, which then lies in interleaved memory."""
        is_countable = max(case.elements, *case.size.numbers) <= self._most
        return is_countable and self._is_interleaved(spec, self.placements(spec, case)[0])

    def place(self, spec: Spec, case: Case) -> Placement:
        """Returns where all of a test lies, or raises `Unfit`."""
        return self._cached(spec, case._replace(data_start=None))

    def _is_interleaved(self, spec: Spec, case: Case) -> bool:
        try:
            rows = self.place(spec, case).rows
        except Unfit:
            return False
        return all(rows[operand.name][0].address >= INTERLEAVED_ADDRESS for operand in spec.signature.full)

    def _place(self, spec: Spec, case: Case) -> Placement:
        names = dict.fromkeys(field.operand for field in self.fields if field.operand)
        ordered = [spec.signature[name] for name in names]
        *offsets, size = offsets_of(self.fields, {operand.name: operand.format for operand in ordered})
        state = self.scratch.stop + MARGIN
        free = round_up(state + size + 2 * MARGIN, VECTOR_BYTES)
        rows: dict[str, list[Row]] = {}
        for operand in ordered:
            if not operand.is_full:
                rows[operand.name], free = self._rows(spec, case, operand, free)
        full = [operand for operand in ordered if operand.is_full and not operand.same_as]
        placed, end = self._full_rows(spec, case, full, INTERLEAVED_ADDRESS)
        start = INTERLEAVED_ADDRESS - round_up(max(end - MARGIN - END_ADDRESS, 0), 4096)
        rows |= placed if start == INTERLEAVED_ADDRESS else self._full_rows(spec, case, full, start)[0]
        if (out := spec.signature.aliased) and out.same_as:
            lead = out.lead * out.format.size
            if lead % self._pointer_unit([out.name]):
                raise Unfit(f"the field of out can't hold an address {lead} bytes into {out.same_as}")
            rows[out.name] = [row._replace(operand=out, address=row.address + lead) for row in rows[out.same_as]]
        contents: dict[int, bytes] = {}

        def allocate(table: bytes) -> int:
            nonlocal free
            address, free = free, round_up(free + len(table) + 2 * MARGIN, VECTOR_BYTES)
            if free > start:
                raise Unfit("has a table that does not fit the tile's memory")
            contents[address] = table
            return address

        if free > start:
            needed = TILE_BYTES + free - start
            raise Unfit(
                f"with its code it needs {needed:,} bytes, past the limit of {TILE_BYTES:,} (624 KiB) in a tile"
            )
        data, values = bytearray(size), {}
        for field, offset in zip(self.fields, offsets, strict=True):
            if field.kind == "value":
                values[field.operand] = state + offset
            else:
                part = encoded(field, spec.signature, case, rows, allocate)
                data[offset : offset + len(part)] = part
        return Placement(rows, state, contents | {state: bytes(data)}, values)

    def _full_rows(
        self, spec: Spec, case: Case, operands: list[Operand], start: int
    ) -> tuple[dict[str, list[Row]], int]:
        rows, free, distance = {}, start, case.operand_distance or 0
        for index, operand in enumerate(operands):
            address = start + index * distance if distance else free
            if address < free:
                raise Unfit(
                    f"--offset-operands {distance} is less than the {free - address + distance} "
                    f"bytes that {operands[index - 1].name} takes with its guards"
                )
            rows[operand.name], free = self._rows(spec, case, operand, address)
        return rows, free

    def _rows(self, spec: Spec, case: Case, operand: Operand, free: int) -> tuple[list[Row], int]:
        """Returns an operand's rows, with the first address for a row after them."""
        out = spec.signature.aliased
        sharers = [operand, out] if out and out.same_as == operand.name else [operand]
        unit = self._pointer_unit([each.name for each in sharers])
        alignment = max(operand.alignment, unit, VECTOR_BYTES)
        offset, rows = case.offset_of(sharers[-1]) & -unit, []
        gap = 2 * MARGIN + spec.contract.allow_overread + sharers[-1].lead * operand.format.size
        for number, length in enumerate(case.rows_of(operand)):
            rows.append(Row(operand, number, round_up(free, alignment) + offset, length))
            free = round_up(rows[-1].end + gap, VECTOR_BYTES)
        return rows, free

    def _pointer_unit(self, names: list[str]) -> int:
        """Returns the bytes that the fields of these operands need their addresses to be a multiple of."""
        own = (field for field in self.fields if field.operand in names)
        return max(16 if field.kind == "ptr128" else field.alignment or 1 for field in own)
