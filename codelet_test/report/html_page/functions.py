"""What the page shows of the functions that `accuracy` measured."""

import math
from collections.abc import Sequence
from typing import Any

from codelet_test.accuracy.result import AccuracyDetail
from codelet_test.model.result import Result
from codelet_test.report.accuracy_text import bins, figures, ulps
from codelet_test.report.html_page.text import packed, visible
from codelet_test.report.summary import RunSummary

# JSON has no infinity.
_LARGEST_ERROR = 1e300


class Functions:
    MOST = 1000

    def __init__(self) -> None:
        self.total = 0
        self.shown: list[dict[str, Any]] = []

    def add(self, summary: RunSummary, results: Sequence[Result]) -> None:
        for result in results:
            self.total += 1
            if self.total <= self.MOST:
                self.shown.append(_function(summary, result))

    def data(self) -> str:
        return packed(self.shown)


def _function(summary: RunSummary, result: Result) -> dict[str, Any]:
    detail = result.detail
    assert isinstance(detail, AccuracyDetail)
    entry, starts = detail.fields(), detail.column_starts()
    # NaNs lie beyond the infinities, at both ends.
    edges = [math.copysign(math.inf, 2 * at - len(starts)) if math.isnan(x) else x for at, x in enumerate(starts)]
    errors = detail.score.column_errors.clip(max=_LARGEST_ERROR).tolist()
    shown = [at for at in range(len(errors)) if not (math.isnan(starts[at]) and math.isnan(starts[at + 1]))]
    return {
        "label": visible(result.name),
        "file": visible(summary.file),
        "status": result.status,
        "error": ulps(float(entry["max_ulp"])),
        "worst": ", ".join(entry["worst_input"]),
        "inputs": f"all {entry['inputs']:,}" if entry["exhaustive"] else f"{entry['inputs']:,}",
        "figures": visible("\n".join(figures(detail))),
        "limit": None if entry["limit_ulp"] is None else min(entry["limit_ulp"], _LARGEST_ERROR),
        "operand": detail.space.operands[0].name,
        "bins": list(bins(detail).items()),
        "edges": list(map(repr, edges[shown[0] : shown[-1] + 2])),
        "errors": [None if errors[at] < 0 else errors[at] for at in shown],
    }
