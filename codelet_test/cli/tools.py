"""The options that choose a C kernel's compiler and its runner."""

import os
import re
import shlex

from codelet_test.cli.command import Options
from codelet_test.devices.native.compiler import Tools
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


def compiler_flags(options: Options) -> tuple[str, ...]:
    """$CC and $CXX as flags. A command that repeats a test under a runner can't do without them."""
    if not options.runner or options.cc or options.cxx:
        return ()
    return tuple(
        word for name in ("CC", "CXX") if os.environ.get(name) for word in (f"--{name.lower()}", os.environ[name])
    )
