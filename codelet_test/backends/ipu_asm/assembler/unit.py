"""Assembles one file's plain statements into sections. Operands keep their symbols until the link."""

import re
from collections.abc import Callable
from typing import NamedTuple

from codelet_test.backends.ipu_asm.assembler.expressions import Label, Section, Symbols, Value, float_bits, value_of
from codelet_test.backends.ipu_asm.instructions.control import CONTROL_REGISTERS
from codelet_test.backends.ipu_asm.instructions.form import Register
from codelet_test.backends.ipu_asm.instructions.table import FORMS
from codelet_test.backends.ipu_asm.source import (
    NAME,
    STRING,
    Malformed,
    Origin,
    Statement,
    split_at_commas,
    unquoted,
)
from codelet_test.errors import nearest
from codelet_test.model.limits import TILE_BYTES

_ALIGNS = (".align", ".balign", ".p2align")
_ASSIGNMENTS = (".set", ".equ", ".equiv", ".eqv")
_SECTIONS = (".section", ".pushsection", ".popsection", ".previous", ".text", ".data", ".bss", ".rodata")
_MODES = (".worker", ".supervisor", ".allow_optimizations")
_IGNORED = (
    ".type", ".size", ".extern", ".local", ".hidden", ".protected", ".internal", ".file", ".loc", ".ident", ".warning",
    ".print", ".addrsig", ".addrsig_sym", ".allow_invalid_operands", ".allow_invalid_execution_mode",
    ".allow_invalid_repeat", ".unreq",
)  # fmt: skip
_LARGEST_ALIGNMENT = 2**14
_ALIASES = {
    "bp": "m8", "fp": "m9", "lr": "m10", "sp": "m11", "mworker_base": "m12", "mvertex_base": "m13", "mzero": "m15",
    "mzeros": "m14:15", "azero": "a15", "azeros": "a14:15",
}  # fmt: skip
_OPERAND = re.compile(r"\$(\w+(?::[0-9]{1,2})?)(:b|:bl|:bu|\+=|\+\+|@)?")
_NUMBERED = re.compile(r"([ma])([0-9]{1,2})(?::([0-9]+))?")
_INTEGER_BYTES = {
    ".byte": 1, ".short": 2, ".hword": 2, ".half": 2, ".2byte": 2, ".word": 4, ".int": 4, ".long": 4, ".4byte": 4,
    ".quad": 8, ".8byte": 8,
}  # fmt: skip
_FLOATS = {".float16": (2, "e"), ".float": (4, "f"), ".single": (4, "f"), ".double": (8, "d")}
_FILLS = (".zero", ".space", ".skip", ".fill")
_STRINGS = (".ascii", ".asciz", ".string")
_DATA_DIRECTIVES = (*_INTEGER_BYTES, *_FLOATS, *_FILLS, *_STRINGS)


class Written(NamedTuple):
    """An instruction as it was written."""

    mnemonic: str
    # None if it can't be run here, which is an error only if it is reached.
    operands: list[Register | Value] | None
    statement: Statement


class Issue(NamedTuple):
    """A lone instruction, or a bundle."""

    at: Label
    size: int
    instructions: list[Written]
    modes: frozenset[str]


class Datum(NamedTuple):
    at: Label
    value: Value
    size: int
    repeats: int
    statement: Statement


