"""Carries out conditions, macros, repeats and includes, and hands on the plain statements that remain."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import NamedTuple

from codelet_test.backends.ipu_asm.assembler.preprocessor import Preprocessor
from codelet_test.backends.ipu_asm.assembler.unit import Unit
from codelet_test.backends.ipu_asm.instructions.table import FORMS
from codelet_test.backends.ipu_asm.source import (
    NAME,
    STRING,
    Malformed,
    Statement,
    split_at_commas,
    statements_of,
    unquoted,
)

_LABEL = re.compile(rf"({NAME}|[0-9]+)\s*:\s*")
_WORD = re.compile(r"([\w.$]*)\s*(.*)")
_REPEATS = (".rept", ".rep", ".irp", ".irpc")
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    ".if": operator.ne, ".ifne": operator.ne, ".ifeq": operator.eq, ".ifgt": operator.gt, ".ifge": operator.ge,
    ".iflt": operator.lt, ".ifle": operator.le,
}  # fmt: skip
_CONDITIONS = (*_COMPARISONS, ".ifc", ".ifnc", ".ifeqs", ".ifnes", ".ifb", ".ifnb", ".ifdef", ".ifndef", ".ifnotdef")
_DEEPEST = 100
_MOST_STATEMENTS = 500_000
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
        name, *words = [word for _, word in _arguments_of(re.sub(r"\s*:\s*", ":", header)) if word] or [""]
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
        return _substituted(body, values)

    def _values(self, arguments: str) -> dict[str, str]:
        values = {parameter.name: parameter.default for parameter in self.parameters}
        unfilled = iter(self.parameters)
        for start, word in _arguments_of(arguments):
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


class _Branch(NamedTuple):
    opener: Statement
    is_taken: bool
    # No later branch of this condition can be taken.
    is_settled: bool


class Expander:
    def __init__(self, unit: Unit, preprocessor: Preprocessor) -> None:
        self._unit, self._preprocessor = unit, preprocessor
        self._macros: dict[str, Macro] = {}
        self._serials, self._statements = count(), 0

    def expand(self, statements: Iterable[Statement], depth: int = 0) -> None:
        if depth > _DEEPEST:
            raise Malformed(f"macros, repeats and includes are nested past the limit of {_DEEPEST}")
        branches: list[_Branch] = []
        rest = iter(statements)
        for statement in rest:
            try:
                self._count(1)
                labels, word, arguments = _parts(statement.text)
                is_active = not branches or branches[-1].is_taken
                for label in labels if is_active else ():
                    self._unit.label(label)
                if self._condition(statement, word.lower(), arguments, branches) or not is_active:
                    continue
                if word.lower() in (".exitm", ".end"):
                    return
                if (inner := self._inner(statement, word, arguments, rest)) is not None:
                    self.expand(inner, depth + 1)
                elif word or arguments:
                    self._unit.add(word, arguments, statement.origin)
            except Malformed as error:
                raise statement.error(error) from None
        if branches:
            raise branches[-1].opener.error("this has no .endif")

    def _count(self, statements: int) -> None:
        self._statements += statements
        if self._statements > _MOST_STATEMENTS:
            raise Malformed(f"the file expands past the limit of {_MOST_STATEMENTS:,} statements")

    def _condition(self, statement: Statement, word: str, arguments: str, branches: list[_Branch]) -> bool:
        """Returns whether the statement was part of one."""
        if word in _CONDITIONS:
            is_skipped = bool(branches) and not branches[-1].is_taken
            holds = not is_skipped and self._holds(word, arguments)
            branches.append(_Branch(statement, holds, holds or is_skipped))
        elif word in (".else", ".elseif", ".elif", ".endif"):
            if not branches:
                raise Malformed("there is no .if before this")
            opener, _, is_settled = branches.pop()
            if word != ".endif":
                holds = not is_settled and (word == ".else" or self._holds(".if", arguments))
                branches.append(_Branch(opener, holds, holds or is_settled))
        else:
            return False
        return True

    def _holds(self, word: str, arguments: str) -> bool:
        if word in _COMPARISONS:
            return _COMPARISONS[word](self._unit.number(arguments), 0)
        if word in (".ifb", ".ifnb"):
            return bool(arguments) == (word == ".ifnb")
        if word.endswith("def"):
            return (arguments in self._unit.symbols.values) == (word == ".ifdef")
        first, *others = split_at_commas(arguments) or [""]
        if not others:
            raise Malformed(f"{word} compares two texts, with a comma between them")
        return (first == ",".join(others)) == (word in (".ifc", ".ifeqs"))

    def _inner(
        self, statement: Statement, word: str, arguments: str, rest: Iterator[Statement]
    ) -> Iterable[Statement] | None:
        """Returns the statements that this one stands for, or None if it is a plain one."""
        directive = word.lower()
        if macro := self._macro(word):
            return macro.expansion(arguments, statement, next(self._serials))
        if directive == ".macro":
            macro = Macro.defined(arguments, _body(rest, (".macro",), (".endm", ".endmacro")))
            self._macros[macro.name] = macro
            return ()
        if directive == ".purgem":
            self._macros.pop(arguments, None)
            return ()
        if directive in _REPEATS:
            return self._repeated(directive, arguments, _body(rest, _REPEATS, (".endr",)))
        if directive == ".include":
            if not (path := self._preprocessor.find(unquoted(arguments), statement.origin.file)):
                raise Malformed("there is no such file; name its folder with --cflags -IFOLDER")
            return self._preprocessor.statements(path)
        if directive in (".endm", ".endmacro", ".endr"):
            raise Malformed("this ends nothing")
        return None

    def _macro(self, word: str) -> Macro | None:
        """The GNU assembler ignores a name's case. LLVM doesn't, and so lets a macro ADD use the instruction add."""
        if word in self._macros or word.lower() in FORMS or word.startswith("."):
            return self._macros.get(word)
        return next((macro for name, macro in self._macros.items() if name.lower() == word.lower()), None)

    def _repeated(self, directive: str, arguments: str, body: list[Statement]) -> Iterable[Statement]:
        if directive in (".rept", ".rep"):
            times = max(self._unit.number(arguments), 0)
            self._count(times)
            return chain.from_iterable(_substituted(body, {"+": str(index)}) for index in range(times))
        name, *values = [unquoted(word) for _, word in _arguments_of(arguments)] or [""]
        values = list("".join(values)) if directive == ".irpc" else values
        return chain.from_iterable(_substituted(body, {name: value}) for value in values or [""])


def _parts(text: str) -> tuple[list[str], str, str]:
    """Returns a statement's labels, its first word, and the rest."""
    labels = []
    while label := _LABEL.match(text):
        labels.append(label[1])
        text = text[label.end() :]
    parts = _WORD.match(text)
    assert parts
    return labels, parts[1], parts[2]


def _body(rest: Iterator[Statement], openers: tuple[str, ...], closers: tuple[str, ...]) -> list[Statement]:
    body, depth = list[Statement](), 1
    for statement in rest:
        labels, word, _ = _parts(statement.text)
        depth += (word.lower() in openers) - (word.lower() in closers)
        if not depth:
            return body + [Statement(f"{label}:", statement.origin) for label in labels]
        body.append(statement)
    raise Malformed(f"this has no {closers[0]}")


def _substituted(body: Sequence[Statement], values: dict[str, str]) -> Iterator[Statement]:
    values = values | {"()": ""}
    for statement in body:
        if "\\" in statement.text:
            text = _REFERENCE.sub(lambda reference: values.get(reference[1], reference[0]), statement.text)
            yield from statements_of(text, statement.origin)
        else:
            yield statement


def _arguments_of(text: str) -> list[tuple[int, str]]:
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
