"""Words what went wrong in the user's Python, with the user's own lines."""

import linecache
import os
import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import takewhile
from types import FrameType

from codelet_test.errors import nearest

# The name of the file in which Python takes a call to be.
CALL_FILE = "<--call>"
_WRONG_ARGUMENTS = (
    r"missing \d+ required|takes .*positional argument|unexpected keyword|multiple values for"
    r"|invalid combination of arguments|must be Tensor, not|(too many|not enough) arguments"
)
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


def frames_in_the_call(innermost: FrameType | None) -> Iterator[tuple[FrameType, int]]:
    """Yields a frame and its callers, as far out as the call."""
    return takewhile(lambda each: each[0].f_code.co_filename != CALL_FILE, traceback.walk_stack(innermost))


def current_lines() -> str:
    """Returns the user's lines that are running now."""
    return users_lines(frames_in_the_call(sys._getframe()))


def is_a_slip(error: BaseException) -> bool:
    """Returns whether the call's own text is at fault: it has a wrong name, or the wrong arguments for a function."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    if frame.f_code.co_name == "__getattr__" and frame.f_back:  # A module's, which words the error itself.
        frame = frame.f_back
    has_wrong_arguments = isinstance(error, TypeError) and bool(re.search(_WRONG_ARGUMENTS, str(error)))
    is_wrong = has_wrong_arguments or isinstance(error, NameError | AttributeError)
    return is_wrong and frame.f_code.co_filename == CALL_FILE


def advice_on(slip: BaseException) -> str:
    if re.search(r"'numpy.ndarray' object has no|not numpy.ndarray|got \(numpy.ndarray", str(slip)):
        return "; the operands are NumPy's, and --arrays gives others"
    near = isinstance(slip, AttributeError) and slip.name and nearest(slip.name, dir(slip.obj), likeness=0.6)
    return f"; did you mean {near}?" if near else ""


def in_words(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:_MOST_CHARACTERS]}".removesuffix(": ")
