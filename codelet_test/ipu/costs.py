"""What loops cost on a tile: the one table that both the estimator and the cycle counter read.

The figures are those of PopLibs' cycle estimators (lib/popops at 7eac0f2), in worker cycles.
"""

import tomllib
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from codelet_test.expr.operation import Expression
from codelet_test.expr.tree import Apply, Constant, Input, nodes_of
from codelet_test.ipu.dims import Extent, b_lengths_of, slices_of
from codelet_test.ipu.forms import CatalogueEntry
from codelet_test.model.case import Case
from codelet_test.model.limits import VECTOR_BYTES, WORKERS, ceil_div
from codelet_test.numerics.formats import FLOAT, HALF, Format
from codelet_test.operations.table import OPERATIONS


class Loop(NamedTuple):
    lanes: int
    per_pass: float
    # Paid once for each row, matrix row or slice that a worker works on.
    per_row: float = 0


# Of one-byte results for which PopLibs has no figure. The tile has no arithmetic on vectors of bytes.
BYTE_LOOP = Loop(1, 7)
# The extents of a selection between two rows by one condition, and of one between two values by a row of conditions.
_ONE_SELECTOR: tuple[Extent, ...] = ("full", "full", "scalar")
_TWO_CHOICES: tuple[Extent, ...] = ("scalar", "scalar", "full")


class Overhead(NamedTuple):
    # Tile cycles to start the workers, and worker cycles before and after the loops.
    launch: int
    entry: int


