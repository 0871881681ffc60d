"""The runtime's process: started once for a program, and asked to run one job after another."""

import os
import re
import select
import signal
import struct
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from codelet_test.backends.native.exchange import Exchange
from codelet_test.backends.native.target import PROGRAM_NAME, RUNNERS_LINE, Target
from codelet_test.printable import printable

_NUMBER = struct.Struct("q")
# The runtime catches signals and checks copies itself.
_SANITIZER_OPTIONS = (
    "detect_leaks=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:replace_intrin=0:symbolize=0:use_sigaltstack=0"
    ":detect_stack_use_after_return=0:verify_asan_link_order=0:allocator_may_return_null=1:detect_odr_violation=0"
)
# See runtime/memory_use.h.
_NO_MALLOC_CACHE = "glibc.malloc.tcache_count=0"
# What Rust prints of a panic: its file, its line and its message. The fault tells these.
PANIC = r"(?s)\n?thread '[^\n]* panicked at ([^\n]+):(\d+):\d+:\n(.*?)\n(?:note: run with [^\n]*\n|(?=\nthread ')|\Z)"
_MOST_PRINTED = 8000
_GRACE_SECONDS = 0.25
_WATCH_SECONDS = 0.025
_RUNNER_START_SECONDS = 20


class RuntimeGoneError(Exception):
    """The process ended before it was ready; the argument is the last that it printed."""


class Lost(NamedTuple):
    """The runtime's own process was killed or stopped during a job."""

    # Its exit code, minus its signal, or None if it was stopped.
    ending: int | None


