"""`codelet-test`: tests vertices."""

from collections.abc import Iterator
from itertools import islice

from codelet_test.cli.command import Command, Options
from codelet_test.cli.flags import TEST_TOPICS
from codelet_test.engine.cycles import LEAST_SWEPT_CYCLES
from codelet_test.engine.running import prepare
from codelet_test.plan.left_out import left_out_notes
from codelet_test.plan.selection import Selection
from codelet_test.plan.stretched import stretching_notes
from codelet_test.report.console import Console
from codelet_test.report.tally import Tally
from codelet_test.report.terminal import Terminal
from codelet_test.resolve.notes import idle_words, sweep_only_checks
from codelet_test.resolve.subjects import selection_from
from codelet_test.session.dispatch import run_selection
from codelet_test.session.executors import Sharing
from codelet_test.session.run import Batches, Run, Started

_NEED_SIZES = ("--data-start", "--size2", "--b-slices", "--offset-operands", "--align-only", "--align-each", "--calls")


def _test(options: Options) -> Run:
    selection, shard = selection_from(options), options.shard.after(options.place_in_batch)
    planned = len(shard.of(selection.checked_total()))

    def batches(console: Console, sharing: Sharing) -> Batches:
        console.expect(planned)
        with sharing.executor(selection, options, selection_from) as executor:
            for results in run_selection(selection, executor, shard):
                yield results
                console.advance(len(results))

    def start(console: Console, sharing: Sharing) -> Started:
        return batches(console, sharing), Terminal(console, options.quiet, options.cycles, options.report)

    def names() -> Iterator[str]:
        return (case.name for case in islice(selection, shard.place, None, shard.shards))

    warnings = [*selection.warnings(), *_idle_flags(options, selection)]
    notes, settings = prepare(selection), selection.settings
    notes += [*left_out_notes(selection.vertices, selection.sizes), *idle_words(options, selection.vertices)]
    notes += sweep_only_checks(options, selection.vertices)
    notes += stretching_notes(selection.vertices, settings)
    if settings.compare_with and settings.is_sweep and selection.vertices[0].placer:
        notes.append(f"cycles were judged where the estimate is {LEAST_SWEPT_CYCLES:,} or more; --size judges any size")
    return Run(options, Tally(planned, notes), start, names, bool(settings.device.cycles), warnings)


def _idle_flags(options: Options, selection: Selection) -> Iterator[str]:
    device = selection.settings.device
    if selection.settings.measures_time and options.ignore_data:
        yield "--cycles times only tests that passed, and with --ignore-data none does"
    elif options.cycles and options.runner:
        yield "--cycles shows nothing under --runner: the time would be the runner's, and not the processor's"
    elif options.cycles and not device.cycles and not selection.settings.measures_time:
        yield f"--cycles shows nothing on {device.name}, which has no tile timing"
    if not selection.sizes:
        for flag in dict.fromkeys(options.repeat(*_NEED_SIZES)):
            if flag.startswith("--") and not (flag == "--offset-operands" and selection.vertices[0].placer):
                yield f"{flag} does nothing in the default sweep; give --size too"
    elif len(selection.second_sizes) > len(selection.sizes):
        yield "--size2 has more values than --size, and the rest are not used"
    if options.rounding:
        from codelet_test.resolve.quantising import idle_conversions  # Most runs are spared these imports.

        yield from idle_conversions(selection.vertices, options)
    if options.calls > 1 and not selection.vertices[0].is_native:
        yield "--calls does nothing on the tile; it is for C and C++ kernels"
    if options.cast and not any(vertex.shape.family == "cast" for vertex in selection.vertices):
        yield "--cast does nothing, since no cast is selected"


TEST = Command(
    "codelet-test",
    _test,
    TEST_TOPICS,
    help="""Tests element-wise kernels for wrong values, stray reads and writes, races and lost cycles.

    \b
    Other commands, each with its own --help:
      codelet-test list      what a selection holds, without running it
      codelet-test tensor    an operation or expression on whole tensors, mapped over tiles
      codelet-test accuracy  the largest error in ULP, and the input that causes it
      codelet-test batch     many options files as one run, with one report

    Exit code 0: nothing failed. 1: a test failed. 2: the call or an input is unusable.
    """,
    examples="""
    codelet-test --vertex Add --data-type half --size 7x5
    codelet-test --vertex Add --data-type half --size 4096 --compare-cycles
    codelet-test --family cast --data-type char --size 1..9 --align-start 0 1 2 3
    codelet-test --codelet examples/faulty.py --quiet
    codelet-test --codelet add.c --call 'add_f32(a, b, out, n)' --operation add --data-type float
    codelet-test @configs/smoke.opts --json results.json
    """,
)
