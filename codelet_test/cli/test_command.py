"""`codelet-test`: tests vertices."""

from codelet_test.cli.command import Command, Options
from codelet_test.cli.flags import TEST_TOPICS
from codelet_test.cli.reporting import check_report_path, report_run, warn
from codelet_test.cli.selecting import selection_from
from codelet_test.runner import run_selection


def _test(options: Options) -> int:
    check_report_path(options, "--json")
    selection = selection_from(options)
    planned = selection.checked_total()
    for warning in selection.warnings():
        warn(warning)
    if options.cycles and not selection.settings.device.cycles:
        warn(f"--cycles shows nothing on {selection.settings.device.name}, which has no tile timing")
    return report_run(run_selection(selection), planned, options)


TEST = Command(
    "codelet-test",
    _test,
    TEST_TOPICS,
    help="""Tests element-wise kernels for wrong values, stray reads and writes, races and lost cycles.

    \b
    Other commands, each with its own --help:
      codelet-test list      what a selection holds, without running it

    Exit code 0: nothing failed. 1: a test failed. 2: the call or an input is unusable.
    """,
    examples="""
    codelet-test --vertex Add --data-type half --size 7x5
    codelet-test --vertex Add --data-type half --size 4096 --compare-cycles
    codelet-test --family cast --data-type char --size 1..9 --align-start 0 1 2 3
    codelet-test --codelet examples/faulty.py --quiet
    codelet-test @configs/smoke.opts --json results.json
    """,
)
