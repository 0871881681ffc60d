"""Turns a function's instructions into numbers: for each, its form, its place in the source, and its operands."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from codelet_test.backends.cuda.ptx.form import Form, Operand, UnsupportedError
from codelet_test.backends.cuda.ptx.matrices import MATRIX_TRANSFERS
from codelet_test.backends.cuda.ptx.operands import HEAD_LENGTH, Constant, Layout, Operands
from codelet_test.backends.cuda.ptx.parse import Function, Instruction, Location, Scope

# As nvcc names those that hold numbers.
_REGISTER = re.compile(r"%(?:r|rs|rd|f|fd)\d+\b")


@dataclass
class Program:
    """What a module's functions share. Each dictionary numbers its keys."""

    # Returns the number of the place in the user's source that an instruction is for.
    place_of: Callable[[Sequence[Location]], int]
    code: list[int] = field(default_factory=list)
    forms: dict[Form, int] = field(default_factory=dict)
    # By a form's number: how many numbers its instructions take in the code.
    lengths: list[int] = field(default_factory=list)
    constants: dict[Constant, int] = field(default_factory=dict)


class Encoded(NamedTuple):
    # Where in the code the function starts.
    entry: int
    layout: Layout


def encode(function: Function, program: Program) -> Encoded:
    """Adds the function to the program's code."""
    return _Encoder(function, program).encoded()


def early_reads(instructions: Sequence[Instruction]) -> dict[int, list[str]]:
    """Returns, by instruction, the registers that it reads of those which the text reads before it first writes them.

    That is how nvcc compiles a variable with no value. Any other register that is unset holds poison.
    """
    written: set[str] = set()
    doubtful: set[str] = set()
    found = {}
    for index, instruction in enumerate(instructions):
        first, *rest = instruction.operands or [""]
        results, sources = ("", [first, *rest]) if first.startswith("[") else (first, rest)
        read = _REGISTER.findall(" ".join(sources))
        doubtful.update(each for each in read if each not in written)
        written.update(_REGISTER.findall(results))
        if early := [each for each in read if each in doubtful]:
            found[index] = early
    return found


class _Encoder:
    def __init__(self, function: Function, program: Program) -> None:
        self._program, self._layout = program, Layout(function)
        # A function may end without one.
        self._instructions = [*function.instructions, Instruction(None, "ret", [], Scope(), ())]
        self._early_reads = early_reads(function.instructions)
        # By where in the code a target is to be filled in: the index of the instruction that it is.
        self._jumps: dict[int, int] = {}

    def encoded(self) -> Encoded:
        code, starts = self._program.code, []
        for index, instruction in enumerate(self._instructions):
            starts.append(len(code))
            try:
                self._add(instruction, index)
            except UnsupportedError:
                # No row has an opcode with operands in it, so the whole text is refused, if a kernel reaches it.
                self._emit(instruction, f"{instruction.opcode} {', '.join(instruction.operands)}")
        for at, index in self._jumps.items():
            code[at] = starts[index]
        return Encoded(starts[0], self._layout)

    def _add(self, instruction: Instruction, index: int) -> None:
        name, guard = instruction.opcode.partition(".")[0], instruction.guard
        if name == "bra":
            return self._add_jump(instruction, instruction.scope.find(instruction.operands[0]), guard)
        if guard:
            self._add_jump(instruction, index + 1, f"!{guard}")
        if name == "brx":
            return self._add_jump_table(instruction)
        for register in self._early_reads.get(index, ()):
            checked = self._operands(instruction)
            self._emit(instruction, "check_set", (checked.value(register),), checked.numbers)
        operands = self._operands(instruction)
        if name == "call":
            return self._emit(instruction, "call", operands.of_call(), operands.numbers)
        self._emit(instruction, instruction.opcode, operands.all(), operands.numbers)
        if instruction.opcode.startswith(MATRIX_TRANSFERS):
            self._emit(instruction, "matrix_transferred")
        return None

    def _add_jump(self, instruction: Instruction, target: object, tested: str | None, case: int | None = None) -> None:
        """It is taken if the operand `tested` is true or, given a `case`, is that number."""
        if not isinstance(target, int):
            raise UnsupportedError
        operands = self._operands(instruction)
        texts = [f"code + {operands.number(0)}"]
        if tested:
            value = operands.value(tested)
            texts.append(value if case is None else f"(uint32_t){value} == {operands.number(case)}")
        self._jumps[len(self._program.code) + HEAD_LENGTH] = target
        self._emit(instruction, "bra", tuple(texts), operands.numbers)

    def _add_jump_table(self, instruction: Instruction) -> None:
        index, table = instruction.operands
        labels = instruction.scope.find(table)
        if not isinstance(labels, list):
            raise UnsupportedError
        for case, label in enumerate(labels):
            self._add_jump(instruction, instruction.scope.find(label), index, case)
        self._emit(instruction, "trap")

    def _operands(self, instruction: Instruction) -> Operands:
        return Operands(instruction, self._layout, self._program.constants)

    def _emit(
        self, instruction: Instruction, opcode: str, operands: tuple[Operand, ...] = (), numbers: Sequence[int] = ()
    ) -> None:
        program, form = self._program, Form(opcode, operands)
        if form not in program.forms:
            program.forms[form] = len(program.forms)
            program.lengths.append(HEAD_LENGTH + len(numbers))
        program.code += [program.forms[form], program.place_of(instruction.locations), *numbers]
