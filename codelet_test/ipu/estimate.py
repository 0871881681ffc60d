"""A test's tile cycles by formula, from its sizes alone."""

from codelet_test.ipu.costs import BYTE_LOOP, Costs
from codelet_test.ipu.dims import b_lengths_of, slices_of
from codelet_test.ipu.forms import CatalogueEntry
from codelet_test.model.case import Case
from codelet_test.model.limits import WORD_BYTES, WORKERS, ceil_div
from codelet_test.model.spec import Spec


class Estimator:
    """A subject's `estimate`, for one entry of a catalogue."""

    def __init__(self, entry: CatalogueEntry) -> None:
        self._entry, self._form, self._costs = entry, entry.form, Costs(entry)

    def __call__(self, spec: Spec, case: Case) -> int:
        launch, entering = self._costs.overhead
        if self._form.broadcast == "outer":
            busiest = self._outer(case)
        elif self._form.broadcast == "inner":
            busiest = self._inner(case)
        else:
            busiest = self._plain(case)
        return launch + round(WORKERS * (entering + busiest))

    def _plain(self, case: Case) -> float:
        form, workers = self._form, self._form.workers
        lanes, per_pass, per_row = self._costs.loop
        if form.family == "reduce":
            return sum(per_row + per_pass * ceil_div(length, lanes) for length in case.folds)
        is_our_figure = (lanes, per_pass) == BYTE_LOOP[:2]
        goes_by_words = self._entry.output_type.size == 1 and (form.family == "unary" or is_our_figure)
        cycles = 0.0
        for length in filter(None, case.rows):
            share = ceil_div(length, workers)
            if goes_by_words:
                # No split can give two workers bytes of one word, however much more even it would be.
                words, rest = divmod(length, WORD_BYTES)
                share = max(WORD_BYTES * ceil_div(words, workers), WORD_BYTES * (words // workers) + rest)
            cycles += per_row + per_pass * ceil_div(share, lanes)
        return cycles

    def _inner(self, case: Case) -> float:
        cycles, slices = 0.0, slices_of(case)
        for loop, length, b_length in zip(self._costs.loops(case), case.rows, b_lengths_of(case), strict=True):
            if length:
                share = ceil_div(length // b_length, self._form.workers) * (b_length // slices)
                cycles += slices * (loop.per_row + loop.per_pass * ceil_div(share, loop.lanes))
        return cycles

    def _outer(self, case: Case) -> float:
        lanes, per_pass, per_row = self._costs.loop
        rows, columns = case.size.numbers
        if not columns:
            return 0
        if self._form.splits_rows:
            rows = ceil_div(rows, WORKERS)
        else:
            columns = ceil_div(columns, WORKERS)
        # PopLibs' rounding, which for its own costs is up to one cycle a row above whole passes.
        cycles = min(per_pass * (columns + lanes - 1) // lanes, per_pass * ceil_div(columns, lanes) + 1)
        return rows * (per_row + cycles)
