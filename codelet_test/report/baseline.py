"""Compares tests' cycles, and C kernels' speed-ups, with those that an earlier run recorded."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from codelet_test.ipu.dims import slices_of
from codelet_test.model.fault import Fault
from codelet_test.model.result import Result

_MOST_LISTED = 10
# A call's own cost and the clock's noise, which make the ratio of two short times vague.
_NS_OF_DOUBT = 4


class Speedup(NamedTuple):
    """A reference call's time over a kernel's, and by what share of itself it may be out."""

    speedup: float
    spread: float

    def is_below(self, other: "Speedup", percent: float = 0) -> bool:
        """Returns whether it is lower by so much, even at its highest and with the other at its lowest."""
        return self.speedup * (1 + self.spread) < other.speedup / (1 + other.spread) * (1 - percent / 100)


def speedup_of(result: Result) -> Speedup | None:
    timing = result.verdict.metrics.timing
    if not (timing and timing.speedup and timing.reference_ns_per_element):
        return None
    shorter_call = min(timing.ns_per_element, timing.reference_ns_per_element) * max(result.case.elements, 1)
    return Speedup(timing.speedup, timing.spread + timing.reference_spread + _NS_OF_DOUBT / shorter_call)


class Change(NamedTuple):
    name: str
    recorded: int
    cycles: int

    @property
    def percent(self) -> float:
        return 100 * (self.cycles - self.recorded) / self.recorded

    @property
    def figures(self) -> tuple[str, str]:
        return f"{self.recorded:,}", f"{self.cycles:,}"

    def __str__(self) -> str:
        return f"{self.name}: {self.recorded} -> {self.cycles} cycles ({self.percent:+.2f}%)"


class SpeedupChange(NamedTuple):
    name: str
    recorded: float
    speedup: float

    @property
    def percent(self) -> float:
        """Returns the change in the kernel's time, if the reference call's is taken to be the same."""
        return 100 * (self.recorded / self.speedup - 1)

    @property
    def figures(self) -> tuple[str, str]:
        return f"{self.recorded:.2f}x", f"{self.speedup:.2f}x"

    def __str__(self) -> str:
        return f"{self.name}: speed-up {' -> '.join(self.figures)}"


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
    recorded_speedups: Mapping[str, Speedup] = field(default_factory=dict)
    # The cycles of the tests that ran. Those of one name count as their slowest.
    found: dict[str, int] = field(default_factory=dict)
    speedups: dict[str, Speedup] = field(default_factory=dict)
    # A shard, or an interrupted run, can't tell which tests are missing.
    is_complete: bool = True

    def judge(self, results: Iterable[Result]) -> list[Result]:
        """Returns the results with their recorded cycles. Those that are slower by the threshold or more fail."""
        return [
            self._judged(each) if each.settings.device.cycles else self._judged_by_speedup(each) for each in results
        ]

    def has_fallen(self, result: Result) -> bool:
        """Returns whether its speed-up is lower than recorded by the threshold, beyond the spreads of both."""
        if not (now := speedup_of(result)) or not (recorded := self.recorded_speedups.get(entry_name(result))):
            return False
        return now.is_below(recorded, result.settings.cycle_threshold)

    def _judged_by_speedup(self, result: Result) -> Result:
        if not (now := speedup_of(result)):
            return result
        name = entry_name(result)
        self.speedups[name] = min(now, self.speedups.get(name, now))
        if not (recorded := self.recorded_speedups.get(name)):
            return result
        result = replace(result, recorded_speedup=recorded.speedup)
        if not self.has_fallen(result):
            return result
        message = (
            f"a speed-up of {now.speedup:.2f}x ±{now.spread:.0%} against {recorded.speedup:.2f}x "
            f"±{recorded.spread:.0%} in the baseline {self.path}: {1 - now.speedup / recorded.speedup:.0%} less, "
            f"and the threshold is {result.settings.cycle_threshold:g}%"
        )
        return result.failing(Fault("cycles", message))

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
    def slower(self) -> list[Change | SpeedupChange]:
        """Returns the tests that are slower by any amount that can be measured, the largest change first."""
        return [change for change in self._changes() if change.percent > 0]

    @property
    def faster(self) -> list[Change | SpeedupChange]:
        return [change for change in self._changes() if change.percent < 0]

    @property
    def new(self) -> list[str]:
        known = self.recorded.keys() | self.recorded_speedups
        return [name for name in (*self.found, *self.speedups) if name not in known]

    @property
    def missing(self) -> list[str]:
        seen = self.found.keys() | self.speedups
        names = (*self.recorded, *self.recorded_speedups) if self.is_complete else ()
        return [name for name in names if name not in seen]

    @property
    def matches_nothing(self) -> bool:
        return 0 < len(self.found) + len(self.speedups) == len(self.new)

    @property
    def unchanged(self) -> int:
        same_speedups = len(self.speedups.keys() & self.recorded_speedups) - len(self._speedup_changes())
        return sum(cycles == self.recorded.get(name) for name, cycles in self.found.items()) + same_speedups

    def _speedup_changes(self) -> list[SpeedupChange]:
        return [
            SpeedupChange(name, recorded.speedup, now.speedup)
            for name, now in self.speedups.items()
            if (recorded := self.recorded_speedups.get(name)) and (now.is_below(recorded) or recorded.is_below(now))
        ]

    def _changes(self) -> list[Change | SpeedupChange]:
        changes: list[Change | SpeedupChange] = [
            Change(name, recorded, cycles)
            for name, cycles in self.found.items()
            if cycles and (recorded := self.recorded.get(name, cycles)) != cycles
        ]
        return sorted([*changes, *self._speedup_changes()], key=lambda change: -abs(change.percent))


def baseline_lines(baseline: Baseline) -> list[str]:
    """Returns a line of counts, then the first few tests of each sort."""
    listed = {"slower": list(map(str, baseline.slower)), "faster": list(map(str, baseline.faster))}
    listed |= {"new": baseline.new, "missing": baseline.missing} if baseline.is_complete else {"new": baseline.new}
    counts = ", ".join(f"{len(texts)} {sort}" for sort, texts in listed.items())
    lines = [f"Against the baseline {baseline.path}: {counts}, {baseline.unchanged} unchanged"]
    for sort, texts in listed.items():
        lines += [f"  {sort:8}{text}" for text in texts[:_MOST_LISTED]]
        if len(texts) > _MOST_LISTED:
            lines.append(f"  {sort:8}... and {len(texts) - _MOST_LISTED} more, which --json lists")
    return lines
