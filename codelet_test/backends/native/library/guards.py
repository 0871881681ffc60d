"""Reads which instructions a function is for from the `#if` lines around it, and gives the flags that enable it."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from codelet_test.backends.common.compiler import CompileError, Tools, call_compiler
from codelet_test.backends.native.target import target_of


class Feature(NamedTuple):
    """A set of instructions: how a macro's name ends, the compiler's own macro for it, and the flag that gives it."""

    processor: str
    ending: str
    macro: str
    flag: str
    vector_bytes: int

    @property
    def name(self) -> str:
        return self.macro.strip("_").replace("ARM_FEATURE_", "").replace("riscv_vector", "RVV")


def _x86(name: str, vector_bytes: int, ending: str = "") -> Feature:
    macro = re.sub(r"[.-]", "_", name).upper()
    return Feature("x86_64", ending or macro.replace("_", "_?"), f"__{macro}__", f"-m{name}", vector_bytes)


# A function may use all that stand before its own.
FEATURES = (
    Feature("", "GENERIC|SCALAR|PORTABLE", "", "", 0),
    _x86("mmx", 8), _x86("sse", 16), _x86("sse2", 16), _x86("sse3", 16), _x86("ssse3", 16),
    _x86("sse4.1", 16, "SSE4(_?1)?"), _x86("sse4.2", 16), _x86("popcnt", 16),
    Feature("x86_64", "SSE4_?A", "__SSE4A__", "-msse4a", 16), _x86("avx", 32),
    _x86("f16c", 32), _x86("fma", 32, "FMA3?"), _x86("avx2", 32), _x86("bmi2", 32), _x86("fma4", 32), _x86("xop", 32),
    _x86("avx512f", 64, "AVX_?512F?"),
    *(_x86(f"avx512{name}", 64, f"AVX_?512_?{name.upper()}")
      for name in ("cd", "dq", "bw", "vl", "vnni", "vbmi", "bf16", "fp16")),
    _x86("avxvnni", 32, "AVX_?VNNI"), _x86("amx-tile", 64, "AMX(_?TILE)?"), _x86("amx-int8", 64), _x86("amx-bf16", 64),
    Feature("aarch64", "NEON(V8)?|ASIMD", "__ARM_NEON", "", 16), Feature("aarch64", "SVE", "__ARM_FEATURE_SVE", "", 16),
    Feature("aarch64", "SVE2", "__ARM_FEATURE_SVE2", "", 16), Feature("riscv64", "RVV", "__riscv_vector", "", 16),
)  # fmt: skip
_DIRECTIVE = re.compile(r"[ \t]*#[ \t]*(if|ifdef|ifndef|elif|else|endif|define)\b(.*)")
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_ENABLING = r"(\w*_)?(HAVE|HAS|USE|WITH|ENABLE)?({})(_(ENABLED|SUPPORT|SUPPORTED|AVAILABLE))?"
_SWITCHES_OFF = re.compile(r"(^|_)(NO|DISABLED?|WITHOUT|INCLUDED)_")


class Guard(NamedTuple):
    macro: str
    feature: Feature

    @property
    def family(self) -> str:
        """Returns the first word of a library's macro. The compiler's own have none."""
        return self.macro.partition("_")[0]

    @property
    def flags(self) -> tuple[str, ...]:
        """A macro of the compiler's own is defined by the flag."""
        definition = "" if self.macro.startswith("__") else f"-D{self.macro}"
        # Every processor with AVX-512 has FMA, and code for one takes that for granted.
        implied = "-mfma" if definition and self.feature.flag == "-mavx512f" else ""
        return tuple(filter(None, (definition, self.feature.flag, implied)))


