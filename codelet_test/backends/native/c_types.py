"""Asks the compiler for the size, alignment and fields of C types.

They are read from a program's debugging information, with readelf. Nothing is run, so it may be a cross compiler.
"""

import math
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from codelet_test.backends.native.build import build
from codelet_test.backends.native.build_spec import BuildRetry, BuildSpec
from codelet_test.backends.native.shim import STANDARD_HEADERS, include_lines, standard_include_lines
from codelet_test.errors import UsageError
from codelet_test.frozen import frozen
from codelet_test.numerics.formats import COMPLEX_FORMATS, FORMATS, Format
from codelet_test.numerics.structs import Field, Struct

_ENTRY = re.compile(r" *<(\d+)><([0-9a-f]+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)")
_ATTRIBUTE = re.compile(r" +<[0-9a-f]+> +DW_AT_(\w+) *: (?:\(.*?\): )?(.*)")
_FLAGS = ("-g2", "-gdwarf-4", "-gno-split-dwarf", "-fno-lto", "-Wl,--unresolved-symbols=ignore-all")
# Without this, clang describes a class only where its constructor is compiled.
_ALL_TYPES = "-fno-eliminate-unused-debug-types"
_LARGEST = 2**16
_RECORDS = ("structure_type", "class_type", "union_type")
# By DWARF's number for the encoding. The rest are unsigned.
_KINDS = {2: "bool", 3: "complex", 4: "float", 5: "signed", 6: "signed"}
# Of two that are stored alike, the first is taken.
_NUMBERS = (FORMATS["schar"], *(fmt for fmt in FORMATS.values() if fmt.name != "quarter"), *COMPLEX_FORMATS)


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
        """Returns its type, behind any typedefs and qualifiers."""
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
        """Returns its type, then the type which that one names, qualifies or points to, and so on."""
        found = self.everything.get(self.number("type", -1))
        return [found, *found.type_chain] if found else []

    @property
    def is_restrict(self) -> bool:
        tags = (each.tag for each in self.type_chain if each.tag not in ("typedef", "const_type", "volatile_type"))
        return next(tags, "") == "restrict_type"


def readelf(*arguments: str) -> str:
    try:
        done = subprocess.run(
            ["readelf", *arguments], capture_output=True, env=os.environ | {"LC_ALL": "C"}, check=False
        )
    except OSError:
        raise UsageError("C's types are read with readelf, which was not found; install binutils") from None
    return os.fsdecode(done.stdout)


def entries_of(program: str) -> list[DwarfEntry]:
    entries: dict[int, DwarfEntry] = {}
    open_entries: list[DwarfEntry] = []
    for line in readelf("--debug-dump=info", program).splitlines():
        if match := _ATTRIBUTE.match(line):
            open_entries[-1].attributes[match[1]] = match[2]
        elif match := _ENTRY.match(line):
            entry = entries[int(match[2], 16)] = DwarfEntry(match[3], entries)
            open_entries[int(match[1]) :] = [entry]
            if len(open_entries) > 1:
                open_entries[-2].children.append(entry)
    return list(entries.values())


class _UndescribedError(Exception):
    """A class is declared, but its members are not given."""


@frozen
class _TypesShim:
    types: tuple[str, ...]
    source: str | None
    includes: tuple[str, ...]

    @property
    def retries(self) -> list[BuildRetry]:
        return [STANDARD_HEADERS]

    def text(self, applied: frozenset[str]) -> str:
        lines = [*standard_include_lines(applied), *include_lines(self.includes, self.source), '#include "call.h"']
        lines.append("void ct_invoke(const struct ct_call *ct) { (void)ct; }")
        return "\n".join([*lines, *holder_lines(self.types), ""])


def holder_lines(types: Sequence[str]) -> Iterator[str]:
    """Each type follows one byte in a struct, so its offset there is its alignment."""
    for index, name in enumerate(types):
        yield from ('#line 1 "--call"', f"struct ct_holder_{index} {{ char ct_byte; {name} ct_item; }};")
        yield f"__attribute__((used)) struct ct_holder_{index} ct_held_{index}(struct ct_holder_{index} *p)"
        yield "{ (void)p; __builtin_trap(); }"


def describing_flags(build_spec: BuildSpec) -> tuple[str, ...]:
    """Returns the user's flags, changed so that the program's debugging information has its types."""
    return (*(flag for flag in build_spec.flags if flag not in ("-s", "-fdebug-types-section")), *_FLAGS)


