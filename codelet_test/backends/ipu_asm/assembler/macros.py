"""Assembler macros: their parameters, and the text that one use gives."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from codelet_test.backends.ipu_asm.source import NAME, STRING, Malformed, Statement, statements_of, unquoted

_TOKEN = re.compile(rf"{STRING}|\s+|[\w.$]+|.")
_OPERATORS = frozenset("+-~*/=|^&!<>")
_PARAMETER = re.compile(rf"({NAME})(?::(req|vararg))?(?:\s*=\s*(.*))?")
_REFERENCE = re.compile(r"\\(\(\)|@|\+|[\w$]+)")


class Parameter(NamedTuple):
    name: str
    # "req", "vararg" or None.
    qualifier: str | None
    default: str


@dataclass
class Macro:
    name: str
    parameters: list[Parameter]
    body: Sequence[Statement]

    @classmethod
    def defined(cls, header: str, body: Sequence[Statement]) -> "Macro":
        name, *words = [word for _, word in arguments_of(re.sub(r"\s*:\s*", ":", header)) if word] or [""]
        parameters = []
        for word in words:
            if not (match := _PARAMETER.fullmatch(word)):
                raise Malformed(f"{word!r} is no parameter")
            parameters.append(Parameter(match[1], match[2], unquoted(match[3] or "")))
        if not re.fullmatch(NAME, name):
            raise Malformed("a macro needs a name")
        return cls(name, parameters, body)

    def expansion(self, arguments: str, use: Statement, serial: int) -> Iterator[Statement]:
        values = self._values(arguments) | {"@": str(serial)}
        body = [Statement(text, origin._replace(macro=self.name, used_at=use.origin)) for text, origin in self.body]
        return substituted(body, values)

    def _values(self, arguments: str) -> dict[str, str]:
        values = {parameter.name: parameter.default for parameter in self.parameters}
        unfilled = iter(self.parameters)
        for start, word in arguments_of(arguments):
            keyword = re.fullmatch(rf"({NAME})\s*=(?!=)\s*(.*)", word)
            if keyword and keyword[1] in values:
                values[keyword[1]] = unquoted(keyword[2])
            elif not (parameter := next(unfilled, None)):
                if word:
                    raise Malformed(f"the macro {self.name} takes {len(self.parameters)} argument(s), and got more")
            elif parameter.qualifier == "vararg":
                values[parameter.name] = arguments[start:].strip()
                break
            elif word:
                values[parameter.name] = unquoted(word)
        for parameter in self.parameters:
            if parameter.qualifier == "req" and not values[parameter.name]:
                raise Malformed(f"the macro {self.name} needs a value for {parameter.name}")
        return values


def substituted(body: Sequence[Statement], values: dict[str, str]) -> Iterator[Statement]:
    values = values | {"()": ""}
    for statement in body:
        if "\\" in statement.text:
            text = _REFERENCE.sub(lambda reference: values.get(reference[1], reference[0]), statement.text)
            yield from statements_of(text, statement.origin)
        else:
            yield statement


def arguments_of(text: str) -> list[tuple[int, str]]:
    """Returns each with its start. Commas and spaces part them, but not in brackets or around an operator."""
    spans: list[list[int]] = []
    depth, is_open, after_space, previous = 0, False, False, ""
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token.isspace():
            after_space = True
            continue
        if token == "," and not depth:
            spans += [] if is_open else [[match.start()] * 2]
            is_open = False
        elif is_open and (depth or not after_space or token in _OPERATORS or previous in _OPERATORS):
            spans[-1][1] = match.end()
        else:
            spans.append(list(match.span()))
            is_open = True
        depth = max(depth + (token == "(") - (token == ")"), 0)
        after_space, previous = False, token
    return [(start, text[start:stop]) for start, stop in spans]
