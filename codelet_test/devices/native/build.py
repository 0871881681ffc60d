"""Builds a program from a user's files, a generated shim and the runtime."""

import os
import re
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from codelet_test.devices.native import cache
from codelet_test.devices.native.compiler import CompileError, Language, call_compiler, compile_object, identity
from codelet_test.errors import UsageError

_RUNTIME = Path(__file__).with_name("runtime")
_CXX_SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", ".hpp", ".hh", ".hxx")
_SOURCE_SUFFIXES = (".c", ".h", ".inc", *_CXX_SUFFIXES)

# With DWARF 5, addr2line gives some lines of an included file to the shim.
_FLAGS = ("-O2", "-gdwarf-4", "-g1", "-ffp-contract=off", "-ffunction-sections", "-fdata-sections", "-U_FORTIFY_SOURCE")
_SANITIZING = ("-fsanitize=address,alignment", "-fsanitize-recover=address,alignment")
_WRAPPED = (
    *(f"__asan_report_{access}{size}_noabort" for access in ("load", "store") for size in (1, 2, 4, 8, 16, "_n")),
    *(f"{prefix}{name}" for prefix in ("", "__asan_") for name in ("memcpy", "memmove", "memset")),
    "__ubsan_handle_type_mismatch_v1",
)
_MOST_LINES = 25


class Remedy(NamedTuple):
    """A change that is made only if the compiler's complaint shows the need."""

    name: str
    complaint: str
    note: str = ""


class Shim(Protocol):
    """The generated source that defines `ct_invoke`. It must be hashable, with a `repr` that holds all of it."""

    @property
    def remedies(self) -> Sequence[Remedy]: ...

    def text(self, applied: frozenset[str]) -> str: ...


@dataclass(frozen=True, kw_only=True)
class Recipe:
    shim: Shim
    language: Language
    # The user's source file and headers, which the shim includes; sources, objects and libraries to link.
    source: str | None = None
    includes: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    sanitize: bool = True


@dataclass(frozen=True)
class Program:
    path: str
    notes: tuple[str, ...]


_REMEDIES = (
    Remedy(
        "native",
        "target specific option mismatch|(needs|requires) target feature|needs isa option",
        "compiled with -march=native, since it needs more than the default instructions; --cflags can choose",
    ),
    Remedy("no sanitizer", "(cannot find|cannot open|no such file|unrecognized|unsupported).*(asan|sanitiz)"),
)
_AS_CXX = Remedy(
    "c++", r"'(namespace|template|class|using|constexpr)'|fatal error: '?\w+'?:? (No such|file not)|before '<'"
)


def language_of(path: str) -> Language:
    return "c++" if path.lower().endswith(_CXX_SUFFIXES) or path.endswith(".C") else "c"


def is_source(path: str) -> bool:
    return path.lower().endswith(_SOURCE_SUFFIXES)


def build(recipe: Recipe) -> Program:
    if sys.platform != "linux":
        raise UsageError("C and C++ kernels are run on Linux only; use a container or a virtual machine")
    own_files = [os.stat(path).st_mtime_ns for path in sorted(Path(__file__).parent.rglob("*.[ch]"))]
    texts = [recipe.shim.text(frozenset()), Path(__file__).read_bytes()]
    key = cache.key_of(recipe, os.getcwd(), identity("c"), identity("c++"), own_files, texts)
    if not (found := cache.find(key)):
        with tempfile.TemporaryDirectory(dir=cache.folder()) as scratch:
            found = _build_with_remedies(recipe, key, Path(scratch))
    return Program(found[0], (*recipe.notes, *found[1]))


def _build_with_remedies(recipe: Recipe, key: str, scratch: Path) -> tuple[str, list[str]]:
    is_header = (recipe.source or "").lower().endswith(".h") or (not recipe.source and recipe.includes)
    untried = [*_REMEDIES, *[_AS_CXX] * bool(is_header and recipe.language == "c"), *recipe.shim.remedies]
    applied: list[Remedy] = []
    complaints = []
    with ThreadPoolExecutor() as threads:
        runtime = threads.submit(_runtime_object, recipe.language, scratch)
        while True:
            names = frozenset(remedy.name for remedy in applied)
            try:
                objects, inputs = _compile(recipe, names, scratch)
                inputs += _link(recipe, names, [*objects, runtime.result()], scratch / "program")
                break
            except CompileError as error:
                complaints.append(str(error))
                remedy = next((each for each in untried if re.search(each.complaint, str(error), re.IGNORECASE)), None)
                if not remedy:
                    raise UsageError(_explained(recipe, complaints, scratch)) from None
                untried.remove(remedy)
                applied.append(remedy)
    notes = [remedy.note for remedy in applied if remedy.note] + _unchecked(recipe, names)
    return cache.keep(key, scratch / "program", inputs, notes), notes


