"""Runs a compiled kernel's tests, and goes on after one that crashes or hangs."""

import atexit
import os
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from codelet_test.devices.interface import Event, Job, Observation
from codelet_test.devices.native.build import Program, Recipe, build
from codelet_test.devices.native.findings import KINDS, death_event, event_of, lateness
from codelet_test.devices.native.process import Process, RuntimeGoneError
from codelet_test.devices.native.users_files import users_files
from codelet_test.devices.patience import Patience
from codelet_test.errors import UsageError

_SECONDS_PER_ELEMENT = 1e-6
_SLOWEST_CLOCK = 10
_MOST_PROCESSES = 4
_processes: OrderedDict[str, Process] = OrderedDict()


@dataclass
class NativeKernel:
    recipe: Recipe
    is_known_to_hang: bool = False
    _program: Program | None = field(default=None, repr=False)

    def for_values_only(self) -> "NativeKernel":
        """Without the sanitizers, which make it several times slower."""
        return _ValuesOnly(replace(self.recipe, sanitize=False))

    @property
    def files(self) -> Sequence[str]:
        """The absolute paths of the user's sources, headers, objects and libraries. Call `prepare` first."""
        assert self._program
        return users_files(self.recipe, self._program.inputs)

    def prepare(self) -> list[str]:
        self._process()
        assert self._program
        return list(self._program.notes)

    def run(self, job: Job) -> Observation:
        process, vertex = self._process(), job.cases[0].vertex
        assert self._program
        exchange, seen = process.exchange, Observation(())
        exchange.write(job)
        patience = Patience(job.settings.timeout, _SECONDS_PER_ELEMENT, self.is_known_to_hang)
        first = 0
        while first < len(job.cases) and not patience.is_exhausted:
            limits = patience.seconds(exchange.tests["n"])
            # A short wait counts CPU time, or a busy machine would make a sound test late.
            waits = np.minimum(patience.full_seconds(exchange.tests["n"]), _SLOWEST_CLOCK * limits)
            exchange.tests["microseconds"] = waits * 1e6 + 1
            exchange.tests["cpu_microseconds"] = (limits < waits) * limits * 1e6
            try:
                ending = process.run_from(first)
            except RuntimeGoneError as error:
                raise UsageError(f"the process that runs {vertex.name} ended: {error}") from None
            for record in exchange.take_events().tolist():
                test, kind = record[0], KINDS[record[1]]
                if kind == "stopped":
                    seen.unfinished.add(test)
                    continue
                seen.events.setdefault(test, []).append(event_of(record, vertex, self._program.path, limits[test]))
                if kind == "timeout":
                    patience.note_hang()
            first = int(exchange.header["current"][0])
            if not exchange.header["is_between_tests"][0] and first < len(job.cases):
                if ending is None:
                    seen.events.setdefault(first, []).append(Event("timeout", lateness(limits[first])))
                    patience.note_hang()
                elif first not in seen.unfinished:
                    seen.events.setdefault(first, []).append(death_event(ending, process.last_words()))
                seen.unfinished.add(first)
                first += 1
            process.pass_on_printed()
        seen.unfinished.update(range(first, len(job.cases)))
        self.is_known_to_hang = patience.is_known_to_hang
        return replace(seen, outputs=[each if job.borrows_outputs else each.copy() for each in exchange.outputs()])

    def _process(self) -> Process:
        self._program = self._program or build(self.recipe)
        try:
            return _process_of(self._program)
        except RuntimeGoneError as error:
            if not self.recipe.sanitize:
                raise UsageError(f"the kernel's program does not start: {error}") from None
        # The sanitizer's runtime can't start under a limit on address space, for one.
        self.recipe, self._program = replace(self.recipe, sanitize=False), None
        return self._process()


class _ValuesOnly(NativeKernel):
    def prepare(self) -> list[str]:
        return [note for note in super().prepare() if "AddressSanitizer" not in note]


def _process_of(program: Program) -> Process:
    process = _processes.pop(program.path, None)
    if process and not process.is_alive:
        process.close()
        process = None
    _processes[program.path] = process = process or Process([program.path])
    while len(_processes) > _MOST_PROCESSES:
        _processes.popitem(last=False)[1].close()
    return process


# A forked worker starts processes of its own.
os.register_at_fork(after_in_child=_processes.clear)


@atexit.register
def close_processes() -> None:
    while _processes:
        _processes.popitem()[1].close()
