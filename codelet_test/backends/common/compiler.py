"""The system's C and C++ compilers."""

import os
import re
import shlex
import shutil
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from codelet_test.backends.common import build_inputs
from codelet_test.backends.common.build_inputs import BuildInputs
from codelet_test.errors import UsageError
from codelet_test.frozen import frozen
from codelet_test.model.source import Source

Language = Literal["c", "c++"]
_CANDIDATES = {"c": ("CC", "cc", "gcc", "clang"), "c++": ("CXX", "c++", "g++", "clang++")}
_SIBLINGS = {"gcc": "g++", "clang": "clang++", "cc": "c++"}
_SEARCH_VARIABLES = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"),
    *("COMPILER_PATH", "GCC_EXEC_PREFIX", "CCC_OVERRIDE_OPTIONS"),
)
_CROSS = r"\w-linux-[\w-]*(g?cc|[gc]\+\+|clang)|\s--?target[=\s]"


class CompileError(Exception):
    """Its argument is what the compiler printed."""


@frozen
class Tools:
    """What the command line says about building and starting a program."""

    # These stand in for $CC and $CXX.
    cc: str = ""
    cxx: str = ""
    # Those of the user's flags that choose the processor, which every file needs.
    target_flags: tuple[str, ...] = ()
    runner: tuple[str, ...] = ()


def tools_of(source: Source) -> Tools:
    choosing = re.findall(r"(?m)^(?:--target=|--sysroot[=\n]|-target\n).*", "\n".join(source.cflags))
    target_flags = tuple(word for flag in choosing for word in flag.split("\n"))
    return Tools(source.cc, source.cxx, target_flags, source.runner)


def compiler_flags(source: Source, is_assembly: bool = False) -> tuple[str, ...]:
    """Returns $CC and $CXX as flags, so that a command that repeats a test builds the same program in any shell."""
    tools, flags = Tools(source.cc, source.cxx), list[str]()
    cc, cxx = os.environ.get("CC", "").strip(), os.environ.get("CXX", "").strip()
    if cc and not tools.cc and _is_same("c", tools, replace(tools, cc=cc)):
        flags += ["--cc", cc]
    files = [path for path in (*source.files, *source.links, *source.includes) if not path.startswith("-")]
    # Under a runner, a cross compiler in $CXX also chooses the one for C.
    is_plain_c = bool(files) and all(path.endswith(".c") for path in files) and not source.runner
    if cxx and not (tools.cxx or is_assembly or is_plain_c) and _is_same("c++", tools, replace(tools, cxx=cxx)):
        flags += ["--cxx", cxx]
    return tuple(flags)


def _is_same(language: Language, tools: Tools, others: Tools) -> bool:
    # A cross compiler in --cc brings its sibling for C++, which then overrides $CXX; and the reverse.
    try:
        return find_compiler(tools, language) == find_compiler(others, language)
    except UsageError:
        return False


def _chosen(tools: Tools, language: Language) -> tuple[str, str]:
    """Returns who names the compiler, and the command.

    A cross compiler for one language brings its sibling for the other.
    """
    flags = [("--cc", tools.cc), ("--cxx", tools.cxx)]
    variables = [(f"${name}", os.environ.get(name, "")) for name in ("CC", "CXX")]
    for pair in (flags, variables):
        own, (name, other) = pair if language == "c" else pair[::-1]
        if own[1].strip():
            return own
        if re.search(_CROSS, other):
            names = _SIBLINGS if language == "c++" else {cxx: cc for cc, cxx in _SIBLINGS.items()}
            pattern = rf"(?<![^\s/-])({'|'.join(map(re.escape, names))})(?=(-[\d.]+)?['\"]?(\s|$))"
            if match := re.search(pattern, other):
                return f"the {language.upper()} form of {name}", other[: match.start()] + names[match[1]] + other[
                    match.end() :
                ]
    return "", ""


def find_compiler(tools: Tools, language: Language) -> list[str]:
    variable, *names = _CANDIDATES[language]
    origin, text = _chosen(tools, language)
    try:
        chosen = shlex.split(text)
    except ValueError as error:
        raise UsageError(f"{origin} is no command: {error}") from None
    for command in [chosen] if chosen else [[name] for name in names]:
        if path := shutil.which(command[0]):
            return [path, *command[1:], *tools.target_flags]
    missing = (
        f"{origin} names {chosen[0]!r}, which was not found" if chosen else f"none of {', '.join(names)} was found"
    )
    cross = re.search(r"(\w+-linux-\w+)-(gcc|g\+\+)", text)
    package = f"{cross[2]}-{cross[1]}".replace("_", "-") if cross else "build-essential"
    raise UsageError(
        f"a {language.upper()} compiler is needed, and {missing}; install gcc or clang "
        f"(on Debian or Ubuntu: apt-get install {package}), or name one in ${variable}"
    )


