"""Turns the `--expr` of a kernel with a `--signature` into a formula, and checks that the two agree."""

import ast
import re
from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

from codelet_test.errors import Span, UsageError, nearest, shortened
from codelet_test.expr.formula import FOLDS, SCANS, Element, Fold, Formula, Number, Term, terms_in
from codelet_test.expr.parse import NAMED_NUMBERS, constant, operation_at
from codelet_test.expr.syntax import MAX_DEPTH, Syntax
from codelet_test.expr.terms import Complex, Item, TermBuilder, axes_of, computing_format, length_term, widest
from codelet_test.numerics.formats import BOOL, FLOAT, Format
from codelet_test.operations.table import CAST, OPERATIONS

_ASSIGNMENT = re.compile(r"\s*([A-Za-z_]\w*)\s*=(?!=)")
_FOLD_ALIASES = {"amax": "max", "amin": "min", "product": "prod", "logsoftmax": "log_softmax"}
_PARTS = ("real", "imag", "conj")


class Declared(NamedTuple):
    """What a formula needs to know of an operand. `span` is its place in the signature."""

    format: Format
    axes: tuple[str, ...]
    span: Span


class Scope(NamedTuple):
    inputs: Mapping[str, Declared]
    outputs: Mapping[str, Declared]
    variables: tuple[str, ...]
    # A pair stands for any one value between its two.
    constants: Mapping[str, int | float | tuple[float, float]]
    # What `T(x)` casts to.
    data_type: Format | None = None


def parse_formula(text: str, scope: Scope, name: str = "") -> Formula:
    """The text is one expression, or statements such as `lo = min(x); hi = max(x)`, which may name further values."""
    statements = [each for each in re.split(r";|\n(?=\s*\w+\s*=[^=])(?![^(]*\))", text) if each.strip()] or [text]
    reader, results = _Reader(scope), {}
    for statement in statements:
        whole = Span.of("--expr", statement, "the expression")
        if index := re.search(r"(?<=\w)\[", whole.text):
            raise whole.part(*index.span()).error(
                "an operand takes no index, since the names of its dimensions line it up; "
                "for a sliding window, as in a filter, give a --reference or a --reference-call"
            )
        if assignment := _ASSIGNMENT.match(whole.text):
            target, source = assignment[1], whole.text[assignment.end() :]
        elif len(scope.outputs) == 1 and statement is statements[-1]:
            target, source = next(iter(scope.outputs)), whole.text
        else:
            raise whole.error(f"say which output this is, as in '{next(iter(scope.outputs))} = ...'")
        if target in scope.inputs and target not in scope.outputs:
            raise whole.part(0, len(target)).error(f"{target} is an input; to update it, name it after -> too")
        item = reader.statement(target, source)
        if target in scope.outputs:
            results[target] = reader.result(item, target, whole)
    for missing in (each for each in scope.outputs if each not in results):
        raise scope.outputs[missing].span.error(f"--expr gives {missing} no value; add '; {missing} = ...'")
    plain = " ".join(text.split())
    formula = Formula(name or plain, len(scope.inputs), "", text=plain, results=results)
    used = {term.name for term in formula.terms if isinstance(term, Element)}
    for unused in (each for each in scope.inputs if each not in used):
        raise scope.inputs[unused].span.error(f"no result of {shortened(plain)!r} depends on {unused}")
    return formula


