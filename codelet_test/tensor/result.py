"""A vertex that ran as part of a tensor operation, as a test."""

import shlex
from dataclasses import dataclass

from codelet_test.model.result import Result


@dataclass(slots=True, repr=False, kw_only=True)
class Launched(Result):
    """Its `batch` is its step."""

    # Counts the vertices of its step on its tile.
    order: int
    # Those of the whole command: a vertex alone would not be handed the same slice.
    flags: tuple[str, ...]
    title: str

    @property
    def name(self) -> str:
        return f"step {self.batch} tile {self.tile}.{self.order} {self.case.name}"

    @property
    def lasting_name(self) -> str:
        return f"tensor {self.title}: {self.name}"

    @property
    def repro(self) -> str:
        return shlex.join(["codelet-test", "tensor", *self.flags])
