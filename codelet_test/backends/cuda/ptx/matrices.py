"""The instructions of the tensor cores, in which a warp's lanes hold a matrix between them.

runtime/fragments.h says which lane holds what. A product's terms are added in double and rounded once. A GPU keeps
fewer bits, and does not say how many.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from codelet_test.backends.cuda.ptx.floats import value_of
from codelet_test.backends.cuda.ptx.form import Form, Row, UnsupportedError, as_tuple, c_type
from codelet_test.backends.cuda.ptx.memory import space_of
from codelet_test.backends.cuda.ptx.parse import bits_in
from codelet_test.backends.cuda.ptx.warps import meeting

# On a GPU these are done for all lanes at once. So after each, the encoder has the lanes wait for each other again.
MATRIX_TRANSFERS = ("ldmatrix", "stmatrix", "wmma.load", "wmma.store")
_SHAPE = r"m(\d+)n(\d+)k(\d+)"
_TYPES = "f16 bf16 tf32 f32 f64 s8 u8 s32 e4m3 e5m2"
_SHARED = "shared(::cta)?"
_ROW_ALIGNMENT = 16


class _Fragment(NamedTuple):
    """A lane's part of a matrix. B is held transposed, so that its rows, like those of A, run along k."""

    rows: int
    columns: int
    type: str
    # How many neighbours in a row one lane holds.
    run: int

    @property
    def bits(self) -> int:
        return bits_in(self.type)

    @property
    def length(self) -> int:
        return self.rows * self.columns // 32

    @property
    def register_count(self) -> int:
        return self.length * min(self.bits, 32) // 32

    @property
    def in_c(self) -> str:
        return f"(struct fragment){{{self.rows}, {self.bits}, {self.run}}}"

    def value_of(self, bits: str) -> str:
        return f"(double)({c_type(self.type)}){bits}" if self.type[0] in "su" else value_of(bits, self.type)