def identity(tools: Tools, language: Language) -> object:
    """Changes when the compiler, or where it looks for files, does."""
    try:
        command = find_compiler(tools, language)
    except UsageError:
        return None
    searched = [os.environ.get(name) for name in _SEARCH_VARIABLES]
    return command, os.path.realpath(command[0]), os.stat(command[0]).st_mtime_ns, searched


_stopping = threading.Event()
_SECONDS_BETWEEN_LOOKS = 0.2


@contextmanager
def compilers_stopped() -> Iterator[None]:
    """Ctrl-C reaches only the main thread. Within this block, it is raised in every other that calls a compiler."""
    _stopping.set()
    try:
        yield
    finally:
        _stopping.clear()


def _output_of(process: subprocess.Popen[bytes]) -> bytes:
    try:
        while not _stopping.is_set():
            with suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=_SECONDS_BETWEEN_LOOKS)[0]
        raise KeyboardInterrupt
    finally:
        process.terminate()  # Unless it has ended.


def call_compiler(tools: Tools, language: Language, arguments: Sequence[str]) -> str:
    """Returns what it printed."""
    command = find_compiler(tools, language)
    try:
        process = subprocess.Popen(
            [*command, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"LC_ALL": "C"},
        )
    except OSError as error:
        raise UsageError(f"the compiler {command[0]} does not start: {error.strerror}") from None
    with process:
        printed = _output_of(process).decode(errors="replace")
    if process.returncode:
        raise CompileError(printed or f"{command[0]} ended with code {process.returncode}, and printed nothing")
    if "-o" in arguments and not os.path.exists(arguments[list(arguments).index("-o") + 1]):
        raise CompileError(f"{command[0]} wrote no file; is it a compiler?\n{printed}")
    return printed


def compile_object(tools: Tools, language: Language, source: str, target: Path, flags: Sequence[str]) -> BuildInputs:
    """Returns what was read and looked for, apart from the files beside the target."""
    kind = [] if source.lower().endswith(".s") else ["-x", language]
    search = _search_report(tools, language, flags)
    listing, assemblers_listing = target.with_suffix(".d"), target.with_suffix(".as.d")
    asking = ["-MD", "-MF", str(listing), "-MT", "object"]
    if "\ngcc version" in search:  # Clang's assembler makes no list.
        asking += ["-Xassembler", "--MD", "-Xassembler", str(assemblers_listing)]
    call_compiler(tools, language, [*flags, *asking, "-c", *kind, source, "-o", str(target)])

    words = build_inputs.expanded([*find_compiler(tools, language)[1:], *flags])
    texts = build_inputs.existing([source, *prerequisites(listing)])
    found = (
        texts | build_inputs.named_in(words) | build_inputs.header_search(texts.files, _header_folders(search), words)
    )
    if build_inputs.has_assembly_includes(texts.files):
        whole = Path(source) if source.endswith(".s") else target.with_suffix(".whole")
        if not source.endswith(".s"):
            call_compiler(tools, language, [*flags, "-w", "-E", "-P", *kind, source, "-o", str(whole)])
        found |= build_inputs.assembly_includes(whole.read_bytes(), [".", *build_inputs.values_of("-I", words)])
        found |= build_inputs.existing(prerequisites(assemblers_listing))
    return found.outside(str(target.parent))


def _search_report(tools: Tools, language: Language, flags: Sequence[str]) -> str:
    """Returns what the compiler says of itself, and of where it looks for headers under these flags."""
    try:
        return call_compiler(tools, language, [*flags, "-w", "-E", "-v", "-x", language, os.devnull, "-o", os.devnull])
    except CompileError as error:
        return str(error)


def _header_folders(search_report: str) -> list[str]:
    """Returns the folders that are searched for headers, even those that don't exist yet."""
    listed = search_report.partition('#include "..."')[2].partition("End of search list")[0]
    return re.findall(r"(?m)^ (.+)", listed) + re.findall(r'ignoring nonexistent directory "(.*)"', search_report)


def prerequisites(listing: Path) -> list[str]:
    """Reads a rule in Make's syntax: a backslash goes before a space or a # in a name, and a $ is doubled."""
    with suppress(FileNotFoundError):
        names = re.findall(r"(?:\\[ #]|\S)+", os.fsdecode(listing.read_bytes()).replace("\\\n", " "))[1:]
        return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", name) for name in names]
    return []
