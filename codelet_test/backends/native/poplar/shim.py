"""The source that includes a user's files, binds a vertex's fields and runs it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from codelet_test.backends.native.build_spec import BuildRetry
from codelet_test.backends.native.poplar.binding import Buffer, buffer_of
from codelet_test.backends.native.poplar.dialect import FOLDER
from codelet_test.backends.native.poplar.fields import Declaration, Field
from codelet_test.backends.native.poplar.source import Source
from codelet_test.backends.native.poplar.wiring import LATER_INPUT, Wiring
from codelet_test.frozen import frozen
from codelet_test.model.signature import Operand
from codelet_test.numerics.formats import QUARTER, Format


@frozen
class VertexShim:
    code: str
    retries: Sequence[BuildRetry] = ()

    def text(self, applied: frozenset[str]) -> str:
        return self.code


class Body(NamedTuple):
    """What a shim does to set a vertex up."""

    # By the name of each variable that the call may use: its declaration.
    variables: dict[str, str]
    # One for each field.
    statements: list[str]
    # The format and the scale of the quarter operands, if there are any.
    quarter: Format | None
    # A vertex of scalar edges handles one element.
    is_per_element: bool = False


def vertex_shim(source: Source, declaration: Declaration, body: Body, setup: str, is_per_worker: bool) -> VertexShim:
    """`is_per_worker` says that the runtime calls it for each worker. If not, one call runs them all."""
    workers = ["ct->ct_worker"] if is_per_worker else map(str, range(declaration.workers))
    function = [
        "static void ct_run(const ct_call *ct) {",
        *(f"[[maybe_unused]] {each};" for each in body.variables.values()),
        f"poplar::ct_metadata = {_packed_metadata(body.quarter)};",
        '#line 1 "--setup"',
        setup,
        "; for (; i < n; i++) {" if body.is_per_element else "; {",
        "ct_poplar::instance<ct_vertex> ct_vertex_state(ct);",
        *(f'#line 1 "--call"\n{statement}' for statement in body.statements),
        *(f"ct_vertex_state.run({worker});" for worker in workers),
        "}}",
    ]
    lines = [
        # First, so that the user's macros can't change it.
        f'#include "{FOLDER / "harness" / "bind.hpp"}"',
        *source.lines,
        *(f"#undef {name}" for name in body.variables),
        declaration.type.inside("\n".join(function)),
        f"void ct_invoke(const ct_call *ct) {{ {declaration.type.namespace}::ct_run(ct); }}",
    ]
    return VertexShim("\n".join([*lines, ""]))


def wired_body(declaration: Declaration, wiring: Wiring, operands: dict[str, Operand]) -> Body:
    """Returns the set-up of a vertex whose operands are `a`, `b`, `c` and `out`."""
    sizes = {"n": "ct->ct_n", "nbytes": "ct->ct_bytes[0]", "rows": "ct->ct_row_count", "i": "0"}
    variables = {name: f"__SIZE_TYPE__ {name} = {value}" for name, value in sizes.items()}
    for index, (name, operand) in enumerate(operands.items()):
        variables[name] = f"auto *{name} = ({cxx_type(operand.format)} *)ct->ct_rows[{index}]"
    return Body(variables, list(_statements(declaration, wiring, operands)), wiring.quarter, wiring.rank == 0)


def cxx_type(fmt: Format) -> str:
    return "unsigned short" if fmt.name == "bfloat16" else fmt.printed


def _statements(declaration: Declaration, wiring: Wiring, operands: dict[str, Operand]) -> Iterator[str]:
    for field in declaration.fields:
        member, value = f"ct_vertex_state->{field.name}", wiring.binding.get(field)
        if value is not None and (name := wiring.operand_of(field)):
            first = ", i" if wiring.rank == 0 and operands[name].is_full else ""
            yield f"ct_vertex_state.connect({member}, {list(operands).index(name)}{first});"
        elif value is not None and (buffer := buffer_of(field, value)):
            # Where the field has the rows of `a`, `n` is the length of each.
            has_rows_of_a = field.rank == 2 and buffer.rows is None
            n = "ct->ct_bytes[ct_row * ct->ct_operands] / sizeof *a" if has_rows_of_a else "ct->ct_n"
            yield buffer_statement(field, buffer._replace(rows=buffer.rows or "rows"), f"__PTRDIFF_TYPE__ n = {n};")
        elif value == "n" and field.rank:
            yield f"ct_vertex_state.set_row_lengths({member}, sizeof *a);"
        else:
            yield value_statement(field, value and re.sub(rf"^({LATER_INPUT})$", r"\1[0]", value))


def value_statement(field: Field, value: str | None) -> str:
    """Returns what gives a field the value of a C++ expression; or, for None, that of its initialiser."""
    member = f"ct_vertex_state->{field.name}"
    if value is None:
        escaped = "".join(f"\\x{byte:02x}" for byte in field.initial_bytes)
        return f'ct_vertex_state.set_bytes({member}, "{escaped}");'
    value = "poplar::ct_metadata" if value == "metadata" else re.sub(r"\bscalar\s*\(\s*(\w+)\s*\)", r"\1[0]", value)
    values = value[1:-1].strip() if value.startswith("{") and value.endswith("}") else value
    arguments = [member, f'"{field.name}"', values]
    return f"ct_vertex_state.set({', '.join(filter(None, arguments))});"


def buffer_statement(field: Field, buffer: Buffer, before_length: str = "") -> str:
    """`before_length` is C++ that declares what the length of row `ct_row` needs."""
    arguments = [
        f'ct_vertex_state->{field.name}, "{field.name}", ({buffer.rows or 1})',
        f"[&](__SIZE_TYPE__ ct_row) {{ {before_length} return ({buffer.length}); }}",
        "nullptr" if buffer.value is None else f"[&](__PTRDIFF_TYPE__ i) {{ return ({buffer.value}); }}",
    ]
    return f"ct_vertex_state.set_buffer({', '.join(arguments)});"


def _packed_metadata(quarter: Format | None) -> int:
    """Packs the format and the scale as `MetadataType` in QuarterFloat.hpp does."""
    fmt = quarter or QUARTER
    return (0x80 if fmt.mantissa_bits == QUARTER.mantissa_bits else 0) | fmt.scale & 0x3F
