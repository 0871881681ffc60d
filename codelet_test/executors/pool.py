"""A pool of forked processes, which inherit what all tasks share.

The standard library's pools break as a whole when one worker dies, and can't say which task it had.
"""

import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any

from codelet_test.executors.interface import Answer, Function, IsHeavy, RemoteExecutor, Reply, Shared, Task, never
from codelet_test.executors.system import fork, kills_for_memory

if TYPE_CHECKING:
    from codelet_test.executors.worker import WorkerProcess

# A run that takes less would gain nothing from workers.
_SECONDS_ALONE = 0.15


@dataclass(eq=False)
class _Ticket:
    pool: "ProcessPool[Any]"
    request: bytes
    is_done: bool = False
    received: bytes | None = None

    def reply(self) -> Reply | None:
        self.pool.tend(waits=False)
        while not self.is_done:
            self.pool.tend(waits=True)
        return pickle.loads(self.received) if self.received else None

    def cancel(self) -> None:
        self.pool.withdraw(self)


class ProcessPool(RemoteExecutor[Shared]):
    bundle_seconds = 0.05

    def __init__(self, shared: Shared, jobs: int, starts_at_once: bool = False) -> None:
        self._shared, self._jobs = shared, jobs
        self._seconds_alone = 0 if starts_at_once else _SECONDS_ALONE
        self._waiting: deque[_Ticket] = deque()
        self._tickets: dict[WorkerProcess, _Ticket | None] = {}

    @property
    def workers(self) -> int:
        return self._jobs

    def map(
        self, function: Callable[[Shared, Task], Answer], tasks: Iterable[Task], is_heavy: IsHeavy = never
    ) -> Iterator[Answer | None]:
        """Works in this process until the run has proved to be long, or a heavy task says that it will be."""
        remaining = iter(tasks)
        for task in remaining if self._seconds_alone > 0 else ():
            if is_heavy(task):
                self._seconds_alone, remaining = 0, chain([task], remaining)
                break
            started = time.perf_counter()
            answer = function(self._shared, task)
            self._seconds_alone -= time.perf_counter() - started
            yield answer
            if self._seconds_alone <= 0:
                break
        yield from super().map(function, remaining, is_heavy)

    def submit(self, function: Function, tasks: Sequence[Any]) -> _Ticket:
        self._waiting.append(ticket := _Ticket(self, pickle.dumps((function, tasks))))
        self.tend(waits=False)
        return ticket

    def withdraw(self, ticket: _Ticket) -> None:
        if ticket in self._waiting:
            self._waiting.remove(ticket)

    def tend(self, waits: bool) -> None:
        """Takes the replies that have come, and gives idle workers their next bundles."""
        from multiprocessing.connection import wait

        from codelet_test.executors.worker import WATCH_SECONDS

        busy = {worker: ticket for worker, ticket in self._tickets.items() if ticket}
        ready = wait([worker.connection for worker in busy], WATCH_SECONDS if waits else 0)
        for worker, ticket in busy.items():
            if worker.connection in ready or (waits and not ready and worker.has_news):
                ticket.received, ticket.is_done = worker.receive(), True
                self._tickets[worker] = None
                if not ticket.received:
                    del self._tickets[worker]
        while self._waiting and (idle := self._idle_worker()):
            self._tickets[idle] = ticket = self._waiting.popleft()
            idle.send(ticket.request)

    def close(self) -> None:
        while self._tickets:
            self._tickets.popitem()[0].close()

    def _alone(self, function: Function, task: object) -> Iterable[Any]:
        kills = kills_for_memory()
        answers = super()._alone(function, task)
        if answers == [None] and kills_for_memory() > kills:
            raise MemoryError("the system killed a worker process")
        return answers

    def _idle_worker(self) -> "WorkerProcess | None":
        from multiprocessing.connection import Pipe

        from codelet_test.executors.worker import WorkerProcess, serve

        idle = next((worker for worker, ticket in self._tickets.items() if not ticket), None)
        if idle or len(self._tickets) == self._jobs:
            return idle
        ours, theirs = Pipe()

        def work() -> None:
            for connection in (ours, *(worker.connection for worker in self._tickets)):
                connection.close()
            serve(theirs, self._shared)

        with theirs:
            return WorkerProcess(fork(work), ours)
