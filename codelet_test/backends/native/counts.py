"""Learns from the compiler whether a call can pass a size on: a parameter of type `int` does not hold 2^31.

The call is written once more, with the size as a constant for `n`, where it never runs. A conversion that changes
a value is an error there, and its retry takes that copy out and leaves a note.
"""

import re
from dataclasses import dataclass

from codelet_test.backends.native.build_spec import UNWATCHED, BuildRetry
from codelet_test.backends.native.call import Call, name_pattern
from codelet_test.backends.native.shim import CallShim

UNKNOWN = "the compiler could not tell the type of the call's count; a header that declares the function helps"
_SETUP = '#line 1 "--setup"'
_INT_MAX = 2**31 - 1
_CONVERSION = r"\[-W[^]\n]*(conversion|overflow|narrowing|shorten-64-to-32)"
_CHANGED_CONSTANT = r"(changes value|narrowing conversion of .\d|cannot be narrowed to|overflow in expression)"
_FROM_A_SIZE = r"(size_t|long)"
_WARNINGS = ("conversion", "sign-conversion", "overflow")
_IGNORED_WARNINGS = ("pragmas", "unknown-warning-option", "float-conversion", "implicit-int-float-conversion")
_OPERAND = r"n\b|nbytes\b|\((?:[^()]|\([^()]*\))*\)"
_INTEGER = r"int|unsigned|short|\w+_t"
# A cast hides a change of value, which the same type with braces shows.
_CASTS = (
    rf"(?<![\w)\]>])\(\s*((?!void\b|float\b|double\b)[A-Za-z_][\w: ]*)\)\s*({_OPERAND})",
    rf"\bstatic_cast\s*<((?!float\b|double\b)[\w: ]+)>\s*({_OPERAND})",
    rf"(?<![\w:])((?:std::)?(?:{_INTEGER}))\s*(\((?=[^()]*\bn\b)[^()]*\))",
)


def too_long(length: int) -> str:
    return f"the call passes n on in a type that does not hold {length:,}"


@dataclass(frozen=True)
class CountingShim:
    """A call's shim, with that copy."""

    shim: CallShim
    length: int

    @property
    def retries(self) -> list[BuildRetry]:
        # A variable that is narrowed has no known value, so it is taken to be an `int`.
        cause = _CHANGED_CONSTANT if self.length <= _INT_MAX else _FROM_A_SIZE
        narrowed = rf"(?m)^size-\d+:.*error(?=.*{cause})(?=.*({_FROM_A_SIZE}|\d{{10}})).*{_CONVERSION}"
        return [
            BuildRetry("too long", narrowed, too_long(self.length), is_certain=True),
            BuildRetry("no copies", rf"(?m)\A(?!(?s:.*)error:(?!.*{_CONVERSION}))(?s:.*){_CONVERSION}"),
            *self.shim.retries,
            BuildRetry("unknown count", r"size-\d+|ct_macro", UNKNOWN),
        ]

    def text(self, applied: frozenset[str]) -> str:
        text = self.shim.text(applied | {UNWATCHED.name})
        if applied & {"no copies", "unknown count"}:
            return text
        end = text.rindex("}")
        body = re.sub(r"(?m)^#line .*", "", text[text.rindex(_SETUP) : end])
        lines = ["#pragma GCC diagnostic push"]
        lines += [f'#pragma GCC diagnostic error "-W{name}"' for name in _WARNINGS]
        lines += [f'#pragma GCC diagnostic ignored "-W{name}"' for name in _IGNORED_WARNINGS]
        if "prototype" in applied:
            lines.append("#error ct_macro: no header declares the function")
        for name in self.shim.call.functions:
            lines += [f"#ifdef {name}", "#error ct_macro: a macro may hide a cast", "#endif"]
        if "too long" not in applied:
            lines += [f'#line 1 "size-{self.length}"', "if (0) {", self._copy(body), "}"]
        start = text.rindex(_SETUP)
        return "\n".join([text[:start], *lines, "#pragma GCC diagnostic pop", text[start:]])

    def _copy(self, body: str) -> str:
        copy = Call(body)
        for cast in _CASTS:
            copy = copy.substituted(cast, "(({1}){{{2}}})")
        size = next(operand.format.size for operand in self.shim.operands if operand.is_full)
        for name, value in (("n", self.length), ("nbytes", self.length * size)):
            copy = copy.substituted(name_pattern(name), f"{value}ul")
        return copy.text
