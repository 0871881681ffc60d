"""The source that includes a user's files and makes the `--call`."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from codelet_test.backends.calls.call import ANY_INPUT, Call, name_pattern
from codelet_test.backends.native.build import RUNTIME
from codelet_test.backends.native.build_spec import UNWATCHED, BuildRetry
from codelet_test.backends.native.elements import NarrowElements, complex_declarations, complex_retries, is_narrow
from codelet_test.backends.native.watch import BY_LAMBDA, WatchedCall
from codelet_test.errors import UsageError
from codelet_test.frozen import frozen
from codelet_test.model.shapes import strides_in
from codelet_test.model.signature import Dim, Operand, Signature
from codelet_test.model.spec import Param
from codelet_test.numerics.formats import Format

_STANDARD_HEADERS = ("math.h", "stdbool.h", "stddef.h", "stdint.h", "stdlib.h", "string.h")
_UNDECLARED = (
    "implicit declaration|implicitly declaring|undeclared|not (been )?declared|unknown type name|does not name a type"
)
_NO_MATCH = "(?m)^--call:.*error.*(cannot (convert|initialize)|no matching|invalid conv)"
_WANTS_POINTER = r"(?m)^--call:.*error.*(incompatible|pointer from integer|cannot convert|no matching|invalid conv)"
STANDARD_HEADERS = BuildRetry("standard headers", _UNDECLARED)
_C_TYPES = {"f4": "float", "f8": "double", "i1": "signed char", "u1": "unsigned char"}


class Stride(NamedTuple):
    """How the loop over `i` steps through vectors, which `lanes.py` has put into the call."""

    elements: int = 1
    declarations: tuple[str, ...] = ()
    # The type that a function returns, for one that no header declares.
    result: str = ""


_SINGLE_ELEMENTS = Stride()


@frozen
class CallShim:
    call: Call
    operands: tuple[Operand, ...]
    source: str | None = None
    includes: tuple[str, ...] = ()
    setup: str = ""
    has_library: bool = False
    stride: Stride = _SINGLE_ELEMENTS
    # Lines that come before the set-up.
    prelude: tuple[str, ...] = ()
    # Those of a --signature.
    dims: tuple[Dim, ...] = ()

    @property
    def retries(self) -> list[BuildRetry]:
        retries = [STANDARD_HEADERS]
        has_narrow = any(is_narrow(operand.format) for operand in self.operands)
        if self.has_library and self.call.function:
            name = self.call.function[1]
            note = f"no header declares {name}, so its parameters were taken from the call"
            if has_narrow and self.call.is_element_wise:
                note += ", with 16-bit floats as integers"
            pattern = rf"({_UNDECLARED})[^;\n]*'{name}'|'{name}' was not declared"
            retries.append(BuildRetry("prototype", pattern, f"{note}; --include gives one"))
        if self._with_scalar_pointers() != self.call:
            retries.append(BuildRetry("scalar pointers", _WANTS_POINTER, is_guess=True))
        retries += [*self._narrow.retries(), *complex_retries(self.operands)]
        if has_narrow:
            # Before any pointer, which would suit each of a set of overloads.
            retries.append(BuildRetry("pointers to bits", _NO_MATCH, is_guess=True))
        return [*retries, BuildRetry("any pointer", _NO_MATCH, is_guess=True), *self._narrow.last_retries(), BY_LAMBDA]

    def text(self, applied: frozenset[str]) -> str:
        if "scalar pointers" in applied:
            return replace(self, call=self._with_scalar_pointers()).text(applied - {"scalar pointers"})
        return "\n".join([*self.head(applied), *self.function(applied, "void ct_invoke"), ""])

    def head(self, applied: frozenset[str]) -> list[str]:
        """Returns the lines that include the user's files and the runtime's."""
        return [
            *standard_include_lines(applied),
            *include_lines(self.includes, self.source),
            *(
                f"#undef {name}"
                for name in (*(operand.name for operand in self.operands), *size_variables(self.operands, self.dims))
            ),
            *complex_declarations([operand.format for operand in self.operands], applied),
            f'#include "{RUNTIME / "shim.h"}"',
            f'#include "{RUNTIME / "watch.h"}"',
            *self.stride.declarations,
            "#ifndef __cplusplus",
            '#pragma GCC diagnostic ignored "-Wincompatible-pointer-types"',
            '#pragma GCC diagnostic ignored "-Wpointer-sign"',
            '#pragma GCC diagnostic error "-Wimplicit-function-declaration"',
            '#pragma GCC diagnostic error "-Wint-conversion"',
            "#endif",
        ]

    def function(self, applied: frozenset[str], declared_as: str) -> list[str]:
        """Returns the lines of the function that makes the call. A shim may have several, one after the other."""
        sizes = size_variables(self.operands, self.dims)
        lines = [
            '#line 1 "shim"',
            *self._narrow.declarations(applied),
            f"{declared_as}(const struct ct_call *ct) {{",
            *(f"  __attribute__((unused)) __SIZE_TYPE__ {name} = {value};" for name, value in sizes.items()),
        ]
        for index, operand in enumerate(self.operands):
            element = operand.c_type or c_type(operand.format, "pointers to bits" in applied)
            lines.append(f"  __attribute__((unused)) {element} *{operand.name} = ({element} *)ct->ct_rows[{index}];")
        lines += [*self.prelude, '#line 1 "--setup"', self.setup, ";"]
        call = self._narrow.rewritten(applied)
        if "prototype" in applied:
            assert self.call.function
            lines.append(self._prototype(self.call.function[1]))
            call = call.substituted(name_pattern(self.call.function[1]), "ct_function")
        if "any pointer" in applied:
            call = call.with_pointers((operand.name for operand in self.operands), "(ct_any_pointer{{{0}}})")
        index, output = next(each for each in enumerate(self.operands) if each[1].is_output)
        count = f"ct->ct_bytes[{index}] / sizeof *{output.name}" if self.dims else f"n / {output.per}"
        has_loop = self.call.is_element_wise and sizes.get("i") == "0"
        loop = f"for (i = 0; i < {count}; i += {self.stride.elements}) {{" if has_loop else "{"
        lines += [*self._narrow.probes(applied), "  do {", "  ct_begin();", loop, *self._call_lines(call, applied)]
        # A search for a leak repeats the call without its set-up.
        again = "ct_again()" if self.setup.strip() else "0"
        return [*lines, ";}", "  ct_end();", f"  }} while ({again});", "}"]

    def _call_lines(self, call: Call, applied: frozenset[str]) -> list[str]:
        plain = ['#line 1 "--call"', call.text]
        widest = self.stride.elements * max(operand.format.size for operand in self.operands)
        watched = WatchedCall(call, has_wide_lanes=self.stride.elements > 1 and widest >= 32)
        has_users_code = self.source or self.includes or self.has_library
        if UNWATCHED.name in applied or not has_users_code or not watched.sites:
            return plain
        # The plain call is compiled too, since the errors about it choose the retries.
        return ["if (0) {", *plain, ";} else {", '#line 1 "shim"', *watched.definitions(applied), watched.text, ";}"]

    @property
    def _narrow(self) -> NarrowElements:
        return NarrowElements(self.call.with_plain_scalars(), self.operands)

    def _with_scalar_pointers(self) -> Call:
        """Returns the call for a function that takes its single values by pointer."""
        return self.call.substituted(rf"(?<=[(,])\s*scalar\s*\(\s*({ANY_INPUT}|s|t)\s*\)\s*(?=[,)])", " {1}")

    def _prototype(self, name: str) -> str:
        """Declares the library's function with the types of the arguments, under a name that clashes with nothing."""
        call = self.call.with_plain_scalars()
        narrow = "|".join(operand.name for operand in self.operands if is_narrow(operand.format))
        parameters = ", ".join(
            "ct_bits16" if re.fullmatch(rf"\s*({narrow})\s*\[[^]]*\]\s*", text) else f"__typeof__({text})"
            for text in (call.text[start:stop] for start, stop in call.arguments())
        )
        output = next((each for each in self.operands if each.is_output and call.assignments(each.name)), None)
        result = (output.c_type or c_type(output.format, as_bits=True)) if output else "void"
        return f'extern {self.stride.result or result} ct_function({parameters}) __asm__("{name}");'


