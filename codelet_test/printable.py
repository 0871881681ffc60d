"""Makes text that a kernel printed, or that its source holds, safe for a terminal and for a report."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

# All but the tab and the line feed; also those that break a line or turn its direction.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    r"""Spells out each control character, as in `\x1b`."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


class _PrintableStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(printable(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def prints_made_safe() -> Iterator[None]:
    """What a user's Python prints goes to standard error, where it can't land in a report."""
    stream = cast(TextIO, _PrintableStream(sys.stderr))
    with redirect_stdout(stream), redirect_stderr(stream):
        yield
