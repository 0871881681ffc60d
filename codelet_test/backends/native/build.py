"""Builds a program from a user's files, a generated shim and the runtime."""

import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from codelet_test.backends.common.build_inputs import BuildInputs, existing
from codelet_test.backends.common.compiler import CompileError, Language, Tools, call_compiler, compile_object, identity
from codelet_test.backends.native import cache, threads
from codelet_test.backends.native.build_spec import UNWATCHED, BuildRetry, BuildSpec, is_source, language_of
from codelet_test.backends.native.compiler_errors import explained, is_progress
from codelet_test.backends.native.cross import vector_advice
from codelet_test.backends.native.instructions import lacking_error, lacking_in
from codelet_test.backends.native.link import link
from codelet_test.backends.native.target import Target, target_of
from codelet_test.backends.native.toolchains.table import NASM, toolchain_of, toolchains_of
from codelet_test.backends.native.toolchains.tool import Compilation
from codelet_test.backends.native.unchecked import unchecked, unwatched
from codelet_test.errors import UsageError
from codelet_test.frozen import frozen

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
# Flags of the user's own build that would make no program, or hide the errors that choose the retries; and nasm's -P.
_UNUSABLE = (
    r"-(c|S|E|shared|pie|M|MM|M?MD|MP|P.+|w|Wfatal-errors|f(max-errors|error-limit|message-length)=.*"
    r"|f(color-diagnostics|diagnostics-.*))"
)
# Of one program. Many more would push programs that are in use out of the cache.
_MOST_KEPT_OBJECTS = 32
STRICT_FLAGS = r"-Werror(=.*)?|--?pedantic-errors"

_RETRIES = (
    BuildRetry(
        "native",
        "target specific option mismatch|(needs|requires) target feature|needs isa option",
        "compiled with {instructions}, since it needs more than the default instructions; --cflags can choose",
    ),
    BuildRetry(
        "unpoisoned locals",
        "(unrecognized|unknown|unsupported).*trivial-auto-var-init",
        "local variables were not filled with poison, which needs gcc 12 or clang 8",
    ),
    BuildRetry("no sanitizer", "(cannot find|cannot open|no such file|unrecognized|unsupported).*(asan|sanitiz)"),
)
_AS_CXX = BuildRetry(
    "c++",
    r"'(namespace|template|class|using|constexpr)'|fatal error: '?\w+'?:? (No such|file not)|before '(<|:|::|&)'"
    r"|before string constant|conflicting types|undefined (reference|symbol)|(?m:^--call:.*error: expected)"
    r"|error: expected (identifier or )?'[()]'|'__attribute__' before|after top level declarator",
    is_guess=True,
)
# -Werror is for the user's own lines, not for warnings that only the shim brings about.
_LENIENT = BuildRetry(
    "lenient",
    r"(?m)^(shim|--call|--setup|.*/runtime/\w+\.h|<command.line>|cc1\w*|clang[\w+-]*):.*(error: .*\[-W|-Werror)"
    r"|ct_users_main.*-Werror|-Werror.*(unused-(function|const)|unneeded-internal)",
)
# C99's `inline` alone defines no symbol, which shows where the compiler chooses not to inline.
_OLD_INLINE = BuildRetry("old inline", "undefined (reference|symbol)", is_guess=True)


@frozen
class Executable:
    path: str
    notes: tuple[str, ...]
    # Every file that went into it.
    inputs: tuple[str, ...]
    # If it runs under a runner.
    target: Target | None
    # What threads.py has found of its use of threads.
    threading: frozenset[str] = frozenset()
    # Where it runs, if not in the current folder.
    folder: str | None = None


def build(build_spec: BuildSpec) -> Executable:
    if sys.platform != "linux":
        raise UsageError("C and C++ kernels are run on Linux only; use a container or a virtual machine")
    paths = (*RUNTIME.parent.rglob("*"), *(RUNTIME.parents[1] / "common").iterdir())
    own_files = sorted(path for path in paths if path.suffix in (".py", ".c", ".h", ".hpp"))
    versions = [path.stat().st_mtime_ns for path in own_files]
    key = cache.key_of(
        build_spec,
        os.getcwd(),
        identity(build_spec.tools, "c"),
        identity(build_spec.tools, "c++"),
        versions,
        [toolchain.identity() for toolchain in toolchains_of(build_spec.links)],
        build_spec.shim.text(frozenset()),
    )
    if not (found := cache.find(key)):
        with tempfile.TemporaryDirectory(dir=cache.folder()) as scratch:
            found = _build_watched_or_not(build_spec, key, Path(scratch))
    target = target_of(build_spec.tools, build_spec.language) if build_spec.tools.runner else None
    notes = (*build_spec.notes, *found.notes, *cache.notes())
    return Executable(found.path, notes, tuple(sorted(found.inputs.files)), target, frozenset(found.threading))


