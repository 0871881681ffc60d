"""Chooses the executor that `--jobs` and `--scheduler` ask for."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from codelet_test.engine.running import prepare
from codelet_test.executors.interface import Executor, InProcess
from codelet_test.executors.pool import ProcessPool
from codelet_test.executors.system import all_cores
from codelet_test.model.kernel import Mode
from codelet_test.plan.selection import Selection
from codelet_test.resolve.request import Request

if TYPE_CHECKING:
    from codelet_test.executors.cluster import Cluster

Selector = Callable[[Request], Selection]


class ExecutorFactory(ExitStack):
    """It keeps one connection to each cluster for all of a session's runs. `default_jobs` of None is all cores."""

    def __init__(self, default_jobs: int | None = None) -> None:
        super().__init__()
        self._default_jobs = default_jobs
        self._clusters: dict[str, Cluster] = {}

    def connect(self, address: str) -> "Cluster":
        from codelet_test.executors.cluster import Cluster  # A run on this machine is spared its imports.

        if address not in self._clusters:
            self._clusters[address] = self.enter_context(closing(Cluster(address)))
        return self._clusters[address]

    def executor(
        self, request: Request, selection: Selection, select: Selector, mode: Mode
    ) -> closing[Executor[Selection]]:
        """`select` made the selection. A cluster's workers make it again, and prepare it for `mode`."""
        if request.scheduler:
            from codelet_test.executors.cluster import ClusterExecutor
            from codelet_test.executors.remote import Payload

            payload = Payload.of(partial(_rebuilt, request, select, mode), _users_files(request, selection))
            return closing(ClusterExecutor(self.connect(request.scheduler), payload))
        # Workers would disturb each other's times.
        jobs = request.jobs or (1 if selection.settings.times_in_rounds else self._default_jobs or all_cores())
        # A user who asks for workers may want them between a codelet and this process.
        starts_at_once = bool(request.jobs and request.codelet)
        return closing(ProcessPool(selection, jobs, starts_at_once) if jobs > 1 else InProcess(selection))


def _rebuilt(request: Request, select: Selector, mode: Mode, moved: Callable[[str], str]) -> Selection:
    """Returns the selection on a cluster's worker. `moved` points the paths in a text at the worker's copies."""
    selection = select(
        replace(
            request,
            codelet=tuple(map(moved, request.codelet)),
            include=tuple(map(moved, request.include)),
            link=tuple(map(moved, request.link)),
            cflags=tuple(map(moved, request.cflags)),
            reference=request.reference and moved(request.reference),
        )
    )
    prepare(selection.subjects, selection.settings, mode)
    return selection


def _users_files(request: Request, selection: Selection) -> Iterator[str]:
    yield from request.source_files
    for subject in selection.subjects:
        yield from subject.kernel.files()
        for helper in subject.helpers:
            yield from helper.kernel.files()
    # The modules that a Python file has imported from its own folder. Installed packages may lie below that too.
    folders = [os.path.dirname(os.path.realpath(path)) for path in request.source_files if path.lower().endswith(".py")]
    for name, module in list(sys.modules.items()):
        path, top = getattr(module, "__dict__", {}).get("__file__"), name.partition(".")[0]
        if path and top != "codelet_test" and path.startswith(tuple(os.path.join(each, top) for each in folders)):
            yield path
