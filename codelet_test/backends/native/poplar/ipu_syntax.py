"""Rewrites what only an IPU's compiler accepts, inline assembly above all, in a source's preprocessed text."""

import os
import re

from codelet_test.backends.native.compiler_errors import not_run_symbol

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
    """Where the statement ends, and what replaces it."""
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
