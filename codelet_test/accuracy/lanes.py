"""For `--lanes`: each input is measured among its like and again beside an unlike one, and its worse result counts."""

from typing import NamedTuple

import numpy as np

from codelet_test.accuracy.calling import Results, results_for, scalar_changes
from codelet_test.accuracy.result import Vector
from codelet_test.accuracy.ruler import Ruler
from codelet_test.accuracy.space import Space
from codelet_test.inputs.draws import Draws
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array

# A function of fewer inputs than this has the time to put each beside several neighbours.
_PLENTY = 2**20
_MOST_PASSES = 16


class _Packing(NamedTuple):
    """Whole vectors for each input, and where in them each of the measured inputs lies."""

    vectors: list[Array]
    places: Array


class LaneResults:
    def __init__(self, subject: Subject, settings: Settings, space: Space, ruler: Ruler, inputs: list[Array]) -> None:
        self._subject, self._settings, self._space, self._ruler = subject, settings, space, ruler
        self._inputs, self._lanes = inputs, subject.spec.signature.lanes
        self._packings = [self._packed(self._lanes)]
        # For each input, the packing in which its result was worse.
        self._chosen = np.zeros(len(inputs[0]), np.uint8)

    def results(self, adds_neighbours: bool) -> Results:
        """Returns each input's worst result."""
        worst, faults = self._results(self._packings[0])
        passes = min(max(_PLENTY // self._space.size, 1), _MOST_PASSES) if adds_neighbours and self._lanes > 1 else 0
        while worst is not None and len(self._packings) <= passes:
            self._packings.append(self._with_neighbours())
            mixed, further = self._results(self._packings[-1])
            if mixed is None:
                return Results(None, further)
            worse = self._worse(mixed, worst)
            worst[worse], self._chosen[worse] = mixed[worse], len(self._packings) - 1
            faults = faults + further
        return Results(worst, faults)

    def vector_of(self, position: int) -> Vector:
        vectors, places = self._packings[self._chosen[position]]
        start = places[position] - places[position] % self._lanes
        lanes = self._space.ordinals([values[start : start + self._lanes] for values in vectors])
        return Vector(int(places[position] - start), tuple(lanes))

    def _worse(self, new: Array, old: Array) -> Array:
        """Returns the positions at which the new result is the worse one."""
        bits = self._subject.spec.output_type.bits
        if not len(differing := np.flatnonzero(new.view(bits) != old.view(bits))):
            return differing
        inputs = [values[differing] for values in self._inputs]
        (fails, error), (failed, earlier) = (self._badness(inputs, each[differing]) for each in (new, old))
        return differing[(fails > failed) | ((fails == failed) & (error > earlier))]

    def _badness(self, inputs: list[Array], actual: Array) -> tuple[Array, Array]:
        """Returns whether each result fails, and its error. What the contract leaves open has none."""
        passes, _ = self._ruler.verdicts(inputs, actual)
        errors = self._ruler.errors(inputs, actual)
        return ~passes, np.where(passes & (errors == np.inf), 0, errors)

    def _results(self, packing: _Packing) -> Results:
        values, faults = results_for(self._subject, packing.vectors, self._settings)
        return Results(None if values is None else values[packing.places], faults)

    def _packed(self, used: int) -> _Packing:
        """Puts `used` inputs in each vector. If that leaves a lane free, it is the next one in each next vector."""
        lanes, count = self._lanes, len(self._inputs[0])
        # A scalar operand is the same for a whole vector.
        bounds = np.array(sorted({0, count, *scalar_changes(self._subject.spec, self._inputs)}))
        lengths = np.diff(bounds)
        counts = -(-lengths // used)
        starts = np.cumsum(counts) - counts
        vector, lane = np.divmod(np.arange(count) + np.repeat(starts * used - bounds[:-1], lengths), used)
        if used < lanes:
            lane[lane >= vector % lanes] += 1
        places = vector * lanes + lane
        # What is left free holds the last input of its run.
        packed = [np.repeat(values[bounds[1:] - 1], counts * lanes) for values in self._inputs]
        for vectors, values in zip(packed, self._inputs, strict=True):
            vectors[places] = values
        return _Packing(packed, places)

    def _with_neighbours(self) -> _Packing:
        space, packing = self._space, self._packed(self._lanes - 1)
        numbers = np.arange(len(packing.vectors[0]) // self._lanes)
        free = numbers * self._lanes + numbers % self._lanes
        first = next(space.ordinals([values[:1] for values in self._inputs]))
        picks = Draws(len(free), space.seed, len(self._packings), *first).below(len(space.neighbour_lanes[0]))
        neighbours = [
            pool[picks] if operand.is_full else vectors[free]
            for operand, pool, vectors in zip(space.operands, space.neighbour_lanes, packing.vectors, strict=True)
        ]
        is_allowed = space.is_allowed(neighbours)
        for vectors, values in zip(packing.vectors, neighbours, strict=True):
            vectors[free[is_allowed]] = values[is_allowed]
        return packing
