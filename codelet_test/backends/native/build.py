"""Builds a program from a user's files, a generated shim and the runtime."""

import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from codelet_test.backends.native import cache, threads
from codelet_test.backends.common.compiler import CompileError, Language, call_compiler, compile_object, identity
from codelet_test.backends.native.complaints import explained, is_progress
from codelet_test.backends.common.build_inputs import BuildInputs, existing
from codelet_test.backends.native.link import link
from codelet_test.backends.native.recipe import UNWATCHED, Recipe, Remedy, Shim, is_source, language_of
from codelet_test.backends.native.target import Target, target_of
from codelet_test.backends.native.unchecked import unchecked, unwatched
from codelet_test.errors import UsageError

__all__ = ["RUNTIME", "Program", "Recipe", "Remedy", "Shim", "build", "is_source", "language_of"]

RUNTIME = Path(__file__).with_name("runtime")

# With DWARF 5, addr2line gives some lines of an included file to the shim.
_FLAGS = ("-O2", "-gdwarf-4", "-g1", "-ffp-contract=off", "-ffunction-sections", "-fdata-sections", "-U_FORTIFY_SOURCE")
_SANITIZING = ("-fsanitize=address,alignment", "-fsanitize-recover=address,alignment")
# Under a runner, each access calls runtime/accesses.h. gcc does so by itself, and clang must be told.
_CALLING_BACK = (
    *("-fsanitize=kernel-address,alignment", "-fsanitize-recover=kernel-address,alignment"),
    *("-U__SANITIZE_ADDRESS__", "-fstack-protector-strong"),
)
_CLANG_CALLING_BACK = ("instrumentation-with-call-threshold=0", "stack=0", "globals=0")
# What runtime/undefined.h handles. A float's division by zero and an unsigned overflow are well defined.
_UNDEFINED = "signed-integer-overflow,shift,integer-divide-by-zero,float-cast-overflow,bounds,vla-bound,bool,builtin"
# Each access calls runtime/races.h. No compiler tells of a copy that it expands itself, nor clang of a wide vector.
_DETECTING_RACES = (
    *("-fsanitize=thread", "-fno-tree-vectorize", "-fno-tree-slp-vectorize", "-w"),
    *("-fno-builtin-memcpy", "-fno-builtin-memmove", "-fno-builtin-memset"),
)
# Flags of the user's own build that would make no program, or hide the complaints that choose the remedies.
_UNUSABLE = (
    r"-(c|S|E|shared|pie|M|MM|M?MD|MP|w|Wfatal-errors|f(max-errors|error-limit|message-length)=.*"
    r"|f(color-diagnostics|diagnostics-.*))"
)
# Of one program. Many more would push programs that are in use out of the cache.
_MOST_KEPT_OBJECTS = 32
_STRICT = r"-Werror(=.*)?|--?pedantic-errors"

