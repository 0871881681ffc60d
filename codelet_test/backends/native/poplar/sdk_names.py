"""Declares the names that Poplar's compiler knows and a source uses: vector types, `rptsize_t` and intrinsics."""

import re
from collections.abc import Callable, Iterator

from codelet_test.backends.native.compiler_errors import not_run_symbol
from codelet_test.backends.native.poplar.toolchain import FOLDER

_TYPE = r"\b(?:(?:half|float|u?int|u?short|u?char|long|longlong)[248]|rptsize_t)\b"
_DECLARATION = (
    r"\b(?:struct|class|union|using)\s+(?:alignas\s*\(\w+\)\s*)?{0}\b|\btypedef\b[^;]*\b{0}\s*(?:;|\[|__attribute)"
    r"|\}}\s*{0}\s*;|\b(?:auto|int|unsigned|float|half)\s+{0}\s*[=;(]"
)
_INTRINSIC = re.compile(r"\b(?:__builtin_(?:ipu|colossus)_|(?<![\w:])(?:::)?ipu::)\w+(?=\s*[(<])")
# Intrinsics that are not modelled, as a file calls them after `using namespace ipu`.
_UNQUALIFIED = re.compile(
    r"(?<![\w:.>])(f(?:16|32)v\d\w+|urand(?:32|64|_f16|_f32)|gina|cmac|rmask|tapack|uput|uget|bitrev8|swap8)(?=\s*\()"
)
# The C names of the functions in the namespace `ipu`, such as half2_fmax and ipu_half4_load_postinc.
_C_FUNCTION = re.compile(r"\b((?:half[24]?|float[24])_(\w+)|ipu_[a-z]+[24]?_((?:load|store)_postinc))(?=\s*\()")
# Describes the tile, and matters only to code that is refused.
_CONSTANT = re.compile(r"\b(?:CSR_[WSC]_\w+__\w+|CSR_UPPER_MASK|(?:TFPU|TMEM)_[A-Z0-9_]+)\b")
# What the intrinsics that are not modelled return, by the end of their names. The first match counts.
_RESULTS = (
    (r"_tapack", "ct_uint2"),
    (r"urand64", "unsigned long long"),
    (r"urand_f16", "half"),
    (r"urand_f32|ugetf", "float"),
    (r"f32class", "int"),
    (r"v2class", "ct_short2"),
    (r"v4class", "ct_short4"),
    (r"f32v2\w+|axpy", "ct_float2"),
    (r"f16v2(gina|grand)", "ct_half2"),
    (r"f16v4rmask", "ct_half4"),
    (r"urand32|uget|scount_[lu]|tile_id|bitrev8|cms|swap8|sort8\w*|roll8l", "unsigned"),
    (r"vertex_base", "void *"),
)


def declarations(code: str, modelled: Callable[[], set[str]]) -> list[str]:
    """The lines to put before the source. `modelled` gives the names that the stand-ins define."""
    lines = list(_types(code))
    names = {name.lstrip(":") for name in _INTRINSIC.findall(code)}
    if re.search(r"\busing\s+namespace\s+ipu\b", code):
        names |= {f"ipu::{name}" for name in _UNQUALIFIED.findall(code)}
    intrinsics = [name for name in sorted(names) if not _is_users_function(name, code)]
    if intrinsics:
        lines.append(_include("ipu_intrinsics"))
        known = modelled()
        if others := [name for name in intrinsics if name.removeprefix("ipu::") not in known]:
            lines += [_include("not_run.hpp"), *map(_not_run, others)]
    for name, maths, access in sorted(set(_C_FUNCTION.findall(code))):
        if (maths or access) in modelled() and not _is_users_function(name, code):
            lines += [_include("ipu_intrinsics"), _forwarding(name, maths or access)]
    for name in sorted(set(_CONSTANT.findall(code))):
        if not re.search(rf"\b{name}\s*=(?!=)", code):
            lines += [_include("arch/gc_tile_defines.h"), *_constant(name, modelled())]
    return lines


def _types(code: str) -> Iterator[str]:
    if names := sorted(set(re.findall(_TYPE, code))):
        outer = _outside_classes_and_functions(code)
        yield from (_include("short_vectors.hpp"), _include("poplar/Loops.hpp"))
        for name in names:
            if not re.search(_DECLARATION.format(name), outer):
                yield f"typedef ct_{name} {name}; namespace poplar {{ using ::{name}; }}"


def _outside_classes_and_functions(code: str) -> str:
    kept = []
    # For each open brace, whether it is a namespace's.
    scopes: list[bool] = []
    for text, brace in re.findall(r"([^{}]*)([{}]|\Z)", code):
        if all(scopes):
            kept.append(text + " {} " if brace == "{" else text)
        if brace == "{":
            scopes.append(bool(re.search(r"\b(?:namespace\b[\s\w:]*|extern\s*)$", text)))
        elif scopes:
            scopes.pop()
    return "".join(kept)


def _is_users_function(name: str, code: str) -> bool:
    """Files define intrinsics for the targets that lack them, and some have a namespace `ipu` of their own."""
    word = name.removeprefix("ipu::")
    if word != name and not re.search(r"\bnamespace\s+ipu\s*[{:]", code):
        return False
    declared = rf"(?:[\w>*&]\s+|[*&]){word}\s*\([^=;]*?\)\s*(?:noexcept\s*)?[{{;]|\b(?:struct|class|using)\s+{word}\b"
    return bool(re.search(declared, re.sub(r"=[^;{]*;", ";", _outside_classes_and_functions(code))))


def _not_run(name: str) -> str:
    result = next((result for pattern, result in _RESULTS if re.search(f"(?:{pattern})$", name)), "ct_unknown")
    word = name.removeprefix("ipu::")
    reference = f'__asm__ volatile(".long {not_run_symbol(name)}");'
    body = f"(const A &...) {{ {reference} {result} result{{}}; return result; }}"
    forms = [f"template <{first}, class... A> {result} {word}{body}" for first in ("auto...", "class")]
    namespace = "inline namespace ct_builtins" if word == name else "namespace ipu"
    return f"{namespace} {{ {' '.join(forms)} }}"


def _forwarding(name: str, function: str) -> str:
    return f"template <class... A> auto {name}(A... values) {{ return ipu::{function}(values...); }}"


def _constant(name: str, known: set[str]) -> Iterator[str]:
    if name not in known:
        yield f'extern const unsigned {name} __asm__("{not_run_symbol(name)}");'


def _include(name: str) -> str:
    return f'#include "{FOLDER / "include" / name}"'
