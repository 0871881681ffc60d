"""Words what went wrong in the user's Python, with the user's own lines."""

import linecache
import os
import sys
import traceback
from collections.abc import Iterable
from functools import cache
from types import FrameType

_NOT_THE_USERS = frozenset({"codelet_test", "numpy", "scipy", "torch", "triton", "jax", "numba", "ml_dtypes"})
_MOST_FRAMES = 4
_MOST_CHARACTERS = 500


@cache
def is_users(module_name: object) -> bool:
    package = str(module_name).partition(".")[0]
    return package not in _NOT_THE_USERS and package not in sys.stdlib_module_names


def quoted(path: str, line: int) -> str:
    return f"{min(path, os.path.relpath(path), key=len)}:{line}: {linecache.getline(path, line).strip()}"


def users_lines(frames: Iterable[tuple[FrameType, int]]) -> str:
    """`frames` has the innermost first."""
    lines = [
        quoted(frame.f_code.co_filename, line)
        for frame, line in frames
        if is_users(frame.f_globals.get("__name__")) and os.path.isfile(frame.f_code.co_filename)
    ]
    return "\n  from ".join(lines[:_MOST_FRAMES])


def lines_of(error: BaseException) -> str:
    return users_lines(reversed(list(traceback.walk_tb(error.__traceback__))))


def current_lines() -> str:
    """Returns the lines that are running now, as far out as the call."""
    frames = []
    for frame, line in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_filename.startswith("<--"):
            break
        frames.append((frame, line))
    return users_lines(frames)


def in_words(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:_MOST_CHARACTERS]}".removesuffix(": ")