def _fragment(form: Form, matrix: str, type_name: str) -> _Fragment:
    shapes = [match.groups() for word in form.words if (match := re.fullmatch(_SHAPE, word))]
    m, n, k = map(int, shapes[0])
    if matrix in ("c", "d"):
        return _Fragment(m, n, type_name, 2)
    run = max(32 // bits_in(type_name), 1)
    if k < 4 * run:  # In m8n8k4 for half, a warp computes four products.
        raise UnsupportedError
    return _Fragment(m if matrix == "a" else n, k, type_name, run)


def _whole_warp(form: Form, given: Sequence[str] = ()) -> str:
    trap = 'gpu_trap(t, i, "ran a matrix instruction without all 32 lanes of its warp");'
    return f"{meeting(form, '~0u', given)} if (t->met != ~0u) {trap}"


def _packed(name: str, registers: Sequence[str]) -> str:
    return f"uint64_t {name}[] = {{{', '.join(registers)}}};"


def _unpacked(name: str, registers: Sequence[str], count: int) -> str:
    """A fragment of halves has eight registers whatever its shape, and repeats itself to fill them."""
    return " ".join(f"{register} = {name}[{at % count}];" for at, register in enumerate(registers))


def _transfer_tiles(form: Form) -> str:
    """Lane `8 * tile + row` gives that row's address. A lane has two neighbours of a row or, if `trans`, a column."""
    is_load = form.name == "ldmatrix"
    registers, address = form.operands if is_load else form.operands[::-1]
    registers, space = as_tuple(registers), space_of(form, address)
    lines = [_whole_warp(form, [address]), "uint32_t pair;"]
    lines.append(f"if (t->lane < {8 * len(registers)}) gpu_check_alignment(t, i, {space}, t->given[0], 16);")
    group, first = "t->lane / 4", "t->lane % 4 * 2"
    # The row, the column and the bytes of each access.
    parts = [(first, group, 2), (f"{first} + 1", group, 2)] if form.has("trans") else [(group, first, 4)]
    for tile, register in enumerate(registers):
        accesses = " ".join(
            f"gpu_{'load' if is_load else 'store'}(t, i, {space}, t->received[{8 * tile} + {row}][0] + 2 * ({column}), "
            f"{size}, PLAIN, (uint16_t *)&pair + {half});"
            for half, (row, column, size) in enumerate(parts)
        )
        lines.append(f"{accesses} {register} = pair;" if is_load else f"pair = {register}; {accesses}")
    return " ".join(lines)


def _transpose(form: Form) -> str:
    target, source = form.operands
    low, high = (
        f"element_at((struct fragment){{8, 16, 2}}, t->received, 0, t->lane % 4 * 2 + {half}, t->lane / 4)"
        for half in (0, 1)
    )
    return f"{_whole_warp(form, [source])} {target} = {low} | {high} << 16;"


def _transfer_fragment(form: Form) -> str:
    is_load, matrix = form.has("load"), form.choice({name: name for name in "abcd"})
    registers, address = form.operands[:2] if is_load else form.operands[1::-1]
    registers, space = as_tuple(registers), space_of(form, address)
    fragment = _fragment(form, matrix, form.type)
    size, is_transposed = fragment.bits // 8, form.has("col") != (matrix == "b")
    line, along = ("at.column", "at.row") if is_transposed else ("at.row", "at.column")
    stride = form.operands[2] if form.operands[2:] else fragment.rows if is_transposed else fragment.columns
    if is_load:
        held, ending = (
            f"uint64_t held[{len(registers)}] = {{0}};",
            _unpacked("held", registers, fragment.register_count),
        )
        access = f"uint64_t v = 0; gpu_load(t, i, {space}, address, {size}, PLAIN, &v); put_element(f, held, e, v);"
    else:
        held, ending = _packed("held", registers), ""
        access = f"uint64_t v = element_of(f, held, e); gpu_store(t, i, {space}, address, {size}, PLAIN, &v);"
    return f"""{_whole_warp(form)} const struct fragment f = {fragment.in_c}; {held}
        for (int e = 0; e < {fragment.length}; e++) {{
          struct position at = position_of(f, t->lane, e);
          uint64_t start = {address} + (int64_t)(int32_t){stride} * {line} * {size}, address = start + {along} * {size};
          if (start % {_ROW_ALIGNMENT}) gpu_check_alignment(t, i, {space}, start, {_ROW_ALIGNMENT});
          {access}
        }} {ending}"""


def _multiply(form: Form) -> str:
    """D = A * B + C. For halves, `wmma` names only the types of D and C."""
    types = form.types if len(form.types) == 4 else [form.types[0], "f16", "f16", form.types[1]]
    d, a, b, c = (_fragment(form, matrix, type_name) for matrix, type_name in zip("dabc", types, strict=True))
    targets, left, right, addends = map(as_tuple, form.operands)
    if d.type == "s32":
        result = "limited(sum, INT32_MIN, INT32_MAX)" if form.has("satfinite") else "(int64_t)sum"
    elif form.has("satfinite"):
        raise UnsupportedError
    else:
        result = "to_f64(sum)" if d.type == "f64" else f"to_{d.type}(sum, NEAREST)"
    x = a.value_of(f"element_at({a.in_c}, t->received, 0, at.row, k)")
    y = b.value_of(f"element_at({b.in_c}, t->received, {len(left)}, at.column, k)")
    step = f"sum = fma({x}, {y}, sum)" if d.type == "f64" else f"sum += {x} * {y}"
    return f"""{_whole_warp(form, [*left, *right])} {_packed("c", addends)} uint64_t d[{len(targets)}] = {{0}};
        for (int e = 0; e < {d.length}; e++) {{
          struct position at = position_of({d.in_c}, t->lane, e);
          double sum = {c.value_of(f"element_of({c.in_c}, c, e)")};
          for (int k = 0; k < {a.columns}; k++) {step};
          put_element({d.in_c}, d, e, {result});
        }} {_unpacked("d", targets, len(targets))}"""


ROWS = (
    Row("ldmatrix.sync.aligned.m8n8 stmatrix.sync.aligned.m8n8", "b16", _transfer_tiles, f"x[124]|trans|{_SHARED}"),
    Row("movmatrix.sync.aligned.m8n8.trans", "b16", _transpose),
    Row("mma.sync.aligned.row.col", _TYPES, _multiply, f"{_SHAPE}|satfinite|rn"),
    Row("wmma.load wmma.store", _TYPES, _transfer_fragment, f"[abcd]|sync|aligned|row|col|{_SHAPE}|global|{_SHARED}"),
    Row("wmma.mma", _TYPES, _multiply, f"sync|aligned|row|col|{_SHAPE}|satfinite|rn"),
    Row("matrix_transferred", "", _whole_warp),
)
