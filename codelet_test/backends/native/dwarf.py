"""The types in a program's debugging information, which binutils' readelf prints for any processor."""

import os
import re
import subprocess
from dataclasses import dataclass, field

from codelet_test.errors import UsageError

_ENTRY = re.compile(r" *<(\d+)><([0-9a-f]+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)")
_ATTRIBUTE = re.compile(r" +<[0-9a-f]+> +DW_AT_(\w+) *: (?:\(.*?\): )?(.*)")


@dataclass
class DwarfEntry:
    """Tags and attributes have DWARF's names, without `DW_TAG_` and `DW_AT_`."""

    tag: str
    everything: dict[int, "DwarfEntry"] = field(repr=False)
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["DwarfEntry"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.attributes.get("name", "").strip()

    def number(self, attribute: str, default: int = 0) -> int:
        match = re.match(r"<?(0x[0-9a-f]+|-?\d+)", self.attributes.get(attribute, ""))
        return (int(match[1], 0) + 2**63) % 2**64 - 2**63 if match else default

    @property
    def type(self) -> "DwarfEntry":
        """Behind any typedefs and qualifiers."""
        found = self.everything[self.number("type")]
        return found.type if found.tag in ("typedef", "const_type", "volatile_type", "atomic_type") else found

    @property
    def declared_name(self) -> str:
        """A method that is defined outside its class has its name on its declaration."""
        if not self.name and (declaration := self.everything.get(self.number("specification", -1))):
            return declaration.name
        return self.name

    @property
    def type_chain(self) -> list["DwarfEntry"]:
        """Its type, then the type which that one names, qualifies or points to, and so on."""
        found = self.everything.get(self.number("type", -1))
        return [found, *found.type_chain] if found else []

    @property
    def is_restrict(self) -> bool:
        tags = (each.tag for each in self.type_chain if each.tag not in ("typedef", "const_type", "volatile_type"))
        return next(tags, "") == "restrict_type"


def entries_of(program: str) -> list[DwarfEntry]:
    try:
        command = ["readelf", "--debug-dump=info", program]
        done = subprocess.run(command, capture_output=True, env=os.environ | {"LC_ALL": "C"}, check=False)
    except OSError:
        raise UsageError("a C type's fields are read with readelf, which was not found; install binutils") from None
    entries: dict[int, DwarfEntry] = {}
    open_entries: list[DwarfEntry] = []
    for line in done.stdout.decode(errors="replace").splitlines():
        if match := _ATTRIBUTE.match(line):
            open_entries[-1].attributes[match[1]] = match[2]
        elif match := _ENTRY.match(line):
            entry = entries[int(match[2], 16)] = DwarfEntry(match[3], entries)
            open_entries[int(match[1]) :] = [entry]
            if len(open_entries) > 1:
                open_entries[-2].children.append(entry)
    return list(entries.values())
