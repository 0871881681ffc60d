"""Scores a function on some pieces of its inputs. This is the unit of parallel work."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from codelet_test.accuracy.calling import results_for
from codelet_test.accuracy.score import BIN_EDGES, MOST_KEPT, Finding, Score, worst_first
from codelet_test.accuracy.space import Piece, Space
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode, round_to
from codelet_test.numerics.ulp import identical
from codelet_test.plan.selection import Selection
from codelet_test.reference.oracle import Reference, references


def measure(selection: Selection, task: tuple[int, Sequence[Piece]]) -> Score:
    """A task is the index of a vertex, and pieces of its inputs."""
    vertex, settings = selection.vertices[task[0]], selection.settings
    space, reference = Space(vertex, settings.seed), references(vertex, settings.max_ulp)[0].for_accuracy()
    pieces = [inputs for piece in task[1] if len((inputs := space.inputs(piece))[0])]
    if not pieces:
        return Score()
    results = results_for(vertex, [np.concatenate(parts) for parts in zip(*pieces, strict=True)], settings)
    score = Score(faults={fault.kind: fault for fault in results.faults}, is_stopped=results.values is None)
    start = 0
    with np.errstate(all="ignore"):
        for inputs in pieces if results.values is not None else ():
            assert results.values is not None
            _Piece(space, reference, inputs, results.values[start : start + len(inputs[0])]).add_to(score)
            start += len(inputs[0])
    score.worst, score.worst_past_limit = worst_first(score.worst), worst_first(score.worst_past_limit)
    score.specials = worst_first(score.specials)
    return score


class _Piece:
    """Most errors need no second look, and cost a few passes over arrays that stay in cache."""

    def __init__(self, space: Space, reference: Reference, inputs: list[Array], actual: Array) -> None:
        self._space, self._reference, self._inputs, self._actual = space, reference, inputs, actual
        self._errors = reference.errors(inputs, actual, settles_ties=False)

    def add_to(self, score: Score) -> None:
        errors, reference = self._errors, self._reference
        misrounded = self._misrounded_ties()
        # Without a limit, a result must be the correctly rounded one.
        limit = 0.5 if reference.limit is None else reference.limit
        worst = int(errors.argmax())
        suspects = np.flatnonzero(errors > limit) if errors[worst] > limit else misrounded[:0]
        if reference.limit is None and len(misrounded):
            suspects = np.union1d(suspects, misrounded)
        specials = self._judge(suspects, score) if len(suspects) else 0
        if len(suspects):
            worst = int(errors.argmax())

        # Wrong special values have an error of -1 by now, and so fall in no bin and on no column.
        above = [len(errors) - specials, *(np.count_nonzero(errors > e) if e < errors[worst] else 0 for e in BIN_EDGES)]
        score.inputs += len(errors)
        score.histogram -= np.diff(np.array(above))
        score.correctly_rounded += int(above[0] - above[1 + BIN_EDGES.index(0.5)]) - len(misrounded)
        if errors[worst] >= 0:
            score.worst.append(self._finding(worst, errors[worst]))
        first, last = self._space.columns(self._inputs[0][[0, -1]])
        if first == last and self._space.vertex.shape.second == "full":
            score.column_errors[first] = max(score.column_errors[first], errors[worst])
        else:
            np.maximum.at(score.column_errors, self._space.columns(self._inputs[0]), errors)

    def _misrounded_ties(self) -> Array:
        """Settles the errors that are about half an ULP. Returns those up to a half that are still not right."""
        errors, reference, fmt = self._errors, self._reference, self._reference.format
        doubt = min(reference.evaluator.doubt, 2.0**-12)
        is_close = errors >= 0.5 - doubt
        is_close &= errors <= 0.5 + doubt
        if fmt.is_padded:  # A float with more bits than the format is no value of it.
            actual = decode(fmt, self._actual)
            is_close |= ~identical(round_to(fmt, actual), actual)
        if not is_close.any():
            return np.empty(0, np.intp)
        close = np.flatnonzero(is_close)
        inputs, actual = self._at(close)
        errors[close] = reference.errors(inputs, actual)
        is_right = identical(decode(fmt, actual), decode(fmt, reference.expected(inputs)))
        errors[close[is_right]] = np.minimum(errors[close[is_right]], 0.5)
        return close[~is_right & (errors[close] <= 0.5)]

    def _judge(self, suspects: Array, score: Score) -> int:
        """Sorts out the values past the plain limit. Returns how many are wrong special values."""
        reference, fmt = self._reference, self._reference.format
        (inputs, actual), errors = self._at(suspects), self._errors[suspects]
        passes = reference.accepts(inputs, actual)
        is_special = is_infinite = np.zeros(len(suspects), bool)
        if fmt.is_float:
            got, expected = decode(fmt, actual), decode(fmt, reference.expected(inputs))
            is_infinite = ~(np.isfinite(got) & np.isfinite(expected))
            is_special = is_infinite | ((got == 0) & (expected == 0) & ~identical(got, expected))
            # IEEE 754 lets any operation turn a signalling NaN into a NaN, even one that ignores quiet ones.
            is_signalling = [_is_signalling(*pair) for pair in zip(self._space.formats, inputs, strict=True)]
            passes |= np.isnan(got) & np.any(is_signalling, axis=0)
        # What the operation or the kernel's contract leaves open is no error at all; what cancels is still one.
        is_free = passes & (errors == np.inf)
        if reference.flush_subnormals:
            is_free |= passes & ~replace(reference, flush_subnormals=False).accepts(inputs, actual)
        if reference.is_users_limit:
            passes = is_free
        self._errors[suspects[is_free]] = 0

        wrong = np.flatnonzero(~passes & ~is_special)
        score.past_limit += len(wrong)
        if len(wrong):
            worst = wrong[errors[wrong].argmax()]
            score.worst_past_limit.append(self._finding(suspects[worst], errors[worst]))
        specials = np.flatnonzero(~passes & is_special)
        score.wrong_specials += len(specials)
        score.has_wrong_nan_or_infinity |= bool(is_infinite[specials].any())
        for kind, error in ((is_infinite, np.inf), (~is_infinite, 0)):
            for at in specials[kind[specials]][: 2 * (len(score.specials) < 4 * MOST_KEPT)]:
                score.specials.append(self._finding(suspects[at], error))
        self._errors[suspects[specials]] = -1
        return len(specials)

    def _at(self, positions: Array) -> tuple[list[Array], Array]:
        return [values[positions] for values in self._inputs], self._actual[positions]

    def _finding(self, position: int, error: float) -> Finding:
        bits = int(self._actual.view(self._reference.format.bits)[position])
        return Finding(float(error), self._space.ordinals_at(self._inputs, position), bits)


def _is_signalling(fmt: Format, stored: Array) -> Array:
    if not fmt.has_infinity:
        return np.zeros(len(stored), bool)
    quiet_bit = 1 << (22 if fmt.is_padded else fmt.mantissa_bits - 1)
    return np.isnan(decode(fmt, stored)) & (stored.view(fmt.bits) & quiet_bit == 0)
