"""Size descriptors: `N`, `[a,b,c]`, `RxC` and `A..B`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from codelet_test.errors import UsageError, shortened
from codelet_test.model.case import Size
from codelet_test.model.limits import MAX_ELEMENTS, MAX_ROWS, MAX_STRETCHED


@dataclass(frozen=True)
class Sizes:
    """It holds the sizes given to a flag. Ranges stay ranges, so that counting millions of them costs nothing."""

    parts: tuple[Size | range, ...] = ()

    def __len__(self) -> int:
        return sum(len(part) if isinstance(part, range) else 1 for part in self.parts)

    def __iter__(self) -> Iterator[Size]:
        for part in self.parts:
            if isinstance(part, range):
                yield from (Size((length,)) for length in part)
            else:
                yield part


_NUMBER = r"\s*([0-9]+)\s*"
_SEPARATORS = r"(?:[,xX]|\.\.)"


def split_descriptors(text: str) -> list[tuple[int, str]]:
    """Returns each descriptor in `text` and where it starts. Spaces may stand inside: `7 x 5` is one, `7 5` two."""
    found: list[tuple[int, str]] = []
    pieces: list[str] = []
    start, in_list = 0, False
    for word in re.finditer(r"\S+", text):
        continues = in_list or re.match(_SEPARATORS, word[0]) or (pieces and pieces[-1][-1] in ",xX.")
        if pieces and not continues:
            found.append((start, " ".join(pieces)))
            pieces = []
        if not pieces:
            start = word.start()
        pieces.append(word[0])
        in_list = (in_list or "[" in word[0]) and "]" not in word[0]
    return [*found, (start, " ".join(pieces))]


def parse_sizes(descriptors: Iterable[str], is_thorough: bool = False) -> Sizes:
    return Sizes(tuple(_parse(descriptor, is_thorough) for descriptor in descriptors))


def _parse(text: str, is_thorough: bool) -> Size | range:
    def refuse(cause: str) -> UsageError:
        return UsageError(f"the size {shortened(text)!r} {cause}", text)

    def number(digits: str) -> int:
        digits = digits.lstrip("0") or "0"
        if len(digits) > 10 or int(digits) > MAX_ELEMENTS:
            raise refuse(f"is past the limit of 2^28 ({MAX_ELEMENTS:,}) elements in a test")
        return int(digits)

    if match := re.fullmatch(_NUMBER, text):
        if is_thorough and len(match[1]) <= 20:
            if int(match[1]) > MAX_STRETCHED:
                raise refuse(f"is past the limit of 2^33 ({MAX_STRETCHED:,}) elements in a test with --thorough")
            return Size((int(match[1]),))
        return Size((number(match[1]),))
    if match := re.fullmatch(rf"{_NUMBER}\.\.{_NUMBER}", text):
        first, last = number(match[1]), number(match[2])
        if first > last:
            raise refuse(f"runs backwards: write {last}..{first}")
        return range(first, last + 1)
    if match := re.fullmatch(rf"{_NUMBER}[xX]{_NUMBER}", text):
        rows, columns = number(match[1]), number(match[2])
        number(str(rows * columns))
        if not 1 <= rows <= MAX_ROWS:
            raise refuse(f"has {rows:,} rows; the limit is 1 to {MAX_ROWS:,}")
        return Size((rows, columns), is_grid=True)
    if re.fullmatch(rf"\s*\[{_NUMBER}(,{_NUMBER})*\]\s*", text):
        lengths = tuple(number(digits) for digits in re.findall("[0-9]+", text))
        number(str(sum(lengths)))
        return Size(lengths)
    raise refuse("is malformed: write N, [a,b,c], RxC or A..B with whole numbers, such as 35, [3,4], 7x5, 1..9")