class Guards:
    """The conditions of one file that name instructions."""

    def __init__(self, text: str, processor: str, included: Iterable[str] = ()) -> None:
        """`included` has the texts of the headers that it includes."""
        # For each condition, the lines that it governs.
        self._ranges: list[tuple[range, list[Guard]]] = []
        self._processor, self._defined = processor, set[str]()
        self._included = included
        opened: list[tuple[int, str]] = []
        for number, directive, rest in _directives(text):
            if directive in ("elif", "else", "endif") and opened:
                start, condition = opened.pop()
                self._ranges.append((range(start, number), list(self._guards_in(condition))))
            if directive == "define":
                self._defined.update(re.findall(r"\w+", rest)[:1])
            elif directive != "endif":
                opened.append((number, "" if directive in ("ifndef", "else") else rest))

    @cached_property
    def every(self) -> list[Guard]:
        """Returns them in the order of `FEATURES`. A macro that the file defines itself is its own affair."""
        found = {guard for _, guards in self._ranges for guard in guards if guard.macro not in self._defined}
        found.update(list(self._implied_by(found)))
        return sorted(found, key=lambda guard: (_rank(guard), guard.macro))

    def _implied_by(self, own: set[Guard]) -> Iterator[Guard]:
        """Yields its headers' macros for older instructions: a build that defines HAVE_AVX defines HAVE_SSE too."""
        newest = {each.family: _rank(each) for each in sorted(own, key=_rank) if each.family}
        headers = [_guards_of_header(text, self._processor) for text in self._included] if newest else []
        defined = self._defined.union(*(header._defined for header in headers))
        for guard in (guard for header in headers for guard in header.every):
            if _rank(guard) <= newest.get(guard.family, -1) and guard.macro not in defined:
                yield guard

    def around(self, line: int) -> list[Guard]:
        own = {guard for lines, guards in self._ranges if line in lines for guard in guards}
        return [guard for guard in self.every if guard in own]

    def _guards_in(self, condition: str) -> Iterator[Guard]:
        # What a `!` denies must stay undefined.
        for macro in re.findall(r"\w+", re.sub(r"!\s*(defined\s*)?(\([^()]*\)|\w+)", "", condition)):
            if feature := _feature_named_by(macro, self._processor):
                yield Guard(macro, feature)


@cache
def _feature_named_by(macro: str, processor: str) -> Feature | None:
    is_librarys = not (macro.startswith("__") or _SWITCHES_OFF.search(macro))
    for feature in (each for each in FEATURES if each.processor in ("", processor)):
        if macro == feature.macro or (is_librarys and re.fullmatch(_ENABLING.format(feature.ending), macro)):
            return feature
    return None


_guards_of_header = lru_cache(256)(Guards)


def _rank(guard: Guard) -> int:
    return FEATURES.index(guard.feature)


def flags_of(guards: Iterable[Guard]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(flag for guard in guards for flag in guard.flags))


def widest_architecture(guards: Iterable[Guard]) -> tuple[str, ...]:
    """Returns the flag that brings to light the functions for vectors which only an -march enables."""
    flags = {"SVE": "-march=armv8.6-a+sve2", "SVE2": "-march=armv8.6-a+sve2", "RVV": "-march=rv64gcv"}
    return tuple({flags[guard.feature.name] for guard in guards if guard.feature.name in flags})


@cache
def available_macros(tools: Tools, flags: tuple[str, ...]) -> frozenset[str]:
    """Returns the compiler's macros for all that the processor has, or that these flags say an emulator has."""
    target = target_of(tools, "c")
    chosen = [flag for flag in flags if flag.startswith(("-march=", "-mcpu="))] if tools.runner else []
    try:
        text = call_compiler(tools, "c", [*(chosen or [target.all_instructions]), "-dM", "-E", "-x", "c", "/dev/null"])
    except CompileError:
        text = call_compiler(tools, "c", ["-dM", "-E", "-x", "c", "/dev/null"])
    return frozenset(["", *re.findall(r"#define (\w+)", text)])


def _directives(text: str) -> Iterator[tuple[int, str, str]]:
    code = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    lines = code.split("\n")
    for number, line in enumerate(lines):
        if match := _DIRECTIVE.match(line):
            rest, further = match[2], number + 1
            while rest.endswith("\\") and further < len(lines):
                rest, further = rest[:-1] + lines[further], further + 1
            yield number + 1, match[1], rest
