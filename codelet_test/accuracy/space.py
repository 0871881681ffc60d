"""The inputs of a function, as a range of ordinals for each operand, and the pieces in which they are measured."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from codelet_test.frozen import frozen
from codelet_test.inputs.domain import Domain, is_allowed, needs_matching_inputs
from codelet_test.inputs.draws import Draws
from codelet_test.inputs.stream import Stream, stream_of
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import DOUBLE, Array, Format
from codelet_test.numerics.ordinals import all_ordinals, ordinals_of, values_at, values_in
from codelet_test.numerics.rounding import decode, encode
from codelet_test.reference.rule import CHUNK

# The columns into which the first operand's range is cut, for the plot.
COLUMNS = 128
# Where an operand is one value for a whole call, it stays the same for this many samples.
_SAMPLES_PER_SCALAR = 256


class Every(NamedTuple):
    """All inputs, from one place in their order to another."""

    start: int
    stop: int


class Sample(NamedTuple):
    """The part `index` of `count` equal parts of the first operand's range; or of its moderate values."""

    index: int  # type: ignore[assignment]
    count: int  # type: ignore[assignment]
    is_moderate: bool = False


class Around(NamedTuple):
    """The inputs at these ordinals, and others at every distance from them."""

    centres: tuple[tuple[int, ...], ...]
    round: int


class Vectors(NamedTuple):
    """With --lanes: a part of the sweep's vectors, in which one special value at most lies among ordinary ones."""

    start: int
    stop: int


Piece = Every | Sample | Around | Vectors


