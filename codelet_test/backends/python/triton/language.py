"""Makes a function of Triton's language one that Python can run, with the meaning that Triton's compiler gives it.

Left to Python, `and`, `or`, `not`, `min` and `max` would treat a block as one truth value, and a loop's variable would
be an integer of any width.
"""

import ast
import builtins
import inspect
import sys
import textwrap
from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from types import FunctionType
from typing import Any

import numpy as np
import triton.language as tl
from triton.language.extra import cuda, libdevice
from triton.language.extra.cuda import libdevice as nvidias_libdevice
from triton.runtime import interpreter

from codelet_test.backends.python.triton import folds
from codelet_test.backends.python.triton.marks import UNDEFINED

_SEMANTIC = interpreter.interpreter_semantic
# A name among the globals of each function that has been made runnable.
_IS_KERNEL = "ct_is_kernel"


class StaticAssertionError(AssertionError):
    """The kernel would not compile."""


def patch_language() -> None:
    """Points `triton.language` at the interpreter for good, which it would do and undo for each call."""
    interpreter._patch_lang(FunctionType((lambda: None).__code__, {"tl": tl, "core": tl.core}))
    for name, function in list(vars(nvidias_libdevice).items()):
        if tl.core.is_builtin(function):
            setattr(nvidias_libdevice, name, partial(function, _semantic=_SEMANTIC))
            setattr(libdevice, name, getattr(nvidias_libdevice, name))
    # These only let one launch overlap the next.
    cuda.gdc_wait = cuda.gdc_launch_dependents = _nothing
    for module in (tl, tl.core):
        module.reduce, module.associative_scan = folds.reduce, folds.scan
        module.range, module.static_assert, module.device_assert = _range, _static_assert, _device_assert
    tl.tensor.reduce, tl.tensor.associative_scan = folds.reduce, folds.scan
    tl.flip = tl.standard.flip = tl.tensor.flip = folds.flip
    tl.tensor.T = property(lambda block: tl.trans(block))
    tl.tensor.__bool__, tl.tensor.__index__ = _truth, _index


def _nothing() -> None:
    pass


@cache
def runnable(function: Any) -> Callable[..., Any]:
    lines, first = inspect.getsourcelines(function)
    tree = ast.parse(textwrap.dedent("".join(lines)))
    definition: Any = tree.body[0]
    definition.decorator_list, definition.returns = [], None
    for argument in ast.walk(definition.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    definition.args.defaults, definition.args.kw_defaults = [], [None] * len(definition.args.kwonlyargs)
    tree = ast.increment_lineno(ast.fix_missing_locations(_AsCompiled().visit(tree)), first - 1)
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    theirs = {**function.__globals__, **{name: cell.cell_contents for name, cell in cells}}
    names = {**_HELPERS, **{name: _interpreted(value) for name, value in theirs.items()}}
    exec(compile(tree, function.__code__.co_filename, "exec"), names, made := dict[str, Any]())
    result = made[definition.name]
    result.__defaults__, result.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return result


def _interpreted(value: Any) -> Any:
    """A name that was imported before the language was patched still stands for the compiler's function."""
    if not isinstance(value, FunctionType | type):
        return value
    if str(value.__module__).startswith("triton.language"):
        value = getattr(sys.modules[value.__module__], value.__name__, value)
    return partial(value, _semantic=_SEMANTIC) if tl.core.is_builtin(value) else value


class _AsCompiled(interpreter.ASTTransformer):
    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        lazy = [ast.Lambda(ast.arguments([], [], None, [], [], None, []), self.visit(each)) for each in node.values]
        return ast.copy_location(_call("ct_logical", ast.Constant(isinstance(node.op, ast.And)), *lazy), node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        node.operand = self.visit(node.operand)
        return ast.copy_location(_call("ct_not", node.operand), node) if isinstance(node.op, ast.Not) else node

    def visit_For(self, node: ast.For) -> ast.AST:
        match node.iter:
            case ast.Call(ast.Name("range") as name):
                name.id = "ct_range"
        return self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        helper = "ct_unpacked" if isinstance(node.targets[0], ast.Tuple) else "ct_assigned"
        node.value = ast.copy_location(_call(helper, self.visit(node.value)), node.value)
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        """It is compiled only for debugging."""
        message = node.msg if isinstance(node.msg, ast.Constant) else ast.Constant("")
        lazy = ast.Lambda(ast.arguments([], [], None, [], [], None, []), self.visit(node.test))
        return ast.copy_location(ast.Expr(_call("ct_assert", lazy, message)), node)


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def _assigned(value: Any) -> Any:
    return value if type(value) is tl.tensor else _SEMANTIC.to_tensor(value, False)


def _logical(is_and: bool, *operands: Callable[[], Any]) -> Any:
    """Only a constant ends it early."""
    tensors = []
    for operand in operands:
        if isinstance(value := operand(), tl.tensor):
            tensors.append(value)
        elif bool(value) != is_and:
            return value
    return reduce(tl.tensor.logical_and if is_and else tl.tensor.logical_or, tensors) if tensors else value


def _not(value: Any) -> Any:
    return value.__not__() if isinstance(value, tl.tensor) else not value


def _extreme(plain: Callable[..., Any], name: str, *values: Any, **more: Any) -> Any:
    if any(isinstance(each, tl.tensor) for each in values):
        return reduce(partial(getattr(tl, name), **more), values)
    return plain(*values, **more)


def _range(arg1: Any, arg2: Any = None, step: Any = None, *_: Any, **__: Any) -> Iterator[Any]:
    bounds = [*((0, arg1) if arg2 is None else (arg1, arg2)), 1 if step is None else step]
    dtype = reduce(_SEMANTIC.integer_promote_impl, (_SEMANTIC.to_tensor(each).dtype for each in bounds))
    return (_SEMANTIC.scalar_constant(index, dtype) for index in range(*bounds))


def _static_assert(cond: Any, msg: Any = "", **_: Any) -> None:
    if not cond:
        raise StaticAssertionError(msg)


def _assert(condition: Callable[[], Any], message: str) -> None:
    if interpreter.interpreter_builder.is_debugging:
        holds = condition()
        if not np.all(holds.handle.data if isinstance(holds, tl.tensor) else bool(holds)):
            raise AssertionError(message)


def _device_assert(cond: Any, msg: Any = "", mask: Any = None, **_: Any) -> None:
    _assert(lambda: cond if mask is None else cond | _not(mask), getattr(msg, "value", msg))


def _truth(tensor: Any) -> bool:
    if tensor.handle.data.size == 1:
        return bool(_single(tensor, "decides a branch"))
    if _IS_KERNEL in sys._getframe(1).f_globals:
        raise folds.BranchOnBlockError("a branch can test only one value, and not a block")
    return True  # Triton's own code asks so whether an argument was given.


def _index(tensor: Any) -> int:
    return int(_single(tensor, "bounds a loop"))


def _single(tensor: Any, how: str) -> Any:
    if UNDEFINED in tensor.handle.attr:
        interpreter.interpreter_builder.watch.use(tensor.handle.attr[UNDEFINED], how)
    return tensor.handle.data.item()


_HELPERS = {
    _IS_KERNEL: True,
    "_InterpreterComparison": getattr(interpreter, "_InterpreterComparison", None),
    "ct_assert": _assert,
    "ct_assigned": _assigned,
    "ct_unpacked": partial(map, _assigned),
    "ct_logical": _logical,
    "ct_not": _not,
    "ct_range": _range,
    "min": partial(_extreme, builtins.min, "minimum"),
    "max": partial(_extreme, builtins.max, "maximum"),
}
