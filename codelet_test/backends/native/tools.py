"""The options that choose a C kernel's compiler and its runner."""

import os
import re
import shlex
from dataclasses import replace

from codelet_test.backends.native.compiler import Language, Tools, find_compiler
from codelet_test.cli.command import Options
from codelet_test.errors import UsageError


def tools_from(options: Options, cflags: tuple[str, ...]) -> Tools:
    try:
        runner = tuple(shlex.split(options.runner or ""))
    except ValueError as error:
        raise UsageError(f"--runner is no command: {error}", "--runner") from None
    if options.runner is not None and not runner:
        raise UsageError("--runner is empty; give a command such as qemu-aarch64", "--runner")
    choosing = re.findall(r"(?m)^(?:--target=|--sysroot[=\n]|-target\n).*", "\n".join(cflags))
    target_flags = tuple(word for flag in choosing for word in flag.split("\n"))
    return Tools(options.cc or "", options.cxx or "", target_flags, runner)


def compiler_flags(options: Options, is_assembly: bool = False) -> tuple[str, ...]:
    """$CC and $CXX as flags, so that a command that repeats a test builds the same program in any shell."""
    tools, flags = Tools(options.cc or "", options.cxx or ""), list[str]()
    cc, cxx = os.environ.get("CC", "").strip(), os.environ.get("CXX", "").strip()
    if cc and not tools.cc and _is_same("c", tools, replace(tools, cc=cc)):
        flags += ["--cc", cc]
    files = [path for path in (*options.codelet, *options.link, *options.include) if not path.startswith("-")]
    # Under a runner, a cross compiler in $CXX also chooses the one for C.
    is_plain_c = bool(files) and all(path.endswith(".c") for path in files) and not options.runner
    if cxx and not (tools.cxx or is_assembly or is_plain_c) and _is_same("c++", tools, replace(tools, cxx=cxx)):
        flags += ["--cxx", cxx]
    return tuple(flags)


def _is_same(language: Language, tools: Tools, others: Tools) -> bool:
    """A cross compiler in --cc brings its sibling for C++, which then overrides $CXX; and the reverse."""
    try:
        return find_compiler(tools, language) == find_compiler(others, language)
    except UsageError:
        return False
