"""The endless stream of input values that a seed gives for an operation. A test's data is a window on it."""

import math
import zlib
from functools import cached_property, lru_cache
from itertools import cycle

import numpy as np

from codelet_test.errors import UsageError, shortened
from codelet_test.expr.operation import Expression
from codelet_test.frozen import frozen
from codelet_test.inputs.blocks import block_runs, lane_vectors, sample_blocks, sample_length
from codelet_test.inputs.domain import Domain, domain_of, has_ordered_bounds, steps_are_defined
from codelet_test.inputs.draws import Draws, draw_complex, draw_scales
from codelet_test.inputs.edges import edge_values, uniform_values
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import FORMATS, Array, Format
from codelet_test.numerics.parts import joined
from codelet_test.numerics.rounding import decode, encode
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import CAST

# The stream is made in blocks. A block opens with a mixed part, in which edge values, moderate values and values
# from the whole range take turns. Then come a run of moderate values alone, for the fast path that one special
# lane would switch off, and a run from the whole range. Last come uniform runs, of one special value each, for the
# short cuts that a kernel takes when a whole vector is zero, one or NaN. For a quantiser, the sample blocks of
# `blocks.py` follow them.
_TURN = 3
_RUN = 512
# It holds an aligned vector of 64 elements, wherever it starts.
UNIFORM_RUN = 128
# Edge values start again after the last one, so that a window of this length can end on any of them.
LEAD_IN = 384
# A block's length is odd and so is this, so no counter that wraps at a power of two meets the same data again.
_BLOCKS = 61
# The limit on combinations of edge values, for an expression and for more than three inputs.
_MOST_COMBINATIONS = 8192
_WIDE_SPECIALS = 64
# With the seed 0, each of several inputs counts up from one of these.
_FIRST_COUNTS = (100, 255, 1, 7, 31, 63, 3, 15)
# Smaller items are more likely packed bits or interleaved values.
_SMALLEST_SCALED_BLOCK = 16