def size_variables(operands: tuple[Operand, ...], dims: tuple[Dim, ...]) -> dict[str, str]:
    """Returns the C for each size that the call can name, in an order in which they can be declared."""
    full = [operand.is_full for operand in operands].index(True)
    sizes = {"nbytes": f"ct->ct_bytes[{full}]", "i": "0"}
    if not dims:
        return {"n": "ct->ct_n", **sizes}
    sizes |= {dim.name: f"ct->ct_dims[{dim.index}]" for dim in dims if dim.kind == "variable"}
    for operand in operands:
        sizes.pop(operand.name, None)
        least = "1"
        for axis, ((dim, per), stride) in reversed(list(enumerate(zip_longest(operand.axes, operand.strides)))):
            step = stride_variable(operand.name, axis, False)
            sizes[step] = f"ct->ct_dims[{stride.index}]" if stride else least
            sizes[stride_variable(operand.name, axis, True)] = f"{step} * {operand.format.size}"
            least = f"ct->ct_dims[{dim.index}] ? ct->ct_dims[{dim.index}] / {per} * {step} : 1"
    return sizes


def stride_variable(name: str, axis: int, in_bytes: bool) -> str:
    """Returns the name by which a shim knows a stride of an operand."""
    return f"ct_{'bytes' if in_bytes else 'step'}_{axis}_{name}"


