"""The host: imports the user's Python once, and forks a runner for each process of the harness that asks for one."""

import faulthandler
import gc
import os
import pickle
import resource
import signal
import socket
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from multiprocessing.connection import Connection

import numpy as np

from codelet_test.backends.python.child.namespace import Namespace
from codelet_test.backends.python.child.runner import serve_tasks
from codelet_test.backends.python.protocol import Death, Program, Refusal
from codelet_test.executors.system import end_with, fork

_SECONDS_TO_END = 1


def serve(program: Program, control: socket.socket, printed: int, imports_late: bool) -> None:
    _print_to(printed)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.disable()
    bytes(30 * 2**20)  # Once it has freed so large a block, glibc keeps smaller ones, and spares them the page faults.
    # Edge values would set off a warning in nearly every test.
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    namespace = cache(partial(Namespace, program))
    try:
        if not imports_late:
            namespace()
    except Refusal as refusal:
        control.send(pickle.dumps(refusal))
        return
    gc.freeze()
    control.send(pickle.dumps(not imports_late and _has_threads()))
    while (request := socket.recv_fds(control, 1, 3))[0]:
        fork(partial(_keep_a_runner, namespace, control, *request[1]))
        for descriptor in request[1]:
            os.close(descriptor)
        _reap()
    # Those that end in time are waited for, so that the time which they took counts as the command's.
    deadline = time.monotonic() + _SECONDS_TO_END
    while _reap() and time.monotonic() < deadline:
        time.sleep(0.002)


def _has_threads() -> bool:
    """Libraries such as OpenBLAS end their threads at a fork, and start them again, so those don't count."""
    os.waitpid(fork(lambda: None), 0)
    return len(os.listdir("/proc/self/task")) > 1


def _reap() -> bool:
    """Returns whether a child is left."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return True
    return False


def _keep_a_runner(
    namespace: Callable[[], Namespace], control: socket.socket, socket_: int, memory: int, printed: int
) -> None:
    """Tells the harness how each runner has ended, and starts the next, until the harness hangs up."""
    control.close()
    _print_to(printed)
    connection = Connection(socket_)
    with suppress(OSError):
        while True:
            runner = fork(partial(serve_tasks, namespace, connection, memory))
            connection.send(Death(os.waitstatus_to_exitcode(os.waitpid(runner, 0)[1])))


def _print_to(descriptor: int) -> None:
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    sys.stdout = sys.stderr = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115


def _main() -> None:
    control = socket.socket(fileno=int(sys.argv.pop()))
    control.set_inheritable(False)
    program, imports_late, parent = pickle.load(sys.stdin.buffer)
    end_with(parent)
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    serve(program, control, 2, imports_late)
    os._exit(0)  # A library's own threads or exit handlers must not keep the command waiting.


if __name__ == "__main__":
    _main()
