"""A request that has been checked and is ready to run, and which module makes that for each command."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module

from codelet_test.model.result import Result
from codelet_test.report.console import Console
from codelet_test.report.summary import RunSummary
from codelet_test.report.terminal import TextReport
from codelet_test.resolve.request import Request
from codelet_test.session.executors import ExecutorFactory

Batches = Generator[Sequence[Result], None, None]
Started = tuple[Batches, TextReport]
# Each has `plan(request)`, and is imported only for its own command. A batch is a list of requests for these.
_MODULES = {"test": "testing", "list": "listing", "accuracy": "measuring", "tensor": "tensors"}


@dataclass(eq=False)
class Run:
    request: Request
    summary: RunSummary
    # Returns the results, which are computed as they are asked for, and what shows them.
    start: Callable[[Console, ExecutorFactory], Started]
    # Returns the names of the results, in their order, without running anything.
    names: Callable[[], Iterable[str]]
    has_cycles: bool = False
    warnings: Sequence[str] = ()

    def record(self, results: Sequence[Result]) -> Sequence[Result]:
        """Counts results, and returns them as the baseline, if there is one, has judged them."""
        if self.summary.baseline:
            results = self.summary.baseline.judge(results)
        self.summary.add(results)
        return results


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
        seed=request.random_seed,
        shard=request.shard,
        ignores_data=request.ignore_data,
    )


def plan_of(request: Request) -> Plan:
    """Checks a request and compiles what it needs, so that an error comes before any test."""
    plan: Plan = import_module(f"codelet_test.session.{_MODULES[request.command]}").plan(request)
    return plan