def spelt_for_the_shim(call: Call, signature: Signature, flag: str) -> Call:
    """Returns it with a variable for each stride, and with `s[0]` for each single value, which the shim points to."""
    text = call.text
    for use in reversed(list(strides_in(signature, call.code, flag))):
        text = text[: use.start] + stride_variable(use.operand.name, use.axis, use.in_bytes) + text[use.stop :]
    call = Call(text)
    for operand in signature.operands:
        if operand.axes:
            continue
        name = name_pattern(operand.name)
        call = call.substituted(rf"\bscalar\s*\(\s*{name}\s*\)", f"{operand.name}[0]")
        call = call.substituted(rf"(^|[-+*/;{{(,=])\s*\*\s*{name}(?!\s*\[)", f"{{1}} {operand.name}[0]")
        # An output that is a whole argument can only be meant as its address, as `out` always is.
        if not operand.is_input or operand.name == "out":
            call = call.substituted(
                rf"(?<=[(,])\s*(\([\w\s:<>]*\*\s*\)\s*|){name}(?=\s*[,)])", f" {{1}}&{operand.name}[0]"
            )
        call = call.substituted(rf"{name}(?!\s*\[)", f"{operand.name}[0]")
    return call


def standard_include_lines(applied: frozenset[str]) -> list[str]:
    lines = ["#undef _GNU_SOURCE", "#define _GNU_SOURCE 1", *(f"#include <{name}>" for name in _STANDARD_HEADERS)]
    return lines if STANDARD_HEADERS.name in applied else []


def include_lines(includes: Iterable[str], source: str | None) -> list[str]:
    # A header that is no file here is looked for on the include path. A `main` of the user's is set aside.
    lines = ["#define main ct_users_main"]
    for name in (*includes, *([source] if source else [])):
        path = os.path.abspath(name) if os.path.isfile(name) else name.strip("<>")
        if "\n" in path or ('"' in path and ">" in path):
            raise UsageError(f"C can't include a file named {name!r}; rename it", name)
        lines.append(f'#include "{path}"' if os.path.isabs(path) and '"' not in path else f"#include <{path}>")
    return [*lines, "#undef main"]


def constant_lines(param: Param) -> list[str]:
    """Returns the C for a `--param`. An integer can be a template's argument or an instruction's immediate."""
    name, value = param.name, param.value
    if isinstance(value, float):
        kind, size = "float" if param.is_float else "double", abs(value)
        text = repr(size) if math.isfinite(size) else "__builtin_inf()" if size == math.inf else '__builtin_nan("")'
        text = f"-{text}" if math.copysign(1, value) < 0 else text
    else:
        kind = "int" if -(2**31) <= value < 2**31 else "long long" if value < 2**63 else "unsigned long long"
        text = f"({kind}){value % 2**64}ULL"
    variable = f"__attribute__((unused)) const {kind} {name} = {text};"
    # In C, no variable is a constant expression.
    in_c = f"enum {{ {name} = {text} }};" if kind == "int" else variable
    return [f"#undef {name}", "#ifdef __cplusplus", variable, "#else", in_c, "#endif"]


def c_type(fmt: Format, as_bits: bool = False) -> str:
    if fmt.is_complex:
        return f"ct_{fmt.name}"
    if fmt.name == "half":
        return "ct_bits16" if as_bits else "ct_half"
    if fmt.kind == "bool" or fmt.name == "char":
        return "CT_BOOL" if fmt.kind == "bool" else "CT_CHAR"
    integer = "UINT" if fmt.storage[0] == "u" else "INT"
    return _C_TYPES.get(fmt.storage) or f"__{integer}{8 * fmt.size}_TYPE__"
