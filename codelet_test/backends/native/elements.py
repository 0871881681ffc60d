"""Elements that C has no one type for: halves, bfloat16s and complex numbers. The compiler's errors choose it."""

import re
from collections.abc import Iterator, Sequence

from codelet_test.backends.calls.call import Call
from codelet_test.backends.native.build_spec import AKA, BuildRetry, type_chosen_by
from codelet_test.frozen import frozen
from codelet_test.model.signature import Operand
from codelet_test.numerics.formats import Format

_UNSIGNED = r"(?:const )?(?:std::)?(?:_*u(?:int)?(?:16|32|64)(?:_t)?|ushort|unsigned[a-z ]*)"
_UNSIGNED_CAST = rf"(?:\(|cast<) *{_UNSIGNED} *[)>][ (]*"
_STRUCT = r"'(?:const )?((?:struct |union )?[\w:]+)(?: ?&)?'"
_OURS = rf"'(?:const )?ct_complex\d+'{AKA}"
_THEIRS = rf"'(?:const )?([^'*&]+?) ?&?'{AKA}"


def is_narrow(fmt: Format) -> bool:
    return fmt.is_float and fmt.size == 2


@frozen
class NarrowElements:
    """A half or a bfloat16 is a number, unless the code wants it as 16 bits or as a struct.

    C would convert a number to an integer parameter without a word. So each operand's elements are read as a type
    named after it, and the compiler's errors about that type tell which operands are wanted as bits.
    """

    call: Call
    operands: tuple[Operand, ...]

    def retries(self) -> Iterator[BuildRetry]:
        if not self._read():
            return
        for operand in self._read():
            name, value = operand.name, f"'ct_value_{operand.name}'{AKA}"
            converted = rf"(?:conversion from|into integer:) {value} to "
            bits = [
                rf"{converted}.*\bshort\b",
                rf"invalid (?:operands|types|argument type).*ct_value_{name}\b",
                "subscript is not an integer|argument to bit-complement",
                rf"ct_expansion.*&[ (]*ct_read_{name}\b",
            ]
            if self._output.format.is_float:
                bits.append(rf"ct_expansion.*{_UNSIGNED_CAST}ct_read_{name}\b")
            yield BuildRetry(f"bits {name}", "|".join(bits), is_certain=True)
            note = f"{name}[i] is used as an integer, so it is given as its 16 bits; (int){name}[i] is its value"
            yield BuildRetry(f"bits {name}", rf"{converted}(?!.*\bshort\b).*\b(int|long)'", note, is_certain=True)
            for pattern in (
                rf"expected {_STRUCT}{AKA} but argument is of type {value}",
                rf"{value} to (?:parameter of incompatible type )?{_STRUCT}{AKA}(?:\n| for \w+ argument)",
            ):
                yield BuildRetry(rf"struct {name} \1", pattern, is_certain=True)
        yield BuildRetry("expanded", "ct_expansion", is_certain=True)
        yield BuildRetry("widened", r"overloaded '.*ct_value_\w+.* is ambiguous", is_guess=True)

    def last_retries(self) -> list[BuildRetry]:
        """Returns the retries for when only errors about other conversions are left, which are the user's affair."""
        return [BuildRetry("any float", "float-conversion")] if self._read() else []

    def declarations(self, applied: frozenset[str]) -> Iterator[str]:
        for operand in self._read():
            name, fmt = operand.name, operand.format.name
            value = "ct_half_value" if fmt == "half" and "widened" not in applied else "float"
            yield f"typedef {value} ct_value_{name};"
            yield f"CT_HELPER ct_value_{name} ct_read_{name}(const void *place) {{"
            yield f"  return (ct_value_{name})ct_value_of_{fmt}(ct_bits_at(place));\n}}"
            if struct := type_chosen_by(f"struct {name}", applied):
                yield f"typedef char a_struct_that_holds_a_{fmt}_must_have_2_bytes[sizeof({struct}) == 2 ? 1 : -1];"

    def probes(self, applied: frozenset[str]) -> Iterator[str]:
        """Yields lines that go just before the call, and make the compiler tell how the elements are used."""
        if self._read() and "any float" not in applied:
            yield '#pragma GCC diagnostic error "-Wfloat-conversion"'
        if self._read() and self.call.functions and "expanded" not in applied:
            # A macro may cast its argument, which draws no warning.
            yield "#if " + " || ".join(f"defined {name}" for name in self.call.functions)
            yield f"CT_SHOW(ct_expansion {' '.join(self._with_reads(self._spelt_out(), applied).code.split())})"
            yield "#endif"

    def rewritten(self, applied: frozenset[str]) -> Call:
        call = self._spelt_out()
        has_bits = any(self._is_bits(operand, applied) for operand in self._read())
        for output in self.operands:
            has_numbers = output.format.kind != "struct" and bool(self._read()) and not has_bits
            if output.is_output and (is_narrow(output.format) or has_numbers):
                call = self._with_stores(call, output, has_bits)
        return self._with_reads(call, applied)

    def _with_stores(self, call: Call, output: Operand, has_bits: bool) -> Call:
        text = call.text
        for start, stop, _, value_start, value_stop in reversed(call.assignments(output.name)):
            place, value = text[start:stop], text[value_start:value_stop]
            if not is_narrow(output.format):
                # Storing a number in an integer output is no sign that bits are wanted.
                store = f"{place} = (__typeof__(*{output.name} + 0))({value})" if self._is_plain(value) else None
            elif self._is_plain(value) and not has_bits:
                store = f"ct_store(&{place}, ct_bits_of_{output.format.name}((long double)({value})))"
            else:
                store = f"CT_STORE_NARROW(&{place}, ({value}), ct_bits_of_{output.format.name})"
            text = text[:start] + store + text[value_stop:] if store else text
        return Call(text)

    @property
    def _output(self) -> Operand:
        return next(operand for operand in self.operands if operand.is_output)

    def _spelt_out(self) -> Call:
        """Returns the call with `x += y` as `x = x + (y)`."""
        text = self.call.text
        if is_narrow(self._output.format):
            for start, stop, operator, value_start, value_stop in reversed(self.call.assignments(self._output.name)):
                place, value = text[start:stop], text[value_start:value_stop]
                if operator:
                    text = f"{text[:start]}{place} = {place} {operator} ({value}){text[value_stop:]}"
        return Call(text)

    def _read(self) -> list[Operand]:
        # An output that is never assigned to is passed by reference, and must stay as it is.
        call = self._spelt_out()
        return [
            operand
            for operand in self.operands
            if is_narrow(operand.format)
            and call.reads(operand.name)
            and (not operand.is_output or call.assignments(operand.name))
        ]

    def _is_bits(self, operand: Operand, applied: frozenset[str]) -> bool:
        is_cast = re.search(rf"{_UNSIGNED_CAST}{operand.name}\s*\[", self.call.code) and self._output.format.is_float
        return bool(is_cast or {f"bits {operand.name}", "prototype"} & applied)

    def _is_plain(self, expression: str) -> bool:
        """Returns whether it is arithmetic on the operands alone, whose result is a number whatever its type."""
        names = set(re.findall(r"(?<![\w.])(?:[A-Za-z_]\w*|0[xX])", expression)) - {"i", "int", "float", "double"}
        has_bit_operator = re.search(r"<<|>>|[~^]|(?<![&|])[&|](?![&|])", expression)
        return names <= {operand.name for operand in self.operands} and not has_bit_operator

    def _with_reads(self, call: Call, applied: frozenset[str]) -> Call:
        for operand in self._read():
            text = call.text
            struct = type_chosen_by(f"struct {operand.name}", applied)
            carrier = struct or ("ct_bits16" if self._is_bits(operand, applied) else "")
            opening = f"(*({carrier} *)(void *)&" if carrier else f"ct_read_{operand.name}(&"
            edits = [edit for start, stop in call.reads(operand.name) for edit in ((start, opening), (stop, ")"))]
            for position, inserted in sorted(edits, reverse=True):
                text = text[:position] + inserted + text[position:]
            call = Call(text)
        return call


