"""Decodes code once: each straight run of instructions becomes one Python function, from the table's meanings."""

import re
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from codelet_test.backends.ipu_asm.instructions import arithmetic
from codelet_test.backends.ipu_asm.instructions.form import WORD, Lanes, Register, lane_suffixes
from codelet_test.backends.ipu_asm.memory import Memory
from codelet_test.backends.ipu_asm.program import ELEMENTS, Instruction, Program, Slot
from codelet_test.backends.ipu_asm.worker import OVERFLOWS, Trap, Worker, double_write, unsupported

_LONGEST_BLOCK = 256


@dataclass(eq=False, slots=True)
class Block:
    slots: Sequence[Slot]
    cost: int
    # Runs it that many times, and returns the address that comes next.
    run: Callable[[Worker, int], int]
    # If it ends with a rpt: the blocks that are repeated.
    body: Sequence["Block"] = ()


class Blocks(dict[int, Block]):
    """By address. Each is compiled when a worker first gets there."""

    def __init__(self, program: Program, memory: Memory, has_flags: bool, is_stepwise: bool) -> None:
        """Only if it `has_flags` are $FP_STS and $FP_CTL heeded. If it `is_stepwise`, each block is one slot."""
        self._program, self._has_flags, self.is_stepwise = program, has_flags, is_stepwise
        self._names: dict[str, Any] = vars(arithmetic) | memory.names
        self._names |= {"ELEMENTS": ELEMENTS, "HALVES": _halves(), "Trap": Trap, "unsupported": unsupported}
        self._names["double_write"] = double_write
        self._names |= {f"pack_h{lanes}": struct.Struct(f"<{lanes}e").pack_into for lanes in (2, 4)}

    def __missing__(self, address: int) -> Block:
        """Raises KeyError if no instruction starts there."""
        slots = [self._program.slots[address]]
        while not self.is_stepwise and slots[-1].kind == "plain" and len(slots) < _LONGEST_BLOCK:
            if not (following := self._program.slots.get(slots[-1].end)):
                break
            slots.append(following)
        self[address] = block = self._compiled(slots)
        if slots[-1].repeats:
            body = [self._program.slots[at] for at in slots[-1].repeated_addresses]
            block.body = [self._compiled([slot]) for slot in body] if self.is_stepwise else [self._compiled(body)]
        return block

    def _compiled(self, slots: Sequence[Slot]) -> Block:
        last = slots[-1]
        lines = [line for slot in slots for line in self._slot_lines(slot)] or ["pass"]
        source = [
            "def run(w, times):",
            "    m, A, Q, B, F, acc = w.views; stored = w.stored.add",
            f"    pc = {last.repeated_addresses.stop if last.repeats else last.end}",
            "    while times:",
            *(f"        {line}" for line in ("times -= 1", *lines)),
            "    return pc",
        ]
        exec("\n".join(source), self._names)  # It holds no text of the user's: only the table's, and numbers.
        return Block(slots, sum(slot.cost for slot in slots), self._names["run"])

    def _slot_lines(self, slot: Slot) -> Iterator[str]:
        """Both halves of a bundle read their operands before either writes."""
        commits = []
        for index, instruction in enumerate(slot.instructions):
            self._names[site := f"site_{slot.address}_{index}"] = instruction
            if not (form := instruction.form):
                yield f"raise unsupported({site}, {site}.unsupported_reason)"
                return
            if instruction.written_twice:
                yield f"raise double_write({site})"
                return
            if self._has_flags and form.unmodelled:
                yield f"if w.fp_control & {form.unmodelled}: w.refuse_modes({site}, {form.unmodelled})"
            yield from self._reads(instruction, site)
            unused = _unused_results(self._program, slot, instruction)
            yield from _filled_in(form.meaning, site, slot.address, unused).splitlines()
            is_first_of_two = index < len(slot.instructions) - 1
            for name, register, lanes in instruction.registers(form.writes):
                values = _variables(name, lanes)
                if self._has_flags and form.rounds:
                    yield from _flag_checks(instruction, site, lanes)
                if is_first_of_two:
                    yield "; ".join(f"held_{value} = {value}" for value in values)
                    values = [f"held_{value}" for value in values]
                commits += _writes(register, lanes, values)
        yield from commits

    def _reads(self, instruction: Instruction, site: str) -> Iterator[str]:
        assert instruction.form
        floats = []
        for parameter, operand in zip(instruction.form.parameters, instruction.operands, strict=True):
            if isinstance(operand, int):
                yield f"{parameter.name} = {operand & WORD}"
        for name, register, lanes in instruction.registers(instruction.form.reads):
            variables = _variables(name, lanes)
            for variable, index in zip(variables, lanes.indices(register), strict=True):
                yield f"{variable} = " + (f"HALVES[B[{index}]]" if lanes.view == "H" else f"{lanes.view}[{index}]")
            if lanes.is_float:
                floats += variables
        if floats:
            yield f"total = {' + '.join(floats)}"
            yield f"if total != total: memory.check_nans(w, {site})"


