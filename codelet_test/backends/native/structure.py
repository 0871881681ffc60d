"""What `--operand`, `--encode` and `--decode` say about a kernel's operands, and the vertex that follows from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from codelet_test.backends.native.call import OUTPUT_NAMES, Call, name_pattern
from codelet_test.errors import UsageError
from codelet_test.model.subject import VALUES, Operand, Vertex
from codelet_test.numerics.formats import Format
from codelet_test.numerics.structs import Struct


class Declaration(NamedTuple):
    """One `--operand`."""

    name: str
    format: Format
    per: int
    c_type: str


class Coder(NamedTuple):
    """One `--encode` or `--decode`."""

    role: str
    call: Call
    # The operands that it makes or decodes, and the others that it reads.
    coded: tuple[str, ...]
    others: tuple[str, ...]

    def operands(self, vertex: Vertex) -> tuple[Operand, ...]:
        def named(names: tuple[str, ...], is_input: bool) -> list[Operand]:
            found = (operand for operand in vertex.operands if operand.name in names)
            return [replace(operand, is_input=is_input, is_output=not is_input) for operand in found]

        encodes = self.role == "encode"
        plain = vertex.plain.inputs if encodes else vertex.plain.outputs
        values = replace(next(operand for operand in plain if operand.name == self.coded[0]), name=VALUES)
        if encodes:
            return values, *named(self.others, True), *named(self.coded, False)
        return *named(self.coded, True), *named(self.others, True), values


@dataclass(frozen=True)
class Structure:
    # As the call names them. A call that works in place has `a` among both.
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    has_reference_call: bool
    declarations: tuple[Declaration, ...] = ()
    coders: tuple[Coder, ...] = ()

    def is_coded(self, name: str, role: str) -> bool:
        return any(coder.role == role and name in coder.coded for coder in self.coders)

    def plain_names(self, role: str) -> tuple[str, ...]:
        """Of the inputs for "encode" and the outputs for "decode". Those that one call codes count as the first."""
        later = [name for coder in self.coders if coder.role == role for name in coder.coded[1:]]
        return tuple(name for name in (self.inputs if role == "encode" else self.outputs) if name not in later)

    def plain_call(self, call: Call) -> Call:
        """With only the inputs that the operation has."""
        for name in set(self.inputs) - set(self.plain_names("encode")):
            call = call.substituted(name_pattern(name), "0")
        return call

    def applied(self, plain: Vertex) -> Vertex:
        """`plain` is the vertex that the call would have without all this."""
        names = dict.fromkeys((*self.inputs, *self.outputs))
        operands = {name: self._declared(self._by_default(name, plain)) for name in names}
        contents = tuple(
            self._contents(plain, operands, converts=not (self.has_reference_call or plain.operation.is_users))
        )
        if not self.has_reference_call:
            self._check_judged(plain, operands, contents)
        is_plain = not self.coders and len(self.outputs) == 1 and not any(operand.read_as for operand in contents)
        is_plain &= not any(each.per > 1 or isinstance(each.format, Struct) for each in operands.values())
        shape = replace(plain.shape, inputs=self.inputs, outputs=tuple(name for name in names if name in OUTPUT_NAMES))
        return replace(plain, shape=shape, operands=tuple(operands.values()), contents=() if is_plain else contents)

    def _by_default(self, name: str, plain: Vertex) -> Operand:
        like = plain.outputs[0] if name in OUTPUT_NAMES else replace(plain.inputs[0], is_output=False)
        return next((operand for operand in plain.operands if operand.name == name), replace(like, name=name))

    def _declared(self, operand: Operand) -> Operand:
        found = next((each for each in self.declarations if each.name == operand.name), None)
        if not found:
            return operand
        fmt = operand.format if found.per == 1 and _is_pair(found.format, operand.format) else found.format
        if operand.extent != "full" and (found.per > 1 or isinstance(fmt, Struct)):
            raise UsageError(
                f"--operand {found.name} is an array of blocks, but the call uses only its first item; "
                "a struct of parameters is declared with --setup",
                "--operand",
            )
        alignment = max(fmt.alignment, found.format.alignment)
        return replace(operand, format=fmt, per=found.per, c_type=found.c_type, alignment=alignment)

    def _contents(self, plain: Vertex, operands: dict[str, Operand], converts: bool) -> Iterator[Operand]:
        for default in plain.inputs:
            operand, default = operands[default.name], replace(default, is_output=False)
            if self.is_coded(operand.name, "encode"):
                yield default
            elif isinstance(operand.format, Struct):
                yield replace(default, per=operand.per)  # Only its place in the stream is used.
            else:
                read_as = default.format if converts and operand.format != default.format else None
                yield replace(operand, is_output=False, read_as=read_as)
        for name in self.plain_names("decode"):
            fmt = plain.output_type
            decoded = Operand(name, fmt, "full", False, True, fmt.alignment)
            yield decoded if self.is_coded(name, "decode") else replace(operands[name], is_input=False)

    def _check_judged(self, plain: Vertex, operands: dict[str, Operand], contents: tuple[Operand, ...]) -> None:
        """Refuses what only --reference-call, or only that and --reference, can give the expected values for."""
        for each in contents:
            role, stored = "encode" if each.is_input else "decode", operands[each.name]
            if isinstance(stored.format, Struct) and not self.is_coded(each.name, role):
                raise UsageError(
                    f"{each.name} holds the struct {stored.format.name}, and nothing says which numbers it stands "
                    f"for; give --{role} CALL, or a --reference-call",
                    "--operand",
                )
            if each.read_as and each.format.is_complex and not each.read_as.is_complex:
                raise UsageError(f"{each.name} is complex, but --data-type is {each.read_as.name}", "--operand")
        outputs = [each for each in contents if each.is_output]
        if not plain.operation.function and (len(outputs) > 1 or outputs[0].per > 1):
            need = "has a second output" if len(outputs) > 1 else f"has one output for {outputs[0].per} elements"
            raise UsageError(
                f"the kernel {need}, which {plain.operation.name} does not give; "
                "give --reference FILE.py:FUNCTION, --reference-call CALL or --decode CALL",
                "--operand",
            )


def _is_pair(struct: Format, fmt: Format) -> bool:
    """Whether it is how the user's code spells a complex type."""
    if not (isinstance(struct, Struct) and fmt.is_complex and struct.size == fmt.size):
        return False
    return all(field.format.part == fmt.part for field in struct.fields)
