"""`--lanes`: `a[i]` in a call is a vector. It is the compiler's own kind, unless the compiler names another."""

import re
from collections.abc import Iterator
from dataclasses import replace

from codelet_test.backends.calls.call import Call
from codelet_test.backends.native.build import RUNTIME
from codelet_test.backends.native.build_spec import AKA, BuildRetry, Shim, type_chosen_by
from codelet_test.backends.native.shim import CallShim, Stride, c_type
from codelet_test.frozen import frozen
from codelet_test.model.signature import Operand

_THEIRS = rf"'(?:const )?([^'*&]+)'{AKA}"
_NO_MATCH = (
    r"(?m)^--call:.*error.*(cannot (convert|initialize|bind)|no (match|viable)|invalid |ambiguous|could not conv)"
)
# By a vector's bytes: what x86 needs to pass it in a register, as a library or a function with a `target` expects.
_REGISTERS = {32: "__AVX__", 64: "__AVX512F__"}


@frozen
class LaneShim:
    plain: CallShim
    lanes: int

    @property
    def retries(self) -> list[BuildRetry]:
        declared = [
            BuildRetry(rf"lanes {name} \1", pattern, is_certain=True)
            for name in (operand.name for operand in self._vectors)
            for pattern in (
                rf"expected {_THEIRS} but argument is of type 'ct_lanes_{name}'",
                rf"passing 'ct_lanes_{name}'{AKA} to parameter of incompatible type {_THEIRS}",
            )
        ]
        # In C++. The first chooses __m128i among overloads.
        guesses = [BuildRetry(name, _NO_MATCH, is_guess=True) for name in ("long lanes", "any lanes")]
        # SVE's types have no size, but convert to a vector that is as long as -msve-vector-bits says.
        declared.append(BuildRetry("sizeless", "does not have a fixed size|to sizeless type", is_certain=True))
        return [*declared, *self._rewritten(frozenset()).retries, *guesses]

    def text(self, applied: frozenset[str]) -> str:
        return self._rewritten(applied).text(applied)

    @property
    def _vectors(self) -> list[Operand]:
        return [operand for operand in self.plain.operands if operand.is_full]

    def _bytes(self, operand: Operand) -> int:
        return self.lanes * operand.format.size

    def _must_fill(self, operand: Operand) -> bool:
        # Narrower elements may lie in the low lanes of a longer vector, as those of conversions do.
        return self._bytes(operand) == max(map(self._bytes, self._vectors))

    def _rewritten(self, applied: frozenset[str]) -> CallShim:
        call = self.plain.call.with_plain_scalars()
        for operand in self._vectors:
            call = self._with_loads(self._with_stores(call, operand, applied), operand, applied)
        output = next(operand for operand in self._vectors if operand.is_output)
        result = f"ct_lanes_{output.name}" if self.plain.call.assignments(output.name) else "void"
        return replace(self.plain, call=call, stride=Stride(self.lanes, tuple(self._declarations(applied)), result))

    def _declarations(self, applied: frozenset[str]) -> Iterator[str]:
        yield f'#include "{RUNTIME / "lanes.h"}"'
        yield from ("#ifdef __cplusplus", "#define CT_ASSERT static_assert", "#else")
        yield from ("#define CT_ASSERT __extension__ _Static_assert", "#endif")
        if (macro := _REGISTERS.get(max(map(self._bytes, self._vectors)))) and "native" not in applied:
            yield from (
                f"#if defined __x86_64__ && !defined {macro}",
                '#error "a vector needs target feature"',
                "#endif",
            )
        for operand in self._vectors:
            name, part, size = operand.name, operand.format.part, self._bytes(operand)
            element = "unsigned char" if part.kind == "bool" else c_type(part)
            if (
                "long lanes" in applied
                and "any lanes" not in applied
                and part.storage not in ("f4", "f8")
                and size >= 8
            ):
                element = "long long"
            yield f"typedef {element} ct_lanes_{name} __attribute__((vector_size({size})));"
            if declared := _declared_type(name, applied):
                yield self._size_check(operand, f"sizeof({declared})", f"takes {declared}")

    def _size_check(self, operand: Operand, size: str, deed: str) -> str:
        needed = self._bytes(operand)
        words = f"with --lanes {self.lanes}, {operand.name}[i] has {needed} bytes, but the function {deed}"
        return f'CT_ASSERT({size} {"==" if self._must_fill(operand) else ">="} {needed}, "{words}");'

    def _with_stores(self, call: Call, operand: Operand, applied: frozenset[str]) -> Call:
        text, name = call.text, operand.name
        for start, stop, operator, value_start, value_stop in reversed(call.assignments(name)):
            if operator:
                text = f"{text[:start]}{_in_place(name, text[start:stop])}{text[stop:]}"
                continue
            place, result = f"(void *)&{text[start:stop]}", "(const void *)&ct_result"
            check = self._size_check(operand, "sizeof ct_result", "returns another size")
            store = f"{check} __builtin_memcpy({place}, {result}, {self._bytes(operand)});"
            if operand.format.kind == "bool":
                store = (
                    f'CT_ASSERT(8 * sizeof ct_result >= {self.lanes}, "the mask has fewer than {self.lanes} lanes");'
                )
                store += f" ct_store_mask({place}, {result}, sizeof ct_result, {self.lanes}, CT_IS_INTEGER(ct_result));"
            value, kind = text[value_start:value_stop], f"ct_lanes_{name}" if "sizeless" in applied else "CT_AUTO"
            text = f"{text[:start]}__extension__({{ {kind} ct_result = ({value}); {store} }}){text[value_stop:]}"
        return Call(text)

    def _with_loads(self, call: Call, operand: Operand, applied: frozenset[str]) -> Call:
        text, name, size = call.text, operand.name, self._bytes(operand)
        for start, stop in reversed(call.reads(name)):
            element = text[start:stop]
            if declared := _declared_type(name, applied):
                load = f"CT_LANES_AS({declared}, (void *)&{element}, {size})"
            elif "any lanes" in applied and operand.is_input:
                load = f"(ct_any_lanes<{size}, {int(self._must_fill(operand))}>{{(void *)&{element}}})"
            else:
                load = _in_place(name, element)
            text = text[:start] + load + text[stop:]
        return Call(text)


