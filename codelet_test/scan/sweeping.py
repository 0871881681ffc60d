"""Runs a sample of one kernel's default sweep, allows the differences that don't fail a scan, and shrinks the rest."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from codelet_test.diagnosis.findings import survey_in
from codelet_test.diagnosis.probe import LARGE, Probe
from codelet_test.diagnosis.shrink import shrink
from codelet_test.engine.judge import Judgement, judge
from codelet_test.engine.running import prepare
from codelet_test.errors import UsageError
from codelet_test.model.case import Case
from codelet_test.model.fault import Fault
from codelet_test.model.kernel import Kernel
from codelet_test.model.result import Result, Verdict
from codelet_test.model.scanned import Function, Severity
from codelet_test.model.settings import Settings
from codelet_test.model.source import Loaded
from codelet_test.model.subject import Subject
from codelet_test.resolve.request import Request
from codelet_test.resolve.subjects import selection_from
from codelet_test.scan.differences import Differences, wrong_only_at_extremes
from codelet_test.scan.preconditions import Precondition
from codelet_test.scan.sampling import inputs_of, sample
from codelet_test.scan.watching import NotUnderstoodError

# Once so many tests have failed on ordinary values or in memory, the rest would only cost time.
_ENOUGH_FAILURES = 150
# The test that stands for a kernel that passes has at most so many elements, if one has.
_SHOWN_ELEMENTS = 300
# Where in the ordinary values a test is tried again. In one place, a wrong result may be right by chance.
_ORDINARY_SHIFTS = (0, 37, 74, 111)
_OF_VALUES = ("mismatch", "unwritten")
_OF_HELPERS = ("reference", "encode", "decode")


class Outcome(NamedTuple):
    # The command's words, with the limits that were measured.
    words: tuple[str, ...]
    result: Result
    severity: Severity
    reason: str
    kinds: tuple[str, ...]
    differences: Differences
    tests: int
    notes: tuple[str, ...]
    # The twin that it was held to, if any, and what both entries were called with.
    call: tuple[Function | None, tuple[str, ...]] = (None, ())


class _Failure(NamedTuple):
    """One kind of fault of one test, and the tests that were run with it."""

    kind: str
    severity: Severity
    case: Case
    verdict: Verdict
    group: Sequence[Case]

    @property
    def rank(self) -> tuple[int, bool, int]:
        return self.severity, self.kind != "unwritten", -self.case.elements


@dataclass
class _Tally:
    """How the tests have gone so far."""

    # By kind of fault, the test to show.
    worst: dict[str, _Failure] = field(default_factory=dict)
    passed: tuple[Case, Verdict] | None = None
    counts: Counter[str] = field(default_factory=Counter)
    has_twin_failed: bool = False

    def add(self, failure: _Failure) -> None:
        if failure.kind not in self.worst or failure.rank > self.worst[failure.kind].rank:
            self.worst[failure.kind] = failure

    @property
    def shown(self) -> _Failure:
        return max(self.worst.values(), key=lambda each: each.rank)

    @property
    def has_seen_enough(self) -> bool:
        return self.counts["failed"] >= _ENOUGH_FAILURES or "timeout" in self.worst


@dataclass
class Trial:
    """The command that `words` make, on a sample of its tests."""

    read: Callable[[Sequence[str]], Request]
    words: tuple[str, ...]
    # Entries of programs that are built already, in place of those that the words would load.
    kernel: Kernel | None = None
    reference: Kernel | None = None
    is_own_reference: bool = False
    # Whether its own reference takes the elements one at a time, and so may round them differently.
    varies_position: bool = False
    sampler: Callable[[Subject, Settings], list[list[Case]]] = sample

    def run(self, preconditions: Iterable[Precondition] = ()) -> Outcome:
        """If it fails, it is tried under each precondition, and the first that leaves a lesser fault is kept."""
        outcome, has_twin_failed = self._run()
        for each in preconditions if outcome.severity >= Severity.GROSS else ():
            if not each.needs_a_failing_twin or has_twin_failed or self._does_twin_fail():
                with suppress(NotUnderstoodError, UsageError):
                    other, _ = replace(self, words=(*self.words, *each.words))._run()
                    if other.severity < outcome.severity:
                        remark = f"tested with {each.text}, since it fails otherwise"
                        return other._replace(reason="; ".join(filter(None, (other.reason, remark))))
        return outcome

    def _does_twin_fail(self) -> bool:
        """Tries the twin against itself, which shows a result that depends on what an output held."""
        if self.is_own_reference or not self.reference:
            return self.is_own_reference
        with suppress(NotUnderstoodError):
            return replace(self, kernel=self.reference, is_own_reference=True)._run()[0].severity >= Severity.GROSS
        return False

    def _run(self) -> tuple[Outcome, bool]:
        """Returns also whether its twin failed in any test."""
        subject, settings = self.subject()
        notes = tuple(prepare([subject], settings))
        tally, differences, limits = _Tally(), Differences(), tuple[str, ...]()
        groups, done = self.sampler(subject, settings), 0
        while done < len(groups) and not tally.has_seen_enough:
            judgement = _judged_briefly(subject, groups[done], settings)
            # Against itself, any difference is a result that does not repeat.
            if self.varies_position or not self.is_own_reference:
                differences = differences.with_those_of(judgement.trial, subject.spec)
            if (wider := tuple(differences.words(subject.spec))) != limits:
                limits, contract = wider, subject.spec.contract
                subject, settings = self.subject(limits)
                # What has failed may pass now, and another domain has other tests.
                if "mismatch" in tally.worst or subject.spec.contract != contract:
                    groups, done, tally = self.sampler(subject, settings), 0, _Tally()
                continue
            self._count(judgement, subject, tally)
            done += 1
            if differences.cancellation and self.reference and subject.spec.is_elementwise:
                break  # It is tried again with a signature, whose bounds follow the terms.
        if tally.worst:
            if tally.shown.severity == Severity.EXTREME:
                self._try_ordinary_data(tally, subject, settings)
            failure = tally.shown
            result, severity = self._shrunk(failure, subject, settings), failure.severity
            if "mismatch" in tally.worst:
                differences = differences.beside_wrong_values()
                if (narrower := tuple(differences.words(subject.spec))) != limits:
                    limits, result = narrower, self._under(narrower, result, failure.kind)
            reason = _reason(result, failure.kind, severity, self._own_mismatch)
        else:
            result, reason = self._passed(tally, subject, settings), _remarks(differences, tally)
            severity = Severity.ROUNDING if any(differences) else Severity.NONE
        words, kinds = (*self.words, *limits), tuple(sorted(tally.worst))
        outcome = Outcome(words, result, severity, reason, kinds, differences, tally.counts.total(), notes)
        return outcome, tally.has_twin_failed

    @property
    def _own_mismatch(self) -> str:
        """Returns what a mismatch means, if it is its own reference."""
        if self.varies_position:
            return "a result depends on its position or the size"
        return "two calls with the same inputs differ" if self.is_own_reference else ""

    def _count(self, judgement: Judgement, subject: Subject, tally: _Tally) -> None:
        cases, at_extremes = judgement.trial.layout.cases, wrong_only_at_extremes(judgement.trial, subject)
        for test, (case, whole) in enumerate(zip(cases, judgement.verdicts, strict=True)):
            if whole.status == "passed":
                tally.counts["passed"] += 1
                if not tally.passed or case.elements <= _SHOWN_ELEMENTS:
                    tally.passed = case, whole
                continue
            tally.has_twin_failed |= any(fault.kind == "reference" for fault in whole.faults)
            verdict, outcome = self._own(whole), "unjudged"
            for kind in dict.fromkeys(fault.kind for fault in verdict.faults):
                is_extreme = kind == "mismatch" and test in at_extremes
                severity = Severity.EXTREME if is_extreme else Severity.GROSS if kind in _OF_VALUES else Severity.MEMORY
                tally.add(_Failure(kind, severity, case, verdict, cases))
                outcome = "extreme" if is_extreme and outcome != "failed" else "failed"
            tally.counts[outcome] += 1

    def _try_ordinary_data(self, tally: _Tally, subject: Subject, settings: Settings) -> None:
        """A bug of one size may have met an extreme value by chance, in the only test of that size."""
        landmarks = subject.data.landmarks(subject.spec, settings.seed)
        start = landmarks.moderate_start if landmarks else 0
        case = tally.shown.case._replace(input_values=(), planted=())
        for shift in _ORDINARY_SHIFTS if landmarks and case.elements <= LARGE else (0,):
            moved = case._replace(data_start=start + shift)
            self._count(judge(subject, [moved], replace(settings, words_mismatches=False)), subject, tally)

    def _under(self, limits: Sequence[str], result: Result, kind: str) -> Result:
        """Returns a failing test as narrower limits judge it. One that fails only by luck keeps its faults."""
        subject, settings = self.subject(limits)
        result = replace(result, subject=subject, settings=settings)
        again = Probe(result, kind).alone(result.case) if kind == "mismatch" else None
        return replace(again, verdict=self._own(again.verdict)._replace(expects_only_nan=None)) if again else result

    def _own(self, verdict: Verdict) -> Verdict:
        """Returns it with the kernel's faults alone. Its twin's are for the twin's own row."""
        own = tuple(fault for fault in verdict.faults if fault.kind not in _OF_HELPERS)
        if self.is_own_reference and not own:
            own = tuple(map(_as_its_own, verdict.faults))
        return verdict._replace(faults=own)

    def _shrunk(self, failure: _Failure, subject: Subject, settings: Settings) -> Result:
        """Returns the simplest test that fails as badly, with its faults in words."""
        result = Result(subject, failure.case, settings, failure.verdict)
        probe = Probe(result, failure.kind)
        if failure.kind != "timeout" and (alone := probe.alone(failure.case)):
            if failure.kind == "mismatch" and (survey := survey_in(alone)):
                probe.least_rank = (survey.grade, 0)
            result = shrink(alone, probe)
        elif failure.kind == "mismatch":  # It takes the calls before it, or luck.
            again = self._own(judge(subject, failure.group, settings).verdicts[failure.group.index(failure.case)])
            if any(fault.kind == "mismatch" for fault in again.faults):
                result = replace(result, verdict=again)
        # One test of the many says nothing of whether all expected NaN.
        return replace(result, verdict=self._own(result.verdict)._replace(expects_only_nan=None))

    def _passed(self, tally: _Tally, subject: Subject, settings: Settings) -> Result:
        counts = tally.counts
        if not tally.passed or counts["unjudged"] > counts["passed"]:
            raise NotUnderstoodError(
                f"its twin fails in {counts['unjudged']} of {counts.total()} tests, so there is nothing to compare with"
            )
        return Result(subject, tally.passed[0], settings, tally.passed[1])

    def subject(self, limits: Sequence[str] = ()) -> tuple[Subject, Settings]:
        def on_entries(loaded: Loaded) -> Loaded:
            helpers = tuple(each._replace(kernel=self.reference or each.kernel) for each in loaded.helpers)
            return loaded._replace(kernel=self.kernel or loaded.kernel, helpers=helpers)

        selection = selection_from(self.read((*self.words, *limits)), on_entries)
        return selection.subjects[0], selection.settings


def _judged_briefly(subject: Subject, group: Sequence[Case], settings: Settings) -> Judgement:
    return judge(subject, group, replace(settings, words_mismatches=False), inputs_of(subject, group, settings.seed))


def _as_its_own(fault: Fault) -> Fault:
    """Returns the fault of a reference call that is the kernel itself."""
    heading, _, message = fault.message.partition("\n")
    return replace(fault, kind=heading.partition(" ")[0], message=message)


def _remarks(differences: Differences, tally: _Tally) -> str:
    unjudged = tally.counts["unjudged"]
    remarks = [str(differences), f"{unjudged} tests were not judged, since its twin fails in them" if unjudged else ""]
    return "; ".join(filter(None, remarks))


def _reason(result: Result, kind: str, severity: Severity, own_mismatch: str) -> str:
    faults = (each for each in result.faults if each.kind == kind)
    fault = max(faults, key=lambda each: each.survey.rank if each.survey else (0, 0))
    line = fault.survey.line if fault.survey else fault.message.partition("\n")[0]
    what = "differs at extreme inputs" if severity == Severity.EXTREME else kind
    if own_mismatch and kind == "mismatch":
        what = own_mismatch
    return f"{what} at --size {result.case.size}: {line}"
