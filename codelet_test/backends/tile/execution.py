"""Runs one test of a Python codelet on the tile."""

import traceback
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from codelet_test.backends.common.timeouts import LATE
from codelet_test.backends.tile.alarm import Overdue
from codelet_test.backends.tile.memory import Memory
from codelet_test.backends.tile.races import foreign_load, shared_word
from codelet_test.backends.tile.worker import Worker, cycles_of
from codelet_test.ipu import costs
from codelet_test.model.case import Case
from codelet_test.model.kernel import Access, Event
from codelet_test.model.limits import VECTOR_BYTES, ceil_div
from codelet_test.model.subject import Vertex


class Outcome(NamedTuple):
    events: list[Event]
    # The rest is empty if the test did not finish.
    outputs: Sequence[bytes] = ()
    worker_cycles: Sequence[float] = ()
    writes: Sequence[Access] = ()


class Execution(NamedTuple):
    function: Callable[..., object]
    case: Case
    # For each operand: the test's bytes, and the pattern of the guards.
    contents: Sequence[memoryview]
    patterns: Sequence[bytes]
    seconds: float
    set_alarm: Callable[[float], object]

    def outcome(self, traps: bool) -> Outcome:
        vertex = self.case.vertex
        memory = Memory(self.case, self.contents, self.patterns, traps)
        workers, stop = self._run_workers(memory)
        if len(workers) > 1 and (race := shared_word(memory.writes) or (not stop and self._used_foreign_value(memory))):
            memory.events.append(race)
        if stop:
            return Outcome([*memory.events, stop])
        entry = costs.overhead(vertex).entry
        outputs = [
            b"".join([memory.bytes[row.address : row._end] for row in rows])
            for operand, rows in zip(vertex.operands, memory.rows, strict=True)
            if operand.is_output
        ]
        return Outcome(memory.events, outputs, [entry + cycles_of(worker) for worker in workers], memory.writes)

    def _used_foreign_value(self, memory: Memory) -> Event | None:
        """A load of what another worker wrote was used if the outcome changes when its bits are flipped."""
        load = foreign_load(memory.reads, memory.writes) if memory.reads else None
        if not load:
            return None
        twin = Memory(self.case, self.contents, self.patterns, traps=False)
        twin.scrambled = memory.writes
        return load if self._run_workers(twin)[1] or twin.bytes != memory.bytes else None

    def _run_workers(self, memory: Memory) -> tuple[list[Worker], Event | None]:
        """One after another. With them comes what stopped one, if anything did."""
        _set_charges(self.case, memory)
        operands, state = _arguments(self.case, memory)
        count = self.case.vertex.shape.workers
        workers = [Worker(id, count, memory) for id in range(count)]
        worker = workers[0]
        try:
            try:
                self.set_alarm(self.seconds)
                for worker in workers:
                    self.function(worker, *operands, **state)
            finally:
                self.set_alarm(0)
        except KeyboardInterrupt:
            raise
        except Overdue as error:
            return workers, Event("timeout", LATE, worker=worker.id, source=_source_line(error))
        except BaseException as error:
            if isinstance(error, MemoryError) and _is_ours(error):
                raise
            text = f"raised {type(error).__name__}: {error}"
            return workers, Event("crash", text, worker=worker.id, source=_source_line(error))
        return workers, None


def _arguments(case: Case, memory: Memory) -> tuple[list[Any], dict[str, int]]:
    shape = case.vertex.shape
    if shape.is_2d:
        pairs = zip(case.vertex.operands, memory.rows, strict=True)
        return [rows if operand.extent in ("full", "inner") else rows[0] for operand, rows in pairs], {}
    state = {"outer": {"columns": case.columns}, "inner": {"slices": case.slices}}.get(shape.second, {})
    return [rows[0] for rows in memory.rows], state


def _set_charges(case: Case, memory: Memory) -> None:
    vertex = case.vertex
    if vertex.shape.family == "reduce":
        (out,) = memory.rows[-1]
        out._charge, out._folds = (costs.loop(vertex), 1, len(vertex.inputs), 1), case.folds
        return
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


def _is_ours(error: BaseException) -> bool:
    """Whether this package raised it, itself or through NumPy, and not the user's code."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    packages = [module.partition(".")[0] for module in modules]
    return [package for package in packages if package != "numpy"][-1] == "codelet_test"


def _source_line(error: BaseException) -> str:
    """The innermost line of the codelet's own file."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    if not own or Path(own[-1].filename).parent == Path(__file__).parent:
        return ""
    return f"{own[-1].filename}:{own[-1].lineno}: {own[-1].line}"