class Costs:
    """The costs of one vertex, which are worked out when they are first needed."""

    def __init__(self, entry: CatalogueEntry) -> None:
        self._entry = entry

    @cached_property
    def overhead(self) -> Overhead:
        return _overhead(self._entry)

    @cached_property
    def loop(self) -> Loop:
        return _loop(self._entry)

    def loops(self, case: Case) -> list[Loop]:
        """Returns the loop of each row. VectorInner picks it by the length of B and the number of repeats."""
        form = self._entry.form
        if form.broadcast != "inner":
            return [self.loop] * len(case.rows)
        slices = slices_of(case)
        return [
            _inner_loop(self._entry, b_length // slices, ceil_div(length // b_length, form.workers), slices)
            for length, b_length in zip(case.rows, b_lengths_of(case), strict=True)
        ]


def _overhead(entry: CatalogueEntry) -> Overhead:
    form, operation = entry.form, entry.operation.name
    if isinstance(entry.operation, Expression) and not form.is_2d:
        return Overhead(11, 20 + 3 * len(form.inputs))  # As BinaryOp1D, with a pointer for each input.
    if form.family == "reduce":
        return Overhead(0, 18 if form.in_place else 17)
    if form.family == "scaled":
        if form.workers > 1:
            return Overhead(11, 8)
        return Overhead(0, 10 if operation != "FILL" else 7 if form.is_2d else 2)
    if form.family == "cast":
        fixed = _cast_loop(entry.data_type, entry.output_type).per_row
        if form.is_2d:
            return Overhead(0, 5)
        return Overhead(12, 18 + int(fixed)) if form.workers > 1 else Overhead(0, 5 + int(fixed))
    if form.broadcast == "inner":
        return _inner_overhead(entry)
    if form.family == "ternary":
        return Overhead(0, {_ONE_SELECTOR: 12, _TWO_CHOICES: 10}.get(form.extents, 5))
    if form.is_2d:
        return Overhead(0, 5 if form.extents == ("full", "full") and not form.in_place else 20)
    if form.family == "unary":
        return Overhead(20, 55 if form.in_place else 33 if operation == "EXPONENT" else 17)
    if form.broadcast == "full":
        return Overhead(11, 58 if form.in_place else 29 if entry.data_type == FLOAT else 26)
    if len(form.outputs) == 2:
        return Overhead(11, 56 if entry.output_type == HALF else 35)
    return Overhead(11, 15 if form.broadcast == "outer" else 20)


def _loop(entry: CatalogueEntry) -> Loop:
    form, operation, fmt = entry.form, entry.operation.name, entry.data_type
    if isinstance(entry.operation, Expression):
        return _fused_loop(entry.operation)
    if form.family == "cast":
        lanes, per_pass, fixed = _cast_loop(fmt, entry.output_type)
        return Loop(lanes, per_pass, 11 + fixed if form.is_2d else 0)
    if form.family == "reduce":  # Those of the continuous vertex, whose LOG_ADD is scalar C++.
        return Loop(1, 20, 12) if operation == "LOG_ADD" else Loop(VECTOR_BYTES // fmt.size, 1, 12)
    if form.family == "scaled":
        return _scaled_loop(entry)
    if form.family == "ternary":
        return _ternary_loop(operation, fmt, form.extents)
    if len(form.outputs) == 2:
        return Loop(2, 23) if entry.output_type == HALF else Loop(1, 8)
    table = form.family if form.broadcast == "full" else "broadcast"
    lanes, per_pass, _ = _table_loop(table, form.in_place, operation, FLOAT if form.converts else fmt)
    if form.broadcast == "outer":
        return Loop(lanes, per_pass, 25 if entry.allow_misaligned else 7)
    if form.broadcast == "per-row" and fmt.is_float and operation in ("ADD", "SUBTRACT", "MULTIPLY"):
        per_pass += 3  # The other scalar forms have these three in assembly.
    return Loop(lanes, per_pass, 28 if form.is_2d and form.broadcast != "full" else 0)


@cache
def _tables() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def _table_loop(table: str, in_place: bool, operation: str, fmt: Format) -> Loop:
    for name in (f"{table}-in-place", table) if in_place else (table,):
        for entry in _tables()[name].get(operation, "").split(","):
            if fmt.name in entry.split():
                cycles, _, lanes = entry.split()[-1].partition("/")
                return Loop(int(lanes or 1), int(cycles))
    # PopLibs has no such vertex, so no figure: one 64-bit vector a pass, at the cost of its plainest C++ loop.
    gives_bool = operation in OPERATIONS and OPERATIONS[operation].gives_bool
    return BYTE_LOOP if fmt.size == 1 or gives_bool else Loop(VECTOR_BYTES // fmt.size, 7)


def _fused_loop(expression: Expression) -> Loop:
    """Returns a model, as PopLibs has no figure: its steps' own loops, less a cycle for each 64-bit access saved."""
    nodes = dict.fromkeys(nodes_of(expression.node))
    lanes = VECTOR_BYTES // min(fmt.size for fmt in (*expression.input_formats, expression.node.format))
    cycles = passes = 0.0
    separate_bytes = 0
    for step in (node for node in nodes if isinstance(node, Apply)):
        name, source = step.operation.name, step.arguments[0].format
        loaded = [each for each in step.arguments if not isinstance(each, Constant)]
        if name == "CAST":
            own = _cast_loop(source, step.format)
        elif step.operation.arity == 3:
            own = _ternary_loop(name, source)
        else:
            table = "unary" if step.operation.arity == 1 else "binary" if len(loaded) == 2 else "broadcast"
            own = _table_loop(table, False, name, source)
        cycles += own.per_pass * lanes / own.lanes
        passes += lanes / own.lanes
        separate_bytes += sum(each.format.size for each in (step, *loaded))
    fused_bytes = expression.node.format.size + sum(node.format.size for node in nodes if isinstance(node, Input))
    saved = (separate_bytes - fused_bytes) * lanes / VECTOR_BYTES
    return Loop(lanes, max(cycles - saved, passes, fused_bytes * lanes / VECTOR_BYTES))


def _ternary_loop(operation: str, fmt: Format, extents: tuple[Extent, ...] = ()) -> Loop:
    if operation == "CLAMP":
        return Loop(VECTOR_BYTES // fmt.size, 2, 6) if fmt.is_float else Loop(1, 7, 6)
    if extents == _ONE_SELECTOR:  # A copy, by words.
        return Loop(max(4 // fmt.size, 1), max(fmt.size // 4, 1), 35)
    if extents == _TWO_CHOICES:
        return {1: Loop(4, 17, 66), 2: Loop(1, 4, 27)}.get(fmt.size, Loop(1, 4, 8))
    return Loop(1, 5, 6)


def _scaled_loop(entry: CatalogueEntry) -> Loop:
    """Returns the loop of the vertices that make no promise about memory elements, on operands close together."""
    fmt, is_shared = entry.data_type, entry.form.workers > 1
    if entry.operation.name == "FILL":
        return Loop(VECTOR_BYTES // fmt.size, 1, 3 if fmt.size == 8 else 19)
    if not fmt.is_float:
        return Loop(1, 26 / 3, 2) if is_shared else Loop(1, 5, 7)
    b, scale = entry.input_type(1), entry.input_type(2)
    if b.size > fmt.size:
        return Loop(4, 5, 16)
    if scale.size > fmt.size:  # It first checks whether the scales are exact enough in the data's type.
        return Loop(2, 5, 40) if len(entry.form.inputs) == 4 else Loop(2, 4, 35)
    return Loop(VECTOR_BYTES // fmt.size, 3, 24 if is_shared else 20)


def _cast_loop(source: Format, target: Format) -> Loop:
    """Returns a loop whose `per_row` is the cost of entering the conversion routine."""
    is_char = {"char", "schar", "uchar"}.__contains__
    pair = (source.name, target.name)
    if target.is_integer and target.size == 8:
        return Loop(1, 5 if source.name in ("int", "char", "short") else 4, 3)
    if source.name == "quarter" and is_char(target.name):
        return Loop(4, 14)
    if is_char(source.name) and target.name == "quarter":
        return Loop(4, 18.5)
    if source == HALF and is_char(target.name):
        return Loop(4, 16, 13)
    return {
        ("uchar", "half"): Loop(4, 9, 11),
        ("quarter", "quarter"): Loop(4, 6.5),
        ("half", "quarter"): Loop(8, 2, 22),
        ("quarter", "half"): Loop(4, 1, 21),
        ("float", "half"): Loop(4, 2, 21),
        ("half", "float"): Loop(2, 1, 20),
    }.get(pair, Loop(1, 2, 19))


def _inner_overhead(entry: CatalogueEntry) -> Overhead:
    if entry.form.is_2d:
        return Overhead(0, 9 if entry.operation.name == "DIVIDE" else 7)
    half, float_ = {"DIVIDE": (24, 19), "MULTIPLY": (45, 36)}.get(entry.operation.name, (22, 20))
    return Overhead(17, half if entry.data_type == HALF else float_)


def _inner_loop(entry: CatalogueEntry, b_length: int, repeats: int, slices: int) -> Loop:
    """Returns the loop of a routine that walks down the repeats once for each `lanes` elements of B, a column."""
    operation, form, is_half = entry.operation.name, entry.form, entry.data_type == HALF
    lanes, per_pass, per_column, fixed = _inner_routine(entry, b_length, repeats)
    if form.is_2d:
        fixed += (13 if operation == "MULTIPLY" else 15) if is_half else 9
    else:
        fixed += 17 if slices > 1 else 0
        fixed += 7 / slices if is_half and b_length % 2 and operation != "DIVIDE" else 0
    return Loop(lanes, per_pass, fixed + per_column * ceil_div(b_length, lanes))


def _inner_routine(entry: CatalogueEntry, b_length: int, repeats: int) -> tuple[int, float, float, float]:
    """Returns the lanes; and the cycles per pass, per column and per call."""
    operation, is_odd = entry.operation.name, b_length % 2 == 1
    if entry.data_type != HALF:
        if operation != "DIVIDE":
            return 1, 2, 8, 7
        return (1, 4, 5, 9) if is_odd else (2, 6, 5, 10)
    if operation == "DIVIDE":
        if b_length == 1:
            return 2, 8, 0, 20 if repeats > 1 else 16
        return (2, 9.5, 0, 10 + 3.75 * repeats) if is_odd else (2, 8, 5, 14)
    if operation == "MULTIPLY":
        if b_length % 4:
            return 1, 9, 5, 8
        if entry.form.in_place and entry.form.workers == WORKERS:
            return 4, 2, 7, 9
        return (4, 2, 7, 13) if b_length > 2044 or repeats < 2 else (4, 1, 9, 13)
    if b_length % 8 == 0 and b_length <= 2048:
        return (8, 2, 5, 11) if repeats == 1 else (8, 2, 13, 12)
    if b_length % 4 == 0 and b_length <= 2048 and repeats > 1:
        return 4, 1, 11, 15
    return 1, 9, 5, 15 if repeats > 1 else 13
