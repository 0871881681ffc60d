"""Where work runs: in this process, or in a pool of them. Results always come in the order of the tasks."""

import os
import signal
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Generic, Protocol, TypeVar

Shared = TypeVar("Shared", covariant=True)
Task = TypeVar("Task")
Answer = TypeVar("Answer")

# In a pool's process: what all its tasks share, inherited by the fork.
_shared: Any = None


class Executor(Protocol[Shared]):
    def map(self, function: Callable[[Shared, Task], Answer], tasks: Iterable[Task]) -> Iterator[Answer]:
        """Takes tasks only as they are needed. The function, the tasks and the answers must be picklable."""

    def close(self) -> None: ...


class InProcess(Generic[Shared]):
    def __init__(self, shared: Shared) -> None:
        self._shared = shared

    def map(self, function: Callable[[Shared, Task], Answer], tasks: Iterable[Task]) -> Iterator[Answer]:
        return (function(self._shared, task) for task in tasks)

    def close(self) -> None:
        pass


class ProcessPool(Generic[Shared]):
    def __init__(self, shared: Shared, jobs: int) -> None:
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        self._jobs = jobs
        self._pool = ProcessPoolExecutor(jobs, get_context("fork"), _start_worker, (shared,))

    def map(self, function: Callable[[Shared, Task], Answer], tasks: Iterable[Task]) -> Iterator[Answer]:
        running: deque[Any] = deque()
        for task in tasks:
            # The warning is about NumPy's idle threads.
            with uninterrupted(), warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                running.append(self._pool.submit(_call, function, task))
            if len(running) > 3 * self._jobs:
                yield _answer(running.popleft())
        while running:
            yield _answer(running.popleft())

    def close(self) -> None:
        for process in list(self._pool._processes.values()):
            process.kill()
        self._pool.shutdown(cancel_futures=True)


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds Ctrl-C back until the block has ended."""
    held: list[object] = []
    handler = signal.signal(signal.SIGINT, lambda *_: held.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)


def _answer(future: Any) -> Any:
    """Waits in short spells, since a KeyboardInterrupt inside a future's code can leave its lock in any state."""
    while True:
        with uninterrupted():
            with suppress(TimeoutError):
                future.exception(timeout=0.05)
            if future.done():
                return future.result()


def _start_worker(shared: object) -> None:
    global _shared
    _shared = shared
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    parent = parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _call(function: Callable[[Any, Task], Answer], task: Task) -> Answer:
    return function(_shared, task)
