"""`--report`: the load on each tile of a batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from codelet_test.model.limits import WORKERS
from codelet_test.model.result import Result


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
        """The workers' mean cycles as a share of the busiest one's: 1 if all are as busy, 1/6 if one works."""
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
    from tabulate import tabulate  # Takes a tenth of a second to import.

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
    return tabulate(rows, headers, stralign="right", disable_numparse=True)
