"""Scores a function on some pieces of its inputs. This is the unit of parallel work."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from codelet_test.accuracy.calling import results_for
from codelet_test.accuracy.lanes import LaneResults
from codelet_test.accuracy.result import BIN_EDGES, MOST_KEPT, Finding, Score, worst_first
from codelet_test.accuracy.ruler import Ruler
from codelet_test.accuracy.space import Piece, Space, Vectors
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode, round_to
from codelet_test.numerics.ulp import identical
from codelet_test.plan.selection import Selection

_NONE = np.empty(0, np.intp)


def measure(selection: Selection, task: tuple[int, Sequence[Piece]]) -> Score:
    """Returns the score of a task, which is the index of a subject and pieces of its inputs."""
    index, pieces = task
    subject, settings = selection.subjects[index], selection.settings
    space, ruler = Space(subject.spec, settings.seed), Ruler(subject, settings)
    inputs, bounds = space.joined_inputs(pieces)
    if not len(inputs[0]):
        return Score()
    lanes = LaneResults(subject, settings, space, ruler, inputs) if subject.spec.signature.lanes else None
    is_repeat = isinstance(pieces[0], Vectors)
    actual, faults = lanes.results(not is_repeat) if lanes else results_for(subject, inputs, settings)
    score = Score(faults={fault.kind: fault for fault in faults}, is_stopped=actual is None, is_repeat=is_repeat)
    if actual is not None:
        with np.errstate(all="ignore"):
            _Scorer(space, ruler, inputs, actual, score, lanes).add(bounds, is_sorted=not is_repeat)
            fmt = subject.spec.output_type
            score.has_number = _has_number(fmt, actual) or _has_number(fmt, ruler.expected(inputs))
    return score


@dataclass(frozen=True)
class _Scorer:
    """Most errors need no second look, and cost a few passes over a piece that stays in cache.

    Those passes evict the interpreter's own data, so what takes many small calls is done for all pieces at once.
    """

    _space: Space
    _ruler: Ruler
    _inputs: list[Array]
    _actual: Array
    _score: Score
    _lanes: LaneResults | None

    @property
    def _tie_margin(self) -> float:
        return min(self._ruler.rule.evaluator.doubt, 2.0**-12)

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
        passes, is_excused = ruler.verdicts(inputs, actual)
        is_special = is_infinite = np.zeros(len(suspects), bool)
        if fmt.is_float:
            got, expected = decode(fmt, actual), decode(fmt, ruler.expected(inputs))
            is_infinite = ~(np.isfinite(got) & np.isfinite(expected))
            is_special = is_infinite | ((got == 0) & (expected == 0) & ~identical(got, expected))
            # IEEE 754 lets any operation turn a signalling NaN into a NaN, even one that ignores quiet ones.
            is_signalling = [_is_signalling(*pair) for pair in zip(self._space.formats, inputs, strict=True)]
            passes = passes | (np.isnan(got) & np.any(is_signalling, axis=0))
        # What the operation or the kernel's contract leaves open is no error at all; what cancels is still one.
        is_free = (passes & (errors == np.inf)) | is_excused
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
