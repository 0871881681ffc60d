"""`--report`: the load on each tile; and for assembly, each line's cycles and the instructions that never ran."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

from codelet_test.errors import shortened
from codelet_test.model.kernel import Profile
from codelet_test.model.limits import WORKERS
from codelet_test.model.result import Result
from codelet_test.model.subject import Subject
from codelet_test.report.console import table

_ADDRESS = attrgetter("address")


@dataclass
class TileLoad:
    tests: int = 0
    memory: int = 0
    # Of the vertices that have the tile to themselves; and, by worker, of those that run side by side.
    cycles_in_turn: int = 0
    cycles_beside: list[int] = field(default_factory=lambda: [0] * WORKERS)
    worker_cycles: list[float] = field(default_factory=lambda: [0.0] * WORKERS)

    @property
    def cycles(self) -> int:
        return self.cycles_in_turn + max(self.cycles_beside)

    @property
    def balance(self) -> float | None:
        """Returns the workers' mean cycles as a share of the busiest one's: 1 if all are as busy, 1/6 if one works."""
        busiest = max(self.worker_cycles)
        return sum(self.worker_cycles) / WORKERS / busiest if busiest else None


def tile_loads(results: Sequence[Result]) -> dict[int, TileLoad]:
    loads: dict[int, TileLoad] = {}
    for result in results:
        load = loads.setdefault(result.tile, TileLoad())
        load.tests += 1
        load.memory += result.memory
        first_worker = getattr(result.detail, "worker", None)
        if first_worker is None:
            load.cycles_in_turn += result.cycles or 0
        else:
            load.cycles_beside[first_worker] += result.cycles or 0
        for worker, cycles in enumerate(result.verdict.metrics.worker_cycles or (), first_worker or 0):
            load.worker_cycles[worker] += cycles
    return loads


def tile_table(results: Sequence[Result], batch_heading: str = "batch") -> str:
    capacity = results[0].settings.device.memory
    rows = [
        (
            results[0].batch,
            tile,
            load.tests,
            f"{load.memory:,}" + (f" ({load.memory / capacity:.1%})" if capacity else ""),
            f"{load.cycles:,}" if load.cycles else "-",
            f"{load.balance:.0%}" if load.balance else "-",
        )
        for tile, load in tile_loads(results).items()
    ]
    headers = (batch_heading, "tile", "tests", "memory (bytes)", "cycles", "worker balance")
    return table(rows, headers, stralign="right", disable_numparse=True)


@dataclass
class LineProfile:
    subject: Subject
    tests: int = 0
    # By the address of a slot.
    runs: Counter[int] = field(default_factory=Counter)
    cycles: Counter[int] = field(default_factory=Counter)

    def add(self, profile: Profile) -> None:
        self.tests += 1
        for address, (runs, cycles) in profile.items():
            self.runs[address] += runs
            self.cycles[address] += cycles

    def lines(self) -> list[str]:
        label = self.subject.spec.label
        heading = f"{label}: cycles per source line, of the busiest worker in each of {self.tests} test(s)"
        return ["", heading, *self._table(), "", *self._unreached(), ""]

    def _table(self) -> Iterator[str]:
        """A line of a macro has the sum of its uses."""
        runs, cycles, texts = Counter[str](), Counter[str](), dict[str, str]()
        reached = [line for line in self.subject.kernel.listing() if line.address in self.runs]
        for address, lines in groupby(sorted(reached, key=_ADDRESS), _ADDRESS):
            slot = list(lines)
            place = slot[0].place
            texts.setdefault(place, slot[0].issued_as)
            runs[place] += self.runs[address]
            cycles[place] += self.cycles[address]
        total, width = cycles.total() or 1, max(map(len, texts), default=0)
        yield f"{'cycles':>12} {'share':>6} {'executed':>11}  line"
        for place, text in texts.items():
            yield f"{cycles[place]:12,} {cycles[place] / total:6.1%} {runs[place]:11,}  {place:{width}}  {text}"

    def _unreached(self) -> Iterator[str]:
        code = [line for line in self.subject.kernel.listing() if not line.is_padding]
        missed = [line for line in code if line.address not in self.runs]
        count = f"{len(missed)} of {len(code)} instructions were never reached"
        yield f"{count}:" if missed else count
        yield from (f"  {line.place}: {shortened(line.text)}" for line in missed)
