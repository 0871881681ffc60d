"""`codelet-test scan`: reads a library or imports a module, and examines each of its functions."""

import io
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from codelet_test.errors import NoFunctionError
from codelet_test.executors.interface import Executor, InProcess
from codelet_test.executors.pool import ProcessPool
from codelet_test.executors.system import all_cores, uninterrupted
from codelet_test.model.result import Result
from codelet_test.model.scanned import Function, KernelRow, Severity, worst_first
from codelet_test.model.settings import NATIVE
from codelet_test.report.console import Console
from codelet_test.report.files import replacing
from codelet_test.report.scan_text import DryRunText, ScanText
from codelet_test.report.summary import RunSummary
from codelet_test.resolve.notes import UNTIMED_UNDER_A_RUNNER
from codelet_test.resolve.request import Request
from codelet_test.resolve.subjects import settings_from, subjects_of
from codelet_test.scan.examining import UNCHECKED_VALUES, examiner_of
from codelet_test.scan.findings import Examiner, Finding, Reader, row_of
from codelet_test.scan.notes import merged_notes
from codelet_test.scan.saving import Suite
from codelet_test.scan.shards import families_of, share_of
from codelet_test.scan.timing import is_worth_timing, timed
from codelet_test.session.executors import ExecutorFactory
from codelet_test.session.run import Batches, Plan, Run, Started, against_baseline, no_batches, summary_for


def plan(request: Request, read: Reader, console: Console | None = None) -> Plan:
    """`read` makes a request of a command's words. `console` is the command's own, where a person may be waiting."""
    suite = Suite(request.save) if request.save is not None else None
    try:
        examiner = _examiner(request, read, console or Console(io.StringIO()))
    except KeyboardInterrupt:
        if console and not (request.batch_file or request.target):
            return _interrupted(request)
        raise
    functions = examiner.chosen
    # By itself such a scan goes on, to write its reports, and ends with an error then.
    is_one_of_many = bool(request.batch_file) or not console
    if is_one_of_many and not request.dry_run and all(each.refusal and not each.lacks for each in functions):
        reasons = [f"{each.name}: {each.refusal}" for each in functions[:10]]
        raise NoFunctionError("\n  ".join(["no function can be called, so nothing would be tested:", *reasons]))
    functions = share_of(request.own_shard, functions, examiner.pairings)
    scan = _Scan(examiner, functions, summary_for(request, len(functions), examiner.notes), suite)
    is_timed = settings_from(request, NATIVE).measures_time and not request.dry_run
    start = scan.start_dry if request.dry_run else scan.start
    return Run(request, scan.summary, start, lambda: (each.name for each in functions), has_cycles=is_timed)


class _FamilyPool(ProcessPool[Examiner]):
    # One family can take a hundred times as long as the next, and every finding is kept anyway.
    bundles_ahead = 200


