"""Finds the cross compiler and the emulator of a `--target`."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from codelet_test.backends.common.compiler import CompileError, Tools, call_compiler
from codelet_test.backends.native.target import Target
from codelet_test.errors import UsageError


class _Family(NamedTuple):
    processor: str
    # For the compiler; and qemu's -cpu, in which the vector length is given in {bits} or {bytes}.
    march: str
    cpu: str


# What RISC-V leaves open in lanes past the end or masked off is filled with ones, so that a kernel can't rely on it.
_RVV = "rv64,v=true,vlen={bits},vext_spec=v1.0,rvv_ta_all_1s=true,rvv_ma_all_1s=true"
_FAMILIES = {
    "aarch64": _Family("aarch64", "", "max,sve=off"),
    "sve": _Family("aarch64", "-march=armv8.6-a+fp16+fp16fml+sve2", "max,sve-default-vector-length={bytes}"),
    "riscv64": _Family("riscv64", "", ""),
    "rvv": _Family("riscv64", "-march=rv64gcv", _RVV),
}


class Toolchain(NamedTuple):
    """The values of `--cc`, `--cxx` and `--runner`. A compiler that is left empty follows from the other."""

    cc: str
    cxx: str
    runner: str


@cache
def toolchain_for(target: str, cc: str, cxx: str) -> Toolchain:
    """`cc` and `cxx` are the user's own choice, if any."""
    name, _, bits = target.partition(":")
    family = _FAMILIES[name]
    emulator, gcc = f"qemu-{family.processor}", f"{family.processor}-linux-gnu-gcc"
    found = next(filter(shutil.which, (emulator, f"{emulator}-static")), None)
    # Clang, too, takes the C library and the linker from gcc's package.
    needed = {
        gcc: (f"g++-{family.processor}-linux-gnu", cc or cxx or shutil.which(gcc)),
        emulator: ("qemu-user", found),
    }
    if missing := {tool: package for tool, (package, is_there) in needed.items() if not is_there}:
        raise UsageError(
            f"--target {target} needs {' and '.join(missing)}; on Debian or Ubuntu: "
            f"apt-get install {' '.join(missing.values())}",
            "--target",
        )
    if not (cc or cxx):
        cc = "clang" if name == "rvv" and shutil.which("clang") and not _has_rvv_intrinsics(gcc) else gcc
    cpu = f" -cpu {family.cpu.format(bits=bits, bytes=int(bits or 0) // 8)}" if family.cpu else ""
    return Toolchain(_aimed(cc, "--cc", target, family), _aimed(cxx, "--cxx", target, family), f"{found}{cpu}")


def vector_advice(errors: str, target: Target) -> Iterator[str]:
    """Yields what to install, if these errors come of a compiler that is too old for RISC-V's vector intrinsics."""
    if target.processor != "riscv64":
        return
    if re.search(r"riscv_vector\.h'?:? (No such|file not)", errors):
        yield "RISC-V's vector intrinsics need clang or gcc 13; on Debian or Ubuntu: apt-get install clang"
    elif re.search(r"(implicit declaration|undeclared|undefined).*__riscv_v", errors):
        yield "intrinsics whose names start with __riscv_ need clang 16 or gcc 13; name one, as in --cc clang-16"


def _aimed(command: str, flag: str, target: str, family: _Family) -> str:
    """Returns a compiler's command with the flags for the target. Its own come last, and so win."""
    if not command.strip():
        return ""
    try:
        program, *own = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"{flag} is no command: {error}", flag) from None
    is_clang = "clang" in os.path.basename(program)
    if not is_clang and family.processor not in _answer(command, "-dumpmachine"):
        raise UsageError(
            f"{flag} {command!r} does not build for --target {target}; leave it out, or name clang or a cross compiler",
            flag,
        )
    flags = [f"--target={family.processor}-linux-gnu" if is_clang else "", family.march]
    # A launcher such as ccache takes the compiler as its first word.
    start = next((at for at, word in enumerate(own) if word.startswith("-")), len(own))
    return shlex.join([program, *own[:start], *filter(None, flags), *own[start:]])


def _has_rvv_intrinsics(gcc: str) -> bool:
    """They came with gcc 13."""
    return os.path.isabs(_answer(gcc, "-print-file-name=include/riscv_vector.h"))


def _answer(command: str, question: str) -> str:
    try:
        return call_compiler(Tools(cc=command), "c", [question]).strip()
    except CompileError:
        return ""