_REMEDIES = (
    Remedy(
        "native",
        "target specific option mismatch|(needs|requires) target feature|needs isa option",
        "compiled with {instructions}, since it needs more than the default instructions; --cflags can choose",
    ),
    Remedy(
        "unpoisoned locals",
        "(unrecognized|unknown|unsupported).*trivial-auto-var-init",
        "local variables were not filled with poison, which needs gcc 12 or clang 8",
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
    # If it runs under a runner.
    target: Target | None
    # Which of threads.py's traits it has.
    traits: frozenset[str] = frozenset()


def build(recipe: Recipe) -> Program:
    if sys.platform != "linux":
        raise UsageError("C and C++ kernels are run on Linux only; use a container or a virtual machine")
    own_files = sorted(path for path in RUNTIME.parent.rglob("*") if path.suffix in (".py", ".c", ".h", ".hpp"))
    versions = [path.stat().st_mtime_ns for path in own_files]
    key = cache.key_of(
        recipe,
        os.getcwd(),
        identity(recipe.tools, "c"),
        identity(recipe.tools, "c++"),
        versions,
        recipe.shim.text(frozenset()),
    )
    if not (found := cache.find(key)):
        with tempfile.TemporaryDirectory(dir=cache.folder()) as scratch:
            found = _build_watched_or_not(recipe, key, Path(scratch))
    target = target_of(recipe.tools, recipe.language) if recipe.tools.runner else None
    notes = (*recipe.notes, *found.notes, *cache.notes())
    return Program(found.path, notes, tuple(sorted(found.inputs.files)), target, frozenset(found.traits))


def _build_watched_or_not(recipe: Recipe, key: str, scratch: Path) -> cache.Entry:
    """Some functions have no address, such as an intrinsic. And a user is shown only errors in the plain call."""
    if recipe.shim.text(frozenset()) != recipe.shim.text(frozenset([UNWATCHED.name])) and recipe.watches_calls:
        with suppress(UsageError):
            return _build_with_remedies(recipe, key, scratch, [])
        return _build_with_remedies(recipe, key, scratch, [UNWATCHED])
    return _build_with_remedies(recipe, key, scratch, [UNWATCHED])


def _build_with_remedies(recipe: Recipe, key: str, scratch: Path, applied: list[Remedy]) -> cache.Entry:
    started, target = time.time_ns(), target_of(recipe.tools, recipe.language)
    untried = _remedies(recipe)
    shown = ""
    with ThreadPoolExecutor() as pool:
        runtime = pool.submit(_runtime_object, recipe, scratch)
        while True:
            names = frozenset(remedy.name for remedy in applied)
            try:
                objects, inputs = _compile(recipe, target, names, scratch)
                language: Language = "c++" if "c++" in (*names, *map(language_of, recipe.links)) else recipe.language
                flags = _link_flags(recipe, names)
                flags += [*_users_flags(recipe, language, names), *(f"-Wl,-rpath,{f}" for f in target.library_folders)]
                linked = link(recipe, language, [*objects, runtime.result()], flags, scratch / "program")
                break
            except CompileError as error:
                complaint = str(error).replace(f"{scratch}/", "")
                if not (applied and applied[-1].is_guess) or is_progress(shown, complaint):
                    shown = complaint
                if not (chosen := list(_take_remedies(untried, complaint))):
                    raise UsageError(explained(recipe, shown)) from None
                applied += chosen
    notes = [remedy.note.replace("{instructions}", target.all_instructions) for remedy in applied if remedy.note]
    notes += linked.notes + unchecked(recipe, target, _is_sanitized(recipe, names))
    notes += unwatched(recipe, scratch / "shim.o", inputs.files)
    traits = threads.traits_of(objects, linked.inputs.files, scratch / "program")
    return cache.keep(key, scratch / "program", inputs | linked.inputs, notes, started, traits)


def _link_flags(recipe: Recipe, applied: frozenset[str]) -> list[str]:
    """Under -flto the code is generated, and gcc's checks are put in, only now."""
    flags = list(_FLAGS)
    if recipe.detects_races:
        # The detector defines functions of libgomp's, which is needed all the same.
        flags += ["-pthread", "-Wl,--no-as-needed", "-ldl"]
    elif _is_sanitized(recipe, applied):
        sanitizer = "kernel-address" if recipe.tools.runner else "address"
        flags += [f"-fsanitize={sanitizer}", f"-fsanitize-recover={sanitizer}"]
    return flags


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
    if recipe.detects_races:
        dropped += r"|-f(no-)?sanitize.*|-flto.*"
    return [flag for flag in recipe.flags if not re.fullmatch(dropped, flag)]


def _sanitizing(target: Target) -> list[str]:
    if not target.tools.runner:
        return list(_SANITIZING)
    return [
        *_CALLING_BACK,
        *(word for each in _CLANG_CALLING_BACK * target.is_clang for word in ("-mllvm", f"-asan-{each}")),
    ]


def _checking_undefined(target: Target) -> list[str]:
    # Clang's `bounds` has a second part, which traps without a word.
    checks = _UNDEFINED.replace("bounds", "array-bounds") if target.is_clang else _UNDEFINED
    return [f"-fsanitize={checks},unreachable,return", f"-fsanitize-recover={checks}"]


def _compile(recipe: Recipe, target: Target, applied: frozenset[str], scratch: Path) -> tuple[list[str], BuildInputs]:
    """The shim's object and those of the linked sources, and the files that went into them."""
    flags = [*_FLAGS, *_sanitizing(target) * _is_sanitized(recipe, applied)]
    if recipe.detects_races:
        flags += _DETECTING_RACES
    if recipe.checks_undefined and _is_sanitized(recipe, applied):
        flags += _checking_undefined(target)
    flags += [target.all_instructions] * ("native" in applied)
    if recipe.watches_calls and "unpoisoned locals" not in applied:
        flags.append("-ftrivial-auto-var-init=pattern")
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
        *(f"-fno-builtin-{name}" for name in recipe.functions if not name.startswith("__builtin_")),
        *flags,
        *_users_flags(recipe, language, applied),
    ]
    objects = [scratch / "shim.o"]
    inputs = compile_object(recipe.tools, language, str(shim), objects[0], shim_flags)
    for path in recipe.linked_sources:
        objects.append(scratch / f"link{len(objects)}.o")
        own_flags = ["-Dmain=ct_users_main" + str(len(objects)), *_users_flags(recipe, language_of(path), applied)]
        inputs |= _linked_object(recipe, os.path.abspath(path), objects[-1], flags + own_flags)
    return list(map(str, objects)), inputs


def _linked_object(recipe: Recipe, source: str, target: Path, flags: list[str]) -> BuildInputs:
    """Returns the files that went into it. It is kept, since each side call's program links the same sources."""
    language, started = language_of(source), time.time_ns()
    key = cache.key_of("object", source, flags, os.getcwd(), identity(recipe.tools, language))
    if found := cache.find(key):
        with suppress(OSError):  # Another run may have cleared it away since.
            shutil.copyfile(found.path, target)
            return found.inputs
    inputs = compile_object(recipe.tools, language, source, target, flags)
    if len(recipe.linked_sources) <= _MOST_KEPT_OBJECTS:
        cache.keep(key, shutil.copyfile(target, target.with_suffix(".kept")), inputs, (), started)
    return inputs


def _runtime_object(recipe: Recipe, scratch: Path) -> str:
    # A first run waits for this. Only under a runner, where it checks every access, does its own speed matter.
    language, flags = recipe.language, ["-w", "-O1", "-DCT_UNDER_RUNNER"] if recipe.tools.runner else ["-w", "-O0"]
    if recipe.detects_races:
        flags += ["-O2", "-fno-builtin", "-DCT_DETECTS_RACES"]
    if recipe.checks_undefined:
        flags.append("-DCT_CHECKS_UNDEFINED")
    if recipe.stretches:
        flags.append("-DCT_STRETCHES")
    key = cache.key_of("runtime", str(RUNTIME), flags, identity(recipe.tools, language))
    if found := cache.find(key):
        return found.path
    target = scratch / "runtime.o"
    call_compiler(recipe.tools, language, [*flags, "-c", "-x", "c", str(RUNTIME / "runtime.c"), "-o", str(target)])
    return cache.keep(key, target, existing(map(str, RUNTIME.iterdir()))).path
