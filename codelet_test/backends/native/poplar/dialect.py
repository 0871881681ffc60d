"""Stands in for what only Poplar's compiler knows: its types and intrinsics, and the IPU's inline assembly."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from codelet_test.backends.native.compiler_errors import not_run_symbol

FOLDER = Path(__file__).parent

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
_STRING = r'''R"(?P<fence>\w*)\((?P<raw>(?s:.*?))\)(?P=fence)"|"(?P<plain>(?:\\.|[^"\\\n])*)"'''
_TOKEN = re.compile(
    rf"(?m)^#.*|{_STRING}|'(?:\\.|[^'\\\n])'"
    r"|(?P<target>\b(?:__)?target(?:__)?\s*\(\s*\"(?:worker|supervisor|both)\"\s*\))"
    r"|(?P<assembly>\b(?:asm|__asm|__asm__)(?:\s+(?:__)?(?:volatile|inline|goto)(?:__)?)*\s*\()|[():]"
)
_CLANG_VECTOR = re.compile(
    r"(?P<head>(?:typedef\s+(?P<first>[\w: ]+?)\s+\w+|using\s+\w+\s*=\s*(?P<second>[\w: ]+?))"
    r"\s*__attribute__\s*\(\(\s*)ext_vector_type\s*\((?P<lanes>[^()]*)\)"
)
_MARKER = re.compile(r'(?m)^# (\d+) "(.*)"')


def declarations(code: str, modelled: Callable[[], set[str]]) -> list[str]:
    """Returns the lines to put before the source. `modelled` gives the names that the stand-ins define."""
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


def for_the_host(text: str, is_clang: bool) -> str:
    """Assembly becomes a reference that fails the link if a vertex reaches it. Lines keep their numbers."""
    if not is_clang:
        # gcc ignores clang's way to declare a vector, and would leave a scalar.
        text = _CLANG_VECTOR.sub(_as_sized_vector, text)
    pieces, done = [], 0
    for token in _TOKEN.finditer(text):
        if token.start() < done or not (token["target"] or token["assembly"]):
            continue
        end, replacement = (token.end(), "") if token["target"] else _statement(text, token)
        lines = re.findall(r'\n(?:# \d+ ".*)?', text[token.start() : end])
        pieces += [text[done : token.start()], replacement, *lines]
        done = end
    return "".join([*pieces, text[done:]])


def _as_sized_vector(found: re.Match[str]) -> str:
    return f"{found['head']}vector_size(({found['lanes']}) * sizeof({found['first'] or found['second']}))"


def _statement(text: str, opening: re.Match[str]) -> tuple[int, str]:
    """Returns where the statement ends, and what replaces it."""
    depth, end, template, has_operands = 1, len(text), "", False
    for token in _TOKEN.finditer(text, opening.end()):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        has_operands |= token[0] == ":"
        if not has_operands:
            template += token["raw"] or re.sub(r"\\[nt]", "\n", token["plain"] or "")
        if depth == 0:
            end = token.end()
            break
    if re.fullmatch(r"\$[\w:]+", template):
        # The register that a variable is to live in.
        return end, ""
    before = text[max(opening.start() - 80, 0) : opening.start()]
    names_a_symbol = re.fullmatch(r"\w+", template) and not has_operands and re.search(r"[\w)](?<!else) *\Z", before)
    if not template or (names_a_symbol and "volatile" not in opening[0]):
        return end, " ".join(re.sub(r'(?m)^# \d+ ".*', "", text[opening.start() : end]).split("\n"))
    code = re.sub(r"(?s:/\*.*?\*/)|(?:#|//).*", "", template)
    if not code.strip():
        return end, '__asm__("")'
    place = f"at {_place(text, opening.start())}"
    first = re.search(r"(?m)(?:^|[{;]|^\s*[.\w]+:)\s*([a-z]\w*)\b(?!:)", code)
    name = f"inline assembly ({first[1]} {place})" if first else f"inline assembly ({place})"
    return end, f'__asm__(".long {not_run_symbol(name)}")'


def _place(text: str, position: int) -> str:
    *_, marker = _MARKER.finditer(text, 0, position)
    line = int(marker[1]) + text.count("\n", marker.end(), position) - 1
    return f"{os.path.basename(marker[2])}:{line}"
