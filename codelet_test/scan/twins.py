"""Pairs each variant of a kernel with its plain twin, by their names and prototypes."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from codelet_test.model.scanned import Function

_PLAIN = (
    "generic", "ref", "reference", "scalar", "c", "naive", "plain", "portable", "fallback", "serial", "baseline",
    "gold", "golden", "nosimd", "slow", "cpu", "host",
)  # fmt: skip
_INSTRUCTIONS = re.compile(
    r"mmx\w*|s?sse\d*[a-z]?|avx\w*|fma\d?|f16c|xop|amx\w*|vnni|bmi2?|x86|haswell|skylake\w*|icelake|simd\d*"
    r"|neon\w*|asimd|sve2?|rvv\w*|arm\d+|aarch64|vsx|altivec|lsx|lasx|wasm\w*"
)
# Words that say how a variant is written, and nothing of what it computes.
_MANNER = re.compile(
    rf"{_INSTRUCTIONS.pattern}|{'|'.join(_PLAIN)}|a|u|arm|(un)?aligned|vec|vector(i[sz]ed)?|opt|optimi[sz]ed|fast|asm"
    r"|intrin\w*|unroll(ed)?\d*|omp|parallel|tiled|blocked|cuda|gpu|[uxv]\d+|acc\d+"
)
# Words that make another operation of it, though most results may be the same.
_ANOTHER_OPERATION = re.compile(
    r"sat|saturat\w+|wrap\w*|clamp\w*|clip\w*|capped|round\w*|trunc\w*|floor|ceil|abs|leaky|relu|conj\w*|safe|(un)?signed"
)
_VECTOR_BYTES = (("avx512", 64), ("avx", 32), ("sse", 16), ("ssse", 16), ("neon", 16))
_BETWEEN_WORDS = re.compile(r"[_<>, ]|::|(?<=[a-z0-9])(?=[A-Z][a-z]|SSE|SSSE|AVX|NEON|SIMD|C$)")


class Pairing(NamedTuple):
    twin: Function
    # If not, the rest of the variant's name may mean another operation, and only their results can tell.
    is_sure: bool


class _Name(NamedTuple):
    words: list[str]
    # The words without those which say that it is plain, if any does.
    stem: list[str]

    @property
    def is_marked_plain(self) -> bool:
        return len(self.stem) < len(self.words)


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _BETWEEN_WORDS.split(name) if word]


def plain_name(name: str) -> str:
    """Returns a name without the last words, if they say only how it is written: `add` for `add_fast`."""
    words = words_of(name)
    while words[1:] and (_MANNER.fullmatch(words[-1]) or words[-1] in ("numba", "numpy", "torch", "jit", "kernel")):
        words.pop()
    return "_".join(words)


def pairings(functions: Sequence[Function]) -> dict[Function, list[Pairing]]:
    """Returns for each variant the functions that may be its twin, the likeliest first."""
    alike: dict[tuple[object, ...], dict[Function, _Name]] = {}
    for function in (each for each in functions if not each.refusal):
        words = words_of(function.name)
        alike.setdefault(function.prototype, {})[function] = _Name(words, _stem(words))
    found = {function: list(_twins_of(function, names)) for names in alike.values() for function in names}
    return {function: twins for function, twins in found.items() if twins}


def _twins_of(variant: Function, names: dict[Function, _Name]) -> Iterator[Pairing]:
    own = names[variant]
    rests = {twin: _rest(own.words, name.stem) for twin, name in names.items() if not twin.lacks}

    def preference(twin: Function) -> tuple[object, ...]:
        name = names[twin]
        return -len(name.stem), not name.is_marked_plain, twin.path != variant.path, len(name.words), twin.name

    for twin in sorted((each for each, rest in rests.items() if rest is not None), key=preference):
        rest = rests[twin] or []
        if twin is variant and own.is_marked_plain:
            return  # It is the plainest of its own stem.
        if twin is variant or any(map(_ANOTHER_OPERATION.fullmatch, rest)):
            continue
        if names[twin].is_marked_plain or _is_bare_twin(names[twin].words, rest):
            yield Pairing(twin, _says_only_how(rest))


def _stem(words: list[str]) -> list[str]:
    """Returns a plain twin's name without the word that says so, nor those about its alignment or unrolling."""
    marks = [at for at, word in enumerate(words) if word in _PLAIN]
    if not marks or len(words) == 1:
        return words
    before, after = words[: marks[-1]], words[marks[-1] + 1 :]
    # `mul_scalar_avx` multiplies by a scalar, and `c_abs` is about complex numbers.
    if any(map(_INSTRUCTIONS.fullmatch, after)) or (after and words[marks[-1]] == "c" and not before):
        return words
    if before[1:] and before[-1] in ("a", "u"):
        before.pop()
    while before and after and _MANNER.fullmatch(after[-1]):
        after.pop()
    return before + after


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


def _is_bare_twin(words: list[str], rest: list[str]) -> bool:
    """A function whose name does not say that it is plain is a twin only of one whose name says how it is written."""
    says_how = any(_MANNER.fullmatch(word) and word not in _PLAIN for word in rest[:1])
    return says_how and not any(map(_INSTRUCTIONS.fullmatch, words))


def _says_only_how(rest: list[str]) -> bool:
    """What follows the name of its instructions, as in `add_avx2_masked`, is about how a variant is written too."""
    first_other = next((at for at, word in enumerate(rest) if not _MANNER.fullmatch(word)), None)
    return first_other is None or any(map(_INSTRUCTIONS.fullmatch, rest[:first_other]))


def alignment_of(function: Function) -> int:
    """Returns the alignment that a name such as `add_a_avx` asks for, or 0."""
    words = words_of(function.name)
    named = (size for start, size in _VECTOR_BYTES if any(word.startswith(start) for word in words))
    vector_bytes = max(function.vector_bytes, next(named, 0))
    for at, word in enumerate(words[1:], 1):
        is_beside_a_manner = any(map(_MANNER.fullmatch, (words[at - 1], *words[at + 1 : at + 2])))
        if word == "aligned" or (word == "a" and (is_beside_a_manner or (vector_bytes and not words[at + 1 :]))):
            return vector_bytes or _VECTOR_BYTES[0][1]
    return 0
