"""Rewrites a `--call` so that its functions are called through the trampoline that checks the calling convention."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from codelet_test.backends.calls.call import Call
from codelet_test.backends.native.build_spec import BuildRetry
from codelet_test.frozen import frozen

# As CT_SITES in runtime/call.h.
_MOST_SITES = 8
# With more, some go on the stack, and a lambda can't end with a jump to the function.
_MOST_LAMBDA_ARGUMENTS = 6

_NAME = r"[A-Za-z_]\w*(?:\s*<[\w\s:,<>*+-]*>)?"
_PATH = rf"(?:::)?{_NAME}(?:(?:::|\.|->){_NAME}|\[[^][]*\]|\(\)|\{{\}})*"
_CALLEE = re.compile(rf"(?<![\w.])(?<!->)(?<!::)({_PATH}|\(\s*\*\s*{_PATH}\s*\))\s*\(")
# Keywords, the shim's helpers, and what the compiler or the standard library provides.
_NOT_THE_USERS = re.compile(
    r"(for|if|else|do|while|switch|return|sizeof|alignof|typeof|decltype|asm|volatile|scalar|\w+_cast|_[A-Z][a-z]+"
    r"|void|bool|char|short|int|long|unsigned|float|double|\w+_t|mem(cpy|move|set)|__\w+__|std"
    r"|(ct_(?!function)|CT_|__builtin_|__riscv_|_mm\d*_|s?v(ld|st)[1-4]|vdupq?_)\w*)\b"
)
_ENDS_WITH_A_TYPE = r"\b(?!(?:else|do|return|__extension__)\b)\w+(?:<[\w\s:,<>*]*>)?\s+$"

BY_LAMBDA = BuildRetry("by lambda", r"(?m)^(shim|\S*/watch\.h):.*error.*(overload|non-static|too few arg|bound member)")


class _Site(NamedTuple):
    """Where a call starts, where its function ends, and where its bracket opens."""

    start: int
    function_stop: int
    bracket: int


@frozen
class WatchedCall:
    call: Call
    # Whether --lanes has put vectors of 256 bits or more into it.
    has_wide_lanes: bool = False

    @cached_property
    def sites(self) -> list[_Site]:
        code = self.call.code
        # An exception can't pass the trampoline, and a directive can't stand in a macro's argument.
        if re.search(r"\btry\b|#", code):
            return []
        found = [
            _Site(match.start(), match.end(1), match.end() - 1)
            for match in _CALLEE.finditer(code)
            if not _NOT_THE_USERS.match(match[1]) and not re.search(_ENDS_WITH_A_TYPE, code[: match.start()])
        ]
        return found[:_MOST_SITES]

    def definitions(self, applied: frozenset[str]) -> Iterator[str]:
        """Yields a macro for each site. A name that is itself a macro with parameters is called as it is."""
        for number, site in enumerate(self.sites):
            has_many = len(self.call.arguments_from(site.bracket + 1)) > _MOST_LAMBDA_ARGUMENTS
            way = "CT_BY_POINTER" if has_many and BY_LAMBDA.name not in applied else "CT_BY_LAMBDA"
            name = self.call.code[site.start : site.function_stop]
            yield f"#undef CT_SITE_{number}"
            if name.isidentifier():
                # Only a macro without parameters is replaced before it is joined.
                yield f"#define CT_UNCHANGED_{name} 1"
                yield from (f"#ifdef {name}", f"#if CT_JOIN(CT_UNCHANGED_, {name})")
                yield from (f"#define CT_SITE_{number} CT_DIRECTLY", "#endif", "#endif")
            yield from (f"#ifndef CT_SITE_{number}", f"#define CT_SITE_{number} {way}", "#endif")

    @property
    def text(self) -> str:
        edits = []
        for number, site in enumerate(self.sites):
            spans = self.call.arguments_from(site.bracket + 1)
            closing = self.call.code.index(")", spans[-1][1] if spans else site.bracket)
            edits.append((site.start, f"CT_SITE_{number}({number}, {self._is_wide(spans)}, ("))
            edits += [(site.function_stop, "), "), (closing + 1, ")")]
        text = self.call.text
        for position, inserted in sorted(edits, reverse=True):
            text = text[:position] + inserted + text[position:]
        return text

    def _is_wide(self, arguments: list[tuple[int, int]]) -> str:
        """Returns the C for whether an argument is a vector of 256 bits or more."""
        if self.has_wide_lanes:
            return "1"
        # A list in braces or a lambda has no size.
        sized = [self.call.text[start:stop] for start, stop in arguments if "{" not in self.call.code[start:stop]]
        return f"({' || '.join(['0', *(f'CT_IS_WIDE({text})' for text in sized)])})"
