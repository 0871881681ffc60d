"""Takes one function of a library from its prototype to its row of the table."""

import os
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from codelet_test.backends.native.library.entries import Entry
from codelet_test.errors import LacksInstructionsError, UsageError
from codelet_test.model.case import Case
from codelet_test.model.result import Verdict
from codelet_test.model.scanned import Function, KernelRow, Severity
from codelet_test.model.subject import Subject
from codelet_test.resolve.request import Request
from codelet_test.scan.calls import CallForm
from codelet_test.scan.extents import Understanding, understand
from codelet_test.scan.library import Library
from codelet_test.scan.preconditions import preconditions_of
from codelet_test.scan.recognising import Known, agree, recognise
from codelet_test.scan.sweeping import Outcome, Trial
from codelet_test.scan.twins import Pairing, alignment_of
from codelet_test.scan.watching import NotUnderstoodError, Watcher

UNCHECKED_VALUES = (
    "its values were not checked, since it has no twin and is no known operation; "
    "memory, the calling convention and that its results repeat were"
)
# The flags of a scan that each of its kernels gets too.
_HANDED_ON = (
    "--cc", "--cxx", "--runner", "--target", "--random-seed", "--timeout", "--strict", "--thorough",
    "--allow-overread", "--min-size", "--size-multiple", "--finite-only", "--flush-subnormals", "--domain",
)  # fmt: skip


class Finding(NamedTuple):
    """A row, with the test that stands for it in the reports: the smallest that fails, or else one that passes."""

    row: KernelRow
    case: Case | None = None
    verdict: Verdict | None = None
    notes: tuple[str, ...] = ()
    # If it was run: the function, its twin, and what their entries were called with.
    call: tuple[Function, Function | None, tuple[str, ...]] | None = None


