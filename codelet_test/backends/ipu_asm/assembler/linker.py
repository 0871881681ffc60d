"""Gives the files' sections their addresses, decodes every instruction, and checks bundles and repeats."""

from collections.abc import Iterable, Sequence

from codelet_test.backends.common.compiler import Tools
from codelet_test.backends.ipu_asm.assembler.expansion import Expander
from codelet_test.backends.ipu_asm.assembler.expressions import Label, Section, Undefined, Value, value_of
from codelet_test.backends.ipu_asm.assembler.preprocessor import Preprocessor
from codelet_test.backends.ipu_asm.assembler.unit import Issue, Unit, Written
from codelet_test.backends.ipu_asm.instructions.form import Operand, Register
from codelet_test.backends.ipu_asm.instructions.table import FORMS, form_for, mismatch
from codelet_test.backends.ipu_asm.program import (
    ELEMENT_BYTES,
    FIRST_ADDRESS,
    MOST_PROGRAM_BYTES,
    NOWHERE,
    Instruction,
    Program,
    Slot,
)
from codelet_test.backends.ipu_asm.source import Malformed
from codelet_test.errors import UsageError, nearest
from codelet_test.model.limits import round_up

# Between sections, so that running off the end of one is seen.
_GAP = 8


def assemble(paths: Sequence[str], flags: Sequence[str], tools: Tools) -> Program:
    preprocessor = Preprocessor(flags, tools)
    linked: dict[str, Value] = {}
    units = {path: Unit(linked) for path in paths}
    for path, unit in units.items():
        Expander(unit, preprocessor).expand(preprocessor.statements(path))
        unit.finish()
    linked.update(_exports(units))

    sections = [section for unit in units.values() for section in unit.sections.values()]
    code_end = _place((section for section in sections if section.has_code), FIRST_ADDRESS)
    # Fetching an instruction occupies its memory element, so data gets others.
    data_start = round_up(code_end, ELEMENT_BYTES)
    end = _place((section for section in sections if not section.has_code), data_start)
    if end - FIRST_ADDRESS > MOST_PROGRAM_BYTES:
        raise UsageError(f"the code and data are past the limit of {MOST_PROGRAM_BYTES // 1024} KiB", "--codelet")

    program = Program(bytearray(end - FIRST_ADDRESS), sorted(preprocessor.files))
    for unit in units.values():
        _add_data(program, unit)
        program.slots.update((issue.at(), _slot(issue)) for issue in unit.issues)
        for section in unit.sections.values():
            if section.size and not section.has_code and not section.name.startswith((".rodata", ".text")):
                program.writable.append(section.addresses)
        program.readable += [section.addresses for section in unit.sections.values() if section.size]
    for unit in reversed(units.values()):
        labels = unit.symbols.values.items()
        program.labels.update((name, at()) for name, at in labels if isinstance(at, Label) and ":" not in name)
        for issue in unit.issues:
            slot = program.slots[issue.at()]
            if slot.repeats and (flaw := _repeat_flaw(program, slot)):
                raise slot.instructions[0].statement.error(flaw)
    program.entries.update((name, at()) for name, at in linked.items() if isinstance(at, Label))
    return program


def _exports(units: dict[str, Unit]) -> dict[str, Value]:
    exports: dict[str, Value] = {}
    owners: dict[str, str] = {}
    for path, unit in units.items():
        for name in sorted(unit.symbols.exported & unit.symbols.values.keys()):
            if name in unit.symbols.weak:
                exports.setdefault(name, unit.symbols.values[name])
            elif owners.setdefault(name, path) == path:
                exports[name] = unit.symbols.values[name]
            else:
                raise UsageError(f"the global symbol {name} is defined both in {owners[name]} and in {path}", path)
    return exports


def _place(sections: Iterable[Section], address: int) -> int:
    for section in sections:
        section.address = round_up(address, section.alignment)
        address = section.address + (section.size + _GAP if section.size else 0)
    return address


def _add_data(program: Program, unit: Unit) -> None:
    for at, value, size, repeats, statement in unit.data:
        try:
            number = value_of(value)
        except Undefined as error:
            program.undefined_data[at()] = statement.error(error)
            continue
        except Malformed as error:
            raise statement.error(error) from None
        if not -(2 ** (8 * size - 1)) <= number < 2 ** (8 * size):
            raise statement.error(f"{number} does not fit {size} byte(s)")
        start = at() - FIRST_ADDRESS
        program.image[start : start + size * repeats] = (number % 2 ** (8 * size)).to_bytes(size, "little") * repeats
        if not isinstance(value, int):
            program.stored_addresses.setdefault(at.section.addresses, []).append(number)


def _slot(issue: Issue) -> Slot:
    slot = Slot(issue.at(), issue.size, tuple(_decoded(each, issue) for each in issue.instructions))
    return _check_bundle(slot, ".allow_optimizations" in issue.modes) if len(slot.instructions) == 2 else slot


def _decoded(written: Written, issue: Issue) -> Instruction:
    mnemonic, operands, statement = written
    if ".supervisor" in issue.modes:
        return Instruction(statement, unsupported_reason="this is supervisor code, and only worker code is run")
    if operands is None:
        likely = nearest(mnemonic, FORMS, 0.75)
        advice = f" (the nearest that is: {likely})" if likely else ""
        return Instruction(statement, unsupported_reason=f"the instruction {mnemonic} is not supported{advice}")
    values, unsupported_reason = tuple[Operand, ...](), ""
    try:
        for each in operands:
            values += (each if isinstance(each, Register) else value_of(each),)
    except Undefined as error:
        unsupported_reason = f"{error} (is an #include missing, a file from --link, or a -D from --cflags?)"
        if FORMS[mnemonic][0].kind != "branch" or len(values) < len(operands) - 1:
            return Instruction(statement, unsupported_reason=unsupported_reason)
        values += (NOWHERE,)
    except Malformed as error:
        raise statement.error(error) from None
    if not (form := form_for(mnemonic, values)):
        raise statement.error(mismatch(mnemonic, values))
    return Instruction(statement, form, values, unsupported_reason)


def _check_bundle(slot: Slot, may_swap: bool) -> Slot:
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


def _repeat_flaw(program: Program, slot: Slot) -> str | None:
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
