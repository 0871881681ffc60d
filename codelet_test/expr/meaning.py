"""Which operation an operator or a call stands for."""

import ast
from contextlib import suppress

from codelet_test.errors import UsageError
from codelet_test.expr.syntax import Syntax, operands_of
from codelet_test.numerics.formats import HALF, Format, format_named
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import CAST, OPERATIONS, operation_named

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "ADD", ast.Sub: "SUBTRACT", ast.Mult: "MULTIPLY", ast.Div: "DIVIDE", ast.Mod: "REMAINDER",
    ast.Pow: "POWER", ast.LShift: "SHIFT_LEFT", ast.RShift: "SHIFT_RIGHT", ast.BitAnd: "BITWISE_AND",
    ast.BitOr: "BITWISE_OR", ast.BitXor: "BITWISE_XOR", ast.Invert: "BITWISE_NOT", ast.USub: "NEGATE",
    ast.And: "LOGICAL_AND", ast.Or: "LOGICAL_OR", ast.Not: "LOGICAL_NOT", ast.Eq: "EQUAL", ast.NotEq: "NOT_EQUAL",
    ast.Lt: "LESS_THAN", ast.LtE: "LESS_THAN_EQUAL", ast.Gt: "GREATER_THAN", ast.GtE: "GREATER_THAN_EQUAL",
}  # fmt: skip


def operation_at(syntax: Syntax, place: ast.expr) -> tuple[Operation | None, list[ast.expr], Format | None]:
    """The operation, which for a unary plus is none; its operands; and its result's type, if that is named."""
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
    word, operation, target = syntax.source(function), CAST, None
    with suppress(UsageError):
        target = format_named(word)
    place = function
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
