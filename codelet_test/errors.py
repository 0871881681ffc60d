"""Every error that a user can meet."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

# Characters shown on each side of the place of an error.
_SHOWN = 50


class UsageError(Exception):
    """The call or one of its inputs is unusable. The command prints the message and exits 2."""

    def __init__(self, message: str, source_word: str | None = None) -> None:
        super().__init__(message)
        # The word or flag at fault, by which the command finds the options file and line that held it.
        self.source_word = source_word

    def reworded(self, message: str, source_word: str | None = None) -> "UsageError":
        """Returns an error of the same kind."""
        error = type(self)(message)
        vars(error).update(vars(self), source_word=source_word)
        return error


class LacksInstructionsError(UsageError):
    """The kernel can't run on this processor. `batch` and `scan` skip it."""

    instructions = ""


class NoFunctionError(UsageError):
    """A scan has found nothing to call. Among several targets, that skips only one."""


class Span(NamedTuple):
    """A part of a flag's value, at which an error can point. `title` is what messages call the whole, if not `flag`."""

    flag: str
    whole: str
    start: int
    stop: int
    title: str = ""

    @staticmethod
    def of(flag: str, text: str, title: str = "") -> "Span":
        whole = " ".join(text.removeprefix("\ufeff").split())
        return Span(flag, whole, 0, len(whole), title)

    @property
    def text(self) -> str:
        return self.whole[self.start : self.stop]

    def part(self, start: int, stop: int) -> "Span":
        """Returns the part between two positions in `text`, without the spaces around it."""
        text = self.text[start:stop]
        first = self.start + start + len(text) - len(text.lstrip())
        return self._replace(start=first, stop=first + len(text.strip()))

    def error(self, cause: str) -> UsageError:
        first, last = max(self.start - _SHOWN, 0), self.start + _SHOWN
        before = ("..." if first else "") + self.whole[first : self.start]
        line = before + self.whole[self.start : last] + ("..." if last < len(self.whole) else "")
        line = "".join(character if character.isprintable() else "?" for character in line)
        carets = " " * len(before) + "^" * max(min(self.stop, last) - self.start, 1)
        return UsageError(f"in {self.title or self.flag}, {cause}\n  {line}\n  {carets}", self.flag)


def out_of_memory(error: BaseException) -> str:
    """Returns the message for a MemoryError or an ENOMEM."""
    detail = str(error).partition("\n")[0]
    cause = f"out of memory ({detail})" if detail else "out of memory"
    return f"{cause}; give a smaller --size or fewer --jobs, or allow the process more memory"


def unknown_name(what: str, word: str, choices: Iterable[str], hint: str = "", likeness: float = 0) -> UsageError:
    """Returns the error for a misspelt name, with the nearest valid one."""
    choice = nearest(word, choices, likeness)
    advice = f"; did you mean {choice}?" if choice else "."
    return UsageError(f"unknown {what} {shortened(word)!r}{advice} {hint}".strip(), word)


def nearest(word: str, choices: Iterable[str], likeness: float = 0) -> str | None:
    """Returns the choice that is most like `word`, if it reaches `likeness`, which runs from 0 to 1."""
    import difflib

    spellings = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word[:100].lower(), spellings, n=1, cutoff=likeness)
    return spellings[matches[0]] if matches else None


def shortened(word: str) -> str:
    """Returns a user's word, cut to a length that a message can quote."""
    return word if len(word) <= 80 else word[:77] + "..."


@contextmanager
def attributed_to(flag: str) -> Iterator[None]:
    """Makes errors name this flag, for a further call that is built as that of --call is."""
    try:
        yield
    except UsageError as error:
        raise error.reworded(str(error).replace("--call", flag), flag) from None
