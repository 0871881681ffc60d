"""Runs further tests of a failing vertex, to see which of them show the same kind of fault."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from codelet_test.check.fault import Fault
from codelet_test.check.result import Result
from codelet_test.diagnosis.pattern import Placement
from codelet_test.plan.batches import batches
from codelet_test.plan.case import Case, sized
from codelet_test.plan.data import data_starts
from codelet_test.plan.layout import fits
from codelet_test.plan.settings import Settings
from codelet_test.plan.sizes import Size
from codelet_test.plan.stream import stream_of
from codelet_test.plan.sweep import SMALL_SIZES, legal_length
from codelet_test.runner import results_of

# Assembly is interpreted, so its long tests may have only this many elements in all.
_MOST_INTERPRETED = 2**19


class Probe:
    def __init__(self, failure: Result, kind: str, failed: set[Placement]) -> None:
        # Every test that has shown the fault so far.
        self.failed = failed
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
        return next(filter(self.fault_in, self.run(cases)), None)

    def fault_in(self, result: Result) -> Fault | None:
        return next((fault for fault in result.faults if fault.kind == self.kind), None)

    def lengths(self, first: int, count: int) -> range:
        """That many sizes that the kernel's contract allows."""
        first, step = legal_length(self.vertex, first), self.vertex.contract.size_multiple
        return range(first, first + max(count // step, 9) * step, step)

    def resized(self, case: Case, size: int | Size, size2: Size | None = None) -> Case:
        """Placed as `case` is, with the data that such a test has by default."""
        fresh = sized(self.vertex, Size((size,)) if isinstance(size, int) else size, size2)
        return fresh._replace(align=case.align, align_only=case.align_only, operand_distance=case.operand_distance)

    def start_of(self, case: Case) -> int:
        return data_starts([case], self.settings.seed)[0]

    def focus_of(self, result: Result) -> int:
        """Where in the stream the first wrong value lies; for other faults, the last value."""
        fault = self.fault_in(result)
        element = result.case.elements - self.vertex.block if not fault or fault.element is None else fault.element
        return self.start_of(result.case) + element

    def starting_at(self, case: Case, position: int) -> Case:
        return case._replace(data_start=position % stream_of(self.vertex, self.settings.seed).period)

    def ending_at(self, case: Case, position: int) -> Case:
        """Where the kernel has blocks, `position` is that of the last one's start."""
        return self.starting_at(case, position + self.vertex.block - case.elements)
