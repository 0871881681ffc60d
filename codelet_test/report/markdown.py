"""`--markdown`: a summary for a CI job's page. Whatever a user wrote stands in code, where no markup acts."""

import re
from collections.abc import Iterator, Sequence

from codelet_test.accuracy.result import Accuracy
from codelet_test.model.result import Result
from codelet_test.report import failure
from codelet_test.report.baseline_text import baseline_lines
from codelet_test.report.files import replacing
from codelet_test.report.record import STATUSES, Record
from codelet_test.report.tally import Tally

# GitHub shows no summary of more than 1 MiB.
_MOST_FAILURES = 40
_LONGEST_BLOCK = 4000
_MOST_ROWS = 200


class MarkdownReport:
    def __init__(self, path: str) -> None:
        self._path = path
        self._accuracies: list[Sequence[object]] = []

    def add(self, tally: Tally, results: Sequence[Result]) -> None:
        for result in results if tally.command == "accuracy" else ():
            assert isinstance(result, Accuracy)
            entry = result.as_dict()
            inputs = f"{'all ' * entry['exhaustive']}{entry['inputs']:,}"
            worst = _cell(", ".join(entry["worst_input"]) or "-")
            self._accuracies.append(
                (_cell(result.name), result.status, f"{float(entry['max_ulp']):.4f}", worst, inputs)
            )

    def finish(self, record: Record) -> None:
        with replacing(self._path, "--markdown") as stream:
            stream.write("\n\n".join(self._paragraphs(record)) + "\n")

    def _paragraphs(self, record: Record) -> Iterator[str]:
        summary, shard = record.summary(), record.tallies[0].shard
        verdict = record.verdict
        yield f"## codelet-test: {summary['total']} tests run; {verdict}" + f" (shard {shard})" * (shard.shards > 1)
        if record.is_interrupted:
            yield "**The run was interrupted.** These are the tests that had finished."
        if record.is_batch:
            rows = [(_cell(tally.file), *tally.summary().values()) for tally in record.tallies]
            yield _table([*rows, ("**total**", *summary.values())], ("file", "tests", *STATUSES))
        else:
            yield _table([tuple(summary.values())], ("tests", *STATUSES))
        failures = [(tally, causes) for tally in record.tallies for causes in tally.failures()]
        for tally, causes in failures[:_MOST_FAILURES]:
            title = failure.headline(causes).removeprefix("FAILED ")
            yield f"### Failed: {_code(title)}" + (f" in {_code(tally.file)}" if tally.file else "")
            *details, _, repro = failure.report_lines(causes)
            yield from (_block([line[2:] for line in details]), "To run it again:", _block([repro.strip()], "sh"))
        if len(failures) > _MOST_FAILURES:
            yield f"... and {len(failures) - _MOST_FAILURES} more failures, which the other reports list."
        if self._accuracies:
            yield "### Accuracy"
            yield _table(self._accuracies, ("function", "status", "largest error (ULP)", "at input", "inputs"))
        for baseline in record.baselines:
            yield from ("### Cycles", _block(baseline_lines(baseline)))
        if record.notes:
            yield from ("### Notes", _block(record.notes))


def _table(rows: Sequence[Sequence[object]], headers: Sequence[str]) -> str:
    from tabulate import tabulate  # Takes a tenth of a second to import.

    rest = f"\n\n... and {len(rows) - _MOST_ROWS} more rows." * (len(rows) > _MOST_ROWS)
    return tabulate(rows[:_MOST_ROWS], headers, "github", disable_numparse=True) + rest


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    text = _visible(text[:500]).replace("\n", "\\n")
    padding = " " * ("`" in text)
    return _fence(text, 1) + padding + text + padding + _fence(text, 1)


def _cell(text: str) -> str:
    return _code(text).replace("|", "\\|")


def _block(lines: Sequence[str], language: str = "text") -> str:
    text = _visible("\n".join(lines))
    text = text[:_LONGEST_BLOCK] + "\n..." * (len(text) > _LONGEST_BLOCK)
    return f"{_fence(text, 3)}{language}\n{text}\n{_fence(text, 3)}"


def _visible(text: str) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f\x85\u2028\u2029]", lambda match: ascii(match[0])[1:-1], text)
