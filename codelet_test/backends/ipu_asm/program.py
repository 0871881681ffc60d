"""A linked program in a Mk2 tile's memory, and the part of it that belongs to one entry point."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from codelet_test.backends.ipu_asm.instructions.control import UPPER
from codelet_test.backends.ipu_asm.instructions.form import Form, Lanes, Operand, Register
from codelet_test.backends.ipu_asm.source import Statement
from codelet_test.errors import UsageError
from codelet_test.frozen import frozen
from codelet_test.model.limits import TILE_BYTES, VECTOR_BYTES

# Where a branch to an undefined symbol goes.
NOWHERE = 0

FIRST_ADDRESS = 0x4C000
END_ADDRESS = FIRST_ADDRESS + TILE_BYTES
ELEMENT_BYTES = 0x4000
# From here on, elements come in pairs that hold the even and the odd 64-bit words.
INTERLEAVED_ADDRESS = 0x80000
MOST_PROGRAM_BYTES = 160 * 1024

_words = np.arange(0, 2**20, VECTOR_BYTES)
_linear = _words // ELEMENT_BYTES
# The element of each 64-bit word. One serves one access in a cycle.
ELEMENTS = np.where(_words < INTERLEAVED_ADDRESS, _linear, _linear & ~1 | _words >> 3 & 1).astype(np.uint8).tobytes()


@frozen(eq=False)
class Instruction:
    statement: Statement
    # Without a form it can't be run, and `unsupported_reason` says why. A branch that has one can't be taken.
    form: Form | None = None
    operands: tuple[Operand, ...] = ()
    unsupported_reason: str = ""

    def registers(self, names: Container[str]) -> Iterator[tuple[str, Register, Lanes]]:
        """Yields the registers that it has for these parameters of its form."""
        for parameter, operand in zip(self.form.parameters if self.form else (), self.operands, strict=True):
            if parameter.name in names and isinstance(operand, Register):
                yield parameter.name, operand, parameter.lanes_for(operand)

    @cached_property
    def written(self) -> Counter[str]:
        """Returns the names of the registers that it writes, each with the number of results that go there."""
        results = self.registers(self.form.writes if self.form else ())
        return Counter(f"{register.file}{index}" for _, register, _ in results for index in register.writable)

    @property
    def written_twice(self) -> list[str]:
        return [name for name, count in self.written.items() if count > 1]

    @cached_property
    def read(self) -> set[str]:
        sources = (register for _, register, _ in self.registers(self.form.reads if self.form else ()))
        return {f"{each.file}{index}" for each in sources for index in each.writable}

    @cached_property
    def float_lanes(self) -> list[tuple[int, int]]:
        """Returns the size in bytes of each float that it reads, and its index among those of that size."""
        sources = self.registers(self.form.reads if self.form else ())
        return [
            (2 if lanes.view == "H" else 4, index)
            for _, register, lanes in sources
            for index in lanes.indices(register)
            if lanes.is_float
        ]

    @property
    def control_register(self) -> int | None:
        """Returns the control register that it reads or writes."""
        if not self.form or self.form.mnemonic not in ("get", "put", "uget", "uput"):
            return None
        number = next(each for each in self.operands if isinstance(each, int))
        return number | UPPER if self.form.pipe == "aux" else number


class Slot(NamedTuple):
    """What a worker issues at once: an instruction, or a bundle with its main instruction first."""

    address: int
    size: int
    instructions: tuple[Instruction, ...]

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def cost(self) -> int:
        return max(each.form.cost if each.form else 1 for each in self.instructions)

    @property
    def kind(self) -> str:
        form = self.instructions[0].form
        return form.kind if form else "plain"

    @property
    def repeats(self) -> bool:
        return self.kind == "repeat"

    @property
    def is_padding(self) -> bool:
        """Returns whether a directive such as `.align` made it."""
        return self.text.startswith(".")

    @property
    def repeated_addresses(self) -> range:
        bundles = self.instructions[0].operands[1]
        assert isinstance(bundles, int)
        return range(self.end, self.end + 8 * (bundles + 1), 8)

    @property
    def text(self) -> str:
        texts = "; ".join(each.statement.text for each in self.instructions)
        return f"{{ {texts} }}" if len(self.instructions) > 1 else texts


@dataclass(eq=False)
class Program:
    # The bytes from the tile's first address on. Instructions are not encoded, and read as zeros.
    image: bytearray
    files: list[str]
    slots: dict[int, Slot] = field(default_factory=dict)
    # The addresses of all labels, and of the global ones.
    labels: dict[str, int] = field(default_factory=dict)
    entries: dict[str, int] = field(default_factory=dict)
    readable: list[range] = field(default_factory=list)
    writable: list[range] = field(default_factory=list)
    # The addresses that each section's data holds, by the section's range; and data that names an undefined symbol.
    stored_addresses: dict[range, list[int]] = field(default_factory=dict)
    undefined_data: dict[int, UsageError] = field(default_factory=dict)

    @cached_property
    def body_starts(self) -> dict[int, int]:
        """Returns the start of each rpt's body, by its end."""
        return {slot.repeated_addresses.stop: slot.end for slot in self.slots.values() if slot.repeats}

    def reachable(self, entry: int) -> list[Slot]:
        """Returns all that may run from there. It may go to any address of code that it mentions."""
        found: dict[int, Slot] = {}
        pending = [entry]
        while pending:
            if (address := pending.pop()) in found or not (slot := self.slots.get(address)):
                continue
            found[address] = slot
            if slot.kind not in ("jump", "exit"):
                pending.append(slot.end)
            numbers = [number for each in slot.instructions for number in each.operands if isinstance(number, int)]
            pending += numbers
            for section, stored in self.stored_addresses.items():
                pending += stored if any(number in section for number in numbers) else ()
        return [found[address] for address in sorted(found)]

    def control_registers(self, entry: int) -> set[int | None]:
        """Returns the control registers that may be used from there."""
        return {each.control_register for slot in self.reachable(entry) for each in slot.instructions}

    def code_of(self, entry: int) -> list[Slot]:
        """Returns each function that may run from there, whole. One ends at a global label, or with its section."""
        ends = {slot.end for slot in self.slots.values()}
        starts = sorted({entry, *self.entries.values(), *(address for address in self.slots if address not in ends)})
        used = {bisect_right(starts, slot.address) for slot in self.reachable(entry)}
        return [slot for address, slot in sorted(self.slots.items()) if bisect_right(starts, address) in used]
