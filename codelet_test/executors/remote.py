"""What runs on a Dask worker.

Its threads hand their tasks to child processes, each with the main thread that signals need, a working folder of
its own, and nothing of Dask's to damage.
"""

import os
import pickle
import shutil
import sys
import tempfile
import threading
from functools import cache
from importlib.metadata import version
from multiprocessing.connection import Connection, Pipe

from codelet_test.errors import UsageError
from codelet_test.executors.interface import Reply
from codelet_test.executors.signals import end_with
from codelet_test.executors.worker import WorkerProcess, portable, serve

# A run that is killed can't dismiss its children, so they go after this long without work.
_IDLE_SECONDS = 3


class _Child(WorkerProcess):
    def __init__(self, run: str, payload: bytes) -> None:
        from distributed import get_worker

        self.run = run
        self.root = os.path.realpath(tempfile.mkdtemp(prefix="codelet-test-", dir=get_worker().local_directory))
        command = [sys.executable, "-P", "-m", __name__, str(os.getpid()), self.root]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        ours, theirs = Pipe()
        with theirs:
            as_input = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)]
            super().__init__(os.posix_spawn(sys.executable, command, environment, file_actions=as_input), ours)
        self.send(payload)

    def close(self) -> None:
        super().close()
        shutil.rmtree(self.root, ignore_errors=True)


# Whichever thread takes a child out of here owns it.
_idle: dict[_Child, threading.Timer] = {}


@cache
def own_version() -> str:
    return version("codelet-test")


def check_version(worker: str, workers_version: str, clients_version: str) -> None:
    if workers_version != clients_version:
        raise UsageError(
            f"{worker} has codelet-test {workers_version}, and this machine {clients_version}; install the same"
        )


def accept(clients_version: str, payload: bytes) -> bytes:
    check_version("a worker", own_version(), clients_version)
    return payload


def answer(run: str, payload: bytes, request: bytes, clients_version: str) -> tuple[bytes | None, str]:
    """Returns the pickled reply, or None if the child was lost; and the folder that stood for `/`."""
    check_version("a worker", own_version(), clients_version)  # It may have joined a moment ago.
    child = next((child for child in list(_idle) if child.run == run and _take(child)), None) or _Child(run, payload)
    child.send(request)
    if reply := child.receive():
        _idle[child] = timer = threading.Timer(_IDLE_SECONDS, _retire, [child])
        timer.daemon = True
        timer.start()
    return reply, child.root


def dismiss(run: str) -> None:
    for child in list(_idle):
        if child.run == run:
            _retire(child)


def _take(child: _Child) -> bool:
    if timer := _idle.pop(child, None):
        timer.cancel()
    return timer is not None


def _retire(child: _Child) -> None:
    if _take(child):
        child.close()


def _main(parent: str, root: str) -> None:
    end_with(int(parent))
    connection = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    try:
        shared = pickle.loads(connection.recv_bytes()).unpack(root)
    except Exception as error:
        cause = UsageError(f"on a worker: {error}") if isinstance(error, UsageError) else portable(error)
        while connection.recv_bytes():
            connection.send(Reply([], 0, cause))
    else:
        serve(connection, shared)


if __name__ == "__main__":
    _main(*sys.argv[1:])