@frozen
class Space:
    spec: Spec
    seed: int

    @property
    def operands(self) -> tuple[Operand, ...]:
        return self.spec.values.inputs

    @cached_property
    def scalars(self) -> list[int]:
        """Returns the places of the operands that are one value for a whole call."""
        return [index for index, operand in enumerate(self.operands) if not operand.is_full]

    @cached_property
    def stream(self) -> Stream:
        return stream_of(self.spec, self.seed or 1)

    @cached_property
    def formats(self) -> list[Format]:
        return [operand.format for operand in self.operands]

    @cached_property
    def ranges(self) -> list[range]:
        return [_ordinals(domain) for domain in self.stream.domains]

    @property
    def size(self) -> int:
        return math.prod(each.stop - each.start for each in self.ranges)

    @property
    def piece_size(self) -> int:
        """It is smaller where each input takes multiple precision."""
        return CHUNK // 8 if self.spec.output_type == DOUBLE else CHUNK

    def joined_inputs(self, pieces: Sequence[Piece]) -> tuple[list[Array], Array]:
        """Returns the stored values of one piece after another, and the bounds of the pieces that have any."""
        runs = [piece for piece in pieces if isinstance(piece, Every)]
        if len(self.ranges) == 1 and len(runs) == len(pieces) and all(a.stop == b.start for a, b in pairwise(runs)):
            # Made in one go, they need no copying.
            inputs = self._inputs(Every(runs[0].start, runs[-1].stop))
            return inputs, np.append(np.arange(0, len(inputs[0]), runs[0].stop - runs[0].start), len(inputs[0]))
        parts = list(map(self._inputs, pieces))
        bounds = np.cumsum([0, *filter(None, (len(part[0]) for part in parts))])
        return [np.concatenate(each) for each in zip(*parts, strict=True)], bounds

    def ordinals(self, inputs: Sequence[Array]) -> Iterator[tuple[int, ...]]:
        pairs = zip(self.formats, inputs, strict=True)
        return zip(*(ordinals_of(fmt, values).tolist() for fmt, values in pairs), strict=True)

    def values(self, ordinals: tuple[int, ...]) -> list[Array]:
        return [values_at(fmt, np.array([ordinal])) for fmt, ordinal in zip(self.formats, ordinals, strict=True)]

    def columns(self, first_inputs: Array) -> Array:
        span = self.ranges[0]
        places = (ordinals_of(self.formats[0], first_inputs) - span.start).view(np.uint64)
        return np.minimum((places * (COLUMNS / (span.stop - span.start))).astype(np.intp), COLUMNS - 1)

    @cached_property
    def neighbour_lanes(self) -> list[Array]:
        """Returns each input's edge values, with more infinities and NaNs; and ordinary ones, for special inputs."""
        edges = [values[self.stream.edge_positions()] for values in self.stream.first(self.stream.mixed_length)]
        is_finite = np.all([np.isfinite(decode(*pair)) for pair in zip(self.formats, edges, strict=True)], axis=0)
        share = len(is_finite) // 2
        special_share = 0 if is_finite.all() else share
        return [
            np.concatenate([values, np.resize(values[~is_finite], special_share), vectors[:share]])
            for values, vectors in zip(edges, self.stream.lane_vectors(), strict=True)
        ]

    def is_allowed(self, inputs: list[Array]) -> Array:
        return is_allowed(self.spec, {each.name: values for each, values in zip(self.operands, inputs, strict=True)})

    def hard_cases(self) -> list[tuple[int, ...]]:
        """Returns the ordinals of every edge value or pair."""
        positions, values = np.array(self.stream.edge_positions()), self.stream.first(self.stream.mixed_length)
        return sorted(set(self.ordinals([each[positions] for each in values])))

    def _inputs(self, piece: Piece) -> list[Array]:
        """Returns a piece's inputs in the order of the first operand, unless some are scalars."""
        if isinstance(piece, Vectors):
            return self._vectors(piece)
        if isinstance(piece, Every) and len(self.ranges) == 1:
            first = self.ranges[0].start
            inputs = [values_in(self.formats[0], range(first + piece.start, first + piece.stop))]
        else:
            ordinals = self._every(piece) if isinstance(piece, Every) else self._drawn(piece)
            inputs = [values_at(fmt, each) for fmt, each in zip(self.formats, ordinals, strict=True)]
        return self._allowed(inputs)

    def _vectors(self, piece: Vectors) -> list[Array]:
        lanes = self.spec.signature.lanes
        inputs = [values[piece.start : piece.stop] for values in self.stream.lane_vectors()]
        for index in self.scalars:
            inputs[index] = np.repeat(inputs[index][::lanes], lanes)
        is_whole = np.repeat(self.is_allowed(inputs).reshape(-1, lanes).all(axis=1), lanes)
        return [values[is_whole] for values in inputs]

    def _every(self, piece: Every) -> list[Array]:
        rest = np.arange(piece.start, piece.stop)
        ordinals = {}
        for index in self._slowest_first[::-1]:
            rest, digit = np.divmod(rest, len(self.ranges[index]))
            ordinals[index] = digit + self.ranges[index].start
        return [ordinals[index] for index in range(len(self.ranges))]

    @property
    def _slowest_first(self) -> list[int]:
        return [*self.scalars[::-1], *(index for index, operand in enumerate(self.operands) if operand.is_full)]

    def _drawn(self, piece: Sample | Around) -> list[Array]:
        if isinstance(piece, Sample):
            draws = Draws(self.piece_size, self.seed, piece.index, piece.is_moderate)
            ordinals = [self._sampled(draws, piece, operand) for operand in range(len(self.ranges))]
        else:
            draws = Draws(self.piece_size, self.seed, piece.round, *piece.centres[0])
            ordinals = [self._neighbours(draws, piece, operand) for operand in range(len(self.ranges))]
        for index in self.scalars:
            ordinals[index] = np.repeat(ordinals[index][::_SAMPLES_PER_SCALAR], _SAMPLES_PER_SCALAR)
        if len(ordinals) == 1:
            ordered = np.sort(ordinals[0])
            return [ordered[np.append(True, ordered[1:] != ordered[:-1])]]
        order = np.lexsort([ordinals[index] for index in self._slowest_first[::-1]])
        return [each[order] for each in ordinals]

    def _sampled(self, draws: Draws, piece: Sample, operand: int) -> Array:
        span, fmt = self.ranges[operand], self.formats[operand]
        if piece.is_moderate and fmt.is_float and fmt.size > 1:
            ends = ordinals_of(fmt, encode(fmt, np.array([2.0**-8, 2.0**10]))).tolist()
            is_negative = piece.index % 2 if operand == 0 else draws.below(4)[0] == 0
            moderate = range(~ends[1], ~ends[0]) if is_negative else range(*ends)
            overlap = range(max(span.start, moderate.start), min(span.stop, moderate.stop))
            span, piece = (overlap, Sample(piece.index // 2, piece.count // 2)) if overlap else (span, piece)
        start, width = span.start, span.stop - span.start
        if operand == 0:
            first, last = (width * part // piece.count for part in (piece.index, piece.index + 1))
            start, width = start + first, max(last - first, 1)
        steps = draws.bits() % np.uint64(width) if width < 2**64 else draws.bits()
        return steps.view(np.int64) + start

    def _neighbours(self, draws: Draws, piece: Around, operand: int) -> Array:
        span, fmt = self.ranges[operand], self.formats[operand]
        centres = np.resize(np.array([centre[operand] for centre in piece.centres]), draws.count)
        reach = fmt.mantissa_bits if fmt.is_float else 4 * fmt.size
        steps = draws.bits().view(np.int64) >> (63 - draws.below(reach + 1))
        steps[: len(piece.centres)] = 0
        moved = centres + steps
        is_inside = (moved >= span.start) & (moved <= span.stop - 1) & ((moved < centres) == (steps < 0))
        return np.where(is_inside, moved, centres)

    def _allowed(self, inputs: list[Array]) -> list[Array]:
        """Leaves out the holes in the ranges: a NaN among 8-bit codes, a divisor of zero, an undefined step."""
        has_holes = any(domain.format.size == 1 or not domain.has_zero for domain in self.stream.domains)
        if not (has_holes or needs_matching_inputs(self.spec)):
            return inputs
        keep = self.is_allowed(inputs)
        return inputs if keep.all() else [values[keep] for values in inputs]


def _ordinals(domain: Domain) -> range:
    fmt = domain.format
    if domain.has_nan:
        return all_ordinals(fmt)
    low, high = ordinals_of(fmt, domain.ends()).tolist()
    if fmt.is_float and fmt.is_signed:
        if domain.low == 0:
            low = -1 if domain.has_negative_zero else 0
        high = 0 if domain.high == 0 else high
    return range(low, high + 1)
