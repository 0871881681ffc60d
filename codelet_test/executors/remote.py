"""What runs on a Dask worker, and what that is sent to rebuild a run: a way to make it again, and the user's files.

Its threads hand their tasks to child processes, each with the main thread that signals need, a working folder of
its own, and nothing of Dask's to damage.
"""

import io
import os
import pickle
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib.metadata import version
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

from codelet_test.errors import UsageError
from codelet_test.executors.interface import Reply
from codelet_test.executors.system import end_with
from codelet_test.executors.worker import WorkerProcess, portable, serve
from codelet_test.frozen import frozen

MAX_BYTES = 2**28
_ENVIRONMENT = ("CC", "CXX")
# In a value such as `/x/a.o`, `/x/f.py:f` or `-I/x '-I/y z'`.
_ABSOLUTE_PATH = re.compile(r"""(?:^|(?<=[=\s'"])|(?<=-[IL])|(?<=-isystem)|(?<=-iquote)|(?<=-include))/""")

# Makes what all tasks share. It is given a function that points the paths in a text at the worker's copies.
Rebuild = Callable[[Callable[[str], str]], object]
# A run that is killed can't dismiss its children, so they go after this long without work.
_IDLE_SECONDS = 3


@frozen
class Payload:
    rebuild: Rebuild
    folder: str
    files: dict[str, bytes]
    environment: dict[str, str]

    @classmethod
    def of(cls, rebuild: Rebuild, paths: Iterable[str]) -> "Payload":
        folder = os.getcwd()
        names = sorted({os.path.join(folder, path) for path in paths if os.path.isfile(path)})
        if sum(map(os.path.getsize, names)) > MAX_BYTES:
            raise UsageError("the codelet's files are past the limit of 256 MiB that go to a cluster", "--scheduler")
        environment = {name: os.environ[name] for name in _ENVIRONMENT if name in os.environ}
        return cls(rebuild, folder, {name: Path(name).read_bytes() for name in names}, environment)

    def unpack(self, root: str) -> object:
        """Lays the files out under `root` as they lay under `/`, and moves this process there."""
        for name, contents in self.files.items():
            # A path such as configs/../add.c needs a folder that holds nothing.
            for folder in Path(name).parents:
                os.makedirs(root + os.path.normpath(folder), exist_ok=True)
            Path(root + os.path.normpath(name)).write_bytes(contents)
        os.makedirs(root + self.folder, exist_ok=True)
        os.chdir(root + self.folder)
        os.environ.update(self.environment)
        return self.rebuild(partial(_moved, root=root))


def _moved(word: str, root: str) -> str:
    """Puts `root` before each absolute path. One that did not travel, such as a system library's, stays as it is."""

    def moved(start: re.Match[str]) -> str:
        rest = word[start.start() :]
        ends = [len(rest), *(end.start() for end in re.finditer(r"""[\s'":]""", rest))]
        return f"{root}/" if any(os.path.exists(root + rest[:end]) for end in ends) else "/"

    return _ABSOLUTE_PATH.sub(moved, word)


def unpickled(reply: bytes, root: str) -> Any:
    """Returns what a worker sent, with the user's own paths in every message."""
    if root.encode() not in reply:
        return pickle.loads(reply)

    class Writer(pickle.Pickler):
        def persistent_id(self, value: object) -> str | None:
            return value.replace(root, "") if isinstance(value, str) and root in value else None

    class Reader(pickle.Unpickler):
        def persistent_load(self, text: str) -> str:
            return text

    stream = io.BytesIO()
    Writer(stream).dump(pickle.loads(reply))
    return Reader(io.BytesIO(stream.getvalue())).load()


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
