"""Draws a program's inputs, runs its vertices with every check, and gathers what they give."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from codelet_test.engine.judge import judge
from codelet_test.engine.running import groups
from codelet_test.errors import UsageError, shortened
from codelet_test.expr.operation import Expression
from codelet_test.expr.tree import Constant
from codelet_test.inputs.stream import stream_of
from codelet_test.inputs.stream_source import data_starts
from codelet_test.model.case import Layout, Size
from codelet_test.model.limits import WORKERS
from codelet_test.model.result import Result, Verdict
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array
from codelet_test.reference.steps import UnroundedValue, may_be_undefined
from codelet_test.tensor.lowering import stored
from codelet_test.tensor.program import Launch, Step, TensorProgram
from codelet_test.tensor.tensors import Tensor
from codelet_test.tensor.verify import WholeCheck, coverage_faults


def check_constants(program: TensorProgram, given: Mapping[int, Constant], seed: int) -> None:
    """Refuses constants, or an expression, for which any result would pass."""
    spec = program.whole.spec
    operation = spec.operation
    for index, constant in given.items():
        if not stream_of(spec, seed).domains[index].holds(stored(constant))[0]:
            raise UsageError(
                f"{operation.name} is not defined for the constant {constant.value} as operand "
                f"{index + 1}, so any result would pass",
                f"--map{index + 1}",
            )
    if isinstance(operation, Expression) and may_be_undefined(operation.node):
        tried = stream_of(spec, seed).first(1)
        tried = [np.resize(stored(given[i]), len(each)) if i in given else each for i, each in enumerate(tried)]
        if not UnroundedValue(operation.node, operation.input_formats).is_defined(tried).any():
            raise UsageError(f"{shortened(operation.name)} is undefined for all inputs tried, so any result would pass")


def draw(program: TensorProgram, given: Mapping[int, Constant], seed: int) -> list[Array]:
    """Draws as for a vertex, but starts a broadcast operand at moderate values: a NaN could hide a wrong slice."""
    if program.dims is not None:
        return [_draw_reduced(program, seed)]
    size, stream = program.output.size, stream_of(program.whole.spec, seed)
    start = data_starts(program.whole.spec, [program.whole.sizing.case(Size((size,)))], seed)[0]
    starts = [start if tensor.size == size or not seed else stream.mixed_length for tensor in program.inputs]
    spans = [slice(start, start + tensor.size) for start, tensor in zip(starts, program.inputs, strict=True)]
    sources = stream.first(max(span.stop for span in spans))
    return [
        stored(given[index]) if index in given else source[span]
        for index, (source, span) in enumerate(zip(sources, spans, strict=True))
    ]


def _draw_reduced(program: TensorProgram, seed: int) -> Array:
    """Draws such that the elements of each result make an ordinary row of a vertex's test."""
    whole = program.whole
    (rows,) = whole.data.draw(whole.spec, Layout([program.reduction_case]), seed).values()
    values = np.empty_like(rows)
    view = program.by_row(values)
    view[...] = rows.reshape(view.shape)
    return values


@dataclass(frozen=True, slots=True, kw_only=True)
class TensorDetail:
    """It is what a vertex's result has besides, as part of a tensor operation. The result's `batch` is its step."""

    step: int
    tile: int
    # It counts the vertices of its step on its tile.
    order: int
    # For a one-worker vertex, which runs beside others on its tile: the worker that has it.
    worker: int | None
    # Those of the whole command: a vertex alone would not be handed the same slice.
    flags: tuple[str, ...]
    title: str

    @property
    def place(self) -> str:
        return f"step {self.step} tile {self.tile}.{self.order}"

    def name(self, result: Result) -> str:
        return f"{self.place} {result.subject.name_of(result.case)}"

    def baseline_key(self, result: Result) -> str:
        return f"tensor {self.title}: {self.name(result)}"

    def words(self) -> tuple[str, ...]:
        return ("tensor", *self.flags)

    def fields(self) -> dict[str, Any]:
        return {}


