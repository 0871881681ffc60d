"""Whole-number arithmetic on the names of dimensions: a length such as `n + k - 1`, or a rule such as `k % 4 == 0`."""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import field
from functools import cached_property, reduce
from typing import Any

import numpy as np

from codelet_test.errors import Span
from codelet_test.frozen import frozen

_MOST_CHARACTERS = 500
_FUNCTIONS: dict[object, Callable[..., Any]] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.floor_divide,
    ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.LShift: np.left_shift, ast.RShift: np.right_shift,
    ast.BitAnd: np.bitwise_and, ast.BitOr: np.bitwise_or, ast.USub: np.negative, ast.Not: np.logical_not,
    ast.And: np.logical_and, ast.Or: np.logical_or, ast.Eq: np.equal, ast.NotEq: np.not_equal, ast.Lt: np.less,
    ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal, "min": np.minimum, "max": np.maximum,
}  # fmt: skip


@frozen
class Arithmetic:
    """`/` rounds down. It takes numbers or arrays of them, and is only ever read, never run as Python."""

    # Without spaces, and with `and`, `or` and `not` as Python has them.
    text: str
    # Where the user wrote it.
    span: Span | None = field(default=None, compare=False)

    @cached_property
    def _root(self) -> ast.expr:
        return ast.parse(self.text, mode="eval").body

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The variables in it. `stride(x)` is one."""
        return tuple(dict.fromkeys(_names(self._root)))

    @cached_property
    def numbers(self) -> tuple[int, ...]:
        """The numbers in it, and the values of its parts that have no variable, such as `1 << 20`."""
        return tuple(int(_value(node, {})) for node in _values_in(self._root) if not _names(node))

    def __call__(self, values: Mapping[str, Any]) -> Any:
        if self.text in values:
            return values[self.text]
        return _value(self._root, values)

    def with_constants(self, constants: Mapping[str, int]) -> "Arithmetic":
        """Returns it with these values in place of their names."""
        return Arithmetic(re.sub(r"\b\w+\b", lambda word: str(constants.get(word[0], word[0])), self.text), self.span)


def read_arithmetic(span: Span) -> Arithmetic:
    """Reads it as Python or C would write it."""
    if len(span.text) > _MOST_CHARACTERS:
        raise span.error(f"this is past the limit of {_MOST_CHARACTERS} characters")
    if not span.text.strip():
        raise span.error("a name or a number is missing")
    code = span.text
    for in_c, in_python in (("&&", " and "), (r"\|\|", " or "), ("!(?!=)", " not ")):
        code = re.sub(in_c, in_python, code)
    try:
        root = ast.parse(code.strip(), mode="eval").body
        for node in _values_in(root):
            _check(node)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        detail = f": {error}" if type(error) is ValueError else ""
        raise span.error(f"this is not arithmetic on names and whole numbers{detail}") from None
    return Arithmetic(re.sub(r"(?<!\w) | (?!\w)", "", ast.unparse(root)), span)


def _parts(node: ast.expr) -> tuple[object, list[ast.expr]]:
    """Returns the key of a node's function, and its arguments."""
    match node:
        case ast.BinOp():
            return type(node.op), [node.left, node.right]
        case ast.UnaryOp():
            return type(node.op), [node.operand]
        case ast.BoolOp():
            return type(node.op), node.values
        case ast.Compare(ops=[only]):
            return type(only), [node.left, *node.comparators]
        case ast.Compare():
            lefts = [node.left, *node.comparators]
            steps = zip(lefts, node.ops, node.comparators, strict=False)
            return ast.And, [ast.Compare(left, [op], [right]) for left, op, right in steps]
        case ast.Call(func=ast.Name(id="min" | "max" as name), args=[_, _, *_], keywords=[]):
            return name, node.args
    return None, []


def _variable(node: ast.expr) -> str | None:
    match node:
        case ast.Name():
            return node.id
        case ast.Call(func=ast.Name(id="stride"), args=[ast.Name(), *_], keywords=[]):
            return ast.unparse(node).replace(" ", "")
    return None


def _values_in(root: ast.expr) -> list[ast.expr]:
    return [root, *(node for argument in _parts(root)[1] for node in _values_in(argument))]


def _check(node: ast.expr) -> None:
    is_number = isinstance(node, ast.Constant) and type(node.value) is int and node.value < 2**62
    if not (is_number or _variable(node) or _parts(node)[0] in _FUNCTIONS):
        raise ValueError(f"{ast.unparse(node)} can't be used")


def _names(root: ast.expr) -> list[str]:
    return [name for name in map(_variable, _values_in(root)) if name]


def _value(node: ast.expr, values: Mapping[str, Any]) -> Any:
    if isinstance(node, ast.Constant):
        return node.value
    key, arguments = _parts(node)
    if not key:
        return values[_variable(node) or ""]
    # A truth value counts as 0 or 1, as in C.
    numbers = [np.asarray(_value(argument, values), np.int64) for argument in arguments]
    with np.errstate(all="ignore"):
        return reduce(_FUNCTIONS[key], numbers) if len(numbers) > 1 else _FUNCTIONS[key](numbers[0])
