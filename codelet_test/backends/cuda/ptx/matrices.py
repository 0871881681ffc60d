"""The instructions of the tensor cores, in which a warp's lanes hold a matrix between them.

A product's terms are added in double and rounded once. A GPU keeps fewer bits, and does not say how many.
"""

from codelet_test.backends.cuda.ptx.floats import bits_of, value_of
from codelet_test.backends.cuda.ptx.form import Form, Row, UnsupportedError, as_tuple
from codelet_test.backends.cuda.ptx.memory import space_of
from codelet_test.backends.cuda.ptx.warps import meeting

_WHOLE_WARP = 'if (t->met != ~0u) gpu_trap(t, i, "ran a matrix instruction without all 32 lanes of its warp");'


def _load_matrices(form: Form) -> str:
    """Lane `8 * matrix + row` gives that row's address. A lane gets two neighbours of a row or, transposed, of a column."""
    targets, address = as_tuple(form.operands[0]), form.operands[1]
    space, lines = space_of(form, address), [meeting(form, "~0u", [address]), _WHOLE_WARP, "uint16_t v[2];"]
    lines.append(f"if (t->lane < {8 * len(targets)}) gpu_check_alignment(t, i, {space}, t->given[0], 16);")
    row, column = (
        ("t->lane % 4 * 2 + h", "t->lane / 4") if form.has("trans") else ("t->lane / 4", "t->lane % 4 * 2 + h")
    )
    for matrix, target in enumerate(targets):
        element = f"t->received[{8 * matrix} + {row}][0] + 2 * ({column})"
        lines.append(f"for (int h = 0; h < 2; h++) gpu_load(t, i, {space}, {element}, 2, PLAIN, v + h);")
        lines.append(f"{target} = v[0] | (uint32_t)v[1] << 16;")
    return " ".join(lines)


def _multiply(form: Form) -> str:
    """For 16 x 8 results. Lanes come in groups of four: a group holds rows g and g + 8 of A and of D, and column g of B."""
    (result, factor, _, added), (targets, left, right, addends) = form.types, map(as_tuple, form.operands)
    if factor not in ("f16", "bf16") or len(left) != 2 * len(right):
        raise UnsupportedError

    def term(lane: str, register: str) -> str:
        return value_of(f"t->received[4 * ({lane}) + k % 8 / 2][{register}] >> k % 2 * 16", factor)

    def part(type_name: str, registers: tuple[str, ...], at: int) -> tuple[str, int]:
        return (registers[at], 0) if type_name == "f32" else (registers[at // 2], at % 2 * 16)

    lines = [meeting(form, "~0u", [*left, *right]), _WHOLE_WARP, "double d[4];"]
    for at in range(4):
        product = f"{term('t->lane / 4', f'k / 8 * 2 + {at // 2}')} * {term(f't->lane % 4 * 2 + {at % 2}', f'{len(left)} + k / 8')}"
        lines.append(f"d[{at}] = {value_of('{} >> {}'.format(*part(added, addends, at)), added)};")
        lines.append(f"for (int k = 0; k < {8 * len(right)}; k++) d[{at}] += {product};")
    for at in range(4):
        register, shift = part(result, targets, at)
        lines.append(f"{register} {'|=' if shift else '='} {bits_of(f'd[{at}]', result, form, False)} << {shift};")
    return " ".join(lines)


ROWS = (
    Row("ldmatrix.sync.aligned.m8n8", "b16", _load_matrices, r"x[124]|trans|shared(::cta)?"),
    Row("mma.sync.aligned.row.col", "f16 bf16 f32", _multiply, "m16n8k8|m16n8k16"),
)
