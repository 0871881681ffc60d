"""One file's sections and symbols."""

from collections import Counter
from dataclasses import dataclass, field

from codelet_test.backends.ipu_asm.assembler.expressions import Undefined, Value, parse_expression, value_of
from codelet_test.backends.ipu_asm.source import Malformed


@dataclass(eq=False)
class Section:
    name: str
    # Until it is linked, any well aligned number does: only differences of its labels are used.
    address: int = 0
    size: int = 0
    alignment: int = 8
    has_code: bool = False

    @property
    def addresses(self) -> range:
        return range(self.address, self.address + self.size)


@dataclass(frozen=True)
class Label:
    section: Section
    offset: int

    def __call__(self) -> int:
        return self.section.address + self.offset


@dataclass
class Symbols:
    # The global symbols of all files, which the linker fills in.
    linked: dict[str, Value]
    values: dict[str, Value] = field(default_factory=dict)
    exported: set[str] = field(default_factory=set)
    weak: set[str] = field(default_factory=set)
    # How often each numeric label has been defined so far.
    _counts: Counter[str] = field(default_factory=Counter)

    def define_label(self, name: str, label: Label) -> None:
        if name.isdigit():
            self._counts[name] += 1
            name = f"{name}:{self._counts[name]}"
        elif name in self.values:
            raise Malformed(f"the symbol {name} is defined twice")
        self.values[name] = label

    def parse(self, text: str, here: Label) -> Value:
        return parse_expression(text, lambda name: here if name == "." else self._reference(name))

    def _reference(self, name: str) -> Value:
        """A symbol that is set several times has the value that it had at this line."""
        key = f"{name[:-1]}:{self._counts[name[:-1]] + (name[-1] == 'f')}" if name[0].isdigit() else name
        if key in self.values and key not in self.weak:
            return self.values[key]

        def later() -> int:
            for values in (self.linked, self.values) if key in self.weak else (self.values, self.linked):
                if key in values:
                    return value_of(values[key])
            raise Malformed(f"there is no label {name[:-1]}: for {name}") if name[0].isdigit() else Undefined(name)

        return later