@dataclass
class Examiner:
    request: Request
    library: Library
    pairings: Mapping[Function, Sequence[Pairing]]
    # Makes the request of a command's words. So what is run is what the table shows.
    read: Callable[[Sequence[str]], Request]
    _understood: dict[Function, Understanding | NotUnderstoodError] = field(default_factory=dict)

    def examine(self, function: Function) -> Finding:
        try:
            twin = self._twin_of(function)
            return self._against(function, twin) if twin else self._alone(function)
        except LacksInstructionsError as error:
            return Finding(row_of(function._replace(lacks=error.instructions)))
        except (NotUnderstoodError, UsageError) as error:
            return Finding(row_of(function)._replace(reason=" ".join(str(error).split())))

    def subject_of(self, finding: Finding) -> Subject:
        """Returns what was tested, on the programs that are built already."""
        assert finding.call
        function, twin, arguments = finding.call
        kernel, reference = (self._entry(each).called_with(arguments) for each in (function, twin or function))
        return Trial(self.read, finding.row.words, kernel, reference).subject()[0]

    def _twin_of(self, function: Function) -> Function | None:
        """A twin that can't be watched is of no use. One whose name leaves a doubt must give the same results."""
        for twin, is_sure in self.pairings.get(function, ()):
            try:
                understanding = self._understanding(twin)
                if is_sure:
                    return twin
                watchers = (self._watcher(each) for each in (twin, function))
                first, second = (each.watch([each.values(understanding.point)])[0] for each in watchers)
                if agree(first, second, CallForm.of(twin, understanding)):
                    return twin
            except NotUnderstoodError:
                continue
        return None

    def _against(self, function: Function, twin: Function) -> Finding:
        understanding = self._understanding(twin)
        form = CallForm.of(twin, understanding)
        outcome = self._compared(function, twin, form)
        if outcome.differences.cancellation and not form.is_shaped and understanding.arrays:
            shaped = self._compared(function, twin, replace(form, is_shaped=True))
            outcome = shaped._replace(differences=shaped.differences._replace(cancellation=True))
        finding = _finding(function, outcome, twin.name)
        return finding._replace(row=finding.row._replace(twin=twin.name))

    def _alone(self, function: Function) -> Finding:
        """A twin says itself what is right, so where it is not quite a known operation it is held to none."""
        understanding = self._understanding(function)
        form = CallForm.of(function, understanding.without_offsets())
        is_twin = any(each.twin == function for pairings in self.pairings.values() for each in pairings)
        if known := recognise(self._watcher(function), form):
            outcome = self._held_to(function, form, known)
            if not (is_twin and outcome.severity == Severity.EXTREME):
                return _finding(function, outcome, known.name)
        # To write past a size is a fault whatever the function is for, but a stencil reads past one.
        lengths = (each for one in understanding.arrays.values() if one.role == "out" for each in one.lengths)
        if any(each.offset > 0 and each.sizes for each in lengths) and not is_twin:
            understanding = understanding.without_offsets(["out"])
        finding = _finding(function, self._compared(function, function, CallForm.of(function, understanding)), "")
        if finding.row.status != "passed" or not finding.verdict:
            return finding
        row = finding.row._replace(status="not-understood", reason=UNCHECKED_VALUES)
        return finding._replace(row=row, verdict=finding.verdict._replace(status="unchecked"))

    def _compared(self, function: Function, twin: Function, form: CallForm) -> Outcome:
        types = ("--signature", form.signature()) if form.is_shaped else form.operand_words()
        words = (*self._words(function, twin, form), "--reference-call", form.call(twin.name), *types)
        kernel, reference = (self._entry(each).called_with(form.arguments) for each in (function, twin))
        trial = Trial(self.read, words, kernel, reference, is_own_reference=function == twin)
        outcome = trial.run(preconditions_of(form))
        return outcome._replace(call=(twin, tuple(form.arguments)))

    def _held_to(self, function: Function, form: CallForm, known: Known) -> Outcome:
        words = (*self._words(function, function, form), *known.words)
        outcome = Trial(self.read, words, self._entry(function).called_with(form.arguments)).run()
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
        yield from self.request.repro_flags(*_HANDED_ON)
        yield from ("--call", form.call(function.name), *form.contract_words())
        if alignment := max(self.request.alignment or 0, *map(alignment_of, (function, twin))):
            yield from ("--alignment", str(alignment))

    def _entry(self, function: Function) -> Entry:
        entry = self.library.entries[function]
        if isinstance(entry, str):
            raise NotUnderstoodError(f"it does not build: {entry}")
        return entry

    def _watcher(self, function: Function) -> Watcher:
        return Watcher(function, self._entry(function), bool(self.request.runner))

    def _understanding(self, function: Function) -> Understanding:
        if function not in self._understood:
            try:
                self._understood[function] = understand(self._watcher(function))
            except NotUnderstoodError as error:
                self._understood[function] = error
        if isinstance(found := self._understood[function], NotUnderstoodError):
            raise found
        return found


def row_of(function: Function) -> KernelRow:
    """Returns the row of a function that has not been tested."""
    path = min(function.path, os.path.relpath(function.path), key=len)
    row = KernelRow(
        function.name, f"{path}:{function.line}" if function.line else path, "not-understood", function.refusal
    )
    if function.lacks:
        return row._replace(status="skipped", reason=f"the processor lacks {function.lacks}")
    return row


def _finding(function: Function, outcome: Outcome, held_to: str) -> Finding:
    result, measured = outcome.result, {name: value for name, value in outcome.differences._asdict().items() if value}
    row = row_of(function)._replace(
        status="failed" if result.faults else "passed",
        reason=outcome.reason,
        severity=outcome.severity,
        words=outcome.words,
        command=result.repro if result.faults else shlex.join(["codelet-test", *outcome.words]),
        held_to=held_to,
        kinds=outcome.kinds,
        tests=outcome.tests,
        measured=measured,
    )
    return Finding(row, result.case, result.verdict, outcome.notes, (function, *outcome.call))
