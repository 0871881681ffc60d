"""Runs one test of a Python codelet on the tile, interrupts it if it hangs, and finds its races."""

import signal
import threading
import time
import traceback
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from codelet_test.backends.common.timeouts import SLOWEST_CLOCK, TIMEOUT_MESSAGE
from codelet_test.backends.tile.memory import Memory, guard_pattern
from codelet_test.backends.tile.row import Access
from codelet_test.backends.tile.worker import Worker, cycles_of
from codelet_test.ipu.costs import Costs
from codelet_test.ipu.dims import b_lengths_of, columns_of, slices_of
from codelet_test.ipu.forms import VertexForm
from codelet_test.model.case import Case
from codelet_test.model.kernel import Event, Job
from codelet_test.model.limits import VECTOR_BYTES, ceil_div

# Signals that come faster than they are handled would leave no time for anything else.
_SHORTEST_INTERVAL = 0.005
_STATE_VALUES = {"columns": columns_of, "slices": slices_of}
_by_address = itemgetter(0)


class Overdue(BaseException):
    """It is no Exception, so that a codelet's own `except Exception` can't swallow it."""


@contextmanager
def alarm_clock(counts_cpu_time: bool) -> Iterator[Callable[[float], object]]:
    """Gives a function that sets the alarm, or clears it for 0 seconds. Only the main thread gets signals."""
    if threading.current_thread() is not threading.main_thread():
        yield lambda seconds: None
        return
    cpu_deadline = deadline = 0.0

    def ring(*_: object) -> None:
        if time.process_time() >= cpu_deadline or time.monotonic() >= deadline:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise Overdue

    def set_cpu_alarm(seconds: float) -> None:
        nonlocal cpu_deadline, deadline
        signal.setitimer(signal.ITIMER_REAL, seconds, max(seconds / 4, _SHORTEST_INTERVAL))
        cpu_deadline, deadline = time.process_time() + seconds, time.monotonic() + SLOWEST_CLOCK * seconds

    handler = signal.signal(signal.SIGALRM, ring)
    earlier = signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        yield set_cpu_alarm if counts_cpu_time else lambda seconds: signal.setitimer(signal.ITIMER_REAL, seconds)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, *earlier)


class Outcome(NamedTuple):
    events: list[Event]
    # The rest is empty if the test did not finish.
    outputs: Sequence[bytes] = ()
    worker_cycles: Sequence[float] = ()
    writes: Sequence[Access] = ()


