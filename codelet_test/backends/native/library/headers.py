"""The headers that a file includes, and those that it takes for granted, since its library's build has them first."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from codelet_test.backends.common.build_inputs import values_of
from codelet_test.backends.native.compiler_errors import header_defining, unknown_names
from codelet_test.model.source import Source

# By the names that they define.
_SYSTEM_HEADERS = {
    r"u?int(\d+|ptr|max)_t|U?INT\d+_(MAX|MIN|C)": "stdint.h",
    r"bool|true|false": "stdbool.h",
    r"size_t|ptrdiff_t|NULL": "stddef.h",
    r"(FLT|DBL)_[A-Z_]+": "float.h",
    r"([SU]?CHAR|U?SHRT|U?INT|U?L?LONG)_(MAX|MIN|BIT)": "limits.h",
    r"assert": "assert.h",
    r"__m(\d+|mask\d+)\w*|_mm\d*_\w+|_MM_\w+": "immintrin.h",
    r"(float|u?int|poly)\d+x\d+(x\d)?_t": "arm_neon.h",
}
_MOST_INCLUDED, _MOST_NAMES_SOUGHT = 200, 5


def included_texts(source: Source) -> Iterator[str]:
    """Yields the text of each of the library's own headers that the file may include, under whatever condition."""
    for path in _included(source)[1:]:
        yield _text(path)


def taken_for_granted(source: Source, printed: str, has_failed: bool) -> list[str]:
    """Returns headers for the names that the compiler did not know. The next compilation shows whether they serve."""
    # One that the file includes may be under a condition. To include it twice could spoil what compiles, though.
    included = _included(source)[: 1 if has_failed else None]
    system, own, sought = [], [], 0
    for name in dict.fromkeys(unknown_names(printed)):
        header = next((each for names, each in _SYSTEM_HEADERS.items() if re.fullmatch(names, name)), None)
        # A library may name its own functions as intrinsics are named.
        if (not header or name.startswith("_mm")) and (sought := sought + 1) <= _MOST_NAMES_SOUGHT:
            found = header_defining(name, [*_folders(source), os.path.dirname(source.files[0])])
            if found and os.path.realpath(found) not in included:
                own.append(str(found))
        if header:
            system.append(header)
    return [each for each in dict.fromkeys((*system, *own)) if each not in source.includes]


def _folders(source: Source) -> list[str]:
    return [folder for flag in ("-I", "-iquote") for folder in values_of(flag, source.cflags)]


def _included(source: Source) -> list[str]:
    """Returns the real paths of the file, and then of those headers."""
    paths, folders = [os.path.realpath(source.files[0])], _folders(source)
    for path in paths:
        for name in dict.fromkeys(re.findall(r'(?m)^[ \t]*#[ \t]*include[ \t]*["<](.+?)[">]', _text(path))):
            places = (os.path.join(folder, name) for folder in (os.path.dirname(path), *folders))
            found = next((os.path.realpath(place) for place in places if os.path.isfile(place)), None)
            if found and found not in paths and len(paths) < _MOST_INCLUDED:
                paths.append(found)
    return paths


def _text(path: str) -> str:
    try:
        return _text_at(path, os.stat(path).st_mtime_ns)
    except OSError:
        return ""


@lru_cache(256)
def _text_at(path: str, changed: int) -> str:
    return Path(path).read_text(encoding="utf-8-sig", errors="replace")
