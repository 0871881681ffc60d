"""Runs a job to its end, even past a test that crashes or hangs, and turns the runtime's records into events."""

import os
import re
import shutil
import signal
import subprocess
from dataclasses import replace
from functools import lru_cache
from textwrap import indent
from typing import Any

import numpy as np

from codelet_test.backends.common.later_calls import changed_in
from codelet_test.backends.common.timeouts import TIMEOUT_MESSAGE, TimeoutPolicy
from codelet_test.backends.native.exchange import RuntimeMode
from codelet_test.backends.native.instructions import lacking_at, lacking_error
from codelet_test.backends.native.process import PANIC, Lost, Process
from codelet_test.errors import UsageError
from codelet_test.executors.system import death_of
from codelet_test.model.code import source_lines
from codelet_test.model.kernel import Event, Job, Observation
from codelet_test.model.signature import Signature

# As in runtime/exchange.h.
_GAVE_UP = 125
# As `enum kind` in runtime/exchange.h.
KINDS = (
    "overread",
    "overwrite",
    "clobber",
    "misaligned",
    "race",
    "fp-state",
    "abi",
    "leak",
    "undefined",
    "uninitialised",
    "barrier",
    "crash",
    "timeout",
    "stopped",
    "refused",
)
# As in runtime/history.h.
_MOST_ELEMENTS_REPEATED = 2**22
# As in runtime/fp_flags.h.
_FP_FLAGS = ("overflow", "invalid", "divide-by-zero")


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
            self._fail(self._suspect[0], _loss_event(self._suspect[1].ending))
        for test, bits in enumerate(tests["fp_flags"].tolist()):
            if bits and test not in self._seen.unfinished:
                self._seen.fp_flags[test] = _fp_flags_of(bits)
        for test in tests["first_changed_call"].nonzero()[0].tolist():
            if test not in self._seen.unfinished:
                self._seen.changes[test] = _change_note(tests[test])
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
            _check_runtime(code, process.last_words(), self._name)
        if isinstance(ending, Lost):
            return self._after_loss(ending, tests, current)
        for record in records:
            self.note_record(record)
        has_died = not exchange.header["is_between_tests"][0] and current < tests.stop
        if has_died and ending is None:
            self._fail(current, Event("timeout", TIMEOUT_MESSAGE))
        elif has_died and ending is not None and current not in self._seen.unfinished:
            self._fail(current, _death_event(ending, process.last_words()))
        if self._mode is RuntimeMode.CHECK:
            process.pass_on_printed(has_died)
        process.forget_printed()
        return current + has_died

    def note_record(self, record: Any) -> None:
        """Takes in one of the runtime's events."""
        if KINDS[record[1]] == "stopped":
            self._seen.unfinished.add(record[0])
        else:
            self._check_instruction(record)
            self.note(record[0], _event_of(record, self._job.spec.signature, self._process.program))

    def _check_instruction(self, record: Any) -> None:
        """Raises if the test ended at an instruction that the processor lacks, which is no fault of the kernel."""
        _, number, *_, pc, detail, _, _, text = record
        is_illegal = KINDS[number] == "crash" and detail == signal.SIGILL and text
        if is_illegal and (lacking := lacking_at(text.decode(), self._process.is_emulated)):
            raise lacking_error(self._job.spec.label, lacking, indent(_source_line(self._process.program, pc), "  "))

    def _after_loss(self, loss: Lost, tests: range, current: int) -> int:
        # A child runs on for a while after it has signalled its parent. So the tests are run again, one by one.
        self._process.forget_printed()
        if len(tests) > 1:
            self._suspect = min(current, tests[-1]), loss
            return tests.start
        self._fail(tests.start, _loss_event(loss.ending))
        self._is_loss_explained = True
        return tests.stop

    def _fail(self, test: int, event: Event) -> None:
        self.note(test, event)
        self._seen.unfinished.add(test)

    def note(self, test: int, event: Event) -> None:
        if event.kind not in ("leak", "race"):
            event = replace(event, note=_stop_note(self._exchange.tests[test]))
        self._seen.events.setdefault(test, []).append(event)
        if event.kind == "timeout":
            self._timeouts.note_hang()


def _fp_flags_of(bits: int) -> frozenset[str]:
    return frozenset(name for index, name in enumerate(_FP_FLAGS) if bits >> index & 1)


