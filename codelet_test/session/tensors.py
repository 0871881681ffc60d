"""`codelet-test tensor`: runs an operation or an expression on whole tensors."""

from dataclasses import replace
from functools import partial

from codelet_test.report.console import Console
from codelet_test.report.tensor_text import TensorTerminal
from codelet_test.resolve.request import Request
from codelet_test.resolve.tensor import tensor_plan
from codelet_test.session.executors import ExecutorFactory
from codelet_test.session.run import Batches, Plan, Run, Started, summary_for
from codelet_test.tensor.execution import TensorExecution, draw


def plan(request: Request) -> Plan:
    lowered = tensor_plan(request)
    if isinstance(lowered, str):
        return partial(print, lowered, end="")
    program, settings = lowered.program, lowered.settings
    blank = TensorExecution(program, (), settings, lowered.flags)
    # One shard does all of it.
    is_ours = bool(request.own_shard.of(1))
    planned = sum(len(step.launches) for step in program.steps) if is_ours else 0

    def batches(execution: TensorExecution, console: Console) -> Batches:
        if is_ours:
            console.expect(planned, "Vertices")
            execution.inputs = draw(program, lowered.constants, settings.seed)
            yield from execution.results(console.advance)

    def start(console: Console, _: ExecutorFactory) -> Started:
        execution = replace(blank)  # So that its tensors go when the run ends.
        terminal = TensorTerminal(
            console, request.quiet, True, request.report, execution=execution, prints_tensors=request.print
        )
        return batches(execution, console), terminal

    names = blank.names if is_ours else list
    return Run(request, summary_for(request, planned), start, names, bool(settings.device.cycles))
