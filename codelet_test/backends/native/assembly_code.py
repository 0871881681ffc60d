"""Finds the assembly among a program's files, since only that can break the calling convention."""

import re
from collections.abc import Iterable
from pathlib import Path

from codelet_test.backends.native.recipe import is_source

_NOT_THE_USERS = r"/lib/.*/include/|^/usr/([\w-]+-linux-\w+/)?include/|/codelet_test/backends/"
# An empty one is just a barrier for the optimiser.
_STATEMENT = rb'\b(?:asm|__asm|__asm__)\b[\w\s]*\((?!\s*""\s*[:)])'


def has_assembly(inputs: Iterable[str]) -> bool:
    return any(path.lower().endswith(".s") or _contains(path, _STATEMENT) for path in inputs)


def has_inline_assembly(inputs: Iterable[str]) -> bool:
    """A statement that starts its line is taken to stand outside any function."""
    return any(_contains(path, rb"(?<=[^\n])" + _STATEMENT) for path in inputs)


def _contains(path: str, pattern: bytes) -> bool:
    if not is_source(path) or re.search(_NOT_THE_USERS, path):
        return False
    try:
        return bool(re.search(pattern, Path(path).read_bytes()))
    except OSError:
        return False
