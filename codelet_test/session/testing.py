"""`codelet-test`: sends a selection's tests to an executor, and makes results, in order, of their verdicts."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

from codelet_test.engine.judge import judge
from codelet_test.engine.running import groups, prepare
from codelet_test.executors.interface import Executor
from codelet_test.model.case import Case
from codelet_test.model.fault import ENDED_ITS_WORKER
from codelet_test.model.result import Result, Verdict
from codelet_test.model.subject import Subject
from codelet_test.plan.batches import batches
from codelet_test.plan.selection import Selection
from codelet_test.plan.shard import Shard
from codelet_test.report.console import Console
from codelet_test.report.terminal import Terminal
from codelet_test.resolve.notes import notes_on, warnings_on
from codelet_test.resolve.request import Request
from codelet_test.resolve.subjects import selection_from
from codelet_test.session.executors import ExecutorFactory
from codelet_test.session.run import Batches, Run, Started, summary_for

# A test that walks through this many elements takes longer than a whole bundle of ordinary tasks should.
_HEAVY_ELEMENTS = 2**20

# A subject's index in the selection, since a kernel can't be pickled, and a group of its tests.
_Task = tuple[int, Sequence[Case]]


def plan(request: Request) -> Run:
    selection, shard = selection_from(request), request.own_shard
    planned = len(shard.of(selection.checked_total()))

    def batches(console: Console, executors: ExecutorFactory) -> Batches:
        console.expect(planned, "Tests")
        with executors.executor(request, selection, selection_from, "watch") as executor:
            for results in _run_selection(selection, executor, shard):
                yield results
                console.advance(len(results))
        if request.coverage:
            summary.add_coverage([subject.kernel.coverage() for subject in selection.subjects])

    def start(console: Console, executors: ExecutorFactory) -> Started:
        return batches(console, executors), Terminal(console, request.quiet, request.cycles, request.report)

    def names() -> Iterator[str]:
        return (subject.name_of(case) for subject, case in islice(selection, shard.place, None, shard.shards))

    warnings = warnings_on(request, selection)
    notes = [*prepare(selection.subjects, selection.settings), *notes_on(request, selection)]
    summary = summary_for(request, planned, notes, shrinks=True)
    has_speedups = selection.settings.measures_time and any(each.helper("reference") for each in selection.subjects)
    return Run(request, summary, start, names, bool(selection.settings.device.cycles) or has_speedups, warnings)


class _Group(NamedTuple):
    """A task, with what its results need besides their verdicts."""

    task: _Task
    batch: int
    # Each test's place in the batch, and the bytes that it takes.
    places: range
    memory: Sequence[int]
    ends_batch: bool


def _run_selection(selection: Selection, executor: Executor[Selection], shard: Shard) -> Iterator[list[Result]]:
    """Yields the results of each batch in turn. On Ctrl-C, those of the unfinished batch come before the exception."""
    settings = selection.settings
    sent: deque[_Group] = deque()

    def tasks() -> Iterator[_Task]:
        for group in _groups(selection, shard):
            sent.append(group)
            yield group.task

    results: list[Result] = []
    try:
        for verdicts in executor.map(_judge, tasks(), _is_heavy):
            task, batch, places, memory, ends_batch = sent.popleft()
            subject, cases = selection.subjects[task[0]], task[1]
            tests = zip(cases, verdicts or _judge_singly(task, executor), places, memory, strict=True)
            results += [
                Result(subject, verdict.retry or case, settings, verdict, batch, place % settings.tiles, needed)
                for case, verdict, place, needed in tests
            ]
            if ends_batch:
                finished, results = results, []
                yield finished
    except KeyboardInterrupt:
        if results:
            yield results
        raise


def _groups(selection: Selection, shard: Shard) -> Iterator[_Group]:
    """Yields the shard's tests of each batch, in the groups that are judged together."""
    indices = {subject: index for index, subject in enumerate(selection.subjects)}
    assigned = 0
    for batch in batches(selection, selection.settings):
        places = shard.after(assigned).of(len(batch.cases))
        assigned += len(batch.cases)
        own = slice(places.start, None, places.step)
        cases, memory = batch.cases[own], batch.memory[own]
        for subject, part in _parts(batch.subjects[own], memory):
            task = (indices[subject], cases[part])
            yield _Group(task, batch.index, places[part], memory[part], part.stop == len(cases))


def _parts(subjects: Sequence[Subject], memory: Sequence[int]) -> Iterator[tuple[Subject, slice]]:
    start = 0
    for subject, same in groupby(subjects):
        stop = start + len(list(same))
        for part in groups(memory[start:stop]):
            yield subject, slice(start + part.start, start + part.stop)
        start = stop


def _is_heavy(task: _Task) -> bool:
    """A long row fills a group by itself, so the first test tells."""
    first = task[1][0]
    return first.at_full_length.elements * first.calls >= _HEAVY_ELEMENTS


def _judge(selection: Selection, task: _Task) -> list[Verdict]:
    index, cases = task
    return judge(selection.subjects[index], cases, selection.settings).verdicts


def _judge_singly(task: _Task, executor: Executor[Selection]) -> list[Verdict]:
    """Finds the tests that end their worker, so that the others still count."""
    index, cases = task
    answers = executor.map(_judge, ((index, [case]) for case in cases))
    return [verdicts[0] if verdicts else Verdict("failed", (ENDED_ITS_WORKER,)) for verdicts in answers]