def _build_watched_or_not(build_spec: BuildSpec, key: str, scratch: Path) -> cache.CacheEntry:
    # Some functions have no address, such as an intrinsic. And a user is shown only errors in the plain call.
    if (
        build_spec.shim.text(frozenset()) != build_spec.shim.text(frozenset([UNWATCHED.name]))
        and build_spec.watches_calls
    ):
        with suppress(UsageError):
            return _build_with_retries(build_spec, key, scratch, [])
        return _build_with_retries(build_spec, key, scratch, [UNWATCHED])
    return _build_with_retries(build_spec, key, scratch, [UNWATCHED])


def _build_with_retries(build_spec: BuildSpec, key: str, scratch: Path, applied: list[BuildRetry]) -> cache.CacheEntry:
    started, target = time.time_ns(), target_of(build_spec.tools, build_spec.language)
    untried = _retries(build_spec)
    shown = ""
    with ThreadPoolExecutor() as pool:
        runtime = pool.submit(_runtime_object, build_spec, scratch)
        while True:
            names = frozenset(retry.name for retry in applied)
            try:
                objects, inputs = _compile(build_spec, target, names, scratch)
                language: Language = (
                    "c++" if "c++" in (*names, *map(language_of, build_spec.links)) else build_spec.language
                )
                flags = _link_flags(build_spec, names)
                flags += [
                    *_users_flags(build_spec, language, names),
                    *(f"-Wl,-rpath,{f}" for f in target.library_folders),
                    *(word for toolchain in toolchains_of(build_spec.links) for word in toolchain.libraries(target)),
                ]
                linked = link(build_spec, language, [*objects, runtime.result()], flags, scratch / "program")
                break
            except CompileError as error:
                errors = str(error).replace(f"{scratch}/", "")
                # What compiled as C and did not link is no C++, however many retries that guess leads to.
                is_guess = (applied and applied[-1].is_guess) or (_AS_CXX in applied and "undefined ref" in shown)
                if not is_guess or is_progress(shown, errors):
                    shown = errors
                if not (chosen := list(_take_retries(untried, errors))):
                    raise _build_error(build_spec, target, shown) from None
                applied += chosen
    notes = [retry.note.replace("{instructions}", target.all_instructions) for retry in applied if retry.note]
    notes += linked.notes + unchecked(build_spec, target, _is_sanitized(build_spec, names))
    notes += unwatched(build_spec, scratch / "shim.o", inputs.files)
    threading = threads.threading_of(objects, linked.inputs.files, scratch / "program")
    return cache.keep(key, scratch / "program", inputs | linked.inputs, notes, started, threading)


def _build_error(build_spec: BuildSpec, target: Target, errors: str) -> UsageError:
    message = explained(build_spec, errors)
    if lacking := lacking_in(errors, target):
        return lacking_error(build_spec.source or "the kernel", lacking, message)
    return UsageError("\n".join([message, *vector_advice(errors, target)]))


def _link_flags(build_spec: BuildSpec, applied: frozenset[str]) -> list[str]:
    # Under -flto the code is generated, and gcc's checks are put in, only now.
    flags = list(_FLAGS)
    if build_spec.detects_races:
        # The detector defines functions of libgomp's, which is needed all the same.
        flags += ["-pthread", "-Wl,--no-as-needed", "-ldl"]
    elif _is_sanitized(build_spec, applied):
        sanitizer = "kernel-address" if build_spec.tools.runner else "address"
        flags += [f"-fsanitize={sanitizer}", f"-fsanitize-recover={sanitizer}"]
    return flags


def _retries(build_spec: BuildSpec) -> list[BuildRetry]:
    retries = list(_RETRIES)
    if build_spec.language == "c" and (build_spec.source or build_spec.includes):
        retries.append(_OLD_INLINE)
        if not (build_spec.source or "").lower().endswith(".c"):
            retries.append(_AS_CXX)
    retries += build_spec.shim.retries
    if any(re.fullmatch(STRICT_FLAGS, flag) for flag in build_spec.flags):
        retries.append(_LENIENT)
    return retries


