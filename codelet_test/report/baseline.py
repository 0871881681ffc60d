"""Compares tests' cycles with those that an earlier run recorded."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from codelet_test.model.fault import Fault
from codelet_test.model.result import Result


class Change(NamedTuple):
    name: str
    recorded: int
    cycles: int

    @property
    def percent(self) -> float:
        return 100 * (self.cycles - self.recorded) / self.recorded


def entry_name(result: Result) -> str:
    """What a test is called in a baseline: all that its cycles depend on, and no path."""
    case, name = result.case, result.lasting_name
    if case.slices != 1:
        name += f"  slices:{case.slices}"
    if case.operand_distance is not None:
        name += f"  distance:{case.operand_distance}"
    return name + "  (estimated)" * (result.settings.device.cycles == "estimated")


@dataclass(eq=False)
class Baseline:
    path: str
    recorded: Mapping[str, int]
    # Of the tests that ran. Those of one name count as their slowest.
    found: dict[str, int] = field(default_factory=dict)
    # A shard, or an interrupted run, can't tell which tests are missing.
    is_complete: bool = True

    def judge(self, results: Iterable[Result]) -> None:
        """Fails those that are slower by the threshold or more."""
        for result in results:
            if not result.settings.device.cycles:
                continue
            name, cycles = entry_name(result), result.cycles or 0
            self.found[name] = max(cycles, self.found.get(name, 0))
            if not cycles or name not in self.recorded:
                continue
            result.recorded_cycles = recorded = self.recorded[name]
            percent, threshold = Change(name, recorded, cycles).percent, result.settings.cycle_threshold
            if cycles > recorded and percent >= threshold:
                message = (
                    f"{cycles} cycles against {recorded} in the baseline {self.path}: {percent:.2f}% slower, "
                    f"and the threshold is {threshold:g}%"
                )
                result.faults, result.status = (*result.faults, Fault("cycles", message)), "failed"

    @property
    def slower(self) -> list[Change]:
        """By any amount; the largest change first."""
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