def _event_of(record: Any, signature: Signature, program: str) -> Event:
    _, number, operand, row, start, stop, worker, pc, detail, damaged, damage, text = record
    kind, source = KINDS[number], _source_line(program, pc)
    if kind == "misaligned":
        words = f"{f'{8 * detail}-bit' if detail else 'vector'} access at an address not aligned for it"
        words = words if operand >= 0 else f"made a {words}"
    elif kind == "race" and text and worker >= 0:
        words = f"has a race: workers {detail} and {worker} both wrote the same 32-bit word of {text.decode()}"
    elif kind == "race" and text:
        words = f"{'has ' if operand < 0 else ''}a race between threads: nothing orders {text.decode()}"
        source += f"\n  and {_source_line(program, int(damage[0][0])) or 'in a system header'}" if source else ""
    elif kind == "race" and detail >= 0:
        words = f"workers {detail} and {worker} both wrote the same 32-bit word"
    elif kind == "race":
        words = "the result depends on the order of the workers: one used a value that another wrote"
    elif kind == "fp-state":
        modes = {
            "rounding mode": detail & 0xFF,
            "flush-to-zero mode": detail & 0xFF00,
            "trap or precision": detail >> 16,
        }
        words = f"returned with the {' and the '.join(mode for mode, bits in modes.items() if bits)} changed"
    elif kind in ("abi", "leak", "undefined"):
        words = text.decode(errors="replace")
    elif kind == "crash" and text == b"stack overflow":
        words = f"{death_of(-detail)} when its stack ran out; look for a large local array, alloca or deep recursion"
    elif kind == "crash":
        words = death_of(-detail) + (f" at address {start % 2**64:#x}" if detail == signal.SIGSEGV else "")
        words += f": {text.decode(errors='replace')}" if text and detail == signal.SIGSEGV else ""
    elif kind == "timeout":
        words = TIMEOUT_MESSAGE
    elif operand < 0:
        access = "wrote" if kind == "overwrite" else "read"
        words = f"{access} outside its own {text.decode(errors='replace')}".strip()
    else:
        words = ""
    return Event(
        kind, words, signature.operands[operand].name if operand >= 0 else None, row, start, stop,
        worker if worker >= 0 else None, tuple(map(tuple, damage[:damaged].tolist())), damaged,
        source, kind == "overread" and bool(detail),
    )  # fmt: skip


def _check_runtime(ending: object, printed: str, name: str) -> None:
    """Raises if the runtime gave up, which is no fault of the kernel that is called `name`."""
    if ending == _GAVE_UP and (found := re.search(r"codelet-test runtime: (.*)\s*\Z", printed)):
        raise UsageError(f"{name} can't be tested: {found[1]}; use a smaller --size or fewer --jobs, or raise `ulimit`")


def _death_event(ending: int, printed: str) -> Event:
    """Returns the event for a process that ended silently. `ending` is an exit code, or minus a signal."""
    words = death_of(ending)
    if found := re.search(r"ERROR: AddressSanitizer: (.*?)(?: on | at |$)", printed, re.MULTILINE):
        return Event("crash", f"was stopped by AddressSanitizer: {found[1]}")
    if panic := re.search(PANIC, printed):
        path, line, message = panic.groups()
        source = quoted(path, int(line)) if os.path.isfile(path) else f"{path}:{line}"
        return Event("crash", f"panicked: {' '.join(message.split())[:300]}", source=source)
    last_line = printed.strip().rpartition("\n")[2][-300:]
    return Event("crash", f"{words}, after printing: {last_line}" if last_line else words)


def _loss_event(ending: int | None) -> Event:
    """Returns the event for a test that ended the runtime's own process or, with no `ending`, stopped it."""
    if ending is None:
        return Event("timeout", "stopped its parent process, so the test could never end")
    return Event("crash", f"ended its parent process, which {death_of(ending)}")


def _change_note(test: Any) -> str:
    """Returns the note for a test's record if a later call's result is wrong, and the first call's is right."""
    first, shown, calls = int(test["first_changed_call"]), int(test["kept_call"]), int(test["calls"])
    if first > calls:
        return (
            "the first call was right. These values are from a later one, after a call with other data at the same "
            "addresses; look for a cache that is keyed on an address, or for state that a call leaves behind"
        )
    return changed_in(first, shown, calls)


def _stop_note(test: Any) -> str:
    """Returns in which call the fault in a test's record came, unless that goes without saying."""
    call, calls = int(test["call"]), int(test["calls"])
    is_repeated = test["judges_later_calls"] and (calls > 1 or test["n"] <= _MOST_ELEMENTS_REPEATED)
    if call == calls + 1 and is_repeated:
        return f"that was in call {call}, which gets the test's inputs in another order"
    if 1 < call <= calls:
        return f"that was in call {call} of {calls}"
    return f"that was in call {call}" if call > calls + 2 else ""


@lru_cache(1024)
def _source_line(program: str, pc: int) -> str:
    """Returns the innermost line that is the user's own, not one of the compiler's headers or of the shim.

    If that line was inlined, the line that called it follows.
    """
    if not pc or not shutil.which("addr2line"):
        return ""
    frames = subprocess.run(["addr2line", "--inlines", "-e", program, hex(pc)], capture_output=True, check=False)
    lines = []
    for path, line in re.findall(r"^(/.*?):([1-9][0-9]*)", os.fsdecode(frames.stdout), re.MULTILINE):
        if os.path.isfile(path) and not re.search(
            r"/lib/.*/include/|^/usr/([\w-]+-linux-\w+/)?include/|/codelet_test/backends/", path
        ):
            lines.append(quoted(path, int(line)))
    return "\n  from ".join(lines[:2])


def quoted(path: str, line: int) -> str:
    return f"{min(path, os.path.relpath(path), key=len)}:{line}: {''.join(source_lines(path)[line - 1 : line]).strip()}"
