"""Counts results and groups failures: for one command, and for all the files of a batch."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from codelet_test.diagnosis.findings import Diagnosis, Placement, survey_in
from codelet_test.model.case import Case
from codelet_test.model.code import Coverage, FileCoverage, merged
from codelet_test.model.fault import exception_in
from codelet_test.model.result import Result
from codelet_test.model.subject import Subject
from codelet_test.model.targets import on_target
from codelet_test.plan.shard import WHOLE, Shard
from codelet_test.report.baseline import Baseline

if TYPE_CHECKING:
    from codelet_test.model.scanned import KernelRow
    from codelet_test.report.known_failures import KnownFailures, Standing, Tally

STATUSES = ("passed", "failed", "unchecked")
ALL_PASSED = "All passed"
_MOST_SPARES = 6


@dataclass
class FailureGroup:
    """The tests of one subject that have one kind of fault."""

    kind: str
    # The smallest of the run's own tests.
    first: Result
    count: int = 0
    placements: set[Placement] = field(default_factory=set)
    diagnosis: Diagnosis | None = None
    # Other tests, spread over the run, in case the first passes when it is run alone.
    spares: list[Result] = field(default_factory=list)
    # For a mismatch: the run's wrong values by class, and its test with the worst of them.
    classes: Counter[str] = field(default_factory=Counter)
    worst_of_run: Result | None = None
    # The inputs in whose place --strict put `out`, with just the same failures.
    also_in_place: list[str] = field(default_factory=list)
    # For a crash in Python: the smallest test with each exception.
    by_exception: dict[tuple[str, ...], Result] = field(default_factory=dict)

    def add(self, result: Result) -> None:
        self.count += 1
        for exception in filter(None, map(exception_in, result.faults)) if self.kind == "crash" else ():
            self.by_exception[exception] = min(self.by_exception.get(exception, result), result, key=_size_key)
        self.placements.add(Placement.of(result))
        if _size_key(result) < _size_key(self.first):
            self.first = result
        if self.count.bit_count() == 1:
            self.spares = [*self.spares[1 - _MOST_SPARES :], result]
        if self.kind == "mismatch" and (survey := survey_in(result)):
            for fault in result.faults:
                self.classes.update(fault.survey.counts if fault.survey else ())
            before = self.worst_of_run and survey_in(self.worst_of_run)
            if not before or survey.rank > before.rank:
                self.worst_of_run = result

    @property
    def candidates(self) -> list[Result]:
        """Returns the tests that a report could show, the smallest first."""
        return [self.first, *sorted((each for each in self.spares if each is not self.first), key=_size_key)]

    @property
    def worst(self) -> Result | None:
        return (self.diagnosis and self.diagnosis.worst) or self.worst_of_run

    @property
    def smallest(self) -> Result:
        return self.diagnosis.smallest if self.diagnosis else self.first


class LeftOut(NamedTuple):
    """Why a file of a batch, or a target of a scan, was not run to its end."""

    status: Literal["skipped", "unusable"]
    reason: str


@dataclass(eq=False)
class RunSummary:
    """What one command came to, or one options file of a batch."""

    planned: int
    # What was not checked, and why.
    notes: list[str] = field(default_factory=list)
    shrinks: bool = True
    # test, tensor or accuracy; and in a batch, the options file.
    command: str = "test"
    file: str = ""
    target: str = ""
    left_out: LeftOut | None = None
    known_failures: "KnownFailures | None" = None
    # It is kept if known failures are read or saved.
    tally: "Tally | None" = None
    # The tests whose faults are all known. They count as unchecked.
    known: int = 0
    seed: int = 1
    shard: Shard = WHOLE
    baseline: Baseline | None = None
    seconds: float = 0
    is_interrupted: bool = False
    ignores_data: bool = False
    # For each subject that has had a value to check: whether all were expected to be NaN.
    expects_only_nan: dict[Subject, bool] = field(default_factory=dict)
    statuses: Counter[str] = field(default_factory=Counter)
    groups: dict[tuple[Subject, str], FailureGroup] = field(default_factory=dict)
    # For a scan, a row for each function, worst first. One test stands for each of those that were run.
    kernels: list["KernelRow"] = field(default_factory=list)
    is_dry: bool = False
    # With --coverage, once all tests have run.
    coverage: list[FileCoverage] | None = None

    @property
    def title(self) -> str:
        """Returns what tells it from the other runs of its session."""
        return on_target(self.file, self.target)

    @property
    def total(self) -> int:
        return self.statuses.total()

    @property
    def failed(self) -> int:
        return self.statuses["failed"]

    def add(self, results: Sequence[Result]) -> None:
        self.statuses.update([result.verdict.status for result in results])
        for result in results:
            subject, verdict = result.subject, result.verdict
            if result.known_faults and result.is_known_failure:
                self.known += 1
            if verdict.note:
                self.notes.append(verdict.note)
            if verdict.expects_only_nan is not None and self.expects_only_nan.get(subject, True):
                self.expects_only_nan[subject] = verdict.expects_only_nan
            for kind in dict.fromkeys(fault.kind for fault in verdict.faults) if verdict.faults else ():
                self.groups.setdefault((subject, kind), FailureGroup(kind, result)).add(result)

    def add_coverage(self, kernels: Sequence[Coverage]) -> None:
        self.coverage = merged(file for each in kernels for file in each.files)
        self.notes += dict.fromkeys(note for each in kernels for note in each.notes)

    def merge_repeats_in_place(self) -> None:
        """Counts a bug once, if it shows alike where --strict repeats the tests in place."""
        groups = list(self.groups.values())
        apart = {_likeness(group): group for group in groups if not group.first.subject.spec.signature.aliased}
        for group in groups:
            subject = group.first.subject
            out = subject.spec.signature.aliased
            if out and subject.fault_note and (original := apart.get(_likeness(group))):
                original.count += group.count
                original.also_in_place.append(out.alias_name)
                del self.groups[subject, group.kind]

    def failures(self) -> list[list[FailureGroup]]:
        """Returns the groups, with those that one and the same test shows put together."""
        together: dict[tuple[Subject, Case], list[FailureGroup]] = {}
        for group in self.groups.values():
            together.setdefault((group.smallest.subject, group.smallest.case), []).append(group)
        return list(together.values())

    def summary(self) -> dict[str, int]:
        return {"total": self.total, **{status: self.statuses[status] for status in STATUSES}}


@dataclass
class SessionSummary:
    """What all the runs came to: that of one command, or those of all the files of a batch."""

    runs: Sequence[RunSummary]
    is_interrupted: bool = False

    @property
    def is_batch(self) -> bool:
        return any(run.file for run in self.runs)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for run in self.runs for note in run.notes))

    @property
    def kernels(self) -> list["KernelRow"]:
        """Returns the rows of all scans, worst first."""
        if not (rows := [row for run in self.runs for row in run.kernels]):
            return []
        from codelet_test.model.scanned import worst_first  # Most runs are spared its imports.

        return worst_first(rows)

    @property
    def error(self) -> str:
        """Returns why a scan was of no use, if it could test no kernel at all. One shard may well have none."""
        rows = self.kernels
        if not rows or any(run.total or run.is_dry or run.shard.shards > 1 for run in self.runs):
            return ""
        return f"no kernel could be tested; the first is {rows[0].title}: {rows[0].reason}"

    @property
    def coverage(self) -> list[FileCoverage]:
        """Returns it for all runs together, since several may test one source."""
        return merged(file for run in self.runs for file in run.coverage or ())

    @property
    def baselines(self) -> list[Baseline]:
        return list(dict.fromkeys(run.baseline for run in self.runs if run.baseline))

    @property
    def known_failures(self) -> list["KnownFailures"]:
        return list(dict.fromkeys(run.known_failures for run in self.runs if run.known_failures))

    @cached_property
    def standings(self) -> dict["KnownFailures", list["Standing"]]:
        """Returns for each file what became of its entries. After an interruption, none is stale."""
        standings = {}
        for known in self.known_failures:
            own = known.standings(run.tally for run in self.runs if run.tally and run.known_failures is known)
            standings[known] = [each for each in own if each.failed_tests or not self.is_interrupted]
        return standings

    @property
    def stale(self) -> int:
        return sum(standing.is_stale for standings in self.standings.values() for standing in standings)

    def left_out(self, status: str) -> list[RunSummary]:
        return [run for run in self.runs if run.left_out and run.left_out.status == status]

    @property
    def fails(self) -> bool:
        return bool(self.summary()["failed"] or self.stale or self.left_out("unusable"))

    @property
    def asides(self) -> list[str]:
        """Returns the counts that the verdict has besides that of failed tests."""
        counts = {
            "known": sum(run.known for run in self.runs),
            "stale in the known failures": self.stale,
            "skipped": len(self.left_out("skipped")),
            "unusable": len(self.left_out("unusable")),
        }
        return [f"{count} {what}" for what, count in counts.items() if count]

    @property
    def verdict(self) -> str:
        """It is "All passed" only if there were tests, and none was cut off or given up."""
        summary = self.summary()
        has_given_up = any(run.statuses["unchecked"] and not run.ignores_data for run in self.runs)
        has_given_up |= any(row.status != "passed" for run in self.runs for row in run.kernels)
        if summary["failed"] or not summary["total"] or self.is_interrupted or has_given_up or self.asides:
            return ", ".join([f"{summary['failed']} failed", *self.asides])
        return ALL_PASSED

    def summary(self) -> dict[str, int]:
        counts = {status: sum(run.statuses[status] for run in self.runs) for status in STATUSES}
        return {"total": sum(counts.values()), **counts}


class FileReport(Protocol):
    """Gets each run's results in turn, and holds no more than a small part of them in memory."""

    def add(self, run: RunSummary, results: Sequence[Result]) -> None: ...

    def finish(self, session: SessionSummary) -> None:
        """Writes the file. By now the failures are shrunk."""


