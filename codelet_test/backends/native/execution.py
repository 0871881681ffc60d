"""Runs a job to its end, and goes on after a test that crashes or hangs."""

from dataclasses import replace

import numpy as np

from codelet_test.backends.common.timeouts import TIMEOUT_MESSAGE, TimeoutPolicy
from codelet_test.backends.native.exchange import RuntimeMode
from codelet_test.backends.native.findings import (
    KINDS,
    change_note,
    check_runtime,
    death_event,
    event_of,
    fp_flags_of,
    loss_event,
    stop_note,
)
from codelet_test.backends.native.process import Lost, Process
from codelet_test.model.kernel import Event, Job, Observation


class NativeExecution:
    """One job that has been written to a process's exchange. `name` is the kernel's, for errors."""

    def __init__(self, name: str, process: Process, job: Job, timeouts: TimeoutPolicy, mode: RuntimeMode) -> None:
        self._process, self._exchange, self._job = process, process.exchange, job
        self._name, self._timeouts, self._mode = name, timeouts, mode
        self._seen = Observation({})
        # The test that was running when the runtime was first lost, and how it was.
        self._suspect: tuple[int, Lost] | None = None
        self._is_loss_explained = False

    def observe(self) -> Observation:
        """Returns all but the outputs, which are left in the exchange."""
        tests = self._exchange.tests
        first, count = 0, len(self._job.cases)
        while first < count and not self._timeouts.is_exhausted:
            first = self._run(range(first, first + 1 if self._suspect else count))
        self._seen.unfinished.update(range(first, count))
        if self._suspect and not self._is_loss_explained:
            self._fail(self._suspect[0], loss_event(self._suspect[1].ending))
        for test, bits in enumerate(tests["fp_flags"].tolist()):
            if bits and test not in self._seen.unfinished:
                self._seen.fp_flags[test] = fp_flags_of(bits)
        for test in tests["first_changed_call"].nonzero()[0].tolist():
            if test not in self._seen.unfinished:
                self._seen.changes[test] = change_note(tests[test])
        return self._seen

    def _run(self, tests: range) -> int:
        """Returns the next test to run."""
        process, exchange, timeouts = self._process, self._exchange, self._timeouts
        limits = timeouts.seconds(exchange.tests["n"])
        waits = timeouts.seconds_on_the_clock(exchange.tests["n"])
        exchange.tests["microseconds"] = waits * 1e6 + 1
        exchange.tests["cpu_microseconds"] = np.where(limits < waits, limits * 1e6, 0)
        ending = process.run(tests)
        records, current = exchange.take_events().tolist(), min(int(exchange.header["current"][0]), tests.stop)
        if code := ending.ending if isinstance(ending, Lost) else ending:
            check_runtime(code, process.last_words(), self._name)
        if isinstance(ending, Lost):
            return self._after_loss(ending, tests, current)
        for record in records:
            test, kind = record[0], KINDS[record[1]]
            if kind == "stopped":
                self._seen.unfinished.add(test)
            else:
                self._note(test, event_of(record, self._job.spec.signature, process.program))
        has_died = not exchange.header["is_between_tests"][0] and current < tests.stop
        if has_died and ending is None:
            self._fail(current, Event("timeout", TIMEOUT_MESSAGE))
        elif has_died and ending is not None and current not in self._seen.unfinished:
            self._fail(current, death_event(ending, process.last_words()))
        if self._mode is RuntimeMode.CHECK:
            process.pass_on_printed(has_died)
        process.forget_printed()
        return current + has_died

    def _after_loss(self, loss: Lost, tests: range, current: int) -> int:
        # A child runs on for a while after it has signalled its parent. So the tests are run again, one by one.
        self._process.forget_printed()
        if len(tests) > 1:
            self._suspect = min(current, tests[-1]), loss
            return tests.start
        self._fail(tests.start, loss_event(loss.ending))
        self._is_loss_explained = True
        return tests.stop

    def _fail(self, test: int, event: Event) -> None:
        self._note(test, event)
        self._seen.unfinished.add(test)

    def _note(self, test: int, event: Event) -> None:
        if event.kind not in ("leak", "race"):
            event = replace(event, note=stop_note(self._exchange.tests[test]))
        self._seen.events.setdefault(test, []).append(event)
        if event.kind == "timeout":
            self._timeouts.note_hang()
