"""What a `--call` says: which operands it uses, and how."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

from codelet_test.errors import UsageError, shortened
from codelet_test.expr.tree import MAX_INPUTS, input_name
from codelet_test.frozen import frozen

# As in --expr: a, b, c, and then _4, _5 and so on.
INPUT_NAMES = tuple(map(input_name, range(MAX_INPUTS)))
ANY_INPUT = "|".join(INPUT_NAMES)
OUTPUT_NAMES = ("out", "out2")
# Strings, characters and comments, in which a name is not a name.
_NOT_CODE = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])+'|/\*.*?\*/|//[^\n]*""", re.DOTALL)
_KEYWORDS = (
    "__extension__|scalar|sizeof|for|if|while|switch|return|void|float|double|int|(?:static|reinterpret|const)_cast"
)
_FUNCTION = re.compile(rf"\b(?!(?:{_KEYWORDS})\b)([A-Za-z_][\w:]*)\s*(?:<[^()]*>|(?:<[^()]*?>\s*)?<<<.*?>>>)?\s*\(")
_CAST_AT_END = r"\([\w\s:]*\*\s*\)\s*$"


def name_pattern(name: str) -> str:
    """Matches a variable of this name, and no member or longer name."""
    return rf"(?<![\w.])(?<!->)(?<!::)(?:{name})\b"


class Assignment(NamedTuple):
    """Where the element and the value start and stop in a call's text. The operator of `+=` is `+`."""

    start: int
    stop: int
    operator: str
    value_start: int
    value_stop: int


