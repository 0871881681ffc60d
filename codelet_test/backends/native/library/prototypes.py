"""Reads an object file: its functions' prototypes from the debugging information, and which symbols each one needs."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from codelet_test.backends.native.c_types import DwarfEntry, entries_of, readelf, stored_format
from codelet_test.errors import UsageError
from codelet_test.model.scanned import Function, Parameter
from codelet_test.numerics.formats import COMPLEX_FORMATS, FORMATS, HALF, Format
from codelet_test.numerics.structs import Struct

_QUALIFIERS = ("typedef", "const_type", "volatile_type", "atomic_type", "restrict_type")
_RECORDS = {"structure_type": "struct", "class_type": "class", "union_type": "union"}
_OTHER_KINDS = {
    "array_type": "a vector in a register; test it with --lanes",
    "enumeration_type": "an enumeration",
    "reference_type": "a reference",
    "subroutine_type": "a function",
}
_CHARACTERS = ("char", "wchar_t", "char8_t", "char16_t", "char32_t")
# DWARF's encodings of numbers. The last is gcc's own.
_FLOAT, _SIGNED, _COMPLEX_INTEGER = 4, 5, 0x80
# What a library calls 16 bits that hold a float.
_NARROW_NAMES = ((r"bf(loat)?_?16|bfloat", FORMATS["bfloat16"]), (r"(fp?|float)_?16|half(?!word)", HALF))
_CUDA_FP8 = {"__nv_fp8_e4m3": "float8_e4m3fn", "__nv_fp8_e5m2": "float8_e5m2"}
_NONE: Mapping[str, str] = {}


class Symbols(NamedTuple):
    defined: frozenset[str]
    # By a function's name: what it refers to, directly or through the file's other functions, and the file lacks.
    needed: dict[str, frozenset[str]]


class _NotNumbersError(Exception):
    """Its argument says what a type is instead."""


def functions_in(object_file: str, unit: str, settled: Mapping[str, str] = _NONE) -> Iterator[Function]:
    """Yields every function that has code there, but for methods and operators.

    `settled` has, by a pattern for a parameter's type and name, what is always passed for it.
    """
    entries, paths = entries_of(object_file), _file_names(object_file)
    scopes = dict(_scoped_functions(entries[0], "")) if entries else {}
    seen = set()
    for entry in entries:
        if entry.tag != "subprogram" or "declaration" in entry.attributes or "artificial" in entry.attributes:
            continue
        declaration = entry.everything.get(entry.number("specification", -1), entry)
        scope, name = scopes.get(id(declaration)), declaration.name
        if scope is None or not name or re.match(r"operator\b|main$|__", name):
            continue
        place = [entry.number(key, declaration.number(key)) for key in ("decl_file", "decl_line")]
        function = Function(scope + name, paths.get(place[0], ""), place[1], unit)
        function = described(function._replace(settled=tuple(_settled(entry, settled))), entry, declaration)
        if function not in seen:
            seen.add(function)
            yield function


def _formal_parameters(entry: DwarfEntry) -> Iterator[tuple[int, DwarfEntry]]:
    return enumerate(child for child in entry.children if child.tag == "formal_parameter")


def _settled(entry: DwarfEntry, texts: Mapping[str, str]) -> Iterator[tuple[int, str]]:
    for place, parameter in _formal_parameters(entry) if texts else ():
        declared = f"{next((each.name for each in parameter.type_chain if each.name), '')} {parameter.name}"
        yield from ((place, text) for pattern, text in texts.items() if re.fullmatch(pattern, declared, re.IGNORECASE))


def _scoped_functions(scope: DwarfEntry, prefix: str) -> Iterator[tuple[int, str]]:
    for child in scope.children:
        if child.tag == "subprogram":
            yield id(child), prefix
        elif child.tag == "namespace":
            yield from _scoped_functions(child, f"{prefix}{child.name}::" if child.name else prefix)


def described(function: Function, entry: DwarfEntry, declaration: DwarfEntry) -> Function:
    """Returns it with its parameters and its result, or with the reason why it is never called."""
    if any(child.tag == "unspecified_parameters" for child in entry.children):
        return function._replace(refusal="it takes any number of arguments")
    parameters, what = list[Parameter](), "its result"
    try:
        typed = entry if entry.type_chain else declaration
        result = _parameter(typed) if _behind_qualifiers(typed.type_chain) else None
        if result and result.is_pointer:
            result = None  # As memcpy's, it says nothing new.
        for place, child in _formal_parameters(entry):
            if place not in dict(function.settled):
                what = f"its parameter {child.name or place + 1}"
                parameters.append(_parameter(child))
    except (_NotNumbersError, UsageError) as error:
        return function._replace(refusal=f"{what} {error}")
    return function._replace(parameters=tuple(parameters), result=result.format if result else None)


def _behind_qualifiers(chain: list[DwarfEntry]) -> list[DwarfEntry]:
    return next((chain[at:] for at, each in enumerate(chain) if each.tag not in _QUALIFIERS), [])


def _parameter(entry: DwarfEntry) -> Parameter:
    chain = entry.type_chain
    inner = _behind_qualifiers(chain)
    if inner and inner[0].tag == "pointer_type":
        return _array(entry.name, inner[1:])
    fmt = _format(chain)
    if inner[0].tag in _RECORDS and not fmt.is_complex:
        raise _NotNumbersError("is a struct")
    if fmt.is_float and inner[0].number("encoding") != _FLOAT:  # A call would convert a float, and not pass its bits.
        return Parameter(entry.name, FORMATS["ushort"])
    if inner[0].number("encoding") == _COMPLEX_INTEGER:
        raise _NotNumbersError("is a complex integer")
    return Parameter(entry.name, fmt)


def _array(name: str, pointed: list[DwarfEntry]) -> Parameter:
    """A pointer to rows, such as `float (*)[4]`, is one to their items."""
    items = [each for each in pointed if each.tag != "array_type" or "GNU_vector" in each.attributes]
    fmt = _format(items)
    qualifiers = items[: len(items) - len(_behind_qualifiers(items))]
    if text := next((each.name for each in items if each.name in _CHARACTERS), None):
        raise _NotNumbersError(f"is a {text} *, which may be text")
    is_const = any(each.tag == "const_type" for each in qualifiers)
    return Parameter(name, fmt, True, is_const, fmt.name if isinstance(fmt, Struct) else "")


def _format(chain: list[DwarfEntry]) -> Format:
    if not (inner := _behind_qualifiers(chain)):
        raise _NotNumbersError("is a void *, which does not say what it points to")
    entry = inner[0]
    if entry.tag in _OTHER_KINDS:
        raise _NotNumbersError(f"is {_OTHER_KINDS[entry.tag]}")
    if entry.tag not in ("base_type", *_RECORDS) or _has_pointer(entry):
        raise _NotNumbersError("holds a pointer")
    # Those of its typedefs, the outermost first, and its own.
    names = [each.name for each in chain[: len(chain) - len(inner) + 1] if each.name]
    if fmt := _format_by_convention(entry, names):
        return fmt
    spelling = names[0] if names else ""
    if entry.tag in _RECORDS and names == [entry.name] and chain[0].tag != "typedef":
        spelling = f"{_RECORDS[entry.tag]} {spelling}"
    stored = stored_format(spelling, entry) if spelling and "declaration" not in entry.attributes else None
    if not stored or (entry.tag == "base_type" and isinstance(stored, Struct)):
        raise _NotNumbersError(f"has the type {spelling or 'of a struct with no name'}, whose numbers are not known")
    return stored


def _format_by_convention(entry: DwarfEntry, names: list[str]) -> Format | None:
    """A complex integer is taken for its parts, and 16 bits for a float if a name of their type says so."""
    size, encoding = entry.number("byte_size"), entry.number("encoding")
    if encoding == _COMPLEX_INTEGER:
        return FORMATS[{2: "schar", 4: "short", 8: "int"}.get(size, "longlong")]
    if complex_name := re.fullmatch(r"complex<(float|double)>", entry.name):
        return COMPLEX_FORMATS[complex_name[1] == "double"]
    if entry.name in _CUDA_FP8:
        return FORMATS[_CUDA_FP8[entry.name]]
    if size != 2 or encoding in (_FLOAT, _SIGNED):
        return None
    text = " ".join(names).lower()
    return next((fmt for pattern, fmt in _NARROW_NAMES if re.search(rf"(?<![a-z])({pattern})", text)), None)


def _has_pointer(entry: DwarfEntry) -> bool:
    for member in (each for each in entry.children if each.tag in ("member", "inheritance")):
        chain = member.type_chain
        if any(each.tag in ("pointer_type", "reference_type") for each in chain) or (chain and _has_pointer(chain[-1])):
            return True
    return False


def _file_names(object_file: str) -> dict[int, str]:
    """Returns the real path of each file that the debugging information has a number for."""
    tables = readelf("--debug-dump=rawline", object_file).partition("Line Number Statements")[0]
    folders_text, _, files_text = tables.partition("The Directory Table")[2].partition("The File Name Table")
    folders = {"0": "", **dict(re.findall(r"(?m)^ +(\d+)\t(.*)", folders_text))}
    files = re.findall(r"(?m)^ +(\d+)\t(\d+)\t\d+\t\d+\t(.*)", files_text)
    return {int(number): os.path.realpath(os.path.join(folders[folder], name)) for number, folder, name in files}


def symbols_of(object_file: str, demangles: bool = True) -> Symbols:
    """The object must have a section for each function."""
    text = readelf("--wide", *(["--demangle"] if demangles else []), "--symbols", "--relocs", object_file)
    table = re.findall(r"(?m)^ *\d+: \w+ +\w+ (\w+) +(\w+) +\w+ +(?:\[.*?\] +)?(\w+) (.+)", text)
    defined = frozenset(name for _, binding, section, name in table if binding != "LOCAL" and section != "UND")
    missing = {name for _, binding, section, name in table if binding == "GLOBAL" and section == "UND"}
    refers: dict[str, set[str]] = {}
    for section, lines in re.findall(
        r"Relocation section '\.rela?\.(?:text|data|rodata)[\w.]*?\.?(\w*)'.*\n((?:.+\n)*)", text
    ):
        targets = re.findall(r"(?m)^\w+ +\w+ \w+ +\w+ (.+) [-+] \w+$", lines)
        refers.setdefault(section, set()).update(
            name.rpartition(".")[2] if name[0] == "." else name for name in targets
        )

    def reached(name: str) -> frozenset[str]:
        seen, waiting = set[str](), {name}
        while waiting:
            seen |= waiting
            waiting = {each for one in waiting for each in refers.get(one, ())} - seen
        return frozenset(seen & missing)

    return Symbols(defined, {"": frozenset(missing), **{name: reached(name) for name in refers if name}})
