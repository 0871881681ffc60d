"""The outcome of one test."""

import math
import shlex
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Protocol

from codelet_test.model.case import Case
from codelet_test.model.fault import Fault
from codelet_test.model.kernel import Metrics
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array

Status = Literal["passed", "failed", "unchecked"]


class CycleComparison(NamedTuple):
    """A test's cycles on the two devices of `--compare-cycles`."""

    first_name: str
    first: int
    second_name: str
    second: int
    threshold: float
    # Why a difference says nothing here.
    skip_reason: str = ""

    @property
    def percent(self) -> float:
        return 100 * (self.second - self.first) / self.first

    @property
    def fails(self) -> bool:
        return self._is_apart and not self.skip_reason

    @property
    def _is_apart(self) -> bool:
        return abs(self.percent) >= self.threshold

    def __str__(self) -> str:
        return (
            f"{self.first_name}:{self.first:8};  {self.second_name}:{self.second:8};   "
            f"diff ={self.second - self.first:4}  {self.percent:7.2f}%"
            + (f"  (not judged: {self.skip_reason})" if self.skip_reason and self._is_apart else "")
        )


class Verdict(NamedTuple):
    """All that only running a test can tell. It holds no kernel, so it can come from another process."""

    status: Status
    faults: tuple[Fault, ...] = ()
    # Whether its whole group expected nothing but NaN; None if that had no value to check.
    expects_only_nan: bool | None = None
    # Its cycles are those of the run's device, which may be the estimated ones.
    metrics: Metrics = Metrics()
    estimated_cycles: int | None = None
    comparison: CycleComparison | None = None
    # The test on the data that this verdict is about, if that is one of its retries.
    retry: Case | None = None
    # For --print-buffers: the inputs as they were, then the outputs.
    buffers: tuple[Array, ...] = ()
    # Why it was left unchecked.
    note: str = ""


class Detail(Protocol):
    """What a result of `accuracy` or `tensor` has besides, and the names that it goes by."""

    def name(self, result: "Result") -> str: ...

    def baseline_key(self, result: "Result") -> str: ...

    def words(self) -> tuple[str, ...]:
        """Returns the command's words that give this result again."""

    def fields(self) -> dict[str, Any]:
        """Returns its further fields in a JSON report."""


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Result:
    """`name`, `status`, `faults`, `cycles`, `estimated_cycles`, `repro` and `as_dict()` are public."""

    subject: Subject
    case: Case
    settings: Settings
    verdict: Verdict
    # Where its memory and its cycles are booked.
    batch: int = 0
    tile: int = 0
    memory: int = 0
    # What --baseline holds for it.
    recorded_cycles: int | None = None
    detail: Detail | None = None
    # Those that --known-failures lists. They are not among `faults`.
    known_faults: tuple[Fault, ...] = ()
    recorded_speedup: float | None = None

    @property
    def name(self) -> str:
        return self.detail.name(self) if self.detail else self.subject.name_of(self.case)

    @property
    def baseline_key(self) -> str:
        """Returns a name that no other command gives to a different test."""
        return self.detail.baseline_key(self) if self.detail else self.name

    @property
    def status(self) -> Status:
        return self.verdict.status

    @property
    def faults(self) -> tuple[Fault, ...]:
        return self.verdict.faults

    @property
    def cycles(self) -> int | None:
        return self.verdict.metrics.cycles

    @property
    def estimated_cycles(self) -> int | None:
        return self.verdict.estimated_cycles

    @property
    def repro(self) -> str:
        """Returns the command that runs exactly this test again; or Python, if no command can name its callable."""
        words = self.detail.words() if self.detail else (*self.subject.flags_of(self.case), *self.settings.flags)
        if callables := self.settings.callables:
            return f"codelet_test.check({', '.join([callables[0], *map(repr, words), *callables[1:]])}).assert_passed()"
        return shlex.join(["codelet-test", *words])

    @property
    def is_known_failure(self) -> bool:
        return bool(self.known_faults) and not self.faults

    def failing(self, fault: Fault) -> "Result":
        """Returns a copy that has this fault too."""
        return replace(self, verdict=self.verdict._replace(status="failed", faults=(*self.faults, fault)))

    def as_dict(self) -> dict[str, Any]:
        """Returns the test's entry in a JSON report."""
        spec, metrics = self.subject.spec, self.verdict.metrics
        fields: dict[str, Any] = {
            "name": self.name,
            "vertex": self.subject.naming.name,
            "operation": spec.operation.name,
            "data_type": spec.data_type.name,
            "output_type": spec.output_type.name,
            "size": list(self.case.at_full_length.rows),
            "align": self.case.align,
            "batch": self.batch,
            "tile": self.tile,
            "status": self.status,
            "faults": [{"kind": fault.kind, "message": fault.message} for fault in self.faults],
            "cycles": self.cycles,
            "estimated_cycles": self.estimated_cycles,
        }
        for dim in spec.signature.dims:
            if dim.kind != "derived":
                fields.setdefault("dims" if dim.kind == "variable" else "strides", {})[dim.name] = self.case.dims[
                    dim.index
                ]
        if metrics.launch_cycles:
            fields["launch_cycles"] = metrics.launch_cycles
        if self.known_faults:
            fields["known_faults"] = [{"kind": fault.kind, "message": fault.message} for fault in self.known_faults]
        fields["repro"] = self.repro
        if spec.params:
            fields["params"] = {p.name: p.value if math.isfinite(p.value) else str(p.value) for p in spec.params}
        if out := spec.signature.aliased:
            fields["alias"] = out.alias_name
        if metrics.timing:
            fields |= metrics.timing.fields()
        return fields | self.detail.fields() if self.detail else fields

    def __repr__(self) -> str:
        return f"<{self.name}: {', '.join(fault.kind for fault in self.faults) or self.status}>"
