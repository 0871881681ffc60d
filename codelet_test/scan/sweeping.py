"""Runs a sample of one kernel's default sweep, allows the differences that don't fail a scan, and shrinks the rest."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from codelet_test.diagnosis.findings import survey_in
from codelet_test.diagnosis.probe import EVERY_EDGE, Probe
from codelet_test.diagnosis.shrink import shrink
from codelet_test.engine.judge import judge
from codelet_test.engine.running import groups, prepare
from codelet_test.model.case import Case
from codelet_test.model.fault import Fault, Grade
from codelet_test.model.kernel import Kernel
from codelet_test.model.result import Result
from codelet_test.model.scanned import Severity
from codelet_test.model.settings import Settings
from codelet_test.model.source import Loaded
from codelet_test.model.subject import Subject
from codelet_test.plan.sweep import sweep
from codelet_test.resolve.request import Request
from codelet_test.resolve.subjects import selection_from
from codelet_test.scan.differences import Differences
from codelet_test.scan.watching import NotUnderstoodError

# Of the tests at a size that has had one, every so-manieth is taken. It is prime, to fall in with no cycle.
_EVERY = 7
# Past the first, a size gets one test; past the second, only a few sizes do.
_SMALL, _LARGE, _LARGEST = 300, 2**13 + 1, 2**17
_MOST_AT_ONCE = 400
# Once so many tests have failed, the rest would only cost time.
_ENOUGH_FAILURES = 150
_TIMED_ELEMENTS = 4096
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


@dataclass
class Trial:
    """The command that `words` make, run on entries of programs that are built already."""

    read: Callable[[Sequence[str]], Request]
    words: tuple[str, ...]
    kernel: Kernel
    reference: Kernel | None = None
    is_own_reference: bool = False
    is_timed: bool = False

    def run(self) -> Outcome:
        subject, settings = self._subject(())
        notes = tuple(prepare([subject], settings))
        cases, differences, limits = list(_sample(subject, settings)), Differences(), tuple[str, ...]()
        # By kind, the test to show.
        worst: dict[str, Result] = {}
        passed, counts = None, Counter[str]()
        for group in _groups(subject, cases):
            judgement = judge(subject, group, settings)
            # Against itself, any difference is a result that does not repeat.
            if not self.is_own_reference:
                differences = differences.with_those_of(judgement.trial.found.mismatches, subject.spec)
            if (wider := tuple(differences.words(subject.spec))) != limits:
                limits = wider
                subject, settings = self._subject(limits)
                judgement = judge(subject, group, settings)
            for case, verdict in zip(group, judgement.verdicts, strict=True):
                own = tuple(fault for fault in verdict.faults if fault.kind not in _OF_HELPERS)
                if self.is_own_reference and not own:
                    own = tuple(map(_as_its_own, verdict.faults))
                result = Result(subject, verdict.retry or case, settings, verdict._replace(faults=own))
                counts["failed" if own else "passed" if verdict.status == "passed" else "unjudged"] += 1
                passed = result if verdict.status == "passed" and (not passed or case.elements <= _SMALL) else passed
                for kind in {fault.kind for fault in own}:
                    worst[kind] = max(worst.get(kind, result), result, key=lambda each: _rank(each, kind))
            if (
                counts["failed"] >= _ENOUGH_FAILURES
                or "timeout" in worst
                or (differences.cancellation and self.reference and subject.spec.is_elementwise)
            ):
                break
        words = (*self.words, *limits)
        if worst:
            kind = max(
                worst, key=lambda kind: (_severity(worst[kind], kind), kind != "unwritten", _rank(worst[kind], kind))
            )
            result = _shrunk(replace(worst[kind], subject=subject, settings=settings), kind)
            severity = _severity(worst[kind], kind)
            return Outcome(
                words,
                result,
                severity,
                _reason(result, kind, severity),
                tuple(sorted(worst)),
                differences,
                counts.total(),
                notes,
            )
        if not passed or counts["unjudged"] > counts["passed"]:
            raise NotUnderstoodError(
                f"its twin fails in {counts['unjudged']} of {counts.total()} tests, so there is nothing to compare with"
            )
        reason = str(differences)
        if counts["unjudged"]:
            reason += (
                f"{'; ' if reason else ''}{counts['unjudged']} tests were not judged, since its twin fails in them"
            )
        passed = self._timed(subject, settings) or replace(passed, subject=subject)
        severity = Severity.ROUNDING if any(differences) else Severity.NONE
        return Outcome(words, passed, severity, reason, (), differences, counts.total(), notes)

    def _subject(self, limits: Sequence[str]) -> tuple[Subject, Settings]:
        def on_entries(loaded: Loaded) -> Loaded:
            helpers = tuple(each._replace(kernel=self.reference or each.kernel) for each in loaded.helpers)
            return loaded._replace(kernel=self.kernel, helpers=helpers)

        selection = selection_from(self.read((*self.words, *limits)), on_entries)
        return selection.subjects[0], selection.settings

    def _timed(self, subject: Subject, settings: Settings) -> Result | None:
        if not self.is_timed or settings.is_emulated:
            return None
        case, settings = (
            subject.case_for_size(_TIMED_ELEMENTS)._replace(data_start=0),
            replace(settings, measures_time=True),
        )
        verdict = judge(subject, [case], settings).verdicts[0]
        return Result(subject, case, settings, verdict) if verdict.status == "passed" else None


def _sample(subject: Subject, settings: Settings) -> Iterator[Case]:
    """Yields one test with values of every kind, which shows most differences at once; and then every size once."""
    if landmarks := subject.data.landmarks(subject.spec, settings.seed):
        length = min(max(landmarks.length, EVERY_EDGE), _LARGEST // 2, subject.spec.longest_row)
        yield subject.case_for_size(length)._replace(data_start=0)
    seen, turns = set(), Counter[bool]()
    for case in sweep(subject, settings):
        is_new, is_large = case.dims not in seen, case.work > _LARGE * (1 if len(case.size.numbers) == 1 else 8)
        seen.add(case.dims)
        turns[is_large] += 1
        is_its_turn = turns[is_large] % _EVERY == 0
        if settings.thorough or case.calls > 1:
            yield case
        elif is_large:
            yield from [case] if is_its_turn and case.elements <= _LARGEST else []
        elif is_new or case.input_values or (is_its_turn and (case.elements <= _SMALL or turns[False] % 3 == 0)):
            yield case


def _groups(subject: Subject, cases: list[Case]) -> Iterator[list[Case]]:
    """The first test goes alone, so that the others run under the limits that it shows."""
    yield cases[:1]
    for start in range(1, len(cases), _MOST_AT_ONCE):
        chunk = cases[start : start + _MOST_AT_ONCE]
        yield from (chunk[part] for part in groups([subject.kernel.footprint(subject.spec, case) for case in chunk]))


def _as_its_own(fault: Fault) -> Fault:
    """Returns the fault of a reference call that is the kernel itself."""
    heading, _, message = fault.message.partition("\n")
    return replace(fault, kind=heading.partition(" ")[0], message=message)


def _severity(result: Result, kind: str) -> Severity:
    if kind not in _OF_VALUES:
        return Severity.MEMORY
    survey = survey_in(result) if kind == "mismatch" else None
    return Severity.EXTREME if survey and survey.grade < Grade.GROSS_ON_MODERATE else Severity.GROSS


def _rank(result: Result, kind: str) -> tuple[int, int]:
    return _severity(result, kind), -result.case.elements


def _shrunk(result: Result, kind: str) -> Result:
    probe = Probe(result, kind)
    if kind == "mismatch" and (survey := survey_in(result)):
        probe.least_rank = (survey.grade, 0)
    failure = probe.alone(result.case) if kind != "timeout" else None
    smallest = shrink(failure, probe) if failure else result
    own = tuple(fault for fault in smallest.faults if fault.kind not in _OF_HELPERS)
    return replace(smallest, verdict=smallest.verdict._replace(faults=own))


def _reason(result: Result, kind: str, severity: Severity) -> str:
    faults: Iterable[Fault] = (each for each in result.faults if each.kind == kind)
    fault = max(faults, key=lambda each: each.survey.rank if each.survey else (0, 0))
    line = fault.survey.line if fault.survey else fault.message.partition("\n")[0]
    what = "differs at extreme inputs" if severity == Severity.EXTREME else kind
    return f"{what} at --size {result.case.size}: {line}"
