"""A typed expression. Nothing here recurses, so the deepest tree is safe however deep the caller's stack is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from codelet_test.frozen import frozen
from codelet_test.numerics.formats import BOOL, Format
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import CAST

T = TypeVar("T")
MAX_INPUTS = 8
LETTERS = "abc"


@frozen
class Input:
    # From 0: `a` and `_1` are both 0.
    index: int
    format: Format


@frozen(eq=False)
class Constant:
    # A value of the format.
    value: int | float
    format: Format
    # What `value` was rounded from, if it was. A kernel that computes in a wider type may use that.
    written: float | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> tuple[object, ...]:
        # As text, -0 is not 0 and a NaN equals itself.
        return float(self.value).hex() if self.format.is_float else self.value, self.format, self.written


@dataclass(frozen=True, eq=False, repr=False)
class Apply:
    operation: Operation
    arguments: tuple["Node", ...]
    # Of the result. For a cast, and for a variance conversion, it is not the one that the operation implies.
    format: Format
    _hash: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_hash", hash((self.operation.name, self.arguments, self.format)))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Apply) and self._hash == other._hash and _flat(self) == _flat(other))

    def __repr__(self) -> str:
        return f"<{self.format.name} {text_of(self)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unflattened, (_flat(self),)


Node = Input | Constant | Apply
_Flat = list[Input | Constant | tuple[Operation, Format]]


def nodes_of(root: Node) -> list[Node]:
    """Every node, from left to right and after its arguments."""
    found, waiting = [], [root]
    while waiting:
        found.append(node := waiting.pop())
        if isinstance(node, Apply):
            waiting += node.arguments
    return found[::-1]


def fold(root: Node, visit: Callable[[Node, list[T]], T]) -> T:
    """Calls `visit` on each node with what it gave for the node's arguments."""
    results: list[T] = []
    for node in nodes_of(root):
        first = len(results) - (len(node.arguments) if isinstance(node, Apply) else 0)
        results[first:] = [visit(node, results[first:])]
    return results[0]


def _flat(root: Node) -> _Flat:
    return [(node.operation, node.format) if isinstance(node, Apply) else node for node in nodes_of(root)]


def _unflattened(flat: _Flat) -> Node:
    nodes: list[Node] = []
    for item in flat:
        if isinstance(item, tuple):
            operation, fmt = item
            nodes[-operation.arity :] = [Apply(operation, tuple(nodes[-operation.arity :]), fmt)]
        else:
            nodes.append(item)
    return nodes[0]


def input_name(index: int) -> str:
    return LETTERS[index] if index < len(LETTERS) else f"_{index + 1}"


# Each operator, and how tightly it binds.
_OPERATORS = {
    "LOGICAL_OR": ("or", 1), "LOGICAL_AND": ("and", 2), "LOGICAL_NOT": ("not ", 3),
    "EQUAL": ("==", 4), "NOT_EQUAL": ("!=", 4), "LESS_THAN": ("<", 4), "LESS_THAN_EQUAL": ("<=", 4),
    "GREATER_THAN": (">", 4), "GREATER_THAN_EQUAL": (">=", 4),
    "BITWISE_OR": ("|", 5), "BITWISE_XOR": ("^", 6), "BITWISE_AND": ("&", 7),
    "SHIFT_LEFT": ("<<", 8), "SHIFT_RIGHT": (">>", 8), "SHIFT_RIGHT_SIGN_EXTEND": (">>", 8),
    "ADD": ("+", 9), "SUBTRACT": ("-", 9),
    "MULTIPLY": ("*", 10), "DIVIDE": ("/", 10), "REMAINDER": ("%", 10), "NEGATE": ("-", 11), "BITWISE_NOT": ("~", 11),
}  # fmt: skip
_COMPARISON, _TIGHTEST = 4, 12
_SHORT_NAMES = ("abs", "exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p", "max", "min", "pow")


def text_of(root: Node) -> str:
    """Text that parses back to the same tree."""
    text = fold(root, _text)[0]
    return _typed(root, text) if isinstance(root, Constant) else text


def _text(node: Node, arguments: list[tuple[str, int]]) -> tuple[str, int]:
    if isinstance(node, Input):
        return input_name(node.index), _TIGHTEST
    if isinstance(node, Constant):
        if node.format == BOOL:
            return str(bool(node.value)).lower(), _TIGHTEST
        return repr(node.value if node.written is None else node.written).removesuffix(".0"), _TIGHTEST
    operation, first = node.operation, node.arguments[0]
    data = node.arguments[:2] if operation.has_condition else node.arguments
    if all(isinstance(each, Constant) for each in data):  # Nothing else says their type.
        arguments[0] = _typed(first, arguments[0][0]), _TIGHTEST
    # For a signed type, >> extends the sign.
    if operation.name in _OPERATORS and (operation.name, first.format.kind) != ("SHIFT_RIGHT", "signed"):
        symbol, level = _OPERATORS[operation.name]
        needed = (level + (level == _COMPARISON), level + 1)
        texts = [text if own >= least else f"({text})" for (text, own), least in zip(arguments, needed, strict=False)]
        return (f" {symbol} ".join(texts) if operation.arity == 2 else symbol + texts[0]), level
    name = next((alias for alias in operation.aliases.split() if alias in _SHORT_NAMES), operation.name.lower())
    if operation is CAST:
        name = node.format.name
    elif node.format != operation.result_format(first.format):
        name += f"<{node.format.name}>"
    return f"{name}({', '.join(text for text, _ in arguments)})", _TIGHTEST


def _typed(node: Node, text: str) -> str:
    return text if node.format == BOOL else f"{node.format.name}({text})"