def _filled_in(meaning: str, site: str, address: int, unused: set[str]) -> str:
    meaning = re.sub(r"IS_USED_(\w)", lambda match: str(match[1].lower() not in unused), meaning)
    return meaning.replace("SITE", site).replace("ADDRESS", str(address))


def _variables(name: str, lanes: Lanes) -> list[str]:
    return [name + suffix for suffix in lane_suffixes(lanes.lanes)]


def _writes(register: Register, lanes: Lanes, values: list[str]) -> list[str]:
    if not register.writable:
        return []
    if lanes.is_float:
        # Which of two NaNs Python passes on changes as it optimises a function.
        values = [f"{value} if {value} == {value} else math.nan" for value in values]
    if lanes.view == "H":
        start = f"pack_h{lanes.lanes}(w.aux, {4 * register.first}, "
        return [
            f"try: {start}{', '.join(values)})",
            f"except OverflowError: {start}*map(w.in_half_range, ({', '.join(values)})))",
        ]
    mask = f" & {WORD}" if lanes.view in "mA" else ""
    indices = lanes.indices(register)
    return [f"{lanes.view}[{index}] = {value}{mask}" for index, value in zip(indices, values, strict=True)]


def _flag_checks(instruction: Instruction, site: str, result: Lanes) -> Iterator[str]:
    assert instruction.form
    sources = [_variables(name, lanes) for name, _, lanes in instruction.registers(instruction.form.reads)]
    for lane, value in enumerate(_variables("d", result)):
        own = ", ".join(variables[lane % len(variables)] for variables in sources)
        note = f"w.note_result({site}, {value}, [{own}], {result.view == 'H'})"
        yield f"if not abs({value}) < {OVERFLOWS[result.view]}: {note}"


@cache
def _halves() -> list[float]:
    with np.errstate(invalid="ignore"):
        return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float64).tolist()


def _unused_results(program: Program, slot: Slot, instruction: Instruction) -> set[str]:
    """Returns those results, d and e, which no instruction can read: the load is there only to move a pointer."""
    if not any(register.suffix == "+=" for _, register, _ in instruction.registers({"pointer", "pack"})):
        return set()
    return {
        name
        for name, register, _ in instruction.registers({"d", "e"})
        if not any(_may_be_read(program, slot, f"{register.file}{index}") for index in register.writable)
    }


def _may_be_read(program: Program, after: Slot, register: str) -> bool:
    pending, seen = _following(program, after), set()
    while pending:
        if (address := pending.pop()) in seen:
            continue
        seen.add(address)
        slot = program.slots.get(address)
        if not slot or any(not each.form or register in each.read for each in slot.instructions):
            return True
        if not any(register in each.written for each in slot.instructions):
            pending += _following(program, slot)
    return False


def _following(program: Program, slot: Slot) -> list[int]:
    """Returns where it may go next. A jump by register gives an empty address, after which anything may follow."""
    if slot.kind in ("jump", "branch"):
        target = slot.instructions[0].operands[-1]
        address = target if isinstance(target, int) else 0
        return [address, slot.end] if slot.kind == "branch" else [address]
    if slot.repeats:
        return [slot.end, slot.repeated_addresses.stop]
    return [] if slot.kind == "exit" else [slot.end, program.body_starts.get(slot.end, slot.end)]