@frozen
class Stream:
    seed: int
    operation: Operation
    domains: tuple[Domain, ...]
    target: Format
    # With --lanes, the blocks are followed by those of `lane_vectors`.
    lanes: int = 0
    boundaries: tuple[bytes, ...] = ()
    # The elements in a block of the kernel's own, which has nothing to do with the stream's blocks.
    kernel_block: int = 1
    # Whether CLAMP's lower bound is never above its upper one, as C++ and OpenCL require.
    orders_bounds: bool = False
    # If so, no run is of subnormals alone: the reciprocal of its scale overflows, and no integer is right for that.
    is_quantised: bool = False

    @cached_property
    def points(self) -> list[Array]:
        """Returns each input's rounding boundaries that lie in the domains, or an empty list if there are none."""
        pairs = zip(self.domains, self.boundaries, strict=False)
        points = [np.frombuffer(data, domain.format.dtype) for domain, data in pairs]
        inside = np.all([domain.holds(values) for domain, values in zip(self.domains, points, strict=False)], axis=0)
        return [values[inside] for values in points] if points and inside.any() else []

    @cached_property
    def edge_count(self) -> int:
        """Returns the number of edge values, or of combinations of them, and of rounding boundaries."""
        return self.combination_count + (len(self.points[0]) if self.points else 0)

    @cached_property
    def combination_count(self) -> int:
        counts = list(map(len, _edges(self)))
        if isinstance(self.operation, Expression) or len(counts) > 3:
            return min(math.prod(counts), _MOST_COMBINATIONS)
        return math.prod(counts)

    @property
    def mixed_length(self) -> int:
        return LEAD_IN + _TURN * max(self.edge_count, 256)

    @cached_property
    def block_length(self) -> int:
        return self.sample_positions().stop | 1

    @cached_property
    def period(self) -> int:
        return self.lane_positions().stop

    def lane_positions(self) -> range:
        start = _BLOCKS * self.block_length
        return range(start, start + (len(self.lane_vectors()[0]) if self.lanes else 0))

    def lane_vectors(self) -> list[Array]:
        return _lane_vectors(self)

    def edge_positions(self) -> range:
        """Returns a position for every edge value or pair, none of them below LEAD_IN."""
        return range(LEAD_IN, LEAD_IN + _TURN * self.edge_count, _TURN)

    def uniform_positions(self) -> range:
        """Returns where each uniform run starts."""
        start = self.mixed_length + 2 * _RUN
        return range(start, start + UNIFORM_RUN * len(_uniform_runs(self)), UNIFORM_RUN)

    def sample_positions(self) -> range:
        """Returns where each sample block starts, for a kernel that works on blocks of floats."""
        start, block = self.uniform_positions().stop, self.kernel_block
        has_scales = block >= (2 if self.is_quantised else _SMALLEST_SCALED_BLOCK)
        is_wanted = self.seed and has_scales and any(domain.format.is_float for domain in self.domains)
        return range(start, start + (sample_length(block) if is_wanted else 0), block)

    def moderate_run(self) -> list[Array]:
        return [values[self.mixed_length : self.mixed_length + _RUN] for values in _block(self, 0)]

    def first(self, count: int) -> list[Array]:
        """Returns at least the first `count` stored values of each input."""
        blocks = [_block(self, index) for index in range(min(count // self.block_length + 1, _BLOCKS))]
        if self.lanes and count > self.lane_positions().start:
            blocks.append(self.lane_vectors())
        inputs = [np.concatenate(parts) for parts in zip(*blocks, strict=True)]
        return inputs if count <= self.period else [np.resize(values, count) for values in inputs]


@lru_cache(256)
def stream_of(spec: Spec, seed: int) -> Stream:
    return Stream(
        seed,
        spec.operation,
        tuple(domain_of(spec, index) for index in range(len(spec.values.inputs))),
        spec.output_type,
        lanes=spec.signature.lanes if seed else 0,
        boundaries=spec.boundaries,
        kernel_block=spec.signature.block,
        orders_bounds=has_ordered_bounds(spec),
        is_quantised=spec.makes_scaled_integers,
    )


def is_scale(operation: Operation, index: int) -> bool:
    """Returns whether this input is a scale. The value of a fill is not: it is drawn as any other input is."""
    return bool(operation.formulas) and index >= 2


@lru_cache(1024)
def _edges(stream: Stream) -> list[Array]:
    lists = []
    for index, domain in enumerate(stream.domains):
        if is_scale(stream.operation, index):
            break
        fmt = domain.format
        values = np.concatenate([edge_values(fmt, stream.operation, stream.target), domain.ends()])
        if fmt.is_integer and domain.high - domain.low < 64:
            values = np.arange(domain.low, domain.high + 1, dtype=fmt.dtype)
        codes = set(values[domain.holds(values)].view(fmt.bits).tolist())
        lists.append(np.array(sorted(codes), fmt.bits).view(fmt.dtype))
    return lists


@lru_cache(1024)
def _uniform_runs(stream: Stream) -> list[dict[int, Array]]:
    """Returns the inputs that are fixed in each run, with their values: each input alone, then all of them."""
    specials = []
    for domain in stream.domains:
        values = uniform_values(domain.format, has_subnormal=not stream.is_quantised)
        specials.append(values[domain.holds(values)])
    alone = [{index: value} for index, values in enumerate(specials) for value in values]
    return alone + [dict(enumerate(values)) for values in zip(*specials, strict=False) if len(specials) > 1]


@lru_cache(1024)
def _block(stream: Stream, index: int) -> list[Array]:
    draws = Draws(stream.block_length, stream.seed, zlib.crc32(stream.operation.name.encode()), index)
    with np.errstate(all="ignore"):
        inputs = _counting(stream, index) if stream.seed == 0 else _random(stream, draws)
        # The first block serves small tests and every edge value. Of the others, every second one is of runs.
        has_runs = stream.kernel_block > 1 and stream.seed and index % 2
        for place, domain in enumerate(stream.domains if has_runs else ()):
            if domain.format.is_float:
                inputs[place] = block_runs(domain.format, stream.kernel_block, draws)
        inputs = [d.confine(values, draws.fractions()) for d, values in zip(stream.domains, inputs, strict=True)]
    if stream.seed and not has_runs:
        _place_edges(stream, inputs)
        for start, fixed in zip(stream.uniform_positions(), _uniform_runs(stream), strict=True):
            for each, value in fixed.items():
                inputs[each][start : start + UNIFORM_RUN] = value
        _place_samples(stream, inputs, index)
    return _defined(stream, inputs)


@lru_cache(8)
def _lane_vectors(stream: Stream) -> list[Array]:
    """The special values are the edge values, and some from the whole range, for a slow path that starts between."""
    wide = stream.mixed_length + _RUN
    positions = [*stream.edge_positions(), *range(wide, wide + _WIDE_SPECIALS)]
    specials = [values[positions] for values in _block(stream, 0)]
    with np.errstate(all="ignore"):
        return _defined(stream, lane_vectors(stream.domains, specials, stream.lanes, stream.seed))


def _defined(stream: Stream, inputs: list[Array]) -> list[Array]:
    if stream.orders_bounds:
        (x, low, high), fmt = inputs, stream.domains[1].format
        with np.errstate(invalid="ignore"):
            are_crossed = decode(fmt, low) > decode(fmt, high)
        return [x, np.where(are_crossed, high, low), np.where(are_crossed, low, high)]
    is_defined = steps_are_defined(stream.operation, [domain.format for domain in stream.domains], inputs)
    if not is_defined.any():
        raise UsageError(f"{shortened(stream.operation.name)} is undefined for all inputs tried; give a --domain")
    if not is_defined.all():
        for values in inputs:
            values[~is_defined] = np.resize(values[is_defined], np.count_nonzero(~is_defined))
    return inputs


def _counting(stream: Stream, index: int) -> list[Array]:
    positions = np.arange(stream.block_length) + index * stream.block_length
    inputs, firsts = [], (10,) if len(stream.domains) == 1 else _FIRST_COUNTS
    for domain, first in zip(stream.domains, cycle(firsts)):
        fmt = domain.format.part
        top = int(min(fmt.highest, 2 / fmt.epsilon if fmt.is_float else 2**31, max(domain.high, 0)))
        counts = encode(fmt, (positions + first) % (top + 1))
        inputs.append(joined(counts, np.roll(counts, -1)) if domain.format.is_complex else counts)
    return inputs


def _random(stream: Stream, draws: Draws) -> list[Array]:
    positions = np.arange(stream.block_length)
    mixed = positions < stream.mixed_length
    is_wide = np.where(mixed, positions % _TURN == 2, (positions - stream.mixed_length) // _RUN == 1)
    inputs: list[Array] = []
    for domain in stream.domains:
        fmt = domain.format
        if fmt.is_complex:
            first = inputs[0] if inputs and stream.domains[0].format == fmt else None
            inputs.append(draw_complex(fmt, draws, is_wide, first))
            continue
        values = np.where(is_wide, draws.wide(fmt), draws.moderate(fmt))
        if is_scale(stream.operation, len(inputs)):
            values = draw_scales(fmt, draws)
        elif inputs and stream.domains[0].format == fmt:
            # Equal, adjacent and opposite operands, for comparisons and cancellation.
            choice, near = draws.below(16), draws.near(fmt, inputs[0])
            values = np.where(choice < 2, near, values)
            if fmt.kind in ("float", "signed"):
                values = np.where(choice == 2, encode(fmt, -decode(fmt, near)), values)
        elif not inputs and len(stream.domains) == 1:
            target = stream.target if stream.operation is CAST else FORMATS["int"]
            if fmt.is_float or (fmt.is_integer and target.is_float):
                values = np.where(draws.below(4) == 0, draws.ties(fmt, target), values)
        inputs.append(values)
    return _among_points(stream, inputs, draws) if stream.points else inputs


def _among_points(stream: Stream, inputs: list[Array], draws: Draws) -> list[Array]:
    """Under a large or a small scale, few random values give a result in range. So some are drawn from there."""
    fmt, points = stream.domains[0].format, stream.points
    choice, one, other = draws.below(8), draws.below(len(points[0])), draws.below(len(points[0]))
    start, stop = (decode(fmt, points[0][at]).astype(np.float64) for at in (one, other))
    between = encode(fmt, start + (stop - start) * draws.fractions())
    inputs = [np.where(choice == 0, chosen[one], values) for chosen, values in zip(points, inputs, strict=True)]
    return [np.where((choice == 1) | (choice == 2), between, inputs[0]), *inputs[1:]]


def _place_edges(stream: Stream, inputs: list[Array]) -> None:
    """Writes every combination of edge values in turn, ordered so that all inputs change from one to the next."""
    turns = np.arange(stream.mixed_length // _TURN)
    shift = np.zeros_like(turns)
    if stream.points:
        turns %= stream.edge_count
    past = turns - stream.combination_count
    for values, edges in zip(inputs, _edges(stream), strict=False):
        turns, digit = np.divmod(turns, len(edges))
        values[: stream.mixed_length : _TURN] = edges[(digit + shift) % len(edges)]
        shift += digit
    for values, points in zip(inputs, stream.points, strict=False):
        values[: stream.mixed_length : _TURN][past >= 0] = points[past[past >= 0]]


def _place_samples(stream: Stream, inputs: list[Array], index: int) -> None:
    span = stream.sample_positions()
    draws = Draws(span.stop - span.start, stream.seed, span.step, index)
    for domain, values in zip(stream.domains if span else (), inputs, strict=False):
        if domain.format.is_float:
            with np.errstate(all="ignore"):
                values[span.start : span.stop] = sample_blocks(domain, span.step, values[: stream.mixed_length], draws)
