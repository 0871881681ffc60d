"""Numbers inside the items of an operand, in a group of tests: which test has them, and what C calls them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from codelet_test.inputs.data import elements_per_item
from codelet_test.model.case import Case
from codelet_test.model.fault import MemoryMap
from codelet_test.model.subject import Operand
from codelet_test.numerics.formats import Array
from codelet_test.numerics.parts import parts_of
from codelet_test.numerics.rounding import decode
from codelet_test.numerics.structs import Field, fields_of
from codelet_test.numerics.ulp import identical

_MOST_MARKS = 64


class Places(NamedTuple):
    """In one field of one operand. Positions count that field's numbers, item after item."""

    operand: Operand
    field: Field
    positions: Array

    @property
    def items(self) -> Array:
        return self.positions // self.field.length

    def label(self, position: int) -> str:
        item, index = divmod(position, self.field.length)
        return f"{self.operand.name}[{item}]{self.field.label(index)}"

    def by_test(self, cases: Sequence[Case]) -> Iterator[tuple[int, int, "Places"]]:
        """Each test that has any, the position at which it starts, and its own, counted from there."""
        if not len(self.positions):
            return
        positions = self.positions
        if self.operand.extent != "full":
            # A reference may have no value for an empty row, such as its maximum.
            positions = positions[np.array(elements_per_item(cases, self.operand))[positions] > 0]
        starts = np.cumsum([0, *(sum(case.rows_of(self.operand)) for case in cases)]) * self.field.length
        bounds = positions.searchsorted(starts)
        for test in np.flatnonzero(np.diff(bounds)).tolist():
            own = positions[bounds[test] : bounds[test + 1]] - starts[test]
            yield test, int(starts[test]), self._replace(positions=own)


def unsteady_places(
    operand: Operand, fills: Sequence[Array], outputs: Sequence[Array]
) -> Iterator[tuple[Places, Places]]:
    """Of two runs from different fills, field by field: what was left untouched, and what else differs between them."""
    for field in fields_of(operand.format):
        fmt = field.format
        first, second = (field.values_in(items) for items in outputs)
        at = np.flatnonzero(first.view(fmt.bits) != second.view(fmt.bits))
        first, second = first[at], second[at]
        is_kept = np.ones((len(at), 1), bool)
        for fill, values in zip(fills, (first, second), strict=True) if len(at) else ():
            was, now = (parts_of(each).view(fmt.part.bits) for each in (field.values_in(fill)[at], values))
            is_kept = is_kept & (was == now)
        is_untouched = is_kept.any(axis=1)
        differs = ~is_untouched & ~identical(decode(fmt, first), decode(fmt, second))
        yield Places(operand, field, at[is_untouched]), Places(operand, field, at[differs])


def map_of(case: Case, places: Sequence[Places]) -> MemoryMap:
    """The items of the first one's operand that hold any."""
    operand = places[0].operand
    items = np.unique(np.concatenate([each.items for each in places if each.operand == operand]))
    return MemoryMap(operand.name, sum(case.rows_of(operand)), tuple(runs_in(items)[:_MOST_MARKS]))


def runs_in(positions: Array) -> list[tuple[int, int]]:
    """The start and the stop of the first runs of neighbouring positions."""
    breaks = np.flatnonzero(np.diff(positions) != 1)[:_MOST_MARKS]
    firsts, lasts = positions[np.append(0, breaks + 1)], positions[np.append(breaks, -1)]
    return list(zip(firsts.tolist(), (lasts + 1).tolist(), strict=True))[:_MOST_MARKS]
