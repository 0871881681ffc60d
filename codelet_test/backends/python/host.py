"""Starts the process that imports the user's Python, and talks to the runners that it forks.

The harness itself never imports that code, or torch: either may crash, start threads or take seconds.
"""

import atexit
import fcntl
import mmap
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from codelet_test.backends.python.child.frames import is_users
from codelet_test.backends.python.protocol import (
    BEATS,
    CURRENT,
    HEADER_BYTES,
    IDLE,
    PROCESS,
    Death,
    Facts,
    Inquiry,
    Program,
    Refusal,
)
from codelet_test.errors import UsageError
from codelet_test.executors.system import death_of, fork
from codelet_test.model.limits import round_up
from codelet_test.printable import printable

_MOST_HOSTS = 4
_MOST_PRINTED = 8000
_LONGEST_LAST_LINE = 300
_WATCH_SECONDS = 0.05
_SECONDS_TO_END = 2
_KEPT_BYTES = 2**24
_SERVER = "codelet_test.backends.python.child.server"


class Host:
    """It has imported the program once, and serves this process and all its workers."""

    def __init__(self, program: Program, folder: str) -> None:
        if sys.platform != "linux":
            raise UsageError("Python functions are run on Linux only; use a container or a virtual machine")
        self._program, self._folder, self._owner = program, folder, os.getpid()
        # The user's files that it has imported, and when each had been saved.
        self.files: Sequence[str] = ()
        self.stamps: tuple[int, ...] = ()
        self._runner: Runner | None = None
        # A fork copies no thread but its own. So if the import starts any, each runner imports for itself.
        if self._start(imports_late=False):
            self.close()
            self._start(imports_late=True)

    def runner(self) -> "Runner":
        """Returns that of this process."""
        self._runner = self._runner or Runner(self._control)
        return self._runner

    def drop_runner(self) -> None:
        if self._runner:
            self._runner.close()
        self._runner = None

    def close(self) -> None:
        self.drop_runner()
        if self._owner == os.getpid():  # Later forks hold this socket too, so closing it would tell the host nothing.
            with suppress(OSError):
                self._control.shutdown(socket.SHUT_RDWR)
        self._control.close()
        deadline = time.monotonic() + _SECONDS_TO_END
        while self._owner == os.getpid() and not self._has_ended():
            if time.monotonic() > deadline:
                os.kill(self._process, signal.SIGKILL)
            time.sleep(0.002)

    def _has_ended(self) -> bool:
        try:
            return os.waitpid(self._process, os.WNOHANG)[0] != 0
        except ChildProcessError:
            return True

    def _start(self, imports_late: bool) -> bool:
        """Returns whether the import has started threads."""
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs, tempfile.TemporaryFile() as printed:
            self._process = self._spawn(theirs, printed.fileno(), imports_late)
            theirs.close()
            try:
                answer = self._control.recv(2**16)
            except BaseException:
                os.kill(self._process, signal.SIGKILL)
                raise
            printed.seek(0)
            print(printable(printed.read(_MOST_PRINTED).decode(errors="replace")), end="", file=sys.stderr)
        if not answer:
            what = " and ".join((*self._program.imports, *self._program.files))
            ending = os.waitstatus_to_exitcode(os.waitpid(self._process, 0)[1])
            raise UsageError(f"{what} does not import: Python {death_of(ending)}")
        if isinstance(has_threads := pickle.loads(answer), Refusal):
            self.close()
            raise UsageError(*has_threads.args)
        return bool(has_threads)

    def _spawn(self, control: socket.socket, printed: int, imports_late: bool) -> int:
        """Not every callable can be sent to another interpreter, so this process is forked wherever that is safe."""
        if self._program.functions and not _needs_lost_threads(self._program):
            from codelet_test.backends.python.child.server import serve

            def work() -> None:
                self._control.close()
                serve(self._program, control, printed, imports_late)

            return fork(work)
        # With -P the current folder hides no module. The child adds it last, as it does that of each file.
        command = [sys.executable, "-P", "-m", _SERVER, str(control.fileno())]
        # Idle OpenMP threads would spin, and take the cores of the other workers.
        environment = {
            "OMP_WAIT_POLICY": "passive",
            **os.environ,
            "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        }
        request = _pickled((self._program, imports_late, os.getpid()), self._program)
        self._popen = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=printed,
            stderr=printed,
            pass_fds=[control.fileno()],
            env=environment,
            cwd=self._folder,
            start_new_session=True,
        )
        assert self._popen.stdin
        with suppress(BrokenPipeError), self._popen.stdin as stream:
            stream.write(request)
        self._popen.returncode = 0  # It is waited for here, as a fork is.
        return self._popen.pid


def _needs_lost_threads(program: Program) -> bool:
    """JAX would wait for ever for the threads that a fork leaves behind, and so would Numba's parallel loops."""
    from codelet_test.backends.python.child.facts import libraries_of

    has_threads = {
        "jax": "jax" in sys.modules,
        "numba": getattr(sys.modules.get("numba.np.ufunc.parallel"), "_is_initialized", False),
    }
    return any(has_threads.values()) and any(map(has_threads.get, libraries_of(each for _, each in program.functions)))


def _pickled(request: object, program: Program) -> bytes:
    """A test's own module may not be importable, so the callables that it defines are sent whole."""
    if not program.functions:
        return pickle.dumps(request)
    import cloudpickle

    names = {getattr(function, "__module__", None) for _, function in program.functions}
    modules = [sys.modules[name] for name in names if name in sys.modules and is_users(name)]
    try:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        return bytes(cloudpickle.dumps(request))
    except Exception as error:
        raise UsageError(f"JAX does not survive a fork, and the callable can't be pickled: {error}") from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


