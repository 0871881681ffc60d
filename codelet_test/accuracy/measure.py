"""Scores a function on some pieces of its inputs. This is the unit of parallel work."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from codelet_test.accuracy.calling import Results, results_for, scalar_changes
from codelet_test.accuracy.result import BIN_EDGES, MOST_KEPT, Finding, Score, Vector, worst_first
from codelet_test.accuracy.ruler import Ruler
from codelet_test.accuracy.space import Piece, Space, Vectors
from codelet_test.frozen import frozen
from codelet_test.inputs.draws import Draws
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode, round_to
from codelet_test.numerics.ulp import identical
from codelet_test.plan.selection import Selection

_NONE = np.empty(0, np.intp)
# A function of fewer inputs than this has the time to put each beside several neighbours.
_FEW_INPUTS = 2**20
_MOST_PASSES = 16


def measure(selection: Selection, task: tuple[int, Sequence[Piece]]) -> Score:
    """Returns the score of a task, which is the index of a subject and pieces of its inputs."""
    index, pieces = task
    subject, settings = selection.subjects[index], selection.settings
    space, ruler = Space(subject.spec, settings.seed), Ruler(subject, settings)
    inputs, bounds = space.joined_inputs(pieces)
    if not len(inputs[0]):
        return Score()
    lanes = _LaneResults(subject, settings, space, ruler, inputs) if subject.spec.signature.lanes else None
    is_repeat = isinstance(pieces[0], Vectors)
    actual, faults = lanes.results(not is_repeat) if lanes else results_for(subject, inputs, settings)
    score = Score(faults={fault.kind: fault for fault in faults}, is_stopped=actual is None, is_repeat=is_repeat)
    if actual is not None:
        with np.errstate(all="ignore"):
            _Scorer(space, ruler, inputs, actual, score, lanes).add(bounds, is_sorted=not is_repeat)
            fmt = subject.spec.output_type
            score.has_number = _has_number(fmt, actual) or _has_number(fmt, ruler.expected(inputs))
    return score


@frozen
class _Scorer:
    """Most errors need no second look, and cost a few passes over a piece that stays in cache.

    Those passes evict the interpreter's own data, so what takes many small calls is done for all pieces at once.
    """

    _space: Space
    _ruler: Ruler
    _inputs: list[Array]
    _actual: Array
    _score: Score
    _lanes: "_LaneResults | None"

    @property
    def _tie_margin(self) -> float:
        return min(self._ruler.rule.evaluator.tie_margin, 2.0**-12)

    def add(self, bounds: Array, is_sorted: bool) -> None:
        """Scores all pieces. Piece `i` lies from `bounds[i]` to `bounds[i + 1]`."""
        space, score = self._space, self._score
        first_columns, last_columns = space.columns(self._inputs[0][np.stack([bounds[:-1], bounds[1:] - 1])])
        has_one_column = (first_columns == last_columns) & (is_sorted and not space.scalars)
        counts, worst = [], np.empty(len(bounds) - 1, np.intp)
        largest = np.empty(len(worst))
        for index, (start, stop) in enumerate(pairwise(bounds.tolist())):
            errors, at, above = self._piece(start, stop)
            worst[index], largest[index] = start + at, errors[at]
            counts.append(above)
            if not has_one_column[index]:
                np.maximum.at(score.column_errors, space.columns(self._inputs[0][start:stop]), errors)
        np.maximum.at(score.column_errors, first_columns[has_one_column], largest[has_one_column])
        totals = np.sum(counts, axis=0)
        score.inputs = len(self._actual)
        score.histogram -= np.diff(totals)
        score.correctly_rounded += int(totals[0] - totals[1 + BIN_EDGES.index(0.5)])
        score.worst = worst_first(self._findings(worst[largest >= 0], largest[largest >= 0]))
        score.worst_past_limit, score.specials = worst_first(score.worst_past_limit), worst_first(score.specials)

    def _piece(self, start: int, stop: int) -> tuple[Array, int, list[int]]:
        """Returns its errors, the place of the worst, and how many there are in all and above each of `BIN_EDGES`."""
        ruler = self._ruler
        errors = ruler.errors(*self._at(slice(start, stop)), settles_ties=False)
        # Of a good function few errors are this high, and most questions are about those alone.
        high = np.flatnonzero(errors >= 0.5 - self._tie_margin)
        misrounded = self._misrounded_ties(start, errors, high)
        self._score.correctly_rounded -= len(misrounded)
        # Without a limit, a result must be the correctly rounded one.
        limit = 0.5 if ruler.rule.limit is None else ruler.rule.limit
        worst, specials = int(errors.argmax()), 0
        suspects = np.flatnonzero(errors > limit) if errors[worst] > limit else _NONE
        if ruler.rule.limit is None and len(misrounded):
            suspects = np.union1d(suspects, misrounded)
        if len(suspects):
            errors[suspects] = judged = self._judged(start + suspects, errors[suspects])
            # Wrong special values have an error of -1 by now, and so fall in no bin and on no column.
            worst, specials = int(errors.argmax()), int(np.count_nonzero(judged < 0))
        largest, higher = float(errors[worst]), errors[high]
        above = [
            int(np.count_nonzero((errors if edge < 0.5 else higher) > edge)) if edge < largest else 0
            for edge in BIN_EDGES
        ]
        return errors, worst, [len(errors) - specials, *above]

    def _misrounded_ties(self, start: int, errors: Array, high: Array) -> Array:
        """Settles the errors that are about half an ULP. Returns those up to a half that are still not right."""
        ruler, fmt = self._ruler, self._space.spec.output_type
        close = high[errors[high] <= 0.5 + self._tie_margin]
        if fmt.is_padded:  # A float with more bits than the format is no value of it.
            actual = decode(fmt, self._actual[start : start + len(errors)])
            close = np.union1d(close, np.flatnonzero(~identical(round_to(fmt, actual), actual)))
        if not len(close):
            return _NONE
        inputs, actual = self._at(start + close)
        errors[close] = ruler.errors(inputs, actual)
        is_right = identical(decode(fmt, actual), decode(fmt, ruler.expected(inputs)))
        errors[close[is_right]] = np.minimum(errors[close[is_right]], 0.5)
        return close[~is_right & (errors[close] <= 0.5)]

    def _judged(self, suspects: Array, errors: Array) -> Array:
        """Sorts out the values past the plain limit. Returns their errors, with -1 for a wrong special value."""
        spec, ruler, score = self._space.spec, self._ruler, self._score
        fmt = spec.output_type
        inputs, actual = self._at(suspects)
        passes, is_allowed = ruler.verdicts(inputs, actual)
        is_special = is_infinite = np.zeros(len(suspects), bool)
        if fmt.is_float:
            got, expected = decode(fmt, actual), decode(fmt, ruler.expected(inputs))
            is_infinite = ~(np.isfinite(got) & np.isfinite(expected))
            is_special = is_infinite | ((got == 0) & (expected == 0) & ~identical(got, expected))
            # IEEE 754 lets any operation turn a signalling NaN into a NaN, even one that ignores quiet ones.
            is_signalling = [_is_signalling(*pair) for pair in zip(self._space.formats, inputs, strict=True)]
            passes = passes | (np.isnan(got) & np.any(is_signalling, axis=0))
        # What the operation or the kernel's contract leaves open is no error at all; what cancels is still one.
        is_free = (passes & (errors == np.inf)) | is_allowed
        if spec.tolerance.no_signed_zeros:
            is_free |= is_special & ~is_infinite
        # The user's limit is on the measured error itself, and not on each step of an expression.
        passes = is_free if spec.tolerance.max_ulp is not None else passes | is_free
        errors[is_free] = 0

        wrong = np.flatnonzero(~passes & ~is_special)
        score.past_limit += len(wrong)
        if len(wrong):
            worst = wrong[errors[wrong].argmax(0, keepdims=True)]
            score.worst_past_limit += self._findings(suspects[worst], errors[worst])
        specials = np.flatnonzero(~passes & is_special)
        score.wrong_specials += len(specials)
        score.has_wrong_nan_or_infinity |= bool(is_infinite[specials].any())
        for kind, error in ((is_infinite, np.inf), (~is_infinite, 0.0)):
            if len(score.specials) < 4 * MOST_KEPT and len(shown := specials[kind[specials]][:2]):
                score.specials += self._findings(suspects[shown], np.full(len(shown), error))
        errors[specials] = -1
        return errors

    def _at(self, positions: Array | slice) -> tuple[list[Array], Array]:
        return [values[positions] for values in self._inputs], self._actual[positions]

    def _findings(self, positions: Array, errors: Array) -> list[Finding]:
        inputs, actual = self._at(positions)
        bits = actual.view(self._space.spec.output_type.bits)
        vectors = [self._lanes.vector_of(position) if self._lanes else None for position in positions.tolist()]
        return list(map(Finding, errors.tolist(), self._space.ordinals(inputs), bits.tolist(), vectors))


def _has_number(fmt: Format, stored: Array) -> bool:
    """Returns whether any value is no NaN. The first few nearly always settle it."""
    return not fmt.is_float or any(not np.isnan(decode(fmt, part)).all() for part in (stored[:16], stored))


def _is_signalling(fmt: Format, stored: Array) -> Array:
    if not fmt.has_infinity:
        return np.zeros(len(stored), bool)
    quiet_bit = 1 << (22 if fmt.is_padded else fmt.mantissa_bits - 1)
    return np.isnan(decode(fmt, stored)) & (stored.view(fmt.bits) & quiet_bit == 0)


class _Packing(NamedTuple):
    """Whole vectors for each input, and where in them each of the measured inputs lies."""

    vectors: list[Array]
    places: Array


class _LaneResults:
    """With `--lanes`, an input is measured among its like and beside an unlike one, and its worse result counts."""

    def __init__(self, subject: Subject, settings: Settings, space: Space, ruler: Ruler, inputs: list[Array]) -> None:
        self._subject, self._settings, self._space, self._ruler = subject, settings, space, ruler
        self._inputs, self._lanes = inputs, subject.spec.signature.lanes
        self._packings = [self._packed(self._lanes)]
        # For each input, the packing in which its result was worse.
        self._chosen = np.zeros(len(inputs[0]), np.uint8)

    def results(self, adds_neighbours: bool) -> Results:
        """Returns each input's worst result."""
        worst, faults = self._results(self._packings[0])
        passes = min(max(_FEW_INPUTS // self._space.size, 1), _MOST_PASSES)
        if not adds_neighbours or self._lanes == 1:
            passes = 0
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
