"""Compares a test's cycles on two devices."""

from typing import NamedTuple

from codelet_test.model.case import Case
from codelet_test.model.fault import Fault
from codelet_test.model.settings import Settings

# Assembly has a set-up of its own, which below this many cycles can differ from the estimate's by the threshold.
LEAST_SWEPT_CYCLES = 2000


class CycleComparison(NamedTuple):
    first_name: str
    first: int
    second_name: str
    second: int
    threshold: float
    # Why a difference says nothing here.
    excuse: str = ""

    @property
    def percent(self) -> float:
        return 100 * (self.second - self.first) / self.first

    @property
    def fails(self) -> bool:
        return self._is_apart and not self.excuse

    @property
    def _is_apart(self) -> bool:
        return abs(self.percent) >= self.threshold

    def __str__(self) -> str:
        return (
            f"{self.first_name}:{self.first:8};  {self.second_name}:{self.second:8};   "
            f"diff ={self.second - self.first:4}  {self.percent:7.2f}%"
            + (f"  (not judged: {self.excuse})" if self.excuse and self._is_apart else "")
        )

    def fault(self) -> Fault:
        message = (
            f"{self.first} cycles ({self.first_name}) against {self.second} ({self.second_name}): "
            f"{abs(self.percent):.2f}% apart, and the threshold is {self.threshold:g}%"
        )
        if self.first > 1.5 * self.second:
            message += "\nlook for accesses narrower than 64 bits, work done twice, or workers left idle"
        return Fault("cycles", message)


def compared(case: Case, settings: Settings, counted: int, estimated: int) -> CycleComparison | None:
    if not (other := settings.compare_with):
        return None
    first, second = (counted if device.cycles == "counted" else estimated for device in (settings.device, other))
    excuse = ""
    if case.vertex.placer and settings.is_sweep and estimated < LEAST_SWEPT_CYCLES:
        excuse = "mostly set-up"
    elif case.vertex.placer and case.operand_distance and counted < estimated:
        excuse = "quicker than the loop for adjacent operands"
    return CycleComparison(settings.device.name, first, other.name, second, settings.cycle_threshold, excuse)
