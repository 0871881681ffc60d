"""An expression's text as a Python syntax tree, which is only ever read, and errors that point into the text."""

import ast
import keyword
import math
import re
from collections.abc import Iterable, Iterator

from codelet_test.errors import Span, UsageError

MAX_DEPTH = 200
MAX_LENGTH = 20_000
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"

_NUMBER = re.compile(
    r"(?<![\w.])(?:(0x(?:[\da-f]+\.?[\da-f]*|\.[\da-f]+)p[-+]?\d+|(?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[-+]?\d+)?)f?"
    r"|(0x[\da-f]+|0b[01]+|\d+))(?![\w.])",
    re.IGNORECASE,
)
_TEMPLATE = re.compile(
    r"\b((?:cast|\w+_to_\w+|varianceToInvStdDev|invStdDevToVariance) *)<([\w ]+)>(?= *\()", re.IGNORECASE
)
_KEYWORD_AS_FUNCTION = re.compile(r"((?:^|[-+*/%&|^~<>=(,]) *)(and|or)(?= *\()")
_FOREIGN = {"&&": "and", "||": "or", "!": "not", "?": "x if condition else y", "//": "/, which truncates integers"}


class Syntax:
    def __init__(self, text: str, variables: Iterable[str] = ()) -> None:
        """`variables` may be named as Python's keywords are, such as `in`."""
        self._keywords = [name for name in variables if keyword.iskeyword(name)]
        if len(text) > MAX_LENGTH:
            raise UsageError(f"the expression has {len(text):,} characters; the most is {MAX_LENGTH:,}", "--expr")
        self.text = re.sub(r"\s", " ", text.removeprefix("\ufeff")).strip()
        if not self.text:
            raise UsageError("the expression is empty; write one such as 'a * b + 1'", "--expr")
        if odd := re.search(r"&&|\|\||!(?!=)|//|[^\w .,()<>=!+*/%&|^~-]", self.text, re.ASCII):
            advice = f"; write {_FOREIGN[odd[0]]}" if odd[0] in _FOREIGN else ""
            raise self.error(odd.start(), f"{odd[0]!r} is not part of the language{advice}")
        self._numbers = {match.start(): match for match in _NUMBER.finditer(self.text)}
        self.root = self._parsed()
        for node, depth in self._walk():
            if depth > MAX_DEPTH:
                raise self.error(node, _TOO_DEEP)

    def error(self, place: ast.expr | int, cause: str) -> UsageError:
        start, stop = (place, place + 1) if isinstance(place, int) else (place.col_offset, place.end_col_offset or 0)
        return Span("--expr", self.text, start, stop, "the expression").error(cause)

    def source(self, node: ast.expr) -> str:
        return self.text[node.col_offset : node.end_col_offset]

    def number(self, node: ast.expr) -> int | float:
        match = self._numbers.get(node.col_offset)
        if not match:
            raise self.error(node, "this is not a number")
        word = (match[1] or match[2]).lower()
        is_hex = word.startswith("0x")
        try:
            if match[2]:
                whole = int(word, 0 if word[:2] in ("0x", "0b") else 10)
                float(whole)
                return whole
            value = float.fromhex(word) if is_hex else float(word)
        except (OverflowError, ValueError):
            value = math.inf
        if math.isinf(value) or (value == 0 and word.partition("p" if is_hex else "e")[0].strip("0x.")):
            raise self.error(node, "this number does not fit any type")
        return value

    def names(self) -> Iterator[ast.Name]:
        """Those that stand for values."""
        return (node for node, _ in self._walk() if isinstance(node, ast.Name))

    def _parsed(self) -> ast.expr:
        if stuck := re.search(r"(?<![\w.])\.?\d[\w.]+", _NUMBER.sub(lambda match: " " * len(match[0]), self.text)):
            raise self.error(stuck.start(), "this is not a number")
        # What Python lacks is swapped for something that it has, of the same length so that places stay right.
        code = _NUMBER.sub(lambda match: "0" * len(match[0]), self.text)
        code = _TEMPLATE.sub(lambda match: f"{match[1]}[{'_' * len(match[2])}]", code)
        for name in self._keywords:
            code = re.sub(rf"\b{name}\b", name.upper(), code)
        for _ in range(2):  # In `and(or(`, the two matches overlap.
            code = _KEYWORD_AS_FUNCTION.sub(lambda match: match[1] + match[2].upper(), code)
        try:
            return ast.parse(code, mode="eval").body
        except SyntaxError as error:
            cause = _TOO_DEEP if "too many nested" in error.msg else error.msg.partition(". ")[0]
            raise self.error(min((error.offset or len(code) + 1) - 1, len(code)), cause) from None
        except (RecursionError, MemoryError):  # How Python's parser says that its stack is full.
            raise self.error(0, _TOO_DEEP) from None

    def _walk(self) -> Iterator[tuple[ast.expr, int]]:
        """Each value, with the number of operations around it."""
        waiting = [(self.root, 0)]
        while waiting:
            yield (item := waiting.pop())
            waiting += [(child, item[1] + 1) for child in operands_of(item[0])]


def operands_of(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp():
            return [node.left, node.right]
        case ast.UnaryOp():
            return [node.operand]
        case ast.BoolOp():
            return node.values
        case ast.Compare():
            return [node.left, *node.comparators]
        case ast.IfExp():
            return [node.body, node.orelse, node.test]
        case ast.Call():
            return node.args
    return []
