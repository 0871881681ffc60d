"""Tells the loads that code makes only to move a pointer, by a register's worth in one instruction."""

from codelet_test.backends.ipu_asm.program import Instruction, Program, Slot


def unused_results(program: Program, slot: Slot, instruction: Instruction) -> set[str]:
    """Returns those results, d and e, of a load that moves a pointer, which no instruction can read."""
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
