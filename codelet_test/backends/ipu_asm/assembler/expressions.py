"""Integer expressions, with the GNU assembler's operators and precedence, and the symbols that they name."""

import operator
import re
import struct
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from codelet_test.backends.ipu_asm.source import CHARACTER, NAME, Malformed
from codelet_test.frozen import frozen

# A number; or, if it depends on an address or on a later line, what computes it.
Value = int | Callable[[], int]


class Undefined(Malformed):
    def __init__(self, name: str) -> None:
        super().__init__(f"the symbol {name} is not defined")


def _quotient(x: int, y: int) -> int:
    if not y:
        raise Malformed("division by zero")
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def _truth(compare: Callable[[int, int], bool]) -> Callable[[int, int], int]:
    return lambda x, y: -compare(x, y)


# Loosest first. Unlike in C, bitwise operators bind tighter than + and -, and a true comparison is -1.
_LEVELS: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"||": lambda x, y: int(bool(x or y))},
    {"&&": lambda x, y: int(bool(x and y))},
    {
        "==": _truth(operator.eq), "!=": _truth(operator.ne), "<>": _truth(operator.ne), "<": _truth(operator.lt),
        "<=": _truth(operator.le), ">": _truth(operator.gt), ">=": _truth(operator.ge),
    },
    {"+": operator.add, "-": operator.sub},
    {"|": operator.or_, "&": operator.and_, "^": operator.xor, "!": lambda x, y: x | ~y},
    {
        "*": operator.mul, "/": _quotient, "%": lambda x, y: x - y * _quotient(x, y),
        "<<": lambda x, y: x << y if 0 <= y < 64 else 0, ">>": lambda x, y: x % 2**64 >> y if 0 <= y < 64 else 0,
    },
)  # fmt: skip
_BINARY = {sign: (level, function) for level, signs in enumerate(_LEVELS) for sign, function in signs.items()}
_UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "!": lambda x: int(not x),
}
_FLOAT = r"(?i:(?:[0-9]+\.[0-9]*(?:e[-+]?[0-9]+)?|[0-9]+e[-+]?[0-9]+)[hf]?|infh|nanh)(?![\w.$])"
_TOKEN = re.compile(rf"{_FLOAT}|[0-9]\w*|{NAME}|{CHARACTER}|<<|>>|<>|[<>=!]=|&&|\|\||\S")
_INTEGER = re.compile(r"(0x[0-9a-f]{1,32}|0b[01]{1,64}|0[0-7]{0,32}|[1-9][0-9]{0,32})u?l{0,2}", re.IGNORECASE)
_MOST_TOKENS = 400


def value_of(value: Value) -> int:
    try:
        return value if isinstance(value, int) else value()
    except RecursionError:
        raise Malformed("a symbol is defined in terms of itself") from None


def float_bits(number: float, code: str) -> int:
    """Returns a float's bits. `code` is that of `struct`: e, f or d."""
    try:
        return int.from_bytes(struct.pack(f"<{code}", number), "little")
    except OverflowError:
        raise Malformed(f"{number:g} is too large for its type") from None


def _parse_expression(text: str, symbol: Callable[[str], Value]) -> Value:
    """Parses an expression, in which `symbol` resolves a name, `.`, or a numeric label such as `1f`."""
    tokens = ["", *reversed(_TOKEN.findall(text))]
    if len(tokens) > _MOST_TOKENS:
        raise Malformed(f"the expression is past the limit of {_MOST_TOKENS} terms and signs")

    def expression(least_level: int) -> Value:
        left = term()
        while tokens[-1] in _BINARY and _BINARY[tokens[-1]][0] >= least_level:
            level, function = _BINARY[tokens.pop()]
            left = _applied(function, left, expression(level + 1))
        return left

    def term() -> Value:
        token = tokens.pop()
        if token == "-" and re.fullmatch(_FLOAT, tokens[-1]):
            return _float_literal(token + tokens.pop())
        if token in _UNARY:
            return _applied(_UNARY[token], term())
        if token != "(":
            return _atom(token, symbol)
        inner = expression(0)
        if tokens.pop() != ")":
            raise Malformed("a ( is not closed")
        return inner

    result = expression(0)
    if tokens[-1]:
        raise Malformed(f"an operator or a comma is missing before {tokens[-1]!r}")
    return result


def _atom(token: str, symbol: Callable[[str], Value]) -> Value:
    if integer := _INTEGER.fullmatch(token):
        return int(integer[1], 8 if integer[1][0] == "0" and integer[1].isdigit() else 0)
    if re.fullmatch(_FLOAT, token):
        return _float_literal(token)
    if re.fullmatch(CHARACTER, token):
        return {"\\n": 10, "\\t": 9, "\\r": 13, "\\0": 0}.get(token[1:-1], ord(token[-2]))
    if re.fullmatch(rf"{NAME}|[0-9]+[fb]", token):
        return symbol(token)
    raise Malformed(f"{token!r} is no number or symbol" if token else "a value is missing")


def _float_literal(token: str) -> int:
    return float_bits(float(token[:-1]), "e") if token[-1] in "hH" else float_bits(float(token.rstrip("fF")), "f")


def _applied(function: Callable[..., int], *operands: Value) -> Value:
    def compute() -> int:
        return (function(*map(value_of, operands)) + 2**63) % 2**64 - 2**63

    return compute() if all(isinstance(operand, int) for operand in operands) else compute


@dataclass(eq=False)
class Section:
    name: str
    # Until it is linked, any well aligned number does: only differences of its labels are used.
    address: int = 0
    size: int = 0
    alignment: int = 8
    has_code: bool = False

    @property
    def addresses(self) -> range:
        return range(self.address, self.address + self.size)


@frozen
class Label:
    section: Section
    offset: int

    def __call__(self) -> int:
        return self.section.address + self.offset


@dataclass
class Symbols:
    # The global symbols of all files, which the linker fills in.
    linked: dict[str, Value]
    values: dict[str, Value] = field(default_factory=dict)
    exported: set[str] = field(default_factory=set)
    weak: set[str] = field(default_factory=set)
    # How often each numeric label has been defined so far.
    _counts: Counter[str] = field(default_factory=Counter)

    def define_label(self, name: str, label: Label) -> None:
        if name.isdigit():
            self._counts[name] += 1
            name = f"{name}:{self._counts[name]}"
        elif name in self.values:
            raise Malformed(f"the symbol {name} is defined twice")
        self.values[name] = label

    def parse(self, text: str, here: Label) -> Value:
        return _parse_expression(text, lambda name: here if name == "." else self._reference(name))

    def _reference(self, name: str) -> Value:
        """A symbol that is set several times has the value that it had at this line."""
        key = f"{name[:-1]}:{self._counts[name[:-1]] + (name[-1] == 'f')}" if name[0].isdigit() else name
        if key in self.values and key not in self.weak:
            return self.values[key]

        def later() -> int:
            for values in (self.linked, self.values) if key in self.weak else (self.values, self.linked):
                if key in values:
                    return value_of(values[key])
            raise Malformed(f"there is no label {name[:-1]}: for {name}") if name[0].isdigit() else Undefined(name)

        return later
