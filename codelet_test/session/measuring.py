"""`codelet-test accuracy`: measures the largest error."""

from codelet_test.accuracy.search import Search
from codelet_test.engine.running import prepare
from codelet_test.report.accuracy_text import AccuracyTerminal
from codelet_test.report.console import Console
from codelet_test.resolve.notes import notes_on
from codelet_test.resolve.request import Request
from codelet_test.resolve.subjects import functions_from
from codelet_test.session.executors import ExecutorFactory
from codelet_test.session.run import Batches, Run, Started, summary_for


def plan(request: Request) -> Run:
    selection = functions_from(request)
    search = Search(selection, request.exhaustive, request.own_shard)

    def batches(console: Console, executors: ExecutorFactory) -> Batches:
        console.expect(search.planned_inputs, "Inputs")
        with executors.executor(request, selection, functions_from, "values") as executor:
            yield from search.results(executor, console.advance)

    def start(console: Console, executors: ExecutorFactory) -> Started:
        return batches(console, executors), AccuracyTerminal(console, request.quiet)

    notes = [*prepare(selection.subjects, selection.settings, "values"), *notes_on(request, selection)]
    return Run(request, summary_for(request, len(search.names()), notes), start, search.names)
