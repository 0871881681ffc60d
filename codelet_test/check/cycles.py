"""Compares a test's cycles on two devices."""

from typing import NamedTuple

from codelet_test.check.fault import Fault


class CycleComparison(NamedTuple):
    first_name: str
    first: int
    second_name: str
    second: int
    threshold: float

    @property
    def percent(self) -> float:
        return 100 * (self.second - self.first) / self.first

    @property
    def fails(self) -> bool:
        return abs(self.percent) >= self.threshold

    def __str__(self) -> str:
        return (
            f"{self.first_name}:{self.first:8};  {self.second_name}:{self.second:8};   "
            f"diff ={self.second - self.first:4}  {self.percent:7.2f}%"
        )

    def fault(self) -> Fault:
        message = (
            f"{self.first} cycles ({self.first_name}) against {self.second} ({self.second_name}): "
            f"{abs(self.percent):.2f}% apart, and the threshold is {self.threshold:g}%"
        )
        if self.first > 1.5 * self.second:
            message += "\nlook for accesses narrower than 64 bits, work done twice, or workers left idle"
        return Fault("cycles", message)
