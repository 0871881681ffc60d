"""The flags with which the system's compiler takes a Poplar source."""

import os
import re
import tempfile
from pathlib import Path

from codelet_test.devices.native import cache
from codelet_test.devices.native.compiler import CompileError, Tools, call_compiler, identity
from codelet_test.devices.native.inputs import Inputs
from codelet_test.errors import UsageError

FOLDER = Path(__file__).parent
# What the compiler calls the generated part of the probe.
PROBE_NAME = "the search for fields"
_MOST_LINES = 25

# Fields are often private, `char` is signed on an IPU, and codelets cast pointers freely.
_FLAGS = (f"-I{FOLDER / 'include'}", "-fno-access-control", "-fsigned-char", "-fno-strict-aliasing", "-Wno-attributes")
_POPC = ("-include", str(FOLDER / "include" / "popc.hpp"))
_NATIVE_FP16 = ("-Xclang", "-fnative-half-type", "-Xclang", "-fallow-half-arguments-and-returns")


def poplar_flags(tools: Tools) -> tuple[str, ...]:
    macros = dict(re.findall(r"#define (\w+) (.*)", _predefined(tools)))
    flags = [*_FLAGS, *_POPC, *["-std=gnu++17"] * (macros.get("__cplusplus", "") < "201703")]
    if "__clang__" not in macros:
        # Poplar's compiler is a clang, which accepts more.
        flags.append("-fpermissive")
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
    if re.search(r"__IPU|\bipu_|ipu::|#\s*error", "\n".join(shown)):
        shown.append("__IPU__ is not defined here, so the file needs a path for other targets")
    elif re.search("No such file|file not found", str(error)):
        shown.append("give the folder that holds it with --cflags=-IFOLDER")
    return UsageError("\n".join([f"{name} does not compile:", *shown]))


def _predefined(tools: Tools) -> str:
    key = cache.key_of("predefined macros", identity(tools, "c++"))
    if not (found := cache.find(key)):
        with tempfile.TemporaryDirectory(dir=cache.folder()) as scratch:
            target = Path(scratch, "macros")
            try:
                call_compiler(tools, "c++", ["-dM", "-E", "-x", "c++", os.devnull, "-o", str(target)])
            except CompileError as error:
                raise compile_failure("an empty C++ file", error) from None
            found = cache.keep(key, target, Inputs())
    return Path(found.path).read_text(errors="replace")
