"""Runs a Python codelet's tests on the tile, one after another."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from codelet_test.backends.common.timeouts import TimeoutPolicy
from codelet_test.backends.tile.execution import Outcome, TileExecution, alarm_clock
from codelet_test.backends.tile.row import Access
from codelet_test.ipu.addresses import row_addresses
from codelet_test.ipu.costs import Costs
from codelet_test.ipu.forms import CatalogueEntry
from codelet_test.model.case import Case
from codelet_test.model.kernel import Job, Kernel, Metrics, Observation, Traits
from codelet_test.model.limits import VECTOR_BYTES, WORKERS
from codelet_test.model.spec import Spec
from codelet_test.printable import prints_made_safe

_SECONDS_PER_ELEMENT = 20e-6


class TileKernel(Kernel):
    def __init__(self, function: Callable[..., object], entry: CatalogueEntry) -> None:
        """`entry` says how the function is called, and what its loops cost."""
        self._function, self._form, self._costs = function, entry.form, Costs(entry)
        self._is_known_to_hang = False
        self.traits = Traits(
            vector_bytes=VECTOR_BYTES, speed="simulated", workers=entry.form.workers, measures=frozenset({"cycles"})
        )

    def footprint(self, spec: Spec, case: Case) -> int:
        return row_addresses(spec.signature, case)[1]

    def run(self, job: Job) -> Observation:
        timeouts = TimeoutPolicy(job.settings.timeout, _SECONDS_PER_ELEMENT, self._is_known_to_hang)
        outcomes: list[Outcome] = []
        while len(outcomes) < len(job.cases) and not timeouts.is_exhausted:
            outcomes += self.outcomes(job, len(outcomes), timeouts)
            if _timed_out(outcomes[-1]):
                timeouts.note_hang()
        self._is_known_to_hang = timeouts.is_known_to_hang
        return self._observation(job, outcomes + [Outcome([])] * (len(job.cases) - len(outcomes)))

    def outcomes(self, job: Job, first: int, timeouts: TimeoutPolicy) -> Iterator[Outcome]:
        """Yields the outcomes of the tests from `first` on, as far as the first that times out."""
        with np.errstate(all="ignore"), prints_made_safe(), alarm_clock(timeouts.is_known_to_hang) as set_alarm:
            execution = TileExecution(self._function, self._form, self._costs, job, set_alarm)
            for test, case in enumerate(job.cases[first:], first):
                outcome = execution.outcome(test, timeouts.seconds(case.elements))
                yield outcome
                if _timed_out(outcome):
                    return

    def _observation(self, job: Job, outcomes: list[Outcome]) -> Observation:
        outputs = {}
        for index, operand in enumerate(job.spec.signature.outputs):
            sizes = (job.layout.lengths(operand) * operand.format.size).tolist()
            pairs = zip(outcomes, sizes, strict=True)
            parts = [outcome.outputs[index] if outcome.outputs else bytes(size) for outcome, size in pairs]
            outputs[operand.name] = np.frombuffer(bytearray().join(parts), operand.format.dtype)
        seen, launch = Observation(outputs), self._costs.overhead.launch
        for test, outcome in enumerate(outcomes):
            if outcome.events:
                seen.events[test] = outcome.events
            if outcome.outputs:
                cycles = launch + round(WORKERS * max(outcome.worker_cycles))
                seen.metrics[test] = Metrics(cycles, outcome.worker_cycles)
                seen.writers[test] = partial(_writer, outcome.writes)
            else:
                seen.unfinished.add(test)
        return seen


def _timed_out(outcome: Outcome) -> bool:
    return bool(outcome.events) and outcome.events[-1].kind == "timeout"


def _writer(writes: Sequence[Access], name: str, row: int, offset: int) -> int | None:
    for low, high, worker, place in reversed(writes):
        if (place.name, place.index) == (name, row) and low <= place.address + offset < high:
            return worker
    return None
