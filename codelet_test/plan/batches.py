"""Deals tests to batches, and within a batch to tiles."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from codelet_test.errors import UsageError
from codelet_test.ipu.addresses import footprint
from codelet_test.model.case import Case
from codelet_test.model.settings import Settings


@dataclass(frozen=True)
class Batch:
    index: int
    # Test i runs on tile i % tiles, and takes memory[i] bytes there.
    cases: list[Case]
    memory: list[int]


def batches(cases: Iterable[Case], settings: Settings) -> Iterator[Batch]:
    capacity = settings.device.memory
    batch = Batch(0, [], [])
    used: Counter[int] = Counter()
    for case in cases:
        needed = checked_footprint(case, settings)
        tile = len(batch.cases) % settings.tiles
        if len(batch.cases) == settings.batch_size or (capacity and used[tile] + needed > capacity):
            yield batch
            batch, used, tile = Batch(batch.index + 1, [], []), Counter(), 0
        batch.cases.append(case)
        batch.memory.append(needed)
        used[tile] += needed
    if batch.cases:
        yield batch


def checked_footprint(case: Case, settings: Settings) -> int:
    needed, device = footprint(case), settings.device
    if device.memory and needed > device.memory:
        raise UsageError(
            f"{case.vertex.label} at size {case.size} needs {needed:,} bytes, past the limit of "
            f"{device.memory:,} (624 KiB) in a {device.name} tile's memory; use a smaller size, "
            "or --device-type IpuModel2, which has no such limit",
            "--size",
        )
    return needed
