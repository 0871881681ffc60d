"""What the result of a vertex has besides, if the vertex ran as part of a tensor operation."""

from dataclasses import dataclass
from typing import Any

from codelet_test.model.result import Result


@dataclass(frozen=True, slots=True, kw_only=True)
class TensorDetail:
    """Its result's `batch` is its step."""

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
