"""Compares tests' cycles with those that an earlier run recorded."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from codelet_test.ipu.dims import slices_of
from codelet_test.model.fault import Fault
from codelet_test.model.result import Result

_MOST_LISTED = 10


class Change(NamedTuple):
    name: str
    recorded: int
    cycles: int

    @property
    def percent(self) -> float:
        return 100 * (self.cycles - self.recorded) / self.recorded


def entry_name(result: Result) -> str:
    """Returns what a test is called in a baseline: all that its cycles depend on, and no path."""
    case, name = result.case, result.baseline_key
    if slices_of(case) != 1:
        name += f"  slices:{slices_of(case)}"
    if case.operand_distance is not None:
        name += f"  distance:{case.operand_distance}"
    return f"{name}  (estimated)" if result.settings.device.cycles == "estimated" else name


@dataclass(eq=False)
class Baseline:
    path: str
    recorded: Mapping[str, int]
    # The cycles of the tests that ran. Those of one name count as their slowest.
    found: dict[str, int] = field(default_factory=dict)
    # A shard, or an interrupted run, can't tell which tests are missing.
    is_complete: bool = True

    def judge(self, results: Iterable[Result]) -> list[Result]:
        """Returns the results with their recorded cycles. Those that are slower by the threshold or more fail."""
        return [self._judged(result) if result.settings.device.cycles else result for result in results]

    def _judged(self, result: Result) -> Result:
        name, cycles = entry_name(result), result.cycles or 0
        self.found[name] = max(cycles, self.found.get(name, 0))
        if not cycles or name not in self.recorded:
            return result
        recorded = self.recorded[name]
        result = replace(result, recorded_cycles=recorded)
        percent, threshold = Change(name, recorded, cycles).percent, result.settings.cycle_threshold
        if cycles <= recorded or percent < threshold:
            return result
        message = (
            f"{cycles} cycles against {recorded} in the baseline {self.path}: {percent:.2f}% slower, "
            f"and the threshold is {threshold:g}%"
        )
        return result.failing(Fault("cycles", message))

    @property
    def slower(self) -> list[Change]:
        """Returns the tests that are slower by any amount, the largest change first."""
        return [change for change in self._changes() if change.percent > 0]

    @property
    def faster(self) -> list[Change]:
        return [change for change in self._changes() if change.percent < 0]

    @property
    def new(self) -> list[str]:
        return [name for name in self.found if name not in self.recorded]

    @property
    def missing(self) -> list[str]:
        return [name for name in self.recorded if name not in self.found] if self.is_complete else []

    @property
    def unchanged(self) -> int:
        return sum(cycles == self.recorded.get(name) for name, cycles in self.found.items())

    def _changes(self) -> list[Change]:
        changes = [
            Change(name, recorded, cycles)
            for name, cycles in self.found.items()
            if cycles and (recorded := self.recorded.get(name, cycles)) != cycles
        ]
        return sorted(changes, key=lambda change: -abs(change.percent))


def baseline_lines(baseline: Baseline) -> list[str]:
    """Returns a line of counts, then the first few tests of each sort."""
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
