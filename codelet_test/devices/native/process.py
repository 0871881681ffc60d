"""The runtime's process: started once for a program, and asked to run one job after another."""

import os
import select
import signal
import struct
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress

from codelet_test.devices.native.exchange import Exchange

_NUMBER = struct.Struct("q")
# The runtime catches signals and checks copies itself.
_SANITIZER_OPTIONS = (
    "detect_leaks=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:replace_intrin=0:symbolize=0:use_sigaltstack=0"
    ":detect_stack_use_after_return=0:verify_asan_link_order=0:allocator_may_return_null=1:detect_odr_violation=0"
)
_MOST_PRINTED = 8000
_GRACE_SECONDS = 0.25


class RuntimeGoneError(Exception):
    """The process ended; the argument is the last that it printed."""


class Process:
    def __init__(self, command: Sequence[str]) -> None:
        self.exchange = Exchange()
        self._printed = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._shown, self._has_run = 0, False
        their_requests, self._requests = os.pipe()
        self._answers, their_answers = os.pipe()
        theirs = (their_requests, their_answers, self.exchange.descriptor)
        # In a session of its own, so that Ctrl-C reaches only us, and never looks like a kernel's crash.
        self._process = subprocess.Popen(
            [*command, *map(str, theirs)],
            stdin=subprocess.DEVNULL,
            stdout=self._printed,
            stderr=self._printed,
            pass_fds=theirs,
            env=os.environ | {"ASAN_OPTIONS": _SANITIZER_OPTIONS},
            start_new_session=True,
        )
        os.close(their_requests)
        os.close(their_answers)
        self._answer()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run_from(self, test: int) -> int | None:
        """Runs the tests from this one on. Returns the child's exit code, minus its signal, or None if it was stuck."""
        self.exchange.header["child"] = 0
        self.exchange.header["current"], self.exchange.header["is_between_tests"] = test, 0
        self._has_run = True
        with suppress(BrokenPipeError):
            os.write(self._requests, _NUMBER.pack(test))
        try:
            was_stuck = self._kill_if_stuck()
        except BaseException:
            self.close()
            raise
        ending = self._answer()
        return None if was_stuck and ending == -signal.SIGKILL else ending

    def last_words(self) -> str:
        """The end of what was printed since the current test began."""
        start = self.exchange.header["printed_before"][0] if self._has_run else 0
        self._printed.seek(max(self._printed.seek(0, os.SEEK_END) - _MOST_PRINTED, start))
        return self._printed.read().decode(errors="replace")

    def pass_on_printed(self) -> None:
        """To standard error, where it can't corrupt a report, and not so much that it drowns one."""
        self._printed.seek(0)
        if self._shown < _MOST_PRINTED and (printed := self._printed.read(_MOST_PRINTED - self._shown)):
            self._shown += len(printed)
            cut = "\n(no more of the kernel's own output is shown)" * (self._shown == _MOST_PRINTED)
            print(printed.decode(errors="replace").rstrip("\n") + cut, file=sys.stderr)
        self._printed.truncate(0)

    def close(self) -> None:
        if self._printed.closed:
            return
        os.close(self._requests)
        os.close(self._answers)
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._printed.close()
        self.exchange.close()

    def _kill_if_stuck(self) -> bool:
        """Waits for an answer. The runtime's own timer is a signal, which a kernel may block or take over."""
        header, tests = self.exchange.header[0], self.exchange.tests
        answers = select.poll()
        answers.register(self._answers, select.POLLIN)
        watched, waited = -1, 0.0
        while not answers.poll(1000 * _GRACE_SECONDS):
            current = min(int(header["current"]), len(tests) - 1)
            watched, waited = current, waited + _GRACE_SECONDS if current == watched else 0
            if header["child"] and waited > tests["microseconds"][current] / 1e6 + _GRACE_SECONDS:
                with suppress(ProcessLookupError):
                    os.kill(int(header["child"]), signal.SIGKILL)
                return True
        return False

    def _answer(self) -> int:
        try:
            answer = os.read(self._answers, _NUMBER.size)
            if not answer:
                raise RuntimeGoneError(self.last_words().strip() or f"exit code {self._process.wait()}")
        except BaseException:
            self.close()
            raise
        return int(_NUMBER.unpack(answer)[0])
