"""A click option that knows how PopLibs' tools would read it, and the readers of its values."""

import math
from collections.abc import Callable
from typing import Any, Literal

import click

from codelet_test.errors import UsageError, shortened
from codelet_test.resolve.request import field_of

TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


class Flag(click.Option):
    """`tools` holds the initials of the PopLibs tools that have it. `bare` is its value when given without one.

    `shortest` is the least that stands for it, where a shorter prefix is another flag's. A prefix stands for the flag
    of the earliest `release`, so that a new flag breaks no command.
    """

    def __init__(
        self,
        name: str,
        metavar: str,
        help: str,
        read: Callable[[str], Any] = str,
        *,
        default: str | None = None,
        many: bool = False,
        bare: str | None = None,
        tools: str = "",
        shortest: str = "",
        release: int = 1,
        holds: Literal["text", "paths", "paths or names", "compiler flags", "sizes", "braces", "by name"] = "text",
    ) -> None:
        self.field = field_of(name)
        super().__init__([name, self.field], help=help, metavar=metavar, multiple=many)
        self.flag, self.read, self.bare, self.tools, self.holds = name, read, bare, tools, holds
        self.default_text, self.shortest, self.release = default, shortest, release

    def value_of(self, text: str) -> Any:
        try:
            return self.read(text)
        except ValueError as error:
            raise UsageError(f"{self.flag} {shortened(text)!r} {error}", text) from None

    def process_value(self, ctx: click.Context, value: Any) -> Any:
        if self.multiple:
            return tuple(map(self.value_of, value)) if isinstance(value, list | tuple) else ()
        text = value if isinstance(value, str) else self.default_text
        return None if text is None else self.value_of(text)

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        usage = f"{self.flag} {self.metavar}".strip()
        if self.multiple:
            usage += "..."
        shows_default = self.default_text is not None and self.read is not boolean
        return usage, f"{self.help}  [default: {self.default_text}]" if shows_default else str(self.help)


def switch(name: str, help: str, *, tools: str = "", default: str = "false", release: int = 1) -> Flag:
    return Flag(name, "", help, boolean, default=default, bare="true", tools=tools, release=release)


def boolean(text: str) -> bool:
    if text.lower() not in TRUTH:
        raise ValueError("is neither true nor false: write true, false, yes, no, on, off, 1 or 0")
    return TRUTH[text.lower()]


def whole(low: int, high: int, multiple: int = 1) -> Callable[[str], int]:
    def read(text: str) -> int:
        try:
            value = int(text)
        except ValueError:
            raise ValueError(f"is not a whole number; give one from {low:,} to {high:,}") from None
        if not low <= value <= high:
            raise ValueError(
                f"is below the lower limit of {low:,}" if value < low else f"is past the limit of {high:,}"
            )
        if value % multiple:
            raise ValueError(f"is not a multiple of {multiple}; the next is {value + -value % multiple}")
        return value

    return read


def amount(text: str) -> float:
    """Reads a finite number that is not negative."""
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise ValueError("is not a number from 0 up")
    return value


def one_of(*choices: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        for choice in choices:
            if choice.lower() == text.lower():
                return choice
        raise ValueError(f"is not one of {', '.join(choices)}")

    return read