class _Reader:
    """It recurses a few frames for each level, and Syntax has limited those."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._named: dict[str, Item] = {}
        self._floats = [each.format.part for each in scope.inputs.values() if each.format.part.is_float]

    def statement(self, target: str, text: str) -> Item:
        scope = self._scope
        output = scope.outputs.get(target, next(iter(scope.outputs.values()))).format.part
        floats = self._floats or [output if output.is_float else FLOAT]
        self._build = TermBuilder(output, computing_format(widest(floats), output))
        self._syntax = Syntax(text, [*scope.inputs, *scope.outputs])
        self._named[target] = self._read(self._syntax.root)
        return self._named[target]

    def result(self, item: Item, name: str, place: Span) -> tuple[Term, ...]:
        """Returns the terms of an output, if they fit its type and its dimensions."""
        output = self._scope.outputs[name]
        if isinstance(item, Complex) and not output.format.is_complex:
            raise place.error(f"this is complex, and {name} is not; take real(...), imag(...) or abs(...)")
        terms = tuple(self._build.as_complex(item)) if output.format.is_complex else (self._real(item),)
        if output.format == BOOL:
            terms = (self._build.typed(terms[0], BOOL),)
        depths: dict[Term, int] = {}
        for term in terms_in(*terms):
            depths[term] = 1 + max((depths[each] for each in term.arguments), default=0)
        if max(depths.values()) > MAX_DEPTH:
            raise place.error(f"it is nested more than {MAX_DEPTH} deep")
        axes = axes_of(*terms)
        shown = f"{name} has [{', '.join(output.axes)}]" if output.axes else f"{name} is one value"
        for axis in (each for each in axes if each not in output.axes):
            raise place.error(f"this varies along {axis}, but {shown}; fold it, as in sum(..., axis={axis})")
        folded = {axis for term in terms_in(*terms) if isinstance(term, Fold) for axis in term.over}
        for axis in (each for each in output.axes if each in folded and each not in axes):
            raise place.error(f"this folds {axis} away, but {shown}; name only the other dimensions in axis=")
        return terms

    def _real(self, item: Item) -> Term:
        assert not isinstance(item, Complex)
        return self._build.as_term(item)

    def _read(self, place: ast.expr) -> Item:
        syntax = self._syntax
        if isinstance(place, ast.Name | ast.Constant):
            return self._leaf(place)
        word = syntax.source(place.func) if isinstance(place, ast.Call) else ""
        name = _FOLD_ALIASES.get(word.lower(), word.lower())
        # With two operands, max and min are element-wise.
        if isinstance(place, ast.Call) and name in FOLDS and not (name in ("max", "min") and len(place.args) == 2):
            return self._fold(place, name)
        if isinstance(place, ast.Call) and (name in _PARTS or word == "T") and len(place.args) == 1:
            return self._converted(place, name, self._read(place.args[0]))
        operation, operands, target = operation_at(syntax, place)
        items = list(map(self._read, operands))
        if operation is None:
            return items[0]
        if operation.name == "NEGATE" and isinstance(items[0], int | float):
            return -items[0]
        try:
            if operation is CAST and target:
                return self._build.cast(items[0], target)
            is_operator = not isinstance(place, ast.Call)
            if len(items) > operation.arity:
                return reduce(lambda *pair: self._build.apply(operation, pair, is_operator), items)
            return self._build.apply(operation, items, is_operator)
        except UsageError as error:
            raise syntax.error(place, str(error)) from None

    def _converted(self, call: ast.Call, name: str, item: Item) -> Item:
        if name in _PARTS:
            real, imag = self._build.as_complex(item)
            if name == "conj":
                return Complex(real, self._real(self._build.apply(OPERATIONS["NEGATE"], [imag])))
            return real if name == "real" else imag
        if not self._scope.data_type:
            raise self._syntax.error(call.func, "T stands for each --data-type, and there is none")
        return self._build.cast(item, self._scope.data_type.part)

    def _leaf(self, place: ast.Name | ast.Constant) -> Item:
        scope, word = self._scope, self._syntax.source(place)
        if word in self._named:
            return self._named[word]
        if word in scope.inputs:
            return self._named.setdefault(word, self._input(word, place))
        if word in scope.variables:
            return length_term(word)
        if word.lower() in ("true", "false"):
            return self._build.typed(int(word.lower() == "true"), BOOL)
        if isinstance(place, ast.Constant):
            return self._syntax.number(place)
        value = scope.constants.get(word, NAMED_NUMBERS.get(word.lower()))
        if isinstance(value, tuple):
            fmt = self._build.default_float
            return Number(fmt, (), constant(value[0], fmt), value[1])
        if value is not None:
            return value
        known = list(dict.fromkeys((*scope.inputs, *self._named, *scope.variables, *scope.constants)))
        advice = f"did you mean {near}?" if (near := nearest(word, known, 0.6)) else f"there are {', '.join(known)}"
        cause = "is only an output; to read it, name it before -> too" if word in scope.outputs else ""
        raise self._syntax.error(place, f"{shortened(word)!r} {cause or f'is not in the signature; {advice}'}")

    def _input(self, name: str, place: ast.expr) -> Item:
        fmt, axes, _ = self._scope.inputs[name]
        if len(set(axes)) < len(axes):
            cause = f"{name} has one dimension twice, so its axes can't be told apart"
            raise self._syntax.error(place, f"{cause}; give it two names, and --require 'm == n'")
        if fmt.is_complex:
            return Complex(Element(fmt.part, axes, name, "real"), Element(fmt.part, axes, name, "imag"))
        return Element(fmt, axes, name)

    def _fold(self, call: ast.Call, name: str) -> Item:
        syntax = self._syntax
        if len(call.args) != 1 or [each.arg for each in call.keywords] not in ([], ["axis"]):
            raise syntax.error(call, f"{name} takes one operand and perhaps an axis, as in {name}(x, axis=n)")
        item = self._read(call.args[0])
        axes = axes_of(*item) if isinstance(item, Complex) else self._real(item).axes
        if not axes:
            raise syntax.error(call.args[0], f"this is one value, so {name} has nothing to fold")
        over = axes
        if call.keywords:
            given = call.keywords[0].value
            over = tuple(self._axis(each, axes) for each in (given.elts if isinstance(given, ast.Tuple) else [given]))
        if not over or len(set(over)) < len(over) or (name == "cumsum" and len(over) > 1):
            raise syntax.error(call, f"give {'one dimension' if name in SCANS else 'each dimension once'} in axis=")
        try:
            return self._build.fold(name, item, tuple(axis for axis in axes if axis in over))
        except UsageError as error:
            raise syntax.error(call, str(error)) from None

    def _axis(self, place: ast.expr, axes: tuple[str, ...]) -> str:
        """It is a dimension as the signature has it or, as in NumPy, a place among the operand's own."""
        word = self._syntax.source(place).replace(" ", "")
        word = str(self._scope.constants.get(word, word))
        if word in axes:
            return word
        if re.fullmatch(r"-?[0-9]{1,3}", word) and -len(axes) <= int(word) < len(axes):
            return axes[int(word)]
        raise self._syntax.error(place, f"what is folded has no dimension {shortened(word)}, but {', '.join(axes)}")
