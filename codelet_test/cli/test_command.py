"""`codelet-test`: tests vertices."""

from collections.abc import Iterator

from codelet_test.cli.command import Command, Options
from codelet_test.cli.flags import TEST_TOPICS
from codelet_test.cli.reporting import check_report_path, console_for, report_run, warn
from codelet_test.cli.selecting import selection_from
from codelet_test.plan.selection import Selection
from codelet_test.report.tally import Tally
from codelet_test.report.terminal import Terminal
from codelet_test.runner import prepare, run_selection


def _test(options: Options) -> int:
    check_report_path(options, "--json")
    selection = selection_from(options)
    planned = selection.checked_total()
    tally = Tally(planned, prepare(selection))
    for warning in (*selection.warnings(), *_idle_flags(options, selection)):
        warn(warning)
    terminal = Terminal(console_for(options), options.quiet, options.cycles, options.report)
    terminal.console.expect(planned)
    return report_run(run_selection(selection), tally, options, terminal)


def _idle_flags(options: Options, selection: Selection) -> Iterator[str]:
    device = selection.settings.device
    if options.cycles and not device.cycles:
        yield f"--cycles shows nothing on {device.name}, which has no tile timing"
    if not selection.sizes:
        for flag in options.repeat("--data-start", "--size2", "--b-slices", "--offset-operands", "--align-only"):
            if flag.startswith("--"):
                yield f"{flag} does nothing in the default sweep; give --size too"
    elif len(selection.second_sizes) > len(selection.sizes):
        yield "--size2 has more values than --size, and the rest are not used"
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
