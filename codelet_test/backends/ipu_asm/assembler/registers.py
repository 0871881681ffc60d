"""The names of registers."""

import re

from codelet_test.backends.ipu_asm.instructions.control import CONTROL_REGISTERS
from codelet_test.backends.ipu_asm.instructions.form import Register
from codelet_test.backends.ipu_asm.source import Malformed
from codelet_test.errors import nearest

_ALIASES = {
    "bp": "m8", "fp": "m9", "lr": "m10", "sp": "m11", "mworker_base": "m12", "mvertex_base": "m13", "mzero": "m15",
    "mzeros": "m14:15", "azero": "a15", "azeros": "a14:15",
}  # fmt: skip
_OPERAND = re.compile(r"\$(\w+(?::[0-9]{1,2})?)(:b|:bl|:bu|\+=|\+\+|@)?")
_NUMBERED = re.compile(r"([ma])([0-9]{1,2})(?::([0-9]+))?")


def parse_register(word: str) -> Register | int:
    """Returns the register of this name, or the number of a control register."""
    operand = _OPERAND.fullmatch(re.sub(r"\s*([$:+=@])\s*", r"\1", word.lower()))
    if not operand:
        raise Malformed(f"{word!r} is no register; is a comma missing?")
    if operand[1].upper() in CONTROL_REGISTERS:
        return CONTROL_REGISTERS[operand[1].upper()]
    numbered = _NUMBERED.fullmatch(_ALIASES.get(operand[1], operand[1]))
    if not numbered or int(numbered[3] or numbered[2]) > 15:
        likely = nearest(operand[1], [*_ALIASES, *CONTROL_REGISTERS], 0.7)
        advice = f"did you mean ${likely}?" if likely else "there are $m0 to $m15 and $a0 to $a15"
        raise Malformed(f"{word} is no register ({advice})")
    first = int(numbered[2])
    count = int(numbered[3] or first) - first + 1
    if count not in (1, 2, 4, 8) or first % count:
        raise Malformed(f"{word} is no group of registers: a pair starts at an even one, and a quad at a multiple of 4")
    return Register(numbered[1], first, count, (operand[2] or "").upper())