def _is_sanitized(recipe: Recipe, applied: frozenset[str]) -> bool:
    has_source = recipe.source or recipe.includes or any(map(is_source, recipe.links))
    return bool(recipe.sanitize and has_source and "no sanitizer" not in applied)


def _compile(recipe: Recipe, applied: frozenset[str], scratch: Path) -> tuple[list[str], list[str]]:
    """The shim's object and those of the linked sources, and the files that went into them."""
    flags = [*_FLAGS, *_SANITIZING * _is_sanitized(recipe, applied), *["-march=native"] * ("native" in applied)]
    flags += recipe.flags
    shim = scratch / "shim"
    shim.write_text(recipe.shim.text(applied), encoding="utf-8", errors="surrogateescape")
    # Functions that the call does not reach are not compiled, which makes a large library file several times faster.
    shim_flags = [
        "-iquote",
        str(_RUNTIME),
        "-Wno-ignored-optimization-argument",
        *["-fwhole-program"] * (not recipe.links),
    ]
    objects = [scratch / "shim.o"]
    inputs = compile_object("c++" if "c++" in applied else recipe.language, str(shim), objects[0], shim_flags + flags)
    for path in recipe.links:
        if is_source(path) or path.lower().endswith(".s"):
            objects.append(scratch / f"link{len(objects)}.o")
            inputs += compile_object(language_of(path), path, objects[-1], flags)
    return list(map(str, objects)), inputs


def _link(recipe: Recipe, applied: frozenset[str], objects: list[str], target: Path) -> list[str]:
    """Returns the objects and libraries that were named as files."""
    libraries = [path for path in recipe.links if not is_source(path) and not path.lower().endswith(".s")]
    files = [os.path.abspath(path) for path in libraries if not path.startswith("-")]
    arguments = [path if path.startswith("-") else os.path.abspath(path) for path in libraries]
    arguments += [word for path in files for word in ("-Xlinker", "-rpath", "-Xlinker", os.path.dirname(path))]
    # At a fixed address, so that a program counter leads straight to its source line.
    arguments += ["-no-pie", "-Wl,--gc-sections", *(f"-Wl,--wrap={name}" for name in _WRAPPED)]
    arguments += ["-fsanitize=address"] * _is_sanitized(recipe, applied)
    is_cxx = "c++" in (*applied, recipe.language, *map(language_of, recipe.links))
    call_compiler("c++" if is_cxx else "c", [*objects, *arguments, *recipe.flags, "-lm", "-o", str(target)])
    return files


def _runtime_object(language: Language, scratch: Path) -> str:
    key = cache.key_of("runtime", str(_RUNTIME), identity(language))
    if found := cache.find(key):
        return found[0]
    target = scratch / "runtime.o"
    call_compiler(language, ["-O1", "-w", "-c", "-x", "c", str(_RUNTIME / "runtime.c"), "-o", str(target)])
    return cache.keep(key, target, map(str, _RUNTIME.iterdir()))


def _unchecked(recipe: Recipe, applied: frozenset[str]) -> list[str]:
    """The checks that can't run, and why."""
    prebuilt = [os.path.basename(path) for path in recipe.links if not is_source(path)]
    if prebuilt:
        reason = f"{', '.join(prebuilt)} {'is' if len(prebuilt) == 1 else 'are'} prebuilt, without AddressSanitizer"
    elif _is_sanitized(recipe, applied) or not (recipe.source or recipe.includes or recipe.links):
        return []
    else:
        reason = "the AddressSanitizer runtime is missing or does not start (Debian: libasan8, libclang-rt-dev)"
    return [
        f"{reason}, so these checks did not run there: over-reads that stay inside a page, overruns of the kernel's "
        "own buffers, and misaligned accesses that don't trap. Guard bytes and guard pages did"
    ]


def _explained(recipe: Recipe, complaints: list[str], scratch: Path) -> str:
    """The compiler's own words, from the attempt that got furthest, without those about the shim."""
    text = min(reversed(complaints), key=lambda text: text.count("error"))
    lines = [
        line.replace(f"{os.getcwd()}/", "")
        for line in text.splitlines()
        if not re.search(
            rf"(from |^){re.escape(str(scratch))}/shim[:.].*[:,]$|ct_invoke|^collect2|treated as errors", line
        )
    ]
    first_error = next((index for index, line in enumerate(lines) if "error" in line), 0)
    shown = lines[max(first_error - 3, 0) :][:_MOST_LINES]
    if "undefined reference" in text or "undefined symbol" in text:
        shown.append("add the source, object or library that defines it with --link")
    name = recipe.source or (recipe.links or ("the call",))[0]
    return "\n".join([f"{name} does not compile:", *shown])
