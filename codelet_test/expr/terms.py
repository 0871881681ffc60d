"""Builds the typed terms of a formula. Types that differ meet much as they do in C: see docs/bounds.md."""

from collections.abc import Sequence
from typing import NamedTuple

from codelet_test.errors import UsageError
from codelet_test.expr.formula import SCANS, Fold, Length, Number, Step, Term
from codelet_test.expr.parse import constant, operation_for_kind
from codelet_test.expr.tree import Apply, Input
from codelet_test.frozen import frozen
from codelet_test.numerics.formats import BOOL, FLOAT, FORMATS, Format
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import CAST, OPERATIONS

_LONG, _UNSIGNED_LONG = FORMATS["longlong"], FORMATS["ulonglong"]
# Their results need more bits than their arguments have, so integers take them in 64.
_GROWING = ("ADD", "SUBTRACT", "MULTIPLY", "NEGATE", "ABSOLUTE", "SHIFT_LEFT", "POWER", "SQUARE", "DIVIDE")
_LINEAR_FOLDS = ("sum", "mean", "cumsum")


class Complex(NamedTuple):
    real: Term
    imag: Term


# A plain number takes the type of what it meets.
Item = Term | Complex | int | float


def axes_of(*terms: Term) -> tuple[str, ...]:
    """Returns the axes of all of them, in the order of the one that has most."""
    ordered = sorted(terms, key=lambda term: -len(term.axes))
    return tuple(dict.fromkeys(name for term in ordered for name in term.axes))


def holds(wide: Format, narrow: Format) -> bool:
    """Returns whether a float type has the precision and the range of another."""
    return wide.mantissa_bits >= narrow.mantissa_bits and wide.highest >= narrow.highest


def widest(formats: Sequence[Format]) -> Format:
    """Returns the one of these float types that holds all others, or else float."""
    return next((fmt for fmt in formats if all(holds(fmt, other) for other in formats)), FLOAT)


def computing_format(fmt: Format, output: Format) -> Format:
    """Returns the type of arithmetic on `fmt`. A kernel that gives wider floats computes in those, up to float."""
    if output.is_float and output != fmt and holds(output, fmt) and not holds(fmt, FLOAT):
        fmt = FLOAT if holds(output, FLOAT) else output
    return FLOAT if fmt.size == 1 else fmt