def complex_retries(operands: Sequence[Operand]) -> Iterator[BuildRetry]:
    """Yields the retries for code that takes its own type by value, in place of the language's complex one."""
    if any(operand.format.is_complex for operand in operands):
        for pattern in (
            rf"expected {_THEIRS} but argument is of type {_OURS}",
            rf"{_OURS} to (?:parameter of incompatible type )?{_THEIRS}",
            rf"reference of type {_THEIRS} from expression of type {_OURS}",
            rf"assigning to (?:type )?{_OURS} from (?:incompatible )?type {_THEIRS}",
            rf"operand types are {_OURS} and {_THEIRS}",
        ):
            yield BuildRetry(r"complex as \1", pattern, is_guess=True)


def complex_declarations(formats: Sequence[Format], applied: frozenset[str]) -> Iterator[str]:
    """Yields the declarations of `ct_complex64` and `ct_complex128`, where they are used."""
    theirs = type_chosen_by("complex as", applied)
    for fmt in dict.fromkeys(fmt for fmt in formats if fmt.is_complex):
        if theirs:
            yield f"typedef {theirs} ct_{fmt.name};"
            yield f"typedef char a_{fmt.name}_must_have_{fmt.size}_bytes[sizeof(ct_{fmt.name}) == {fmt.size} ? 1 : -1];"
        else:
            yield from ("#ifdef __cplusplus", "#include <complex>")
            yield from (f"typedef std::complex<{fmt.part.name}> ct_{fmt.name};", "#else")
            yield from (f"typedef {fmt.part.name} _Complex ct_{fmt.name};", "#endif")
