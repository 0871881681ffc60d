"""Takes batches through their devices and the checks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from codelet_test.engine.aliased import with_alias_line
from codelet_test.engine.cycles import compared
from codelet_test.engine.history import with_first_calls
from codelet_test.engine.judge import Trial
from codelet_test.engine.rounds import worst_rounds
from codelet_test.engine.timing import timings
from codelet_test.errors import blaming
from codelet_test.inputs.data import draw_inputs
from codelet_test.ipu.estimate import estimate
from codelet_test.model.case import Case
from codelet_test.model.fault import Fault
from codelet_test.model.kernel import Observation
from codelet_test.model.result import Result
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Vertex
from codelet_test.numerics.formats import Array
from codelet_test.plan.batches import Batch
from codelet_test.plan.selection import Selection

# A group's operands, references and poison are all in memory at once.
_GROUP_BYTES = 2**21


def prepare(selection: Selection) -> list[str]:
    """Compiles what needs it, so that an error comes before any test. Returns notes on what is not checked."""
    return list(dict.fromkeys(note for vertex in selection.vertices for note in prepare_vertex(vertex)))


def prepare_vertex(vertex: Vertex) -> list[str]:
    notes = [*vertex.kernel.prepare(), *vertex.notes]
    for side in vertex.side_calls:
        with blaming(side.flag):
            notes += side.vertex.kernel.prepare()
    return notes


def results_of(batch: Batch, settings: Settings) -> Iterator[Result]:
    results = [
        Result(case, settings, batch.index, index % settings.tiles, memory, "")
        for index, (case, memory) in enumerate(zip(batch.cases, batch.memory, strict=True))
    ]
    for part in groups(batch.cases, batch.memory):
        run_tests(results[part])
        yield from results[part]


def run_tests(results: Sequence[Result]) -> None:
    """Runs a group on its own data. A reduction's test becomes that of its worst round."""
    settings = results[0].settings
    cases = worst_rounds([result.case for result in results], settings)
    for result, case in zip(results, cases, strict=True):
        result.case = case
    run_group(results, draw_inputs(cases, settings.seed))


def groups(cases: Sequence[Case], memory: Sequence[int]) -> Iterator[slice]:
    """Runs of tests of one vertex."""
    start = size = 0
    for index, (case, needed) in enumerate(zip(cases, memory, strict=True)):
        if index > start and (case.vertex is not cases[start].vertex or size + needed > _GROUP_BYTES):
            yield slice(start, index)
            start, size = index, 0
        size += needed
    yield slice(start, len(cases))


def run_group(results: Sequence[Result], inputs: Sequence[Array]) -> Sequence[Array]:
    """Runs tests of one vertex on these inputs, and fills in their results. Returns the outputs."""
    cases, settings = [result.case for result in results], results[0].settings
    seen, faults, given, expects_only_nan = _judged(cases, inputs, settings)
    if seen.changes:
        _, first_faults, _, _ = _judged(cases, inputs, replace(settings, judges_later_calls=False))
        faults = with_first_calls(faults, seen.changes, first_faults)
    buffers = _buffers(cases, [*given, *seen.outputs]) if settings.keep_buffers and seen.outputs else None
    for test, result in enumerate(results):
        result.status = "passed" if settings.check_values and test not in seen.unfinished else "unchecked"
        result.expects_only_nan = expects_only_nan
        if test in faults:
            result.faults = tuple(with_alias_line(result.case.vertex, fault) for fault in faults[test])
        if test in seen.excuses:
            result.note = f"{result.name} was not checked: {seen.excuses[test]}"
        if test in seen.cycles and settings.device.cycles:
            _add_cycles(result, seen.cycles[test], seen.worker_cycles[test])
            result.launch_cycles = seen.launch_cycles if settings.device.cycles == "counted" else None
        if test in seen.profiles:
            result.profile, result.trace = seen.profiles[test], seen.traces[test]
        if buffers:
            result.buffers = next(buffers)
        if result.faults:
            result.status = "failed"
    is_timed = settings.measures_time and not cases[0].stretched_to
    if is_timed and (passed := [result for result in results if result.status == "passed"]):
        for test, timing in timings([result.case for result in passed], settings).items():
            passed[test].timing = timing
    return seen.outputs


def _judged(
    cases: Sequence[Case], inputs: Sequence[Array], settings: Settings
) -> tuple[Observation, dict[int, list[Fault]], Sequence[Array], bool | None]:
    """What was seen, each failing test's faults, the inputs as the kernel got them, and if only NaN is expected."""
    if cases[0].stretched_to:
        from codelet_test.engine.stretched import StretchedTrial  # Most runs are spared its imports.

        stretched = StretchedTrial(cases[0], inputs, settings)
        return stretched.observation, stretched.faults(), inputs, None
    if cases[0].vertex.contents:
        from codelet_test.engine.structured import StructuredTrial  # Most runs are spared its imports.

        structured = StructuredTrial(cases, inputs, settings)
        return structured.observation, structured.faults(), structured.inputs, structured.expects_only_nan()
    trial = Trial(cases, inputs, settings)
    return trial.observation, trial.faults(), inputs, trial.expects_only_nan()


def _add_cycles(result: Result, counted: int, worker_cycles: Sequence[float]) -> None:
    settings, estimated = result.settings, estimate(result.case)
    result.cycles = counted if settings.device.cycles == "counted" else estimated
    result.estimated_cycles, result.worker_cycles = estimated, worker_cycles
    result.comparison = compared(result.case, settings, counted, estimated)
    if result.comparison and result.comparison.fails:
        result.faults += (result.comparison.fault(),)


def _buffers(cases: Sequence[Case], arrays: list[Array]) -> Iterator[tuple[Array, ...]]:
    """Each test's part of the group's inputs and outputs."""
    vertex = cases[0].vertex
    for case in cases:
        lengths = [sum(case.rows_of(operand)) for operand in (*vertex.inputs, *vertex.outputs)]
        yield tuple(values[:length] for values, length in zip(arrays, lengths, strict=True))
        arrays = [values[length:] for values, length in zip(arrays, lengths, strict=True)]
