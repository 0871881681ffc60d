"""The processor that a compiler builds for, and how its programs are started: directly, or under `--runner`."""

import os
import platform
import re
import shlex
import shutil
from functools import cache
from pathlib import Path

from codelet_test.backends.common.compiler import CompileError, Language, Tools, call_compiler, find_compiler
from codelet_test.errors import UsageError
from codelet_test.frozen import frozen

# What the C library calls the program, such as in the message of a failed assert.
PROGRAM_NAME = "kernel"
# What qemu adds after a kernel's last words.
RUNNERS_LINE = r"(?m)^qemu: uncaught target signal.*\n?"
# By how a compiler or the system spells them: processors as qemu names them.
_PROCESSORS = {
    "amd64": "x86_64",
    "arm64": "aarch64",
    "armv.*": "arm",
    "i[3-6]86": "i386",
    "powerpc": "ppc",
    "powerpc64": "ppc64",
    "powerpc64le": "ppc64le",
}
# For code that needs more than the default instructions: those that qemu has had since 7.2.
_EMULATED = {"aarch64": "-march=armv8.6-a+fp16+fp16fml", "x86_64": "-march=x86-64-v3"}


@frozen
class Target:
    tools: Tools
    compiler: str
    processor: str
    is_clang: bool
    # The folders of a cross compiler's C and C++ libraries.
    library_folders: tuple[str, ...] = ()

    @property
    def is_foreign(self) -> bool:
        return self.processor != _host()

    @property
    def all_instructions(self) -> str:
        """Returns the compiler's flag for all that the kernel can use where it runs."""
        # That of --target, which any other would take back.
        if self.tools.runner and (own := re.findall(r"-march=\S+", self.compiler)):
            return str(own[-1])
        is_emulated = self.is_foreign or _emulated_by(self.tools.runner)
        return _EMULATED.get(self.processor, "-march=native") if is_emulated else "-march=native"

    @property
    def environment(self) -> dict[str, str]:
        """Tells qemu where the target's loader is. Its own -L, and the user's variable, come first."""
        roots = (root for folder in self.library_folders[:1] for root in Path(folder).parents)
        prefix = [("QEMU_LD_PREFIX", str(root)) for root in roots if any(root.glob("lib*/ld-*.so*"))]
        return dict(prefix[:1], QEMU_ARGV0=PROGRAM_NAME) | dict(os.environ)

    def start_failure(self, cause: str) -> UsageError:
        runner = shlex.join(self.tools.runner)
        built = f"which {self.compiler} built for {self.processor}"
        return UsageError(f"--runner {runner!r} does not start the kernel's program, {built}: {cause}", "--runner")


def target_of(tools: Tools, language: Language) -> Target:
    """Refuses a compiler and a runner that don't go together."""
    target = _target(tools, language, tuple(find_compiler(tools, language)))
    built, runner = f"{target.compiler} builds for {target.processor}", tools.runner
    if not runner and target.is_foreign:
        raise UsageError(f"{built}, and this machine is {_host()}; add --runner qemu-{target.processor}", "--runner")
    emulated = _emulated_by(runner)
    if runner and not shutil.which(runner[0]):
        advice = "; on Debian or Ubuntu: apt-get install qemu-user" if emulated else ""
        raise UsageError(f"--runner names {runner[0]!r}, which was not found or can't be run{advice}", "--runner")
    if emulated and emulated != target.processor:
        variable, suffix = ("CC", "gcc") if language == "c" else ("CXX", "g++")
        example = f", such as {emulated}-linux-gnu-{suffix}" if emulated in _EMULATED else ""
        raise UsageError(
            f"--runner {runner[0]} runs programs for {emulated}, but {built}; give --runner qemu-{target.processor}, "
            f"or a compiler for {emulated} in ${variable}{example}",
            "--runner",
        )
    return target


def char_notes(tools: Tools, language: Language, flags: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the notes for a kernel that is tested on the type `char`."""
    processor = target_of(tools, language).processor if tools.runner else _host()
    note = (
        f"the data of type char is signed, but C's plain char is unsigned on {processor}; for a kernel that declares "
        "that, give the type uchar, or --cflags=-fsigned-char if its own build does"
    )
    return () if processor in ("x86_64", "i386") or "-fsigned-char" in flags else (note,)


@cache
def _target(tools: Tools, language: Language, command: tuple[str, ...]) -> Target:
    def answer(question: str) -> str:
        try:
            return call_compiler(tools, language, [question]).strip()
        except CompileError:
            return ""

    machine = re.fullmatch(r"(\w+)-[\w.-]+", answer("-dumpmachine"))
    processor = _processor(machine[1]) if machine else _host()
    names = () if processor == _host() else ("libc.so.6", "libstdc++.so.6")
    files = filter(os.path.isabs, (answer(f"-print-file-name={name}") for name in names))
    folders = tuple(dict.fromkeys(os.path.dirname(os.path.realpath(file)) for file in files))
    is_clang = "clang" in answer("--version")
    return Target(tools, shlex.join([os.path.basename(command[0]), *command[1:]]), processor, is_clang, folders)


def _host() -> str:
    return _processor(platform.machine())


def _processor(spelling: str) -> str:
    return next((name for pattern, name in _PROCESSORS.items() if re.fullmatch(pattern, spelling)), spelling)


def _emulated_by(runner: tuple[str, ...]) -> str | None:
    """Returns the processor of a runner that is qemu itself, and no script with a name like it."""
    processors = r"aarch64|x86_64|i386|arm|riscv(?:32|64)|ppc(?:64(?:le)?)?|s390x"
    match = re.fullmatch(rf"qemu-({processors})(-static)?", os.path.basename(runner[0])) if runner else None
    return match[1] if match else None