def _take_retries(untried: list[BuildRetry], errors: str) -> Iterator[BuildRetry]:
    """Yields the retries that these errors call for next, and takes them off the list."""
    matches = [(each, match) for each in untried if (match := re.search(each.pattern, errors, re.IGNORECASE))]
    for retry, match in [pair for pair in matches if pair[0].is_certain] or matches[:1]:
        untried.remove(retry)
        yield retry._replace(name=match.expand(retry.name))


def _is_sanitized(build_spec: BuildSpec, applied: frozenset[str]) -> bool:
    return build_spec.sanitize and build_spec.has_source and "no sanitizer" not in applied


def _users_flags(build_spec: BuildSpec, language: Language, applied: frozenset[str]) -> list[str]:
    dropped = STRICT_FLAGS if "lenient" in applied else "(?!)"
    if build_spec.detects_races:
        dropped += r"|-f(no-)?sanitize.*|-flto.*"
    return [flag for flag in usable_flags(build_spec.flags, language) if not re.fullmatch(dropped, flag)]


def usable_flags(flags: Sequence[str], language: Language) -> list[str]:
    """One set of flags serves C and C++ files alike, so each gets only its own -std."""
    other_standard = r"--?std=(?!.*\+\+).*" if language == "c++" else r"--?std=.*\+\+.*"
    return [flag for flag in flags if not re.fullmatch(f"{_UNUSABLE}|{other_standard}", flag)]


def _sanitizing(target: Target) -> list[str]:
    if not target.tools.runner:
        return list(_SANITIZING)
    if not target.is_clang:
        return list(_CALLING_BACK)
    return [*_CALLING_BACK, *(word for each in _CLANG_CALLING_BACK for word in ("-mllvm", f"-asan-{each}"))]


def _tracing(build_spec: BuildSpec, target: Target) -> list[str]:
    """Returns the flags for --coverage, which override the user's."""
    if not build_spec.traced_at:
        return []
    blocks = "-fsanitize-coverage=trace-pc" + (",no-prune" if target.is_clang else "")
    return [blocks, build_spec.traced_at, "-g1", "-w", "-fno-jump-tables", "-fno-omit-frame-pointer", "-fno-lto"]


def _checking_undefined(target: Target) -> list[str]:
    # Clang's `bounds` has a second part, which traps without a word.
    checks = _UNDEFINED.replace("bounds", "array-bounds") if target.is_clang else _UNDEFINED
    return [f"-fsanitize={checks},unreachable,return", f"-fsanitize-recover={checks}"]


def _compile(
    build_spec: BuildSpec, target: Target, applied: frozenset[str], scratch: Path
) -> tuple[list[str], BuildInputs]:
    """Returns the shim's object and those of the linked sources, and the files that went into them."""
    flags = list(_FLAGS)
    if _is_sanitized(build_spec, applied):
        flags += _sanitizing(target)
    if not build_spec.sanitize:
        # A loop that straddles a cache line can take twice as long, so its place must not depend on other functions.
        flags.append("-falign-functions=64")
    if build_spec.detects_races:
        flags += _DETECTING_RACES
    if build_spec.checks_undefined and _is_sanitized(build_spec, applied):
        flags += _checking_undefined(target)
    if "native" in applied:
        flags.append(target.all_instructions)
    if build_spec.watches_calls and "unpoisoned locals" not in applied:
        flags.append("-ftrivial-auto-var-init=pattern")
    flags += ["-Wno-ignored-optimization-argument", "-Wno-unused-command-line-argument", "-Wno-psabi"]
    shim = scratch / "shim"
    shim.write_text(build_spec.shim.text(applied), encoding="utf-8", errors="surrogateescape")
    language: Language = "c++" if "c++" in applied else build_spec.language
    # Searched last, so that it hides no header of the user's.
    shim_flags = ["-idirafter", str(RUNTIME)]
    if not build_spec.links:
        # Functions that the call does not reach are not compiled, which makes a large file several times faster.
        shim_flags.append("-fwhole-program")
    if "old inline" in applied and language == "c":
        shim_flags.append("-fgnu89-inline")
    shim_flags += [f"-fno-builtin-{name}" for name in build_spec.functions if not name.startswith("__builtin_")]
    tracing = _tracing(build_spec, target)
    shim_flags += [*flags, *_users_flags(build_spec, language, applied), *tracing]
    objects = [scratch / "shim.o"]
    inputs = compile_object(build_spec.tools, language, str(shim), objects[0], shim_flags)
    for path in build_spec.linked_sources:
        objects.append(scratch / f"link{len(objects)}.o")
        own_flags = ["-Dmain=ct_users_main" + str(len(objects)), *_users_flags(build_spec, language_of(path), applied)]
        for_nasm = [flag for flag in build_spec.flags if re.fullmatch("-P.+", flag) and toolchain_of(path) is NASM]
        all_flags = [*flags, *own_flags, *for_nasm, *(tracing if is_source(path) else ())]
        job = Compilation(os.path.abspath(path), objects[-1], all_flags, target, build_spec.checks_undefined)
        inputs |= _linked_object(build_spec, job)
    return list(map(str, objects)), inputs


