"""What a kernel with a `--signature` computes: for each output a term, whose operands broadcast by dimension name."""

from collections.abc import Iterator
from functools import cached_property

from codelet_test.expr.tree import Apply, Constant
from codelet_test.frozen import frozen
from codelet_test.numerics.formats import Format
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import CAST

# These keep the axis that they work along.
SCANS = ("cumsum", "softmax", "log_softmax")
FOLDS = ("sum", "prod", "mean", "max", "min", "all", "any", "logsumexp", "argmax", "argmin", *SCANS)
_DEFINED_WHEN_EMPTY = ("sum", "prod", "all", "any", "cumsum")
RING_STEPS = ("ADD", "SUBTRACT", "MULTIPLY", "NEGATE")


@frozen(eq=False)
class Term:
    format: Format
    # The names of the dimensions along which it varies.
    axes: tuple[str, ...]

    @property
    def arguments(self) -> tuple["Term", ...]:
        return ()


@frozen(eq=False)
class Element(Term):
    """An input, or the `real` or `imag` part of a complex one."""

    name: str
    part: str = ""


@frozen(eq=False)
class Length(Term):
    """A dimension as a number, as in `sum(x) / n`."""

    name: str


@frozen(eq=False)
class Number(Term):
    """A constant or, with `highest`, any one value from it up to that."""

    constant: Constant
    highest: float | None = None


@frozen(eq=False)
class Step(Term):
    """An element-wise operation. The arguments of `node` stand for `operands`, and say only their types."""

    node: Apply
    operands: tuple[Term, ...]

    @property
    def arguments(self) -> tuple[Term, ...]:
        return self.operands

    @property
    def name(self) -> str:
        return self.node.operation.name


@frozen(eq=False)
class Fold(Term):
    """One of `FOLDS`, along the dimensions `over`."""

    name: str
    argument: Term
    over: tuple[str, ...]

    @property
    def arguments(self) -> tuple[Term, ...]:
        return (self.argument,)


def terms_in(*roots: Term) -> list[Term]:
    """Returns each term once, after its arguments."""
    found: dict[Term, None] = {}
    waiting = [(root, False) for root in reversed(roots)]
    while waiting:
        term, is_ready = waiting.pop()
        if is_ready:
            found[term] = None
        elif term not in found:
            waiting += [(term, True), *((each, False) for each in term.arguments)]
    return list(found)


@frozen(kw_only=True, eq=False)
class Formula(Operation):
    """Its name is that of a named operation, or else its text."""

    text: str
    # By an output's name: its term or, for a complex one, those of its two parts.
    results: dict[str, tuple[Term, ...]]

    @cached_property
    def terms(self) -> list[Term]:
        return terms_in(*(term for parts in self.results.values() for term in parts))

    @cached_property
    def folds(self) -> list[Fold]:
        return [term for term in self.terms if isinstance(term, Fold)]

    @cached_property
    def folded(self) -> frozenset[str]:
        return frozenset(name for fold in self.folds for name in fold.over)

    @property
    def never_empty(self) -> Iterator[str]:
        """Yields the dimensions without whose elements there is no result, as there is no maximum of nothing."""
        return (name for fold in self.folds if fold.name not in _DEFINED_WHEN_EMPTY for name in fold.over)

    @cached_property
    def is_polynomial(self) -> bool:
        """Whether it only adds and multiplies, so that small whole numbers give exact results."""
        steps = (term.name for term in self.terms if isinstance(term, Step | Fold))
        return all(name in (*RING_STEPS, "CAST", "ABSOLUTE", "sum", "cumsum") for name in steps)

    @cached_property
    def degree(self) -> int:
        """The most inputs that are multiplied in one term."""
        degrees: dict[Term, int] = {}
        for term in self.terms:
            own = [degrees[each] for each in term.arguments] or [int(isinstance(term, Element) and bool(term.axes))]
            degrees[term] = sum(own) if isinstance(term, Step) and term.name == "MULTIPLY" else max(own)
        return max(1, *degrees.values())

    def uses(self, name: str) -> list[tuple[Operation, int, Format]]:
        """Returns each operation that gets this input, with the input's place and the result's type."""
        return [
            (term.node.operation, place, term.format)
            for term in self.terms
            if isinstance(term, Step)
            for place, argument in enumerate(term.operands)
            if _is_input(argument, name)
        ]


def _is_input(term: Term, name: str) -> bool:
    """Returns whether it is that input, or the same value in a wider integer."""
    if isinstance(term, Step) and term.node.operation is CAST and term.format.is_integer:
        return term.operands[0].format.is_integer and _is_input(term.operands[0], name)
    return isinstance(term, Element) and term.name == name
