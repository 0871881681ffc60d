"""What has been measured of a function, and that as a result which every report can take."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from codelet_test.accuracy.ruler import Ruler
from codelet_test.accuracy.space import COLUMNS, Space
from codelet_test.expr.operation import Expression
from codelet_test.frozen import frozen
from codelet_test.model.case import Case, Size
from codelet_test.model.fault import MOST_LINES, Fault
from codelet_test.model.result import Result, Status, Verdict
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.ordinals import values_at
from codelet_test.numerics.rounding import decode
from codelet_test.numerics.text import decimal_and_hex

# The upper ends of the histogram's bins, in ULP.
BIN_EDGES = (0.25, 0.5, 0.75, 1, 2, 4, 16, 256, np.inf)
MOST_KEPT = 16
# It stands for an infinite error, which neither a plot nor JSON can hold.
LARGEST_PLOTTED = 1e300
# Which of a function's inputs were measured. A fault of the kernel's can have stopped it.
Coverage = Literal["exhaustive", "sampled", "shard", "interrupted", "stopped"]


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


@frozen(eq=False)
class AccuracyDetail:
    space: Space
    ruler: Ruler
    score: Score
    coverage: Coverage
    flags: tuple[str, ...]

    def name(self, result: Result) -> str:
        return self.space.spec.label

    def baseline_key(self, result: Result) -> str:
        return self.space.spec.label

    def words(self) -> tuple[str, ...]:
        return ("accuracy", *self.flags)

    def fields(self) -> dict[str, Any]:
        score = self.score
        finite = score.worst[0] if score.worst else None
        worst = score.specials[0] if score.has_wrong_nan_or_infinity else finite
        fields = {
            "max_ulp": _json_number(worst.error if worst else 0),
            "worst_input": self.input_texts(worst) if worst else [],
            "inputs": score.inputs,
            "exhaustive": self.coverage == "exhaustive",
            "max_finite_ulp": _json_number(finite.error if finite else 0),
            "limit_ulp": self.ruler.rule.limit,
            "correctly_rounded": score.correctly_rounded / max(score.inputs, 1),
            "histogram": [
                {"up_to_ulp": _json_number(edge), "inputs": count}
                for edge, count in zip(BIN_EDGES, score.histogram.tolist(), strict=True)
            ],
            "wrong_special_values": score.wrong_specials,
            "wrong_special_inputs": [self.input_texts(finding) for finding in score.specials],
        }
        if worst and worst.vector:
            fields |= {"worst_lane": worst.vector.lane, "worst_vector": self._vector_texts(worst)}
        return fields

    def values_text(self, finding: Finding) -> str:
        """Returns what should have come out, and what did."""
        fmt, expected = self.space.spec.output_type, self.ruler.expected(self.space.values(finding.ordinals))
        actual = np.array([finding.actual], fmt.bits).view(fmt.dtype)
        return f"expected:{decimal_and_hex(fmt, expected, 0)};  actual:{decimal_and_hex(fmt, actual, 0)}"

    def input_texts(self, finding: Finding) -> list[str]:
        return self._exact_texts(finding.ordinals)

    def vector_lines(self, finding: Finding) -> list[str]:
        """Returns the lines that show the whole vector of a finding under --lanes."""
        if not finding.vector:
            return []
        pairs = zip(self.space.operands, self._vector_texts(finding), strict=True)
        vectors = [f"{each.name} = {{{', '.join(texts)}}}" for each, texts in pairs if each.is_full]
        return [f"in lane {finding.vector.lane} of {vectors[0]}", *(f"{'and':>12} {text}" for text in vectors[1:])]

    def plotted_columns(self, merged: int = 1) -> tuple[list[float], list[float]]:
        """Returns the largest error in each column of the plot, and the first operand at the columns' edges.

        Each stands for `merged` of the score's columns. Those at either end that hold only NaNs are left out.
        """
        span, fmt, count = self.space.ranges[0], self.space.formats[0], COLUMNS // merged
        ordinals = [min(span.start + (span.stop - span.start) * k // count, span.stop - 1) for k in range(count + 1)]
        edges = decode(fmt, values_at(fmt, np.array(ordinals))).astype(np.float64)
        first, last = np.flatnonzero(~np.isnan(edges[:-1]) | ~np.isnan(edges[1:]))[[0, -1]]
        errors = self.score.column_errors.reshape(-1, merged).max(axis=1).clip(max=LARGEST_PLOTTED)[first : last + 1]
        # NaNs lie beyond the infinities, at both ends.
        edges = np.where(np.isnan(edges), np.copysign(np.inf, np.arange(count + 1) - count / 2), edges)
        return errors.tolist(), edges[first : last + 2].tolist()

    def faults(self) -> tuple[Fault, ...]:
        """Returns the mismatch, if any value is wrong, and then the kernel's other faults."""
        others = tuple(self.score.faults.values())
        if not (count := self.score.past_limit + self.score.wrong_specials):
            return others
        return Fault("mismatch", "\n".join([*self._wrong_lines(), f"Failed: mismatch on {count} value(s)"])), *others

    def _wrong_lines(self) -> Iterator[str]:
        score = self.score
        if score.past_limit:
            yield f"{score.past_limit:,} value(s) past the limit, the worst:"
            for finding in score.worst_past_limit[: MOST_LINES // 2]:
                yield from self._finding_lines(finding, f"  ({finding.error:.4g} ULP, {self.ruler.rule.demand()})")
        if score.wrong_specials:
            yield f"{score.wrong_specials:,} wrong special value(s), a NaN, an infinity or the sign of a zero:"
            for finding in score.specials[:MOST_LINES]:
                yield from self._finding_lines(finding)

    def _finding_lines(self, finding: Finding, note: str = "") -> list[str]:
        operation, texts = self.space.spec.operation, self.input_texts(finding)
        call = f"{operation.name}({', '.join(texts)})"
        if isinstance(operation, Expression):
            call = operation.applied_to(texts)
        vector_lines = [f"    {line}" for line in self.vector_lines(finding)]
        return [f"  {call}  =>  {self.values_text(finding)}{note}", *vector_lines]

    def _vector_texts(self, finding: Finding) -> list[list[str]]:
        """Returns all the lanes of each input."""
        lanes = map(self._exact_texts, finding.vector.ordinals if finding.vector else ())
        return list(map(list, zip(*lanes, strict=True)))

    def _exact_texts(self, ordinals: tuple[int, ...]) -> list[str]:
        return list(map(_exact_text, self.space.formats, self.space.values(ordinals)))


def result_of(subject: Subject, settings: Settings, detail: AccuracyDetail) -> Result:
    """Returns the one result of a function. Its size is the number of inputs that were measured."""
    score, faults = detail.score, detail.faults()
    status: Status = "unchecked" if detail.coverage == "interrupted" else "passed"
    verdict = Verdict("failed" if faults else status, faults, not score.has_number if score.inputs else None)
    return Result(
        subject, Case(Size((score.inputs,)), (score.inputs, 1), (score.inputs,)), settings, verdict, detail=detail
    )


def _exact_text(fmt: Format, stored: Array) -> str:
    """Returns an integer in decimal, and a float in hex, as C's %a writes it."""
    value = decode(fmt, stored)[0].item()
    return re.sub(r"\.?0*p", "p", value.hex()).replace("0xp", "0x0p") if fmt.is_float else str(value)


def _json_number(value: float) -> float | str:
    return value if math.isfinite(value) else "inf"