def _linked_object(build_spec: BuildSpec, job: Compilation) -> BuildInputs:
    """Returns the files that went into it. It is kept, since each helper's program links the same sources."""
    source, target, flags = job.source, job.object, job.flags
    language, toolchain, started = language_of(source), toolchain_of(source), time.time_ns()
    tools = identity(build_spec.tools, language), toolchain and toolchain.identity()
    key = cache.key_of("object", source, flags, job.is_strict, os.getcwd(), tools)
    if found := cache.find(key):
        with suppress(OSError):  # Another run may have cleared it away since.
            shutil.copyfile(found.path, target)
            return found.inputs
    if toolchain and toolchain.compile:
        inputs = toolchain.compile(job)
    else:
        inputs = compile_object(build_spec.tools, language, source, target, flags)
    if len(build_spec.linked_sources) <= _MOST_KEPT_OBJECTS:
        cache.keep(key, shutil.copyfile(target, target.with_suffix(".kept")), inputs, (), started)
    return inputs


def _runtime_object(build_spec: BuildSpec, scratch: Path) -> str:
    # A first run waits for this. Only under a runner, where it checks every access, does its own speed matter.
    language, flags = (
        build_spec.language,
        ["-w", "-O1", "-DCT_UNDER_RUNNER"] if build_spec.tools.runner else ["-w", "-O0"],
    )
    if build_spec.detects_races:
        flags += ["-O2", "-fno-builtin", "-DCT_DETECTS_RACES"]
    if build_spec.checks_undefined:
        flags.append("-DCT_CHECKS_UNDEFINED")
    if build_spec.stretches:
        flags.append("-DCT_STRETCHES")
    if build_spec.traced_at:
        flags += ["-fno-omit-frame-pointer", "-DCT_TRACES_EDGES"]
    key = cache.key_of("runtime", str(RUNTIME), flags, identity(build_spec.tools, language))
    if found := cache.find(key):
        return found.path
    target = scratch / "runtime.o"
    call_compiler(build_spec.tools, language, [*flags, "-c", "-x", "c", str(RUNTIME / "runtime.c"), "-o", str(target)])
    return cache.keep(key, target, existing(map(str, RUNTIME.iterdir()))).path


def users_files(build_spec: BuildSpec, inputs: Sequence[str]) -> list[str]:
    """Returns the user's own inputs. A source or library that was given by its path is one, wherever it lies."""
    named = {os.path.abspath(path) for path in (build_spec.source, *build_spec.links) if path}
    is_cxx = any(language_of(path) == "c++" or "/c++/" in path for path in inputs)
    headers, libraries = _system_folders(build_spec.tools, "c++" if is_cxx else build_spec.language)
    headers |= {RUNTIME.parent.resolve()}

    def is_users(folder: Path) -> bool:
        return folder not in libraries and headers.isdisjoint([folder, *folder.parents])

    return [path for path in inputs if path in named or is_users(Path(path).parent.resolve())]


def _system_folders(tools: Tools, language: Language) -> tuple[frozenset[Path], frozenset[Path]]:
    """Returns where the compiler looks for headers, and for libraries, with no flag."""
    search = call_compiler(tools, language, ["-E", "-v", "-x", language, os.devnull]).partition("#include <...>")[2]
    headers = re.findall(r"(?m)^ (.+)", search.partition("End of search list")[0])
    libraries = "".join(re.findall(r"(?m)^libraries: =(.*)", call_compiler(tools, language, ["-print-search-dirs"])))
    # Clang lists its sanitizers' own data among the headers.
    data = call_compiler(tools, language, ["-print-file-name=share"]).strip()
    return _resolved(headers), _resolved([*libraries.split(":"), data])


def _resolved(folders: Iterable[str]) -> frozenset[Path]:
    return frozenset(Path(folder).resolve() for folder in folders if os.path.isabs(folder))