@frozen
class TermBuilder:
    """It raises `UsageError` with a cause that lacks the place."""

    # The real type of the output that is being defined, and that of floats which are made from integers.
    output: Format
    default_float: Format

    def apply(self, operation: Operation, items: Sequence[Item], is_operator: bool = True) -> Item:
        if operation.name == "POWER" and items[1] == 2 and isinstance(items[1], int | float):
            operation, items = OPERATIONS["SQUARE"], items[:1]
        if operation.name == "SQUARE":
            operation, items = OPERATIONS["MULTIPLY"], [items[0], items[0]]
        if any(isinstance(item, Complex) for item in items):
            return self._apply_to_complex(operation, [self.as_complex(item) for item in items], items)
        return self._step(operation, [item for item in items if not isinstance(item, Complex)], is_operator)

    def cast(self, item: Item, fmt: Format) -> Item:
        if isinstance(item, Complex):
            if not fmt.is_float:
                raise UsageError(f"a complex number can't become {fmt.name}; take real(...), imag(...) or abs(...)")
            return Complex(self.typed(item.real, fmt), self.typed(item.imag, fmt))
        return self.typed(item, fmt)

    def typed(self, item: Term | int | float, fmt: Format) -> Term:
        if not isinstance(item, Term):
            return Number(fmt, (), constant(item, fmt))
        return item if item.format == fmt else _step(CAST, [item], fmt)

    def as_term(self, item: Term | int | float) -> Term:
        return (
            item if isinstance(item, Term) else self.typed(item, _LONG if isinstance(item, int) else self.default_float)
        )

    def as_complex(self, item: Item) -> Complex:
        if isinstance(item, Complex):
            return item
        real = self._as_float(item)
        return Complex(real, self.typed(0, real.format))

    def fold(self, name: str, item: Item, over: tuple[str, ...]) -> Item:
        if isinstance(item, Complex):
            if name not in _LINEAR_FOLDS:
                raise UsageError(f"{name} is not defined for complex numbers; take real(...), imag(...) or abs(...)")
            return Complex(self._fold(name, item.real, over), self._fold(name, item.imag, over))
        return self._fold(name, self.as_term(item), over)

    def _fold(self, name: str, term: Term, over: tuple[str, ...]) -> Term:
        if name in ("all", "any"):
            term = self.typed(term, BOOL)
        elif name in ("sum", "prod", "cumsum") and not (term.format.is_float or self.output.is_float):
            term = self.typed(term, _long_for([term.format]))
        elif name not in ("max", "min", "argmax", "argmin"):
            term = self._as_float(term)
            term = self.typed(term, computing_format(term.format, self.output))
        axes = term.axes if name in SCANS else tuple(axis for axis in term.axes if axis not in over)
        return Fold(_LONG if name.startswith("arg") else term.format, axes, name, term, over)

    def _as_float(self, item: Term | int | float) -> Term:
        if isinstance(item, Term) and item.format.is_float:
            return item
        if isinstance(item, Step) and item.name == "MULTIPLY":  # It stays a product, which a sum can contract.
            return _step(item.node.operation, list(map(self._as_float, item.operands)), self.default_float)
        return self.typed(item, self.default_float)

    def _step(self, operation: Operation, items: Sequence[Term | int | float], is_operator: bool = True) -> Term:
        data = items[:2] if operation.name == "SELECT" else items
        fmt = self._meeting_format(operation, data)
        if is_operator:
            operation = operation_for_kind(operation, fmt)
        if not operation.accepts(fmt):
            raise UsageError(f"{operation.name} is not defined for {fmt.name}, but is for {operation.types}")
        terms = [self.typed(item, operation.input_format(fmt, place)) for place, item in enumerate(items)]
        return _step(operation, terms, operation.result_format(fmt))

    def _meeting_format(self, operation: Operation, items: Sequence[Term | int | float]) -> Format:
        if operation.types == "bool":
            return BOOL
        formats = [item.format for item in items if isinstance(item, Term)]
        numbers = [item for item in items if not isinstance(item, Term)]
        floats = [fmt for fmt in formats if fmt.is_float]
        has_fraction = operation.name == "DIVIDE" and self.output.is_float
        if floats or has_fraction or not operation.accepts(_LONG) or any(isinstance(each, float) for each in numbers):
            fmt = widest(floats or [self.default_float])
            is_exact = operation.gives_bool or operation.on_floats.passes_argument or operation.name == "SELECT"
            fmt = fmt if is_exact else computing_format(fmt, self.output)
            fits = all(
                not 0 < abs(each) < float("inf") or fmt.smallest_subnormal <= abs(each) <= fmt.highest
                for each in numbers
            )
            return fmt if fits else widest([fmt, FLOAT])
        fits = len(set(formats)) == 1 and all(formats[0].lowest <= each <= formats[0].highest for each in numbers)
        return formats[0] if fits and operation.name not in _GROWING else _long_for(formats)

    def _apply_to_complex(self, operation: Operation, pairs: Sequence[Complex], items: Sequence[Item]) -> Item:
        def step(name: str, *terms: Term | int | float) -> Term:
            return self._step(OPERATIONS[name], terms)

        x, y, name = pairs[0], pairs[-1], operation.name
        if name in ("ADD", "SUBTRACT", "NEGATE"):
            return Complex(step(name, *(each.real for each in pairs)), step(name, *(each.imag for each in pairs)))
        if name == "ABSOLUTE":
            return step("SQRT", step("ADD", step("MULTIPLY", x.real, x.real), step("MULTIPLY", x.imag, x.imag)))
        if name in ("MULTIPLY", "DIVIDE") and not isinstance(items[1], Complex):
            return Complex(step(name, x.real, items[1]), step(name, x.imag, items[1]))
        if name == "MULTIPLY":
            real = step("SUBTRACT", step(name, x.real, y.real), step(name, x.imag, y.imag))
            return Complex(real, step("ADD", step(name, x.real, y.imag), step(name, x.imag, y.real)))
        raise UsageError(f"{name} of complex numbers has no derived bound; give --reference or --reference-call")


def _long_for(formats: Sequence[Format]) -> Format:
    return _UNSIGNED_LONG if _UNSIGNED_LONG in formats else _LONG


def _step(operation: Operation, terms: Sequence[Term], fmt: Format) -> Step:
    node = Apply(operation, tuple(Input(place, term.format) for place, term in enumerate(terms)), fmt)
    return Step(fmt, axes_of(*terms), node, tuple(terms))


def length_term(name: str) -> Length:
    return Length(_LONG, (), name)
