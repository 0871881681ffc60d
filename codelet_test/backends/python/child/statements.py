"""Compiles a call, with the few forms that are the harness's own: `scalar(b)`, `stride(x)` and a loop over `i`."""

import ast
from collections.abc import Sequence
from functools import lru_cache
from types import CodeType
from typing import Any

from codelet_test.backends.python.call import PythonCall, first_element_of
from codelet_test.backends.python.child.frames import CALL_FILE

# The name that gets the value of a call's last statement, if that is an expression.
LAST_VALUE = "ct_last_value"


@lru_cache(64)
def compiled(text: str, axes: tuple[tuple[str, tuple[str, ...]], ...], loops: bool) -> CodeType:
    """`axes` holds the names of each operand's dimensions. With `loops`, a call that is about `i` gets a loop."""
    call = PythonCall(text or "pass")
    body = _OwnForms(dict(axes)).visit(call.tree).body
    if loops and call.is_element_wise:
        body = [ast.For(ast.Name("i", ast.Store()), ast.parse("range(ct_count)", mode="eval").body, body, [])]
    elif isinstance(body[-1], ast.Expr):
        body[-1] = ast.Assign([ast.Name(LAST_VALUE, ast.Store())], body[-1].value)
    return compile(ast.fix_missing_locations(ast.Module(body, [])), CALL_FILE, "exec")


class _OwnForms(ast.NodeTransformer):
    def __init__(self, axes: dict[str, Sequence[str]]) -> None:
        self._axes = axes

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Attribute(ast.Name(name) as owner, "stride"), [axis], []) if name in self._axes:
                node = ast.Call(ast.Name("stride", ast.Load()), [owner, axis], [])
            case ast.Call(ast.Name("stride" | "stride_bytes"), [ast.Name(name), ast.Name(dim)]):
                if dim in self._axes.get(name, ()):
                    node.args[1] = ast.Constant(self._axes[name].index(dim))
            case ast.Call(ast.Subscript()):  # Triton would take the tensor `b[0]` for a pointer.
                node.args = list(map(self._by_value, node.args))
                node.keywords = [ast.keyword(each.arg, self._by_value(each.value)) for each in node.keywords]
        return self.generic_visit(node)

    def _by_value(self, node: ast.expr) -> ast.expr:
        name = first_element_of(node) or ""
        is_single = name in self._axes and not self._axes[name]
        return ast.Call(ast.Name("scalar", ast.Load()), [ast.Name(name, ast.Load())], []) if is_single else node


def stride(array: Any, axis: int = 0) -> int:
    return int(array.stride(axis) if hasattr(array, "stride") else array.strides[axis] // array.itemsize)


def stride_bytes(array: Any, axis: int = 0) -> int:
    return stride(array, axis) * int(array.itemsize)
