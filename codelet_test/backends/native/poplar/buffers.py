"""The values `scratch` and `filled`, which give a field memory that is no operand."""

import re
from typing import NamedTuple

from codelet_test.backends.native.call import Call
from codelet_test.backends.native.poplar.fields import Direction, Field
from codelet_test.errors import UsageError

_FORM = re.compile(r"scratch|(scratch|filled)\s*\(.*\)", re.DOTALL)


class Buffer(NamedTuple):
    """Each part is a C++ expression."""

    # None for as many as the test has.
    rows: str | None
    length: str
    # Of element `i`. None for rubbish.
    value: str | None


def buffer_of(field: Field, value: str) -> Buffer | None:
    """None if the value is of another sort."""
    if field.rank and field.direction >= Direction.OUTPUT and re.fullmatch(r"\{\s*0\s*\}", value):
        # As in C, this is all zeros, and not one zero.
        return Buffer(None, "n ? n : 1", "0")
    if not (form := _FORM.fullmatch(value)):
        return None
    if field.is_plain:
        raise UsageError(
            f"{field.name} is no edge or vector, so it can't be {value}; write {field.name}={{}}", "--call"
        )
    call = Call(value)
    sizes = [value[start:stop].strip() for start, stop in call.arguments()] if form[1] else []
    is_filled = form[1] == "filled"
    if not is_filled and field.direction == Direction.INPUT:
        raise UsageError(
            f"{field.name} is an Input, so it can't be scratch; write {field.name}={filled_form(field)}", "--call"
        )
    element = sizes.pop() if is_filled and sizes else None
    if len(sizes) > field.rank or (is_filled and element is None):
        scratch_form = ("scratch", "scratch(LENGTH)", "scratch(ROWS, LENGTH)")[min(field.rank, 2)]
        remedy = filled_form(field) if is_filled else scratch_form
        raise UsageError(f"{field.name}={value} does not fit that field; write {field.name}={remedy}", "--call")
    default_length = "n" if field.rank else "1"
    return Buffer(sizes[0] if len(sizes) > 1 else None, sizes[-1] if sizes else default_length, element)


def filled_form(field: Field) -> str:
    return "filled(n, VALUE)" if field.rank else "VALUE"
