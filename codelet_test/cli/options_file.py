"""Splits an options file into words, each of which remembers where it stood."""

import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from codelet_test.errors import UsageError

MAX_BYTES = 2**20

# A backslash at a line's end, a comment, a word with its quotes, or a quote that is never closed.
_TOKEN = re.compile(
    r"""(?P<joint>\\[^\S\n]*(?:\#[^\n]*)?(?:\n|\Z))
      | (?P<comment>\#[^\n]*)
      | (?P<word>(?:[^\s'"\\]+ | '[^']*' | "(?:[^"\\]|\\.)*+" | \\(?![^\S\n]*(?:\n|\Z)).)++)
      | (?P<unclosed>\S)""",
    re.VERBOSE | re.DOTALL,
)


class Word(NamedTuple):
    text: str
    # Empty for a word of the command line.
    file: str = ""
    line: int = 0

    @property
    def origin(self) -> str:
        return f"{self.file}:{self.line}: " if self.file else ""

    def path(self, text: str | None = None) -> str:
        """Returns the word, or a part of it, as a path. A relative one starts from the file that holds it."""
        # A shell leaves the tilde of `@~/x` and `--json=~/x` alone.
        text = os.path.expanduser(self.text if text is None else text)
        return str(Path(self.file).parent / text) if self.file and text != "-" else text


def read_words(path: str, origin: str) -> list[Word]:
    """Returns the file's words. `origin` is the place that named the file."""
    try:
        with open(path, "rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{origin}the options file {path!r} can't be read: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"{origin}the options file {path!r} is past the limit of 1 MiB")
    try:
        text = data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: the options file is binary, or not UTF-8; save it as UTF-8 text") from None
    if control := re.search(r"[\x00-\x08\x0e-\x1f]", text):
        line = text.count("\n", 0, control.start()) + 1
        raise UsageError(f"{path}:{line}: the options file is binary, or not UTF-8; save it as UTF-8 text")

    words, line, position = [], 1, 0
    for token in _TOKEN.finditer(text):
        line += text.count("\n", position, token.start())
        position = token.start()
        if token["unclosed"]:
            raise UsageError(f"{path}:{line}: the quote {token[0]} is never closed")
        if word := token["word"]:
            words.append(Word(shlex.split(word)[0] if re.search(r"""['"\\]""", word) else word, path, line))
    return words
