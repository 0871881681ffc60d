"""Takes batches through their devices and the checks."""

from collections.abc import Iterator, Sequence

from codelet_test.check.cycles import CycleComparison
from codelet_test.check.result import Result
from codelet_test.check.trial import Trial
from codelet_test.numerics.formats import Array
from codelet_test.plan.batches import Batch, batches
from codelet_test.plan.case import Case
from codelet_test.plan.data import draw_inputs
from codelet_test.plan.estimate import estimate
from codelet_test.plan.selection import Selection
from codelet_test.plan.settings import Settings

# A group's operands, references and poison are all in memory at once.
_GROUP_BYTES = 2**21


def prepare(selection: Selection) -> list[str]:
    """Compiles what needs it, so that an error comes before any test. Returns notes on what is not checked."""
    return list(dict.fromkeys(note for vertex in selection.vertices for note in vertex.kernel.prepare()))


def run_selection(selection: Selection) -> Iterator[list[Result]]:
    """The results of each batch in turn. On Ctrl-C, those of the unfinished batch come before the exception."""
    for batch in batches(selection, selection.settings):
        results: list[Result] = []
        try:
            for result in results_of(batch, selection.settings):
                results.append(result)
        except KeyboardInterrupt:
            if results:
                yield results
            raise
        yield results


def results_of(batch: Batch, settings: Settings) -> Iterator[Result]:
    index = 0
    for cases in _groups(batch):
        inputs = draw_inputs(cases, settings.seed)
        trial = Trial(cases, inputs, settings)
        seen, faults = trial.observation, trial.faults()
        buffers = _buffers(cases, [*inputs, *seen.outputs]) if settings.keep_buffers else None
        for test, case in enumerate(cases):
            status = "passed" if settings.check_values and test not in seen.unfinished else "unchecked"
            result = Result(case, settings, batch.index, index % settings.tiles, batch.memory[index], status)
            if test in faults:
                result.faults = tuple(faults[test])
            if test in seen.cycles and settings.device.cycles:
                _add_cycles(result, seen.cycles[test], seen.worker_cycles[test])
            if buffers:
                result.buffers = next(buffers)
            if result.faults:
                result.status = "failed"
            index += 1
            yield result


def _groups(batch: Batch) -> Iterator[list[Case]]:
    """Runs of tests of one vertex."""
    group: list[Case] = []
    size = 0
    for case, needed in zip(batch.cases, batch.memory, strict=True):
        if group and (case.vertex is not group[0].vertex or size + needed > _GROUP_BYTES):
            yield group
            group, size = [], 0
        group.append(case)
        size += needed
    yield group


def _add_cycles(result: Result, counted: int, worker_cycles: Sequence[float]) -> None:
    settings, estimated = result.settings, estimate(result.case)
    device, other = settings.device, settings.compare_with
    result.cycles = counted if device.cycles == "counted" else estimated
    result.estimated_cycles, result.worker_cycles = estimated, worker_cycles
    if other:
        second = counted if other.cycles == "counted" else estimated
        result.comparison = CycleComparison(device.name, result.cycles, other.name, second, settings.cycle_threshold)
        if result.comparison.fails:
            result.faults += (result.comparison.fault(),)


def _buffers(cases: Sequence[Case], arrays: list[Array]) -> Iterator[tuple[Array, ...]]:
    """Each test's part of the group's inputs and outputs."""
    vertex = cases[0].vertex
    for case in cases:
        lengths = [sum(case.rows_of(operand)) for operand in (*vertex.inputs, *vertex.outputs)]
        yield tuple(values[:length] for values, length in zip(arrays, lengths, strict=True))
        arrays = [values[length:] for values, length in zip(arrays, lengths, strict=True)]
