"""The outcome of one test."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from codelet_test.engine.cycles import CycleComparison
from codelet_test.model.case import Case
from codelet_test.model.fault import Fault
from codelet_test.model.kernel import Profile, Timing
from codelet_test.model.settings import Settings
from codelet_test.numerics.formats import Array


@dataclass(slots=True, repr=False)
class Result:
    """`name`, `status`, `faults`, `cycles`, `estimated_cycles`, `repro` and `as_dict()` are public."""

    case: Case
    settings: Settings
    batch: int
    tile: int
    memory: int
    status: str
    faults: tuple[Fault, ...] = ()
    cycles: int | None = None
    estimated_cycles: int | None = None
    worker_cycles: Sequence[float] | None = None
    comparison: CycleComparison | None = None
    # For --print-buffers: the inputs as they were, then the outputs.
    buffers: tuple[Array, ...] = ()
    # For a one-worker vertex that runs beside others on its tile: which worker has it.
    worker: int | None = None
    # For a native kernel that passed, with --cycles.
    timing: Timing | None = None
    # What --baseline holds for it.
    recorded_cycles: int | None = None
    # For assembly: the cost of starting it, which `cycles` leaves out; and what --report and --trace show.
    launch_cycles: int | None = None
    profile: Profile | None = None
    trace: Sequence[str] = ()
    # Why it was left unchecked, where only running it could tell.
    note: str = ""
    # Of the whole group that it ran in; None if that had no value to check.
    expects_only_nan: bool | None = None

    @property
    def name(self) -> str:
        return self.case.name

    @property
    def lasting_name(self) -> str:
        """One that no other command gives to a different test."""
        return self.name

    @property
    def repro(self) -> str:
        """The command that runs exactly this test again."""
        return shlex.join(["codelet-test", *self.case.flags, *self.settings.flags])

    def as_dict(self) -> dict[str, Any]:
        """The test's entry in a JSON report."""
        case, vertex = self.case, self.case.vertex
        return {
            "name": self.name,
            "vertex": vertex.name,
            "operation": vertex.operation.name,
            "data_type": vertex.data_type.name,
            "output_type": vertex.output_type.name,
            "size": list(case.at_full_length.rows),
            "align": case.align,
            "batch": self.batch,
            "tile": self.tile,
            "status": self.status,
            "faults": [{"kind": fault.kind, "message": fault.message} for fault in self.faults],
            "cycles": self.cycles,
            "estimated_cycles": self.estimated_cycles,
            **({"launch_cycles": self.launch_cycles} if self.launch_cycles else {}),
            "repro": self.repro,
            **self._variant_fields(),
            **self._timing_fields(),
        }

    def _variant_fields(self) -> dict[str, Any]:
        vertex, fields = self.case.vertex, dict[str, Any]()
        if vertex.params:
            fields["params"] = {p.name: p.value if math.isfinite(p.value) else str(p.value) for p in vertex.params}
        if vertex.alias:
            fields["alias"] = vertex.alias.name
        return fields

    def _timing_fields(self) -> dict[str, float]:
        if not (timing := self.timing):
            return {}
        fields = {"ns_per_element": timing.ns_per_element, "ns_per_element_spread": timing.spread}
        if timing.reference_ns_per_element and timing.speedup:
            fields |= {"reference_ns_per_element": timing.reference_ns_per_element, "speedup": timing.speedup}
        return fields

    def __repr__(self) -> str:
        return f"<{self.name}: {', '.join(fault.kind for fault in self.faults) or self.status}>"
