"""The runner: makes the call for each test of a task, on guarded memory, and tells the harness what went wrong."""

import ctypes
import gc
import mmap
import os
import signal
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from multiprocessing.connection import Connection
from types import FrameType
from typing import Any, Protocol

from codelet_test.backends.common.later_calls import changed_in
from codelet_test.backends.common.timeouts import TIMEOUT_MESSAGE
from codelet_test.backends.python.child import statements
from codelet_test.backends.python.child.arena import Arena, Trap
from codelet_test.backends.python.child.facts import facts_about
from codelet_test.backends.python.child.frames import (
    advice_on,
    current_lines,
    frames_in_the_call,
    in_words,
    is_a_slip,
    lines_of,
)
from codelet_test.backends.python.child.libraries import LIBRARIES, as_numpy, make_ready
from codelet_test.backends.python.child.namespace import Namespace
from codelet_test.backends.python.child.operand import PlacedOperand
from codelet_test.backends.python.child.results import store_result
from codelet_test.backends.python.protocol import (
    BEATS,
    COMPILING_LIBRARIES,
    CURRENT,
    HEADER_BYTES,
    IDLE,
    PROCESS,
    Findings,
    Inquiry,
    Refusal,
    Task,
    Unchecked,
)
from codelet_test.errors import shortened
from codelet_test.executors.system import death_of
from codelet_test.model.kernel import Event, Timing

_MOST_COMPILING_SECONDS = 300
_LONGEST_KEPT_ARENA = 2**28
_TIMED_CALLS = 9
_CHANGED_WHEN_MOVED = (
    "the first call was right. These values are from a later one, with the same inputs at other addresses; "
    "look for state that a call leaves behind"
)
_SLOW_PACKAGES = tuple(f"{name}." for name in (*COMPILING_LIBRARIES, "importlib"))
_libc, _libm = ctypes.CDLL(None), ctypes.CDLL("libm.so.6")


class Watch(Protocol):
    """What checks the accesses of Triton's kernels: see triton/watch.py."""

    @property
    def has_suspects(self) -> bool: ...

    def begin(self, operands: Sequence[PlacedOperand], test: int) -> None: ...

    def take_events(self) -> list[Event]: ...

    def confirmed(self, run_again: Callable[[], list[Event]], gives_the_same: Callable[[], bool]) -> list[Event]: ...


class _Late(BaseException):
    pass


def serve_tasks(namespace: Callable[[], Namespace], connection: Connection, shared_file: int) -> None:
    runner = _Runner(connection, shared_file)
    with suppress(EOFError, ConnectionError):
        while True:
            request = connection.recv()
            try:
                if isinstance(request, Inquiry):
                    connection.send(facts_about(request, namespace()))
                elif callable(request):  # A scan's errand: see modules.py.
                    connection.send(request(namespace()))
                else:
                    connection.send(runner.run(request, namespace()))
            except (Refusal, MemoryError) as error:
                connection.send(error if isinstance(error, Refusal) else MemoryError(str(error)))
            except Exception:
                connection.send(
                    Refusal(f"codelet-test failed on this call; please report it:\n{traceback.format_exc()}")
                )