@dataclass
class _Scan:
    examiner: Examiner
    # In the order of the sources.
    functions: list[Function]
    summary: RunSummary
    suite: Suite | None
    _findings: dict[Function, Finding] = field(default_factory=dict)
    # The tests that were timed, of kernels that pass.
    _timed: dict[Function, Result] = field(default_factory=dict)

    def start(self, console: Console, executors: ExecutorFactory) -> Started:
        return self._batches(console), ScanText(console, self.examiner.request.quiet)

    def start_dry(self, console: Console, executors: ExecutorFactory) -> Started:
        rows = {function: row_of(function)._replace(number=at) for at, function in enumerate(self.functions)}
        for function in self._called:
            twins = self.examiner.pairings.get(function)
            reason = f"would be called, against {twins[0].twin.name}" if twins else "would be called"
            rows[function] = rows[function]._replace(status="skipped", reason=reason)
        self.summary.kernels = [row._replace(target=self.summary.target) for row in rows.values()]
        self.summary.is_dry = True
        if self.suite:
            self.summary.notes.append("--save writes nothing in a dry run")
        return no_batches(), DryRunText(console, len(self._called))

    @property
    def _called(self) -> list[Function]:
        return [each for each in self.functions if not (each.refusal or each.lacks)]

    @property
    def _jobs(self) -> int:
        return self.examiner.request.jobs or all_cores()

    def _batches(self, console: Console) -> Batches:
        """Yields one batch, worst first. On Ctrl-C, what has finished comes before the exception."""
        self._findings = {each: Finding(row_of(each)) for each in self.functions if each.refusal or each.lacks}
        with tempfile.TemporaryDirectory(prefix="codelet-test-scan-") as folder:
            try:
                self.examiner.build(self._called, folder, self._jobs, console)
                self._examine(console)
                self._cover()
                self._time(console)
            except KeyboardInterrupt:
                with uninterrupted():
                    results = self._tabulate()
                yield from [results] if results else []
                raise
            if results := self._tabulate():
                yield results
        self._save()

    def _examine(self, console: Console) -> None:
        examiner, called, jobs = self.examiner, self._called, self._jobs
        console.expect(len(called), "Testing kernels")
        executor: Executor[Examiner] = _FamilyPool(examiner, jobs) if jobs > 1 else InProcess(examiner)
        with closing(executor):
            families, alone = list(families_of(called, examiner.pairings)), list[Function]()
            for family, found in zip(families, executor.map(_examine_each, families, lambda _: True), strict=True):
                if found:
                    self._findings.update(zip(family, found, strict=True))
                    console.advance(len(family))
                else:
                    alone += family
            for function, own in zip(alone, executor.map(Examiner.examine, alone, lambda _: True), strict=True):
                lost = row_of(function)._replace(reason="it ended the process that examined it")
                self._findings[function] = own or Finding(lost)
                console.advance(1)

    def _cover(self) -> None:
        if self.examiner.request.coverage:
            self.summary.add_coverage(self.examiner.coverage(self._called))

    def _time(self, console: Console) -> None:
        request = self.examiner.request
        if request.cycles and request.runner:
            self.summary.notes.append(UNTIMED_UNDER_A_RUNNER)
        if not (settings := settings_from(request, NATIVE)).measures_time:
            return
        chosen = {
            function: each for function, each in self._findings.items() if each.call and is_worth_timing(each.row)
        }
        console.expect(len(chosen), "Timing kernels")
        for function, finding in chosen.items():
            row, subject = finding.row, self.examiner.subject_of(finding)
            result = timed(subject, settings, has_twin=bool(row.twin))
            if result and row.status == "passed":
                self._timed[function] = result = against_baseline(self.summary, [result])[0]
                row = _with_slowness(row, result)._replace(recorded_speedup=result.recorded_speedup)
            self._findings[function] = finding._replace(
                row=row._replace(timing=result.verdict.metrics.timing if result else None)
            )
            console.advance(1)

    def _tabulate(self) -> list[Result]:
        """Puts the rows and notes in the summary. Returns a test for each kernel that was run, in the rows' order."""
        summary, numbers = self.summary, {function: at for at, function in enumerate(self.functions)}
        findings = dict(zip(self._findings, _with_twins_judged(list(self._findings.values())), strict=True))
        rows, results = list[KernelRow](), list[Result]()
        for function in sorted(findings, key=numbers.__getitem__):
            if result := self._result(function, findings[function]):
                results.append(replace(result, batch=len(rows)))
            rows.append(findings[function].row._replace(number=numbers[function], target=summary.target))
        if summary.tally:
            rows, results = summary.tally.judged_scan(rows, results, summary.known_failures)
        summary.kernels = worst_first(rows)
        summary.notes += merged_notes({function: each.notes for function, each in findings.items()})
        places = {row.number: place for place, row in enumerate(summary.kernels)}
        results = [replace(each, batch=places[rows[each.batch].number]) for each in results]
        return sorted(results, key=lambda each: each.batch)

    def _result(self, function: Function, finding: Finding) -> Result | None:
        """A subject holds a kernel, so it can't come from a worker, and is made again here."""
        if function in self._timed:
            return self._timed[function]
        if not (finding.case and finding.verdict):
            return None
        request = self.examiner.read(finding.row.words)
        return Result(subjects_of(request)[0], finding.case, settings_from(request, NATIVE), finding.verdict)

    def _save(self) -> None:
        summary = self.summary
        if self.suite and summary.total:
            files = self.suite.files(self.examiner.functions, self.functions, summary.kernels)
            for path, text in files.new.items():
                with replacing(path, "--save") as stream:
                    stream.write(text)
            summary.notes += files.notes


def _interrupted(request: Request) -> Run:
    """Returns a scan that was stopped while it read its files, so that its reports still say so."""

    summary = replace(summary_for(request, 0), is_interrupted=True)
    return Run(request, summary, lambda console, _: (no_batches(), ScanText(console)), tuple, has_cycles=True)


def _examine_each(examiner: Examiner, functions: Sequence[Function]) -> list[Finding]:
    return list(map(examiner.examine, functions))


def _examiner(request: Request, read: Reader, console: Console) -> Examiner:
    try:
        if not request.scans_python:
            return examiner_of(request, read, console)
        from codelet_test.scan import module_examining  # A scan of C is spared its imports.

        return module_examining.examiner_of(request, read, console)
    finally:
        console.hide_progress()


def _with_twins_judged(findings: Sequence[Finding]) -> Iterator[Finding]:
    """A twin's values count as checked once a variant has given the same."""
    agreeing: dict[str, list[str]] = {}
    for row in (each.row for each in findings if each.row.twin):
        if row.status == "passed" or row.severity == Severity.SLOWER:
            agreeing.setdefault(row.twin, []).append(row.name)
    for finding in findings:
        names = agreeing.get(finding.row.name)
        if names and finding.row.reason == UNCHECKED_VALUES and finding.verdict:
            reason = f"the plain twin; {len(names)} of its variants agree{'s' if len(names) == 1 else ''} with it"
            row = finding.row._replace(status="passed", reason=reason, held_to="its variants")
            finding = finding._replace(row=row, verdict=finding.verdict._replace(status="passed"))
        yield finding


def _with_slowness(row: KernelRow, result: Result) -> KernelRow:
    """Returns the row as a failure, if the baseline has failed its timed test."""
    if not result.faults:
        return row
    return row._replace(
        status="failed",
        severity=Severity.SLOWER,
        reason=f"slower at --size {result.case.size}: {result.faults[0].message}",
        kinds=("cycles",),
        command=result.repro,
    )
