"""Runs further tests of a failing subject, to see which of them show the same kind of fault."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from itertools import islice

from codelet_test.diagnosis.findings import Placement
from codelet_test.engine.judge import Trial, judge
from codelet_test.engine.running import results_of
from codelet_test.model.case import Arrays, Case, Layout, Size
from codelet_test.model.fault import Fault, exception_in
from codelet_test.model.limits import SMALL_SIZES
from codelet_test.model.result import Result
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec
from codelet_test.plan.batches import fits

# Above this many elements each further test takes a time that shows, so few are run.
LARGE = 2**17
# From the first position, this many elements hold every edge value or pair.
EVERY_EDGE = 12_289
# An interpreted kernel's long tests may have only this many elements in all.
_MOST_INTERPRETED = 2**19
_MOST_TRIED_ALONE = 4
_MOST_AT_ONCE = 400
_STRAY_KINDS = frozenset({"overread", "overwrite", "unwritten", "misaligned", "crash"})


class Probe:
    """It makes tests like one that has failed, and runs them.

    A position is a place in the subject's data: a test's element `i` has the position `start_of(case) + i`.
    """

    def __init__(self, failure: Result, kind: str, failed: Iterable[Placement] = ()) -> None:
        self.kind, self.subject, self._failed_case = kind, failure.subject, failure.case
        self.settings = replace(failure.settings, keep_buffers=False, measures_time=False, profiles=False, traces=False)
        self.landmarks = self.subject.data.landmarks(self.spec, self.settings.seed)
        # Every test that has shown the fault so far.
        self.failed = set(failed)
        # The position of the value that sets the fault off, if it is no mismatch and one value does.
        self.trigger: int | None = None
        # If set, only a mismatch that is at least this bad counts.
        self.least_rank: tuple[int, float] | None = None
        self._interpreted = 0
        self._exception = next(filter(None, map(exception_in, failure.faults)), ()) if kind == "crash" else ()
        # At a size that the user never asked for, these would mean that the kernel does not take that size.
        own = {fault.kind for fault in failure.faults}
        self._disqualifying = _STRAY_KINDS - own if kind == "mismatch" and not self.settings.is_sweep else frozenset()

    @property
    def spec(self) -> Spec:
        return self.subject.spec

    @property
    def block(self) -> int:
        return self.spec.signature.block

    @property
    def is_compiled(self) -> bool:
        """Returns whether its tests cost little, and may depend on chance or on the calls before them."""
        return self.subject.kernel.traits.speed == "compiled"

    @property
    def is_interpreted(self) -> bool:
        return self.subject.kernel.traits.speed == "interpreted"

    def of(self, spec: Spec) -> "Probe":
        """Returns a probe of the same kernel under another spec. What fails there does not count here."""
        other = copy(self)
        other.subject, other.failed = replace(self.subject, spec=spec), set(self.failed)
        return other

    def fits(self, case: Case) -> bool:
        return fits(self.subject, case, self.settings)

    def results(self, cases: Iterable[Case], is_worded: bool = True) -> Iterator[Result]:
        """Yields the results of the tests that fit and can tell something. It runs few more than are asked for."""
        fitting = filter(self.fits, cases)
        settings = self.settings if is_worded or self.least_rank else self._unworded
        while chunk := list(islice(fitting, _MOST_AT_ONCE)):
            for result in results_of(self.subject, chunk, settings):
                if any(fault.kind in self._disqualifying for fault in result.faults):
                    continue
                if self.fault_in(result):
                    self.failed.add(Placement.of(result))
                yield result

    def run(self, cases: Iterable[Case], is_worded: bool = True) -> list[Result]:
        """Leaves out the tests that don't fit or can't be afforded, and those skipped after too many timeouts."""
        results = self.results(filter(self._affords, dict.fromkeys(cases)), is_worded)
        return [result for result in results if result.status != "unchecked" or not self.settings.check_values]

    def screen(self, cases: Iterable[Case]) -> list[Result]:
        """Returns results that tell which tests fail, and can't be shown: wording a mismatch takes most of the time."""
        return self.run(cases, is_worded=False)

    @property
    def _unworded(self) -> Settings:
        return replace(self.settings, words_mismatches=False)

    def _affords(self, case: Case) -> bool:
        if not self.is_interpreted or case.elements <= 2 * SMALL_SIZES:
            return True
        self._interpreted += case.elements
        return self._interpreted <= _MOST_INTERPRETED

    def first_failure(self, cases: Iterable[Case]) -> Result | None:
        """Returns the first failure that also fails alone, and so owes nothing to the calls before it."""
        results = self.run(cases)
        failures = list(filter(self.fault_in, results))[:_MOST_TRIED_ALONE]
        if failures and (failures[0] is results[0] or not self.is_compiled):
            return failures[0]
        return next(filter(None, (self.alone(each.case) for each in failures)), None)

    def alone(self, case: Case) -> Result | None:
        """Returns the result if the test fails as its command runs it: as a job of its own, in a new process."""
        self.subject.kernel.forget_earlier_calls()
        return next(filter(self.fault_in, self.results([case])), None)

    def draw(self, *cases: Case) -> Arrays:
        return self.subject.data.draw(self.spec, Layout(cases), self.settings.seed)

    def trial(self, cases: list[Case], inputs: Arrays) -> Trial:
        """Returns all that is expected of these tests on these inputs, and all that is found. No mismatch is worded."""
        return judge(self.subject, cases, self._unworded, inputs).trial

    def fails_on(self, case: Case, inputs: Arrays) -> bool:
        """Returns whether the test has the fault on other inputs than its own, which no command can repeat."""
        return any(fault.kind == self.kind for fault in self.trial([case], inputs).faults.get(0, ()))

    def fault_in(self, result: Result) -> Fault | None:
        faults = (fault for fault in result.faults if fault.kind == self.kind)
        if self._exception:  # Another exception is another bug.
            return next((each for each in faults if exception_in(each) == self._exception), None)
        if self.least_rank:
            return next((each for each in faults if each.survey and each.survey.rank >= self.least_rank), None)
        return next(faults, None)

    def lengths(self, first: int, count: int) -> range:
        """Returns the lengths among so many from `first` that the kernel's contract allows, and at least a few."""
        first, step = self.spec.legal_length(first), self.spec.contract.size_multiple
        return range(first, first + max(count // step, 9) * step, step)

    def resized(self, case: Case, size: int | Size) -> Case:
        """Returns the test at another size. A length is raised to the next one that the contract allows."""
        return self.sized_as(
            case, self.subject.case_for_size(size) if isinstance(size, int) else self.subject.sizing.case(size)
        )

    def sized_as(self, case: Case, other: Case) -> Case:
        """Returns a test that is placed and called as `case` is, with the size of `other` and the data of that size."""
        return self._moved(case.sized_as(other), None)

    def start_of(self, case: Case) -> int:
        return self.subject.data.start_of(self.spec, case, self.settings.seed)

    def focus_of(self, result: Result) -> int:
        """Returns the position of the first wrong value; for other faults, of the trigger or else the last value."""
        if self.trigger is not None:
            return self.trigger
        fault = self.fault_in(result)
        if self.least_rank and fault and fault.survey:
            return self.start_of(result.case) + fault.survey.element
        element = result.case.elements - self.block if not fault or fault.element is None else fault.element
        return self.start_of(result.case) + element

    def starting_at(self, case: Case, position: int) -> Case:
        return self._moved(case, position)

    def ending_at(self, case: Case, position: int) -> Case:
        """Where the kernel has blocks, `position` is that of the last one's start."""
        return self._moved(case, position, at_end=True)

    def pinned(self, case: Case) -> Case:
        """Returns the same test, whose data stays as it is if its alignment is changed."""
        return self.starting_at(case, self.start_of(case))

    def _moved(self, case: Case, position: int | None, at_end: bool = False) -> Case:
        data, failed = self.subject.data, self._failed_case
        is_short_mismatch = self.kind == "mismatch" and case.elements <= SMALL_SIZES
        if (
            is_short_mismatch
            and not (self.landmarks or self.spec.signature.is_shaped)
            and not data.kind_of(self.spec, failed)
        ):
            # Ordinary data gave the wrong value, and no one place in it. So a short test gets all its retries.
            return case._replace(data_start=None)
        return data.moved(self.spec, case, self.settings.seed, failed, position, at_end)
