"""Chooses the vertices for one tile's regions of an operation, as PopLibs' ElementWise does."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, product

from codelet_test.frozen import frozen
from codelet_test.model.case import Size
from codelet_test.model.limits import VECTOR_BYTES, WORKERS, round_up
from codelet_test.model.subject import Subject
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import CAST
from codelet_test.tensor.program import Launch, vertex_named
from codelet_test.tensor.tensors import Axis, Feed, Tensor, axes_of, cut, piece_count, shared, total

_ARITHMETIC = ("ADD", "SUBTRACT", "MULTIPLY")
_VARIANCE = ("INV_STD_DEV_TO_VARIANCE", "VARIANCE_TO_INV_STD_DEV")
# A 1D vertex divides its work by a multiplication that is exact up to here.
_MOST_VECTORS = 98_298
_MOST_RUNS = 256
_LEAST_GRAIN = 4


@frozen
class VertexSelector:
    operation: Operation
    operands: Sequence[Tensor]
    output: Tensor
    in_place: bool
    uses_broadcast_vertices: bool
    tile: int

    def launches(self, regions: Sequence[range]) -> list[Launch]:
        if self.operation.arity == 3:
            return self._ternary(regions)
        if self.operation.arity == 2 and (found := self._broadcasting(regions)):
            return found
        return self._plain(regions)

    def _broadcasting(self, regions: Sequence[range]) -> list[Launch]:
        """Returns the launches of the first kind of broadcast vertex that suits, or none."""
        orders = [self]
        if not self.in_place and self.operation.commutes:
            orders.append(replace(self, operands=self.operands[::-1]))
        ways = [VertexSelector._scalar, VertexSelector._runs, VertexSelector._inner, VertexSelector._outer]
        if not self.uses_broadcast_vertices:
            ways = ways[:1] if self.operation.name in _VARIANCE else []
        for way, order in product(ways, orders):
            if order.operands[1].size < max(self.output.size, 2) and (found := way(order, regions)):
                return found
        return []

    def _plain(self, regions: Sequence[range]) -> list[Launch]:
        """Expands every operand to the output's shape."""
        family = "Cast" if self.operation is CAST else ("UnaryOp", "BinaryOp")[self.operation.arity - 1]
        if not self._suits_1d(regions):
            return [self._launch(f"{family}2D", part) for part in shared(regions, self._grain)]
        widest = max(self.operands[0].format.size, self.output.format.size)
        is_short = self.operation is CAST and total(regions) * widest <= WORKERS * VECTOR_BYTES
        return [self._launch(f"{family}1DSingleWorker" if is_short else f"{family}1D", regions)]

    def _scalar(self, regions: Sequence[range]) -> list[Launch]:
        return self._one_value(regions) if self.operands[1].size == 1 else []

    def _one_value(self, regions: Sequence[range]) -> list[Launch]:
        converts = self.output.format != self.operation.result_format(self.operands[0].format)
        name, b = "BroadcastScalar2Types" if converts else "BroadcastScalar", [regions[0][:1]]
        if self._suits_1d(regions):
            whole = self._launch(f"{name}1D", regions, b)
            if _estimate(whole) < _estimate(self._launch(f"{name}2DData", regions, b)):
                return [whole]
        return [self._launch(f"{name}2DData", part, b) for part in shared(regions, self._grain)]

    def _runs(self, regions: Sequence[range]) -> list[Launch]:
        """Takes runs of one repeated value each."""
        run = self._axes[0]
        count = piece_count(regions, run.length)
        if not run.repeats or count > _MOST_RUNS or (count > WORKERS and total(regions) < count * 2 * self._grain):
            return []
        if len({position // run.length for region in regions for position in (region[0], region[-1])}) == 1:
            return self._one_value(regions)
        parts = shared(cut(regions, run.length), self._grain)
        return [self._launch("BroadcastScalar2D", part, [row[:1] for row in part]) for part in parts]

    def _inner(self, regions: Sequence[range]) -> list[Launch]:
        """Takes repeats of a vector. Where a region starts inside one, the vector is taken from there."""
        (length, is_run), (repeats, _), _ = self._axes
        fmt, name = self.output.format, self.operation.name
        is_offered = fmt.is_float and (name == "DIVIDE" or (name in _ARITHMETIC and fmt.size == 2 and length % 4 == 0))
        if is_run or not is_offered or piece_count(regions, length * repeats) > _MOST_RUNS:
            return []
        pieces = cut(regions, length * repeats)
        bodies = [piece[: len(piece) // length * length] for piece in pieces]
        rest = [piece[len(body) :] for piece, body in zip(pieces, bodies, strict=True) if len(body) < len(piece)]
        bodies = list(filter(None, bodies))
        groups = [list(group) for _, group in groupby(bodies, len)]
        if len(groups) <= 2:
            found = [self._inner_launch("1D", group, length) for group in groups]
        else:
            found = [self._inner_launch("2D", part, length) for part in shared(bodies, length)]
        return found + self._plain(rest) if found and rest else found

    def _inner_launch(self, form: str, regions: Sequence[range], length: int) -> Launch:
        b = [region[:length] for region in regions]
        return self._launch(f"BroadcastVectorInner{form}", regions, b, slices=len(regions) if form == "1D" else 1)

    def _outer(self, regions: Sequence[range]) -> list[Launch]:
        """Takes rows of one repeated value each, with values that may come round again."""
        (columns, is_run), (values, _), (repeats, _) = self._axes
        period = columns * values * repeats
        is_offered = self.output.format.is_float and self.operation.name in _ARITHMETIC
        if not is_run or not is_offered or piece_count(regions, period) > WORKERS:
            return []
        name = "BroadcastVectorOuterBy" + ("Row" if columns < WORKERS * self._lanes else "Column") + "1D"
        vertex, found = self._vertex(name, allow_misaligned=columns % self._lanes != 0), []
        rest: list[range] = []
        for piece in cut(regions, period):
            body = range(round_up(piece.start, columns), piece.stop - piece.stop % columns)
            rest += filter(None, [range(piece.start, body.start), range(body.stop, piece.stop)]) if body else [piece]
            if body:
                b = body[: columns * values : columns]
                case = vertex.sizing.case(Size((len(body) // columns, columns), is_grid=True), Size((len(b),)))
                found.append(Launch(self.tile, vertex, case, self._feeds(vertex, [body], [b]), [body]))
        return found + self._plain(rest) if found and rest else found

    def _ternary(self, regions: Sequence[range]) -> list[Launch]:
        first, second, third = (self.uses_broadcast_vertices and operand.size == 1 for operand in self.operands)
        if self.operation.has_bounds:
            name = "BroadcastClamp" if second and third else "Clamp"
        elif third:
            name = "BroadcastSelectorSelect"
        else:
            name = "BroadcastSelect" if first and second else "Select"
        return [self._launch(name, part, [part[0][:1]]) for part in shared(regions, self._grain)]

    def _launch(self, name: str, regions: Sequence[range], b: Sequence[range] = (), slices: int = 1) -> Launch:
        """`b` is where the broadcast operands are read."""
        vertex = self._vertex(name)
        is_2d = any(operand.is_ragged for operand in vertex.spec.signature.operands)
        size, size2 = (Size(tuple(map(len, each)) if is_2d else (total(each),)) for each in (regions, b))
        case = vertex.sizing.case(size, size2, slices)
        return Launch(self.tile, vertex, case, self._feeds(vertex, regions, b), regions)

    def _feeds(self, vertex: Subject, regions: Sequence[range], b: Sequence[range]) -> list[Feed]:
        pairs = zip(self.operands, vertex.spec.signature.inputs, strict=True)
        return [Feed(tensor, self.output.shape, regions if field.is_full else b) for tensor, field in pairs]

    def _vertex(self, name: str, allow_misaligned: bool | None = None) -> Subject:
        if self.in_place and self.operation is not CAST:
            name += "InPlace"
        return vertex_named(name, self.operation, self.operands[0].format, self.output.format, allow_misaligned)

    def _suits_1d(self, regions: Sequence[range]) -> bool:
        return len(regions) == 1 and len(regions[0]) <= _MOST_VECTORS * self._lanes

    @property
    def _axes(self) -> list[Axis]:
        """Returns the innermost three axes of the second operand."""
        return [*axes_of(self.operands[1].shape, self.output.shape), *[Axis(1, False)] * 3][:3]

    @property
    def _lanes(self) -> int:
        return VECTOR_BYTES // self.operands[0].format.size

    @property
    def _grain(self) -> int:
        return max(self._lanes, _LEAST_GRAIN)


def _estimate(launch: Launch) -> int:
    assert launch.subject.estimate
    return launch.subject.estimate(launch.subject.spec, launch.case)
