"""Chooses the executor that `--jobs` and `--scheduler` ask for."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING

from codelet_test.cli.command import Options
from codelet_test.engine.running import prepare
from codelet_test.executors.interface import Executor, InProcess
from codelet_test.executors.pool import ProcessPool
from codelet_test.executors.resources import all_cores
from codelet_test.plan.selection import Selection

if TYPE_CHECKING:
    from codelet_test.executors.cluster import Cluster

_PATH_FLAGS = ("--codelet", "--reference", "--include", "--link", "--cflags")


class Sharing(ExitStack):
    """`default_jobs` of None is all cores."""

    def __init__(self, default_jobs: int | None = None) -> None:
        super().__init__()
        self._default_jobs = default_jobs
        self._clusters: dict[str, Cluster] = {}

    def connect(self, address: str) -> "Cluster":
        from codelet_test.executors.cluster import Cluster

        if address not in self._clusters:
            self._clusters[address] = self.enter_context(closing(Cluster(address)))
        return self._clusters[address]

    def executor(
        self, selection: Selection, options: Options, select: Callable[[Options], Selection]
    ) -> closing[Executor[Selection]]:
        """`select` made the selection, and makes it again on a cluster's workers."""
        if options.scheduler:
            from codelet_test.executors.bundle import Parcel
            from codelet_test.executors.cluster import ClusterExecutor

            path_words = [word for word in options.given if word.partition("=")[0] in _PATH_FLAGS]
            rebuild = partial(_rebuilt, select, options.command_name)
            parcel = Parcel.of(rebuild, options.given, path_words, _users_files(selection, options))
            return closing(ClusterExecutor(self.connect(options.scheduler), parcel))
        jobs = options.jobs or self._default_jobs or all_cores()
        # A user who asks for workers may want them between a codelet and this process.
        starts_at_once = bool(options.jobs and options.codelet)
        return closing(ProcessPool(selection, jobs, starts_at_once) if jobs > 1 else InProcess(selection))


def _rebuilt(select: Callable[[Options], Selection], command: str, words: Sequence[str]) -> Selection:
    from codelet_test.cli.commands import command_named

    selection = select(command_named(command).parsed(words))
    prepare(selection)
    return selection


def _users_files(selection: Selection, options: Options) -> Iterator[str]:
    named = [*options.codelet, *options.include, *options.link, (options.reference or "").rpartition(":")[0]]
    yield from named
    for vertex in selection.vertices:
        for each in (vertex, *(side.vertex for side in vertex.side_calls)):
            yield from getattr(each.kernel, "files", ())
    # The modules that a Python file has imported from its own folder. Installed packages may lie below that too.
    folders = tuple(os.path.dirname(os.path.realpath(path)) for path in named if path.lower().endswith(".py"))
    for name, module in list(sys.modules.items()):
        path, top = getattr(module, "__dict__", {}).get("__file__"), name.partition(".")[0]
        if path and top != "codelet_test" and path.startswith(tuple(os.path.join(each, top) for each in folders)):
            yield path
