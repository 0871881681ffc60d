"""`codelet-test scan`: reads a library, builds each file once, and examines each of its functions."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from codelet_test.errors import NoFunctionError, UsageError, nearest
from codelet_test.executors.interface import Executor, InProcess
from codelet_test.executors.pool import ProcessPool
from codelet_test.executors.system import all_cores
from codelet_test.model.result import Result
from codelet_test.model.scanned import Function, KernelRow
from codelet_test.model.settings import NATIVE
from codelet_test.report.console import Console
from codelet_test.report.files import replacing
from codelet_test.report.scan_text import ScanText, dry_run_lines
from codelet_test.resolve.loading import source_of_files
from codelet_test.resolve.request import Request
from codelet_test.resolve.subjects import settings_from, subjects_of
from codelet_test.scan.examining import UNCHECKED_VALUES, Examiner, Finding, row_of
from codelet_test.scan.files import CompileCommands, source_files
from codelet_test.scan.library import Library
from codelet_test.scan.saving import options_files
from codelet_test.scan.shards import share_of
from codelet_test.scan.twins import pairings
from codelet_test.session.executors import ExecutorFactory
from codelet_test.session.run import Batches, Plan, Run, Started, summary_for

Reader = Callable[[Sequence[str]], Request]


def plan(request: Request, read: Reader) -> Plan:
    """`read` makes a request of a command's words."""
    if request.save is not None and os.path.exists(request.save) and not os.path.isdir(request.save):
        raise UsageError(f"--save {request.save!r} is a file; give a folder", request.save)
    jobs, library = request.jobs or all_cores(), _library(request)
    functions, twins = _chosen(library, request), pairings(library.functions)
    if request.dry_run:
        rows = [row_of(each)._replace(twin=twins[each][0].twin.name if each in twins else "") for each in functions]
        return lambda: print("\n".join(dry_run_lines(rows)))
    if all(each.refusal and not each.lacks for each in functions):
        reasons = [f"{each.name}: {each.refusal}" for each in functions[:10]]
        raise NoFunctionError("\n  ".join(["no function can be called, so nothing would be tested:", *reasons]))
    functions = share_of(request.own_shard, functions, twins)
    examiner, settings = Examiner(request, library, twins, read), settings_from(request, NATIVE)
    summary = summary_for(request, len(functions))

    def batches(console: Console) -> Batches:
        called = [each for each in functions if not (each.refusal or each.lacks)]
        needed = [*called, *(pairing.twin for each in called for pairing in twins.get(each, ()))]
        console.expect(len({each.unit for each in needed}) + len(called))
        summary.kernels += [row_of(each) for each in functions if each.refusal or each.lacks]
        findings: list[Finding] = []
        with tempfile.TemporaryDirectory(prefix="codelet-test-scan-") as folder:
            library.build(needed, settings, folder, jobs, lambda: console.advance(1))
            executor: Executor[Examiner] = ProcessPool(examiner, jobs) if jobs > 1 else InProcess(examiner)
            try:
                with closing(executor):
                    for function, found in zip(
                        called, executor.map(Examiner.examine, called, lambda _: True), strict=True
                    ):
                        findings.append(
                            found or Finding(row_of(function)._replace(reason="it ended the process that examined it"))
                        )
                        console.advance(1)
            except KeyboardInterrupt:
                summary.is_interrupted = True
        findings = sorted(_with_twins_judged(findings), key=lambda each: -each.row.severity)
        summary.kernels[:0] = [each.row for each in findings]
        summary.notes += dict.fromkeys(note for each in findings for note in each.notes)
        if request.save is not None:
            _save(summary.kernels, request.save)
        summary.kernels[:] = [row._replace(target=request.target_name) for row in summary.kernels]
        results = list(_results(findings, read))
        if summary.tally:
            summary.kernels[:], results = summary.tally.judged_scan(summary.kernels, results, summary.known_failures)
        if results:
            yield results

    def start(console: Console, executors: ExecutorFactory) -> Started:
        return batches(console), ScanText(console, request.quiet)

    return Run(request, summary, start, lambda: (each.name for each in functions if not (each.refusal or each.lacks)))


def _library(request: Request) -> Library:
    if not request.path:
        raise UsageError("scan needs sources, headers or folders of them, such as `codelet-test scan kernels/`")
    commands = CompileCommands(request.compile_commands) if request.compile_commands is not None else None
    sources = []
    for path in source_files(request.path):
        source = source_of_files(request, (path,))
        sources.append(replace(source, cflags=(*commands.flags_for(path), *source.cflags)) if commands else source)
    return Library.read(sources, request.jobs or all_cores())


def _chosen(library: Library, request: Request) -> list[Function]:
    functions = library.matching(request.match)
    if any(each.line for each in functions) or (functions and not library.functions[len(functions) :]):
        return functions
    if not library.functions:
        raise NoFunctionError(
            f"{' '.join(request.path)} defines no function; give --cflags if a macro must enable them"
        )
    near = nearest(request.match[0].strip("*"), [each.name for each in library.functions])
    raise NoFunctionError(f"no function matches --match {' '.join(request.match)}; the nearest is {near}", "--match")


def _with_twins_judged(findings: Sequence[Finding]) -> Iterator[Finding]:
    """A twin's values count as checked once a variant has given the same."""
    agreeing: dict[str, list[str]] = {}
    for row in (each.row for each in findings if each.row.twin and each.row.status == "passed"):
        agreeing.setdefault(row.twin, []).append(row.name)
    for finding in findings:
        names = agreeing.get(finding.row.name)
        if names and finding.row.reason == UNCHECKED_VALUES and finding.verdict:
            reason = f"the plain twin; {len(names)} of its variants agree{'s' if len(names) == 1 else ''} with it"
            row = finding.row._replace(status="passed", reason=reason, held_to="its variants")
            finding = finding._replace(row=row, verdict=finding.verdict._replace(status="passed"))
        yield finding


def _results(findings: Sequence[Finding], read: Reader) -> Iterator[Result]:
    """Yields one test for each kernel that was run. A subject holds a kernel, so it is made again here."""
    for place, (row, case, verdict, _) in enumerate(findings):
        if case and verdict:
            request = read(row.words)
            yield Result(subjects_of(request)[0], case, settings_from(request, NATIVE), verdict, batch=place)


def _save(rows: Sequence[KernelRow], folder: str) -> None:
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise UsageError(f"--save {folder!r} can't be made: {error.strerror}", folder) from None
    for path, text in options_files(rows, folder):
        with replacing(path, "--save") as stream:
            stream.write(text)
