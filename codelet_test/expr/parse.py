"""Turns an expression's text into a typed tree."""

import ast
import math
import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np

from codelet_test.errors import UsageError, nearest, shortened
from codelet_test.expr.syntax import MAX_DEPTH, Syntax, operands_of
from codelet_test.expr.tree import LETTERS, MAX_INPUTS, Apply, Constant, Input, Node, fold, input_name
from codelet_test.frozen import frozen
from codelet_test.numerics.formats import BOOL, FLOAT, HALF, Format, find_format, format_named
from codelet_test.numerics.rounding import round_to
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import CAST, OPERATIONS, check_conversion, operation_named

NAMED_NUMBERS = {"inf": math.inf, "infinity": math.inf, "nan": math.nan, "pi": math.pi}
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "ADD", ast.Sub: "SUBTRACT", ast.Mult: "MULTIPLY", ast.Div: "DIVIDE", ast.Mod: "REMAINDER",
    ast.Pow: "POWER", ast.LShift: "SHIFT_LEFT", ast.RShift: "SHIFT_RIGHT", ast.BitAnd: "BITWISE_AND",
    ast.BitOr: "BITWISE_OR", ast.BitXor: "BITWISE_XOR", ast.Invert: "BITWISE_NOT", ast.USub: "NEGATE",
    ast.And: "LOGICAL_AND", ast.Or: "LOGICAL_OR", ast.Not: "LOGICAL_NOT", ast.Eq: "EQUAL", ast.NotEq: "NOT_EQUAL",
    ast.Lt: "LESS_THAN", ast.LtE: "LESS_THAN_EQUAL", ast.Gt: "GREATER_THAN", ast.GtE: "GREATER_THAN_EQUAL",
}  # fmt: skip
# What an operator means for a kind of type, where that is not its usual operation.
_BY_KIND = {
    ("SHIFT_RIGHT", "signed"): "SHIFT_RIGHT_SIGN_EXTEND",
    ("BITWISE_AND", "bool"): "LOGICAL_AND",
    ("BITWISE_OR", "bool"): "LOGICAL_OR",
    ("BITWISE_XOR", "bool"): "NOT_EQUAL",
    ("BITWISE_NOT", "bool"): "LOGICAL_NOT",
}


def input_count(text: str) -> int:
    """The number of the last operand that it uses."""
    syntax = Syntax(text)
    return max((_input_number(syntax, name) for name in syntax.names()), default=0)


def formats_for(text: str, data_type: Format) -> list[Format]:
    """Every operand has `data_type`, but one that stands alone as a condition is bool."""
    syntax = Syntax(text)
    conditions = set()
    for place in ast.walk(syntax.root):
        if isinstance(place, ast.Call | ast.IfExp):
            operation, operands, _ = operation_at(syntax, place)
            if operation and operation.has_condition and isinstance(operands[2], ast.Name):
                conditions.add(_input_number(syntax, operands[2]))
    return [BOOL if index + 1 in conditions else data_type for index in range(input_count(text))]


def parse(text: str, input_formats: Sequence[Format], names: Mapping[str, int | float] = MappingProxyType({})) -> Node:
    """`names` are further constants."""
    parser = _Parser(Syntax(text), input_formats, names)
    root = parser.typed(parser.read(parser.syntax.root), parser.default_format)
    # `and` and `or` take any number of operands, and each is a step.
    if fold(root, lambda _, depths: max(depths, default=-1) + 1) > MAX_DEPTH:
        raise parser.syntax.error(0, f"it is nested more than {MAX_DEPTH} deep")
    return root


def constant(value: int | float, fmt: Format) -> Constant:
    """A float type rounds it, but not to infinity or to zero. Any other type must hold it exactly."""
    if not fmt.is_float:
        if not fmt.lowest <= value <= fmt.highest or value != int(value):
            raise _does_not_fit(value, fmt, f"whole numbers from {fmt.lowest} to {fmt.highest}")
        return Constant(int(value), fmt)
    if isinstance(value, int) and value.bit_length() > 1023:
        raise UsageError(f"a constant of {value.bit_length()} bits does not fit {fmt.name}", "--expr")
    rounded = round_to(fmt, np.array([value], np.float64)).item()
    if rounded == value or math.isnan(value):
        return Constant(rounded, fmt)
    if rounded == 0 or not math.isfinite(rounded):
        raise _does_not_fit(value, fmt, f"magnitudes from {fmt.smallest_subnormal:.5g} to {fmt.highest:.5g}")
    return Constant(rounded, fmt, None if rounded == float(value) else float(value))


