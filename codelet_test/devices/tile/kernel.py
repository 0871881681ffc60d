"""Runs a Python codelet on the tile, one test after another."""

import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from codelet_test.devices.interface import Event, Job, Observation
from codelet_test.devices.patience import Patience
from codelet_test.devices.tile.alarm import Overdue, alarm_clock
from codelet_test.devices.tile.memory import Memory, guard_patterns
from codelet_test.devices.tile.races import foreign_load, shared_word
from codelet_test.devices.tile.worker import Worker, cycles_of
from codelet_test.plan import costs
from codelet_test.plan.case import Case
from codelet_test.plan.limits import VECTOR_BYTES, WORKERS, ceil_div
from codelet_test.plan.vertex import Vertex


@dataclass
class TileKernel:
    function: Callable[..., object]
    is_known_to_hang: bool = False

    def run(self, job: Job) -> Observation:
        vertex = job.cases[0].vertex
        remaining = [memoryview(values.view(np.uint8).data) for values in job.contents]
        patterns = guard_patterns(job.cases[0])
        results = {index: bytearray() for index, operand in enumerate(vertex.operands) if operand.is_output}
        seen, patience = Observation(()), Patience(job.settings.timeout, self.is_known_to_hang)
        # What a codelet prints must not land in a report on standard output.
        with np.errstate(all="ignore"), redirect_stdout(sys.stderr), alarm_clock() as set_alarm:
            for test, case in enumerate(job.cases):
                memory = Memory(case, remaining, patterns, job.settings.trap_padding)
                if patience.is_exhausted:
                    seen.unfinished.add(test)
                else:
                    again = lambda: Memory(case, remaining, patterns, traps=False)  # noqa: B023, E731
                    self._observe(test, case, memory, again, seen, patience, set_alarm)
                for index, rows in enumerate(memory.rows):
                    remaining[index] = remaining[index][sum(map(len, rows)) * rows[0].itemsize :]
                    if index in results:
                        for row in rows:
                            results[index] += memory.bytes[row.address : row._end]
        self.is_known_to_hang = patience.is_known_to_hang
        outputs = [np.frombuffer(data, vertex.output_type.dtype) for data in results.values()]
        return Observation(outputs, seen.events, seen.unfinished, seen.cycles, seen.worker_cycles, seen.writes)

    def _observe(
        self,
        test: int,
        case: Case,
        memory: Memory,
        fresh_memory: Callable[[], Memory],
        seen: Observation,
        patience: Patience,
        set_alarm: Callable[[float], object],
    ) -> None:
        workers = [Worker(id, case.vertex.shape.workers, memory) for id in range(case.vertex.shape.workers)]
        seconds = patience.seconds(case)
        stop = self._execute(case, memory, workers, seconds, set_alarm)
        if stop:
            memory.events.append(stop)
            seen.unfinished.add(test)
            if stop.kind == "timeout":
                patience.note_hang()
        else:
            launch, entry = costs.overhead(case.vertex)
            seen.worker_cycles[test] = cycles = [entry + cycles_of(worker) for worker in workers]
            seen.cycles[test] = launch + round(WORKERS * max(cycles))
            seen.writes[test] = memory.writes
        if len(workers) > 1:
            race = shared_word(memory.writes)
            if not race and memory.reads and not stop and (load := foreign_load(memory.reads, memory.writes)):
                # The value was used if the outcome changes with it.
                twin = fresh_memory()
                twin.scrambled = memory.writes
                workers = [Worker(worker.id, worker.count, twin) for worker in workers]
                if self._execute(case, twin, workers, seconds, set_alarm) or twin.bytes != memory.bytes:
                    race = load
            if race:
                memory.events.append(race)
        if memory.events:
            seen.events[test] = memory.events

    def _execute(
        self,
        case: Case,
        memory: Memory,
        workers: Sequence[Worker],
        seconds: float,
        set_alarm: Callable[[float], object],
    ) -> Event | None:
        """Runs the workers in turn. Returns what stopped one of them, if anything did."""
        _set_charges(case, memory)
        operands, state = _arguments(case, memory)
        worker = workers[0]
        try:
            try:
                set_alarm(seconds)
                for worker in workers:
                    self.function(worker, *operands, **state)
            finally:
                set_alarm(0)
        except KeyboardInterrupt:
            raise
        except Overdue as error:
            return Event("timeout", f"still running after {seconds:.2g} s{_place(error)}", worker=worker.id)
        except BaseException as error:
            return Event("crash", f"raised {type(error).__name__}: {error}{_place(error)}", worker=worker.id)
        return None


def _arguments(case: Case, memory: Memory) -> tuple[list[Any], dict[str, int]]:
    shape = case.vertex.shape
    if shape.is_2d:
        pairs = zip(case.vertex.operands, memory.rows, strict=True)
        return [rows if operand.extent in ("full", "inner") else rows[0] for operand, rows in pairs], {}
    state = {"outer": {"columns": case.columns}, "inner": {"slices": case.slices}}.get(shape.second, {})
    return [rows[0] for rows in memory.rows], state


def _set_charges(case: Case, memory: Memory) -> None:
    vertex = case.vertex
    rows = memory.rows[0 if vertex.shape.in_place else len(vertex.inputs)]
    for row, loop in zip(rows, costs.loops(case), strict=True):
        b_loads = case.broadcast_rows[row.index] if vertex.shape.second == "inner" else len(case.broadcast_rows)
        stretch = case.columns or len(row) // case.slices or 1
        row._charge = (loop, _accesses_per_pass(vertex, loop.lanes), b_loads, stretch)


@lru_cache(256)
def _accesses_per_pass(vertex: Vertex, lanes: int) -> int:
    return sum(
        ceil_div(lanes * operand.format.size, VECTOR_BYTES) * (operand.is_input + operand.is_output)
        for operand in vertex.operands
        if operand.extent == "full"
    )


def _place(error: BaseException) -> str:
    """The innermost line of the codelet's own file."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    if not own or Path(own[-1].filename).parent == Path(__file__).parent:
        return ""
    return f"\n  at {own[-1].filename}:{own[-1].lineno}: {own[-1].line}"
