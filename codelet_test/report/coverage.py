"""`--coverage`: the lines and branches that no test reached, for the terminal, for JSON and for the page."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from codelet_test.model.code import FileCoverage, source_lines
from codelet_test.printable import printable
from codelet_test.report.console import Console

_MOST_SHOWN, _LONGEST_LINE = 100, 100
# On the page: the lines that are shown on each side of one that has code.
_CONTEXT = 3


class Row(NamedTuple):
    """A line of a source. `state` is missed, partly, reached, or empty where the call can reach no code."""

    number: int
    text: str
    state: str
    remark: str


def rows_of(file: FileCoverage) -> list[Row]:
    """Returns the lines that have code, and some around them."""
    texts, missed = source_lines(file.path), set(file.missed_lines)
    partly = {each.line: f"{each.missed} of {each.branches} branches not taken" for each in file.missed_branches}
    shown = {line + step for line in file.lines for step in range(-_CONTEXT, _CONTEXT + 1)}
    rows = []
    for number in sorted(each for each in shown if each in file.lines or 0 < each <= len(texts)):
        state = "missed" if number in missed else "partly" if number in partly else "reached"
        remark = "not reached" if number in missed else partly.get(number, "")
        text = "".join(texts[number - 1 : number]).expandtabs(4)
        rows.append(Row(number, text, state if number in file.lines else "", remark))
    return rows


def totals_of(file: FileCoverage) -> str:
    lines = f"{len(file.reached)} of {len(file.lines)} line{'' if len(file.lines) == 1 else 's'} reached"
    return lines + (f", {len(file.taken)} of {len(file.branches)} branches taken" if file.branches else "")


def coverage_lines(console: Console, files: Sequence[FileCoverage]) -> Iterator[str]:
    room, left_out = _MOST_SHOWN, 0
    for file in files:
        gaps = [row for row in rows_of(file) if row.remark]
        yield console.paint(f"Coverage of {printable(file.path)}: {totals_of(file)}", "yellow" if gaps else "green")
        shown = gaps[:room]
        room, left_out = room - len(shown), left_out + len(gaps) - len(shown)
        width = max((len(row.remark) for row in shown), default=0)
        for row in shown:
            text = printable(row.text.strip())
            text = text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}..."
            yield f"  {row.remark:{width}}  {row.number:{len(str(shown[-1].number))}}: {text}"
    if left_out:
        yield f"... and {left_out:,} more lines, which --json and --html have"


def coverage_entry(file: FileCoverage) -> dict[str, object]:
    return {
        "file": file.path,
        "lines": len(file.lines),
        "missed_lines": file.missed_lines,
        "branches": len(file.branches),
        "missed_branches": [each._asdict() for each in file.missed_branches],
    }