class TileExecution:
    """One job on the tile. It holds all that the job's tests have in common."""

    def __init__(
        self,
        function: Callable[..., object],
        form: VertexForm,
        costs: Costs,
        job: Job,
        set_alarm: Callable[[float], object],
    ) -> None:
        self._function, self._form, self._costs, self._job, self._set_alarm = function, form, costs, job, set_alarm
        self._operands = operands = job.spec.signature.operands
        self._patterns = [guard_pattern(operand) for operand in operands]
        self._bytes = [np.ascontiguousarray(job.arrays[operand.name]).view(np.uint8).data for operand in operands]
        self._starts = [(job.layout.starts(operand) * operand.format.size).tolist() for operand in operands]
        # By the lanes of a loop.
        self._pass_accesses: dict[int, int] = {}

    def outcome(self, test: int, seconds: float) -> Outcome:
        """Runs the job's test of this index, for so long at most."""
        memory = self._memory(test, self._job.settings.trap_padding)
        workers, stop = self._run_workers(self._job.cases[test], memory, seconds)
        if len(workers) > 1:
            race = shared_word(memory.writes)
            if not (race or stop) and memory.reads:
                race = self._used_foreign_value(test, memory, seconds)
            if race:
                memory.events.append(race)
        if stop:
            return Outcome([*memory.events, stop])
        entry = self._costs.overhead.entry
        outputs = [
            b"".join([memory.bytes[row.address : row._end] for row in rows])
            for operand, rows in zip(self._operands, memory.rows, strict=True)
            if operand.is_output
        ]
        return Outcome(memory.events, outputs, [entry + cycles_of(worker) for worker in workers], memory.writes)

    def _memory(self, test: int, traps: bool) -> Memory:
        contents = [view[starts[test] :] for view, starts in zip(self._bytes, self._starts, strict=True)]
        return Memory(self._job.spec, self._job.cases[test], contents, self._patterns, traps)

    def _used_foreign_value(self, test: int, memory: Memory, seconds: float) -> Event | None:
        """Returns a load of what another worker wrote, if the outcome changes when its bits are flipped."""
        load = foreign_load(memory.reads, memory.writes)
        if not load:
            return None
        twin = self._memory(test, traps=False)
        twin.scrambled = memory.writes
        _, stop = self._run_workers(self._job.cases[test], twin, seconds)
        return load if stop or twin.bytes != memory.bytes else None

    def _run_workers(self, case: Case, memory: Memory, seconds: float) -> tuple[list[Worker], Event | None]:
        """Runs the workers one after another. Returns them, with what stopped one if anything did."""
        self._set_charges(case, memory)
        operands, state = self._arguments(case, memory)
        count, function = self._form.workers, self._function
        workers = [Worker(id, count, memory) for id in range(count)]
        worker = workers[0]
        try:
            try:
                self._set_alarm(seconds)
                for worker in workers:
                    function(worker, *operands, **state)
            finally:
                self._set_alarm(0)
        except KeyboardInterrupt:
            raise
        except Overdue as error:
            return workers, Event("timeout", TIMEOUT_MESSAGE, worker=worker.id, source=_source_line(error))
        except BaseException as error:
            if isinstance(error, MemoryError) and _is_ours(error):
                raise
            text = f"raised {type(error).__name__}: {error}"
            return workers, Event("crash", text, worker=worker.id, source=_source_line(error))
        return workers, None

    def _arguments(self, case: Case, memory: Memory) -> tuple[list[Any], dict[str, int]]:
        """Returns the codelet's operands, and the rest of its state by name."""
        if self._form.is_2d:
            pairs = zip(self._operands, memory.rows, strict=True)
            return [rows if operand.is_ragged else rows[0] for operand, rows in pairs], {}
        state = {name: _STATE_VALUES[name](case) for name in self._form.state}
        return [rows[0] for rows in memory.rows], state

    def _set_charges(self, case: Case, memory: Memory) -> None:
        form = self._form
        if form.family == "reduce":
            (out,) = memory.rows[-1]
            out._charge, out._folds = (self._costs.loop, 1, len(form.inputs), 1), case.folds
            return
        rows = memory.rows[0 if form.in_place else len(form.inputs)]
        columns, slices = (columns_of(case), slices_of(case)) if form.state else (0, 1)
        b_loads = 0 if form.broadcast == "full" else 1
        for row, loop in zip(rows, self._costs.loops(case), strict=True):
            if form.broadcast == "inner":
                b_loads = b_lengths_of(case)[row.index]
            row._charge = (loop, self._accesses_per_pass(loop.lanes), b_loads, columns or len(row) // slices or 1)

    def _accesses_per_pass(self, lanes: int) -> int:
        if lanes not in self._pass_accesses:
            self._pass_accesses[lanes] = sum(
                ceil_div(lanes * operand.format.size, VECTOR_BYTES) * (2 if operand.role == "inout" else 1)
                for operand in self._job.spec.signature.full
            )
        return self._pass_accesses[lanes]


def _is_ours(error: BaseException) -> bool:
    """Returns whether this package raised it, itself or through NumPy, and not the user's code."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    packages = [module.partition(".")[0] for module in modules]
    return [package for package in packages if package != "numpy"][-1] == "codelet_test"


def _source_line(error: BaseException) -> str:
    """Returns the innermost line of the codelet's own file."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    if not own or Path(own[-1].filename).parent == Path(__file__).parent:
        return ""
    return f"{own[-1].filename}:{own[-1].lineno}: {own[-1].line}"


def shared_word(writes: Sequence[Access]) -> Event | None:
    """Returns the first word that two workers wrote."""
    reach, owner = -(2**63), 0
    for low, high, worker, row in sorted(writes, key=_by_address):
        if low < reach and worker != owner:
            first, second = sorted((owner, worker))
            text = f"workers {first} and {second} both wrote the same 32-bit word"
            return Event("race", text, row.name, row.index, low - row.address, min(high, reach) - row.address)
        if high > reach:
            reach, owner = high, worker
    return None


def foreign_load(reads: Sequence[Access], writes: Sequence[Access]) -> Event | None:
    """Returns the first load of bytes that another worker wrote. It is a race only if the value was used.

    No two workers share a word here, or `shared_word` has already reported it.
    """
    merged: list[tuple[int, int, int]] = []
    for low, high, worker, _ in sorted(writes, key=_by_address):
        if merged and low < merged[-1][1]:
            low, high = merged[-1][0], max(high, merged.pop()[1])
        merged.append((low, high, worker))
    ends = [high for _, high, _ in merged]
    for low, high, reader, row in reads:
        for index in range(bisect_right(ends, low), len(merged)):
            start, stop, writer = merged[index]
            if start >= high:
                break
            if writer != reader:
                text = f"worker {reader} used a value that worker {writer} wrote"
                span = (max(low, start) - row.address, min(high, stop) - row.address)
                return Event("race", text, row.name, row.index, *span)
    return None
