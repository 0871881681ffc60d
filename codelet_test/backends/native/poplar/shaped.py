"""Binds a vertex's fields to the operands and the dimensions of a `--signature`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from codelet_test.backends.calls.call import Call, name_pattern
from codelet_test.backends.native.poplar.binding import Binding, Request, as_called, buffer_of, sounds_like_scratch
from codelet_test.backends.native.poplar.fields import Declaration, Direction, Field
from codelet_test.backends.native.poplar.shim import Body, buffer_statement, cxx_type, value_statement
from codelet_test.backends.native.poplar.wiring import SHORT_SPAN_LENGTH, can_point_at, unchecked_notes
from codelet_test.backends.native.shim import size_variables, stride_variable
from codelet_test.errors import Span, UsageError
from codelet_test.expr.arithmetic import read_arithmetic
from codelet_test.frozen import frozen
from codelet_test.model.shapes import strides_in, with_separate_rows
from codelet_test.model.signature import Operand, Signature

_WHOLE = re.compile(r"[&*]?\s*(\w+)(?:\s*\[\s*0\s*\])?|(?:scalar|inout)\s*\(\s*(\w+)\s*\)")


@frozen
class ShapedWiring:
    declaration: Declaration
    binding: Binding
    # The name of the operand that a field points at, for each that does.
    edges: dict[Field, str]
    # With the alignments that the fields need, and with a stride for each matrix that one of them holds as rows.
    signature: Signature

    @property
    def notes(self) -> tuple[str, ...]:
        return unchecked_notes(field for field in self.binding if field not in self.edges)

    def body(self) -> Body:
        operands = self.signature.operands
        sizes = size_variables(operands, self.signature.dims)
        variables = {name: f"__PTRDIFF_TYPE__ {name} = {value}" for name, value in sizes.items()}
        for index, operand in enumerate(operands):
            variables[operand.name] = f"auto *{operand.name} = ({cxx_type(operand.format)} *)ct->ct_rows[{index}]"
        quarter = next((operand.format for operand in operands if operand.format.name == "quarter"), None)
        return Body(variables, list(map(self._statement, self.declaration.fields)), quarter)

    def size_rules(self) -> Iterator[str]:
        """Yields what the sizes must meet for the fields to hold them."""
        for field, value in self.binding.items():
            if field in self.edges:
                if field.is_short_span and (operand := self.signature[self.edges[field]]).axes:
                    yield f"{_length_in_memory(operand, field.rank - 1)}<={SHORT_SPAN_LENGTH}"
            elif field.format and field.format.is_integer and (text := self._as_arithmetic(value)):
                if field.format.size < 4:
                    yield f"{text}<={int(field.format.highest)}"
                if "-" in text:
                    yield f"{text}>={int(field.format.lowest)}"

    def _as_arithmetic(self, value: str) -> str | None:
        """Returns a field's value as a rule can have it, if it follows from the sizes by plain arithmetic."""
        for use in reversed(list(strides_in(self.signature, value))):
            step = _step(use.operand, use.axis)
            step = f"({step}*{use.operand.format.size})" if use.in_bytes else step
            value = value[: use.start] + step + value[use.stop :]
        with suppress(UsageError):
            arithmetic = read_arithmetic(Span.of("--call", re.sub(r"(?i)\b([0-9]+)u?l*\b", r"\1", value)))
            if arithmetic.names and {*self.signature.variables, *self.signature.strides} >= set(arithmetic.names):
                return arithmetic.text if arithmetic.text in arithmetic.names else f"({arithmetic.text})"
        return None

    def _statement(self, field: Field) -> str:
        if field in self.edges:
            return self._connection(field, self.signature[self.edges[field]])
        if field not in self.binding:
            return value_statement(field, None)
        value = self._for_the_shim(self.binding[field])
        buffer = buffer_of(field, value)
        return buffer_statement(field, buffer) if buffer else value_statement(field, value)

    def _connection(self, field: Field, operand: Operand) -> str:
        arguments = f"ct_vertex_state->{field.name}, {self.signature.operands.index(operand)}"
        if field.rank < 2:
            return f"ct_vertex_state.connect({arguments});"
        rows, columns = (f"ct->ct_dims[{dim.index}] / {per}" for dim, per in operand.axes)
        row_step, step = (stride_variable(operand.name, axis, False) for axis in (0, 1))
        length = f"{columns} ? ({columns} - 1) * {step} + 1 : 0"
        return f"ct_vertex_state.connect_rows({arguments}, {rows}, {length}, {row_step});"

    def _for_the_shim(self, value: str) -> str:
        """Returns it with a variable for each stride, and with `s[0]` for each single value."""
        for use in reversed(list(strides_in(self.signature, value))):
            value = value[: use.start] + stride_variable(use.operand.name, use.axis, use.in_bytes) + value[use.stop :]
        if name := _operand_named(value, self.signature):
            return f"{name}[0]"
        for name in (operand.name for operand in self.signature.operands if not operand.axes):
            value = Call(value).substituted(rf"(?<!scalar\(){name_pattern(name)}(?!\s*\[)", f"{name}[0]").text
        return value


