"""What a `--call` says: which operands it uses, and how."""

import re
from dataclasses import dataclass
from functools import cached_property

from codelet_test.errors import UsageError, shortened

INPUT_NAMES = ("a", "b", "c")
# Strings, characters and comments, in which a name is not a name.
_NOT_CODE = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])+'|/\*.*?\*/|//[^\n]*""", re.DOTALL)


def name_pattern(name: str) -> str:
    """Matches a variable of this name, and no member or longer name."""
    return rf"(?<![\w.])(?<!->)(?<!::)(?:{name})\b"


@dataclass(frozen=True)
class Call:
    text: str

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
        """The text, of the same length, with strings and comments blanked."""
        return _NOT_CODE.sub(lambda match: " " * len(match[0]), self.text)

    def uses(self, name: str) -> bool:
        return bool(re.search(name_pattern(name), self.code))

    @property
    def is_element_wise(self) -> bool:
        """Whether it is about one element, `i`, and so needs a loop around it."""
        return self.uses("i") and not re.search(r"\b(for|while)\s*\(", self.code)

    def is_scalar(self, name: str) -> bool:
        """Whether the operand is used only as `name[0]` or `scalar(name)`."""
        rest = re.sub(rf"{name_pattern(name)}\s*\[\s*0\s*\]|\bscalar\s*\(\s*{name}\s*\)", "", self.code)
        return self.uses(name) and not re.search(name_pattern(name), rest)

    @property
    def function(self) -> re.Match[str] | None:
        """The first function that it calls: its name is group 1, and the match ends after the bracket."""
        return re.search(r"\b(?!(?:scalar|sizeof|for|if|while)\b)([A-Za-z_][\w:]*)\s*(?:<[^()]*>)?\s*\(", self.code)

    def arguments(self) -> list[tuple[int, int]]:
        """Where each argument of that function starts and stops."""
        assert self.function
        spans, start, depth = [], self.function.end(), 0
        for position in range(start, len(self.code)):
            character = self.code[position]
            if depth == 0 and character in ",)":
                spans += [(start, position)] * bool(self.text[start:position].strip())
                start = position + 1
                if character == ")":
                    break
            depth += (character in "([{") - (character in ")]}")
        return spans

    def substituted(self, pattern: str, template: str) -> "Call":
        """With `template` for each match in the code. `{0}` is the match, `{1}` its first group."""
        text = self.text
        for match in reversed(list(re.finditer(pattern, self.code, re.DOTALL))):
            groups = [self.text[slice(*match.span(group))] for group in range(len(match.groups()) + 1)]
            text = text[: match.start()] + template.format(*groups) + text[match.end() :]
        return Call(text)
