"""A compiled kernel, its builds for each kind of job, and the processes that are kept for such builds."""

import atexit
import os
import shutil
import tempfile
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from codelet_test.backends.calls.call import Call
from codelet_test.backends.common.overlap import run_overlapping
from codelet_test.backends.common.timeouts import TimeoutPolicy
from codelet_test.backends.native import stretching, threads
from codelet_test.backends.native.build import Executable, build, users_files
from codelet_test.backends.native.build_spec import BuildSpec
from codelet_test.backends.native.exchange import AFFORDABLE_SECONDS, RuntimeMode
from codelet_test.backends.native.execution import NativeExecution
from codelet_test.backends.native.process import Process, RuntimeGoneError
from codelet_test.backends.native.restrict import restricted_inputs
from codelet_test.backends.native.unchecked import has_inline_assembly
from codelet_test.errors import UsageError
from codelet_test.model.case import Case
from codelet_test.model.code import Constant, Coverage
from codelet_test.model.kernel import Event, Feature, Job, Kernel, Metrics, Mode, Observation, Timing, Traits
from codelet_test.model.limits import NATIVE_VECTOR_BYTES
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec

if TYPE_CHECKING:
    from codelet_test.backends.native.code.tracing import Tracer

_SECONDS_PER_ELEMENT = 1e-6
_SECONDS_PER_EMULATED_ELEMENT = 2e-5
_SECONDS_PER_RACE_CHECKED_ELEMENT = 5e-5
# How much longer than --timeout a test may take under the race detector.
_RACE_DETECTORS_SLOWDOWN = 30
# Likewise in the build for --coverage, unless it has hung in the usual one.
_TRACERS_SLOWDOWN = 30
# How much longer than its rehearsal promised a stretched test may take, on a busy machine.
_STRETCHED_SLOWDOWN = 4
# However slow the kernel, as in runtime/stopwatch.h.
_FEWEST_TIMED_CALLS = 4
# A kernel and its helpers, each with and without the sanitizers.
_MOST_PROCESSES = 8
_processes: OrderedDict[str, Process] = OrderedDict()


def traits_of(call: Call | None, workers: int = 1) -> Traits:
    """Returns the traits of a plain call or, given none, of a Poplar vertex."""
    supports: set[Feature] = {"calls", "skews", "fp flags"}
    if call:
        supports |= {"alias", "lanes", "structs", "complex"}
    if call and not call.is_element_wise:
        supports.add("long rows")
    return Traits(
        vector_bytes=NATIVE_VECTOR_BYTES,
        speed="compiled",
        workers=workers,
        measures=frozenset({"time"}),
        supports=frozenset(supports),
    )


class _Build:
    """One program of a kernel, which is compiled when it is first needed."""

    def __init__(self, build_spec: BuildSpec, folder: str | None) -> None:
        self.build_spec, self.folder = build_spec, folder
        self._executable: Executable | None = None

    @property
    def executable(self) -> Executable:
        # Python 3.11's cached_property has one lock for all instances, so threads would compile in turn.
        self._executable = self._executable or self._built()
        return self._executable

    def _built(self) -> Executable:
        built = build(self.build_spec)
        if not self.folder:
            return built
        # A large library has more programs than the cache keeps.
        own = tempfile.mkdtemp(dir=self.folder)
        return replace(built, path=shutil.copy(built.path, own), folder=own)

    @cached_property
    def for_abi(self) -> "_Build | None":
        """Returns a plain build, for inline assembly: a sanitized function saves most registers, hiding a clobber."""
        if self.build_spec.sanitize and has_inline_assembly(self.executable.inputs):
            return _Build(replace(self.build_spec, sanitize=False), self.folder)
        return None

    @cached_property
    def constants(self) -> dict[int, list[Constant]] | str:
        """Returns those that each entry's code compares with, or why they are not known."""
        from codelet_test.backends.native.code.constants import constants_in  # Most runs are spared its imports.

        return constants_in(self.executable.path)

    def process(self) -> Process:
        try:
            return process_of(self.executable)
        except RuntimeGoneError as error:
            if self.executable.target:
                raise self.executable.target.start_failure(_in_short(str(error))) from None
            if not self.build_spec.sanitize:
                raise UsageError(f"the kernel's program does not start: {error}") from None
        # The sanitizer's runtime can't start under a limit on address space, for one.
        self.build_spec = replace(self.build_spec, sanitize=False)
        self._executable = None
        return self.process()


