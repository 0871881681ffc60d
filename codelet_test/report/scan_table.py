"""What every report of a scan says alike: the verdicts in their order, the counts, and the table of times."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from codelet_test.model.kernel import Timing
from codelet_test.model.scanned import STATUSES, KernelRow, Severity


class Rank(NamedTuple):
    """The word that opens a row, the status of a test that it is like, and what it means."""

    word: str
    tone: str
    meaning: str


_FAILURES = {
    Severity.MEMORY: Rank("FAULT", "failed", "a stray access, a crash, a hang or other damage"),
    Severity.GROSS: Rank("WRONG", "failed", "wrong results for ordinary inputs"),
    Severity.EXTREME: Rank("EXTREME", "failed", "different results only for extreme inputs"),
    Severity.SLOWER: Rank("SLOWER", "failed", "less speed-up than the baseline has"),
}
_ROUNDING = Rank("rounding", "passed", "passed, with differences that were measured")
_KNOWN = Rank("known", "unchecked", "it fails as --known-failures says")
_OTHERS = {
    "failed": Rank("FAILED", "failed", "the row says why"),
    "passed": Rank("passed", "passed", "nothing was found"),
    "not-understood": Rank("not understood", "unchecked", "no value was checked"),
    "skipped": Rank("skipped", "unchecked", "never called"),
}


def rank_of(row: KernelRow) -> Rank:
    if row.is_known:
        return _KNOWN
    if row.status == "failed" and row.severity in _FAILURES:
        return _FAILURES[row.severity]
    return _ROUNDING if (row.status, row.severity) == ("passed", Severity.ROUNDING) else _OTHERS[row.status]


def by_rank(rows: Iterable[KernelRow]) -> dict[Rank, list[KernelRow]]:
    ranks: dict[Rank, list[KernelRow]] = {}
    for row in rows:
        ranks.setdefault(rank_of(row), []).append(row)
    return ranks


def counts_line(rows: Sequence[KernelRow]) -> str:
    counts = Counter(row.status for row in rows)
    parts = ", ".join(f"{counts[status]:,} {status.replace('-', ' ')}" for status in STATUSES if counts[status])
    if known := sum(row.is_known for row in rows):
        parts = parts.replace(" failed", f" failed ({known} known)")
    return f"{len(rows):,} kernel{'' if len(rows) == 1 else 's'}{': ' if parts else ''}{parts}"


class Speed(NamedTuple):
    """A line of the table of times."""

    name: str
    timing: Timing
    # The plain twin's is 1, and a kernel with no twin has none.
    speedup: float | None
    recorded_speedup: float | None = None
    # Its verdict, if it fails.
    remark: str = ""

    @property
    def cells(self) -> tuple[str, ...]:
        """Returns what stands under SPEED_HEADINGS."""
        ratios = (f"{ratio:.2f}x" if ratio else "" for ratio in (self.speedup, self.recorded_speedup))
        return self.name, self.timing.ns_text, f"±{self.timing.spread:.0%}", *ratios, self.remark


SPEED_HEADINGS = ("kernel", "ns/element", "spread", "speed-up", "baseline", "verdict")


def side_by_side(rows: Sequence[KernelRow]) -> list[list[Speed]]:
    """Returns each plain twin with its variants, the quickest first; and last, the kernels with no twin.

    A twin is timed beside each of its variants, and its line has the median of those times.
    """
    variants: dict[str, list[Speed]] = {}
    alone: list[Speed] = []
    for row in sorted(rows, key=lambda row: row.number):
        if row.timing:
            remark = rank_of(row).word if row.status == "failed" else ""
            speed = Speed(row.name, row.timing, row.timing.speedup, row.recorded_speedup, remark)
            (variants.setdefault(row.twin, []) if speed.speedup else alone).append(speed)
    families = [
        [_twin_beside(twin, own), *sorted(own, key=lambda each: -(each.speedup or 0))] for twin, own in variants.items()
    ]
    alone = [each for each in alone if each.name not in variants]
    return [*families, alone] if alone else families


def _twin_beside(name: str, variants: Sequence[Speed]) -> Speed:
    times = [(each.timing.reference_ns_per_element or 0, each.timing.reference_spread) for each in variants]
    return Speed(name, Timing(*statistics.median_low(times)), 1)


def speed_cells(families: Sequence[Sequence[Speed]]) -> tuple[list[str], list[list[list[str]]]]:
    """Returns the headings, and the cells of each family's lines, without the columns that are empty."""
    lines = [each.cells for family in families for each in family]
    used = [at for at in range(len(SPEED_HEADINGS)) if any(cells[at] for cells in lines)]
    return [SPEED_HEADINGS[at] for at in used], [[[each.cells[at] for at in used] for each in own] for own in families]


def speed_lines(rows: Sequence[KernelRow]) -> list[str]:
    """Returns the table of times as text, with an empty line between families."""
    headings, families = speed_cells(side_by_side(rows))
    if not families:
        return []
    widths = [
        max(map(len, column)) for column in zip(headings, *(line for own in families for line in own), strict=True)
    ]

    def aligned(cells: Sequence[str]) -> str:
        return "  ".join([cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]).rstrip()

    return [aligned(headings), *(line for own in families for line in (*map(aligned, own), ""))][:-1]