class Runner:
    """The connection to a process that runs tests, and the memory shared with it. One that dies is replaced."""

    def __init__(self, control: socket.socket) -> None:
        ours, theirs = socket.socketpair()
        self._file, self._printed = os.memfd_create("codelet-test"), os.memfd_create("printed")
        fcntl.fcntl(self._printed, fcntl.F_SETFL, os.O_APPEND)
        self._owner = os.getpid()
        self.reserve(HEADER_BYTES)
        with theirs:
            socket.send_fds(control, [b"?"], [theirs.fileno(), self._file, self._printed])
        self._connection = Connection(ours.detach())

    def reserve(self, size: int) -> None:
        """Makes `memory` at least so large. Much more than is needed is given back."""
        size, old = round_up(size, 2**20), os.fstat(self._file).st_size
        if not size <= old <= max(size, _KEPT_BYTES):
            os.ftruncate(self._file, size)
            self.memory = np.frombuffer(mmap.mmap(self._file, size), np.uint8)
            self._header = self.memory[:HEADER_BYTES].view(np.int64)
        self._header[CURRENT] = IDLE

    @property
    def current(self) -> int:
        """Returns the test that is running or ran last."""
        return int(self._header[CURRENT])

    def answers(self, request: object, limits: Any = ()) -> Iterator[Any]:
        """Yields what comes back. If a test shows no sign of life within its limit, it yields None for the runner."""
        self._header[CURRENT] = IDLE
        watched, since, was_killed = (IDLE, 0), 0.0, False
        try:
            self._connection.send(request)
            while True:
                while not self._connection.poll(_WATCH_SECONDS):
                    if (now := (self.current, int(self._header[BEATS]))) != watched:
                        watched, since = now, time.monotonic()
                    elif now[0] != IDLE and time.monotonic() - since > limits[now[0]]:
                        was_killed = True
                        self._kill()
                if isinstance(answer := self._connection.recv(), Refusal):
                    raise UsageError(*answer.args)
                if isinstance(answer, MemoryError):
                    raise answer
                if was_killed and isinstance(answer, int):
                    continue  # It ended its task just as it was killed, and the news of its death is still to come.
                yield None if was_killed and isinstance(answer, Death) else answer
        except (EOFError, ConnectionError):
            raise UsageError("the process that imported the Python has been killed") from None

    @property
    def last_line(self) -> str:
        """Returns the last that the kernel has printed."""
        start = max(os.fstat(self._printed).st_size - _LONGEST_LAST_LINE, 0)
        line = os.pread(self._printed, _LONGEST_LAST_LINE, start).strip().rpartition(b"\n")[2]
        return line.decode(errors="replace")

    def take_printed(self) -> bytes:
        """Returns the start of what the kernel has printed, and forgets all of it."""
        if printed := os.pread(self._printed, _MOST_PRINTED, 0):
            os.ftruncate(self._printed, 0)
        return printed

    def close(self) -> None:
        self._connection.close()
        if self.current != IDLE and self._owner == os.getpid():
            self._kill()
        os.close(self._printed)
        os.close(self._file)

    def _kill(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(int(self._header[PROCESS]), signal.SIGKILL)


_hosts: OrderedDict[object, Host] = OrderedDict()


class ImportedProgram:
    """A program whose host is started when it is needed. A batch may have more programs than are kept running."""

    def __init__(self, program: Program) -> None:
        self._program, self._folder, self._shown = program, os.getcwd(), 0
        # Each call of `check` has its own list of callables, and what they refer to may have changed since the last.
        self._key = program.files, program.imports, id(program.functions), self._folder, _stamps(program.files)

    def host(self) -> Host:
        _hosts[self._key] = host = _hosts.pop(self._key, None) or Host(self._program, self._folder)
        while len(_hosts) > _MOST_HOSTS:
            _hosts.popitem(last=False)[1].close()
        return host

    def show(self, printed: bytes) -> None:
        """Prints what a kernel has, up to a limit, where it can't corrupt a report."""
        if printed and (room := _MOST_PRINTED - self._shown) > 0:
            self._shown += len(printed)
            end = "\n(no more of what the kernel prints is shown)\n" if len(printed) >= room else ""
            print(printable(printed[:room].decode(errors="replace")), end=end, file=sys.stderr)

    def facts(self, inquiry: Inquiry) -> Facts:
        host = self.host()
        if host.stamps != _stamps(host.files):  # A module that a file imports has been saved since.
            _hosts.pop(self._key).close()
            host = self.host()
        facts = next(host.runner().answers(inquiry))
        if not isinstance(facts, Facts):
            raise UsageError(f"Python {death_of(facts.ending)} on import. {host.runner().last_line}".strip())
        host.files, host.stamps = facts.files, _stamps(facts.files)
        return facts


def _stamps(paths: Sequence[str]) -> tuple[int, ...]:
    return tuple(os.stat(path).st_mtime_ns for path in paths if os.path.exists(path))


@atexit.register
def close_hosts() -> None:
    while _hosts:
        _hosts.popitem()[1].close()


def _drop_runners() -> None:
    for host in _hosts.values():
        host.drop_runner()


# A forked worker asks the same hosts for runners of its own.
os.register_at_fork(after_in_child=_drop_runners)