class Unit:
    def __init__(self, linked: dict[str, Value]) -> None:
        self.symbols = Symbols(linked)
        self.sections = {".text": Section(".text")}
        self.issues: list[Issue] = []
        self.data: list[Datum] = []
        self._section = self._previous = self.sections[".text"]
        self._register_names: dict[str, str] = {}
        self._pushed: list[Section] = []
        self._modes: frozenset[str] = frozenset()
        # The opening brace of a bundle, and its instructions so far.
        self._brace: Statement | None = None
        self._bundle: list[Written] = []

    def label(self, name: str) -> None:
        self.symbols.define_label(name, self._here())

    def number(self, text: str) -> int:
        return value_of(self._parse(text))

    def add(self, word: str, arguments: str, origin: Origin) -> None:
        statement = Statement(re.sub(r"\s+", " ", f"{word} {arguments}").replace(" ,", ",").strip(), origin)
        if statement.text in ("{", "}"):
            self._take_brace(statement)
        elif not word:
            raise Malformed("this is no instruction, directive or label")
        elif assigned := re.fullmatch(r"(?:=|\.req\b)\s*(.*)", arguments):
            self._directive(".set", [word, assigned[1]], statement)
        elif word.startswith("."):
            self._directive(word.lower(), split_at_commas(arguments), statement)
        else:
            self._instruction(word.lower(), split_at_commas(arguments), statement)

    def finish(self) -> None:
        if self._brace:
            raise self._brace.error("this bundle is not closed")

    def _here(self) -> Label:
        return Label(self._section, self._section.size)

    def _parse(self, text: str) -> Value:
        return self.symbols.parse(text, self._here())

    def _operand(self, word: str) -> Register | Value:
        if (name := re.match(r"\$?(\w+)", word)) and name[1] in self._register_names:
            word = self._register_names[name[1]] + word[name.end() :]
        return _parse_register(word) if word.startswith("$") and word not in self.symbols.values else self._parse(word)

    def _take_brace(self, brace: Statement) -> None:
        if (brace.text == "{") == bool(self._brace):
            raise Malformed("the bundle before this is not closed" if self._brace else "this closes no bundle")
        if self._brace:
            if len(self._bundle) != 2:
                raise self._brace.error(f"a bundle holds two instructions, and this one has {len(self._bundle)}")
            self._issue(self._bundle)
        self._brace, self._bundle = None if self._brace else brace, []

    def _instruction(self, mnemonic: str, words: list[str], statement: Statement) -> None:
        operands = None
        if (mnemonic in FORMS or mnemonic == "ldconst") and ".supervisor" not in self._modes:
            operands = list(map(self._operand, words))
        if mnemonic == "ldconst":
            self._load_constant(operands, statement)
        elif self._brace:
            self._bundle.append(Written(mnemonic, operands, statement))
        else:
            self._issue([Written(mnemonic, operands, statement)])

    def _load_constant(self, operands: list[Register | Value] | None, statement: Statement) -> None:
        """Loads the low 20 bits, and then the rest, unless that is known to be zero."""
        if self._brace:
            raise Malformed("ldconst can't be in a bundle, since it may be two instructions")
        if operands is None:
            return self._issue([Written("ldconst", None, statement)])
        if len(operands) != 2 or isinstance(value := operands[1], Register):
            raise Malformed("ldconst takes a register and a constant")
        if isinstance(value, int) and not -(2**31) <= value < 2**32:
            raise Malformed(f"{value:#x} does not fit 32 bits")
        self._issue([Written("setzi", [operands[0], lambda: value_of(value) & 0xFFFFF], statement)])
        if value & 0xFFF00000 if isinstance(value, int) else not isinstance(value, Label):
            self._issue([Written("or", [operands[0], operands[0], lambda: value_of(value) & 0xFFF00000], statement)])

    def _issue(self, instructions: list[Written]) -> None:
        if self._section.size % 4:
            raise Malformed("an instruction must start on a multiple of 4 bytes; put .align 4 before it")
        size, mnemonics = 4 * len(instructions), {each.mnemonic for each in instructions}
        if "rpt" in mnemonics and ".allow_optimizations" in self._modes and (self._section.size + size) % 8:
            # The body is aligned by adding or dropping an fnop, which takes no slot; or else by a nop.
            if mnemonics <= {"rpt", "fnop"}:
                size = 12 - size
            else:
                self._issue([Written("nop", [], instructions[0].statement._replace(text="nop"))])
        self.issues.append(Issue(self._here(), size, instructions, self._modes))
        self._section.size += size
        self._section.has_code = True

    def _directive(self, name: str, words: list[str], statement: Statement) -> None:
        if name in _ASSIGNMENTS:
            if len(words) != 2 or not re.fullmatch(NAME, words[0]) or words[0] == ".":
                raise Malformed(f"write {name} NAME, VALUE")
            self._register_names.pop(words[0], None)
            if words[1].startswith("$") and isinstance(register := self._operand(words[1]), Register):
                self._register_names[words[0]] = str(register)
            else:
                self.symbols.values[words[0]] = self._parse(words[1])
        elif name in (".global", ".globl", ".weak"):
            self.symbols.exported.update(words)
            self.symbols.weak.update(words if name == ".weak" else ())
        elif name in (".error", ".err", ".abort"):
            raise Malformed("the source stops the assembler here")
        elif name in _IGNORED or name.startswith(".cfi_"):
            pass
        elif name in _MODES:
            self._modes = self._modes - {".supervisor"} if name == ".worker" else self._modes | {name}
        elif name not in (known := (*_ALIGNS, *_SECTIONS, *_DATA_DIRECTIVES, ".comm", ".lcomm")):
            likely = nearest(name, (*known, *_ASSIGNMENTS, *_MODES, ".global", ".macro", ".endif", ".rept"), 0.6)
            advice = f" (did you mean {likely}?)" if likely else ""
            raise Malformed(f"the directive {name} is not supported{advice}")
        elif self._brace:
            raise Malformed(f"{name} can't be in a bundle")
        elif name in _ALIGNS:
            count = self.number(words[0] if words else "")
            self._align(1 << count if name == ".p2align" and 0 <= count < 32 else count or 1, statement)
        elif name in _SECTIONS:
            self._switch(name, words)
        elif name in _DATA_DIRECTIVES:
            for value, size, repeats in _data_of(name, words, self._parse):
                self.data.append(Datum(self._here(), value, size, repeats, statement))
                self._section.size += size * repeats
        else:
            self._reserve(words)

    def _align(self, alignment: int, statement: Statement) -> None:
        if alignment & (alignment - 1) or not 0 < alignment <= _LARGEST_ALIGNMENT:
            raise Malformed(f"an alignment is a power of two, up to {_LARGEST_ALIGNMENT:,} bytes")
        section = self._section
        section.alignment = max(section.alignment, alignment)
        section.size += -section.size % (min(alignment, 4) if section.has_code else alignment)
        while section.size % alignment:
            self._issue([Written("nop", [], statement)])

    def _switch(self, directive: str, words: list[str]) -> None:
        if directive == ".pushsection":
            self._pushed.append(self._section)
        if directive == ".previous":
            section = self._previous
        elif directive == ".popsection":
            if not self._pushed:
                raise Malformed("there is no .pushsection before this")
            section = self._pushed.pop()
        elif directive.endswith("section") and not words:
            raise Malformed("a section needs a name")
        else:
            name = unquoted(words[0]) if directive.endswith("section") else directive
            section = self.sections.setdefault(name, Section(name))
        self._previous, self._section = self._section, section

    def _reserve(self, words: list[str]) -> None:
        if len(words) < 2 or (size := self.number(words[1])) < 0:
            raise Malformed("write the name, and then the size in bytes")
        name = f".bss.{words[0]}"
        self.sections[name] = Section(name, size=size, alignment=16)
        self.symbols.define_label(words[0], Label(self.sections[name], 0))


