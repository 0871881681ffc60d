"""A child process that answers one bundle of tasks after another, and its parent's end of the pipe."""

import os
import signal
import sys
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from codelet_test.errors import UsageError
from codelet_test.executors.interface import Function, Reply

# How often a waiting parent looks whether its worker can still answer.
WATCH_SECONDS = 0.25


def serve(connection: Connection, shared: object) -> None:
    with suppress(EOFError, OSError):
        while True:
            try:
                reply = _work(shared, *connection.recv())
                sys.stderr.flush()
                connection.send(reply)
            except MemoryError as error:  # Ending here would look like the doing of a kernel.
                connection.send(Reply([], 0, portable(error)))


def _work(shared: object, function: Function, tasks: Sequence[Any]) -> Reply:
    started, answers = time.perf_counter(), []
    try:
        for task in tasks:
            answers.append(function(shared, task))
    except Exception as error:
        return Reply(answers, 0, portable(error))
    return Reply(answers, time.perf_counter() - started)


def portable(error: Exception) -> Exception:
    """Returns an error that can be pickled. A defect of our own keeps its traceback."""
    if isinstance(error, MemoryError):
        return MemoryError(str(error))
    is_plain = isinstance(error, UsageError | OSError)
    return error if is_plain else RuntimeError("".join(traceback.format_exception(error)))


class WorkerProcess:
    def __init__(self, pid: int, connection: Connection) -> None:
        self._pid, self.connection = pid, connection

    def send(self, request: bytes) -> None:
        with suppress(OSError):  # It has died, which `receive` will tell.
            self.connection.send_bytes(request)

    @property
    def has_news(self) -> bool:
        """Returns whether it has answered, or never will: it has ended, or was stopped by a signal."""
        if self.connection.poll():
            return True
        if self._pid and (status := os.waitpid(self._pid, os.WNOHANG | os.WUNTRACED))[0]:
            if not os.WIFSTOPPED(status[1]):
                self._pid = 0
            self._kill()
        return not self._pid

    def receive(self) -> bytes | None:
        """Waits for its pickled reply. Returns None if it is lost."""
        while not self.has_news:
            self.connection.poll(WATCH_SECONDS)
        with suppress(EOFError, OSError):
            if self._pid:
                return self.connection.recv_bytes()
        self.close()
        return None

    def close(self) -> None:
        self._kill()
        self.connection.close()

    def _kill(self) -> None:
        pid, self._pid = self._pid, 0
        if pid:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
