"""Statements, and where each came from."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from codelet_test.errors import UsageError, shortened

STRING = r'"(?:\\.|[^"\\])*"'
CHARACTER = r"'(?:\\.|[^'\\])'"
NAME = r"[A-Za-z_.$][\w.$]*"
_PIECE = re.compile(rf"""[{{}}]|(?:#|//).*|(?:{STRING}|{CHARACTER}|[^{{}};#/]|/(?!/))+""")
_MOST_USES_SHOWN = 4
_LONGEST_QUOTATION = 160


class Origin(NamedTuple):
    file: str
    line: int
    # The line as the file has it, before any macro.
    text: str = ""
    # For a line of a macro: its name, and where it was used.
    macro: str = ""
    used_at: "Origin | None" = None

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def uses(self) -> str:
        """Returns the way through macros, innermost first. Of a long one, it gives both ends."""
        uses, origin = [], self
        while origin.used_at:
            uses.append(f"in {origin.macro}, used at {origin.used_at.place}")
            origin = origin.used_at
        if len(uses) > _MOST_USES_SHOWN:
            uses[_MOST_USES_SHOWN - 1 : -1] = ["..."]
        return f" ({'; '.join(uses)})" if uses else ""


class Statement(NamedTuple):
    text: str
    origin: Origin

    def __str__(self) -> str:
        return f"{self.origin.place}: {self._quotation}"

    def error(self, cause: object) -> UsageError:
        return UsageError(f"{self.origin.place}: {cause}: {self._quotation}", "--codelet")

    @property
    def _quotation(self) -> str:
        """Returns the file's line; then the statement, if macros have changed it or the line has others too."""
        line, uses = self.origin.text, self.origin.uses
        if not line:
            return shortened(self.text) + uses
        written = ["".join(each.text.split()) for each in statements_of(line, self.origin)]
        if len(line) > _LONGEST_QUOTATION:
            line = line[:_LONGEST_QUOTATION] + "..."
        if written == ["".join(self.text.split())]:
            return line + uses
        return f"{line} (assembled as {shortened(self.text)}){uses}"


class Malformed(Exception):
    """What is wrong with a statement. Whoever knows the statement adds its place."""


def statements_of(line: str, origin: Origin) -> Iterator[Statement]:
    """Returns a line's statements, without comments. Each brace of a bundle is a statement of its own."""
    for piece in _PIECE.findall(line):
        if (text := piece.strip()) and not text.startswith(("#", "//")):
            yield Statement(text, origin)


def split_at_commas(text: str) -> list[str]:
    parts = [""]
    for piece in re.findall(rf"{STRING}|{CHARACTER}|.", text):
        if piece == ",":
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts] if text.strip() else []


def unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(STRING, text) else text
