"""Runs workers in turns, and records their issue slots: one by one for `--trace`, and added up for `--report`."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from codelet_test.backends.ipu_asm.blocks import Block, Blocks
from codelet_test.backends.ipu_asm.instructions.control import EXITED
from codelet_test.backends.ipu_asm.program import NOWHERE
from codelet_test.backends.ipu_asm.worker import Trap, Worker, unsupported
from codelet_test.model.kernel import Event, Profile
from codelet_test.model.limits import WORKERS

_MOST_LINES = 10_000
# The order matters only to workers that share a word. That is a race, and `machine.py` looks into it.
_SLOTS_IN_A_TURN = 2000

Watcher = Callable[[Worker, Block], None]


class Trace:
    def __init__(self, workers: int) -> None:
        self._lines: list[list[str]] = [[] for _ in range(workers)]
        self._left_out = [0] * workers

    def add(self, worker: Worker, block: Block) -> None:
        """Records a block of one slot, which has just run."""
        if len(self._lines[worker.id]) == _MOST_LINES:
            self._left_out[worker.id] += 1
            return
        (slot,) = block.slots
        names = sorted(name for each in slot.instructions for name in each.written)
        values = " ".join(
            f"${name}={(worker.words if name[0] == 'a' else worker.main)[int(name[1:])]:#x}" for name in names
        )
        cycle, place = (worker.slots - block.cost) * WORKERS + worker.id, slot.instructions[0].statement.origin.place
        line = f"{cycle:8}  {place}  {slot.text}"
        self._lines[worker.id].append(f"{line}  => {values}" if values else line)

    def lines(self) -> list[str]:
        lines = []
        for worker, (own, left_out) in enumerate(zip(self._lines, self._left_out, strict=True)):
            lines += [f"worker {worker}: cycle, line, instruction => registers written", *own]
            if left_out:
                lines.append(f"... and {left_out:,} more")
        return lines


def profile_of(workers: Sequence[Worker]) -> Profile:
    busiest = max(workers, key=lambda worker: worker.slots)
    profile: Profile = {}
    for worker in workers:
        for block, times in worker.runs.items():
            for slot in block.slots:
                runs, cycles = profile.get(slot.address, (0, 0))
                if worker is busiest:
                    cycles += WORKERS * slot.cost * times
                profile[slot.address] = (runs + times, cycles)
    return profile


def run_workers(
    workers: Sequence[Worker],
    blocks: Blocks,
    entry: int,
    budget: int,
    watcher: Watcher | None = None,
    interruption: Callable[[], Event | None] | None = None,
) -> Event | None:
    """Returns what stopped them, if anything did. They have `budget` slots between them.

    The turn goes to the worker that has had the fewest slots. `watcher` sees the last block of each turn.
    `interruption` is asked for a reason to stop once each worker has had a turn, and ever more rarely after that.
    """
    waiting = [(0, worker.id, _turns(worker, blocks, entry)) for worker in workers]
    used, next_look = 0, _SLOTS_IN_A_TURN * len(workers)
    while waiting:
        before, id, turns = waiting[0]
        worker = workers[id]
        try:
            block = next(turns, None)
        except Trap as trap:
            return replace(trap.event, worker=id)
        if not block:
            heapq.heappop(waiting)
            continue
        if watcher:
            watcher(worker, block)
        if (used := used + worker.slots - before) > budget:
            source = str(block.slots[-1].instructions[0].statement)
            return Event(
                "timeout", "did not exit within its budget of instructions (see --timeout)", worker=id, source=source
            )
        if interruption and used >= next_look:
            if event := interruption():
                return event
            next_look *= 16
        heapq.heapreplace(waiting, (worker.slots, id, turns))
    return None


def _turns(worker: Worker, blocks: Blocks, pc: int) -> Iterator[Block]:
    runs, is_stepwise = worker.runs, blocks.is_stepwise
    turn = 1 if is_stepwise else _SLOTS_IN_A_TURN
    block, turn_end = blocks[pc], turn
    while True:
        runs[block] += 1
        pc = block.run(worker, 1)
        worker.slots += block.cost
        if worker.slots >= turn_end:
            yield block
            turn_end = worker.slots + turn
        if block.body and worker.repeats:
            passes, times = (worker.repeats, 1) if is_stepwise else (1, worker.repeats)
            for _ in range(passes):
                for part in block.body:
                    runs[part] += times
                    part.run(worker, times)
                    worker.slots += part.cost * times
                    if is_stepwise:
                        yield part
        if pc == EXITED:
            return
        try:
            block = blocks[pc]
        except KeyError:
            last = block.slots[-1]
            if pc == NOWHERE and (branch := last.instructions[0]).unsupported_reason:
                raise unsupported(branch, branch.unsupported_reason) from None
            went = "ran past the end of its code" if pc == last.end else f"jumped to {pc:#x}, where no instruction is"
            raise Trap(last.instructions[0], "crash", f"{went} (TEXCPT_INVALID_PC)") from None
