"""Runs a program's vertices with every check, and gathers what they give."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from codelet_test.engine.running import groups, run_group
from codelet_test.ipu.addresses import footprint
from codelet_test.model.limits import WORKERS
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Vertex
from codelet_test.numerics.formats import Array
from codelet_test.tensor.gathered import check_coverage, check_values
from codelet_test.tensor.launch import Step
from codelet_test.tensor.lowering import Program
from codelet_test.tensor.reduced import check_reduced
from codelet_test.tensor.result import Launched
from codelet_test.tensor.tensors import Tensor


@dataclass
class Execution:
    program: Program
    inputs: Sequence[Array]
    settings: Settings
    flags: tuple[str, ...] = ()
    values: dict[Tensor, Array] = field(default_factory=dict)

    def names(self) -> list[str]:
        return [result.name for pair in enumerate(self.program.steps) for result in self._results_for(*pair)]

    def results(self, advance: Callable[[int], None] = lambda _: None) -> Iterator[list[Launched]]:
        """Of each step in turn. `advance` is told of vertices as they finish."""
        program = self.program
        self.values = program.constants | dict(zip(program.inputs, self.inputs, strict=True))
        for index, step in enumerate(program.steps):
            results = self._results_for(index, step)
            try:
                self._run(step, results, advance)
            except KeyboardInterrupt:
                if finished := [result for result in results if result.status]:
                    yield finished
                raise
            check_coverage(step, results)
            if step is program.steps[-1] and self.settings.check_values:
                check = check_values if program.dims is None else check_reduced
                check(program, self.inputs, self.values[step.output], results)
            for spent in set(step.inputs) - set(program.inputs):
                del self.values[spent]
            yield results

    def _results_for(self, index: int, step: Step) -> list[Launched]:
        results, title = [], self.program.title
        launched: Counter[int] = Counter()
        lone: Counter[int] = Counter()
        for tile, case, _, _ in step.launches:
            result = Launched(
                case,
                self.settings,
                index,
                tile,
                footprint(case),
                "",
                order=launched[tile],
                flags=self.flags,
                title=title,
            )
            launched[tile] += 1
            if case.vertex.shape.workers == 1:
                result.worker = lone[tile] % WORKERS
                lone[tile] += 1
            results.append(result)
        return results

    def _run(self, step: Step, results: list[Launched], advance: Callable[[int], None]) -> None:
        output = self.values[step.output] = np.zeros(step.output.size, step.output.format.dtype)
        by_vertex: dict[Vertex, list[int]] = {}
        for index, launch in enumerate(step.launches):
            by_vertex.setdefault(launch.case.vertex, []).append(index)
        for indices in by_vertex.values():
            for part in groups([results[at].case for at in indices], [results[at].memory for at in indices]):
                launches = [step.launches[at] for at in indices[part]]
                inputs = [
                    np.concatenate([piece for feed in feeds for piece in feed.pieces(self.values[feed.tensor])])
                    for feeds in zip(*(launch.feeds for launch in launches), strict=True)
                ]
                computed = run_group([results[at] for at in indices[part]], inputs)[0]
                for region in (region for launch in launches for region in launch.regions):
                    output[region.start : region.stop], computed = computed[: len(region)], computed[len(region) :]
                advance(len(launches))