class _Runner:
    def __init__(self, connection: Connection, shared_file: int) -> None:
        self._connection, self._file, self._shared = connection, shared_file, mmap.mmap(shared_file, 0)
        self._header = memoryview(mmap.mmap(shared_file, HEADER_BYTES)).cast("q")
        self._header[PROCESS] = os.getpid()
        self._operands: list[PlacedOperand] = []
        self._arenas: list[Arena] = []
        self._scope: dict[str, Any] = {}
        self._trap = Trap(current_lines, self._die)
        self._fp_environment = ctypes.create_string_buffer(512)
        self._is_calling, self._in_which_call = False, ""
        signal.signal(signal.SIGALRM, self._on_alarm)

    def run(self, task: Task, namespace: Namespace) -> int:
        """Returns the next test's number. It stops after a test that hangs, so that the harness can wait less."""
        self._prepare(task, namespace)
        test, count = task.first, len(task.calls)
        try:
            while test < count:
                self._header[CURRENT], test = test, test + 1
                if test - 1 not in task.skip and (findings := self._findings(test - 1)):
                    self._connection.send(findings)
                    if findings.has_hung:
                        break
        finally:
            _libc.fflush(None)  # For what C has printed.
            self._header[CURRENT] = IDLE
            self._arenas = [each.arena for each in self._operands if each.arena.stop < _LONGEST_KEPT_ARENA]
            self._scope, self._operands, self._trap.arenas = {}, [], ()
        return test

    def _prepare(self, task: Task, namespace: Namespace) -> None:
        if len(self._shared) != os.fstat(self._file).st_size:
            self._shared = mmap.mmap(self._file, 0)
        make_ready(namespace.is_forked, has_wide_types=any(rows.size >= 8 for rows in task.operands))
        self._task, self._library = task, LIBRARIES[task.library]()
        self._operands = [
            PlacedOperand(rows, index, task, self._shared, self._arenas.pop() if self._arenas else None)
            for index, rows in enumerate(task.operands)
        ]
        self._outputs = [each for each in self._operands if each.rows.is_output]
        self._aliased = next((each for each in self._outputs if each.rows.same_as), None)
        axes = tuple((rows.name, rows.axes) for rows in task.operands)
        self._setup = statements.compiled(task.setup, axes, False) if task.setup else None
        self._call = statements.compiled(
            task.call, axes, "i" not in {*task.sizes, *(each.name for each in task.operands)}
        )
        own = {"scalar": self._library.value, "stride": statements.stride, "stride_bytes": statements.stride_bytes}
        self._scope = {**namespace.names, **own, **task.constants}
        self._uses_nbytes = "nbytes" in task.call + task.setup
        self._watch: Watch | None = None
        if task.uses_triton:
            self._watch = import_module("codelet_test.backends.python.triton.install").watch_for(task, self._beat)
        _libm.fegetenv(self._fp_environment)
        self._fp_state = _fp_state()
        gc.freeze()

    def _findings(self, test: int) -> Findings | None:
        self._in_which_call = ""
        try:
            return Findings(test, timing=self._timing(test)) if self._task.mode == "time" else self._check(test)
        except Unchecked as reason:
            events = self._stray_events()
            return Findings(test, events, is_finished=False, skip_reason="" if events else str(reason))
        except Refusal:
            raise
        except BaseException as error:
            return self._after(error, test)

    def _check(self, test: int) -> Findings | None:
        task, watch, change = self._task, self._watch, ""
        events = self._run_once(test, at_the_end=True)
        first = kept = self._results()
        if watch and watch.has_suspects:
            events += watch.confirmed(lambda: self._run_once(test, True), lambda: first == self._results())
        if task.calls[test] > 1 and not events:
            events, kept, change = self._later_calls(test, first)
        # Only at the start of its pages does a read before an operand show.
        is_aligned = not all(rows.offsets[test] for rows in task.operands)
        if is_aligned and task.mode != "values" and not (watch or events or change):
            events = self._run_once(test, at_the_end=False)
            if task.mode == "watch" and not events and (again := self._results()) != first:
                kept, change = again, _CHANGED_WHEN_MOVED
        for operand, contents in zip(self._outputs, kept, strict=True):
            operand.keep(contents)
        if change:
            return Findings(test, change=change, first_results=first)
        return Findings(test, events, is_finished=all(each.kind != "mismatch" for each in events)) if events else None

    def _results(self) -> list[bytes]:
        return [each.contents for each in self._outputs]

    def _later_calls(self, test: int, first_results: list[bytes]) -> tuple[list[Event], list[bytes], str]:
        """Returns their events; and the last results that differ from the first call's, with words that say whose."""
        calls, kept, first_changed, last_changed = self._task.calls[test], first_results, 0, 0
        for call in range(2, calls + 1):
            self._in_which_call = f"that was in call {call} of {calls}"
            if events := self._run_once(test, at_the_end=True):
                return [replace(each, note=self._in_which_call) for each in events], first_results, ""
            if (results := self._results()) != first_results:
                kept, first_changed, last_changed = results, first_changed or call, call
        self._in_which_call = ""
        return [], kept, changed_in(first_changed, last_changed, calls) if first_changed else ""

    def _run_once(self, test: int, at_the_end: bool) -> list[Event]:
        scope, given = self._scope, self._place(test, at_the_end)
        self._execute(test, self._setup, self._call)
        events = self._stray_events()
        for operand in self._outputs:
            if (result := scope.get(operand.name)) is not given[operand.name]:
                self._is_calling = True  # JAX raises only when its result is taken.
                events += filter(None, [store_result(operand, result)])
                self._is_calling = False
            elif scope.get(statements.LAST_VALUE) is not None and operand.rows.is_input:
                self._refuse_lost_result(operand)
        if _fp_state() != self._fp_state:
            _libm.fesetenv(self._fp_environment)
            events.append(Event("fp-state", "returned with the rounding or flush-to-zero mode changed"))
        return events

    def _place(self, test: int, at_the_end: bool) -> dict[str, Any]:
        """Puts the test's operands and sizes into the call's scope, and returns the operands."""
        task, library, given = self._task, self._library, {}
        for operand in self._operands:
            operand.place(test, at_the_end)
            array = library.array(operand.array)
            given[operand.name] = library.value(array) if operand.rows.is_by_value else array
        if out := self._aliased:
            source = next(each for each in self._operands if each.name == out.rows.same_as)
            given[source.name] = library.array(out.leading_view(source.dtype))
        self._trap.arenas = [each.arena for each in self._operands]
        scope, zeros = self._scope, task.preceded_by[test]
        scope.update(given)
        for name, values in task.sizes.items():
            scope[name], zeros = values[test] + zeros, 0
        scope["ct_count"] = len(self._outputs[0].array)
        if self._uses_nbytes:
            scope["nbytes"] = next(each.array.nbytes for each in self._operands if each.rows.axes)
        if self._watch:
            self._watch.begin(self._operands, test)
        return given

    def _execute(self, test: int, *codes: Any) -> None:
        self._seconds, self._compiling_seconds, self._is_calling = self._task.seconds[test], 0.0, True
        self._beat()
        try:
            for code in filter(None, codes):
                exec(code, self._scope)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        self._is_calling = False

    def _beat(self) -> None:
        """Gives the call its whole time again."""
        self._header[BEATS] += 1
        signal.setitimer(signal.ITIMER_REAL, self._seconds)

    def _on_alarm(self, _: int, frame: FrameType | None) -> None:
        modules = (f"{each.f_globals.get('__name__')}." for each, _ in frames_in_the_call(frame))
        is_busy = any(name.startswith(_SLOW_PACKAGES) for name in modules)
        self._compiling_seconds += self._seconds
        if is_busy and self._compiling_seconds < _MOST_COMPILING_SECONDS:
            self._beat()
        elif self._is_calling:
            raise _Late

    def _stray_events(self) -> list[Event]:
        events = self._watch.take_events() if self._watch else []
        for operand in self._operands:
            if not operand.is_intact:
                known = {(each.kind, each.operand) for each in events}
                events += [each for each in operand.events() if (each.kind, each.operand) not in known]
        return events

    def _after(self, error: BaseException, test: int) -> Findings:
        """Returns what is to be said of a call that has raised. An error in its own text is no kernel's fault."""
        if not self._is_calling:
            raise error
        self._is_calling, task = False, self._task
        _libm.fesetenv(self._fp_environment)
        if is_a_slip(error):
            raise Refusal(f"{task.flag} {shortened(task.call)!r} raises {in_words(error)}{advice_on(error)}", task.flag)
        events = self._stray_events()
        if task.preceded_by[test]:  # A wrapper may well refuse such a size.
            return Findings(test, events, False, "" if events else f"it raised {in_words(error)}")
        if isinstance(error, _Late):
            kind, words = "timeout", TIMEOUT_MESSAGE
        else:
            kind, words = "crash", f"raised {in_words(error)}"
        ending = Event(kind, words, source=lines_of(error), note=self._in_which_call)
        return Findings(test, [*events, ending], is_finished=False)

    def _die(self, number: int, address: int | None) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)
        if self._header[CURRENT] != IDLE:
            words = death_of(-number) + ("" if address is None else f" at address {address:#x}")
            has_run_off = any(arena.touched for arena in self._trap.arenas)
            crash = Event("crash", words, source=current_lines(), note=self._in_which_call)
            events = self._stray_events() + ([] if has_run_off else [crash])
            self._connection.send(Findings(self._header[CURRENT], events, is_finished=False))

    def _refuse_lost_result(self, operand: PlacedOperand) -> None:
        result, task = as_numpy(self._scope[statements.LAST_VALUE]), self._task
        if result is None or operand.is_changed or result.shape != operand.array.shape:
            return
        if result.tobytes() != operand.array.tobytes():
            output = operand.name if len(task.sizes) > 1 or operand.name != "a" else "out"
            cause = f"{task.flag} {shortened(task.call)!r} stores no result"
            raise Refusal(f"{cause}; write '{output} = {shortened(task.call)}'", task.flag)

    def _timing(self, test: int) -> Timing | None:
        laps = []
        for _ in range(_TIMED_CALLS):
            self._place(test, at_the_end=False)
            self._execute(test, self._setup)
            started = time.perf_counter_ns()
            self._execute(test, self._call)
            for operand in self._outputs:
                as_numpy(self._scope.get(operand.name))  # JAX computes only then.
            laps.append(time.perf_counter_ns() - started)
        (lower, median, upper), elements = statistics.quantiles(laps), max(each.array.size for each in self._operands)
        return Timing(median / elements, (upper - lower) / 2 / median) if elements else None


def _fp_state(one: float = 1.0, tiny: float = sys.float_info.min) -> tuple[float, float, bool]:
    """Returns results that each rounding mode, and flushing, give differently."""
    return one + 1e-30, one - 1e-30, tiny / 2 * 2 == tiny
