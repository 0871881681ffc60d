"""A text stream, with colour and a progress bar if it is a terminal."""

import os
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from rich.progress import Progress

# A run that is over sooner needs no progress bar, and is spared the import of rich.
_SECONDS_BEFORE_PROGRESS = 1.0
# A log has no bar, and gets a line once it has had none for this long.
_SECONDS_BETWEEN_LINES = 10
# ANSI's codes.
_COLOURS = {"red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36, "grey": 90}


def table(rows: Sequence[Sequence[object]], headers: Sequence[str], **style: Any) -> str:
    from tabulate import tabulate  # Takes a tenth of a second to import.

    return tabulate(rows, headers, **style)


class Console:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self._is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._has_colour = self._is_terminal and not os.environ.get("NO_COLOR")
        self._started = time.monotonic()
        self._progress: Progress | None = None
        self._done = self._total = 0
        self._step, self._last_line = "", self._started

    def paint(self, text: str, colour: str) -> str:
        bold = "" if colour == "grey" else "\x1b[1m"
        return f"\x1b[{_COLOURS[colour]}m{bold}{text}\x1b[0m" if self._has_colour else text

    def write(self, lines: Sequence[str]) -> None:
        """Lines go out as they are, never wrapped, so that a command in one can be copied."""
        if not lines:
            return
        if self._progress:
            self._progress.stop()
        self.stream.write("\n".join(lines) + "\n")
        self.stream.flush()
        self._last_line = time.monotonic()
        if self._progress:
            self._progress.start()

    def expect(self, steps: int, name: str) -> None:
        self.hide_progress()
        self._done, self._total, self._step = 0, steps, name
        self.advance(0)

    def advance(self, steps: int) -> None:
        self._done += steps
        done, total = self._done, max(self._total, self._done)
        if not self._is_terminal:
            is_due = time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES
            if is_due and self.stream in (sys.stdout, sys.stderr):
                print(f"codelet-test: {self._step.lower()}: {done:,} of {total:,}", file=sys.stderr)
                self._last_line = time.monotonic()
            return
        if time.monotonic() - self._started < _SECONDS_BEFORE_PROGRESS:
            return
        if not self._progress:
            from rich import console, progress

            columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
            self._progress = progress.Progress(
                self._step,
                *columns,
                console=console.Console(file=self.stream, no_color=not self._has_colour),
                transient=True,
                auto_refresh=False,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._progress.add_task("", total=total)
            self._progress.start()
        self._progress.update(self._progress.task_ids[0], completed=done, total=total, refresh=True)

    def hide_progress(self) -> None:
        if self._progress:
            self._progress.stop()
            self._progress = None
