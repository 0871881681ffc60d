"""A `--call` in Python."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar

from codelet_test.backends.calls.call import OUTPUT_NAMES, Call, name_pattern
from codelet_test.errors import UsageError, shortened
from codelet_test.frozen import frozen
from codelet_test.model.signature import VALUES

# Strings and comments, in which a name is not a name.
_NOT_CODE = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|#[^\n]*""")
_FUNCTION = re.compile(r"\b(?!(?:scalar|stride|stride_bytes|range|if|in|and|or|not|else)\b)([A-Za-z_][\w.]*)\s*\(")
_LAUNCH = re.compile(r"\b([A-Za-z_][\w.]*)\s*\[(?:[^][]|\[[^][]*\])*\]\s*\(")


def statements_of(text: str) -> str:
    """Returns Python without the lines of a lone `;`, by which pieces of code are joined as C needs them."""
    return re.sub(r"(?m)^\s*;[ \t]*", "", text.removeprefix("\ufeff")).strip()


@frozen
class PythonCall(Call):
    can_assign_arrays: ClassVar[bool] = True
    passes_sizes: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not self.tree.body:
            raise UsageError("--call is empty; write it as 'out = f(a, b)'", self.text)

    @cached_property
    def tree(self) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(statements_of(self.text))
                compile(tree, "<--call>", "exec")  # Only this refuses a `return`.
                return tree
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            cause = getattr(error, "msg", "it can't be read")
            raise UsageError(f"--call {shortened(self.text)!r} is not Python: {cause}", self.text) from None

    @cached_property
    def code(self) -> str:
        return _NOT_CODE.sub(lambda match: " " * len(match[0]), self.text)

    @cached_property
    def free_names(self) -> frozenset[str]:
        """Returns the names that it reads before it has given them a value."""
        bound, free = set[str](), set[str]()
        for name, is_bound in _names_in(self.tree):
            if name not in bound:
                (bound if is_bound else free).add(name)
        return frozenset(free)

    @cached_property
    def bound_names(self) -> frozenset[str]:
        return frozenset(name for name, is_bound in _names_in(self.tree) if is_bound)

    def after(self, setup: str) -> "PythonCall":
        return PythonCall(f"{statements_of(setup)}\n{statements_of(self.text)}")

    def example(self, inputs: Sequence[str]) -> str:
        return f"out = kernel({', '.join(inputs)})"

    def uses(self, name: str) -> bool:
        return name in self.free_names or name in self.bound_names

    def declares(self, name: str) -> bool:
        if VALUES in self.free_names:  # It is an --encode, which assigns to an input.
            return False
        return name not in OUTPUT_NAMES and name in self.bound_names - self.free_names

    @property
    def is_element_wise(self) -> bool:
        return "i" in self.free_names

    def with_plain_scalars(self) -> Call:
        return self.substituted(rf"{name_pattern('scalar')}\s*\(\s*(\w+)\s*\)", "{1}[0]")

    def is_scalar(self, name: str) -> bool:
        plain = self.with_plain_scalars()
        assert isinstance(plain, PythonCall)
        uses = sum(isinstance(node, ast.Name) and node.id == name for node in ast.walk(plain.tree))
        firsts = sum(isinstance(node, ast.expr) and first_element_of(node) == name for node in ast.walk(plain.tree))
        return 0 < uses == firsts

    @property
    def function(self) -> re.Match[str] | None:
        return _LAUNCH.search(self.code) or _FUNCTION.search(self.code)


def first_element_of(node: ast.expr) -> str | None:
    """Returns `b`, if the expression reads `b[0]`."""
    match node:
        case ast.Subscript(ast.Name(name), ast.Constant(0), ast.Load()):
            return name
    return None


def _names_in(node: ast.AST) -> Iterator[tuple[str, bool]]:
    """Yields each name in the order in which it is met when the code runs, with whether it is given a value there."""
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Name(name, context):
            yield name, isinstance(context, ast.Store)
        case ast.AugAssign(ast.Name(name)):
            yield name, False
        case ast.arg(name) | ast.FunctionDef(name) | ast.ClassDef(name) | ast.ExceptHandler(name=str(name)):
            yield name, True
        case ast.alias(name, other):
            yield other or name.partition(".")[0], True
        case ast.Assign(value=first) | ast.NamedExpr(value=first) | ast.For(iter=first) | ast.comprehension(iter=first):
            children.sort(key=lambda child: child is not first)
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            children.sort(key=lambda child: not isinstance(child, ast.comprehension))
    for child in children:
        yield from _names_in(child)
