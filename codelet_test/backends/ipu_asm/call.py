"""Reads the `--call` of an assembly vertex: its symbol, and the fields of its state in order."""

import ast
import keyword
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import cast

from codelet_test.backends.ipu_asm.state import NUMBERS, POINTERS, TABLES, Field, Number
from codelet_test.errors import UsageError, nearest, shortened
from codelet_test.ipu.dims import Extent, b_lengths_of, columns_of, slices_of
from codelet_test.model.shapes import StrideUse, strides_in
from codelet_test.model.signature import Dim, Signature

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
    return _read(text, _Reader(StateCall(""), constants, renamed))


def parse_shaped_call(text: str, constants: Mapping[str, int | float], signature: Signature) -> StateCall:
    """Returns the symbol and the fields of a call whose operands and sizes are those of a `--signature`."""
    counts = {dim.name: _value_of(dim) for dim in signature.dims if dim.kind == "variable"}
    constants = {name: value for name, value in constants.items() if name not in signature}
    names = tuple(operand.name for operand in signature.operands)
    counts.setdefault("nbytes", _COUNTS["nbytes"])
    call = _read(text, _ShapedReader(StateCall(""), constants, {}, names, counts, signature=signature))
    if missing := [name for name in names if name not in call.operands]:
        raise UsageError(f"no field of --call holds {missing[0]}, which is in the signature", "--call")
    return call


def _value_of(dim: Dim) -> Number:
    return lambda _, case: cast(int, case.dims[dim.index])


def _step_of(use: StrideUse) -> Number:
    unit = use.operand.format.size if use.in_bytes else 1
    return lambda signature, case: signature[use.operand.name].steps(case.dims)[use.axis] * unit


def _read(text: str, reader: "_Reader") -> StateCall:
    match = re.fullmatch(r"\s*([A-Za-z_.$][^()]*?)\s*\((.*)\)\s*;?\s*", text, re.DOTALL)
    if not match:
        raise UsageError(
            f"--call {shortened(text)!r} is not SYMBOL(FIELD, ...); give the vertex's state in order, "
            "such as 'add_half(a, b, out, n)'",
            "--call",
        )
    reader.call.symbol = match[1]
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
    operands: tuple[str, ...] = OPERANDS
    counts: dict[str, Number] = field(default_factory=lambda: _COUNTS)
    measured: list[str] = field(default_factory=list)
    _text: str = ""

    def add(self, text: str) -> None:
        self._text = text
        code = _C_SUFFIX.sub(lambda match: match[1] or match[2], re.sub(r"^\w+ ?= ?", "", text))
        code = re.sub(r"^& ?(\w+)( ?\[ ?0 ?\])?$", r"ptr(scalar(\1))", re.sub(r"^\* ?(\w+)$", r"\1[0]", code))
        try:
            node = ast.parse(self._as_python(code) if len(code) <= _LONGEST_FIELD else "", mode="eval").body
        except (SyntaxError, ValueError):
            raise self._error("is no operand or number") from None
        self.call.implied = next((_TELLING[w] for w in re.findall(r"\w+", code) if w in _TELLING), self.call.implied)
        self.call.fields.append(self._field(node))

    def _as_python(self, code: str) -> str:
        return code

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
            case ast.Name(word) if word in self.operands and word not in self.constants:
                return Field(self._text, "ptr", self._operand(node))
        return Field(self._text, "word", number=self._number(node))

    def _operand(self, node: ast.expr) -> str:
        match node:
            case ast.Name(word) if word in self.operands:
                return self.renamed.get(word, word)
            case ast.Call(ast.Name(word), [inner], []) if word in _EXTENTS:
                self.call.extents[name := self._operand(inner)] = _EXTENTS[word]
                return name
        raise self._error(f"needs one of the operands {', '.join(self.operands)}")

    def _number(self, node: ast.expr) -> Number:
        match node:
            case ast.Constant(int(value) | float(value)):
                return lambda *_: value
            case ast.Name(word) if word in (constants := {"true": 1, "false": 0, **self.constants}):
                return lambda *_: constants[word]
            case ast.Name(word) if word in self.counts:
                return self.counts[word]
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
                known = (*self.operands, *self.counts, *POINTERS, *NUMBERS, *_EXTENTS, "len")
                if word not in known:
                    likely = nearest(word, known) or next(iter(self.counts))
                    raise self._error(f"has the unknown name {word!r}; did you mean {likely}?")
        raise self._error("is no operand or number")

    def _error(self, cause: str) -> UsageError:
        return UsageError(f"the field {shortened(self._text)!r} of --call {cause}", "--call")


@dataclass(kw_only=True)
class _ShapedReader(_Reader):
    """The signature says what each operand is, so the call only says how the state holds it."""

    signature: Signature

    def _as_python(self, code: str) -> str:
        """Gives each stride a name, and another one to an operand that is called `in` or the like."""
        for use in reversed(list(strides_in(self.signature, code))):
            self.counts[name := f"ct_stride{len(self.counts)}"] = _step_of(use)
            code = code[: use.start] + name + code[use.stop :]
        return re.sub(r"\w+", lambda word: f"ct_{word[0]}" if keyword.iskeyword(word[0]) else word[0], code)

    def _field(self, node: ast.expr) -> Field:
        match node:
            case ast.Name(word) if (name := word.removeprefix("ct_")) in self.signature:
                operand = self.signature[name]
                return Field(self._text, "ptr" if operand.axes or operand.is_output else "value", name)
            case ast.Name(word) if word in self.counts:
                return Field(self._text, "word", number=self._number(node))
        found = super()._field(node)
        if found.kind == "worklist":
            raise self._error("is for PopLibs' broadcasts, and does not go with a --signature")
        if found.kind in TABLES and len(self.signature[found.operand].axes) != 2:
            raise self._error(f"is a table of rows, so {found.operand} needs two dimensions")
        if found.kind == "value" and (self.signature[found.operand].axes or self.signature[found.operand].is_output):
            raise self._error(f"holds a value, which only a single input has; write {found.operand}")
        return found

    def _operand(self, node: ast.expr) -> str:
        match node:
            case ast.Name(word) if (name := word.removeprefix("ct_")) in self.signature:
                return name
            case ast.Call(ast.Name("scalar"), [inner], []):
                return self._operand(inner)
        raise self._error(f"needs one of the operands {', '.join(self.operands)}")
