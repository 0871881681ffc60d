"""Links a kernel's program, so that it loads the very libraries that the user named."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from codelet_test.devices.native.compiler import Language, Tools, call_compiler
from codelet_test.devices.native.recipe import Recipe

_WRAPPED = (
    *(f"__asan_report_{access}{size}_noabort" for access in ("load", "store") for size in (1, 2, 4, 8, 16, "_n")),
    *(f"{prefix}{name}" for prefix in ("", "__asan_") for name in ("memcpy", "memmove", "memset")),
    "__ubsan_handle_type_mismatch_v1",
)
_SYSTEM = r"(m|mvec|c|dl|rt|pthread|stdc\+\+)"
_SHARED = r"\.so(\.[0-9]+)*$"


class Linked(NamedTuple):
    # The objects and libraries of the user's that went in.
    files: list[str]
    notes: list[str]


def link(recipe: Recipe, language: Language, objects: list[str], flags: list[str], target: Path) -> Linked:
    libraries = [word if word.startswith("-") else os.path.abspath(word) for word in recipe.libraries]
    files = [path for path in libraries if not path.startswith("-")]
    shared = [path for path in files if re.search(_SHARED, path)]
    loaders = [
        _loader(recipe.tools, language, path, target.with_name(f"loader{index}.so"))
        for index, path in enumerate(shared)
    ]
    words = [*libraries, *flags]
    folders = [*map(os.path.dirname, shared), *map(os.path.abspath, _values_of("-L", words))]
    arguments = [
        *objects,
        *("-Wl,--push-state,--no-as-needed", *loaders, "-Wl,--pop-state"),
        *words,
        *(word for folder in folders for word in ("-Xlinker", "-rpath", "-Xlinker", folder)),
        # The older kind of search path holds for a library's own libraries too.
        "-Wl,--disable-new-dtags",
        # At a fixed address, so that a program counter leads straight to its source line.
        *("-no-pie", "-Wl,--gc-sections", *(f"-Wl,--wrap={name}" for name in _WRAPPED)),
        *("-Wl,--trace", *(f"-Wl,--trace-symbol={name}" for name in recipe.functions)),
    ]
    trace = call_compiler(recipe.tools, language, [*arguments, "-w", "-lm", "-o", str(target)])
    for name in _values_of("-l", words):
        file = re.escape(name[1:]) if name.startswith(":") else rf"lib{re.escape(name)}\.(?:a|so)"
        files += map(os.path.abspath, filter(os.path.isfile, re.findall(rf"(?m)^(?:.*/)?{file}", trace)))
    return Linked(files, _taken_from_the_system(recipe, trace))


def prebuilt_names(recipe: Recipe) -> list[str]:
    names = [f"-l{name}" for name in _values_of("-l", recipe.libraries) if not re.fullmatch(_SYSTEM, name)]
    return [*(os.path.basename(path) for path in recipe.libraries if not path.startswith("-")), *names]


def _values_of(flag: str, words: list[str]) -> list[str]:
    """A value is joined to its flag, or is the next word."""
    pairs = zip(words, [*words[1:], ""], strict=False)
    return [word.removeprefix(flag) or following for word, following in pairs if word.startswith(flag)]


def _loader(tools: Tools, language: Language, library: str, target: Path) -> str:
    """An empty library that makes a program load this one by its path. Its soname may name no file, or another."""
    # Spelt differently, or the linker would take the two for one.
    soname = ("-Xlinker", "-soname", "-Xlinker", f"/.{library}")
    call_compiler(tools, language, ["-shared", "-nostdlib", *soname, "-x", "assembler", os.devnull, "-o", str(target)])
    return str(target)


def _taken_from_the_system(recipe: Recipe, trace: str) -> list[str]:
    """A note if the user's files define none of the call's functions, which would otherwise pass unnoticed."""
    own = [os.path.basename(path) for path in (recipe.source, *recipe.links) if path and not path.startswith("-")]
    homes = set()
    for name in recipe.functions:
        definitions = re.findall(rf"(?m)([^/\s]+): (?:shared )?definition of {name}$", trace)
        if not re.search(rf"(?m)reference to {name}$", trace) or not definitions:
            return []
        homes.add(definitions[0])
    if own and homes and all(re.match(rf"lib{_SYSTEM}\.so", home) and home not in own for home in homes):
        return [f"{', '.join(recipe.functions)} is that of the system's {min(homes)}; {own[0]} does not define it"]
    return []
