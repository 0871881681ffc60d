"""Size descriptors: `N`, `[a,b,c]`, `RxC`, `A..B` and `m=3,k=5..9`."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import product

from codelet_test.errors import UsageError, shortened
from codelet_test.frozen import frozen
from codelet_test.model.case import Size
from codelet_test.model.limits import MAX_ELEMENTS, MAX_ROWS, MAX_STRETCHED


class NamedSizes:
    """It holds every combination of some dimensions' values."""

    def __init__(self, ranges: dict[str, range]) -> None:
        self.ranges = ranges

    def __len__(self) -> int:
        return min(math.prod(map(len, self.ranges.values())), MAX_STRETCHED)

    def __iter__(self) -> Iterator[Size]:
        return (Size(numbers, names=tuple(self.ranges)) for numbers in product(*self.ranges.values()))


@frozen
class Sizes:
    """It holds the sizes given to a flag. Ranges stay ranges, so that counting millions of them costs nothing."""

    parts: tuple[Size | range, ...] = ()
    # Only a kernel with a --signature has these.
    named: tuple[NamedSizes, ...] = ()

    def __len__(self) -> int:
        return sum(len(part) if isinstance(part, range) else 1 for part in self.parts) + sum(map(len, self.named))

    def __iter__(self) -> Iterator[Size]:
        for part in self.parts:
            if isinstance(part, range):
                yield from (Size((length,)) for length in part)
            else:
                yield part
        for part_with_names in self.named:
            yield from part_with_names


_NUMBER = r"\s*([0-9]+)\s*"
_SEPARATORS = r"(?:[,=]|[xX](?![A-Za-z_=]|[0-9]+=)|\.\.)"


def split_descriptors(text: str) -> list[tuple[int, str]]:
    """Returns each descriptor in `text` and where it starts. Spaces may stand inside: `7 x 5` is one, `7 5` two."""
    found: list[tuple[int, str]] = []
    pieces: list[str] = []
    start, in_list = 0, False
    for word in re.finditer(r"\S+", text):
        continues = in_list or re.match(_SEPARATORS, word[0]) or (pieces and pieces[-1][-1] in ",xX.=")
        if pieces and not continues:
            found.append((start, " ".join(pieces)))
            pieces = []
        if not pieces:
            start = word.start()
        pieces.append(word[0])
        in_list = (in_list or "[" in word[0]) and "]" not in word[0]
    return [*found, (start, " ".join(pieces))]


def parse_sizes(descriptors: Iterable[str], is_thorough: bool = False, has_names: bool = False) -> Sizes:
    """Without `has_names`, the only dimension is `n`."""
    parts, named = [], []
    for text in descriptors:
        ranges = _ranges_by_name(text) if "=" in text else {}
        if not ranges:
            parts.append(_parse(text, is_thorough and not has_names))
        elif has_names:
            named.append(NamedSizes(ranges))
        elif list(ranges) == ["n"]:
            parts.append(ranges["n"])
        else:
            raise UsageError(f"the size {shortened(text)!r} names dimensions, which only a --signature gives", text)
    return Sizes(tuple(parts), tuple(named))


def _ranges_by_name(text: str) -> dict[str, range]:
    ranges = {}
    for entry in re.split(r",(?![^(]*\))", "".join(text.split()).strip(",")):
        name, _, value = entry.partition("=")
        if not (name and re.fullmatch(r"[0-9]+(\.\.[0-9]+)?", value)) or name in ranges:
            cause = f"gives {name} twice" if name in ranges else "is malformed"
            raise UsageError(f"the size {shortened(text)!r} {cause}: write it as m=3,k=5..9", text)
        size = _parse(value, False)
        ranges[name] = size if isinstance(size, range) else range(size.length, size.length + 1)
    return ranges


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