class NativeKernel(Kernel):
    def __init__(self, build_spec: BuildSpec, traits: Traits, folder: str | None = None) -> None:
        """With a `folder`, its programs are kept there and run there."""
        self.build_spec, self.traits = build_spec, traits
        self._watched = _Build(build_spec, folder)
        self._strict = _Build(replace(build_spec, checks_undefined=True), folder)
        # The sanitizers and the trampoline make a kernel several times slower.
        self._fast = _Build(replace(build_spec, sanitize=False, watches_calls=False), folder)
        self._stretched = _Build(stretching.stretching_build(build_spec), folder)
        self._prepared = self._watched
        self._tracer: Tracer | None = None
        self._is_known_to_hang = False

    def prepare(self, settings: Settings, mode: Mode) -> list[str]:
        self._prepared = chosen = self._build_for(settings, mode)
        chosen.process()
        if mode == "watch":
            self._start_tracing(settings)
        if chosen is self._fast:
            return [note for note in chosen.executable.notes if "AddressSanitizer" not in note]
        if chosen.for_abi:
            chosen.for_abi.process()
        notes = [*chosen.executable.notes, *self._race_notes(chosen, settings, mode)]
        if settings.is_sweep and mode == "watch" and isinstance(chosen.constants, str):
            notes.append(f"no tests were added at the sizes and values that the code compares with: {chosen.constants}")
        return notes

    def compile(self, settings: Settings) -> None:
        """Builds the programs that a run with these settings needs, and starts none. Threads may call it at once."""
        for mode in ("watch", "helper", *(["time"] if settings.measures_time else [])):
            chosen = self._build_for(settings, mode)  # type: ignore[arg-type]
            _ = chosen.executable, chosen.for_abi and chosen.for_abi.executable
        self._start_tracing(settings)

    def _start_tracing(self, settings: Settings) -> None:
        if settings.coverage and not self._tracer:
            from codelet_test.backends.native.code.tracing import Tracer  # Most runs are spared its imports.

            self._tracer = Tracer(self.build_spec, self._watched.folder)

    def coverage(self, entry: int = 0) -> Coverage:
        # The tests of a diagnosis need not be run twice.
        tracer, self._tracer = self._tracer, None
        return tracer.coverage(entry) if tracer else Coverage([], [])

    def files(self) -> Sequence[str]:
        return users_files(self.build_spec, self._prepared.executable.inputs)

    def constants(self, settings: Settings, entry: int = 0) -> Sequence[Constant]:
        found = self._build_for(settings, "watch").constants
        return () if isinstance(found, str) else found.get(entry, ())

    def unfit_reason(self, spec: Spec, case: Case) -> str | None:
        return stretching.why_not_stretched(self.build_spec, case.stretched_to) if case.stretched_to else None

    def alias_obstacles(self, spec: Spec) -> dict[str, str]:
        names = [operand.name for operand in spec.signature.inputs if operand.is_full]
        return dict.fromkeys(restricted_inputs(self.build_spec, names), "restrict forbids it")

    def run(self, job: Job) -> Observation:
        if job.cases[0].stretched_to:
            return self._run_stretched(job)
        run = self._time if job.mode == "time" else self._check
        aliased = job.spec.signature.aliased
        return run_overlapping(run, job) if aliased and aliased.lead else run(job)

    def _build_for(self, settings: Settings, mode: Mode) -> _Build:
        if mode in ("values", "time"):
            return self._fast
        return self._strict if settings.strict and mode not in ("helper", "reach") else self._watched

    def _check(self, job: Job) -> Observation:
        chosen = self._build_for(job.settings, job.mode)
        per_element = _SECONDS_PER_EMULATED_ELEMENT if self.build_spec.tools.runner else _SECONDS_PER_ELEMENT
        process, timeouts = chosen.process(), TimeoutPolicy(job.settings.timeout, per_element, self._is_known_to_hang)
        seen, exchange = self._observe(process, job, timeouts), process.exchange
        self._is_known_to_hang = timeouts.is_known_to_hang
        if chosen.for_abi and not seen.events and job.mode != "reach":
            seen.events.update(_abi_events(self._observe(chosen.for_abi.process(), job, timeouts)))
        if job.mode == "watch":
            self._trace(job, per_element)
        if _wants_races(job.settings) and _may_race(chosen, job.mode):
            self._add_races(chosen, job, seen)
        return replace(seen, outputs=exchange.outputs() if job.borrows_outputs else exchange.take_outputs())

    def _trace(self, job: Job, seconds_per_element: float) -> None:
        """Runs the job once more for --coverage. Nothing that it shows there counts."""
        if self._tracer and self._tracer.executable:
            slowdown = 1 if self._is_known_to_hang else _TRACERS_SLOWDOWN
            timeout = job.settings.timeout and job.settings.timeout * slowdown
            timeouts = TimeoutPolicy(timeout, seconds_per_element * slowdown, self._is_known_to_hang)
            self._observe(process_of(self._tracer.executable), job, timeouts)

    def _time(self, job: Job) -> Observation:
        """Times each test, unless it is empty, or crashes or hangs when its call is repeated."""
        process, timeout = self._fast.process(), job.settings.timeout
        timeouts = TimeoutPolicy(timeout and 1 + _FEWEST_TIMED_CALLS * timeout, _SECONDS_PER_ELEMENT)
        if job.spec.signature.works_in_place:
            mode = RuntimeMode.TIME_ON_FRESH_OUTPUTS
        else:
            mode = RuntimeMode.TIME_EACH_CALL if self.build_spec.has_setup else RuntimeMode.TIME_MANY_CALLS
        seen, tests = self._observe(process, job, timeouts, mode), process.exchange.tests
        records = zip(tests["n"].tolist(), tests["picoseconds"].tolist(), strict=True)
        for test, (n, (lower, median, upper)) in enumerate(records):
            if n and test not in seen.unfinished:
                seen.metrics[test] = Metrics(timing=Timing(median / 1000 / n, (upper - lower) / 2 / median))
        return seen

    def _run_stretched(self, job: Job) -> Observation:
        seconds = _STRETCHED_SLOWDOWN * max(job.settings.timeout or 0, AFFORDABLE_SECONDS)
        process = self._stretched.process()
        seen = self._observe(process, job, TimeoutPolicy(seconds, 0))
        return stretching.stretched_observation(job, seen, process.exchange)

    def _race_notes(self, chosen: _Build, settings: Settings, mode: Mode) -> list[str]:
        """Builds the race detector if it is wanted and can run. Returns notes on the races that are not looked for."""
        if not _may_race(chosen, mode):
            return []
        obstacle = threads.obstacle(self.build_spec, chosen.executable.threading)
        if obstacle or not _wants_races(settings):
            return [threads.unchecked_note(obstacle)]
        if isinstance(self._race_detector, str):
            return [threads.unchecked_note(self._race_detector)]
        return threads.blind_spots(self.build_spec)

    @cached_property
    def _race_detector(self) -> Executable | str:
        """Returns the program that has the race detector, or why there is none."""
        try:
            executable = build(replace(self._fast.build_spec, detects_races=True))
            process_of(executable)
        except (UsageError, RuntimeGoneError) as error:
            return f"the race detector does not build or start ({_in_short(str(error))})"
        return executable

    def _add_races(self, chosen: _Build, job: Job, seen: Observation) -> None:
        """Runs the job once more, in the program that has the race detector."""
        if threads.obstacle(self.build_spec, chosen.executable.threading) or isinstance(self._race_detector, str):
            return
        if len(seen.unfinished) == len(job.cases) or not threads.fits_detector(job):
            return
        timeout = job.settings.timeout and job.settings.timeout * _RACE_DETECTORS_SLOWDOWN
        timeouts = TimeoutPolicy(timeout, _SECONDS_PER_RACE_CHECKED_ELEMENT, self._is_known_to_hang)
        threads.add_races(seen, self._observe(process_of(self._race_detector), threads.with_few_calls(job), timeouts))

    def _observe(
        self, process: Process, job: Job, timeouts: TimeoutPolicy, mode: RuntimeMode = RuntimeMode.CHECK
    ) -> Observation:
        name = job.spec.label.partition("<")[0]
        try:
            process.exchange.write(job, mode, self.traits.workers)
            return NativeExecution(name, process, job, timeouts, mode).observe()
        except RuntimeGoneError as error:
            raise UsageError(f"the program that runs {name} does not start again: {error}") from None


def _wants_races(settings: Settings) -> bool:
    return settings.strict or settings.thorough


def _may_race(chosen: _Build, mode: Mode) -> bool:
    """Returns whether it starts threads that are under test, which those of a helper are not."""
    return mode in ("watch", "first call") and threads.STARTS_THREADS in chosen.executable.threading


def _abi_events(seen: Observation) -> dict[int, list[Event]]:
    found = {test: [event for event in events if event.kind == "abi"] for test, events in seen.events.items()}
    return {test: events for test, events in found.items() if events}


def _in_short(printed: str) -> str:
    """Returns the first line, since a runner may go on to print its whole help."""
    return printed.partition("\n")[0]


def process_of(program: Executable) -> Process:
    process = _processes.pop(program.path, None)
    if process and not process.is_alive:
        process.close()
        process = None
    _processes[program.path] = process = process or Process(program.path, program.target, program.folder)
    while len(_processes) > _MOST_PROCESSES:
        _processes.popitem(last=False)[1].close()
    return process


# A forked worker starts processes of its own.
os.register_at_fork(after_in_child=_processes.clear)


@atexit.register
def close_processes() -> None:
    while _processes:
        _processes.popitem()[1].close()