def _parse_register(word: str) -> Register | int:
    """Returns the register of this name, or the number of a control register."""
    operand = _OPERAND.fullmatch(re.sub(r"\s*([$:+=@])\s*", r"\1", word.lower()))
    if not operand:
        raise Malformed(f"{word!r} is no register; is a comma missing?")
    if operand[1].upper() in CONTROL_REGISTERS:
        return CONTROL_REGISTERS[operand[1].upper()]
    numbered = _NUMBERED.fullmatch(_ALIASES.get(operand[1], operand[1]))
    if not numbered or int(numbered[3] or numbered[2]) > 15:
        likely = nearest(operand[1], [*_ALIASES, *CONTROL_REGISTERS], 0.7)
        advice = f"did you mean ${likely}?" if likely else "there are $m0 to $m15 and $a0 to $a15"
        raise Malformed(f"{word} is no register ({advice})")
    first = int(numbered[2])
    count = int(numbered[3] or first) - first + 1
    if count not in (1, 2, 4, 8) or first % count:
        raise Malformed(f"{word} is no group of registers: a pair starts at an even one, and a quad at a multiple of 4")
    return Register(numbered[1], first, count, (operand[2] or "").upper())


def _data_of(directive: str, words: list[str], parse: Callable[[str], Value]) -> list[tuple[Value, int, int]]:
    """Returns each value with its size in bytes, and how often it is repeated."""
    if directive in _INTEGER_BYTES:
        return [(parse(word), _INTEGER_BYTES[directive], 1) for word in words]
    if directive in _FLOATS:
        size, code = _FLOATS[directive]
        return [(float_bits(_float(word), code), size, 1) for word in words]
    if directive in _STRINGS:
        if not all(re.fullmatch(STRING, word) for word in words):
            raise Malformed("a text needs double quotes")
        ending = b"" if directive == ".ascii" else b"\0"
        texts = [word[1:-1].encode(errors="surrogateescape").decode("unicode_escape", "replace") for word in words]
        return [(byte, 1, 1) for text in texts for byte in text.encode("latin-1", "replace") + ending]
    count, *more = [value_of(parse(word)) for word in words or [""]]
    size, value = [*more, *(1, 0)[len(more) :]][:2] if directive == ".fill" else (1, more[0] if more else 0)
    if not (0 <= count <= TILE_BYTES and 1 <= size <= 8):
        raise Malformed(f"{count:,} items of {size} byte(s) can't be put in a tile")
    return [(value, size, count)]


def _float(word: str) -> float:
    try:
        return float.fromhex(word) if "0x" in word.lower() else float(re.sub(r"(?i)^0[fd]|(?<=[0-9.])[fh]$", "", word))
    except (ValueError, OverflowError):
        raise Malformed(f"{word!r} is no number") from None
