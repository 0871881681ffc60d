"""Takes one function of a C or C++ library from its prototype to its row of the table."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from codelet_test.backends.native.library.entries import Entry
from codelet_test.errors import NoFunctionError, UsageError, nearest
from codelet_test.executors.system import all_cores
from codelet_test.model.code import Coverage
from codelet_test.model.scanned import Function, Severity
from codelet_test.model.settings import NATIVE
from codelet_test.model.subject import Subject
from codelet_test.resolve.loading import source_of_files
from codelet_test.resolve.request import Request
from codelet_test.resolve.subjects import settings_from
from codelet_test.scan.calls import CallForm
from codelet_test.scan.contracts import ASSERTION, with_contract
from codelet_test.scan.files import CompileCommands, source_files
from codelet_test.scan.findings import HANDED_ON, Examiner, Finding, Progress, Reader, finding_of
from codelet_test.scan.known import Known
from codelet_test.scan.library import Library
from codelet_test.scan.notes import other_processors_notes
from codelet_test.scan.preconditions import asserted_preconditions, preconditions_of
from codelet_test.scan.recognising import agree, recognise
from codelet_test.scan.sweeping import Outcome, Trial
from codelet_test.scan.twins import alignment_of, pairings
from codelet_test.scan.understanding import Understanding, understand
from codelet_test.scan.watching import NotUnderstoodError, Watcher

UNCHECKED_VALUES = (
    "its values were not checked, since it has no twin and is no known operation; "
    "memory, the calling convention and that its results repeat were"
)
_REACHES_BACK = "reads before the start of an array, so it needs a --setup that makes room"


@dataclass
class SourceExaminer(Examiner):
    library: Library
    _understood: dict[Function, Understanding | NotUnderstoodError] = field(default_factory=dict)

    def build(self, called: Sequence[Function], folder: str, jobs: int, progress: Progress) -> None:
        needed = [*called, *(pairing.twin for each in called for pairing in self.pairings.get(each, ()))]
        progress.expect(len({each.unit for each in needed}), "Compiling files")
        self.library.build(needed, settings_from(self.request, NATIVE), folder, jobs, lambda: progress.advance(1))

    def coverage(self, called: Sequence[Function]) -> list[Coverage]:
        entries = (self.library.entries[each] for each in called)
        return [each.coverage() for each in entries if not isinstance(each, str)]

    def _finding_for(self, function: Function) -> Finding:
        twin = self._twin_of(function)
        return self._against(function, twin) if twin else self._alone(function)

    def subject_of(self, finding: Finding) -> Subject:
        assert finding.call
        function, twin, arguments = finding.call
        kernel, reference = (self._entry(each).called_with(arguments) for each in (function, twin or function))
        return Trial(self.read, finding.row.words, kernel, reference).subject()[0]

    def _twin_of(self, function: Function) -> Function | None:
        """A twin that can't be watched is of no use. One whose name leaves a doubt must give the same results."""
        for twin, is_sure in self.pairings.get(function, ()):
            if self._is_understood(twin) and (is_sure or self._behaves_as(function, twin)):
                return twin
        return None

    def _behaves_as(self, function: Function, twin: Function) -> bool:
        """One that dies of the twin's arguments, and of any others too, is taken for a faulty variant."""
        try:
            return agree(self._watcher(twin), self._watcher(function), CallForm.of(twin, self._understanding(twin)))
        except NotUnderstoodError:
            return not self._is_understood(function)

    def _against(self, function: Function, twin: Function) -> Finding:
        understanding = self._understanding(twin).as_seen()
        if understanding.reaches_back:
            raise NotUnderstoodError(f"its twin {_REACHES_BACK}")
        form = CallForm.of(twin, understanding)
        outcome = self._compared(function, twin, form)
        if outcome.differences.cancellation and not form.is_shaped and understanding.arrays:
            shaped = self._compared(function, twin, replace(form, is_shaped=True))
            outcome = shaped._replace(differences=shaped.differences._replace(cancellation=True))
        finding = finding_of(function, outcome, twin.name)
        return finding._replace(row=finding.row._replace(twin=twin.name))

    def _alone(self, function: Function) -> Finding:
        """A twin says itself what is right, so where it is not quite a known operation it is held to none."""
        understanding = self._understanding(function)
        form = CallForm.of(function, understanding.as_intended())
        if form.outputs[1:] and understanding.arrays:  # Only a signature gives each output an expression.
            form = replace(form, is_shaped=True)
        is_twin = self._is_twin(function)
        if known := recognise(self._watcher(function), form):
            with suppress(UsageError):  # Not every expression has a bound for every type.
                outcome = self._held_to(function, form, known)
                is_in_doubt = understanding.has_guesses and outcome.result.faults
                if not (is_in_doubt or (is_twin and outcome.severity == Severity.EXTREME)):
                    return finding_of(function, outcome, known.name)
        if is_twin and understanding.reaches_back:
            raise NotUnderstoodError(f"it {_REACHES_BACK}")
        form = CallForm.of(function, understanding.as_seen() if is_twin else understanding.without_overruns())
        finding = finding_of(function, self._compared(function, function, form), "")
        if not understanding.arrays and {"crash", "timeout"} & set(finding.row.kinds):
            raise NotUnderstoodError(f"it does not take every value: {finding.row.reason}")
        if finding.row.status != "passed" or not finding.verdict:
            return finding
        row = finding.row._replace(status="not-understood", reason=UNCHECKED_VALUES)
        return finding._replace(row=row, verdict=finding.verdict._replace(status="unchecked"))

    def _is_twin(self, function: Function) -> bool:
        return any(each.twin == function for own in self.pairings.values() for each in own)

    def _compared(self, function: Function, twin: Function, form: CallForm) -> Outcome:
        types = ("--signature", form.signature()) if form.is_shaped else form.operand_words()
        words = (*self._words(function, twin, form), "--reference-call", form.call(twin), *types)
        kernel, reference = (self._entry(each).called_with(form.arguments) for each in (function, twin))
        trial = Trial(self.read, words, kernel, reference, is_own_reference=function == twin)
        outcome = trial.run(preconditions_of(form) if self._is_twin(twin) else ())
        return outcome._replace(call=(twin, tuple(form.arguments)))

    def _held_to(self, function: Function, form: CallForm, known: Known) -> Outcome:
        words = (*self._words(function, function, form), *known.words)
        trial = Trial(self.read, words, self._entry(function).called_with(form.arguments))
        outcome = trial.run()
        if ASSERTION.search(outcome.reason):
            outcome = trial.run(asserted_preconditions(form, outcome.result.case.elements))
        return outcome._replace(call=(None, tuple(form.arguments)))

    def _words(self, function: Function, twin: Function, form: CallForm) -> Iterator[str]:
        files = dict.fromkeys((function.unit, twin.unit))
        yield from ("--codelet", *files)
        sources = [self.library.units[path].source for path in files]
        # The flags that its unit was given, without those that enable the file's other functions.
        flags = dict.fromkeys((*twin.flags, *function.flags))
        if cflags := (*flags, *self.library.given_flags[function.unit]):
            yield f"--cflags={shlex.join(cflags)}"
        links = dict.fromkeys(
            (*(each for path in files for each in self.library.links_of(path) if each not in files), *sources[0].links)
        )
        yield from (f"--link={each}" for each in links)
        yield from (f"--include={each}" for each in dict.fromkeys(name for one in sources for name in one.includes))
        yield from ("--call", form.call(function), *form.contract_words())
        yield from self.request.repro_flags(*HANDED_ON)
        if alignment := max(self.request.alignment or 0, *map(alignment_of, (function, twin))):
            yield from ("--alignment", str(alignment))

    def _entry(self, function: Function) -> Entry:
        entry = self.library.entries[function]
        if isinstance(entry, str):
            raise NotUnderstoodError(f"it does not build: {entry}")
        return entry

    def _watcher(self, function: Function) -> Watcher:
        return Watcher(function, self._entry(function), bool(self.request.runner))

    def _is_understood(self, function: Function) -> bool:
        with suppress(NotUnderstoodError):
            return bool(self._understanding(function))
        return False

    def _understanding(self, function: Function) -> Understanding:
        if function not in self._understood:
            try:
                watcher = self._watcher(function)
                self._understood[function] = with_contract(watcher, understand(watcher))
            except NotUnderstoodError as error:
                self._understood[function] = error
        if isinstance(found := self._understood[function], NotUnderstoodError):
            raise found
        return found


