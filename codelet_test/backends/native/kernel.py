"""A compiled kernel, which can be tested and timed, and the processes that are kept for such kernels."""

import atexit
import os
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from codelet_test.backends.common.timeouts import Patience
from codelet_test.backends.native import stretching, threads
from codelet_test.backends.native.assembly_code import has_inline_assembly
from codelet_test.backends.native.build import Program, build
from codelet_test.backends.native.exchange import AFFORDABLE_SECONDS, Mode
from codelet_test.backends.native.execution import Execution
from codelet_test.backends.native.process import Process, RuntimeGoneError
from codelet_test.backends.native.recipe import Recipe
from codelet_test.backends.native.users_files import users_files
from codelet_test.errors import UsageError
from codelet_test.model.kernel import Event, Job, Observation, Timing
from codelet_test.model.settings import Settings

_SECONDS_PER_ELEMENT = 1e-6
_SECONDS_PER_EMULATED_ELEMENT = 2e-5
_SECONDS_PER_RACE_CHECKED_ELEMENT = 5e-5
# How much longer than --timeout a test may take under the race detector.
_RACE_DETECTORS_SLOWDOWN = 30
# How much longer than its rehearsal promised a stretched test may take, on a busy machine.
_STRETCHED_SLOWDOWN = 4
# However slow the kernel, as in runtime/stopwatch.h.
_FEWEST_TIMED_CALLS = 4
# A kernel and its side calls, each with and without the sanitizers.
_MOST_PROCESSES = 8
_processes: OrderedDict[str, Process] = OrderedDict()