def formats_of_c_types(types: Sequence[str], build_spec: BuildSpec) -> list[Format]:
    """Returns the format of each type that the build's files declare. One number gives that number's format."""
    shim = _TypesShim(tuple(types), build_spec.source, build_spec.includes)
    flags = describing_flags(build_spec)
    for further in ((), (_ALL_TYPES,)):
        program = build(replace(build_spec, shim=shim, links=(), flags=(*flags, *further), sanitize=False))
        if formats := held_formats(types, program.path):
            return formats
    raise undescribed(types)


def held_formats(types: Sequence[str], compiled: str) -> list[Format]:
    """Reads a file that was made with `holder_lines`. Returns none if it does not describe them all."""
    holders = {entry.name: entry for entry in entries_of(compiled) if entry.children}
    try:
        return [_format_of(name, holders[f"ct_holder_{index}"]) for index, name in enumerate(types)]
    except (KeyError, _UndescribedError):
        return []


def undescribed(types: Sequence[str]) -> UsageError:
    return UsageError(f"the compiler's debugging information does not describe {' and '.join(types)}", "--operand")


def _format_of(name: str, holder: DwarfEntry) -> Format:
    item = next(member for member in holder.children if member.name == "ct_item")
    return stored_format(name, item.type, item.number("data_member_location"))


def stored_format(name: str, entry: DwarfEntry, alignment: int = 0) -> Format:
    """Returns the format of a type. Without an `alignment`, it is taken to be that of its widest field."""
    size = _size(entry)
    fields = tuple(_fields(entry, "", 0)) if size <= _LARGEST else ()
    alignment = alignment or max((each.format.size for each in fields), default=1)
    if not fields:
        cause = "holds no number" if size <= _LARGEST else f"has {size:,} bytes; the limit is {_LARGEST:,}"
        raise UsageError(f"the --operand type {name} {cause}", "--operand")
    if fields == (Field("", fields[0].format),):
        return fields[0].format
    return Struct(name, "struct", f"V{size}", name, fields=fields, needed_alignment=alignment)


def _size(entry: DwarfEntry) -> int:
    if entry.tag == "array_type":
        return math.prod(_shape(entry)) * _size(entry.type)
    if "declaration" in entry.attributes:
        raise _UndescribedError
    return entry.number("byte_size", 8)  # clang gives none for a pointer.


def _shape(array: DwarfEntry) -> tuple[int, ...]:
    return tuple(each.number("count", each.number("upper_bound", -1) + 1) for each in array.children)


def _fields(entry: DwarfEntry, path: str, offset: int) -> Iterator[Field]:
    if entry.tag in _RECORDS:
        yield from _members(entry, path, offset)
    elif entry.tag != "array_type":
        yield _number(entry, path, offset)
    elif entry.type.tag == "base_type" and not _number(entry.type, path, offset).shape:
        if _size(entry):
            yield _number(entry.type, path, offset)._replace(shape=_shape(entry))
    else:
        for place, indices in enumerate(product(*map(range, _shape(entry)))):
            label = "".join(f"[{index}]" for index in indices)
            yield from _fields(entry.type, path + label, offset + place * _size(entry.type))


def _members(record: DwarfEntry, path: str, offset: int) -> Iterator[Field]:
    members = [
        each
        for each in record.children
        if each.tag in ("member", "inheritance") and not {"declaration", "artificial"} & each.attributes.keys()
    ]
    if record.tag == "union_type":
        # Whichever member a kernel writes, it writes these bytes.
        members = sorted(members, key=lambda member: _size(member.type))[:1]
    for member in members:
        name = f"{path}.{member.name}" if member.name else path
        start = offset + member.number("data_member_location")
        if width := member.number("bit_size"):
            # The older attribute counts from the top of the unit that holds the field.
            from_top = 8 * member.number("byte_size", _size(member.type)) - member.number("bit_offset") - width
            byte, bit = divmod(8 * start + member.number("data_bit_offset", from_top), 8)
            yield _number(member.type, name, byte)._replace(bits=(bit, width))
        elif _size(member.type):
            yield from _fields(member.type, name, start)


def _number(entry: DwarfEntry, path: str, offset: int) -> Field:
    # What no format holds is an array of bytes.
    size, kind = _size(entry), _KINDS.get(entry.number("encoding"), "unsigned")
    if "bf16" in entry.name:
        return Field(path, FORMATS["bfloat16"], offset)
    if fmt := next((each for each in _NUMBERS if (each.kind, each.size) == (kind, size)), None):
        return Field(path, fmt, offset)
    # On x86 the last six bytes of a long double are padding.
    return Field(path, FORMATS["uchar"], offset, (10 if entry.name == "long double" else size,))
