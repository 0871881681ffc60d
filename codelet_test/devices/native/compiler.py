"""The system's C and C++ compilers."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from codelet_test.errors import UsageError

Language = Literal["c", "c++"]
_CANDIDATES = {"c": ("CC", "cc", "gcc", "clang"), "c++": ("CXX", "c++", "g++", "clang++")}


class CompileError(Exception):
    """Its argument is what the compiler printed."""


def find_compiler(language: Language) -> list[str]:
    variable, *names = _CANDIDATES[language]
    try:
        chosen = shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise UsageError(f"${variable} is no command: {error}") from None
    for command in [chosen] if chosen else [[name] for name in names]:
        if path := shutil.which(command[0]):
            return [path, *command[1:]]
    missing = (
        f"${variable} names {chosen[0]!r}, which was not found" if chosen else f"none of {', '.join(names)} was found"
    )
    raise UsageError(
        f"a {language.upper()} compiler is needed, and {missing}; install gcc or clang "
        f"(on Debian or Ubuntu: apt-get install build-essential), or name one in ${variable}"
    )


def identity(language: Language) -> object:
    """Changes when the compiler, or where it looks for files, does."""
    try:
        command = find_compiler(language)
    except UsageError:
        return None
    searched = [os.environ.get(name) for name in ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")]
    return command, os.path.realpath(command[0]), os.stat(command[0]).st_mtime_ns, searched


def call_compiler(language: Language, arguments: Sequence[str]) -> str:
    """Returns what it printed."""
    command = find_compiler(language)
    try:
        done = subprocess.run(
            [*command, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"LC_ALL": "C"},
            check=False,
        )
    except OSError as error:
        raise UsageError(f"the compiler {command[0]} does not start: {error.strerror}") from None
    printed = done.stdout.decode(errors="replace")
    if done.returncode:
        raise CompileError(printed or f"{command[0]} ended with code {done.returncode}, and printed nothing")
    if "-o" in arguments and not os.path.exists(arguments[list(arguments).index("-o") + 1]):
        raise CompileError(f"{command[0]} wrote no file; is it a compiler?\n{printed}")
    return printed


def compile_object(language: Language, source: str, target: Path, flags: Sequence[str]) -> list[str]:
    """Returns the files that were read, headers included."""
    listing = target.with_suffix(".d")
    kind = [] if source.lower().endswith(".s") else ["-x", language]
    call_compiler(
        language, [*flags, "-MD", "-MF", str(listing), "-MT", "object", "-c", *kind, source, "-o", str(target)]
    )
    if not listing.exists():
        return [os.path.abspath(source)]
    # Make's syntax: a backslash goes before a space or a # in a name, and a $ is doubled.
    names = re.findall(r"(?:\\[ #]|\S)+", os.fsdecode(listing.read_bytes()).replace("\\\n", " "))[1:]
    paths = (os.path.abspath(re.sub(r"\\([ #])|\$(\$)", r"\1\2", name)) for name in names)
    return [path for path in paths if os.path.isfile(path) and not path.startswith(str(target.parent))]
