"""Runs an assembly vertex's tests, one after another."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from codelet_test.backends.ipu_asm.machine import Machine, Test
from codelet_test.backends.ipu_asm.placement import Placer
from codelet_test.backends.ipu_asm.program import Program
from codelet_test.backends.ipu_asm.state import Unfit
from codelet_test.errors import UsageError
from codelet_test.model.case import Case
from codelet_test.model.kernel import Job, Observation
from codelet_test.model.limits import WORKERS
from codelet_test.plan.sweep import SMALL_SIZES

# Of a compute set on hardware, from a published measurement; see docs/assembly.md.
LAUNCH_CYCLES = 77
# The budget of slots: for a test, and for each element and row. The second pair is for a vertex that is known to hang.
_BUDGET, _BUDGET_AFTER_A_HANG = (200_000, 1000), (5000, 50)
_SLOTS_PER_SECOND = 2_000_000
# After so many tests that hung, or slots in them, the rest of a job is not run.
# Once all jobs together have wasted that many slots, only small tests are.
_MOST_HANGS, _MOST_WASTED = 20, 1_000_000


@dataclass(eq=False)
class AssemblyKernel:
    program: Program
    entry: int
    workers: int
    placer: Placer
    # They say what the state holds where, and which placements are left out.
    notes: list[str]
    # The slots of all its tests that hung.
    wasted: int = 0

    @property
    def files(self) -> list[str]:
        return self.program.files

    def prepare(self) -> list[str]:
        return self.notes

    def run(self, job: Job) -> Observation:
        seen, fmt = Observation((), launch_cycles=LAUNCH_CYCLES), job.cases[0].vertex.output_type
        output, wasted = bytearray(), list[int]()
        for index, (case, contents) in enumerate(zip(job.cases, _contents(job), strict=True)):
            is_exhausted = len(wasted) >= _MOST_HANGS or sum(wasted) > _MOST_WASTED
            is_too_long = self.wasted > _MOST_WASTED and case.elements > 2 * SMALL_SIZES
            is_skipped = is_exhausted or is_too_long or index in job.spared
            outcome = None if is_skipped else self._machine.outcome(self._test(case, contents, job))
            if outcome:
                seen.profiles[index], seen.traces[index] = outcome.profile, outcome.trace
                if outcome.events:
                    seen.events[index] = outcome.events
                if any(event.kind == "timeout" for event in outcome.events):
                    wasted.append(sum(outcome.slots))
                    self.wasted += wasted[-1]
            if outcome and outcome.output is not None:
                output += outcome.output
                seen.cycles[index] = WORKERS * max(outcome.slots)
                seen.worker_cycles[index], seen.writers[index] = outcome.slots, outcome.writers
            else:
                output += bytes(sum(case.output_rows) * fmt.size)
                seen.unfinished.add(index)
        return replace(seen, outputs=[np.frombuffer(output, fmt.dtype)])

    @cached_property
    def _machine(self) -> Machine:
        return Machine(self.program, self.entry, self.workers, self.placer.scratch)

    def _test(self, case: Case, contents: list[bytes], job: Job) -> Test:
        try:
            layout = self.placer.layout(self.placer.placed(case)[0] if case.operand_distance is None else case)
        except Unfit as cause:
            raise UsageError(f"{case.name} can't be run: {cause}", "--call") from None
        fixed, each = _BUDGET_AFTER_A_HANG if self.wasted else _BUDGET
        budget = fixed + each * (case.elements + len(case.rows))
        if job.settings.timeout:
            given = int(job.settings.timeout * _SLOTS_PER_SECOND)
            budget = min(given, budget) if self.wasted else given
        return Test(case, layout, contents, job.settings, budget)


def _contents(job: Job) -> Iterator[list[bytes]]:
    """Each test's bytes of each operand."""
    operands = job.cases[0].vertex.operands
    rests = [memoryview(np.ascontiguousarray(values).view(np.uint8).data) for values in job.contents]
    for case in job.cases:
        sizes = [sum(case.rows_of(operand)) * operand.format.size for operand in operands]
        yield [bytes(rest[:size]) for rest, size in zip(rests, sizes, strict=True)]
        rests = [rest[size:] for rest, size in zip(rests, sizes, strict=True)]
