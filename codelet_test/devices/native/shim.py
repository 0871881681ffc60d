"""The source that includes a user's files and makes the `--call`."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

from codelet_test.devices.native.build import Remedy
from codelet_test.devices.native.call import Call, name_pattern
from codelet_test.errors import UsageError
from codelet_test.numerics.formats import Format
from codelet_test.plan.vertex import Operand

_STANDARD_HEADERS = ("math.h", "stdbool.h", "stddef.h", "stdint.h", "stdlib.h", "string.h")
_UNDECLARED = "implicit declaration|undeclared|not (been )?declared|unknown type name|does not name a type"
_C_TYPES = {"f4": "float", "f8": "double", "i1": "signed char", "u1": "unsigned char"}


@dataclass(frozen=True)
class CallShim:
    call: Call
    operands: tuple[Operand, ...]
    source: str | None = None
    includes: tuple[str, ...] = ()
    setup: str = ""
    has_library: bool = False

    @property
    def remedies(self) -> list[Remedy]:
        remedies = [Remedy("standard headers", _UNDECLARED)]
        if self.has_library and self.call.function:
            name = self.call.function[1]
            note = f"no header declares {name}, so its parameters were taken from the call; --include gives one"
            remedies.append(Remedy("prototype", rf"({_UNDECLARED}).*'{name}'|'{name}' was not declared", note))
        if self._reads_narrow_values():
            remedies.append(Remedy("bits", r"--call:.*error.*(short.* may change|into integer|invalid operand)"))
            remedies.append(Remedy("any float", "float-conversion"))
        return [
            *remedies,
            Remedy("any pointer", "--call:.*error.*(cannot (convert|initialize)|no matching|invalid conv)"),
        ]

    def text(self, applied: frozenset[str]) -> str:
        as_bits = "bits" in applied
        call = self._rewritten(applied)
        lines = []
        if "standard headers" in applied:
            lines += [
                "#undef _GNU_SOURCE",
                "#define _GNU_SOURCE 1",
                *(f"#include <{name}>" for name in _STANDARD_HEADERS),
            ]
        lines += [
            *include_lines(self.includes, self.source),
            '#include "shim.h"',
            *(f"#undef {name}" for name in (*(operand.name for operand in self.operands), "n", "i", "nbytes")),
            "#ifndef __cplusplus",
            '#pragma GCC diagnostic ignored "-Wincompatible-pointer-types"',
            '#pragma GCC diagnostic ignored "-Wpointer-sign"',
            '#pragma GCC diagnostic error "-Wimplicit-function-declaration"',
            '#pragma GCC diagnostic error "-Wint-conversion"',
            "#endif",
            "void ct_invoke(const struct ct_call *ct) {",
            "  __attribute__((unused)) __SIZE_TYPE__ n = ct->ct_n, nbytes = ct->ct_bytes[0], i = 0;",
        ]
        for index, operand in enumerate(self.operands):
            element = c_type(operand.format, as_bits)
            lines.append(f"  __attribute__((unused)) {element} *{operand.name} = ({element} *)ct->ct_rows[{index}];")
        lines += ['#line 1 "--setup"', self.setup, ";"]
        if "prototype" in applied:
            prototype, call = self._with_prototype(call, as_bits)
            lines.append(prototype)
        if not as_bits and self._reads_narrow_values():
            # The one way to learn that a function takes a half as a 16-bit integer.
            lines.append('#pragma GCC diagnostic error "-Wfloat-conversion"' * ("any float" not in applied))
        loop = "for (i = 0; i < n; i++) {" if self.call.is_element_wise else "{"
        return "\n".join([*lines, "  ct_begin();", loop, '#line 1 "--call"', call.text, ";}", "  ct_end();", "}", ""])

    def _reads_narrow_values(self) -> bool:
        narrow = "|".join(operand.name for operand in self.operands if operand.is_input and _is_narrow(operand.format))
        return bool(narrow and re.search(rf"{name_pattern(narrow)}\s*\[|\bscalar\s*\(", self.call.code))

    def _rewritten(self, applied: frozenset[str]) -> Call:
        call = self.call.substituted(r"\bscalar\s*\(\s*(\w+)\s*\)", "{1}[0]")
        output = next(operand for operand in self.operands if operand.is_output)
        target = rf"^\s*({output.name}\s*\[\s*i\s*\])\s*=(?!=)([^;]*);?\s*$"
        for operand in self.operands:
            if operand.is_input and operand.format.name == "bfloat16" and "bits" not in applied:
                read = rf"(?<!&){name_pattern(operand.name)}\s*\[[^][]*\](?!\s*=[^=])"
                call = call.substituted(read, "ct_value_of_bfloat16({0})")
        if _is_narrow(output.format):
            convert = "(ct_half)" if output.format.name == "half" else "ct_bits_of_bfloat16"
            call = call.substituted(target, f"CT_STORE_NARROW({{1}}, ({{2}}), {convert})")
        if "any pointer" in applied:
            names = "|".join(operand.name for operand in self.operands)
            call = call.substituted(rf"(?<=[(,])\s*({names})\s*(?=[,)])", "(ct_any_pointer{{{1}}})")
        return call

    def _with_prototype(self, call: Call, as_bits: bool) -> tuple[str, Call]:
        """Declares the library's function with the types of the arguments, under a name that clashes with nothing."""
        assert self.call.function
        name = self.call.function[1]
        plain = self.call.substituted(r"\bscalar\s*\(\s*(\w+)\s*\)", "{1}[0]")
        parameters = ", ".join(f"__typeof__({plain.text[start:stop]})" for start, stop in plain.arguments())
        output = next(operand for operand in self.operands if operand.is_output)
        result = c_type(output.format, as_bits) if self.call.is_element_wise else "void"
        prototype = f'extern {result} ct_function({parameters}) __asm__("{name}");'
        return prototype, call.substituted(name_pattern(name), "ct_function")


def include_lines(includes: Iterable[str], source: str | None) -> list[str]:
    """A header that is no file here is looked for on the include path. A `main` of the user's is set aside."""
    lines = ["#define main ct_users_main"]
    for name in (*includes, *([source] if source else [])):
        path = os.path.abspath(name) if os.path.isfile(name) else name.strip("<>")
        if "\n" in path or ('"' in path and ">" in path):
            raise UsageError(f"C can't include a file named {name!r}; rename it", name)
        lines.append(f'#include "{path}"' if os.path.isabs(path) and '"' not in path else f"#include <{path}>")
    return [*lines, "#undef main"]


def c_type(fmt: Format, as_bits: bool = False) -> str:
    if fmt.name == "half":
        return "ct_bits16" if as_bits else "ct_half"
    if fmt.kind == "bool" or fmt.name == "char":
        return "CT_BOOL" if fmt.kind == "bool" else "char"
    return _C_TYPES.get(fmt.storage) or f"__{'U' * (fmt.storage[0] == 'u')}INT{8 * fmt.size}_TYPE__"


def _is_narrow(fmt: Format) -> bool:
    return fmt.is_float and fmt.size == 2
