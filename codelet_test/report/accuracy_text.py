"""The text output of `accuracy`: each function's figures, its histogram, and its error against its input."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from codelet_test.accuracy.result import BIN_EDGES, AccuracyDetail
from codelet_test.model.result import Result
from codelet_test.numerics.text import decimals
from codelet_test.report.console import Console
from codelet_test.report.summary import RunSummary
from codelet_test.report.terminal import note_lines

_BAR_WIDTH = 40
_PLOT_HEIGHT = 8
_COVERAGE = {
    "exhaustive": "all {} inputs",
    "sampled": "{} sampled inputs, so the true worst case may be worse",
    "shard": "{} inputs, which are this shard's part",
    "interrupted": "{} inputs before Ctrl-C",
    "stopped": "{} inputs before it stopped",
}


@dataclass
class AccuracyTerminal:
    console: Console
    quiet: bool = False

    def add(self, results: Sequence[Result]) -> None:
        for result in results:
            detail = result.detail
            assert isinstance(detail, AccuracyDetail)
            lines = [] if self.quiet and not result.faults else figures(detail)
            if not self.quiet and detail.score.worst and detail.score.worst[0].error:
                lines += ["", *_histogram(detail), "", *_plot(detail)]
            for fault in result.faults:
                lines += ["", self.console.paint(f"FAILED {result.name}: {fault.kind}", "red")]
                lines += [f"  {line}" for line in fault.message.split("\n")]
            if result.faults:
                lines += ["  to run it again:", f"    {self.console.paint(result.repro, 'cyan')}"]
            self.console.write([*lines, ""] if lines else [])

    def finish(self, summary: RunSummary) -> None:
        lines = note_lines(self.console, summary)
        if summary.is_interrupted:  # Counted in tests, one function that was cut short would read as "1 of 1".
            lines.append(self.console.paint("Interrupted: the verdict is on the inputs measured so far", "yellow"))
        self.console.write(lines)


def figures(detail: AccuracyDetail) -> list[str]:
    """Returns the lines on a function's coverage and its largest error."""
    score = detail.score
    lines = [f"{detail.space.spec.label}: {_COVERAGE[detail.coverage].format(f'{score.inputs:,}')}"]
    if not score.worst:
        return lines
    worst, aside = score.worst[0], ", wrong special values aside" if score.specials else ""
    if not worst.error:
        verdict = "correctly rounded" if detail.space.spec.output_type.is_float else "exact"
        return [*lines, f"  every result is {verdict}{aside}"]
    values = zip(detail.space.formats, detail.space.values(worst.ordinals), strict=True)
    exactly, in_decimal = ", ".join(detail.input_texts(worst)), ", ".join(decimals(*pair)[0] for pair in values)
    limit = detail.ruler.rule.demand()
    if not score.past_limit and worst.error > (detail.ruler.rule.limit or 0.5):
        limit += ", and the allowance for what cancels or overflows"
    misrounded, share = score.inputs - score.correctly_rounded, 10**6 * score.correctly_rounded // score.inputs
    return [
        *lines,
        f"  largest error      {ulps(worst.error)} ULP ({limit}){aside}",
        f"  at input           {exactly}" + ("" if in_decimal == exactly else f" ({in_decimal})"),
        f"                     {detail.values_text(worst)}",
        *(f"                     {line}" for line in detail.vector_lines(worst)),
        f"  correctly rounded  {share / 1e4:g}%" + (f" (all but {misrounded:,})" if misrounded else ""),
    ]


def ulps(error: float) -> str:
    return f"{error:.4f}" if error < 1e6 else f"{error:.4g}"


def bins(detail: AccuracyDetail) -> dict[str, int]:
    """Returns the number of inputs in each range of errors, up to the last that has any."""
    counts = detail.score.histogram.tolist()
    used = max((index + 1 for index, count in enumerate(counts) if count), default=0)
    return {
        f"over {low:g}" if high == math.inf else f"{low:g} to {high:g}": count
        for low, high, count in zip((0, *BIN_EDGES), BIN_EDGES, counts[:used], strict=False)
    }


def _histogram(detail: AccuracyDetail) -> list[str]:
    """Its scale is logarithmic, so that a handful of bad results shows beside billions of good ones."""
    counts = bins(detail)
    lines = [f"  {'error in ULP':>14}  {'inputs':>13}"]
    for label, count in counts.items():
        bar = "#" * math.ceil(_BAR_WIDTH * (math.log1p(count) / math.log1p(max(counts.values()))))
        lines.append(f"  {label:>14}  {count:13,}  {bar}".rstrip())
    return lines


def _plot(detail: AccuracyDetail) -> list[str]:
    errors, edges = detail.plotted_columns(merged=2)
    top = max(errors)
    is_logarithmic = top > 16
    scale = math.log1p if is_logarithmic else float
    heights = [_PLOT_HEIGHT * scale(max(error, 0)) / scale(top) for error in errors]
    name = detail.space.operands[0].name
    lines = [f"  largest error in ULP against {name}; each column spans equally many of its values"]
    for row in range(_PLOT_HEIGHT, 0, -1):
        level = scale(top) * row / _PLOT_HEIGHT
        label = f"{math.expm1(level) if is_logarithmic else level:.3g}" if row % 2 == 0 else ""
        cells = "".join("#" if height > row - 0.5 else "." if height > row - 1 else " " for height in heights)
        lines.append(f"  {label:>9} |{cells}".rstrip())
    ticks = sorted({round(len(errors) * part / 4) for part in range(5)})
    axis, labels = "".join("+" if column in ticks else "-" for column in range(len(errors) + 1)), ""
    values = [edges[column] for column in ticks]
    # A narrow domain needs more digits to tell its ticks apart.
    digits = next(n for n in range(4, 18) if len({float(f"{value:.{n}g}") for value in values}) == len(set(values)))
    for column, value in zip(ticks, values, strict=True):
        text = f"{value:.{digits}g}"
        labels = f"{labels} ".ljust(12 + column - len(text) // 2) + text
    return [*lines, f"  {'':>9}  {axis}", labels]