def _does_not_fit(value: int | float, fmt: Format, holds: str) -> UsageError:
    return UsageError(f"the constant {shortened(str(value))} does not fit {fmt.name}, which holds {holds}", "--expr")


def _input_number(syntax: Syntax, name: ast.Name) -> int:
    """From 1; 0 for any other name."""
    if name.id.lower() in tuple(LETTERS):
        return LETTERS.index(name.id.lower()) + 1
    if not re.fullmatch(r"_\d+", name.id):
        return 0
    if len(name.id) > 3 or not 1 <= int(name.id[1:]) <= MAX_INPUTS:
        raise syntax.error(name, f"operands are numbered from _1 to _{MAX_INPUTS}")
    return int(name.id[1:])


@frozen
class _Untyped:
    """A number, or an operation on such. It takes the type of the operand that it meets."""

    place: ast.expr
    what: int | float | Operation
    arguments: tuple["Node | _Untyped", ...] = ()


class _Parser:
    """It recurses one frame for each level, and Syntax has limited those."""

    def __init__(self, syntax: Syntax, formats: Sequence[Format], names: Mapping[str, int | float]) -> None:
        self.syntax, self.formats, self.names = syntax, formats, names
        # For constants that meet no operand, as in `1 if a > b else 0`.
        self.default_format = next((fmt for fmt in formats if fmt != BOOL), FLOAT)

    def read(self, place: ast.expr) -> Node | _Untyped:
        if isinstance(place, ast.Name | ast.Constant):
            return self._leaf(place)
        operation, operands, target = operation_at(self.syntax, place)
        arguments = list(map(self.read, operands))
        first = arguments[0]
        if operation is None:
            return first
        is_number = isinstance(first, _Untyped) and not first.arguments
        if is_number and isinstance(place, ast.UnaryOp) and isinstance(place.op, ast.USub):
            assert isinstance(first, _Untyped) and not isinstance(first.what, Operation)
            return _Untyped(place, -(first.what or float(first.what)))  # -0 keeps its sign.
        if operation is CAST and target and isinstance(first, _Untyped):
            return self.typed(first, target)
        while len(arguments) > operation.arity:
            arguments[:2] = [self._apply(place, operation, arguments[:2], BOOL)]
        data = arguments[:2] if operation.has_condition else arguments
        fmt = next((each.format for each in data if not isinstance(each, _Untyped)), None)
        if fmt is None and not (operation.gives_bool or target or operation.types == "bool"):
            return _Untyped(place, operation, tuple(arguments))
        fmt = fmt or (BOOL if operation.types == "bool" else self.default_format)
        return self._apply(place, operation, arguments, fmt, target)

    def typed(self, item: Node | _Untyped, fmt: Format) -> Node:
        if not isinstance(item, _Untyped):
            return item
        if isinstance(item.what, Operation):
            formats = [item.what.input_format(fmt, index) for index in range(item.what.arity)]
            return self._apply(item.place, item.what, list(map(self.typed, item.arguments, formats)), fmt)
        try:
            return constant(item.what, fmt)
        except UsageError as error:
            raise self.syntax.error(item.place, str(error)) from None

    def _leaf(self, place: ast.Name | ast.Constant) -> Node | _Untyped:
        word = self.syntax.source(place)
        if word.lower() in ("true", "false"):
            return Constant(int(word.lower() == "true"), BOOL)
        if isinstance(place, ast.Constant):
            return _Untyped(place, self.syntax.number(place))
        if number := _input_number(self.syntax, place):
            if number > len(self.formats):
                raise self.syntax.error(place, f"{word} is operand {number}, but only {len(self.formats)} are given")
            return Input(number - 1, self.formats[number - 1])
        if word in self.names or word.lower() in NAMED_NUMBERS:
            return _Untyped(place, self.names[word] if word in self.names else NAMED_NUMBERS[word.lower()])
        known = [*map(input_name, range(max(len(self.formats), 3))), *self.names, *NAMED_NUMBERS, "true", "false"]
        listed = f"there are {', '.join(known)}, and those of --param NAME=VALUE"
        advice = f"did you mean {near}?" if (near := nearest(word, known, 0.6)) else listed
        raise self.syntax.error(place, f"{shortened(word)!r} is no operand or constant; {advice}")

    def _apply(
        self,
        place: ast.expr,
        operation: Operation,
        items: Sequence[Node | _Untyped],
        fmt: Format,
        target: Format | None = None,
    ) -> Node:
        # PopLibs' And and Or are the logical ones.
        if not isinstance(place, ast.Call) or self.syntax.source(place.func).lower() in ("and", "or"):
            operation = operation_for_kind(operation, fmt)
        if not operation.accepts(fmt):
            raise self.syntax.error(
                place, f"{operation.name} is not defined for {fmt.name}, but is for {operation.types}"
            )
        arguments = []
        for index, item in enumerate(items):
            wanted = operation.input_format(fmt, index)
            arguments.append(argument := self.typed(item, wanted))
            if argument.format != wanted:
                found = argument.format.name
                if operation.has_condition and index == 2:
                    raise self.syntax.error(place, f"the condition is {found}, not bool; compare it, as in c != 0")
                raise self.syntax.error(
                    place, f"{operation.name} mixes {fmt.name} and {found}; cast one of them, as in {found}(...)"
                )
        if target and operation is CAST and isinstance(place, ast.Call):
            try:
                check_conversion([self.syntax.source(place.func)], fmt, target)
            except UsageError as error:
                raise self.syntax.error(place, str(error)) from None
        return Apply(operation, tuple(arguments), target or operation.result_format(fmt))


