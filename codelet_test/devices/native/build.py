"""Builds a program from a user's files, a generated shim and the runtime."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from codelet_test.devices.native import cache
from codelet_test.devices.native.compiler import CompileError, Language, call_compiler, compile_object, identity
from codelet_test.devices.native.complaints import explained, is_progress
from codelet_test.devices.native.link import link, prebuilt_names
from codelet_test.devices.native.recipe import Recipe, Remedy, Shim, is_source, language_of
from codelet_test.errors import UsageError

__all__ = ["RUNTIME", "Program", "Recipe", "Remedy", "Shim", "build", "is_source", "language_of"]

RUNTIME = Path(__file__).with_name("runtime")

# With DWARF 5, addr2line gives some lines of an included file to the shim.
_FLAGS = ("-O2", "-gdwarf-4", "-g1", "-ffp-contract=off", "-ffunction-sections", "-fdata-sections", "-U_FORTIFY_SOURCE")
_SANITIZING = ("-fsanitize=address,alignment", "-fsanitize-recover=address,alignment")
# Flags of the user's own build that would make no program, or hide the complaints that choose the remedies.
_UNUSABLE = (
    r"-(c|S|E|shared|pie|M|MM|M?MD|MP|w|Wfatal-errors|f(max-errors|error-limit|message-length)=.*"
    r"|f(color-diagnostics|diagnostics-.*))"
)
_STRICT = r"-Werror(=.*)?|--?pedantic-errors"

_REMEDIES = (
    Remedy(
        "native",
        "target specific option mismatch|(needs|requires) target feature|needs isa option",
        "compiled with -march=native, since it needs more than the default instructions; --cflags can choose",
    ),
    Remedy("no sanitizer", "(cannot find|cannot open|no such file|unrecognized|unsupported).*(asan|sanitiz)"),
)
_AS_CXX = Remedy(
    "c++",
    r"'(namespace|template|class|using|constexpr)'|fatal error: '?\w+'?:? (No such|file not)|before '(<|:|::|&)'"
    r"|before string constant|conflicting types|undefined (reference|symbol)|(?m:^--call:.*error: expected)"
    r"|error: expected (identifier or )?'[()]'|'__attribute__' before|after top level declarator",
    is_guess=True,
)
# -Werror is for the user's own lines, not for warnings that only the shim brings about.
_LENIENT = Remedy(
    "lenient",
    r"(?m)^(shim|--call|--setup|.*/runtime/\w+\.h|<command.line>|cc1\w*|clang[\w+-]*):.*(error: .*\[-W|-Werror)"
    r"|ct_users_main.*-Werror|-Werror.*(unused-(function|const)|unneeded-internal)",
)
# C99's `inline` alone defines no symbol, which shows where the compiler chooses not to inline.
_OLD_INLINE = Remedy("old inline", "undefined (reference|symbol)", is_guess=True)


@dataclass(frozen=True)
class Program:
    path: str
    notes: tuple[str, ...]
    # Every file that went into it.
    inputs: tuple[str, ...]


def build(recipe: Recipe) -> Program:
    if sys.platform != "linux":
        raise UsageError("C and C++ kernels are run on Linux only; use a container or a virtual machine")
    own_files = sorted(path for path in RUNTIME.parent.rglob("*") if path.suffix in (".py", ".c", ".h", ".hpp"))
    versions = [path.stat().st_mtime_ns for path in own_files]
    key = cache.key_of(recipe, os.getcwd(), identity("c"), identity("c++"), versions, recipe.shim.text(frozenset()))
    if not (found := cache.find(key)):
        with tempfile.TemporaryDirectory(dir=cache.folder()) as scratch:
            found = _build_with_remedies(recipe, key, Path(scratch))
    return Program(found.path, (*recipe.notes, *found.notes), tuple(found.inputs))


def _build_with_remedies(recipe: Recipe, key: str, scratch: Path) -> cache.Entry:
    started = time.time_ns()
    untried, applied = _remedies(recipe), list[Remedy]()
    shown = ""
    with ThreadPoolExecutor() as threads:
        runtime = threads.submit(_runtime_object, recipe.language, scratch)
        while True:
            names = frozenset(remedy.name for remedy in applied)
            try:
                objects, inputs = _compile(recipe, names, scratch)
                language: Language = "c++" if "c++" in (*names, *map(language_of, recipe.links)) else recipe.language
                flags = [*["-fsanitize=address"] * _is_sanitized(recipe, names), *_users_flags(recipe, language, names)]
                linked = link(recipe, language, [*objects, runtime.result()], flags, scratch / "program")
                break
            except CompileError as error:
                complaint = str(error).replace(f"{scratch}/", "")
                if not (applied and applied[-1].is_guess) or is_progress(shown, complaint):
                    shown = complaint
                if not (chosen := list(_take_remedies(untried, complaint))):
                    raise UsageError(explained(recipe, shown)) from None
                applied += chosen
    notes = [remedy.note for remedy in applied if remedy.note] + linked.notes + _unchecked(recipe, names)
    inputs += linked.files + _files_named_in(recipe.flags)
    return cache.keep(key, scratch / "program", inputs, notes, started)


def _remedies(recipe: Recipe) -> list[Remedy]:
    is_c = recipe.language == "c" and bool(recipe.source or recipe.includes)
    may_be_cxx = is_c and not (recipe.source or "").lower().endswith(".c")
    is_strict = any(re.fullmatch(_STRICT, flag) for flag in recipe.flags)
    return [*_REMEDIES, *[_OLD_INLINE] * is_c, *[_AS_CXX] * may_be_cxx, *recipe.shim.remedies, *[_LENIENT] * is_strict]


def _take_remedies(untried: list[Remedy], complaint: str) -> Iterator[Remedy]:
    """Those to make next, which leave the list."""
    matches = [(each, match) for each in untried if (match := re.search(each.complaint, complaint, re.IGNORECASE))]
    for remedy, match in [pair for pair in matches if pair[0].is_certain] or matches[:1]:
        untried.remove(remedy)
        yield remedy._replace(name=match.expand(remedy.name))


def _is_sanitized(recipe: Recipe, applied: frozenset[str]) -> bool:
    return recipe.sanitize and recipe.has_source and "no sanitizer" not in applied


def _users_flags(recipe: Recipe, language: Language, applied: frozenset[str]) -> list[str]:
    """One set of flags serves C and C++ files alike, so each gets only its own -std."""
    other_standard = r"--?std=(?!.*\+\+).*" if language == "c++" else r"--?std=.*\+\+.*"
    dropped = "|".join([_UNUSABLE, other_standard, *[_STRICT] * ("lenient" in applied)])
    return [flag for flag in recipe.flags if not re.fullmatch(dropped, flag)]


def _compile(recipe: Recipe, applied: frozenset[str], scratch: Path) -> tuple[list[str], list[str]]:
    """The shim's object and those of the linked sources, and the files that went into them."""
    flags = [*_FLAGS, *_SANITIZING * _is_sanitized(recipe, applied), *["-march=native"] * ("native" in applied)]
    flags += ["-Wno-ignored-optimization-argument", "-Wno-unused-command-line-argument", "-Wno-psabi"]
    shim = scratch / "shim"
    shim.write_text(recipe.shim.text(applied), encoding="utf-8", errors="surrogateescape")
    language: Language = "c++" if "c++" in applied else recipe.language
    shim_flags = [
        # Searched last, so that it hides no header of the user's.
        *("-idirafter", str(RUNTIME)),
        # Functions that the call does not reach are not compiled, which makes a large file several times faster.
        *["-fwhole-program"] * (not recipe.links),
        *["-fgnu89-inline"] * ("old inline" in applied and language == "c"),
        *(f"-fno-builtin-{name}" for name in recipe.functions),
        *flags,
        *_users_flags(recipe, language, applied),
    ]
    objects = [scratch / "shim.o"]
    inputs = compile_object(language, str(shim), objects[0], shim_flags)
    for path in recipe.linked_sources:
        objects.append(scratch / f"link{len(objects)}.o")
        own_flags = ["-Dmain=ct_users_main" + str(len(objects)), *_users_flags(recipe, language_of(path), applied)]
        inputs += compile_object(language_of(path), os.path.abspath(path), objects[-1], flags + own_flags)
    return list(map(str, objects)), inputs