def shaped_wiring(request: Request, declaration: Declaration, signature: Signature) -> ShapedWiring:
    """Fields that the call leaves out get the operand or the dimension of their own name."""
    fields = declaration.fields
    binding = as_called(request, fields)
    names = [*signature.variables] + [
        each.name for each in signature.operands if not _is_bound(each, binding, signature)
    ]
    binding |= {field: field.name for field in fields if field not in binding and field.name in names}
    if not request.arguments:
        binding |= _edges_in_order(fields, binding, signature)
    _check_complete(request, fields, binding, signature)
    edges = {}
    for field, value in binding.items():
        name = _operand_named(value, signature)
        if name and _points_at(field, signature[name]):
            edges[field] = name
        elif not name:
            _check_value(field, value, signature)
    for operand in signature.operands:
        _check_directions(operand, [field for field in edges if edges[field] == operand.name])

    def aligned(operand: Operand) -> Operand:
        needs = [field.alignment for field in edges if edges[field] == operand.name]
        return replace(operand, alignment=max([operand.alignment, *needs]))

    matrices = [name for field, name in edges.items() if field.rank == 2]
    return ShapedWiring(declaration, binding, edges, with_separate_rows(signature.changed(aligned), matrices))


def _operand_named(value: str, signature: Signature) -> str | None:
    """Returns the operand that is the whole of this value, if one is."""
    found = _WHOLE.fullmatch(value)
    return name if found and (name := found[1] or found[2]) in signature else None


def _is_bound(operand: Operand, binding: Binding, signature: Signature) -> bool:
    if operand.axes or operand.is_output:
        return any(_operand_named(value, signature) == operand.name for value in binding.values())
    return any(Call(value).uses(operand.name) for value in binding.values())


def _edges_in_order(fields: tuple[Field, ...], binding: Binding, signature: Signature) -> Binding:
    """Returns, for each operand that no field is named after, the first free edge of its direction and kind."""
    found: Binding = {}
    for operand in (each for each in signature.operands if not _is_bound(each, binding, signature)):
        direction = {"in": Direction.INPUT, "out": Direction.OUTPUT, "inout": Direction.IN_OUT}[operand.role]
        free = [field for field in fields if field.direction == direction and field not in binding | found]
        free = [field for field in free if not sounds_like_scratch(field) and (field.rank or not operand.axes)]
        found |= dict.fromkeys(free[:1], operand.name)
    return found


