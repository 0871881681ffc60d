"""Counts results, and groups failures by cause."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from codelet_test.diagnosis.diagnose import Diagnosis, diagnose, rerun, survey_in
from codelet_test.diagnosis.pattern import Placement
from codelet_test.model.case import Case
from codelet_test.model.result import Result
from codelet_test.model.subject import Vertex
from codelet_test.plan.shard import WHOLE, Shard
from codelet_test.report.baseline import Baseline
from codelet_test.session.dispatch import ENDED_ITS_WORKER

_MOST_DIAGNOSED = 25
# Past those, a cause's test is only run again, and only if that is quick.
_MOST_RERUN = 250
_LONGEST_RERUN = 4096
_MOST_SPARES = 6


@dataclass
class Cause:
    """The tests of one vertex that have one kind of fault."""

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

    def add(self, result: Result) -> None:
        self.count += 1
        self.placements.add(Placement.of(result.case))
        if _bulk(result) < _bulk(self.first):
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
        """The tests that a report could show, the smallest first."""
        return [self.first, *sorted((each for each in self.spares if each is not self.first), key=_bulk)]

    @property
    def worst(self) -> Result | None:
        return (self.diagnosis and self.diagnosis.worst) or self.worst_of_run

    @property
    def smallest(self) -> Result:
        return self.diagnosis.smallest if self.diagnosis else self.first


@dataclass(eq=False)
class Tally:
    """Of one command, or of one options file of a batch."""

    planned: int
    # What was not checked, and why.
    notes: list[str] = field(default_factory=list)
    shrinks: bool = True
    # test, tensor or accuracy; and in a batch, the options file.
    command: str = "test"
    file: str = ""
    seed: int = 1
    shard: Shard = WHOLE
    baseline: Baseline | None = None
    seconds: float = 0
    is_interrupted: bool = False
    ignores_data: bool = False
    # For each vertex that has had a value to check: whether all were expected to be NaN.
    expects_only_nan: dict[Vertex, bool] = field(default_factory=dict)
    statuses: Counter[str] = field(default_factory=Counter)
    causes: dict[tuple[Vertex, str], Cause] = field(default_factory=dict)

    @property
    def total(self) -> int:
        return self.statuses.total()

    @property
    def failed(self) -> int:
        return self.statuses["failed"]

    def add(self, results: Iterable[Result]) -> None:
        for result in results:
            self.statuses[result.status] += 1
            if result.note:
                self.notes.append(result.note)
            if result.expects_only_nan is not None and self.expects_only_nan.get(result.case.vertex, True):
                self.expects_only_nan[result.case.vertex] = result.expects_only_nan
            for kind in dict.fromkeys(fault.kind for fault in result.faults) if result.faults else ():
                self.causes.setdefault((result.case.vertex, kind), Cause(kind, result)).add(result)

    def diagnose(self) -> None:
        """Shrinks the first causes. A run with more than these has a fault that is not about size."""
        self._merge_repeats_in_place()
        causes = [cause for cause in self.causes.values() if self.shrinks and self._can_be_probed(cause)]
        for cause in causes[:_MOST_DIAGNOSED]:
            cause.diagnosis = diagnose(cause.candidates, cause.kind, cause.placements, cause.worst_of_run)
        for cause in causes[_MOST_DIAGNOSED:_MOST_RERUN]:
            quick = [each for each in cause.candidates if each.case.elements <= _LONGEST_RERUN]
            if quick and cause.kind not in ("timeout", "cycles"):
                cause.diagnosis = rerun(quick, cause.kind)

    def _merge_repeats_in_place(self) -> None:
        """--strict repeats the tests in place, where a bug that has nothing to do with that shows once more."""
        apart = {_signature(cause): cause for (vertex, _), cause in self.causes.items() if not vertex.alias}
        for (vertex, kind), cause in list(self.causes.items()):
            if vertex.alias and vertex.alias.is_strict and (original := apart.get(_signature(cause))):
                original.count += cause.count
                original.also_in_place.append(vertex.alias.name)
                del self.causes[vertex, kind]

    def _can_be_probed(self, cause: Cause) -> bool:
        """A baseline knows only the run's own tests. And further tests run in this process, which must survive."""
        first, crash = cause.first, self.causes.get((cause.first.case.vertex, "crash"))
        is_of_baseline = cause.kind == "cycles" and not (first.comparison and first.comparison.fails)
        # Any assembly misses the estimate at some tiny size, which says nothing about the test that did.
        if cause.kind == "cycles" and first.case.vertex.placer:
            return False
        return not is_of_baseline and not (crash and ENDED_ITS_WORKER in crash.first.faults)

    def failures(self) -> list[list[Cause]]:
        """The causes, with those that one and the same test shows put together."""
        together: dict[Case, list[Cause]] = {}
        for cause in self.causes.values():
            together.setdefault(cause.smallest.case, []).append(cause)
        return list(together.values())

    def summary(self) -> dict[str, int]:
        return {
            "total": self.total,
            **{name: self.statuses[name] for name in ("passed", "failed", "unchecked")},
        }


def _signature(cause: Cause) -> tuple[object, ...]:
    """What two causes share if they are one bug, with `out` apart and in place."""
    case = cause.first.case
    label = case.vertex.label.partition(" out=")[0]
    return label, case.vertex.params, cause.kind, cause.count, case.description, frozenset(cause.classes.items())


def _bulk(result: Result) -> tuple[int, ...]:
    case = result.case
    return case.at_full_length.elements, case.calls, len(case.offsets), case.align
