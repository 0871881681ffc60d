"""The fields of a vertex's state, and their bytes in each of Poplar's layouts."""

import struct
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from codelet_test.backends.ipu_asm.program import FIRST_ADDRESS
from codelet_test.ipu.dims import b_lengths_of
from codelet_test.model.case import Case
from codelet_test.model.limits import TILE_BYTES, WORD_BYTES
from codelet_test.model.signature import Operand, Signature
from codelet_test.numerics.formats import Format

# Returns the value of a field of the state in a test.
Number = Callable[[Signature, Case], int | float]


class Unfit(Exception):
    """Its argument says why a vertex can't be given a test."""


class Row(NamedTuple):
    operand: Operand
    number: int
    address: int
    length: int

    @property
    def end(self) -> int:
        return self.address + self.length * self.operand.format.size


class Field(NamedTuple):
    # As the call has it.
    text: str
    # One of `POINTERS` or `NUMBERS`; or "value", for the operand's one element itself.
    kind: str
    operand: str = ""
    number: Number | None = None
    # Of the rows of a deltanelements list, whose offsets count in it. Otherwise they count elements.
    alignment: int = 0


# Puts a table in memory, and returns its address.
Allocate = Callable[[bytes], int]


def _bits(size: int, *parts: tuple[int, int]) -> bytes:
    """Packs each value into its width of bits, lowest first."""
    word = shift = 0
    for value, width in parts:
        if not 0 <= value < 1 << width:
            raise Unfit(f"can't hold {value:,} in {width} bits")
        word, shift = word | value << shift, shift + width
    return word.to_bytes(size, "little")


def _scaled32(address: int) -> bytes:
    return _bits(2, ((address - FIRST_ADDRESS) >> 2, 16))


_ROW_LAYOUTS: dict[str, Callable[[Row], bytes]] = {
    "ptr": lambda row: _bits(4, (row.address, 32)),
    "span": lambda row: _bits(8, (row.address, 32), (row.length, 32)),
    "shortspan": lambda row: _bits(4, (row.address, 20), (row.length, 12)),
    "ptr128": lambda row: _bits(2, (row.address >> 4, 16)),
    "ptr32": lambda row: _scaled32(row.address),
}


def _delta_n_elements(first: Row, rows: Sequence[Row], allocate: Allocate, alignment: int) -> bytes:
    base, unit = first.address, max(first.operand.format.size, alignment)
    width = 22 - unit.bit_length()
    table = b"".join(_bits(4, ((row.address - base) // unit, width), (row.length, 32 - width)) for row in rows)
    return _bits(8, (base, 24), (len(rows) >> 8, 8), (allocate(table), 24), (len(rows) & 255, 8))


def _delta_n(base: int, rows: Sequence[Row], allocate: Allocate) -> bytes:
    table = b"".join(_bits(4, (row.address - base, 18), (row.length, 14)) for row in rows)
    return _bits(4, (base, 20), (len(rows), 12)) + _scaled32(allocate(table))


# The size and the alignment of each field that leads to an operand.
POINTERS = {
    "ptr": (4, 4), "span": (8, 4), "shortspan": (4, 4), "ptr128": (2, 2), "ptr32": (2, 2),
    "ptrs": (4, 4), "spans": (4, 4), "shortspans": (4, 4), "deltanelements": (8, 4), "deltan": (6, 4),
    "worklist": (4, 4),
}  # fmt: skip
# Those that lead to several rows.
TABLES = ("ptrs", "spans", "shortspans", "deltanelements", "deltan")
# The code of each in `struct`. A word is an integer of either sign, or a float.
NUMBERS = {
    "word": "I", "u8": "B", "i8": "b", "u16": "H", "i16": "h", "u32": "I", "i32": "i", "u64": "Q", "i64": "q",
    "f16": "e", "f32": "f", "half": "e", "float": "f",
}  # fmt: skip


def offsets_of(fields: Sequence[Field], formats: Mapping[str, Format]) -> list[int]:
    """Returns the offset of each field, at its natural alignment; and last, the state's size."""
    sizes, offsets, end = {name: fmt.size for name, fmt in formats.items()}, [], 0
    for field in fields:
        natural = struct.calcsize(NUMBERS[field.kind]) if field.number else sizes.get(field.operand, 0)
        size, alignment = POINTERS.get(field.kind, (natural, natural))
        offsets.append(end + -end % alignment)
        end = offsets[-1] + size
    return [*offsets, end]


def encoded(
    field: Field, signature: Signature, case: Case, rows: Mapping[str, Sequence[Row]], allocate: Allocate
) -> bytes:
    try:
        if field.number:
            return _number(field.kind, field.number(signature, case))
        if field.kind == "worklist":
            pairs = zip(b_lengths_of(case), case.rows, strict=True)
            numbers = [len(case.rows) - 1, *(each for b, length in pairs for each in (b, length // b))]
            return _bits(4, (allocate(b"".join(_bits(2, (each, 16)) for each in numbers)), 32))
        first = rows[field.operand][0]
        if field.kind in _ROW_LAYOUTS:
            return _ROW_LAYOUTS[field.kind](first)
        own = _rows_of_matrix(first, case) if signature.is_shaped else rows[field.operand]
        if field.kind == "deltan":
            return _delta_n(first.address, own, allocate)
        if field.kind == "deltanelements":
            return _delta_n_elements(first, own, allocate, field.alignment)
        return _bits(4, (allocate(b"".join(map(_ROW_LAYOUTS[field.kind.removesuffix("s")], own))), 32))
    except Unfit as cause:
        raise Unfit(f"the field {field.text} {cause}") from None
    except ArithmeticError as cause:
        raise Unfit(f"the field {field.text} has no value: {cause}") from None


def _rows_of_matrix(whole: Row, case: Case) -> list[Row]:
    operand = whole.operand
    (count, columns), (row_step, step) = operand.shape(case.dims), operand.steps(case.dims)
    if count > TILE_BYTES // WORD_BYTES:
        raise Unfit("has a table that does not fit the tile's memory")
    length, distance = max((columns - 1) * step + 1, 0), row_step * operand.format.size
    # Empty rows take no memory, and so all lie at one address.
    return [Row(operand, row, whole.address + (row * distance if length else 0), length) for row in range(count)]


def _number(kind: str, value: int | float) -> bytes:
    code = NUMBERS[kind] if kind != "word" else "f" if isinstance(value, float) else "i" if value < 0 else "I"
    try:
        return struct.pack(f"<{code}", value)
    except (struct.error, OverflowError):
        raise Unfit(f"can't hold {value:,}") from None
