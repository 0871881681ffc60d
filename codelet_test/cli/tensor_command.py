"""`codelet-test tensor`: an operation or an expression on whole tensors."""

from dataclasses import replace
from functools import partial

from codelet_test.cli.command import Command, Options
from codelet_test.cli.tensor_flags import TENSOR_TOPICS
from codelet_test.expr.tree import Constant
from codelet_test.report.console import Console
from codelet_test.report.tally import Tally
from codelet_test.resolve.subjects import VERDICT_FLAGS, settings_from
from codelet_test.session.executors import Sharing
from codelet_test.session.run import Batches, Plan, Run, Started

_SHAPING_FLAGS = [
    flag.flag for topic in ("What to compute", "Shapes and mappings", "Lowering") for flag in TENSOR_TOPICS[topic]
]
_DATA_FLAGS = [flag.flag for flag in TENSOR_TOPICS["Data"]]


def _tensor(options: Options) -> Plan:
    # No other command pays for these imports.
    from codelet_test.report.tensor_text import TensorTerminal
    from codelet_test.resolve.tensor_operands import expression_from, operands_from
    from codelet_test.resolve.tensor_reduction import reduction_from
    from codelet_test.tensor.data import check_constants, draw
    from codelet_test.tensor.execution import Execution
    from codelet_test.tensor.lowering import Strategy, as_lowered, lower
    from codelet_test.tensor.memory import check_memory

    if options.reduce:
        program = reduction_from(options)
        constants: dict[int, Constant] = {}
    else:
        node, formats = expression_from(options)
        if options.print_codelet:
            from codelet_test.poplibs.fused import fused_source

            return partial(_print, fused_source(as_lowered(node, options.enable_expression_optimisations), formats))
        inputs, constants, tiles = operands_from(options, formats)
        strategy = Strategy(
            tiles=tiles,
            in_place=options.in_place,
            uses_broadcast_vertices=options.enable_optimisations,
            simplifies=options.enable_expression_optimisations,
            fuses=options.fuse,
        )
        program = lower(node, inputs, strategy)
    settings = settings_from(options, options.device_type)
    check_memory(program.inputs, program.steps, settings.device)
    check_constants(program, constants, settings.seed)
    flags = options.repeat(*_SHAPING_FLAGS, *_DATA_FLAGS, *VERDICT_FLAGS)
    blank = Execution(program, (), settings, flags)
    is_ours = bool(options.shard.after(options.place_in_batch).of(1))
    tally = Tally(is_ours * sum(len(step.launches) for step in program.steps), shrinks=False)

    def batches(execution: Execution, console: Console) -> Batches:
        if is_ours:
            console.expect(tally.planned)
            execution.inputs = draw(program, constants, settings.seed)
            yield from execution.results(console.advance)

    def start(console: Console, _: Sharing) -> Started:
        execution = replace(blank)  # So that its tensors go when the run ends.
        terminal = TensorTerminal(
            console, options.quiet, True, options.report, execution=execution, prints_tensors=options.print
        )
        return batches(execution, console), terminal

    return Run(options, tally, start, blank.names if is_ours else list, bool(settings.device.cycles))


def _print(source: str) -> int:
    print(source, end="")
    return 0


TENSOR = Command(
    "codelet-test tensor",
    _tensor,
    TENSOR_TOPICS,
    help="""Lowers an operation on whole tensors to vertices on tiles, and checks each vertex and the result.

    Exit code 0: nothing failed. 1: a vertex or the whole tensor is wrong. 2: the call is unusable.
    """,
    examples="""
    codelet-test tensor --operation add --shape1 {3,4} --shape2 {4} --map1 0:{} 2:{1} --map2 0:{}
    codelet-test tensor --shape1 {64,64} --shape2 {64} --tiles 4 --expr 'select(tanh(a) * 2, clamp(b, -1, 1), a > b)'
    codelet-test tensor --operation 'cast<float>' --shape 1000 --tiles 4 --report
    codelet-test tensor --reduce add --shape {64,100} --dims 0 --tiles 4
    """,
)
