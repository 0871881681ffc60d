"""A C struct as a format: its fields, each a number or an array of numbers. The bytes between them are padding."""

import math
from typing import NamedTuple

import numpy as np

from codelet_test.frozen import frozen
from codelet_test.numerics.formats import Array, Format, signalling_nan


class Field(NamedTuple):
    # As C spells it after the item, such as `.d` or `.halves[1].qs`.
    path: str
    format: Format
    offset: int = 0
    # Of an array; empty for one number.
    shape: tuple[int, ...] = ()
    # Of a bit-field: the first bit, counted from the byte at `offset`, and how many it has.
    bits: tuple[int, int] | None = None

    @property
    def length(self) -> int:
        return math.prod(self.shape)

    def label(self, index: int) -> str:
        if not self.shape:
            return self.path
        return self.path + "".join(f"[{each}]" for each in np.unravel_index(index, self.shape))

    def values_in(self, items: Array) -> Array:
        """Returns its stored values in one flat array, item after item."""
        fmt = self.format
        if not self.bits and items.itemsize == fmt.size and not self.offset:
            return items.view(fmt.dtype)  # They may be a view of one value, which has no bytes to slice.
        raw = bytes_of(items)
        if not self.bits:
            return raw[:, self.offset : self.offset + self.length * fmt.size].ravel().view(fmt.dtype)
        first, width = self.bits
        bits = np.unpackbits(raw[:, self.offset : self.offset + 9], axis=1, bitorder="little")[:, first : first + width]
        above = np.repeat(bits[:, -1:] * np.uint8(fmt.kind == "signed"), 8 * fmt.size - width, axis=1)
        return np.packbits(np.hstack([bits, above]), axis=1, bitorder="little").ravel().view(fmt.dtype)


@frozen(kw_only=True)
class Struct(Format):
    fields: tuple[Field, ...]
    needed_alignment: int

    @property
    def alignment(self) -> int:
        return self.needed_alignment


def fields_of(fmt: Format) -> tuple[Field, ...]:
    """A number is its own only field."""
    return fmt.fields if isinstance(fmt, Struct) else (Field("", fmt),)


def bytes_of(items: Array) -> Array:
    """Returns a row of bytes for each item."""
    return np.ascontiguousarray(items).view(np.uint8).reshape(len(items), items.itemsize)


def poison_item(fmt: Format, is_output: bool) -> Array:
    """Returns one item that spoils what it is used in. An input's differs from an output's, so that a copy shows."""
    part, pattern = fmt.part, 0xB6 if is_output else 0x6B
    if not (part.has_infinity and part.size > 1):
        return np.full(fmt.size, pattern, np.uint8).view(fmt.dtype)
    return np.full(fmt.size // part.size, signalling_nan(part, pattern), part.bits).view(fmt.dtype)
