"""Counts results, and groups failures by cause."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from codelet_test.check.result import Result
from codelet_test.plan.vertex import Vertex


@dataclass
class Cause:
    """The tests of one vertex that have one kind of fault."""

    kind: str
    smallest: Result
    count: int = 0


@dataclass
class Tally:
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
                if _bulk(result) < _bulk(cause.smallest):
                    cause.smallest = result

    def failures(self) -> list[list[Cause]]:
        """The causes, with those that one and the same test shows put together."""
        together: dict[int, list[Cause]] = {}
        for cause in self.causes.values():
            together.setdefault(id(cause.smallest), []).append(cause)
        return list(together.values())

    def summary(self) -> dict[str, int]:
        return {
            "total": self.total,
            **{name: self.statuses[name] for name in ("passed", "failed", "unchecked")},
        }


def _bulk(result: Result) -> tuple[int, int]:
    return result.case.elements, result.case.align
