"""A comparison with a baseline, as text."""

from codelet_test.report.baseline import Baseline

_MOST_LISTED = 10


def baseline_lines(baseline: Baseline) -> list[str]:
    """A line of counts, then the first few tests of each sort."""
    listed = {
        sort: [f"{c.name}: {c.recorded} -> {c.cycles} cycles ({c.percent:+.2f}%)" for c in changes]
        for sort, changes in (("slower", baseline.slower), ("faster", baseline.faster))
    }
    listed |= {"new": baseline.new, "missing": baseline.missing} if baseline.is_complete else {"new": baseline.new}
    counts = ", ".join(f"{len(texts)} {sort}" for sort, texts in listed.items())
    lines = [f"Against the baseline {baseline.path}: {counts}, {baseline.unchanged} unchanged"]
    for sort, texts in listed.items():
        lines += [f"  {sort:8}{text}" for text in texts[:_MOST_LISTED]]
        if len(texts) > _MOST_LISTED:
            lines.append(f"  {sort:8}... and {len(texts) - _MOST_LISTED} more, which --json lists")
    return lines
