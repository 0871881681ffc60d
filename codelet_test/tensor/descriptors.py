"""Shapes and mappings as they are typed: `{3,4}`, `2:{1}`, `c:0.5`."""

import math
import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from codelet_test.errors import UsageError, shortened
from codelet_test.model.limits import MAX_ELEMENTS, MAX_RANK, MAX_TILES

_NUMBERS = r"\s*[0-9]{1,20}(\s*,\s*[0-9]{1,20})*\s*"
_ENTRY = re.compile(rf"([0-9]{{1,20}})\s*:\s*(?:\{{({_NUMBERS}|\s*)\}}|([0-9]{{1,20}})(?!\S))\s*")
# A run of this many unquoted indices can't be two entries that each had a comma.
_MOST_LOOSE_INDICES = 3


class MappingEntry(NamedTuple):
    """The slice at these leading indices lies on this tile."""

    tile: int
    indices: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.tile}:{shape_text(self.indices)}"


def shape_text(shape: Sequence[int]) -> str:
    return "{" + ",".join(map(str, shape)) + "}"


def parse_shape(words: Sequence[str], flag: str) -> tuple[int, ...]:
    """A shell makes `3 4` of an unquoted `{3,4}`, so that is read as the same shape."""
    text = " ".join(words).strip()
    inside = text[1:-1] if text[:1] + text[-1:] == "{}" else re.sub(r"(?<=\d)\s+(?=\d)", ",", text)
    if not re.fullmatch(rf"{_NUMBERS}|\s*", inside) or not text:
        raise UsageError(f"{flag} {shortened(text)!r} is malformed: write {{3,4}}, or one whole number", flag)
    shape = _numbers(inside)
    check_size(shape, f"{flag} {shortened(text)}")
    if 0 in shape:
        raise UsageError(f"{flag} {shortened(text)} has no elements, so nothing would be tested", flag)
    return shape


def check_size(shape: Sequence[int], what: str) -> None:
    if len(shape) > MAX_RANK:
        raise UsageError(f"{what} is past the limit of {MAX_RANK} dimensions")
    if math.prod(shape) > MAX_ELEMENTS:
        raise UsageError(f"{what} is past the limit of 2^28 ({MAX_ELEMENTS:,}) elements in a test")


def constant_text(words: Sequence[str], flag: str) -> str | None:
    """Returns the VALUE of `c:VALUE`, no text for `c`, and None if the mapping is no constant."""
    text = " ".join(words).strip()
    if not any(re.match(r"(?i)c\b", word) for word in text.split()):
        return None
    if not (match := re.fullmatch(r"(?i)c(?:\s*:\s*(\S+))?", text)):
        raise UsageError(f"{flag} {shortened(text)!r}: a constant is on no tile; write c or c:VALUE alone", flag)
    return match[1] or ""


def parse_entries(words: Sequence[str], rank: int, flag: str) -> list[MappingEntry]:
    """A shell makes `2:0 2:1` of an unquoted `2:{0,1}`, so that is read as the same entry."""
    text, position, matches = " ".join(words).strip(), 0, []
    while position < len(text):
        if not (match := _ENTRY.match(text, position)):
            rest = shortened(text[position:].split()[0])
            raise UsageError(f"{flag} {rest!r} is malformed: write TILE:{{i,j}}, TILE:{{}}, c or c:VALUE", flag)
        if int(match[1]) >= MAX_TILES:
            raise UsageError(f"{flag} {match[0].strip()} is past the limit of {MAX_TILES:,} tiles", flag)
        matches.append(match)
        position = match.end()
    entries = []
    for (tile, is_loose), run in groupby(matches, lambda match: (int(match[1]), match[4] is not None)):
        indices = [_numbers(match[4] or match[2]) for match in run]
        entries += [MappingEntry(tile, each) for each in (_joined(indices, tile, rank, flag) if is_loose else indices)]
    return entries


def _joined(loose: list[tuple[int, ...]], tile: int, rank: int, flag: str) -> list[tuple[int, ...]]:
    indices = tuple(index for (index,) in loose)
    if len(indices) <= _MOST_LOOSE_INDICES:
        return [indices]
    if rank == 2 and len(indices) % 2 == 0:
        return list(zip(indices[::2], indices[1::2], strict=True))
    raise UsageError(f"{flag} lost its braces to the shell, and is ambiguous; quote each entry: '{tile}:{{0,1}}'", flag)


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", text)))