class Process:
    def __init__(self, program: str, target: Target | None, folder: str | None = None) -> None:
        """`target` is given for a program that runs under a runner."""
        self.exchange, self.program, self._target = Exchange(), program, target
        self._printed = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._shown, self._shown_last_words = 0, set[bytes]()
        self._folder, self._forks_early = folder, False
        self._start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def is_emulated(self) -> bool:
        return self._target is not None

    def run(self, tests: range) -> int | Lost | None:
        """Returns the child's exit code, minus its signal, or None if it was stuck. A lost runtime is replaced."""
        header = self.exchange.header
        header["current"], header["test_count"] = tests.start, tests.stop
        header["child"] = header["is_between_tests"] = 0
        with suppress(BrokenPipeError):
            os.write(self._requests, _NUMBER.pack(tests.start))
        try:
            ending = self._ending()
        except BaseException:
            self.close()
            raise
        if isinstance(ending, Lost):
            self._stop()
            self._start()
        return ending

    def last_words(self) -> str:
        """Returns the end of what was printed since the current test began."""
        return re.sub(RUNNERS_LINE, "", self._printed_since(self.exchange.header["printed_before"][0]))

    def pass_on_printed(self, has_died: bool) -> None:
        """Prints the kernel's output to standard error, where it can't corrupt a report, and only so much of it.

        A line that ends many tests, such as a failed assert's, is shown once.
        """
        self._printed.seek(0)
        text = re.sub(RUNNERS_LINE.encode(), b"", self._printed.read(_MOST_PRINTED))
        lines = (re.split(PANIC.encode(), text)[0] if has_died else text).splitlines(keepends=True)
        if has_died and lines and lines[-1] in self._shown_last_words:
            lines.pop()
        elif has_died:
            self._shown_last_words.update(lines[-1:])
        if printed := b"".join(lines)[: _MOST_PRINTED - self._shown]:
            self._shown += len(printed)
            cut = "\n(no more of the kernel's own output is shown)" if self._shown == _MOST_PRINTED else ""
            print(printable(printed.decode(errors="replace")).rstrip("\n") + cut, file=sys.stderr)

    def forget_printed(self) -> None:
        self._printed.truncate(0)

    def close(self) -> None:
        if not self._printed.closed:
            self._stop()
            self._printed.close()
            self.exchange.close()

    def _start(self) -> None:
        their_requests, self._requests = os.pipe()
        self._answers, their_answers = os.pipe()
        theirs = (their_requests, their_answers, self.exchange.descriptor)
        arguments = [*map(str, theirs), "early"] if self._forks_early else list(map(str, theirs))
        runner = self._target.tools.runner if self._target else ()
        environment = _for_the_runtime(self._target.environment if self._target else os.environ)
        try:
            # In a session of its own, so that Ctrl-C reaches only us, and never looks like a kernel's crash.
            self._process = subprocess.Popen(
                [*runner, self.program if runner else PROGRAM_NAME, *arguments],
                executable=None if runner else self.program,
                stdin=subprocess.DEVNULL,
                stdout=self._printed,
                stderr=self._printed,
                pass_fds=theirs,
                env=environment,
                cwd=self._folder,
                start_new_session=True,
            )
        except OSError as error:
            raise RuntimeGoneError(error.strerror) from None
        finally:
            os.close(their_requests)
            os.close(their_answers)
        try:
            if runner and not select.select([self._answers], [], [], _RUNNER_START_SECONDS)[0]:
                raise RuntimeGoneError(f"no answer came in {_RUNNER_START_SECONDS} seconds")
            if not (greeting := os.read(self._answers, _NUMBER.size)):
                printed = self._printed_since(0).strip().replace(self.program, PROGRAM_NAME)
                raise RuntimeGoneError(printed or f"exit code {self._process.wait()}")
        except BaseException:
            self.close()
            raise
        (has_threads,) = _NUMBER.unpack(greeting)
        if has_threads and not self._forks_early:
            # Its constructors started them, and no child would have them. See main() in runtime/runtime.c.
            self._forks_early = True
            self._stop()
            self.forget_printed()
            self._start()

    def _stop(self) -> None:
        os.close(self._requests)
        os.close(self._answers)
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def _ending(self) -> int | Lost | None:
        """Waits for an answer. The runtime's own timer is a signal, which a kernel may block or take over."""
        header, tests = self.exchange.header[0], self.exchange.tests
        answers = select.poll()
        answers.register(self._answers, select.POLLIN)
        watched, waited, was_stuck = (-1, 0), 0.0, False
        while not answers.poll(1000 * _WATCH_SECONDS):
            state = os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT)
            if state and state.si_code == os.CLD_STOPPED:
                return Lost(None)
            current = min(int(header["current"]), len(tests) - 1)
            call = current, int(tests["call"][current])
            watched, waited = call, waited + _WATCH_SECONDS if call == watched else 0
            if header["child"] and waited > tests["microseconds"][current] / 1e6 + _GRACE_SECONDS:
                was_stuck = True
                with suppress(ProcessLookupError):
                    os.kill(int(header["child"]), signal.SIGKILL)
        if not (answer := os.read(self._answers, _NUMBER.size)):
            return Lost(self._process.wait())
        (ending,) = _NUMBER.unpack(answer)
        return None if was_stuck and ending == -signal.SIGKILL else int(ending)

    def _printed_since(self, start: int) -> str:
        self._printed.seek(max(self._printed.seek(0, os.SEEK_END) - _MOST_PRINTED, start))
        return printable(self._printed.read().decode(errors="replace"))


def _for_the_runtime(users: Mapping[str, str]) -> dict[str, str]:
    tunables = ":".join(filter(None, (users.get("GLIBC_TUNABLES"), _NO_MALLOC_CACHE)))
    environment = {**users, "GLIBC_TUNABLES": tunables, "ASAN_OPTIONS": _SANITIZER_OPTIONS}
    environment["RUST_BACKTRACE"] = "0"  # It would slow each panic, and bury its message.
    if "OMP_WAIT_POLICY" not in users:
        # OpenMP's threads would spin for milliseconds in each call, waiting for one that has no core.
        environment.setdefault("GOMP_SPINCOUNT", "3000")
    return environment
