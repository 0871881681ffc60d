"""Tests of billions of elements, for --thorough. Few are drawn, and the device repeats them to the test's length."""

from collections.abc import Iterator, Sequence
from typing import Protocol, runtime_checkable

from codelet_test.model.case import Case, sized
from codelet_test.model.limits import WINDOW, round_up
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Vertex
from codelet_test.plan.sizes import Size

# Enough for a whole row of a matrix to start past the power of two, and a tail for any vector loop.
_BEYOND = 8 * WINDOW + 77
# An `int` count leaves a loop room to step past it.
_UNDER_INT_MAX = 2**31 - 2**24


@runtime_checkable
class Stretchable(Protocol):
    """A kernel whose device can repeat rows."""

    def why_not_stretched(self, lengths: tuple[int, ...]) -> dict[int, str]:
        """For each of these lengths at which it can't be called, the reason."""


def length_past(vertex: Vertex, count: int) -> int:
    return round_up(count + _BEYOND, vertex.contract.size_multiple)


def stretched_cases(vertex: Vertex) -> Iterator[Case]:
    """Past 2^31 and 2^32 elements. A count that holds neither can still take a byte offset past both."""
    under, *past = _lengths(vertex)
    reasons = _reasons(vertex, _lengths(vertex))
    for length in [each for each in past if each not in reasons] or [under]:
        if length not in reasons:
            yield sized(vertex, Size((length,)))


def stretching_notes(vertices: Sequence[Vertex], settings: Settings) -> list[str]:
    """Which of those tests a sweep leaves out, and why."""
    if not (settings.thorough and settings.is_sweep):
        return []
    apart = (vertex for vertex in vertices if not (vertex.alias and vertex.alias.apart in vertices))
    return list(dict.fromkeys(filter(None, map(_note, apart))))


def _note(vertex: Vertex) -> str:
    reasons = _reasons(vertex, _lengths(vertex))
    for length, sizes in zip(_lengths(vertex), ("near and past 2^31", "past 2^31", "past 2^32"), strict=True):
        if length in reasons:
            return f"sizes {sizes} were not checked: {reasons[length]}"
    return ""


def stretching_obstacle(case: Case) -> str | None:
    """Why a test that the user chose can't be run, if it can't."""
    if not case.stretched_to:
        return None
    if case.align or case.offsets or case.calls > 1:
        return "past 2^28 elements a test has aligned operands and one call"
    return _reasons(case.vertex, (case.stretched_to,)).get(case.stretched_to)


def _lengths(vertex: Vertex) -> tuple[int, ...]:
    return tuple(length_past(vertex, count) for count in (_UNDER_INT_MAX, 2**31, 2**32))


def _reasons(vertex: Vertex, lengths: tuple[int, ...]) -> dict[int, str]:
    if not isinstance(vertex.kernel, Stretchable):
        reason = "only a C or C++ kernel can take so many elements"
    elif vertex.shape.family == "reduce":
        reason = "a reduction's result can't be judged from a part of its row"
    elif vertex.contents or vertex.block > 1 or any(each.extent not in ("full", "scalar") for each in vertex.operands):
        reason = "the operands are not plain rows of numbers with one output"
    elif vertex.operation.is_unnamed:
        reason = "without an --operation or --expr, a result may depend on more than its own element"
    elif vertex.alias:
        reason = "they are run only with the operands apart, and not under --alias"
    else:
        return vertex.kernel.why_not_stretched(lengths)
    return dict.fromkeys(lengths, reason)