def operation_for_kind(operation: Operation, fmt: Format) -> Operation:
    """Returns what the operator of this operation means for a type."""
    return OPERATIONS[_BY_KIND.get((operation.name, fmt.kind), operation.name)]


def operation_at(syntax: Syntax, place: ast.expr) -> tuple[Operation | None, list[ast.expr], Format | None]:
    """Returns the operation, which for a unary plus is none; its operands; and its result's type, if that is named."""
    operands = operands_of(place)
    match place:
        case ast.UnaryOp(op=ast.UAdd()):
            return None, operands, None
        case ast.BinOp(op=op) | ast.UnaryOp(op=op) | ast.BoolOp(op=op) | ast.Compare(ops=[op]) if (
            type(op) in _OPERATORS
        ):
            return OPERATIONS[_OPERATORS[type(op)]], operands, None
        case ast.Compare(ops=[_, _, *_]):
            raise syntax.error(place, "comparisons can't be chained; write a < b and b < c")
        case ast.IfExp():
            return OPERATIONS["SELECT"], operands, None
        # PopLibs' Const and ConstHalf. A number needs no wrapping here.
        case ast.Call(func=ast.Name(id="Const"), args=[_], keywords=[]):
            return None, operands, None
        case ast.Call(func=ast.Name(id="ConstHalf"), args=[_], keywords=[]):
            return CAST, operands, HALF
        case ast.Call(keywords=[]):
            return _call(syntax, place)
    raise syntax.error(place, "this is not an operand, a constant, an operator or a call with plain arguments")


def _call(syntax: Syntax, call: ast.Call) -> tuple[Operation, list[ast.expr], Format | None]:
    function, operands, type_name = call.func, call.args, None
    if isinstance(function, ast.Subscript):
        type_name, function = function.slice, function.value
    word, operation = syntax.source(function), CAST
    target = fmt if (fmt := find_format(word)) and not fmt.is_complex else None
    place = function
    if word == "where":
        raise syntax.error(place, "there is no where; write x if condition else y")
    try:
        if not target:
            operation = operation_named(word, among=())  # No prefixes: `s(a)` would be a guess.
            if operation is CAST and not type_name and len(operands) == 2:
                operands, type_name = operands[:1], operands[1]
        if type_name:
            place = type_name
            target = format_named(syntax.source(type_name))
    except UsageError as error:
        raise syntax.error(place, str(error)) from None
    if operation is CAST and not target:
        raise syntax.error(call, "a cast needs a type; write cast(a, half), cast<half>(a) or half(a)")
    if target and operation is not CAST and not target.is_float:
        raise syntax.error(place, f"{operation.name} gives a float type, not {target.name}")
    if len(operands) != operation.arity:
        raise syntax.error(call, f"{word} takes {operation.arity} operand(s), not {len(operands)}")
    return operation, operands, target
