"""Deals a selection's tests to an executor, and puts their results back in order."""

from collections import deque
from collections.abc import Iterator
from dataclasses import fields
from operator import attrgetter
from typing import Any

from codelet_test.engine.running import groups, run_tests
from codelet_test.executors.interface import Executor
from codelet_test.model.case import Case
from codelet_test.model.fault import Fault
from codelet_test.model.result import Result
from codelet_test.plan.batches import batches
from codelet_test.plan.selection import Selection
from codelet_test.plan.shard import WHOLE, Shard

# A vertex's place in the selection, and its tests without it: a kernel can't be pickled, and tuples pickle quickly.
_Task = tuple[int, list[tuple[Any, ...]]]
# Where its data started, and the fields of its result that only running it can fill in.
_Outcome = tuple[Any, ...]
_NAMES = [field.name for field in fields(Result)]
_outcome_of = attrgetter("case.data_start", *_NAMES[_NAMES.index("status") :])

ENDED_ITS_WORKER = Fault("crash", "killed or stopped the worker process that ran it, each time that it was tried")


def run_selection(selection: Selection, executor: Executor[Selection], shard: Shard = WHOLE) -> Iterator[list[Result]]:
    """The results of each batch in turn. On Ctrl-C, those of the unfinished batch come before the exception."""
    settings = selection.settings
    places = {vertex: place for place, vertex in enumerate(selection.vertices)}
    sent: deque[tuple[_Task, int, list[tuple[Case, int, int]], bool]] = deque()

    def tasks() -> Iterator[_Task]:
        dealt = 0
        for batch in batches(selection, settings):
            own = shard.after(dealt).of(len(batch.cases))
            dealt += len(batch.cases)
            cases, memory = batch.cases[own.start :: own.step], batch.memory[own.start :: own.step]
            for part in groups(cases, memory) if cases else ():
                task = (places[cases[part.start].vertex], [case[1:] for case in cases[part]])
                tests = list(zip(cases[part], own[part], memory[part], strict=True))
                sent.append((task, batch.index, tests, part.stop == len(cases)))
                yield task

    results: list[Result] = []
    try:
        for outcomes in executor.map(_run, tasks()):
            task, batch, tests, ends_batch = sent.popleft()
            for (case, index, memory), outcome in zip(tests, outcomes or _singly(task, executor), strict=True):
                if outcome[0] not in (None, case.data_start):
                    case = case._replace(data_start=outcome[0])
                results.append(Result(case, settings, batch, index % settings.tiles, memory, *outcome[1:]))
            if ends_batch:
                finished, results = results, []
                yield finished
    except KeyboardInterrupt:
        if results:
            yield results
        raise


def _run(selection: Selection, task: _Task) -> list[_Outcome]:
    vertex, settings = selection.vertices[task[0]], selection.settings
    results = [Result(Case(vertex, *rest), settings, 0, 0, 0, "") for rest in task[1]]
    run_tests(results)
    return list(map(_outcome_of, results))


def _singly(task: _Task, executor: Executor[Selection]) -> list[_Outcome]:
    """Finds the tests that end their worker, so that the others still count."""
    answers = executor.map(_run, ((task[0], [test]) for test in task[1]))
    return [outcomes[0] if outcomes else (None, "failed", (ENDED_ITS_WORKER,)) for outcomes in answers]
