"""Links a kernel's program, so that it loads the very libraries that the user named."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from codelet_test.backends.common import build_inputs
from codelet_test.backends.common.build_inputs import BuildInputs, values_of
from codelet_test.backends.common.compiler import Language, Tools, call_compiler, find_compiler
from codelet_test.backends.native import cache
from codelet_test.backends.native.build_spec import BuildSpec

_WRAPPED = (
    *(f"__asan_report_{access}{size}_noabort" for access in ("load", "store") for size in (1, 2, 4, 8, 16, "_n")),
    *(f"{prefix}{name}" for prefix in ("", "__asan_") for name in ("memcpy", "memmove", "memset")),
    "__ubsan_handle_type_mismatch_v1",
)
# Those of runtime/undefined.h.
_UNDEFINED_HANDLERS = (
    *(f"{name}_overflow" for name in ("add", "sub", "mul", "negate", "divrem", "float_cast")),
    *("shift_out_of_bounds", "out_of_bounds", "vla_bound_not_positive", "load_invalid_value", "invalid_builtin"),
    *("builtin_unreachable", "missing_return"),
)
_SYSTEM = r"(m|mvec|c|dl|rt|pthread|stdc\+\+)"
_SHARED = r"\.so(\.[0-9]+)*$"


class Linked(NamedTuple):
    # The objects and libraries of the user's that went in.
    inputs: BuildInputs
    notes: list[str]


def link(build_spec: BuildSpec, language: Language, objects: list[str], flags: list[str], target: Path) -> Linked:
    libraries = [word if word.startswith("-") else os.path.abspath(word) for word in build_spec.libraries]
    files = [path for path in libraries if not path.startswith("-")]
    shared = [path for path in files if re.search(_SHARED, path)]
    loaders = [
        _loader(build_spec.tools, language, path, target.with_name(f"loader{index}.so"))
        for index, path in enumerate(shared)
    ]
    words = [*libraries, *flags]
    folders = [*map(os.path.dirname, shared), *map(os.path.abspath, values_of("-L", words))]
    arguments = [
        *objects,
        *("-Wl,--push-state,--no-as-needed", *loaders, "-Wl,--pop-state"),
        *words,
        *(word for folder in folders for word in ("-Xlinker", "-rpath", "-Xlinker", folder)),
        # The older kind of search path holds for a library's own libraries too.
        "-Wl,--disable-new-dtags",
        # At a fixed address, so that a program counter leads straight to its source line.
        *("-no-pie", "-Wl,--gc-sections", *(f"-Wl,--wrap={name}" for name in _WRAPPED)),
        *("-Wl,--trace", *(f"-Wl,--trace-symbol={name}" for name in build_spec.functions)),
    ]
    if build_spec.checks_undefined:
        arguments += [f"-Wl,--wrap=__ubsan_handle_{name}" for name in _UNDEFINED_HANDLERS]
    trace = call_compiler(build_spec.tools, language, [*arguments, "-w", "-lm", "-o", str(target)])
    found = _inputs(build_spec.tools, language, words, trace).outside(str(cache.folder()))
    return Linked(found, _taken_from_the_system(build_spec, trace))


def _inputs(tools: Tools, language: Language, arguments: list[str], trace: str) -> BuildInputs:
    # The user's files are known by their contents. The system's are large, and are only watched.
    words = build_inputs.expanded([*find_compiler(tools, language)[1:], *arguments])
    folders = [*values_of("-L", words), *values_of("--library-path=", words), *values_of("-B", words)]
    if "LIBRARY_PATH" in os.environ:
        folders += os.environ["LIBRARY_PATH"].split(":")
    # A line is a file, with or without a member of it in brackets.
    traced = build_inputs.existing(re.sub(r"\([^()]*\)$", "", line) for line in trace.splitlines()).files
    libraries = {match[1] for path in traced if (match := re.search(r"/lib([^/]+)\.(a|so)$", path))}
    asked = {name for library in values_of("-l", words) for name in _file_names(library)}
    own = [
        *build_inputs.named_in(words).files,
        *(path for path in traced if path.endswith(tuple(f"/{n}" for n in asked))),
    ]
    own += [path for name in values_of("-T", words) for path in build_inputs.looked_up([name], folders).watched]
    names = asked.union(*map(_file_names, libraries))
    defaults = re.findall(r"(?m)^libraries: =(.*)", call_compiler(tools, language, ["-print-search-dirs"]))
    places = build_inputs.looked_up(names, [*folders, *":".join(defaults).split(":"), "/usr/local/lib"])
    return build_inputs.behind_link_inputs(own, folders) | places | BuildInputs(watched=traced)


def _file_names(library: str) -> list[str]:
    """Returns what the linker looks for, given the value of -l."""
    return [library[1:]] if library.startswith(":") else [f"lib{library}.so", f"lib{library}.a"]


def prebuilt_names(build_spec: BuildSpec) -> list[str]:
    names = [f"-l{name}" for name in values_of("-l", build_spec.libraries) if not re.fullmatch(_SYSTEM, name)]
    return [*(os.path.basename(path) for path in build_spec.libraries if not path.startswith("-")), *names]


def _loader(tools: Tools, language: Language, library: str, target: Path) -> str:
    """Returns an empty library that makes a program load this one by its path.

    Its soname may name no file, or another.
    """
    # Spelt differently, or the linker would take the two for one.
    soname = ("-Xlinker", "-soname", "-Xlinker", f"/.{library}")
    call_compiler(tools, language, ["-shared", "-nostdlib", *soname, "-x", "assembler", os.devnull, "-o", str(target)])
    return str(target)


def _taken_from_the_system(build_spec: BuildSpec, trace: str) -> list[str]:
    """Returns a note if the user's files define none of the call's functions, which would otherwise pass unnoticed."""
    own = [
        os.path.basename(path) for path in (build_spec.source, *build_spec.links) if path and not path.startswith("-")
    ]
    homes = set()
    for name in build_spec.functions:
        definitions = re.findall(rf"(?m)([^/\s]+): (?:shared )?definition of {name}$", trace)
        if not re.search(rf"(?m)reference to {name}$", trace) or not definitions:
            return []
        homes.add(definitions[0])
    if own and homes and all(re.match(rf"lib{_SYSTEM}\.so", home) and home not in own for home in homes):
        return [f"{', '.join(build_spec.functions)} is that of the system's {min(homes)}; {own[0]} does not define it"]
    return []