@dataclass
class TensorExecution:
    program: TensorProgram
    inputs: Sequence[Array]
    settings: Settings
    flags: tuple[str, ...] = ()
    values: dict[Tensor, Array] = field(default_factory=dict)

    def names(self) -> list[str]:
        return [
            f"{detail.place} {launch.subject.name_of(launch.case)}"
            for index, step in enumerate(self.program.steps)
            for launch, detail in zip(step.launches, self._details(index), strict=True)
        ]

    def results(self, advance: Callable[[int], None] = lambda _: None) -> Iterator[list[Result]]:
        """Yields the results of each step in turn. `advance` is told of vertices as they finish."""
        program = self.program
        self.values = program.constants | dict(zip(program.inputs, self.inputs, strict=True))
        for index, step in enumerate(program.steps):
            finished: dict[int, Result] = {}
            try:
                for group in self._run(index):
                    finished |= group
                    advance(len(group))
            except KeyboardInterrupt:
                if finished:
                    yield [finished[at] for at in sorted(finished)]
                raise
            results = self._verified(step, [finished[at] for at in sorted(finished)])
            for spent in set(step.inputs) - set(program.inputs):
                del self.values[spent]
            yield results

    def _details(self, index: int) -> Iterator[TensorDetail]:
        title = self.program.title
        launched: Counter[int] = Counter()
        lone: Counter[int] = Counter()
        for tile, subject, *_ in self.program.steps[index].launches:
            worker = None
            if subject.kernel.traits.workers == 1:
                worker = lone[tile] % WORKERS
                lone[tile] += 1
            yield TensorDetail(
                step=index, tile=tile, order=launched[tile], worker=worker, flags=self.flags, title=title
            )
            launched[tile] += 1

    def _run(self, index: int) -> Iterator[dict[int, Result]]:
        """Yields the results of each group of a step's launches, by their places in the step."""
        step, details = self.program.steps[index], list(self._details(index))
        output = self.values[step.output] = np.zeros(step.output.size, step.output.format.dtype)
        memory = [launch.memory for launch in step.launches]
        by_subject: dict[Subject, list[int]] = {}
        for at, launch in enumerate(step.launches):
            by_subject.setdefault(launch.subject, []).append(at)
        for subject, places in by_subject.items():
            if subject.spec.tolerance != self.program.tolerance:
                subject = subject.with_contract(subject.spec.contract, self.program.tolerance)
            for part in groups([memory[at] for at in places]):
                launches = [step.launches[at] for at in places[part]]
                verdicts, results = self._judge(subject, launches, output), {}
                for at, (tile, _, case, *_), verdict in zip(places[part], launches, verdicts, strict=True):
                    results[at] = Result(
                        subject, case, self.settings, verdict, index, tile, memory[at], detail=details[at]
                    )
                yield results

    def _judge(self, subject: Subject, launches: Sequence[Launch], output: Array) -> list[Verdict]:
        """Runs launches of one vertex on their slices, and puts what they give into `output`."""
        signature, inputs = subject.spec.signature, {}
        for place, operand in enumerate(signature.inputs):
            feeds = [launch.feeds[place] for launch in launches]
            inputs[operand.name] = np.concatenate([each for f in feeds for each in f.pieces(self.values[f.tensor])])
        verdicts, trial = judge(subject, [launch.case for launch in launches], self.settings, inputs)
        computed = trial.run.seen.outputs[signature.outputs[0].name]
        for region in (region for launch in launches for region in launch.regions):
            output[region.start : region.stop], computed = computed[: len(region)], computed[len(region) :]
        return verdicts

    def _verified(self, step: Step, results: list[Result]) -> list[Result]:
        """Returns a step's results with the faults that only the whole tensor shows."""
        for owner, fault in coverage_faults(step):
            results[owner] = results[owner].failing(fault)
        if step is self.program.steps[-1] and self.settings.check_values:
            for owner, fault in WholeCheck(self.program, self.inputs, self.values[step.output], self.settings).faults():
                if not results[owner].faults:
                    results[owner] = results[owner].failing(fault)
        return results
