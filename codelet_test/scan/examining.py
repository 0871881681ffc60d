"""Takes one function of a library from its prototype to its row of the table."""

import os
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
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
from codelet_test.scan.contracts import ASSERTION, with_contract
from codelet_test.scan.known import Known
from codelet_test.scan.library import Library
from codelet_test.scan.preconditions import asserted_preconditions, preconditions_of
from codelet_test.scan.recognising import agree, recognise
from codelet_test.scan.sweeping import Outcome, Trial
from codelet_test.scan.twins import Pairing, alignment_of
from codelet_test.scan.understanding import Understanding, understand
from codelet_test.scan.watching import NotUnderstoodError, Watcher

UNCHECKED_VALUES = (
    "its values were not checked, since it has no twin and is no known operation; "
    "memory, the calling convention and that its results repeat were"
)
_REACHES_BACK = "reads before the start of an array, so it needs a --setup that makes room"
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
        except (
            ArithmeticError,
            LookupError,
            TypeError,
            ValueError,
        ) as error:  # It must cost no other function its row.
            return Finding(row_of(function)._replace(reason=f"codelet-test failed on it; please report {error!r}"))

    def subject_of(self, finding: Finding) -> Subject:
        """Returns what was tested, on the programs that are built already."""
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
        finding = _finding(function, outcome, twin.name)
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
                    return _finding(function, outcome, known.name)
        if is_twin and understanding.reaches_back:
            raise NotUnderstoodError(f"it {_REACHES_BACK}")
        form = CallForm.of(function, understanding.as_seen() if is_twin else understanding.without_overruns())
        finding = _finding(function, self._compared(function, function, form), "")
        if not understanding.arrays and {"crash", "timeout"} & set(finding.row.kinds):
            raise NotUnderstoodError(f"it does not take every value: {finding.row.reason}")
        if finding.row.status != "passed" or not finding.verdict:
            return finding
        row = finding.row._replace(status="not-understood", reason=UNCHECKED_VALUES)
        return finding._replace(row=row, verdict=finding.verdict._replace(status="unchecked"))

    def _is_twin(self, function: Function) -> bool:
        return any(each.twin == function for pairings in self.pairings.values() for each in pairings)

    def _compared(self, function: Function, twin: Function, form: CallForm) -> Outcome:
        types = ("--signature", form.signature()) if form.is_shaped else form.operand_words()
        words = (*self._words(function, twin, form), "--reference-call", form.call(twin.name), *types)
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
        yield from ("--call", form.call(function.name), *form.contract_words())
        yield from self.request.repro_flags(*_HANDED_ON)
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
