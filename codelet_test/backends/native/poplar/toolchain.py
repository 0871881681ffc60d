"""The flags with which the system's compiler takes a Poplar source."""

import os
import re
import tempfile
from pathlib import Path

from codelet_test.backends.common.build_inputs import BuildInputs
from codelet_test.backends.common.compiler import CompileError, Tools, call_compiler, identity
from codelet_test.backends.native import cache
from codelet_test.errors import UsageError

FOLDER = Path(__file__).parent
# What the compiler calls the generated part of the probe.
PROBE_NAME = "the search for fields"
_MOST_LINES = 25

# Fields are often private, `char` is signed on an IPU, and codelets cast pointers freely.
_FLAGS = (f"-I{FOLDER / 'include'}", "-fno-access-control", "-fsigned-char", "-fno-strict-aliasing", "-Wno-attributes")
# Some files include the SDK's headers without their folder.
_LAST_RESORT = ("-idirafter", str(FOLDER / "include" / "poplar"))
_POPC = ("-include", str(FOLDER / "include" / "popc.hpp"))
# Codelets convert freely between half and float and between vectors of one size, and some say `register`.
_CONVERTING = ("-flax-vector-conversions", "-Wno-narrowing", "-Wno-register")
# Those of a Mk2 IPU.
IPU_FLAGS = ("-D__IPU__", "-D__IPU_ARCH_VERSION__=2", "-D__IPU_REPEAT_COUNT_SIZE__=16")
_NATIVE_FP16 = ("-Xclang", "-fnative-half-type", "-Xclang", "-fallow-half-arguments-and-returns")


def poplar_flags(tools: Tools) -> tuple[str, ...]:
    macros = dict(re.findall(r"#define (\w+) (.*)", _predefined(tools)))
    flags = [*_FLAGS, *_CONVERTING, *_LAST_RESORT, *_POPC]
    if macros.get("__cplusplus", "") < "201703":
        flags.append("-std=gnu++17")
    if "__clang__" not in macros:
        # Poplar's compiler is a clang, which accepts more.
        flags.append("-fpermissive")
        if "__ARM_FP16_FORMAT_IEEE" not in macros:
            flags.append("-D__fp16=half")
    elif not {"__FLT16_MAX__", "__ARM_FP16_FORMAT_IEEE"} & set(macros):
        flags += _NATIVE_FP16
    return tuple(flags)


def compile_failure(name: str, error: CompileError) -> UsageError:
    """The compiler's own words, from the first error on."""
    lines = str(error).replace(f"{os.getcwd()}/", "").splitlines()
    first = next((index for index, line in enumerate(lines) if "error" in line), 0)
    # An error in the probe only follows from one in the user's code, if there is one.
    shown = [line for line in lines[first:] if not line.startswith(PROBE_NAME)][:_MOST_LINES]
    shown = shown if any("error" in line for line in shown) else lines[first:][:_MOST_LINES]
    if missing := re.search(r"error: '?([^\s':]+)(?:: No such file|' file not found)", str(error)):
        shown.append(_about_missing(missing[1]))
    elif re.search(r"__vector\(|designator order", str(error)):
        shown.append("Poplar's compiler is a clang, which accepts more than gcc does; try --cxx clang++")
    return UsageError("\n".join([f"{name} does not compile:", *shown]))


def _about_missing(header: str) -> str:
    if re.match(r"(poplar|pop(ops|util|lin|nn|rand|art)|gcl|arch|colossus)/|ipu_\w+$|__\w+\.h$", header):
        return f"{header} is a header of the Poplar SDK that has no stand-in; docs/poplar.md lists those that have one"
    return "give the folder that holds it with --cflags=-IFOLDER"


def _predefined(tools: Tools) -> str:
    key = cache.key_of("predefined macros", identity(tools, "c++"))
    if not (found := cache.find(key)):
        with tempfile.TemporaryDirectory(dir=cache.folder()) as scratch:
            target = Path(scratch, "macros")
            try:
                call_compiler(tools, "c++", ["-dM", "-E", "-x", "c++", os.devnull, "-o", str(target)])
            except CompileError as error:
                raise compile_failure("an empty C++ file", error) from None
            found = cache.keep(key, target, BuildInputs())
    return Path(found.path).read_text(errors="replace")