@frozen
class EitherShim:
    """For a call that may be about single elements or about vectors. Where both compile, it is the former."""

    single: Shim
    vectors: Shim

    @property
    def retries(self) -> list[BuildRetry]:
        return [
            *self.single.retries,
            BuildRetry("vectors", "(?m)^--call:.*error", is_guess=True),
            *self.vectors.retries,
        ]

    def text(self, applied: frozenset[str]) -> str:
        return (self.vectors if "vectors" in applied else self.single).text(applied)


def with_lanes(shim: CallShim, lanes: int, prefers_elements: bool) -> Shim:
    """Returns the shim in which `a[i]` is a vector of so many lanes, if there are any."""
    if not (lanes and shim.call.is_element_wise):
        return shim
    # Such a name is that of a vector function in every ABI, and seldom has a header.
    is_vector = any(name.startswith("_ZGV") for name in shim.call.functions)
    vectors = LaneShim(shim, lanes)
    return EitherShim(shim, vectors) if prefers_elements and not is_vector else vectors


def _in_place(name: str, element: str) -> str:
    return f"(*(ct_lanes_{name} *)(void *)&{element})"


def _declared_type(name: str, applied: frozenset[str]) -> str:
    spelling = type_chosen_by(f"lanes {name}", applied)
    # gcc's words for a vector type that has no name.
    return re.sub(r"__vector\((\d+)\) (.*)", r"\2 __attribute__((vector_size(\1 * sizeof(\2))))", spelling)
