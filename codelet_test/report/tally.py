"""Counts results, and groups failures by cause."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from codelet_test.check.baseline import Baseline
from codelet_test.check.result import Result
from codelet_test.dealing import ENDED_ITS_WORKER
from codelet_test.diagnosis.diagnose import Diagnosis, diagnose
from codelet_test.diagnosis.pattern import Placement
from codelet_test.plan.case import Case
from codelet_test.plan.shard import WHOLE, Shard
from codelet_test.plan.vertex import Vertex

_MOST_DIAGNOSED = 25


@dataclass
class Cause:
    """The tests of one vertex that have one kind of fault."""

    kind: str
    # The smallest of the run's own tests.
    first: Result
    count: int = 0
    placements: set[Placement] = field(default_factory=set)
    diagnosis: Diagnosis | None = None

    @property
    def smallest(self) -> Result:
        return self.diagnosis.smallest if self.diagnosis else self.first


@dataclass(eq=False)
class Tally:
    """Of one command, or of one options file of a batch."""

    planned: int
    # What was not checked, and why.
    notes: list[str] = field(default_factory=list)
    shrinks: bool = True
    # test, tensor or accuracy; and in a batch, the options file.
    command: str = "test"
    file: str = ""
    seed: int = 1
    shard: Shard = WHOLE
    baseline: Baseline | None = None
    seconds: float = 0
    is_interrupted: bool = False
    statuses: Counter[str] = field(default_factory=Counter)
    causes: dict[tuple[Vertex, str], Cause] = field(default_factory=dict)

    @property
    def total(self) -> int:
        return self.statuses.total()

    @property
    def failed(self) -> int:
        return self.statuses["failed"]

    def add(self, results: Iterable[Result]) -> None:
        for result in results:
            self.statuses[result.status] += 1
            for kind in dict.fromkeys(fault.kind for fault in result.faults) if result.faults else ():
                cause = self.causes.setdefault((result.case.vertex, kind), Cause(kind, result))
                cause.count += 1
                cause.placements.add(Placement.of(result.case))
                if _bulk(result) < _bulk(cause.first):
                    cause.first = result

    def diagnose(self) -> None:
        """Shrinks the first causes. A run with more than these has a fault that is not about size."""
        causes = [cause for cause in self.causes.values() if self._can_be_probed(cause)]
        for cause in causes[: _MOST_DIAGNOSED * self.shrinks]:
            cause.diagnosis = diagnose(cause.first, cause.kind, cause.placements)

    def _can_be_probed(self, cause: Cause) -> bool:
        """A baseline knows only the run's own tests. And further tests run in this process, which must survive."""
        first, crash = cause.first, self.causes.get((cause.first.case.vertex, "crash"))
        is_of_baseline = cause.kind == "cycles" and not (first.comparison and first.comparison.fails)
        # Any assembly misses the estimate at some tiny size, which says nothing about the test that did.
        if cause.kind == "cycles" and first.case.vertex.placer:
            return False
        return not is_of_baseline and not (crash and ENDED_ITS_WORKER in crash.first.faults)

    def failures(self) -> list[list[Cause]]:
        """The causes, with those that one and the same test shows put together."""
        together: dict[Case, list[Cause]] = {}
        for cause in self.causes.values():
            together.setdefault(cause.smallest.case, []).append(cause)
        return list(together.values())

    def summary(self) -> dict[str, int]:
        return {
            "total": self.total,
            **{name: self.statuses[name] for name in ("passed", "failed", "unchecked")},
        }


def _bulk(result: Result) -> tuple[int, int]:
    return result.case.elements, result.case.align
