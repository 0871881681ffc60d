"""The text output of `tensor`: which vertices ran on which tile, and how the load was spread."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from codelet_test.model.result import Result
from codelet_test.numerics.formats import Array
from codelet_test.numerics.text import decimals
from codelet_test.report.profile import tile_loads, tile_table
from codelet_test.report.summary import RunSummary
from codelet_test.report.terminal import Terminal
from codelet_test.tensor.descriptors import shape_text
from codelet_test.tensor.execution import TensorExecution
from codelet_test.tensor.tensors import Tensor


@dataclass(kw_only=True)
class TensorTerminal(Terminal):
    execution: TensorExecution
    prints_tensors: bool = False
    total_cycles: int = 0

    def add(self, results: Sequence[Result]) -> None:
        step = self.execution.program.steps[results[0].batch]
        cycles = [load.cycles for load in tile_loads(results).values()]
        self.total_cycles += max(cycles)
        heading = (
            f"Step {results[0].batch}: {step.name} gives {step.output.format.name} {shape_text(step.output.shape)}"
            f" on {len(cycles):,} tile(s)"
        )
        if max(cycles):
            heading += f";  {max(cycles):,} cycles;  tile balance {sum(cycles) / len(cycles) / max(cycles):.0%}"
        width = max(len(result.subject.spec.label) for result in results) + 2
        lines = [] if self.quiet else [heading, *(f"  tile {r.tile:<5} {self.line(r, width)}" for r in results)]
        self.console.write([*lines, *(["", tile_table(results, "step"), ""] if self.shows_tiles else [])])

    def finish(self, summary: RunSummary) -> None:
        program, values, lines = self.execution.program, self.execution.values, []
        if self.prints_tensors:
            lines += [_printed(t, values[t]) for t in (*program.inputs, program.output) if t in values]
        if self.total_cycles and not self.quiet and not summary.is_interrupted:
            lines.append(f"{self.total_cycles:,} cycles in all: the busiest tile of each step, without exchange")
        if not self.execution.settings.check_values and not self.quiet:
            lines.append("Result not checked for correctness")
        self.console.write(lines)
        super().finish(summary)


def _printed(tensor: Tensor, values: Array) -> str:
    texts = np.array(decimals(tensor.format, values)).reshape(tensor.shape)
    body = np.array2string(texts, sys.maxsize, separator=", ", formatter={"all": str}, threshold=sys.maxsize)
    return f"{tensor.name}: {shape_text(tensor.shape)}\n{body.replace('[', '{').replace(']', '}')}"
