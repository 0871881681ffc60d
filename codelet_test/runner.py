"""Takes batches through their devices and the checks."""

from collections.abc import Iterator, Sequence

from codelet_test.check.cycles import CycleComparison
from codelet_test.check.result import Result
from codelet_test.check.trial import run_trial
from codelet_test.numerics.formats import Array
from codelet_test.plan.batches import Batch, batches
from codelet_test.plan.case import Case
from codelet_test.plan.data import draw_inputs
from codelet_test.plan.estimate import estimate
from codelet_test.plan.selection import Selection
from codelet_test.plan.settings import Settings

# A group's operands, references and poison are all in memory at once.
_GROUP_BYTES = 2**21


def run_selection(selection: Selection) -> Iterator[list[Result]]:
    """The results of each batch in turn."""
    for batch in batches(selection, selection.settings):
        yield run_batch(batch, selection.settings)


def run_batch(batch: Batch, settings: Settings) -> list[Result]:
    results: list[Result] = []
    for cases in _groups(batch):
        inputs = draw_inputs(cases, settings.seed)
        trial = run_trial(cases, inputs, settings)
        seen = trial.observation
        buffers = _buffers(cases, [*inputs, *seen.outputs]) if settings.keep_buffers else None
        for test, case in enumerate(cases):
            index = len(results)
            is_checked = settings.check_values and test not in seen.unfinished
            result = Result(
                case, settings, batch.index, index % settings.tiles, batch.memory[index],
                "passed" if is_checked else "unchecked", tuple(trial.faults.get(test, ())),
            )  # fmt: skip
            if test in seen.cycles and settings.device.cycles:
                _add_cycles(result, seen.cycles[test], seen.worker_cycles[test])
            if buffers:
                result.buffers = next(buffers)
            if result.faults:
                result.status = "failed"
            results.append(result)
    return results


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


def _add_cycles(result: Result, counted: int, worker_cycles: list[float]) -> None:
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
