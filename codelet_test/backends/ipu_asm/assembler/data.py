"""Directives that emit data."""

import re
from collections.abc import Callable

from codelet_test.backends.ipu_asm.assembler.expressions import Value, float_bits, value_of
from codelet_test.backends.ipu_asm.source import STRING, Malformed
from codelet_test.model.limits import TILE_BYTES

_INTEGER_BYTES = {
    ".byte": 1, ".short": 2, ".hword": 2, ".half": 2, ".2byte": 2, ".word": 4, ".int": 4, ".long": 4, ".4byte": 4,
    ".quad": 8, ".8byte": 8,
}  # fmt: skip
_FLOATS = {".float16": (2, "e"), ".float": (4, "f"), ".single": (4, "f"), ".double": (8, "d")}
_FILLS = (".zero", ".space", ".skip", ".fill")
_STRINGS = (".ascii", ".asciz", ".string")
DATA_DIRECTIVES = (*_INTEGER_BYTES, *_FLOATS, *_FILLS, *_STRINGS)


def data_of(directive: str, words: list[str], parse: Callable[[str], Value]) -> list[tuple[Value, int, int]]:
    """Returns each value with its size in bytes, and how often it is repeated."""
    if directive in _INTEGER_BYTES:
        return [(parse(word), _INTEGER_BYTES[directive], 1) for word in words]
    if directive in _FLOATS:
        size, code = _FLOATS[directive]
        return [(float_bits(_float(word), code), size, 1) for word in words]
    if directive in _STRINGS:
        if not all(re.fullmatch(STRING, word) for word in words):
            raise Malformed("a text needs double quotes")
        ending = b"" if directive == ".ascii" else b"\0"
        texts = [word[1:-1].encode(errors="surrogateescape").decode("unicode_escape", "replace") for word in words]
        return [(byte, 1, 1) for text in texts for byte in text.encode("latin-1", "replace") + ending]
    count, *more = [value_of(parse(word)) for word in words or [""]]
    size, value = [*more, *(1, 0)[len(more) :]][:2] if directive == ".fill" else (1, more[0] if more else 0)
    if not (0 <= count <= TILE_BYTES and 1 <= size <= 8):
        raise Malformed(f"{count:,} items of {size} byte(s) can't be put in a tile")
    return [(value, size, count)]


def _float(word: str) -> float:
    try:
        return float.fromhex(word) if "0x" in word.lower() else float(re.sub(r"(?i)^0[fd]|(?<=[0-9.])[fh]$", "", word))
    except (ValueError, OverflowError):
        raise Malformed(f"{word!r} is no number") from None