def _check_complete(request: Request, fields: tuple[Field, ...], binding: Binding, signature: Signature) -> None:
    flag = "--call" if request.arguments else "--vertex"
    if unbound := [field for field in fields if field not in binding and not field.initial_bytes]:
        guesses = dict.fromkeys(unbound, "VALUE") | _edges_in_order(fields, binding, signature) | binding
        call = ", ".join(f"{field.name}={guesses[field]}" for field in fields if field in guesses)
        choices = ", ".join((*(operand.name for operand in signature.operands), *signature.variables))
        raise UsageError(
            f"nothing is bound to {', '.join(field.name for field in unbound)} of {request.vertex}; write --call "
            f"'{request.vertex}({call})', where a value is one of {choices}, arithmetic, or scratch(LENGTH)",
            flag,
        )
    for operand in signature.operands:
        if not _is_bound(operand, binding, signature):
            raise UsageError(
                f"no field of {request.vertex} is bound to {operand.name}; write --call "
                f"'{request.vertex}(FIELD={operand.name}, ...)' with its fields, "
                f"which are {', '.join(field.name for field in fields) or 'none'}",
                flag,
            )


def _points_at(field: Field, operand: Operand) -> bool:
    """Returns False if the field gets a copy of the operand's value. It refuses a field that can have neither."""
    name, fmt, held = operand.name, operand.format, field.format
    if field.rank == 2 and len(operand.axes) != 2:
        raise UsageError(f"the field {field.name} has rows, so {name} needs two dimensions", "--call")
    if operand.axes and not field.rank:
        raise UsageError(f"the field {field.name} is no vector, so it can't be the array {name}", "--call")
    if held and not operand.c_type and can_point_at(held, fmt):
        return not field.is_plain
    is_one_value = not (operand.axes or operand.is_output)
    if held and is_one_value and fmt.name in ("half", "float") and held.is_float and held.size > fmt.size:
        return False
    raise UsageError(
        f"the field {field.name} holds {held.name if held else 'no numbers'}, but {name} is "
        f"{operand.c_type or fmt.name}; give {name} the field's type in --signature or by --data-type",
        "--signature",
    )


def _check_value(field: Field, value: str, signature: Signature) -> None:
    """Refuses a value that is no operand, and that this field can't have."""
    buffer = buffer_of(field, value)
    if field.rank == 2 and not (buffer and buffer.rows):
        raise UsageError(
            f"{field.name} has rows, so it can't be {value}; bind it to a matrix, or to scratch(ROWS, LENGTH)", "--call"
        )
    if buffer and Call(buffer.length).uses("n") and "n" not in signature.variables:
        raise UsageError(
            f"{field.name}={value} needs a length, since the signature has no n; "
            "write scratch(LENGTH) or filled(LENGTH, VALUE)",
            "--call",
        )


def _check_directions(operand: Operand, fields: list[Field]) -> None:
    name = operand.name
    for field in fields:
        if field.direction == Direction.OUTPUT and not operand.is_output:
            raise UsageError(f"{field.name} is an Output, so it can't be the input {name}", "--call")
        if field.direction < Direction.OUTPUT and not operand.is_input:
            raise UsageError(f"{field.name} is no Output, so it can't be the output {name}", "--call")
    if operand.is_output and not any(field.direction >= Direction.OUTPUT for field in fields):
        raise UsageError(f"{name} is a result, so bind an Output or an InOut to it", "--call")
    if operand.role == "inout" and all(field.direction == Direction.OUTPUT for field in fields):
        raise UsageError(f"{name} is updated in place, so bind an InOut to it", "--call")


def _length(operand: Operand, axis: int) -> str:
    dim, per = operand.axes[axis]
    text = dim.name if dim.name.isalnum() else f"({dim.name})"
    return f"({text}/{per})" if per > 1 else text


def _step(operand: Operand, axis: int) -> str:
    if operand.strides and (stride := operand.strides[axis]):
        return stride.name
    return f"({_length(operand, axis + 1)}*{_step(operand, axis + 1)})" if axis + 1 < len(operand.axes) else "1"


def _length_in_memory(operand: Operand, first: int) -> str:
    """Returns, as arithmetic, how many items the axes from `first` on take with their gaps."""
    axes = range(first, len(operand.axes))
    if not any(operand.strides[first:]):
        return "*".join(_length(operand, axis) for axis in axes)
    return "+".join(["1", *(f"({_length(operand, axis)}-1)*{_step(operand, axis)}" for axis in axes)])
