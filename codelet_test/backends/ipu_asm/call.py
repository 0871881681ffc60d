"""Reads the `--call` of an assembly vertex: its symbol, and the fields of its state in order."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from codelet_test.backends.ipu_asm.state import NUMBERS, POINTERS, Field, Number
from codelet_test.errors import UsageError, nearest, shortened
from codelet_test.ipu.dims import Extent, b_lengths_of, columns_of, slices_of

OPERANDS = ("a", "b", "c", "s", "t", "out")
_EXTENTS: dict[str, Extent] = {"scalar": "scalar", "per_row": "per-row", "inner": "inner", "outer": "outer"}
_COUNTS: dict[str, Number] = {
    "n": lambda _, case: case.elements,
    "nbytes": lambda signature, case: sum(case.rows_of(signature.full[0])) * signature.full[0].format.size,
    "rows": lambda _, case: case.size.numbers[0] if case.size.is_grid else len(case.rows),
    "columns": lambda _, case: columns_of(case),
    "slices": lambda _, case: slices_of(case),
    "repeats": lambda _, case: case.elements // sum(b_lengths_of(case)),
}
# Words that only a vertex with that kind of second operand has a use for.
_TELLING: dict[str, Extent] = {"columns": "outer", "repeats": "inner", "slices": "inner", "worklist": "inner"}
_SIGNS: dict[type, Callable[..., int | float]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Mod: operator.mod,
    ast.Div: lambda x, y: x // y if isinstance(x + y, int) else x / y, ast.FloorDiv: operator.floordiv,
    ast.LShift: lambda x, y: int(x) << min(abs(int(y)), 64), ast.RShift: lambda x, y: int(x) >> abs(int(y)),
    ast.BitAnd: lambda x, y: int(x) & int(y), ast.BitOr: lambda x, y: int(x) | int(y),
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: lambda x: ~int(x),
}  # fmt: skip
_C_SUFFIX = re.compile(r"(?i)(?<![\w.])([0-9.]+(?:e[-+]?[0-9]+)?)f\b|\b(0x[0-9a-f]+|[0-9]+)u?l*\b")
_LONGEST_FIELD = 400


@dataclass
class StateCall:
    symbol: str
    fields: list[Field] = field(default_factory=list)
    # What the call says of its operands; and the kind of second operand that its other words imply.
    extents: dict[str, Extent] = field(default_factory=dict)
    implied: Extent | None = None

    @property
    def operands(self) -> list[str]:
        """Returns the names of its operands, in the order of their first fields."""
        return list(dict.fromkeys(each.operand for each in self.fields if each.operand))


def parse_call(text: str, constants: Mapping[str, int | float], renamed: Mapping[str, str]) -> StateCall:
    """Returns the symbol and the fields. `renamed` gives the operand that a name stands for, if that is another."""
    match = re.fullmatch(r"\s*([A-Za-z_.$][^()]*?)\s*\((.*)\)\s*;?\s*", text, re.DOTALL)
    if not match:
        raise UsageError(
            f"--call {shortened(text)!r} is not SYMBOL(FIELD, ...); give the vertex's state in order, "
            "such as 'add_half(a, b, out, n)'",
            "--call",
        )
    reader = _Reader(StateCall(match[1]), constants, renamed)
    for word in re.split(r",(?![^()]*\))", match[2]) if match[2].strip() else ():
        reader.add(" ".join(word.split()))
    if missing := [name for name in reader.measured if name not in reader.call.operands]:
        raise UsageError(f"--call has len({missing[0]}), but does not pass {missing[0]} itself", "--call")
    return reader.call


@dataclass
class _Reader:
    call: StateCall
    constants: Mapping[str, int | float]
    renamed: Mapping[str, str]
    measured: list[str] = field(default_factory=list)
    _text: str = ""

    def add(self, text: str) -> None:
        self._text = text
        code = _C_SUFFIX.sub(lambda match: match[1] or match[2], re.sub(r"^\w+ ?= ?", "", text))
        code = re.sub(r"^& ?(\w+)( ?\[ ?0 ?\])?$", r"ptr(scalar(\1))", re.sub(r"^\* ?(\w+)$", r"\1[0]", code))
        try:
            node = ast.parse(code if len(code) <= _LONGEST_FIELD else "", mode="eval").body
        except (SyntaxError, ValueError):
            raise self._error("is no operand or number") from None
        self.call.implied = next((_TELLING[w] for w in re.findall(r"\w+", code) if w in _TELLING), self.call.implied)
        self.call.fields.append(self._field(node))

    def _field(self, node: ast.expr) -> Field:
        match node:
            case ast.Name("worklist") | ast.Call(ast.Name("worklist")):
                return Field(self._text, "worklist")
            case ast.Call(ast.Name(kind), [inner], []) if kind in POINTERS:
                return Field(self._text, kind, self._operand(inner))
            case ast.Call(ast.Name("deltanelements"), [inner, ast.Constant(int(alignment))], []):
                if alignment not in (1, 2, 4, 8, 16):
                    raise self._error("needs an alignment of 1, 2, 4, 8 or 16 bytes")
                return Field(self._text, "deltanelements", self._operand(inner), alignment=alignment)
            case ast.Call(ast.Name(kind), [inner], []) if kind in NUMBERS:
                return Field(self._text, kind, number=self._number(inner))
            case ast.Subscript(inner, ast.Constant(0)):
                self.call.extents[name := self._operand(inner)] = "scalar"
                return Field(self._text, "value", name)
            case ast.Call(ast.Name(word)) if word in _EXTENTS:
                return Field(self._text, "ptr", self._operand(node))
            case ast.Name(word) if word in OPERANDS and word not in self.constants:
                return Field(self._text, "ptr", self._operand(node))
        return Field(self._text, "word", number=self._number(node))

    def _operand(self, node: ast.expr) -> str:
        match node:
            case ast.Name(word) if word in OPERANDS:
                return self.renamed.get(word, word)
            case ast.Call(ast.Name(word), [inner], []) if word in _EXTENTS:
                self.call.extents[name := self._operand(inner)] = _EXTENTS[word]
                return name
        raise self._error(f"needs one of the operands {', '.join(OPERANDS)}")

    def _number(self, node: ast.expr) -> Number:
        match node:
            case ast.Constant(int(value) | float(value)):
                return lambda *_: value
            case ast.Name(word) if word in (constants := {"true": 1, "false": 0, **self.constants}):
                return lambda *_: constants[word]
            case ast.Name(word) if word in _COUNTS:
                return _COUNTS[word]
            case ast.Call(ast.Name("len"), [inner], []):
                self.measured.append(name := self._operand(inner))
                return lambda signature, case: sum(case.rows_of(signature[name]))
            case ast.UnaryOp(sign, inner) if type(sign) in _SIGNS:
                x = self._number(inner)
                return lambda *test: _SIGNS[type(sign)](x(*test))
            case ast.BinOp(left, sign, right) if type(sign) in _SIGNS:
                x, y = self._number(left), self._number(right)
                return lambda *test: _SIGNS[type(sign)](x(*test), y(*test))
            case ast.Name(word) | ast.Call(ast.Name(word)):
                known = (*OPERANDS, *_COUNTS, *POINTERS, *NUMBERS, *_EXTENTS, "len")
                if word not in known:
                    raise self._error(f"has the unknown name {word!r}; did you mean {nearest(word, known) or 'n'}?")
        raise self._error("is no operand or number")

    def _error(self, cause: str) -> UsageError:
        return UsageError(f"the field {shortened(self._text)!r} of --call {cause}", "--call")
