"""Finds the functions that a header only declares, for a library that is given with `--link`.

A compiler describes no function that is not defined. So the names are read from the preprocessed text, and the
compiler is then asked for the type of each.
"""

import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from codelet_test.backends.common.compiler import CompileError, Language, call_compiler, tools_of
from codelet_test.backends.native.build import usable_flags
from codelet_test.backends.native.c_types import entries_of
from codelet_test.backends.native.library.prototypes import described
from codelet_test.backends.native.shim import STANDARD_HEADERS, include_lines, standard_include_lines
from codelet_test.backends.native.sources import Sources
from codelet_test.model.scanned import Function
from codelet_test.model.source import Source

_DESCRIBING = ("-g2", "-gdwarf-4", "-gno-split-dwarf", "-fno-lto", "-w", "-c")
_LINE_MARKER = re.compile(r'# (\d+) "(.*)"')
_ATTRIBUTE = re.compile(r"\b(__attribute__|__asm__|asm|noexcept|throw)\s*\(([^()]|\(([^()]|\([^()]*\))*\))*\)")
_PROTOTYPE = re.compile(r"[\w\s*&:<>,\"]*[\s*&](\w+)\s*\((?!\s*\*)(.*)\)[\w\s]*", re.DOTALL)
_OPEN_SCOPE = re.compile(r'\s*(extern\s*"C(\+\+)?"|(inline\s+)?namespace\s*(?P<name>[\w:]*))\s*')


class _Declaration(NamedTuple):
    name: str
    line: int
    parameter_names: list[str]


def declared_functions(source: Source) -> list[Function]:
    """The header may be C or C++. It returns none if the compiler can't describe them, as with overloads."""
    for language in dict.fromkeys((Sources(source).language, "c++")):
        try:
            return _declared_functions(source, language)
        except CompileError:
            continue
    return []


def _declared_functions(source: Source, language: Language) -> list[Function]:
    header, path = source.files[0], os.path.realpath(source.files[0])
    lines = [
        *standard_include_lines(frozenset([STANDARD_HEADERS.name])),
        *include_lines(Sources(source).headers, header),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        unit, made = Path(scratch, "unit"), Path(scratch, "made")

        def compile_with(*flags: str) -> None:
            unit.write_text("\n".join([*lines, ""]), encoding="utf-8", errors="surrogateescape")
            own = usable_flags(source.cflags, language)
            call_compiler(tools_of(source), language, [*own, *flags, "-x", language, str(unit), "-o", str(made)])

        compile_with("-E")
        text = made.read_text(encoding="utf-8", errors="surrogateescape")
        declarations = list({each.name: each for each in _declarations(text, path)}.values())
        lines += [f"__typeof__({each.name}) *ct_declared_{at};" for at, each in enumerate(declarations)]
        compile_with(*_DESCRIBING)
        variables = {entry.name: entry for entry in entries_of(str(made)) if entry.tag == "variable"}
    functions = []
    for at, (name, line, names) in enumerate(declarations):
        prototype = next(each for each in variables[f"ct_declared_{at}"].type_chain if each.tag == "subroutine_type")
        for parameter, parameter_name in zip(prototype.children, names, strict=False):
            parameter.attributes["name"] = parameter_name
        functions.append(described(Function(name, path, line, header, is_only_declared=True), prototype, prototype))
    return functions


def _declarations(text: str, path: str) -> Iterator[_Declaration]:
    # For each open brace: its namespace's prefix, or None if it opens a body.
    scopes: list[str | None] = []
    statement = ""
    for line, code in _own_lines(text, path):
        for piece in re.split(r"([;{}])", f"{code} "):
            statement = _ATTRIBUTE.sub("", statement) if piece in (";", "{") else statement
            if piece == "{":
                scope = _OPEN_SCOPE.fullmatch(statement)
                scopes.append(None if not scope else f"{scope['name']}::" if scope["name"] else "")
            elif piece == "}":
                del scopes[-1:]
            elif piece != ";":
                statement += piece
                continue
            elif None not in scopes and (match := _PROTOTYPE.fullmatch(statement)) and _is_external(statement):
                names = [re.findall(r"\w+", f"_ {each.partition('[')[0]}")[-1] for each in match[2].split(",")]
                yield _Declaration("".join(filter(None, scopes)) + match[1], line, names)
            statement = ""


def _is_external(statement: str) -> bool:
    return not re.search(r"\b(typedef|static|template|using|operator)\b", statement)


def _own_lines(text: str, path: str) -> Iterator[tuple[int, str]]:
    """Yields the preprocessed lines that come from one file, each with its number there."""
    number, is_own = 0, False
    for line in text.split("\n"):
        if marker := _LINE_MARKER.match(line):
            number, is_own = int(marker[1]), os.path.realpath(marker[2]) == path
            continue
        if is_own and not line.startswith("#"):
            yield number, line
        number += 1
