"""For `--lanes`: each input is measured among its like and again beside a stranger, and its worse result counts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from codelet_test.accuracy.calling import Results, results_for
from codelet_test.accuracy.score import Vector
from codelet_test.accuracy.space import Space
from codelet_test.inputs.draws import Draws
from codelet_test.model.settings import Settings
from codelet_test.numerics.formats import Array
from codelet_test.reference.elementwise import Reference

# A function of fewer inputs than this has the time to put each beside several strangers.
_PLENTY = 2**20
_MOST_PASSES = 16


class _Packing(NamedTuple):
    """Whole vectors for each input, and where in them each of the measured inputs lies."""

    vectors: list[Array]
    places: Array


@dataclass
class LaneResults:
    space: Space
    inputs: list[Array]

    def __post_init__(self) -> None:
        self._lanes = self.space.vertex.contract.lanes
        self._packings = [self._packed(self._lanes)]
        # For each input, the packing in which its result was worse.
        self._chosen = np.zeros(len(self.inputs[0]), np.uint8)

    def results(self, reference: Reference, settings: Settings, adds_strangers: bool) -> Results:
        worst, faults = self._results(self._packings[0], settings)
        passes = min(max(_PLENTY // self.space.size, 1), _MOST_PASSES) if adds_strangers and self._lanes > 1 else 0
        while worst is not None and len(self._packings) <= passes:
            self._packings.append(self._with_strangers())
            mixed, further = self._results(self._packings[-1], settings)
            if mixed is None:
                return Results(None, further)
            worse = self._worse(reference, mixed, worst)
            worst[worse], self._chosen[worse] = mixed[worse], len(self._packings) - 1
            faults = faults + further
        return Results(worst, faults)

    def vector_of(self, position: int) -> Vector:
        vectors, places = self._packings[self._chosen[position]]
        start = places[position] - places[position] % self._lanes
        lanes = self.space.ordinals([values[start : start + self._lanes] for values in vectors])
        return Vector(int(places[position] - start), tuple(lanes))

    def _worse(self, reference: Reference, new: Array, old: Array) -> Array:
        """The positions at which the new result is the worse one."""
        differing = np.flatnonzero(new.view(reference.format.bits) != old.view(reference.format.bits))
        inputs = [values[differing] for values in self.inputs]
        with np.errstate(all="ignore"):
            (fails, error), (failed, earlier) = (_badness(reference, inputs, each[differing]) for each in (new, old))
        return differing[(fails > failed) | ((fails == failed) & (error > earlier))]

    def _results(self, packing: _Packing, settings: Settings) -> Results:
        values, faults = results_for(self.space.vertex, packing.vectors, settings)
        return Results(None if values is None else values[packing.places], faults)

    def _packed(self, used: int) -> _Packing:
        """With `used` inputs in each vector. If that leaves a lane free, it is the next one in each next vector."""
        lanes, count = self._lanes, len(self.inputs[0])
        # A scalar operand is the same for a whole vector.
        scalars = self.inputs[1:] if self.space.vertex.shape.second == "scalar" else []
        changes = [np.flatnonzero(np.diff(values.view(f"u{values.itemsize}"))) + 1 for values in scalars]
        bounds = np.unique(np.concatenate([[0, count], *changes]))
        lengths = np.diff(bounds)
        counts = -(-lengths // used)
        starts = np.cumsum(counts) - counts
        vector, lane = np.divmod(np.arange(count) + np.repeat(starts * used - bounds[:-1], lengths), used)
        places = vector * lanes + lane + (lane >= vector % lanes) * (used < lanes)
        # What is left free holds the last input of its run.
        packed = [np.repeat(values[bounds[1:] - 1], counts * lanes) for values in self.inputs]
        for vectors, values in zip(packed, self.inputs, strict=True):
            vectors[places] = values
        return _Packing(packed, places)

    def _with_strangers(self) -> _Packing:
        space, packing = self.space, self._packed(self._lanes - 1)
        numbers = np.arange(len(packing.vectors[0]) // self._lanes)
        free = numbers * self._lanes + numbers % self._lanes
        first = next(space.ordinals([values[:1] for values in self.inputs]))
        picks = Draws(len(free), space.seed, len(self._packings), *first).below(len(space.strangers[0]))
        strangers = [
            pool[picks] if operand.extent == "full" else vectors[free]
            for operand, pool, vectors in zip(space.vertex.inputs, space.strangers, packing.vectors, strict=True)
        ]
        is_defined = space.is_defined(strangers)
        for vectors, values in zip(packing.vectors, strangers, strict=True):
            vectors[free[is_defined]] = values[is_defined]
        return packing


def _badness(reference: Reference, inputs: list[Array], actual: Array) -> tuple[Array, Array]:
    """Whether each fails, and its error. What the contract leaves open has none."""
    fails, errors = ~reference.accepts(inputs, actual), reference.errors(inputs, actual)
    return fails, np.where(~fails & (errors == np.inf), 0, errors)
