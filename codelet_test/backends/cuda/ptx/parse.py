"""Reads the PTX that nvcc writes, into functions, variables and instructions whose operands are still text."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

# A file's number, a line and a column.
Location = tuple[int, int, int]

_IGNORED = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/|\.section\s[^{]*\{[^}]*\}', re.DOTALL)
_PIECE = re.compile(
    r"""\s*(?:
      (?P<line>\.(?:loc|file|version|target|address_size)\b[^\n]*)
    | (?P<brace>[{}])
    | (?P<label>[\w$%]+)\s*:(?!:)
    | (?P<header>(?:\.(?:visible|weak|extern)\s+)*\.(?:entry|func)\b(?:\.pragma[^;]*;|[^{;])*);?
    | (?P<statement>(?:"[^"]*"|[^;])*);
    )""",
    re.VERBOSE,
)
_HEADER = re.compile(
    r"\.(entry|func)\s*(?:\.attribute\s*\(.*?\)\s*)?(?:\(([^)]*)\)\s*)?([\w$%]+)\s*(?:\(([^)]*)\))?(.*)", re.DOTALL
)
_DECLARATION = re.compile(r"((?:\.[\w:]+(?:\([^)]*\))?\s*(?:\d+\s+)?)+)([^=]*)(?:=(.*))?", re.DOTALL)
_INSTRUCTION = re.compile(r"(?:@\s*(!?\s*[\w$%]+)\s+)?([\w.:]+)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"(?:\{[^}]*\}|\([^)]*\)|\[[^]]*\]|[^,])+")
_SPACES = ("reg", "global", "const", "shared", "local", "param")
_MOST_CALLERS = 16


@dataclass(eq=False)
class Variable:
    name: str
    space: str
    type: str
    size: int
    alignment: int
    is_extern: bool = False
    # The text of each initial value.
    values: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Scope:
    """What the braces around an instruction declare. A label stands for the number of the instruction after it."""

    outer: "Scope | None" = None
    names: dict[str, "Variable | Function | int | list[str]"] = field(default_factory=dict)
    # The type of each `%r` of a `%r<9>`.
    prefixes: dict[str, str] = field(default_factory=dict)

    def find(self, name: str) -> "Variable | Function | int | list[str] | None":
        if name not in self.names and (type_name := self.prefixes.get(name.rstrip("0123456789"))):
            self.names[name] = Variable(name, "reg", type_name, 0, 0)
        if name in self.names:
            return self.names[name]
        return self.outer.find(name) if self.outer else None


class Instruction(NamedTuple):
    guard: str | None
    opcode: str
    operands: list[str]
    scope: Scope
    # Its own, and then those of the calls that it was inlined into.
    locations: tuple[Location, ...]


@dataclass(eq=False)
class Function:
    name: str
    is_kernel: bool
    parameters: list[Variable]
    results: list[Variable]
    most_threads: int
    # Those in local memory, and those through which it calls others.
    variables: list[Variable] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)
    is_defined: bool = False


@dataclass
class Ptx:
    architecture: int = 0
    files: dict[int, str] = field(default_factory=dict)
    functions: list[Function] = field(default_factory=list)
    # Those in global, constant and shared memory.
    variables: list[Variable] = field(default_factory=list)
    scope: Scope = field(default_factory=Scope)


def bits_in(type_name: str) -> int:
    """Returns the width of a type such as `u32` or `f16x2`."""
    if match := re.fullmatch(r"[a-z]+(\d+)(?:x(\d))?", type_name):
        return int(match[1]) * int(match[2] or 1)
    return 8 * int(type_name[-1]) if re.fullmatch(r"e\dm\dx\d", type_name) else 8


def parse(text: str) -> Ptx:
    reader = _Reader()
    for piece in _PIECE.finditer(_IGNORED.sub(lambda match: match[1] or "", text)):
        getattr(reader, piece.lastgroup or "")(piece[piece.lastgroup or 0].strip())
    return reader.ptx


class _Reader:
    """It has a method for each kind of piece."""

    def __init__(self) -> None:
        self.ptx = Ptx()
        self._scope, self._function = self.ptx.scope, Function("", False, [], [], 0)
        self._locations: tuple[Location, ...] = ()
        # By a location, where it was last inlined.
        self._chains: dict[Location, tuple[Location, ...]] = {}
        self._label = ""

    def line(self, text: str) -> None:
        if match := re.match(r"\.loc\s+(\d+)\s+(\d+)\s+(\d+)(?:.*inlined_at\s+(\d+)\s+(\d+)\s+(\d+))?", text):
            file, line, column, *call = map(int, match.groups("0"))
            own, caller = (file, line, column), (call[0], call[1], call[2])
            callers = self._chains.get(caller, (caller,))[:_MOST_CALLERS] if match[4] else ()
            self._locations = self._chains[own] = (own, *callers)
        elif match := re.match(r'\.file\s+(\d+)\s+"((?:\\.|[^"\\])*)"', text):
            unescaped = match[2].encode("latin-1").decode("unicode_escape").encode("latin-1")
            self.ptx.files[int(match[1])] = unescaped.decode(errors="surrogateescape")
        elif match := re.match(r"\.target\s+sm_(\d+)", text):
            self.ptx.architecture = int(match[1])

    def brace(self, text: str) -> None:
        if text == "}":
            self._scope = self._scope.outer or self._scope
            return
        self._scope, function = Scope(self._scope), self._function
        if self._scope.outer is self.ptx.scope:
            function.is_defined = True
            self._scope.names |= {each.name: each for each in (*function.parameters, *function.results)}

    def label(self, text: str) -> None:
        self._label, self._scope.names[text] = text, len(self._function.instructions)

    def header(self, text: str) -> None:
        match = _HEADER.search(text)
        assert match, text
        kind, results, name, parameters, rest = match.groups("")
        function = self.ptx.scope.names.setdefault(name, Function(name, kind == "entry", [], [], 1024))
        assert isinstance(function, Function)
        function.parameters, function.results = (
            [each for part in listed.split(",") for each in _declared(part.strip())] for listed in (parameters, results)
        )
        if limit := re.search(r"\.(?:maxntid|reqntid)\s+([\d,\s]+)", rest):
            function.most_threads = _product(limit[1])
        if function not in self.ptx.functions:
            self.ptx.functions.append(function)
        self._function, self._locations = function, ()

    def statement(self, text: str) -> None:
        if text.startswith(".branchtargets"):
            self._scope.names[self._label] = re.findall(r"[\w$%]+", text)[1:]
        elif text.startswith("."):
            for variable in () if text.startswith((".pragma", ".callprototype", ".calltargets")) else _declared(text):
                self._declare(variable)
        elif match := _INSTRUCTION.fullmatch(text):
            operands = [each.strip() for each in _OPERAND.findall(match[3])]
            self._function.instructions.append(Instruction(match[1], match[2], operands, self._scope, self._locations))

    def _declare(self, variable: Variable) -> None:
        if "<" in variable.name:
            self._scope.prefixes[variable.name.partition("<")[0]] = variable.type
            return
        self._scope.names[variable.name] = variable
        if variable.space in ("local", "param"):
            self._function.variables.append(variable)
        elif variable.space != "reg":
            self.ptx.variables.append(variable)


def _declared(text: str) -> Iterator[Variable]:
    if not (match := _DECLARATION.fullmatch(text)):
        return
    words = re.findall(r"\.([\w:]+)", re.sub(r"\.ptr\b.*", "", match[1], flags=re.DOTALL))
    space = next((word for word in words if word in _SPACES), None)
    type_name = next((word for word in words if re.fullmatch(r"(?:[bsuf]|bf)\d+(?:x2)?|pred", word)), None)
    if not (space and type_name):
        return
    item = bits_in(type_name) // 8 * next((int(word[1]) for word in words if re.fullmatch(r"v\d", word)), 1)
    aligned = re.search(r"\.align\s+(\d+)", match[1].partition(".ptr")[0])
    alignment = int(aligned[1]) if aligned else item
    values = [each.strip() for each in re.sub(r"[{}]", "", match[3] or "").split(",") if each.strip()]
    for declarator in match[2].split(","):
        name, _, lengths = declarator.strip().partition("[")
        count = len(values) if lengths == "]" else _product(lengths)
        yield Variable(name.strip(), space, type_name, item * count, alignment, "extern" in words, values)


def _product(text: str) -> int:
    return math.prod(map(int, re.findall(r"\d+", text)))
