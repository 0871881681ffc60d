"""`--markdown`: a summary for a CI job's page. Whatever a user wrote stands in code, where no markup acts."""

import re
from collections.abc import Iterable, Iterator, Sequence

from codelet_test.accuracy.result import AccuracyDetail
from codelet_test.model.result import Result
from codelet_test.model.scanned import KernelRow
from codelet_test.report import failure
from codelet_test.report.baseline import baseline_lines
from codelet_test.report.console import table
from codelet_test.report.files import replacing
from codelet_test.report.remarks import HEADING, remarks_of
from codelet_test.report.scan_table import by_rank, counts_line, rank_of, side_by_side, speed_cells
from codelet_test.report.summary import STATUSES, RunSummary, SessionSummary

# GitHub shows no summary of more than 1 MiB.
_MOST_FAILURES = 40
_LONGEST_BLOCK = 4000
_LONGEST_CODE = 500
_MOST_ROWS = 200
_KERNEL_BYTES, _SPEED_BYTES = 600_000, 150_000


class MarkdownReport:
    def __init__(self, path: str) -> None:
        self._path = path
        self._accuracies: list[Sequence[object]] = []

    def add(self, run: RunSummary, results: Sequence[Result]) -> None:
        for result in results:
            if not isinstance(result.detail, AccuracyDetail):
                continue
            entry = result.as_dict()
            inputs = f"all {entry['inputs']:,}" if entry["exhaustive"] else f"{entry['inputs']:,}"
            worst = _cell(", ".join(entry["worst_input"]) or "-")
            self._accuracies.append(
                (_cell(result.name), result.status, f"{float(entry['max_ulp']):.4f}", worst, inputs)
            )

    def finish(self, session: SessionSummary) -> None:
        with replacing(self._path, "--markdown") as stream:
            stream.write("\n\n".join(self._paragraphs(session)) + "\n")

    def _paragraphs(self, session: SessionSummary) -> Iterator[str]:
        summary, shard = session.summary(), session.runs[0].shard
        heading = f"## codelet-test: {summary['total']} tests run; {session.verdict}"
        kernels = session.kernels
        if kernels and not session.is_batch:
            heading = f"## codelet-test scan: {counts_line(kernels)}"
        yield f"{heading} (shard {shard})" if shard.shards > 1 else heading
        if session.is_interrupted:
            yield "**The run was interrupted.** These are the tests that had finished."
        if session.is_batch:
            rows = [(_cell(run.title), *run.summary().values()) for run in session.runs]
            yield _table([*rows, ("**total**", *summary.values())], ("file", "tests", *STATUSES))
        elif not kernels:
            yield _table([tuple(summary.values())], ("tests", *STATUSES))
        if kernels:
            yield from _scan_paragraphs(kernels)
        if remarks := remarks_of(session):
            yield f"### {HEADING}"
            cells = [(each.status, _cell(each.name), _cell(each.text)) for each in reversed(remarks)]
            yield _table(cells, ("status", "what", "why"))
        failures = [(run, groups) for run in session.runs if not run.kernels for groups in run.failures()]
        for run, groups in failures[:_MOST_FAILURES]:
            title = failure.headline(groups).removeprefix("FAILED ")
            yield f"### Failed: {_code(title)}" + (f" in {_code(run.file)}" if run.file else "")
            *details, _, repro = failure.report_lines(groups)
            yield from (_block([line[2:] for line in details]), "To run it again:", _block([repro.strip()], "sh"))
        if len(failures) > _MOST_FAILURES:
            yield f"... and {len(failures) - _MOST_FAILURES} more failures, which the other reports list."
        if self._accuracies:
            yield "### Accuracy"
            yield _table(self._accuracies, ("function", "status", "largest error (ULP)", "at input", "inputs"))
        for baseline in session.baselines:
            yield from ("### Cycles", _block(baseline_lines(baseline)))
        if session.notes:
            yield from ("### Notes", _block(session.notes))


def _scan_paragraphs(rows: Sequence[KernelRow]) -> Iterator[str]:
    yield "\n".join(f"- **{len(own)} {rank.word}**: {rank.meaning}" for rank, own in by_rank(rows).items())
    yield "### Kernels"
    headings = ("verdict", "kernel", "place", "held to", "finding", "command")
    yield _long_table(headings, list(map(_kernel_cells, rows)), _KERNEL_BYTES)
    speed_headings, families = speed_cells(side_by_side(rows))
    if families:
        lines = [
            [_cell(name) if at else f"**{_cell(name)}**", *figures]
            for family in families
            for at, (name, *figures) in enumerate(family)
        ]
        yield from ("### Variants side by side", _long_table(speed_headings, lines, _SPEED_BYTES))


def _kernel_cells(row: KernelRow) -> list[str]:
    word = f"**{rank_of(row).word}**" if row.status == "failed" else rank_of(row).word
    texts = (_cell(text) if text else "" for text in (row.title, row.place, row.held_to, row.reason))
    return [word, *texts, _cell(row.command, len(row.command)) if row.command else ""]


def _long_table(headings: Sequence[str], rows: Sequence[Iterable[str]], most_bytes: int) -> str:
    """Its cells are not padded, so that more rows fit."""
    lines: list[str] = []
    for cells in (headings, ["---"] * len(headings), *rows):
        line = f"| {' | '.join(cells)} |"
        most_bytes -= len(line.encode(errors="backslashreplace"))
        if most_bytes < 0:
            lines.append(f"\n... and {len(rows) + 2 - len(lines)} more rows, which the other reports list.")
            break
        lines.append(line)
    return "\n".join(lines)


def _table(rows: Sequence[Sequence[object]], headers: Sequence[str]) -> str:
    rest = f"\n\n... and {len(rows) - _MOST_ROWS} more rows." if len(rows) > _MOST_ROWS else ""
    return table(rows[:_MOST_ROWS], headers, tablefmt="github", disable_numparse=True) + rest


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str, longest: int = _LONGEST_CODE) -> str:
    text = _visible(text[:longest]).replace("\n", "\\n")
    padding = " " if "`" in text else ""
    return _fence(text, 1) + padding + text + padding + _fence(text, 1)


def _cell(text: str, longest: int = _LONGEST_CODE) -> str:
    return _code(text, longest).replace("|", "\\|")


def _block(lines: Sequence[str], language: str = "text") -> str:
    text = _visible("\n".join(lines))
    if len(text) > _LONGEST_BLOCK:
        text = text[:_LONGEST_BLOCK] + "\n..."
    return f"{_fence(text, 3)}{language}\n{text}\n{_fence(text, 3)}"


def _visible(text: str) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f\x85\u2028\u2029]", lambda match: ascii(match[0])[1:-1], text)
