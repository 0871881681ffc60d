"""Finds races among the 32-bit words that the workers read and wrote."""

from collections.abc import Sequence
from itertools import combinations, permutations

from codelet_test.backends.ipu_asm.memory import Memory
from codelet_test.backends.ipu_asm.program import Instruction
from codelet_test.backends.ipu_asm.state import Row
from codelet_test.backends.ipu_asm.worker import Worker
from codelet_test.model.kernel import Event
from codelet_test.model.limits import WORD_BYTES


def foreign_words(workers: Sequence[Worker]) -> list[set[int]] | None:
    """Returns the words that each worker loaded and another stored, or None if two stored the same word."""
    stored = set[int]().union(*(worker.stored for worker in workers))
    if len(stored) < sum(len(worker.stored) for worker in workers):
        return None
    return [stored.intersection(worker.loaded) - worker.stored for worker in workers]


def first_race(workers: Sequence[Worker], memory: Memory) -> Event | None:
    """Returns the first race, with the lines of those stores that `memory` watched."""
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


def writer(stored: Sequence[set[int]], rows: Sequence[Row], name: str, row: int, offset: int) -> int | None:
    """Returns who wrote a byte of the output, given its rows and the words that each worker stored."""
    word = (rows[row].address + offset) // WORD_BYTES
    return max((worker for worker, words in enumerate(stored) if word in words), default=None)
