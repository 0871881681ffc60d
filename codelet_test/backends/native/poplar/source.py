"""Preprocesses a Poplar source with the system's compiler, and tells the user's own parts from the headers'."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from codelet_test.backends.common.build_inputs import BuildInputs
from codelet_test.backends.common.compiler import CompileError, Tools, call_compiler, compile_object, identity
from codelet_test.backends.native import cache
from codelet_test.backends.native.poplar.dialect import FOLDER, declarations, for_the_host
from codelet_test.backends.native.shim import include_lines
from codelet_test.backends.native.target import target_of
from codelet_test.errors import UsageError

_MARKER = re.compile(r'^(# \d+ "(.*)"([ \d]*)\n)', re.MULTILINE)
_NOT_CODE = re.compile(
    r"""R"(\w*)\((?s:.*?)\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.[0-9a-fA-F]*|[^'\\\n])'|^#.*""", re.MULTILINE
)
# Preprocessing leaves the macros in these as they are, and drops their definitions.
_LOOP_PRAGMA = re.compile(r"^[ \t]*#\s*pragma\s+(?:(?:no)?unroll|clang\s+loop|GCC\s+unroll).*", re.MULTILINE)
_INCLUDE = re.compile(r"^#\s*include.*", re.MULTILINE)
_MAY_BE_IPU_SYNTAX = re.compile(r"\b(?:__)?(?:asm|target(?=_*\s*\(\s*\)))(?:__)?\b|\bext_vector_type\b")
_VERTEX_BASE = re.compile(r"\b(?:Multi|Supervisor)?Vertex(?:If)?\b")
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


class _Part(NamedTuple):
    """The text from one line marker to the next."""

    marker: str
    path: str
    # 1 enters a file, 2 returns to one, and 3 says that it is the system's.
    marks: list[str]
    text: str


class Source:
    def __init__(self, path: str, includes: tuple[str, ...], cflags: tuple[str, ...], tools: Tools) -> None:
        self.path, self.tools = path, tools
        self.target = target_of(tools, "c++")
        self.flags = (*poplar_flags(tools), *cflags)
        # What brings the user's code into a program.
        self.lines = include_lines(includes, path)
        try:
            self._read_for_some_target()
            if _MAY_BE_IPU_SYNTAX.search(self.code):
                self.lines = [for_the_host(self._own_text(), self.target.is_clang)]
            self.lines = [*declarations(self.code, self._modelled_names), *self.lines]
            self._parts = self._preprocessed(self.lines)
        except CompileError as error:
            raise compile_failure(path, error) from None

    @cached_property
    def files_with_ipu_branches(self) -> list[str]:
        paths = dict.fromkeys(part.path for part in self._parts if part.path in self._own and os.path.isfile(part.path))
        branch = re.compile(rb"^\s*#\s*(?:el)?if.*\b__IPU__\b", re.MULTILINE)
        return [os.path.basename(path) for path in paths if branch.search(Path(path).read_bytes())]

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """They name what a pass on the host says nothing about."""
        if "-D__IPU__" in self.flags and "-U__IPU__" not in self.flags:
            return ("the __IPU__ branches were run, with the host's arithmetic in place of the IPU's",)
        names = self.files_with_ipu_branches
        if not names:
            return ()
        shown = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
        return (f"the __IPU__ branches of {shown} were not run, only the code for other targets",)

    def edited(self, edit: Callable[[str], str]) -> str:
        """Returns the whole translation unit, with `edit` applied to the user's parts."""
        return "".join(
            part.marker + (edit(_LOOP_PRAGMA.sub("", part.text)) if part.path in self._own else part.text)
            for part in self._parts
        )

    def is_accepted(self) -> bool:
        """Returns whether the compiler finds no error in it."""
        text = self.edited(lambda text: text)

        def write_errors(errors: Path) -> None:
            unit = errors.with_name("unit.ii")
            unit.write_bytes(os.fsencode(text))
            errors.touch()
            try:
                call_compiler(self.tools, "c++", [str(unit), *self.flags, "-w", "-fsyntax-only"])
            except CompileError as error:
                errors.write_text(str(error))

        return not cache.contents(cache.key_of("accepted", text, self.flags, identity(self.tools, "c++")), write_errors)

    def _read_for_some_target(self) -> None:
        """A file that has no code for other targets is read as for an IPU."""
        if not any("__IPU__" in flag for flag in self.flags):
            try:
                self._read()
                if _VERTEX_BASE.search(self.code):
                    return
            except CompileError as error:
                if not re.search(r"#\s*error", str(error)):
                    raise
        if "-U__IPU__" not in self.flags:
            self.flags = (*IPU_FLAGS, *self.flags)
        self._read()

    def _read(self) -> None:
        parts = self._preprocessed(self.lines)
        self._own = {part.path for part in parts if part.marks == ["1"] and not part.path.startswith(str(FOLDER))}
        # The user's code, without strings and pragmas.
        self.code = _NOT_CODE.sub(" ", "".join(part.text for part in parts if part.path in self._own))

    def _own_text(self) -> str:
        """Returns the user's files as one text with its macros expanded, which still includes the other headers."""
        pieces, last_include = [], ""
        for part in self._preprocessed(self.lines, "-dI", "-dD"):
            if part.path in self._own and not part.path.startswith("<"):
                last_include = [last_include, *_INCLUDE.findall(part.text)][-1]
                pieces.append(f'# {part.marker.split()[1]} "{_quoted(part.path)}"\n{_INCLUDE.sub("", part.text)}')
            elif "1" in part.marks or "2" in part.marks:
                if "1" in part.marks and last_include:
                    pieces.append(f"{last_include}\n")
                last_include = ""
        return "".join(pieces)

    def _modelled_names(self) -> set[str]:
        """Returns the functions and constants that the stand-ins for the IPU's headers define."""
        parts = self._preprocessed(["#include <ipu_intrinsics>"], "-dD")
        text = "".join(part.text for part in parts if re.match("ipu_|gc_tile", os.path.basename(part.path)))
        functions = re.findall(r"\b(\w+) ?\([^()]*\) *\{", re.sub(r"(?m)^#.*", "", text))
        return {*functions, *re.findall(r"#define (\w+)", text)} - {"if", "for", "constexpr"}

    def _preprocessed(self, lines: list[str], *extra_flags: str) -> list[_Part]:
        lines = [f'#include "{FOLDER / "harness" / "probe.hpp"}"', *lines, ""]
        flags = [*self.flags, *extra_flags, "-w", "-E"]

        def preprocess(target: Path) -> BuildInputs:
            unit = target.with_name("unit")
            unit.write_bytes(os.fsencode("\n".join(lines)))
            return compile_object(self.tools, "c++", str(unit), target, flags)

        key = cache.key_of("preprocessed", lines, flags, os.getcwd(), identity(self.tools, "c++"))
        pieces = _MARKER.split(os.fsdecode(cache.contents(key, preprocess)))[1:]
        return [
            _Part(marker, re.sub(r"\\(.)", r"\1", path), marks.split(), text)
            for marker, path, marks, text in zip(*(pieces[start::4] for start in range(4)), strict=True)
        ]


