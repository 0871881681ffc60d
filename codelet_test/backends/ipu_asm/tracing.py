"""What the workers executed: slot by slot for `--trace`, and added up for `--report`."""

from collections.abc import Sequence

from codelet_test.backends.ipu_asm.blocks import Block
from codelet_test.backends.ipu_asm.worker import Worker
from codelet_test.model.kernel import Profile
from codelet_test.model.limits import WORKERS

_MOST_LINES = 10_000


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
