"""What a bundle and the body of a `rpt` may hold."""

from codelet_test.backends.ipu_asm.program import Program, Slot


def check_bundle(slot: Slot, may_swap: bool) -> Slot:
    """Returns it with the main instruction first."""
    first, second = slot.instructions
    if not (first.form and second.form):
        return slot
    for each in slot.instructions:
        if each.form and each.form.kind == "exit":
            raise each.statement.error(f"{each.form.mnemonic} can't be in a bundle")
    if first.form.pipe == second.form.pipe:
        raise second.statement.error(
            f"a bundle holds one main and one aux instruction, but {first.form.mnemonic} and "
            f"{second.form.mnemonic} are both {first.form.pipe}"
        )
    if first.form.pipe == "aux" and not may_swap:
        raise first.statement.error("a bundle's main instruction comes first; swap them, or give .allow_optimizations")
    if both := first.written & second.written:
        raise second.statement.error(f"both instructions of the bundle write ${min(both)}")
    return slot if first.form.pipe == "main" else slot._replace(instructions=(second, first))


def repeat_flaw(program: Program, slot: Slot) -> str | None:
    """Returns what is wrong with the body of this `rpt`, if anything."""
    if slot.end % 8:
        mend = "bundle it with fnop, or put a nop before it" if slot.size == 4 else "put a nop before it"
        return f"the body of a rpt must start on a multiple of 8 bytes ({mend})"
    addresses = slot.repeated_addresses
    for address in addresses:
        inner = program.slots.get(address)
        if not inner:
            return f"this rpt repeats {len(addresses)} bundle(s), but its code ends before that"
        where = inner.instructions[0].statement.origin.place
        if len(inner.instructions) != 2:
            return f"the body of a rpt holds only bundles, and the instruction at {where} is in none"
        for each in inner.instructions:
            if each.form and each.form.kind != "plain":
                return f"the body of a rpt can't hold {each.form.mnemonic}, as it does at {where}"
    return None
