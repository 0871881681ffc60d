"""What all executors have in common. Answers always come in the order of the tasks."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

Shared = TypeVar("Shared", covariant=True)
Task = TypeVar("Task")
Answer = TypeVar("Answer")
Function = Callable[[Any, Any], Any]
IsHeavy = Callable[[Any], bool]

_LARGEST_BUNDLE = 64
_TRIES_ALONE = 2


def never(_: object) -> bool:
    return False


class Executor(Protocol[Shared]):
    def map(
        self, function: Callable[[Shared, Task], Answer], tasks: Iterable[Task], is_heavy: IsHeavy = never
    ) -> Iterator[Answer | None]:
        """Takes tasks only as they are needed. None stands for a task that ends every worker that tries it.

        The function, the tasks and the answers must be picklable. A heavy task is sent by itself, so that two of
        them go to two workers.
        """

    def close(self) -> None: ...


class InProcess(Generic[Shared]):
    def __init__(self, shared: Shared) -> None:
        self._shared = shared

    def map(
        self, function: Callable[[Shared, Task], Answer], tasks: Iterable[Task], is_heavy: IsHeavy = never
    ) -> Iterator[Answer | None]:
        return (function(self._shared, task) for task in tasks)

    def close(self) -> None:
        pass


class Reply(NamedTuple):
    answers: list[Any]
    seconds: float
    # What stopped the task after the last of those answers.
    error: Exception | None = None


class Ticket(Protocol):
    def reply(self) -> Reply | None:
        """Waits for the reply. Returns None if the worker was lost."""

    def cancel(self) -> None: ...


class RemoteExecutor(ABC, Generic[Shared]):
    """Sends tasks to workers in bundles, and again if a worker is lost."""

    # Long enough that sending one costs little, and short enough for progress to show.
    bundle_seconds: float
    # For each worker. Answers wait in memory for those before them, and past this many a slow task idles the others.
    bundles_ahead = 4

    @property
    @abstractmethod
    def workers(self) -> int: ...

    @abstractmethod
    def submit(self, function: Function, tasks: Sequence[Any]) -> Ticket: ...

    def map(
        self, function: Callable[[Shared, Task], Answer], tasks: Iterable[Task], is_heavy: IsHeavy = never
    ) -> Iterator[Answer | None]:
        size = 1
        bundles = _bundles(tasks, is_heavy, lambda: size)
        running: deque[tuple[list[Task], Ticket]] = deque()
        try:
            while True:
                while len(running) < self.bundles_ahead * self.workers and (bundle := next(bundles, None)):
                    running.append((bundle, self.submit(function, bundle)))
                if not running:
                    return
                bundle, ticket = running.popleft()
                if reply := ticket.reply():
                    fitting = len(bundle) * self.bundle_seconds / max(reply.seconds, 1e-6)
                    size = max(1, int(min(fitting, 2 * size, _LARGEST_BUNDLE)))
                    yield from _answers(reply)
                else:
                    for task in bundle:
                        yield from self._alone(function, task)
        finally:
            for _, ticket in running:
                ticket.cancel()

    def _alone(self, function: Function, task: object) -> Iterable[Any]:
        for _ in range(_TRIES_ALONE):
            if reply := self.submit(function, [task]).reply():
                return _answers(reply)
        return [None]


def _bundles(tasks: Iterable[Task], is_heavy: IsHeavy, size: Callable[[], int]) -> Iterator[list[Task]]:
    """Yields the tasks in order: each heavy one alone, and the others as many at a time as `size` then says."""
    bundle: list[Task] = []
    for task in tasks:
        is_alone = is_heavy(task)
        if bundle and is_alone:
            yield bundle
            bundle = []
        bundle.append(task)
        if is_alone or len(bundle) >= size():
            yield bundle
            bundle = []
    if bundle:
        yield bundle


def _answers(reply: Reply) -> Iterator[Any]:
    yield from reply.answers
    if reply.error:
        raise reply.error
