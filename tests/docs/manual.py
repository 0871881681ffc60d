"""Reads the commands out of a page of the manual, with what the page says of each."""

import re
from typing import NamedTuple

from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_BLOCK_OR_ROW = re.compile(r"^```(\w*)\n(.*?)^```$|^\| \[[^|]*\| `(codelet-test [^`]*)` \|$", re.M | re.S)
# A here-document, or lines that are joined by backslashes.
_COMMAND = r".*<<'END'\n(?:.*\n)*?END|(?:.*\\\n)*.+"
_PROMPTED = re.compile(rf"^\$ ({_COMMAND})\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
_FILE_NAME = re.compile(r"# (\w+\.py)\n")
_SHOWS_A_FAILURE = re.compile(r"FAILED| failed$|^\.\.\.$(?!.*All passed)", re.MULTILINE | re.DOTALL)


class Step(NamedTuple):
    command: str
    # The output on the page. A line `...` stands for any lines, and `...` within a line for any text.
    shown: str = ""

    @property
    def exit_code(self):
        if "codelet-test: error:" in self.shown:
            return 2
        return int("# Fails" in self.command or bool(_SHOWS_A_FAILURE.search(self.shown)))


def steps_of(text):
    """In the page's order: `sh` and `console` blocks, Python files that start with their name, and tables' commands."""
    for language, block, cell in _BLOCK_OR_ROW.findall(text):
        if cell:
            yield Step(cell)
        elif language == "sh":
            yield from map(Step, re.findall(_COMMAND, block))
        elif language == "console":
            yield from (Step(*each) for each in _PROMPTED.findall(block))
        elif language == "python" and (named := _FILE_NAME.match(block)):
            yield Step(f"cat > {named[1]} <<'END'\n{block}END")
            yield Step(f"python {'-m pytest -q ' if named[1].startswith('test_') else ''}{named[1]}")


def first_line_missing(shown, printed):
    """Returns the first of the page's lines that the output does not have in its turn."""
    lines = iter(_comparable(printed))
    for line in _comparable(shown):
        pattern = re.compile(".*".join(map(re.escape, line.split("..."))))
        if line not in ("", "...") and not any(map(pattern.fullmatch, lines)):
            return line
    return None


def _comparable(text):
    """A sweep's count of tests depends on the compiler, whose code the sweep follows."""
    return [re.sub(r"\b\d{3,}(?= (codelets )?tests| failed)", "N", line).rstrip() for line in text.splitlines()]
