"""A function's accuracy, as a result that every report can take."""

import math
import re
import shlex
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from codelet_test.accuracy.score import BIN_EDGES, Finding, Score
from codelet_test.accuracy.space import COLUMNS, Space
from codelet_test.expr.operation import Expression
from codelet_test.model.case import Case
from codelet_test.model.fault import MOST_LINES, Fault
from codelet_test.model.result import Result
from codelet_test.model.settings import Settings
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode
from codelet_test.numerics.text import decimal_and_hex
from codelet_test.plan.sizes import Size
from codelet_test.reference.elementwise import Reference, references


@dataclass(slots=True, repr=False, kw_only=True)
class Accuracy(Result):
    space: Space
    score: Score
    # exhaustive, sampled, shard, interrupted, or stopped by a fault.
    coverage: str
    flags: tuple[str, ...] = field(default=())

    @classmethod
    def of(cls, space: Space, score: Score, settings: Settings, asked_for_all: bool, coverage: str) -> "Accuracy":
        case = Case(space.vertex, Size((score.inputs,)), (score.inputs,))
        status = "unchecked" if coverage == "interrupted" else "passed"
        flags = (*space.vertex.flags, *settings.flags, *["--exhaustive"] * asked_for_all)
        result = cls(case, settings, 0, 0, 0, status, space=space, score=score, coverage=coverage, flags=flags)
        result.faults = (*result._mismatch(), *score.faults.values())
        result.status = "failed" if result.faults else status
        if score.inputs:
            result.expects_only_nan = not score.has_number
        return result

    @property
    def name(self) -> str:
        return self.case.vertex.label

    @property
    def repro(self) -> str:
        return shlex.join(["codelet-test", "accuracy", *self.flags])

    @property
    def reference(self) -> Reference:
        return references(self.case.vertex, self.settings.max_ulp)[0].for_accuracy()

    @property
    def limit_text(self) -> str:
        return self.reference.demand()

    def call_text(self, finding: Finding) -> str:
        """The inputs, and what should have come out and did."""
        inputs, fmt = self.space.values(finding.ordinals), self.reference.format
        actual = np.array([finding.actual], fmt.bits).view(fmt.dtype)
        operation, texts = self.case.vertex.operation, self.input_texts(finding)
        call = (
            operation.applied_to(texts)
            if isinstance(operation, Expression)
            else f"{operation.name}({', '.join(texts)})"
        )
        return (
            f"{call}  =>  "
            f"expected:{decimal_and_hex(fmt, self.reference.expected(inputs), 0)};  "
            f"actual:{decimal_and_hex(fmt, actual, 0)}"
        )

    def input_texts(self, finding: Finding) -> list[str]:
        return list(map(_exact_text, self.space.formats, self.space.values(finding.ordinals)))

    def vector_texts(self, finding: Finding) -> list[list[str]]:
        """With --lanes: for each input, all its lanes."""
        lanes = (
            (map(_exact_text, self.space.formats, self.space.values(each)) for each in finding.vector.ordinals)
            if finding.vector
            else ()
        )
        return list(map(list, zip(*lanes, strict=True)))

    def vector_lines(self, finding: Finding) -> list[str]:
        if not finding.vector:
            return []
        pairs = zip(self.case.vertex.inputs, self.vector_texts(finding), strict=True)
        vectors = [f"{each.name} = {{{', '.join(texts)}}}" for each, texts in pairs if each.extent == "full"]
        return [f"in lane {finding.vector.lane} of {vectors[0]}", *(f"{'and':>12} {text}" for text in vectors[1:])]

    def column_starts(self) -> list[float]:
        """The first operand at the left edge of each of the plot's columns, and at the right edge of the last."""
        span, fmt = self.space.ranges[0], self.space.formats[0]
        ordinals = [
            min(span.start + (span.stop - span.start) * k // COLUMNS, span.stop - 1) for k in range(COLUMNS + 1)
        ]
        others = tuple(each.start for each in self.space.ranges[1:])
        return [float(decode(fmt, self.space.values((ordinal, *others))[0])[0]) for ordinal in ordinals]

    def as_dict(self) -> dict[str, Any]:
        score = self.score
        finite = score.worst[0] if score.worst else None
        worst = score.specials[0] if score.has_wrong_nan_or_infinity else finite
        return Result.as_dict(self) | {
            "name": self.name,
            "max_ulp": _json_number(worst.error if worst else 0),
            "worst_input": self.input_texts(worst) if worst else [],
            "inputs": score.inputs,
            "exhaustive": self.coverage == "exhaustive",
            "max_finite_ulp": _json_number(finite.error if finite else 0),
            "limit_ulp": self.reference.limit,
            "correctly_rounded": score.correctly_rounded / max(score.inputs, 1),
            "histogram": [
                {"up_to_ulp": _json_number(edge), "inputs": count}
                for edge, count in zip(BIN_EDGES, score.histogram.tolist(), strict=True)
            ],
            "wrong_special_values": score.wrong_specials,
            "wrong_special_inputs": [self.input_texts(finding) for finding in score.specials],
            **(
                {"worst_lane": worst.vector.lane, "worst_vector": self.vector_texts(worst)}
                if worst and worst.vector
                else {}
            ),
        }

    def _mismatch(self) -> list[Fault]:
        score, lines = self.score, []
        if score.past_limit:
            lines.append(f"{score.past_limit:,} value(s) past the limit, the worst:")
            for finding in score.worst_past_limit[: MOST_LINES // 2]:
                lines.append(f"  {self.call_text(finding)}  ({finding.error:.4g} ULP, {self.limit_text})")
                lines += [f"    {line}" for line in self.vector_lines(finding)]
        if score.wrong_specials:
            lines.append(f"{score.wrong_specials:,} wrong special value(s), a NaN, an infinity or the sign of a zero:")
            for finding in score.specials[:MOST_LINES]:
                lines += [f"  {self.call_text(finding)}", *(f"    {line}" for line in self.vector_lines(finding))]
        count = score.past_limit + score.wrong_specials
        return [Fault("mismatch", "\n".join([*lines, f"Failed: mismatch on {count} value(s)"]))] if count else []


def _exact_text(fmt: Format, stored: Array) -> str:
    """A float in hex, as C's %a writes it."""
    value = decode(fmt, stored)[0].item()
    return re.sub(r"\.?0*p", "p", value.hex()).replace("0xp", "0x0p") if fmt.is_float else str(value)


def _json_number(value: float) -> float | str:
    return value if math.isfinite(value) else "inf"
