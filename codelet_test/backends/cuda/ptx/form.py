"""A form, which is an opcode with its operands as C; and a row of the table, which gives forms their meaning."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from codelet_test.backends.cuda.ptx.parse import bits_in
from codelet_test.frozen import frozen

_TYPE = re.compile(r"(?:[bsuf]|bf|tf)\d+(?:x2)?|pred|e\dm\d(?:x\d)?")
UNSIGNED, SIGNED, BITS = "u16 u32 u64", "s16 s32 s64", "b16 b32 b64"
INTEGERS = f"{UNSIGNED} {SIGNED}"


class UnsupportedError(Exception):
    """The table has no meaning for a form. It is refused by name, if a kernel ever reaches it."""


class Direct(str):
    """An address that is known to be sound, as a pointer in C: that of a parameter."""


class Predicate(str):
    """An operand that is true or false."""


class Vector(tuple[str, ...]):
    """The parts of `{a, b}`, or of a pair such as `p|q`."""

    def __format__(self, spec: str) -> str:
        """A row that expects one value here has no meaning for the form."""
        raise UnsupportedError


Operand = str | Vector


@frozen
class Form:
    """An operand is the C for 64 bits, of which those above its type's may be anything; or a vector of those."""

    opcode: str
    operands: tuple[Any, ...]

    @cached_property
    def words(self) -> list[str]:
        return self.opcode.split(".")

    @property
    def name(self) -> str:
        return self.words[0]

    @cached_property
    def types(self) -> list[str]:
        return [word for word in self.words[1:] if _TYPE.fullmatch(word)]

    @property
    def type(self) -> str:
        return self.types[-1]

    @property
    def bits(self) -> int:
        return bits_in(self.type)

    def has(self, word: str) -> bool:
        return word in self.words[1:]

    def choice(self, choices: dict[str, str], default: str | None = None) -> str:
        """Returns what stands for the one of these modifiers that it has."""
        found = next((choices[word] for word in self.words[1:] if word in choices), default)
        if found is None:
            raise UnsupportedError
        return found


class Row(NamedTuple):
    """A form is the row's only if the row knows each of its words."""

    # Names, each with the modifiers that a form must have, as in `add.cc sub.cc`.
    opcodes: str
    types: str
    # C statements, or what makes them of a form. An expression in a, b, c and e is the result, in the form's type.
    meaning: str | Callable[[Form], str]
    # A pattern that each further modifier must match.
    modifiers: str = "(?!)"


def c_type(type_name: str) -> str:
    """Returns the integer type that holds the bits of a type, and has its sign."""
    if type_name == "pred":
        return "_Bool"
    if bits_in(type_name) > 64:
        raise UnsupportedError
    return f"{'' if type_name[0] == 's' else 'u'}int{bits_in(type_name)}_t"


def computed(form: Form, expression: str, result: str = "", sources: str = "") -> str:
    """Returns the C that gives the first operand an expression of the others, which are a, b, c and e.

    Their types are the form's own, unless `result` and `sources` name others. In those, T stands for its own.
    """
    types = sources.replace("T", form.type).split() or [form.type] * 4
    if len(form.operands) > 1 + len(types) or not all(isinstance(each, str) for each in form.operands):
        raise UnsupportedError
    lines = [
        f"{c_type(own)} {name} = {value};" for name, own, value in zip("abce", types, form.operands[1:], strict=False)
    ]
    expression = expression.replace("BITS", str(form.bits))
    return " ".join([*lines, f"{form.operands[0]} = ({c_type(result or form.type)})({expression});"])


def typed(expression: str, result: str = "", sources: str = "") -> Callable[[Form], str]:
    return lambda form: computed(form, expression, result, sources)


def limits_of(type_name: str) -> str:
    """Returns the C for an integer type's least and greatest value."""
    name = c_type(type_name).removesuffix("_t").upper()
    least = f"{name}_MIN" if type_name[0] == "s" else "0"
    return f"{least}, {name}_MAX"


def as_tuple(operand: Any) -> tuple[str, ...]:
    return operand if isinstance(operand, tuple) else (operand,)
