"""What a kernel may take for granted without saying so. One that fails only outside such a precondition passes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from codelet_test.scan.calls import CallForm
from codelet_test.scan.twins import words_of

_LOWER = re.compile(r"min(imum|val)?|lo|low(er|est)?")
_UPPER = re.compile(r"max(imum|val)?|hi|high(er|est)?|upper|bound|limit|radius")
_FARTHEST, _NEAREST = 1024, 1 / 64
_LEAST_LIMIT = 255


class Precondition(NamedTuple):
    # The flags that state it, and the words for a row.
    words: tuple[str, ...]
    text: str
    # If so, it is believed only where the plain twin fails without it too.
    needs_a_failing_twin: bool = False


def asserted_preconditions(form: CallForm, failing_size: int) -> Iterator[Precondition]:
    """Yields what a kernel's own assertion may be about: a limit on its size, or that its result is finite."""
    if failing_size > _LEAST_LIMIT:
        yield Precondition(("--max-size", str(failing_size - 1)), f"sizes below {failing_size}")
    if form.data_type.is_float:
        yield Precondition(("--domain", "-64:64"), "inputs from -64 to 64")


def preconditions_of(form: CallForm) -> Iterator[Precondition]:
    if bounds := dict(_bounds(form)):
        yield Precondition(("--domain", *bounds), " and ".join(bounds.values()))
    sizes = form.understanding.sizes
    # As a transform's. A fault in a tail of a wider vector still shows, at the size 2.
    if form.is_shaped and len(sizes) == 1 and any(map(form.lengths, form.outputs)):
        size = form.names[sizes[0]]
        words = ("--require", f"{size} & ({size} - 1) == 0", f"{size} > 1")
        yield Precondition(words, f"{size} a power of two", needs_a_failing_twin=True)


def _bounds(form: CallForm) -> Iterator[tuple[str, str]]:
    """Yields a domain and its words for each float whose name says that it ends a range, which must not be empty."""
    for at in form.inputs:
        parameter, name = form.operands[at], form.names[at]
        if parameter.format.is_float and not form.lengths(at):
            if any(map(_LOWER.fullmatch, words_of(parameter.name))):
                yield f"{name}={-_FARTHEST}:{-_NEAREST}", f"{parameter.name} below 0"
            elif any(map(_UPPER.fullmatch, words_of(parameter.name))):
                yield f"{name}={_NEAREST}:{_FARTHEST}", f"{parameter.name} above 0"
