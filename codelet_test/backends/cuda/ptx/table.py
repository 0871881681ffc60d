"""All instructions. To add one, add a row to its group's file, and a case to tests/cuda_kernels/ptx_oracle.py."""

import re
from collections import defaultdict

from codelet_test.backends.cuda.ptx import (
    comparisons,
    control,
    conversions,
    copies,
    floats,
    integers,
    matrices,
    memory,
    packed,
    warps,
)
from codelet_test.backends.cuda.ptx.form import Form, Row, UnsupportedError, computed

_GROUPS = (integers, packed, floats, comparisons, conversions, memory, copies, warps, control, matrices)
ROWS = [row for group in _GROUPS for row in group.ROWS]

_BY_NAME: dict[str, list[tuple[set[str], Row]]] = defaultdict(list)
for _row in ROWS:
    for _name, *_needed in (opcode.split(".") for opcode in _row.opcodes.split()):
        _BY_NAME[_name].append((set(_needed), _row))


def row_of(form: Form) -> Row:
    """Returns the first row that knows every word of the form."""
    modifiers = set(form.words[1:]) - set(form.types)
    for needed, row in _BY_NAME.get(form.name, ()):
        has_types = set(form.types) <= set(row.types.split())
        if has_types and needed <= modifiers and all(re.fullmatch(row.modifiers, word) for word in modifiers - needed):
            return row
    raise UnsupportedError


def meaning_of(form: Form) -> str:
    """Returns C statements. Operands that don't suit the row make the form an unsupported one, as a word does."""
    if " " in form.opcode:  # The encoder could not read an operand, and has left them all here.
        raise UnsupportedError
    meaning = row_of(form).meaning
    try:
        return computed(form, meaning) if isinstance(meaning, str) else meaning(form)
    except (ValueError, IndexError):
        raise UnsupportedError from None