@dataclass
class NativeKernel:
    recipe: Recipe
    is_known_to_hang: bool = False
    _program: Program | None = field(default=None, repr=False)
    _unsanitized: "NativeKernel | None" = field(default=None, repr=False)
    _stretched: "NativeKernel | None" = field(default=None, repr=False)
    # None for a side call, whose threads are not under test.
    _looks_for_races: bool | None = field(default=None, repr=False)
    _race_detector: Program | None = field(default=None, repr=False)

    def hold_to(self, settings: Settings) -> None:
        """Makes this the kernel under test, which gets the checks of --strict and --thorough."""
        if settings.strict:
            self.recipe, self._program = replace(self.recipe, checks_undefined=True), None
        self._looks_for_races = settings.strict or settings.thorough

    def for_values_only(self) -> "NativeKernel":
        """Without the sanitizers and the trampoline, which make it several times slower."""
        return _ValuesOnly(replace(self.recipe, sanitize=False, checks_undefined=False, watches_calls=False))

    @property
    def files(self) -> Sequence[str]:
        """The absolute paths of the user's sources, headers, objects and libraries. Call `prepare` first."""
        assert self._program
        return users_files(self.recipe, self._program.inputs)

    def prepare(self) -> list[str]:
        self._process()
        if self._plain_build:
            self._plain_build.prepare()
        assert self._program
        return [*self._program.notes, *self._prepare_race_detector()]

    def why_not_stretched(self, lengths: tuple[int, ...]) -> dict[int, str]:
        return stretching.why_not_stretched(self.recipe, lengths)

    def run(self, job: Job) -> Observation:
        if job.cases[0].stretched_to:
            return self._run_stretched(job)
        per_element = _SECONDS_PER_EMULATED_ELEMENT if self.recipe.tools.runner else _SECONDS_PER_ELEMENT
        process, patience = self._process(), Patience(job.settings.timeout, per_element, self.is_known_to_hang)
        seen, exchange = _observe(process, job, patience, Mode.CHECK), process.exchange
        self.is_known_to_hang = patience.is_known_to_hang
        if self._plain_build and not seen.events:
            seen.events.update(_abi_events(_observe(self._plain_build._process(), job, patience, Mode.CHECK)))
        if self._looks_for_races:
            self._add_races(job, seen)
        return replace(seen, outputs=exchange.outputs() if job.borrows_outputs else exchange.take_outputs())

    def timings(self, job: Job) -> dict[int, Timing]:
        """By the test's index. A test has none if it is empty, or crashes or hangs when its call is repeated."""
        self._unsanitized = self._unsanitized or self.for_values_only()
        process, timeout = self._unsanitized._process(), job.settings.timeout
        patience = Patience(timeout and 1 + _FEWEST_TIMED_CALLS * timeout, _SECONDS_PER_ELEMENT)
        if job.cases[0].vertex.works_in_place:
            mode = Mode.TIME_ON_FRESH_OUTPUTS
        else:
            mode = Mode.TIME_EACH_CALL if self.recipe.has_setup else Mode.TIME_MANY_CALLS
        unfinished, tests = _observe(process, job, patience, mode).unfinished, process.exchange.tests
        records = zip(tests["n"].tolist(), tests["picoseconds"].tolist(), strict=True)
        return {
            test: Timing(median / 1000 / n, (upper - lower) / 2 / median)
            for test, (n, (lower, median, upper)) in enumerate(records)
            if n and test not in unfinished
        }

    def _run_stretched(self, job: Job) -> Observation:
        self._stretched = self._stretched or _ValuesOnly(stretching.stretching_recipe(self.recipe))
        seconds = _STRETCHED_SLOWDOWN * max(job.settings.timeout or 0, AFFORDABLE_SECONDS)
        process = self._stretched._process()
        seen = _observe(process, job, Patience(seconds, 0), Mode.CHECK)
        return stretching.stretched_observation(job, seen, process.exchange)

    def _prepare_race_detector(self) -> list[str]:
        """Builds it if it is wanted and can run. Returns notes on the races that are not looked for."""
        assert self._program
        traits = self._program.traits
        if self._looks_for_races is None or threads.STARTS_THREADS not in traits:
            return []
        obstacle = threads.obstacle(self.recipe, traits)
        if self._looks_for_races and not (obstacle or self._race_detector):
            try:
                program = build(replace(self.for_values_only().recipe, detects_races=True))
                _process_of(program)
                self._race_detector = program
            except (UsageError, RuntimeGoneError) as error:
                obstacle = f"the race detector does not build or start ({_in_short(str(error))})"
        if self._race_detector:
            return threads.blind_spots(self.recipe)
        self._looks_for_races = False
        return [threads.unchecked_note(obstacle)]

    def _add_races(self, job: Job, seen: Observation) -> None:
        """Runs the job once more, in the program that has the race detector."""
        if not self._race_detector:
            self._prepare_race_detector()
        if not self._race_detector or len(seen.unfinished) == len(job.cases) or not threads.fits_detector(job):
            return
        timeout = job.settings.timeout and job.settings.timeout * _RACE_DETECTORS_SLOWDOWN
        patience = Patience(timeout, _SECONDS_PER_RACE_CHECKED_ELEMENT, self.is_known_to_hang)
        process = _process_of(self._race_detector)
        threads.add_races(seen, _observe(process, threads.with_few_calls(job), patience, Mode.CHECK))

    @cached_property
    def _plain_build(self) -> "NativeKernel | None":
        """For inline assembly. A sanitized function saves nearly every register, which hides an undeclared clobber."""
        assert self._program
        if self.recipe.sanitize and has_inline_assembly(self._program.inputs):
            return NativeKernel(replace(self.recipe, sanitize=False))
        return None

    def _process(self) -> Process:
        self._program = self._program or build(self.recipe)
        try:
            return _process_of(self._program)
        except RuntimeGoneError as error:
            if self._program.target:
                raise self._program.target.start_failure(_in_short(str(error))) from None
            if not self.recipe.sanitize:
                raise UsageError(f"the kernel's program does not start: {error}") from None
        # The sanitizer's runtime can't start under a limit on address space, for one.
        self.recipe, self._program = replace(self.recipe, sanitize=False), None
        return self._process()


class _ValuesOnly(NativeKernel):
    def prepare(self) -> list[str]:
        return [note for note in super().prepare() if "AddressSanitizer" not in note]


def _abi_events(seen: Observation) -> dict[int, list[Event]]:
    found = {test: [event for event in events if event.kind == "abi"] for test, events in seen.events.items()}
    return {test: events for test, events in found.items() if events}


def _in_short(printed: str) -> str:
    """A runner may go on to print its whole help."""
    return printed.partition("\n")[0]


def _observe(process: Process, job: Job, patience: Patience, mode: Mode) -> Observation:
    try:
        return Execution(process, job, patience, mode).observe()
    except RuntimeGoneError as error:
        raise UsageError(f"the program that runs {job.cases[0].vertex.name} does not start again: {error}") from None


def _process_of(program: Program) -> Process:
    process = _processes.pop(program.path, None)
    if process and not process.is_alive:
        process.close()
        process = None
    _processes[program.path] = process = process or Process(program.path, program.target)
    while len(_processes) > _MOST_PROCESSES:
        _processes.popitem(last=False)[1].close()
    return process


# A forked worker starts processes of its own.
os.register_at_fork(after_in_child=_processes.clear)


@atexit.register
def close_processes() -> None:
    while _processes:
        _processes.popitem()[1].close()
