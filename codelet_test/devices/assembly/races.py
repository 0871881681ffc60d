"""Finds races among the 32-bit words that the workers read and wrote."""

from collections import UserList
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations, permutations
from types import SimpleNamespace

from codelet_test.devices.assembly.memory import Memory
from codelet_test.devices.assembly.program import Instruction
from codelet_test.devices.assembly.state import Row
from codelet_test.devices.assembly.worker import Worker
from codelet_test.devices.interface import Access, Event
from codelet_test.plan.limits import WORD_BYTES


def foreign_words(workers: Sequence[Worker]) -> list[set[int]] | None:
    """For each worker, the words that it loaded and another stored. None if two stored the same word."""
    stored = set[int]().union(*(worker.stored for worker in workers))
    if len(stored) < sum(len(worker.stored) for worker in workers):
        return None
    return [stored.intersection(worker.loaded) - worker.stored for worker in workers]


def first_race(workers: Sequence[Worker], memory: Memory) -> Event | None:
    """It has the lines of those stores that `memory` watched."""
    stores = memory.store_sites
    for first, second in combinations(workers, 2):
        if word := min(first.stored & second.stored, default=0):
            text = f"workers {first.id} and {second.id} both wrote the same 32-bit word"
            return _race(memory, word, text, [stores.get((each.id, word)) for each in (first, second)])
    for reader, writer in permutations(workers, 2):
        if word := min(writer.stored.intersection(reader.loaded), default=0):
            text = f"worker {reader.id} used a value that worker {writer.id} wrote"
            return _race(memory, word, text, [reader.loaded[word], stores.get((writer.id, word))])
    return None


def _race(memory: Memory, word: int, text: str, sites: list[Instruction | None]) -> Event:
    address, source = word * WORD_BYTES, "\n  and ".join(dict.fromkeys(str(site.statement) for site in sites if site))
    if not (row := memory.row_at(address)):
        return Event("race", f"has a race: {text}, at {address:#x}", source=source)
    start = address - row.address
    return Event("race", text, row.operand.name, row.number, start, start + WORD_BYTES, source=source)


class Writes(UserList[Access]):
    """The stores to these rows, by worker. Only a failure's report reads them, so they are listed no sooner."""

    def __init__(self, stored: Sequence[set[int]], rows: Sequence[Row]) -> None:
        self._stored, self._rows = stored, rows

    @cached_property
    def data(self) -> list[Access]:  # type: ignore[override]
        accesses: list[Access] = []
        for row in self._rows:
            place = SimpleNamespace(name=row.operand.name, index=row.number, address=row.address)
            own = range(row.address // WORD_BYTES, (row.end + WORD_BYTES - 1) // WORD_BYTES)
            for worker, words in enumerate(self._stored):
                accesses += [(WORD_BYTES * at, WORD_BYTES * (at + 1), worker, place) for at in words.intersection(own)]
        return accesses
