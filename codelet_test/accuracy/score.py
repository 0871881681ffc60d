"""What has been measured of a function so far. Scores of separate inputs add up."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from codelet_test.accuracy.space import COLUMNS
from codelet_test.model.fault import Fault
from codelet_test.numerics.formats import Array

# The upper ends of the histogram's bins, in ULP.
BIN_EDGES = (0.25, 0.5, 0.75, 1, 2, 4, 16, 256, np.inf)
MOST_KEPT = 16


class Vector(NamedTuple):
    """With --lanes: the lane of an input, and the ordinals of the inputs in all lanes."""

    lane: int
    ordinals: tuple[tuple[int, ...], ...]


class Finding(NamedTuple):
    error: float
    # The inputs, as ordinals, and the bits of the value that came out.
    ordinals: tuple[int, ...]
    actual: int
    vector: Vector | None = None


@dataclass
class Score:
    inputs: int = 0
    correctly_rounded: int = 0
    # Numbers past the limit; and NaNs, infinities and zeros' signs that are wrong, which no figure below includes.
    past_limit: int = 0
    wrong_specials: int = 0
    has_wrong_nan_or_infinity: bool = False
    histogram: Array = field(default_factory=lambda: np.zeros(len(BIN_EDGES), np.int64))
    # The largest error in each column of the plot; -1 where nothing was measured.
    column_errors: Array = field(default_factory=lambda: np.full(COLUMNS, -1.0))
    # The worst of different pieces, worst first; the worst of those past the limit; the first wrong special values.
    worst: list[Finding] = field(default_factory=list)
    worst_past_limit: list[Finding] = field(default_factory=list)
    specials: list[Finding] = field(default_factory=list)
    # Of other kinds than mismatch: the first of each.
    faults: dict[str, Fault] = field(default_factory=dict)
    is_stopped: bool = False
    # Whether any result is, or should be, something else than NaN.
    has_number: bool = False
    # Of inputs that were measured before, in other vectors. They can be the worst, but are not counted twice.
    is_repeat: bool = False

    def add(self, other: "Score") -> None:
        if other.is_repeat:
            self.past_limit = self.past_limit or other.past_limit
            self.wrong_specials = self.wrong_specials or other.wrong_specials
        else:
            self.inputs += other.inputs
            self.correctly_rounded += other.correctly_rounded
            self.past_limit += other.past_limit
            self.wrong_specials += other.wrong_specials
            self.histogram += other.histogram
        self.has_wrong_nan_or_infinity |= other.has_wrong_nan_or_infinity
        np.maximum(self.column_errors, other.column_errors, out=self.column_errors)
        self.worst = worst_first(self.worst + other.worst)
        self.worst_past_limit = worst_first(self.worst_past_limit + other.worst_past_limit)
        self.specials = worst_first(self.specials + other.specials)
        self.faults = other.faults | self.faults
        self.is_stopped |= other.is_stopped
        self.has_number |= other.has_number


def worst_first(findings: list[Finding]) -> list[Finding]:
    """Returns the worst few distinct findings. Of equal errors, the earlier comes first."""
    distinct = {(finding.ordinals, finding.actual): finding for finding in reversed(findings)}
    firsts = dict.fromkeys(distinct[finding.ordinals, finding.actual] for finding in findings)
    return sorted(firsts, key=lambda finding: -finding.error)[:MOST_KEPT]
