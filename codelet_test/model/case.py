"""A test record: one vertex at one size and alignment."""

import math
from typing import NamedTuple

from codelet_test.errors import UsageError
from codelet_test.model.limits import MAX_ELEMENTS, PERIOD, VECTOR_BYTES, WINDOW, round_up
from codelet_test.model.subject import Operand, Vertex
from codelet_test.plan.sizes import Size

# By an input's name: a number, "lowest" or "highest".
InputValues = tuple[tuple[str, str], ...]


class Case(NamedTuple):
    vertex: Vertex
    size: Size
    # Row lengths of the full operands, and of a broadcast one or of a reduction's output.
    rows: tuple[int, ...]
    broadcast_rows: tuple[int, ...] = ()
    align: int = 0
    # Where in the seed's stream of values the data starts, if not at the place that size and alignment give.
    data_start: int | None = None
    # VectorOuter: the length of the matrix's rows. VectorInner1D: the number of slices.
    columns: int = 0
    slices: int = 1
    # Bytes from the first operand to the second, if the user chose them.
    operand_distance: int | None = None
    # The name of the one operand that `align` is for, if the others are aligned.
    align_only: str | None = None
    # By name: the operands that start at an offset of their own, in place of `align`.
    offsets: tuple[tuple[str, int], ...] = ()
    # How often the kernel is called in one process. The last call's result is judged.
    calls: int = 1
    # The inputs whose elements all have one value, in place of drawn ones.
    input_values: InputValues = ()
    # Past MAX_ELEMENTS: the length that the kernel sees. `rows` is what is drawn, and the device repeats it.
    stretched_to: int = 0

    def offset_of(self, operand: Operand) -> int:
        """How far past an aligned address its rows start."""
        offset = self.align if self.align_only in (None, operand.name) else 0
        if self.offsets:
            offset = dict(self.offsets).get(operand.name, offset)
        return offset - offset % operand.alignment

    def rows_of(self, operand: Operand) -> tuple[int, ...]:
        """Their lengths in items."""
        if operand.per > 1:
            return tuple(length // operand.per for length in self.rows)
        return self.rows if operand.extent == "full" else (1,) if operand.extent == "scalar" else self.broadcast_rows

    @property
    def output_rows(self) -> tuple[int, ...]:
        return self.rows_of(self.vertex.outputs[0])

    @property
    def folds(self) -> tuple[int, ...]:
        """For a reduction: how many elements each output is made from."""
        return self.size.rows

    @property
    def elements(self) -> int:
        return sum(self.rows)

    @property
    def at_full_length(self) -> "Case":
        """With the rows that the kernel sees."""
        return self._replace(rows=(self.stretched_to,), stretched_to=0) if self.stretched_to else self

    @property
    def is_too_long(self) -> bool:
        return self.vertex.length_limit is not None and max(self.rows) > self.vertex.length_limit.most

    @property
    def placements(self) -> list["Case"]:
        return self.vertex.placer.placed(self) if self.vertex.placer else [self]

    @property
    def obstacle(self) -> str | None:
        return self.vertex.placer.obstacle(self) if self.vertex.placer else None

    @property
    def name(self) -> str:
        """The vertex and its sizes, as PopLibs words them, without the padding between."""
        return f"{self.vertex.label} {self.description}"

    @property
    def description(self) -> str:
        if self.stretched_to:
            return self.at_full_length.description
        shape = self.vertex.shape
        if shape.family == "reduce":
            text = f"[{self.size}]" if self.size.is_grid else f"[{_joined(self.rows)}]"
        elif len(shape.inputs) > 1:
            first, *others = self.vertex.inputs
            is_grid = shape.second == "outer" or (shape.is_2d and self.size.is_grid and first.extent == "full")
            lengths = str(self.size) if is_grid else _joined(self.rows_of(first))
            text = f"{first.name}: [{lengths}]"
            for other in others:
                text += f";  {other.name}: [{_joined(self.rows_of(other))}]"
        else:
            text = f"[{_joined(self.rows)}]"
        if self.align:
            text += f"  offs:{self.align}" + (f" ({self.align_only} only)" if self.align_only else "")
        if self.offsets:
            text += "  offs:" + ",".join(f"{name}={offset}" for name, offset in self.offsets)
        if self.input_values:
            text += "  all:" + ",".join(map("=".join, self.input_values))
        if self.calls > 1:
            text += f"  calls:{self.calls}"
        if self.vertex.placer and self.operand_distance is not None:
            text += f"  apart:{self.operand_distance}" if self.operand_distance else "  adjacent"
        return text if self.data_start is None else f"{text}  start:{self.data_start}"

    @property
    def flags(self) -> list[str]:
        """The flags that select this test and no other."""
        flags = [*self.vertex.flags, "--size", str(self.size)]
        if self.vertex.shape.second in ("inner", "outer"):
            flags += ["--size2", str(Size(self.broadcast_rows))]
        if self.offsets:
            flags += ["--align-each", *(f"{name}={offset}" for name, offset in self.offsets)]
        if self.input_values:
            flags += ["--input-value", *map("=".join, self.input_values)]
        for flag, value, default in (
            ("--calls", self.calls, 1),
            ("--b-slices", self.slices, 1),
            ("--align-start", self.align, 0),
            ("--align-only", self.align_only, None),
            ("--data-start", self.data_start, None),
            ("--offset-operands", self.operand_distance, None),
        ):
            if value != default:
                flags += [flag, str(value)]
        return flags


def _joined(rows: tuple[int, ...]) -> str:
    return str(rows[0]) if len(rows) == 1 else ",".join(map(str, rows))


def sized(vertex: Vertex, size: Size, size2: Size | None = None, slices: int = 1) -> Case:
    """The test of `vertex` at a size, read as PopLibs reads it for that shape."""
    shape = vertex.shape
    if size.length > MAX_ELEMENTS and len(size.numbers) == 1:
        return Case(vertex, size, (PERIOD * WINDOW,), () if shape.second == "full" else (1,), stretched_to=size.length)
    if shape.second == "outer":
        return _outer(vertex, size, size2)
    if size.is_grid and shape.is_continuous:
        return Case(vertex, size, (size.length,), size.numbers[:1], columns=size.numbers[1])
    if not shape.is_2d and (len(size.numbers) > 1):
        size = Size((size.length,))
    rows = size.rows
    if shape.second == "full":
        return Case(vertex, size, rows)
    if shape.second == "inner":
        return _inner_2d(vertex, size, size2) if shape.is_2d else _inner_1d(vertex, size, size2, slices)
    return Case(vertex, size, rows, (len(rows) if shape.second == "per-row" or shape.family == "reduce" else 1,))


def _default_divisor(length: int) -> int:
    if length % 2 == 0:
        return 2
    return next((d for d in range(3, math.isqrt(length), 2) if length % d == 0), 1)


def _outer(vertex: Vertex, size: Size, size2: Size | None) -> Case:
    rows = size.numbers[0] if size.is_grid else _default_divisor(size.length)
    columns = size.length // rows
    if not vertex.allow_misaligned:
        columns = round_up(columns, VECTOR_BYTES // vertex.data_type.size)
    b_length = size2.numbers[0] if size2 else max(rows - 1, 1)
    if b_length == 0:
        raise UsageError(f"--size2 0: {vertex.name} needs at least 1 element in B", "--size2")
    return Case(vertex, Size((rows, columns), is_grid=True), (rows * columns,), (b_length,), columns=columns)


def _inner_1d(vertex: Vertex, size: Size, size2: Size | None, slices: int) -> Case:
    if size.length % slices:
        raise UsageError(f"--b-slices {slices} must divide the size {size} for {vertex.name}", "--b-slices")
    b_length = size2.length if size2 else slices * _default_divisor(size.length // slices)
    _check_divides(vertex, b_length, size.length)
    if b_length % slices:
        raise UsageError(f"--b-slices {slices} must divide --size2 {b_length} for {vertex.name}", "--b-slices")
    return Case(vertex, size, size.rows, (b_length,), slices=slices)


def _inner_2d(vertex: Vertex, size: Size, size2: Size | None) -> Case:
    rows = size.rows
    b_rows = size2.rows if size2 and len(size2.rows) == len(rows) else tuple(map(_default_divisor, rows))
    for b_length, length in zip(b_rows, rows, strict=True):
        _check_divides(vertex, b_length, length)
    return Case(vertex, size, rows, b_rows)


def _check_divides(vertex: Vertex, b_length: int, length: int) -> None:
    if b_length == 0 or length % b_length:
        divisors = (d for k in range(1, math.isqrt(length) + 1) if length % k == 0 for d in (k, length // k))
        nearest = min(divisors, key=lambda d: abs(d - b_length), default=1)
        raise UsageError(
            f"--size2 {b_length} must divide the row length {length} for {vertex.name}; "
            f"the nearest that does is {nearest}",
            "--size2",
        )
