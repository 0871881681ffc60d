"""Carries out runs as one: their results go to the terminal and to the report files, and give one exit code."""

import os
import sys
import time
from collections.abc import Sequence
from contextlib import closing

from codelet_test.cli.command import Options
from codelet_test.errors import UsageError
from codelet_test.executors.signals import uninterrupted
from codelet_test.report.baseline import Baseline
from codelet_test.report.baseline_text import baseline_lines
from codelet_test.report.batch_text import FileTable, files_table
from codelet_test.report.closing_notes import closing_notes
from codelet_test.report.console import Console
from codelet_test.report.record import Record
from codelet_test.report.terminal import summary_line
from codelet_test.session.executors import Sharing
from codelet_test.session.reporting import REPORTS, path_of, reports_of, warn
from codelet_test.session.run import Run

INTERRUPTED = 130


class Session:
    def __init__(self, runs: Sequence[Run], options: Options) -> None:
        """Checks all that the runs have in common. `options` are those of the command line."""
        self._runs, self._is_quiet = runs, options.quiet
        load_baselines(runs)
        self._reports = reports_of(runs)
        takes_output = any(path_of(run.options, flag) == "-" for run in runs for flag in REPORTS)
        self.console = Console(sys.stderr if takes_output else sys.stdout)

    def carry_out(self) -> int:
        """Returns the exit code."""
        record = Record([run.tally for run in self._runs])
        try:
            self._run_all()
            record.is_interrupted = any(tally.is_interrupted for tally in record.tallies)
        except KeyboardInterrupt:  # Between two runs, or while a cluster is being reached.
            record.is_interrupted = True
        with uninterrupted():
            self._finish(record)
        return INTERRUPTED if record.is_interrupted else int(record.summary()["failed"] > 0)

    def _run_all(self) -> None:
        with Sharing() as sharing:
            for run in self._runs:
                if run.options.scheduler:
                    sharing.connect(run.options.scheduler)
                for warning in run.warnings:
                    warn(f"{run.tally.file}: {warning}".removeprefix(": "))
            for run in self._runs:
                self._run(run, sharing)
                if run.tally.is_interrupted:
                    return

    def _run(self, run: Run, sharing: Sharing) -> None:
        tally, started, terminal = run.tally, time.monotonic(), None
        reports = [report for report, runs in self._reports.items() if run in runs]
        table = FileTable() if tally.file and not self._is_quiet else None
        try:
            if table:
                self.console.write([self.console.paint(f"== {tally.file}", "blue")])
            batches, terminal = run.start(self.console, sharing)
            with closing(batches):
                for results in batches:
                    with uninterrupted():  # So that every report has the same tests.
                        if tally.baseline:
                            tally.baseline.judge(results)
                        tally.add(results)
                        terminal.add(results)
                        for report in reports:
                            report.add(tally, results)
                        if table:
                            table.add(results)
            tally.diagnose()
        except KeyboardInterrupt:
            tally.is_interrupted = True
        finally:
            self.console.hide_progress()
        tally.seconds = time.monotonic() - started
        tally.notes += closing_notes(tally, [each.tally for each in self._runs])
        if table:
            self.console.write(table.lines())
        elif tally.file and (tally.failed or tally.notes):
            self.console.write([self.console.paint(f"== {tally.file}", "blue")])
        if terminal:
            terminal.finish(tally)
        if table and not tally.failed:
            self.console.write([""])

    def _finish(self, record: Record) -> None:
        for baseline in record.baselines:
            baseline.is_complete &= not record.is_interrupted
            self.console.write(baseline_lines(baseline))
        if record.is_batch:
            self.console.write([*files_table(record), ""])
        if (shard := record.tallies[0].shard).shards > 1 and not any(tally.planned for tally in record.tallies):
            warn(f"shard {shard} has no test, since the run has fewer than there are shards")
        self.console.write([summary_line(self.console, record)])
        for report, runs in self._reports.items():
            report.finish(Record([run.tally for run in runs], record.is_interrupted))


def load_baselines(runs: Sequence[Run]) -> None:
    """Runs that name the same file share one comparison."""
    for flag in ("--baseline", "--save-baseline"):
        asking = [run for run in runs if path_of(run.options, flag) is not None]
        if asking and not any(run.has_cycles for run in asking):
            raise UsageError(
                f"{flag} needs tile cycles, and there are none on Cpu or for a C or C++ kernel; use Sim2", flag
            )
    loaded: dict[str, Baseline] = {}
    for run in runs:
        if (path := path_of(run.options, "--baseline")) is not None:
            from codelet_test.report.baseline_file import read_baseline

            if (place := os.path.realpath(path)) not in loaded:
                loaded[place] = Baseline(path, read_baseline(path, "--baseline"))
            run.tally.baseline = loaded[place]
            loaded[place].is_complete &= run.tally.shard.shards == 1
