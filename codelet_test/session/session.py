"""Runs plans as one session: their results go to the terminal and to the report files, and give one exit code."""

import io
import sys
import time
from collections.abc import Sequence
from contextlib import closing, redirect_stdout, suppress

from codelet_test.errors import LacksInstructionsError, UsageError
from codelet_test.executors.system import uninterrupted
from codelet_test.model.fault import ENDED_ITS_WORKER
from codelet_test.report.baseline import baseline_lines
from codelet_test.report.console import Console
from codelet_test.report.coverage import coverage_lines
from codelet_test.report.remarks import remark_lines
from codelet_test.report.summary import FailureGroup, RunSummary, SessionSummary, closing_notes
from codelet_test.report.terminal import FileTable, files_table, summary_line
from codelet_test.session.executors import ExecutorFactory
from codelet_test.session.reporting import REPORTS, load_baselines, load_known_failures, reports_of
from codelet_test.session.run import Plan, Run, can_go_on

UNUSABLE = 2
INTERRUPTED = 130
_MOST_DIAGNOSED = 25
# Past those, a group's test is only run again, and only if that is quick.
_MOST_RERUN = 250
_LONGEST_RERUN = 4096


def run_plans(plans: Sequence[Plan], is_quiet: bool) -> int:
    """Prints what runs no test, then runs the rest. Returns the exit code."""
    runs = [plan for plan in plans if isinstance(plan, Run)]
    session = Session(runs, is_quiet) if runs else None
    with redirect_stdout(session.console.stream if session else sys.stdout):
        for plan in plans:
            if not isinstance(plan, Run):
                plan()
    return session.run() if session else 0


class Session:
    def __init__(self, runs: Sequence[Run], is_quiet: bool) -> None:
        """Checks all that the runs have in common."""
        self._runs, self._is_quiet = runs, is_quiet
        self._summaries = [run.summary for run in runs]
        load_baselines(runs)
        load_known_failures(runs)
        self._reports = reports_of(runs)
        takes_output = any(run.request.value_of(flag) == "-" for run in runs for flag in REPORTS)
        self.console = Console(sys.stderr if takes_output else sys.stdout)

    def run(self) -> int:
        """Returns the exit code."""
        try:
            self._run_all()
            is_interrupted = any(summary.is_interrupted for summary in self._summaries)
        except KeyboardInterrupt:  # Between two runs, or while a cluster is being reached.
            is_interrupted = True
        whole = SessionSummary(self._summaries, is_interrupted)
        with uninterrupted():
            self._finish(whole)
        if is_interrupted:
            return INTERRUPTED
        if whole.error:
            raise UsageError(whole.error)
        if whole.left_out("unusable"):
            return UNUSABLE
        return 1 if whole.fails else 0

    def _run_all(self) -> None:
        with ExecutorFactory() as executors:
            for run in self._runs:
                if run.request.scheduler:
                    executors.connect(run.request.scheduler)
                for warning in run.warnings:
                    _warn(f"{run.summary.file}: {warning}" if run.summary.file else warning)
            for run in self._runs:
                if not run.summary.left_out:
                    self._run_one(run, executors)
                if run.summary.is_interrupted:
                    return

    def _run_one(self, run: Run, executors: ExecutorFactory) -> None:
        summary, started, terminal = run.summary, time.monotonic(), None
        reports = [report for report, runs in self._reports.items() if run in runs]
        table = FileTable() if summary.file and not self._is_quiet else None
        heading = [self.console.paint(f"== {summary.title}", "blue")]
        try:
            if table or (summary.target and not summary.file and not self._is_quiet):
                self.console.write(heading)
            batches, terminal = run.start(self.console, executors)
            with closing(batches):
                for batch in batches:
                    with uninterrupted():  # So that every report has the same tests.
                        results = run.record(batch)
                        terminal.add(results)
                        for report in reports:
                            report.add(summary, results)
                        if table:
                            table.add(results)
            with suppress(LacksInstructionsError):  # Further tests may meet what the run's own did not.
                diagnose_failures(summary, self.console)
        except KeyboardInterrupt:
            summary.is_interrupted = True
        except UsageError as error:
            if not can_go_on(run.request, error):
                raise
            run.leave_out(error)
        finally:
            self.console.hide_progress()
        summary.seconds = time.monotonic() - started
        summary.notes += closing_notes(summary, self._summaries)
        if table:
            self.console.write([] if summary.kernels else table.lines())
        elif summary.file and (summary.failed or summary.notes or summary.kernels):
            self.console.write(heading)
        if terminal:
            terminal.finish(summary)
        if table and not summary.failed:
            self.console.write([""])

    def _finish(self, whole: SessionSummary) -> None:
        for baseline in whole.baselines:
            baseline.is_complete &= not whole.is_interrupted
            self.console.write(baseline_lines(baseline))
        self.console.write(list(coverage_lines(self.console, whole.coverage)))
        if whole.is_batch:
            self.console.write([*files_table(whole), ""])
        self.console.write(list(remark_lines(self.console, whole)))
        for summary in whole.left_out("unusable"):
            print(f"codelet-test: error: {summary.title} is unusable, and was left out", file=sys.stderr)
        shard = self._summaries[0].shard
        if shard.shards > 1 and not any(summary.planned for summary in self._summaries):
            _warn(f"shard {shard} has no test, since the run has fewer than there are shards")
        self.console.write([summary_line(self.console, whole)])
        for report, runs in self._reports.items():
            report.finish(SessionSummary([run.summary for run in runs], whole.is_interrupted))


def _warn(message: str) -> None:
    print(f"codelet-test: warning: {message}", file=sys.stderr)


def diagnose_failures(summary: RunSummary, console: Console | None = None) -> None:
    """Shrinks the first groups. A run with more than these has a fault that is not about size."""
    summary.merge_repeats_in_place()
    groups = [group for group in summary.groups.values() if summary.shrinks and _can_be_probed(group, summary)]
    if not groups:
        return
    from codelet_test.diagnosis.diagnose import diagnose, rerun  # A run that passes is spared its imports.

    console = console or Console(io.StringIO())
    console.expect(len(groups[:_MOST_DIAGNOSED]), "Shrinking failures")
    for group in groups[:_MOST_DIAGNOSED]:
        group.diagnosis = diagnose(group.candidates, group.kind, group.placements, group.worst_of_run)
        console.advance(1)
    for group in groups[_MOST_DIAGNOSED:_MOST_RERUN]:
        quick = [each for each in group.candidates if each.case.elements <= _LONGEST_RERUN]
        if quick and group.kind not in ("timeout", "cycles"):
            group.diagnosis = rerun(quick, group.kind)


def _can_be_probed(group: FailureGroup, summary: RunSummary) -> bool:
    subject, comparison = group.first.subject, group.first.verdict.comparison
    if group.kind == "cycles":
        # A baseline knows only the run's own tests.
        is_of_baseline = not (comparison and comparison.fails)
        # Any assembly misses the estimate at some tiny size, which says nothing about the test that did.
        if is_of_baseline or "trace" in subject.kernel.traits.measures:
            return False
    # Further tests run in this process, which must survive them.
    crash = summary.groups.get((subject, "crash"))
    return not (crash and ENDED_ITS_WORKER in crash.first.faults)