@frozen
class Call:
    """A call in C or C++. Another language's subclass says where its syntax differs."""

    text: str
    # Whether `out = f(a)` gives a result; and whether the kernel knows no size but those that the call names.
    can_assign_arrays: ClassVar[bool] = False
    passes_sizes: ClassVar[bool] = True

    def __post_init__(self) -> None:
        depth = 0
        for character in self.code:
            depth += (character in "([{") - (character in ")]}")
            if depth < 0:
                break
        if depth or not self.code.strip():
            cause = "has brackets that don't match" if depth else "is empty"
            raise UsageError(f"--call {shortened(self.text)!r} {cause}; write it as 'add(a, b, out, n)'", self.text)

    @cached_property
    def code(self) -> str:
        """Returns the text, of the same length, with strings and comments blanked."""
        return _NOT_CODE.sub(lambda match: " " * len(match[0]), self.text)

    def after(self, setup: str) -> "Call":
        """Returns the set-up and the call as one piece of code."""
        return Call(f"{setup}\n;{self.text}")

    def example(self, inputs: Sequence[str]) -> str:
        """Returns a call of an element-wise kernel in this language, for a message."""
        return f"kernel({', '.join(inputs)}, out, n)"

    def operands_among(self, names: Iterable[str]) -> tuple[str, ...]:
        """Returns those that it uses. A variable that it declares is no operand, whatever its name."""
        return tuple(name for name in names if self.uses(name) and not self.declares(name))

    def uses(self, name: str) -> bool:
        return bool(re.search(name_pattern(name), self.code))

    def declares(self, name: str) -> bool:
        return bool(
            re.search(
                rf"(?:^|[;{{}}])\s*(?!else\b)[A-Za-z_][\w:<> ]*[\s*&]+(?:\w[^;(){{}}]*,[\s*]*)?{name}\s*[=;,\[{{(]",
                self.code,
            )
        )

    @property
    def is_element_wise(self) -> bool:
        """Returns whether it is about one element, `i`, and so needs a loop around it: it does not step `i` itself."""
        steps = rf"{name_pattern('i')}\s*(?:[-+]?=(?!=)|\+\+|--)|(?:\+\+|--)\s*i\b"
        return self.uses("i") and not re.search(steps, self.code)

    def is_scalar(self, name: str) -> bool:
        """Returns whether the operand is used only as `name[0]`, `&name[0]`, `*name` or `scalar(name)`."""
        call = self.substituted(rf"\bscalar\s*\(\s*{name}\s*\)", "0").with_plain_scalars()
        # Beside `&a[0]`, `&b[0]` is just how this author writes a whole array.
        if not re.search(r"&\s*(a|out)\s*\[\s*0\s*\]", call.code):
            call = call.substituted(rf"&\s*{name}\s*\[\s*0\s*\]", "&0")
        firsts = [span for span in call.reads(name) if re.fullmatch(r"\w+\s*\[\s*0\s*\]", call.code[slice(*span)])]
        return self.uses(name) and len(firsts) == len(re.findall(name_pattern(name), call.code))

    def with_plain_scalars(self) -> "Call":
        """Returns it with `b[0]` for `*b` and `scalar(b)`."""
        call = self.substituted(rf"\bscalar\s*\(\s*({ANY_INPUT}|s|t)\s*\)", "{1}[0]")
        return call.substituted(rf"(?<=[-+*/=(,])\s*\*\s*({ANY_INPUT})\b(?!\s*[\[+])", " {1}[0]")

    def reads(self, name: str) -> list[tuple[int, int]]:
        """Returns where each `name[...]` starts and stops that is neither assigned to nor has its address taken."""
        assigned = {assignment.start for assignment in self.assignments(name)}
        return [
            (start, stop)
            for start, stop in self._elements(name)
            if start not in assigned and not self._is_addressed(start)
        ]

    def assignments(self, name: str) -> list[Assignment]:
        """Returns the assignments to an element of the operand."""
        found = []
        for start, stop in self._elements(name):
            if operator := re.match(r"\s*([-+*/%&|^]|<<|>>)?=(?!=)", self.code[stop:]):
                value = stop + operator.end()
                found.append(Assignment(start, stop, operator[1] or "", value, self._end_of_expression(value)))
        return found

    @property
    def function(self) -> re.Match[str] | None:
        """Returns the first function that it calls: its name is group 1, and the match ends after the bracket."""
        return _FUNCTION.search(self.code)

    @property
    def functions(self) -> tuple[str, ...]:
        """Returns the names of all that it calls, but for those with a namespace."""
        return tuple(dict.fromkeys(name for name in _FUNCTION.findall(self.code) if name.isidentifier()))

    def arguments(self) -> list[tuple[int, int]]:
        """Returns where each argument of that function starts and stops."""
        assert self.function
        return self.arguments_from(self.function.end())

    def arguments_from(self, start: int) -> list[tuple[int, int]]:
        """Returns where each argument starts and stops, from just after an opening bracket."""
        spans = []
        while True:
            stop = self._end_of_expression(start)
            if self.text[start:stop].strip():
                spans.append((start, stop))
            if self.code[stop] != ",":
                return spans
            start = stop + 1

    def with_pointers(self, names: Iterable[str], template: str) -> "Call":
        """Returns it with `template` for each argument that points into these operands: `a`, `a + 1` or `&a[i]`."""
        name = f"(?:{'|'.join(names)})"
        pointer = rf"{name}(?:\s*\+[\w\s+*/-]+)?|&\s*{name}\s*\[[^][]*\]"
        # The shim's own helpers take any pointer as it is.
        helpers = "".join(f"(?<!{each}\\()" for each in ("ct_store", "_NARROW", "ct_read_.", "ct_read_out"))
        return self.substituted(rf"(?:(?<=[\w>]\()|(?<=[\w>] \()|(?<=,)){helpers}\s*(?:{pointer})\s*(?=[,)])", template)

    def substituted(self, pattern: str, template: str) -> "Call":
        """Returns it with `template` for each match in the code. `{0}` is the match, and `{1}` its first group."""
        text = self.text
        for match in reversed(list(re.finditer(pattern, self.code, re.DOTALL))):
            groups = [self.text[slice(*match.span(group))] for group in range(len(match.groups()) + 1)]
            text = text[: match.start()] + template.format(*groups) + text[match.end() :]
        return type(self)(text)

    def _elements(self, name: str) -> list[tuple[int, int]]:
        matches = re.finditer(rf"{name_pattern(name)}\s*\[", self.code)
        return [(match.start(), self._end_of_expression(match.end()) + 1) for match in matches]

    def _is_addressed(self, position: int) -> bool:
        """Returns whether the `&` before it, if any, has no left operand."""
        before = self.code[:position].rstrip()
        if not before.endswith("&") or before.endswith("&&"):
            return False
        return bool(re.search(_CAST_AT_END, before[:-1]) or not re.search(r"[\w)\]]\s*$", before[:-1]))

    def _end_of_expression(self, start: int) -> int:
        """Returns the comma, semicolon or closing bracket that ends it."""
        # The commas in `f<float, 4>(x)` end nothing.
        code = re.sub(r"(?<=\w)<[\w\s:,<>*]*>(?=\s*(\(|::))", lambda match: " " * len(match[0]), self.code)
        depth = 0
        for position in range(start, len(code)):
            if depth == 0 and code[position] in ",;)]}":
                return position
            depth += (code[position] in "([{") - (code[position] in ")]}")
        return len(code.rstrip())