def _files_named_in(flags: tuple[str, ...]) -> list[str]:
    """Objects, libraries and response files."""
    return [os.path.abspath(path) for flag in flags if os.path.isfile(path := flag.removeprefix("@"))]


def _runtime_object(language: Language, scratch: Path) -> str:
    key = cache.key_of("runtime", str(RUNTIME), identity(language))
    if found := cache.find(key):
        return found.path
    target = scratch / "runtime.o"
    call_compiler(language, ["-O1", "-w", "-c", "-x", "c", str(RUNTIME / "runtime.c"), "-o", str(target)])
    return cache.keep(key, target, map(str, RUNTIME.iterdir())).path


def _unchecked(recipe: Recipe, applied: frozenset[str]) -> list[str]:
    """The checks that can't run, and why."""
    prebuilt = prebuilt_names(recipe)
    if recipe.has_source and not _is_sanitized(recipe, applied):
        reason = "the AddressSanitizer runtime is missing or does not start (Debian: libasan8, libclang-rt-dev)"
    elif prebuilt:
        reason = f"{', '.join(prebuilt)} {'is' if len(prebuilt) == 1 else 'are'} prebuilt, without AddressSanitizer"
    else:
        return []
    return [
        f"{reason}, so these checks did not run there: over-reads that stay inside a page, overruns of the kernel's "
        "own buffers, and misaligned accesses that don't trap. Guard bytes and guard pages did"
    ]
