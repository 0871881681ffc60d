"""`codelet-test`: tests kernels."""

from collections.abc import Iterator
from itertools import islice

from codelet_test.engine.running import prepare
from codelet_test.report.console import Console
from codelet_test.report.terminal import Terminal
from codelet_test.resolve.notes import notes_on, warnings_on
from codelet_test.resolve.request import Request
from codelet_test.resolve.subjects import selection_from
from codelet_test.session.dispatch import run_selection
from codelet_test.session.executors import ExecutorFactory
from codelet_test.session.run import Batches, Run, Started, summary_for


def plan(request: Request) -> Run:
    selection, shard = selection_from(request), request.own_shard
    planned = len(shard.of(selection.checked_total()))

    def batches(console: Console, executors: ExecutorFactory) -> Batches:
        console.expect(planned)
        with executors.executor(request, selection, selection_from, "watch") as executor:
            for results in run_selection(selection, executor, shard):
                yield results
                console.advance(len(results))

    def start(console: Console, executors: ExecutorFactory) -> Started:
        return batches(console, executors), Terminal(console, request.quiet, request.cycles, request.report)

    def names() -> Iterator[str]:
        return (subject.name_of(case) for subject, case in islice(selection, shard.place, None, shard.shards))

    warnings = warnings_on(request, selection)
    notes = [*prepare(selection.subjects, selection.settings), *notes_on(request, selection)]
    summary = summary_for(request, planned, notes, shrinks=True)
    return Run(request, summary, start, names, bool(selection.settings.device.cycles), warnings)
