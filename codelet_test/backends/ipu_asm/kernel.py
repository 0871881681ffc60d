"""Runs an assembly vertex's tests, one after another."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from codelet_test.backends.ipu_asm.machine import Machine, Test
from codelet_test.backends.ipu_asm.placement import Placer
from codelet_test.backends.ipu_asm.program import Program
from codelet_test.backends.ipu_asm.state import Unfit
from codelet_test.errors import UsageError
from codelet_test.ipu.addresses import row_addresses
from codelet_test.model.case import Case
from codelet_test.model.kernel import Job, Kernel, Metrics, Mode, Observation, SourceLine, Traits
from codelet_test.model.limits import SMALL_SIZES, VECTOR_BYTES, WORKERS
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec

# Of a compute set on hardware, from a published measurement; see docs/assembly.md.
LAUNCH_CYCLES = 77
# The budget of slots: for a test, and for each element and row. The second pair is for a vertex that is known to hang.
_BUDGET, _BUDGET_AFTER_A_HANG = (200_000, 1000), (5000, 50)
_SLOTS_PER_SECOND = 2_000_000
# After so many tests that hung, or slots in them, the rest of a job is not run.
# Once all jobs together have wasted that many slots, only small tests are.
_MOST_HANGS, _MOST_WASTED = 20, 1_000_000


class AssemblyKernel(Kernel):
    def __init__(self, program: Program, entry: int, workers: int, placer: Placer, notes: list[str]) -> None:
        """`notes` say what the state holds where, and which placements are left out."""
        self._program, self._entry, self._placer, self._notes = program, entry, placer, notes
        # The slots of all its tests that hung.
        self._wasted = 0
        self.traits = Traits(
            vector_bytes=VECTOR_BYTES,
            speed="interpreted",
            workers=workers,
            measures=frozenset({"cycles", "trace"}),
            supports=frozenset({"distances", "alias", "structs"}),
        )

    def prepare(self, settings: Settings, mode: Mode) -> list[str]:
        return self._notes

    def files(self) -> Sequence[str]:
        return self._program.files

    def footprint(self, spec: Spec, case: Case) -> int:
        return row_addresses(spec.in_memory.signature, case._replace(operand_distance=None))[1]

    def placements(self, spec: Spec, case: Case) -> Sequence[Case]:
        return self._placer.placements(spec.in_memory, case)

    def is_meant_for(self, spec: Spec, case: Case) -> bool:
        return self._placer.is_meant_for(spec.in_memory, case)

    def unfit_reason(self, spec: Spec, case: Case) -> str | None:
        if reason := super().unfit_reason(spec, case):
            return reason
        try:
            self._placer.place(spec.in_memory, case)
        except Unfit as cause:
            return str(cause)
        return None

    def longest_row(self, spec: Spec, case_for_size: Callable[[int], Case]) -> int:
        return min(spec.longest_row, self._placer.longest_row(spec, case_for_size))

    def alias_obstacles(self, spec: Spec) -> dict[str, str]:
        cause = "assembly has no way to say whether it allows that; --alias asks for it"
        return {operand.name: cause for operand in spec.signature.inputs}

    def listing(self) -> Sequence[SourceLine]:
        return [
            SourceLine(slot.address, each.statement.origin.place, each.statement.text, slot.text, slot.is_padding)
            for slot in self._program.code_of(self._entry)
            for each in slot.instructions
        ]

    def run(self, job: Job) -> Observation:
        outputs = job.spec.signature.outputs
        values = {out.name: np.zeros(job.layout.starts(out)[-1], out.format.dtype) for out in outputs}
        seen, wasted = Observation(values), list[int]()
        for index, case in enumerate(job.cases):
            is_exhausted = len(wasted) >= _MOST_HANGS or sum(wasted) > _MOST_WASTED
            is_too_long = self._wasted > _MOST_WASTED and case.work > 2 * SMALL_SIZES
            if is_exhausted or is_too_long or index in job.skip:
                seen.unfinished.add(index)
                continue
            outcome = self._machine.outcome(self._test(job, index))
            if outcome.events:
                seen.events[index] = outcome.events
            if any(event.kind == "timeout" for event in outcome.events):
                wasted.append(sum(outcome.slots))
                self._wasted += wasted[-1]
            if outcome.outputs is None:
                seen.unfinished.add(index)
                seen.metrics[index] = Metrics(profile=outcome.profile, trace=outcome.trace)
                continue
            for out, data in zip(outputs, outcome.outputs, strict=True):
                values[out.name][job.layout.part(out, index)] = np.frombuffer(data, out.format.dtype)
            cycles = WORKERS * max(outcome.slots)
            seen.metrics[index] = Metrics(cycles, outcome.slots, LAUNCH_CYCLES, outcome.profile, outcome.trace)
            seen.writers[index] = outcome.writers
        return seen

    @cached_property
    def _machine(self) -> Machine:
        return Machine(self._program, self._entry, self.traits.workers, self._placer.scratch)

    def _test(self, job: Job, index: int) -> Test:
        spec, case = job.spec, job.cases[index]
        placed = self._placer.placements(spec, case)[0] if case.operand_distance is None else case
        try:
            placement = self._placer.place(spec, placed)
        except Unfit as cause:
            raise UsageError(f"{spec.label} at size {case.size} can't be run: {cause}", "--call") from None
        fixed, each = _BUDGET_AFTER_A_HANG if self._wasted else _BUDGET
        budget = fixed + each * (case.work + len(case.rows))
        if job.settings.timeout:
            given = int(job.settings.timeout * _SLOTS_PER_SECOND)
            budget = min(given, budget) if self._wasted else given
        operands = spec.signature.operands
        contents = [job.arrays[operand.name][job.layout.part(operand, index)].tobytes() for operand in operands]
        gaps = {name: marks[job.layout.part(spec.signature[name], index)] for name, marks in job.gaps.items()}
        return Test(spec, case, placement, contents, gaps, job.settings, budget)
