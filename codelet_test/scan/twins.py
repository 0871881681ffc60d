"""Pairs each variant of a kernel with its plain twin, by their names and prototypes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from codelet_test.model.scanned import Function

_PLAIN = ("generic", "ref", "reference", "scalar", "c", "naive", "plain", "portable", "fallback")
_INSTRUCTIONS = (
    r"mmx\w*|s?sse\w*|avx\w*|fma\d?|f16c|xop|amx\w*|vnni|bmi2?|x86"
    r"|neon\w*|asimd|sve2?|rvv\w*|arm\d*|aarch64|vsx|altivec|lsx|lasx|wasm\w*"
)
# Words that say how a variant is written, and nothing of what it computes.
_MANNER = re.compile(
    rf"{_INSTRUCTIONS}|{'|'.join(_PLAIN)}|a|u|(un)?aligned|simd\d*|vec|vector(i[sz]ed)?|opt|optimi[sz]ed|asm|intrin\w*"
    r"|unroll(ed)?\d*|omp|tiled|blocked|[uxv]?\d+x?|acc\d+"
)


class Pairing(NamedTuple):
    twin: Function
    # If not, the rest of the variant's name may mean another operation, and only their results can tell.
    is_sure: bool


def words_of(name: str) -> list[str]:
    return [
        word
        for word in re.split(r"_|::|(?<=[a-z0-9])(?=[A-Z][a-z]|SSE|AVX|NEON)", name)
        for word in [word.lower()]
        if word
    ]


def pairings(functions: Sequence[Function]) -> dict[Function, list[Pairing]]:
    """Returns for each variant the functions that may be its twin, the likeliest first."""
    alike: dict[tuple[object, ...], list[Function]] = {}
    for function in functions:
        if not function.refusal:
            alike.setdefault(function.prototype, []).append(function)
    found = {}
    for group in alike.values():
        words = {each: words_of(each.name) for each in group}
        stems = {each: _stem(words[each]) for each in group if not each.lacks}
        for function in group:
            candidates = [
                (twin, rest) for twin, stem in stems.items() if (rest := _rest(words[function], stem)) is not None
            ]
            candidates.sort(key=lambda pair: _preference(pair[0], words[pair[0]], stems[pair[0]], function))
            own = [twin for twin, _ in candidates].index(function) if function in stems else len(candidates)
            # A function that is the plainest of its own stem is a twin, or has none.
            is_plain = function in stems and len(stems[function]) < len(words[function])
            chosen = [
                Pairing(twin, all(map(_MANNER.fullmatch, rest)))
                for at, (twin, rest) in enumerate(candidates)
                if twin is not function and (at < own or not is_plain) and _may_be_twin(words[twin], stems[twin], rest)
            ]
            if chosen:
                found[function] = chosen
    return found


def _stem(words: list[str]) -> list[str]:
    """Returns a plain twin's name without the word that says so, and that for its alignment."""
    for at in (len(words) - 1, 0, len(words) - 2):
        if (
            len(words) > 1
            and words[at] in _PLAIN
            and (words[at] not in ("c", "scalar") or at != len(words) - 2)
            and (at or words[at] != "c")
        ):
            stem = words[:at] + words[at + 1 :]
            return stem[:-1] if stem[1:] and stem[-1] in ("a", "u") else stem
    return words


def _rest(words: list[str], stem: list[str]) -> list[str] | None:
    """Returns the words of a name besides those of the stem, or None if it does not have them all, in order."""
    rest, position = [], 0
    for word in words:
        if position < len(stem) and word == stem[position]:
            position += 1
        elif 0 < position < len(stem) and not _MANNER.fullmatch(word):
            return None
        else:
            rest.append(word)
    return rest if position == len(stem) else None


def _may_be_twin(words: list[str], stem: list[str], rest: list[str]) -> bool:
    """A function whose name does not say that it is plain is a twin only of one whose name says how it is written."""
    if len(stem) < len(words):
        return True
    is_variant = any(re.fullmatch(_INSTRUCTIONS, word) for word in words)
    return (
        not is_variant
        and bool(rest)
        and all(_MANNER.fullmatch(word) and word not in _PLAIN and word.isidentifier() for word in rest[:1])
        and all(map(_MANNER.fullmatch, rest))
    )


def _preference(twin: Function, words: list[str], stem: list[str], variant: Function) -> tuple[object, ...]:
    return -len(stem), len(stem) == len(words), twin.path != variant.path, len(words), twin.name


def alignment_of(function: Function) -> int:
    """Returns the alignment that a name such as `add_a_avx` asks for, or 0."""
    words = words_of(function.name)
    marks = [
        at
        for at, word in enumerate(words)
        if word in ("a", "aligned") and at and all(map(_MANNER.fullmatch, words[at + 1 : at + 2]))
    ]
    if not marks or (words[marks[-1]] == "a" and marks[-1] == len(words) - 1 and not function.vector_bytes):
        return 0
    after = " ".join(words)
    named = [
        size
        for pattern, size in ((r"\bavx_?512", 64), (r"\bavx", 32), (r"\b(s?sse|neon)", 16))
        if re.search(pattern, after)
    ]
    return max(function.vector_bytes, *named[:1]) if named else function.vector_bytes or 64
