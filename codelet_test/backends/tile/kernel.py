"""Runs a Python codelet's tests on the tile, one after another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

import numpy as np

from codelet_test.backends.common.timeouts import Patience
from codelet_test.backends.tile.alarm import alarm_clock
from codelet_test.backends.tile.execution import Execution, Outcome
from codelet_test.backends.tile.padding import guard_pattern
from codelet_test.ipu import costs
from codelet_test.model.kernel import Access, Job, Observation
from codelet_test.model.limits import WORKERS
from codelet_test.printable import prints_made_safe

_SECONDS_PER_ELEMENT = 20e-6


@dataclass
class TileKernel:
    function: Callable[..., object]
    is_known_to_hang: bool = False

    def prepare(self) -> list[str]:
        return []

    def run(self, job: Job) -> Observation:
        patience = Patience(job.settings.timeout, _SECONDS_PER_ELEMENT, self.is_known_to_hang)
        outcomes: list[Outcome] = []
        while len(outcomes) < len(job.cases) and not patience.is_exhausted:
            outcomes += self.outcomes(job, len(outcomes), patience)
            if _timed_out(outcomes[-1]):
                patience.note_hang()
        self.is_known_to_hang = patience.is_known_to_hang
        return _observation(job, outcomes + [Outcome([])] * (len(job.cases) - len(outcomes)))

    def outcomes(self, job: Job, first: int, patience: Patience) -> Iterator[Outcome]:
        """Of the tests from `first` on, as far as the first that times out."""
        operands = job.cases[0].vertex.operands
        patterns = [guard_pattern(operand) for operand in operands]
        views = [memoryview(values.view(np.uint8).data) for values in job.contents]
        starts = [
            list(accumulate((sum(case.rows_of(operand)) * operand.format.size for case in job.cases), initial=0))
            for operand in operands
        ]
        with (
            np.errstate(all="ignore"),
            prints_made_safe(),
            alarm_clock(patience.is_known_to_hang) as set_alarm,
        ):
            for test, case in enumerate(job.cases[first:], first):
                contents = [view[start[test] :] for view, start in zip(views, starts, strict=True)]
                execution = Execution(
                    self.function, case, contents, patterns, patience.seconds(case.elements), set_alarm
                )
                yield (outcome := execution.outcome(job.settings.trap_padding))
                if _timed_out(outcome):
                    return


def _timed_out(outcome: Outcome) -> bool:
    return bool(outcome.events) and outcome.events[-1].kind == "timeout"


def _observation(job: Job, outcomes: list[Outcome]) -> Observation:
    vertex, seen = job.cases[0].vertex, Observation(())
    launch, fmt = costs.overhead(vertex).launch, vertex.output_type
    outputs = [bytearray() for _ in vertex.outputs]
    for test, outcome in enumerate(outcomes):
        if outcome.events:
            seen.events[test] = outcome.events
        if outcome.outputs:
            seen.cycles[test] = launch + round(WORKERS * max(outcome.worker_cycles))
            seen.worker_cycles[test], seen.writers[test] = outcome.worker_cycles, partial(_writer, outcome.writes)
        else:
            seen.unfinished.add(test)
        for index, output in enumerate(outputs):
            output += outcome.outputs[index] if outcome.outputs else bytes(sum(job.cases[test].output_rows) * fmt.size)
    return replace(seen, outputs=[np.frombuffer(output, fmt.dtype) for output in outputs])


def _writer(writes: Sequence[Access], name: str, row: int, offset: int) -> int | None:
    for low, high, worker, place in reversed(writes):
        if (place.name, place.index) == (name, row) and low <= place.address + offset < high:
            return worker
    return None
