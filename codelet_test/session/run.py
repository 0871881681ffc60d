"""A request that has been checked and is ready to run, and which module makes that for each command."""

import time
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Literal

from codelet_test.engine.performance import timings
from codelet_test.errors import LacksInstructionsError, NoFunctionError, UsageError
from codelet_test.model.result import Result
from codelet_test.report.console import Console
from codelet_test.report.summary import LeftOut, RunSummary
from codelet_test.report.terminal import Terminal, TextReport
from codelet_test.resolve.request import Request
from codelet_test.session.executors import ExecutorFactory

Batches = Generator[Sequence[Result], None, None]
Started = tuple[Batches, TextReport]
# Each has `plan(request)`, and is imported only for its own command. A batch is a list of requests for these.
_MODULES = {"test": "testing", "list": "listing", "accuracy": "measuring", "tensor": "tensors"}
# A speed-up that seems to have fallen is measured again after each, in seconds, since a spell of other work may pass.
_PAUSES = (0, 0.1, 0.3, 0.6)


@dataclass(eq=False)
class Run:
    request: Request
    summary: RunSummary
    # Returns the results, which are computed as they are asked for, and what shows them.
    start: Callable[[Console, ExecutorFactory], Started]
    # Returns the names of the results, in their order, without running anything. A scan's results come sorted, and only
    # of what ran; its names are those of all its rows, by their numbers.
    names: Callable[[], Iterable[str]]
    # Whether a baseline has something to hold: tile cycles, or speed-ups.
    has_cycles: bool = False
    warnings: Sequence[str] = ()

    def record(self, results: Sequence[Result]) -> Sequence[Result]:
        """Counts results, and returns them as the baseline and the known failures, if any, have judged them."""
        # A scan's one test of a kernel does not show all its faults, so it has gone by its rows.
        if self.request.command != "scan":
            results = against_baseline(self.summary, results)
            if self.summary.tally:
                results = self.summary.tally.judged(results, self.summary.known_failures)
        self.summary.add(results)
        return results

    def leave_out(self, error: UsageError) -> None:
        """Notes why it can't go on."""
        if isinstance(error, LacksInstructionsError):
            self.summary.left_out = LeftOut("skipped", f"the processor lacks {error.instructions}")
        else:
            status: Literal["skipped", "unusable"] = "skipped" if isinstance(error, NoFunctionError) else "unusable"
            self.summary.left_out = LeftOut(status, str(error))
        if self.summary.tally:
            self.summary.tally.is_complete = False
        if self.summary.baseline:
            self.summary.baseline.is_complete = False


def against_baseline(summary: RunSummary, results: Sequence[Result]) -> Sequence[Result]:
    """Returns the results as the run's baseline, if it has one, judges them."""
    if not (baseline := summary.baseline):
        return results
    for pause in _PAUSES:
        if not any(map(baseline.has_fallen, results)):
            break
        time.sleep(pause)
        results = [_timed_again(each) if baseline.has_fallen(each) else each for each in results]
    return baseline.judge(results)


def _timed_again(result: Result) -> Result:
    timing = timings(result.subject, [result.case], result.settings).get(0)
    metrics = result.verdict.metrics._replace(timing=timing or result.verdict.metrics.timing)
    return replace(result, verdict=result.verdict._replace(metrics=metrics))


# What runs no test is a function that prints its answer.
Plan = Run | Callable[[], None]


def summary_for(request: Request, planned: int, notes: Iterable[str] = (), *, shrinks: bool = False) -> RunSummary:
    """Returns the summary of a run that has not started."""
    return RunSummary(
        planned,
        [*notes, *request.repeats.values()],
        shrinks=shrinks,
        command=request.command,
        file=request.batch_file,
        target=request.target_name,
        seed=request.random_seed,
        shard=request.shard,
        ignores_data=request.ignore_data,
    )


def can_go_on(request: Request, error: UsageError) -> bool:
    """Returns whether the session goes on without the run of this request."""
    return bool(request.batch_file) and (request.keep_going or isinstance(error, LacksInstructionsError))


def no_batches() -> Batches:
    yield from ()


def left_out_run(request: Request, error: UsageError) -> Run:
    """Returns a run of no test, which stands in the reports for one that can't be made."""

    run = Run(request, summary_for(request, 0), lambda console, _: (no_batches(), Terminal(console)), tuple)
    run.leave_out(error)
    return run


def plan_of(request: Request) -> Plan:
    """Checks a request and compiles what it needs, so that an error comes before any test."""
    plan: Plan = import_module(f"codelet_test.session.{_MODULES[request.command]}").plan(request)
    return plan
