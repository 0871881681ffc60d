"""`codelet-test accuracy`: measures the largest error."""

from collections.abc import Iterator
from dataclasses import replace

from codelet_test.cli.command import Command, Options
from codelet_test.cli.flags import ACCURACY_TOPICS
from codelet_test.engine.running import prepare
from codelet_test.errors import UsageError
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Vertex
from codelet_test.plan.selection import Selection
from codelet_test.plan.sizes import Sizes
from codelet_test.report.console import Console
from codelet_test.report.tally import Tally
from codelet_test.resolve.notes import idle_words
from codelet_test.resolve.subjects import vertices_from
from codelet_test.session.executors import Sharing
from codelet_test.session.run import Batches, Run, Started


def _accuracy(options: Options) -> Run:
    # No other command pays for these imports.
    from codelet_test.accuracy.search import Search
    from codelet_test.report.accuracy_text import AccuracyTerminal

    vertices = vertices_from(options)
    selection = _functions(vertices, options)
    search = Search(selection, options.exhaustive, options.shard.after(options.place_in_batch))

    def batches(console: Console, sharing: Sharing) -> Batches:
        console.expect(search.planned_inputs)
        with sharing.executor(selection, options, functions_from) as executor:
            yield from search.results(executor, console.advance)

    def start(console: Console, sharing: Sharing) -> Started:
        return batches(console, sharing), AccuracyTerminal(console, options.quiet)

    notes = [*prepare(selection), *_unmeasured(vertices), *idle_words(options, vertices)]
    return Run(options, Tally(len(search.names()), notes, shrinks=False), start, search.names)


def _unmeasured(vertices: list[Vertex]) -> Iterator[str]:
    for family, what in (("reduce", "reductions"), ("scaled", "the scaled family")):
        if names := dict.fromkeys(vertex.operation.name for vertex in vertices if vertex.shape.family == family):
            yield f"accuracy does not measure {what}, and left out {', '.join(names)}; test those without `accuracy`"


def functions_from(options: Options) -> Selection:
    return _functions(vertices_from(options), options)


def _functions(vertices: list[Vertex], options: Options) -> Selection:
    vertices = [vertex for vertex in vertices if vertex.shape.family != "reduce"]
    if not vertices:
        raise UsageError(
            "a reduction's error depends on its row, so it has no largest; leave out `accuracy` to test it"
        )
    vertices = [vertex for vertex in vertices if vertex.shape.family != "scaled"]
    if not vertices:
        raise UsageError(
            "accuracy does not measure the scaled family; leave out `accuracy` to test it, or give --expr 'a + c * b'"
        )
    if any(operand.format.is_complex for vertex in vertices for operand in vertex.operands):
        raise UsageError("accuracy measures functions of real numbers only; leave out `accuracy` to test this kernel")
    if any(vertex.contents for vertex in vertices):
        raise UsageError(
            "accuracy measures one result of plain numbers, without blocks, conversions, --encode, --decode or out2; "
            "leave out `accuracy` to test this kernel"
        )
    if not (options.codelet or options.call):
        vertices = _one_for_each_function(vertices, options)
    vertices = [replace(v, kernel=v.kernel.for_values_only()) if v.is_native else v for v in vertices]
    settings = Settings(
        seed=options.random_seed,
        max_ulp=options.max_ulp,
        timeout=options.timeout,
        flags=options.repeat("--random-seed", "--max-ulp", "--timeout"),
    )
    return Selection(vertices=vertices, settings=settings, sizes=Sizes(), second_sizes=Sizes())


def _one_for_each_function(vertices: list[Vertex], options: Options) -> list[Vertex]:
    """Built-in vertices of all shapes share their arithmetic, so one is enough, unless shapes were named."""
    named = {word.lower() for word in options.vertex}
    first: dict[object, Vertex] = {}
    for vertex in vertices:
        shape = vertex.name if vertex.name.lower() in named else None
        if shape or len(vertex.outputs) == 1:
            first.setdefault((shape, vertex.operation, vertex.data_type, vertex.output_type), vertex)
    return list(first.values()) or vertices


ACCURACY = Command(
    "codelet-test accuracy",
    _accuracy,
    ACCURACY_TOPICS,
    help="""Measures a function's largest error in ULP, and finds the input that causes it.

    It samples every binade and the hard cases, then searches around the worst; --exhaustive takes every input.
    Exit code 0: within the limit. 1: past it. 2: the call or an input is unusable.
    """,
    examples="""
    codelet-test accuracy --operation exp tanh --data-type half float
    codelet-test accuracy --call 'out[i] = logf(a[i])' --operation log --data-type float --exhaustive --domain 1:2
    """,
)
