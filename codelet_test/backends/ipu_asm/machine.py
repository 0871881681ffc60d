"""A tile with a program loaded, which runs one test at a time and finds the races of its workers."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations, permutations
from typing import NamedTuple

from codelet_test.backends.ipu_asm.blocks import Blocks
from codelet_test.backends.ipu_asm.instructions.control import CONTROL_REGISTERS, ROUNDING, STOCHASTIC
from codelet_test.backends.ipu_asm.interpreter import Trace, profile_of, run_workers
from codelet_test.backends.ipu_asm.memory import Memory
from codelet_test.backends.ipu_asm.placement import STACK_BYTES, Placement
from codelet_test.backends.ipu_asm.program import Instruction, Program
from codelet_test.backends.ipu_asm.state import Row
from codelet_test.backends.ipu_asm.worker import Worker
from codelet_test.model.case import Arrays, Case
from codelet_test.model.kernel import Event, Profile, Writers
from codelet_test.model.limits import WORD_BYTES
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec

# Going slot by slot is slow, and a report shows the smallest test that fails.
_MOST_SLOTS_STEPPED = 1000


class Test(NamedTuple):
    spec: Spec
    case: Case
    placement: Placement
    # Each operand's bytes.
    contents: Sequence[bytes]
    # As `Job.gaps`, for this test alone.
    gaps: Arrays
    settings: Settings
    # The most slots for all workers together.
    budget: int


class Outcome(NamedTuple):
    events: list[Event]
    # Each output's bytes, or None if the test did not finish.
    outputs: list[bytes] | None
    slots: list[int]
    writers: Writers
    profile: Profile
    trace: list[str]


class Machine:
    def __init__(self, program: Program, entry: int, workers: int, scratch: range) -> None:
        self._entry, self._scratch = entry, scratch
        self._memory = Memory(program, scratch, workers > 1)
        self.workers = [Worker(id) for id in range(workers)]
        has_flags = bool(program.control_registers(entry) & {CONTROL_REGISTERS["FP_STS"], CONTROL_REGISTERS["FP_CTL"]})
        self._blocks = {each: Blocks(program, self._memory, has_flags, each) for each in (False, True)}

    def outcome(self, test: Test) -> Outcome:
        outcome = self._run(test, is_stepwise=test.settings.traces)
        is_stopped_by_race = any(event.kind == "race" for event in outcome.events)
        if len(self.workers) == 1 or is_stopped_by_race or not (race := self._race(test, outcome)):
            return outcome
        if sum(outcome.slots) <= _MOST_SLOTS_STEPPED:
            # This gives the values that the tile's order of workers would, and the lines of the stores.
            outcome = self._run(test, is_stepwise=True)
            race = _first_race(self.workers, self._memory) or race
        return outcome._replace(events=[*outcome.events, race])

    def _race(self, test: Test, outcome: Outcome) -> Event | None:
        """Returns a race, if any. A load of another worker's store is one if flipping its bits changes the output."""
        foreign = _foreign_words(self.workers)
        if foreign is not None and (outcome.outputs is None or not any(foreign)):
            return None
        race = _first_race(self.workers, self._memory)
        is_harmless = foreign and self._run(test, is_stepwise=False, scrambled=foreign).outputs == outcome.outputs
        return None if is_harmless else race

    def _run(self, test: Test, is_stepwise: bool, scrambled: Sequence[set[int]] = ()) -> Outcome:
        spec, case, placement, contents, gaps, settings, budget = test
        memory, workers = self._memory, self.workers
        memory.fill(spec, placement, contents, gaps, settings.trap_padding, watches_all=is_stepwise)
        memory.scrambled = scrambled
        for worker, base in zip(workers, self._scratch[STACK_BYTES :: 2 * STACK_BYTES], strict=False):
            worker.start(placement.state, base, case.elements)
        trace = Trace(len(workers)) if settings.traces and is_stepwise else None
        watcher, interruption = trace.add if trace else None, None if is_stepwise else self._shared_store
        stop = run_workers(workers, self._blocks[is_stepwise], self._entry, budget, watcher, interruption)
        return Outcome(
            memory.events + ([stop] if stop else self._changed_modes()),
            None if stop else [memory.read(placement.rows[out.name]) for out in spec.signature.outputs],
            [worker.slots for worker in workers],
            partial(_writer, [worker.stored for worker in workers], placement.rows),
            profile_of(workers) if settings.profiles else {},
            trace.lines() if trace else [],
        )

    def _shared_store(self) -> Event | None:
        """Returns a race that ends a long test, whose values would be those of an order that no tile has."""
        is_racing = len(self.workers) > 1 and _foreign_words(self.workers) is None
        return _first_race(self.workers, self._memory) if is_racing else None

    def _changed_modes(self) -> list[Event]:
        for worker in self.workers:
            if worker.fp_control & (ROUNDING | STOCHASTIC) and (site := worker.fp_control_site):
                text = f"exited with the rounding mode changed: $FP_CTL is {worker.fp_control:#x}, and was 0"
                return [Event("fp-state", text, worker=worker.id, source=str(site.statement))]
        return []


def _foreign_words(workers: Sequence[Worker]) -> list[set[int]] | None:
    """Returns the words that each worker loaded and another stored, or None if two stored the same word."""
    stored = set[int]().union(*(worker.stored for worker in workers))
    if len(stored) < sum(len(worker.stored) for worker in workers):
        return None
    return [stored.intersection(worker.loaded) - worker.stored for worker in workers]


def _first_race(workers: Sequence[Worker], memory: Memory) -> Event | None:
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


def _writer(
    stored: Sequence[set[int]], rows: Mapping[str, Sequence[Row]], name: str, row: int, offset: int
) -> int | None:
    """Returns who wrote a byte of an output, given all rows and the words that each worker stored."""
    word = (rows[name][row].address + offset) // WORD_BYTES
    return max((worker for worker, words in enumerate(stored) if word in words), default=None)
