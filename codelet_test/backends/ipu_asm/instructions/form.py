"""A row of the instruction table, and the kinds of operand that it can have."""

import ast
from functools import cached_property
from typing import Literal, NamedTuple

from codelet_test.frozen import frozen

WORD = 0xFFFFFFFF
# Writes to the others are dropped.
_WRITABLE = {"m": 12, "a": 8}
_VIEW_BYTES = {"m": 4, "A": 4, "Q": 8, "B": 2, "F": 4, "H": 2}


class Register(NamedTuple):
    file: str
    first: int
    width: int
    # :B, :BL or :BU to broadcast it; +=, ++ or @ if the instruction changes it.
    suffix: str = ""

    @property
    def writable(self) -> range:
        return range(self.first, min(self.first + self.width, _WRITABLE[self.file]))

    def __str__(self) -> str:
        last = f":{self.first + self.width - 1}" if self.width > 1 else ""
        return f"${self.file}{self.first}{last}{self.suffix}"


Operand = Register | int
# It has the number of $mzero, and LLVM takes it for that.
_AUX_ZERO = Register("a", 15, 1)


class Lanes(NamedTuple):
    """How an instruction sees a group of registers."""

    file: str
    width: int
    # m: the main registers. A and Q: 32 and 64 bits of the aux ones. B: 16 bits. F: floats. H: halves.
    view: str
    lanes: int

    @property
    def is_float(self) -> bool:
        return self.view in "FH"

    def indices(self, register: Register) -> list[int]:
        """Returns where each lane lies in the view."""
        first = 4 * register.first // _VIEW_BYTES[self.view]
        if register.suffix.startswith(":"):
            return [first + (register.suffix == ":BU")] * self.lanes
        return list(range(first, first + self.lanes))


REGISTER_KINDS = {
    "m": Lanes("m", 1, "m", 1), "m2": Lanes("m", 2, "m", 2),
    "a": Lanes("a", 1, "A", 1), "a2": Lanes("a", 2, "A", 2), "q": Lanes("a", 2, "Q", 1), "q2": Lanes("a", 4, "Q", 2),
    "b2": Lanes("a", 1, "B", 2), "b4": Lanes("a", 2, "B", 4),
    "f": Lanes("a", 1, "F", 1), "f2": Lanes("a", 2, "F", 2), "f4": Lanes("a", 4, "F", 4),
    "h": Lanes("a", 1, "H", 1), "h2": Lanes("a", 1, "H", 2), "h4": Lanes("a", 2, "H", 4), "h8": Lanes("a", 4, "H", 8),
}  # fmt: skip


class Parameter(NamedTuple):
    """A kind is one of `REGISTER_KINDS` with any suffix; or uN, sN or hi12 for a constant."""

    name: str
    kinds: tuple[str, ...]

    def kind_for(self, operand: Operand) -> str | None:
        return next((kind for kind in self.kinds if _fits(kind, operand)), None)

    def lanes_for(self, register: Register) -> Lanes:
        return REGISTER_KINDS[(self.kind_for(register) or "").removesuffix(register.suffix)]


def _fits(kind: str, operand: Operand) -> bool:
    if isinstance(operand, Register):
        lanes = REGISTER_KINDS.get(kind.removesuffix(operand.suffix)) if kind.endswith(operand.suffix) else None
        if not lanes:
            return False
        if kind == "m" and operand == _AUX_ZERO:
            return True
        return (operand.file, operand.width) == (lanes.file, 1 if operand.suffix.startswith(":") else lanes.width)
    if not -(2**31) <= operand <= WORD:
        return False
    if kind == "hi12":
        return not operand & 0xFFFFF
    if kind[0] == "s":
        return (operand + 2 ** (int(kind[1:]) - 1)) & WORD < 2 ** int(kind[1:])
    return kind[0] == "u" and 0 <= operand < 2 ** int(kind[1:])


@frozen
class Form:
    """One way to write an instruction.

    `meaning` is Python. An operand x is the variable x, or x0, x1... if it has lanes, and a constant is unsigned. The
    registers whose variables it sets are written once the whole bundle has read its operands.
    """

    mnemonic: str
    pipe: Literal["main", "aux"]
    # Such as "d=m x=m y=m|s16".
    signature: str
    meaning: str
    cost: int = 1
    # All but a plain one end a block. A jump never goes on to the next instruction; a branch may.
    kind: Literal["plain", "branch", "jump", "repeat", "exit"] = "plain"
    # Whether each lane of d is rounded from that lane of the sources, and so can raise a floating-point flag.
    rounds: bool = False
    # The bits of $FP_CTL that may change its result in a way that is not modelled.
    unmodelled: int = 0

    @cached_property
    def parameters(self) -> list[Parameter]:
        pairs = (word.split("=", 1) for word in self.signature.split())
        return [Parameter(name, tuple(kinds.split("|"))) for name, kinds in pairs]

    @cached_property
    def reads(self) -> set[str]:
        """Returns the parameters whose values it takes. d and e are only results."""
        return {parameter.name for parameter in self.parameters} - {"d", "e"}

    @cached_property
    def writes(self) -> set[str]:
        names = (node for node in ast.walk(ast.parse(self.meaning)) if isinstance(node, ast.Name))
        return {name.id.rstrip("0123456789") for name in names if isinstance(name.ctx, ast.Store)}


def lane_suffixes(lanes: int) -> list[str]:
    return list(map(str, range(lanes))) if lanes > 1 else [""]


def each_lane(lanes: int, meaning: str) -> str:
    """Repeats a meaning for each lane. `#` stands for the lane's number."""
    return "\n".join(meaning.replace("#", suffix) for suffix in lane_suffixes(lanes))


def signed(name: str, bits: int = 32) -> str:
    return f"(({name} ^ {1 << bits - 1:#x}) - {1 << bits - 1:#x})"