def closing_notes(run: RunSummary, everyone: Sequence[RunSummary]) -> Iterator[str]:
    """Yields the notes that only a finished run can have. `everyone` is its batch, which may share a baseline."""
    if run.is_interrupted:
        return
    # One tiny test of a built-in vertex may well be of a NaN, which says nothing about a run of many.
    is_whole_run = all(run.expects_only_nan.values())
    labels = [
        subject.spec.label
        for subject, is_so in run.expects_only_nan.items()
        if is_so and (is_whole_run or {"--codelet", "--call"} & set(subject.naming.flags))
    ]
    if labels:
        whose = labels[0] if len(labels) == 1 else f"{labels[0]} and {len(labels) - 1} more"
        yield (
            f"every expected value is NaN for {whose}, so no arithmetic was checked; "
            "choose inputs that have a result, as with --domain"
        )
    baseline = run.baseline
    is_last = baseline and run is [each for each in everyone if each.baseline is baseline][-1]
    if baseline and is_last and baseline.matches_nothing:
        yield (
            f"the baseline {baseline.path} matches no test of this run, so no cycles were compared; "
            "record these tests with --save-baseline"
        )
    if run is everyone[-1] and run.shard.shards > 1 and not any(each.planned for each in everyone):
        yield f"shard {run.shard} has no test, so nothing was checked"


def _likeness(group: FailureGroup) -> tuple[object, ...]:
    """Returns what two groups share if they are one bug, with `out` apart and in place."""
    subject = group.first.subject
    label, test = subject.spec.label.partition(" out=")[0], subject.describe(group.first.case)
    return label, subject.spec.params, group.kind, group.count, test, frozenset(group.classes.items())


def _size_key(result: Result) -> tuple[int, ...]:
    case = result.case
    return case.at_full_length.elements, case.calls, len(case.offsets), case.align