def _quoted(path: str) -> str:
    return re.sub(r'["\\]', r"\\\g<0>", path)


def read_source(path: str, includes: tuple[str, ...], cflags: tuple[str, ...], tools: Tools) -> Source:
    """Reads it in the usual way, unless that fails and another does not."""
    source = Source(path, includes, cflags, tools)
    alternatives = list(_alternatives(source, cflags))
    if not alternatives or source.is_accepted():
        return source
    for other_flags, other_tools in alternatives:
        with suppress(UsageError):
            other = Source(path, includes, other_flags, other_tools)
            if other.is_accepted():
                if other_tools != tools:
                    other.notes += ("compiled with clang++, since gcc rejects this file",)
                return other
    return source


def _alternatives(source: Source, cflags: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Tools]]:
    """Yields only those that may help, since each costs a trial compilation. The user's own choices stand."""
    compilers = [source.tools]
    is_open = source.tools == Tools() and not os.environ.get("CXX") and not source.target.is_clang
    # Poplar's compiler is a clang, so a file may use any of clang's extensions.
    if is_open and shutil.which("clang++"):
        compilers.append(replace(source.tools, cxx="clang++"))
        yield cflags, compilers[-1]
    if source.files_with_ipu_branches and not any("__IPU__" in flag for flag in source.flags):
        for tools in compilers:
            yield (*cflags, "-D__IPU__"), tools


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
    """Returns the compiler's own words, from the first error on."""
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
    def write_macros(target: Path) -> None:
        try:
            call_compiler(tools, "c++", ["-dM", "-E", "-x", "c++", os.devnull, "-o", str(target)])
        except CompileError as error:
            raise compile_failure("an empty C++ file", error) from None

    key = cache.key_of("predefined macros", identity(tools, "c++"))
    return cache.contents(key, write_macros).decode(errors="replace")
