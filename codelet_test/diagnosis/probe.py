"""Runs further tests of a failing vertex, to see which of them show the same kind of fault."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from codelet_test.diagnosis.pattern import Placement
from codelet_test.engine.running import results_of, run_group
from codelet_test.inputs.data import data_starts
from codelet_test.inputs.stream import stream_of
from codelet_test.ipu.addresses import fits
from codelet_test.model.case import Case, sized
from codelet_test.model.fault import Fault
from codelet_test.model.result import Result
from codelet_test.model.settings import Settings
from codelet_test.numerics.formats import Array
from codelet_test.plan.batches import batches
from codelet_test.plan.sizes import Size
from codelet_test.plan.sweep import SMALL_SIZES, legal_length

# Assembly is interpreted, so its long tests may have only this many elements in all.
_MOST_INTERPRETED = 2**19
# Above this many elements each further test takes a time that shows, so few are run.
LARGE = 2**17
_MOST_TRIED_ALONE = 4


class Probe:
    def __init__(self, failure: Result, kind: str, failed: set[Placement]) -> None:
        # Every test that has shown the fault so far.
        self.failed = failed
        # Where in the stream the value lies that sets the fault off, if it is no mismatch and one value does.
        self.trigger: int | None = None
        # If set, only a mismatch that is at least this bad counts.
        self.least_rank: tuple[int, float] | None = None
        self._interpreted = 0
        self.kind, self.vertex = kind, failure.case.vertex
        self.settings = replace(failure.settings, keep_buffers=False, measures_time=False, profiles=False, traces=False)

    def run(self, cases: Iterable[Case]) -> list[Result]:
        """Leaves out the tests that don't fit or can't be afforded, and those skipped after too many timeouts."""
        results = self.results(filter(self._affords, cases), self.settings)
        return [result for result in results if result.status != "unchecked" or not self.settings.check_values]

    def results(self, cases: Iterable[Case], settings: Settings) -> Iterator[Result]:
        """Runs no more batches than are asked for."""
        settings = replace(settings, batch_size=Settings().batch_size)
        for batch in batches((case for case in cases if fits(case, settings)), settings):
            for result in results_of(batch, settings):
                if self.fault_in(result):
                    self.failed.add(Placement.of(result.case))
                yield result

    def _affords(self, case: Case) -> bool:
        if not self.vertex.placer or case.elements <= 2 * SMALL_SIZES:
            return True
        self._interpreted += case.elements
        return self._interpreted <= _MOST_INTERPRETED

    def first_failure(self, cases: Iterable[Case]) -> Result | None:
        """The first that also fails alone, and so owes nothing to the calls before it."""
        results = self.run(cases)
        failures = list(filter(self.fault_in, results))[:_MOST_TRIED_ALONE]
        # Only a native kernel keeps anything from one test to the next.
        if failures and (failures[0] is results[0] or not self.vertex.is_native):
            return failures[0]
        return next(filter(None, (self.alone(each.case) for each in failures)), None)

    def alone(self, case: Case) -> Result | None:
        """The test's result if it fails as its command runs it: as a job of its own, which gets a new process."""
        return next(filter(self.fault_in, self.results([case], self.settings)), None)

    def fails_on(self, case: Case, inputs: Sequence[Array]) -> bool:
        """With data that is not of the stream, and that no command can therefore repeat."""
        result = Result(case, self.settings, 0, 0, 0, "")
        run_group([result], inputs)
        return bool(self.fault_in(result))

    def fault_in(self, result: Result) -> Fault | None:
        faults = (fault for fault in result.faults if fault.kind == self.kind)
        if self.least_rank:
            return next((each for each in faults if each.survey and each.survey.rank >= self.least_rank), None)
        return next(faults, None)

    def lengths(self, first: int, count: int) -> range:
        """That many sizes that the kernel's contract allows."""
        first, step = legal_length(self.vertex, first), self.vertex.contract.size_multiple
        return range(first, first + max(count // step, 9) * step, step)

    def resized(self, case: Case, size: int | Size, size2: Size | None = None) -> Case:
        """Placed and called as `case` is, with the data that such a test has by default."""
        fresh = sized(self.vertex, Size((size,)) if isinstance(size, int) else size, size2)
        shape = {name: getattr(fresh, name) for name in ("size", "rows", "broadcast_rows", "columns", "slices")}
        return case._replace(data_start=None, **shape)

    def start_of(self, case: Case) -> int:
        return data_starts([case], self.settings.seed)[0]

    def focus_of(self, result: Result) -> int:
        """Where in the stream the first wrong value lies; for other faults, the trigger or else the last value."""
        if self.trigger is not None:
            return self.trigger
        fault = self.fault_in(result)
        if self.least_rank and fault and fault.survey:
            return self.start_of(result.case) + fault.survey.element
        element = result.case.elements - self.vertex.block if not fault or fault.element is None else fault.element
        return self.start_of(result.case) + element

    def starting_at(self, case: Case, position: int) -> Case:
        return case._replace(data_start=position % stream_of(self.vertex, self.settings.seed).period)

    def ending_at(self, case: Case, position: int) -> Case:
        """Where the kernel has blocks, `position` is that of the last one's start."""
        return self.starting_at(case, position + self.vertex.block - case.elements)