def examiner_of(request: Request, read: Reader, progress: Progress) -> SourceExaminer:
    library = _library(request, progress)
    notes = [] if request.target or request.runner else list(other_processors_notes(library.units))
    functions = library.functions
    return SourceExaminer(request, read, functions, _chosen(library, request), pairings(functions), notes, library)


def _library(request: Request, progress: Progress) -> Library:
    if not request.path:
        raise UsageError(
            "scan needs sources, headers or folders of them, such as `codelet-test scan kernels/`; "
            "or a module to --import"
        )
    commands = CompileCommands(request.compile_commands) if request.compile_commands is not None else None
    sources = []
    for path in source_files(request.path):
        source = source_of_files(request, (path,))
        sources.append(replace(source, cflags=(*commands.flags_for(path), *source.cflags)) if commands else source)
    progress.expect(len(sources), "Reading files")
    return Library.read(sources, request.jobs or all_cores(), lambda: progress.advance(1))


def _chosen(library: Library, request: Request) -> list[Function]:
    functions = library.matching(request.match)
    if any(each.line for each in functions) or (functions and not library.functions[len(functions) :]):
        return functions
    if not library.functions:
        raise NoFunctionError(
            f"{' '.join(request.path)} defines no function; "
            "give --cflags if a macro must enable them, or --target if they are for another processor"
        )
    near = nearest(request.match[0].strip("*"), [each.name for each in library.functions])
    raise NoFunctionError(f"no function matches --match {' '.join(request.match)}; the nearest is {near}", "--match")
