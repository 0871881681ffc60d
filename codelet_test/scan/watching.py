"""Calls a function on buffers that are far too large, and sees how much of each it reads and writes."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from codelet_test.backends.native.library.entries import Entry
from codelet_test.engine.observe import observe
from codelet_test.inputs.blocks import random_structs
from codelet_test.inputs.draws import Draws
from codelet_test.ipu.dims import axes_of
from codelet_test.model.case import Case, Layout, Size
from codelet_test.model.limits import ceil_div
from codelet_test.model.scanned import Function
from codelet_test.model.settings import NATIVE, Settings
from codelet_test.model.signature import Operand, Signature
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.parts import joined
from codelet_test.numerics.rounding import encode
from codelet_test.numerics.structs import Struct
from codelet_test.operations.operation import Operation

# The items of each buffer, for a function of one integer and of several.
_ITEMS, _ITEMS_FOR_MATRICES = 2**13, 2**16
_SECONDS, _SECONDS_WHEN_EMULATED = 1.0, 5.0

# By the place of a parameter. The function's result has the place after the last.
Values = Mapping[int, Array]


class NotUnderstoodError(Exception):
    """Its argument says why a function can't be tested."""


class Sighting(NamedTuple):
    """One call: what the function was given, what it left, and how many items of each array it read and wrote."""

    before: Values
    after: Values
    read: Mapping[int, int]
    written: Mapping[int, int]


class Watcher:
    def __init__(self, function: Function, entry: Entry, is_emulated: bool) -> None:
        self.function, parameters = function, function.parameters
        self.arrays = [at for at, each in enumerate(parameters) if each.is_pointer]
        # A function of single values has no sizes, and is called for each element of rows.
        self.integers = [
            at for at, each in enumerate(parameters) if self.arrays and each.format.is_integer and not each.is_pointer
        ]
        self.items = _ITEMS_FOR_MATRICES if self.integers[1:] else _ITEMS if self.arrays else 256
        row = axes_of("full")
        operands = [
            Operand(
                f"p{at}",
                each.format,
                row if each.is_pointer or not self.arrays else (),
                "inout" if each.is_pointer else "in",
                each.format.alignment,
            )
            for at, each in enumerate(parameters)
        ]
        if function.result:
            operands.append(
                Operand(
                    f"p{len(parameters)}", function.result, () if self.arrays else row, "out", function.result.alignment
                )
            )
        self._spec = Spec(
            label=function.name, operation=Operation("", 1, "", is_unnamed=True), signature=Signature(tuple(operands))
        )
        self._kernel = entry.called_with([operand.name for operand in operands])
        self._settings = Settings(device=NATIVE, timeout=_SECONDS_WHEN_EMULATED if is_emulated else _SECONDS)

    def values(self, integers: Mapping[int, int], turn: int = 0, is_wide: bool = False) -> dict[int, Array]:
        """Returns ordinary arguments, other ones for each turn. With `is_wide`, integers are from their whole range."""
        values = {}
        for at, operand in enumerate(self._spec.signature.inputs):
            count = self.items if operand.axes else 1
            if at in integers:
                values[at] = np.array([integers[at]]).astype(operand.format.dtype)
            else:
                values[at] = ordinary_values(operand.format, count, 32 * turn + at, is_wide)
        return values

    def watch(self, calls: Sequence[Values]) -> list[Sighting]:
        """It raises `NotUnderstoodError` if a call crashes, hangs or leaves its buffers."""
        signature = self._spec.signature
        layout = Layout([Case(Size((self.items,)), (self.items,), (self.items,))] * len(calls))
        inputs = {
            each.name: np.concatenate([values[at] for values in calls]) for at, each in enumerate(signature.inputs)
        }
        seen = observe(self._kernel, self._spec, layout, inputs, self._settings, "reach").seen
        sightings = []
        for test, before in enumerate(calls):
            after = {int(each.name[1:]): seen.outputs[each.name][layout.part(each, test)] for each in signature.outputs}
            reach = {kind: dict.fromkeys(self.arrays, 0) for kind in ("overread", "overwrite")}
            for event in seen.events.get(test, ()):
                if event.kind in ("crash", "timeout"):
                    raise NotUnderstoodError(f"while it was watched, it {event.text}")
                if event.kind in reach and event.operand and (at := int(event.operand[1:])) in self.arrays:
                    items = ceil_div(event.stop, signature[event.operand].format.size)
                    reach[event.kind][at] = max(reach[event.kind][at], items)
            if (
                test in seen.unfinished
                or max([0, *(n for each in reach.values() for n in each.values())]) >= self.items
            ):
                raise NotUnderstoodError("while it was watched, it left the arrays that it was given")
            for at in self.arrays:  # Assembly tells of no store.
                changed = np.flatnonzero(after[at].view(np.uint8) != before[at].view(np.uint8))
                count = int(changed[-1]) // after[at].itemsize + 1 if len(changed) else 0
                reach["overwrite"][at] = max(reach["overwrite"][at], count)
            sightings.append(Sighting(before, after, reach["overread"], reach["overwrite"]))
        return sightings


@cache
def ordinary_values(fmt: Format, count: int, key: int, is_wide: bool = False) -> Array:
    """Returns floats of either sign from 1/8 to 8, and small integers other than 0."""
    draws = Draws(count, key)
    if isinstance(fmt, Struct):
        return random_structs(fmt, np.arange(count), key)
    if fmt.is_complex:
        return joined(ordinary_values(fmt.part, count, key), ordinary_values(fmt.part, count, key + 1000))
    if fmt.is_float:
        return encode(fmt, np.ldexp(1 + draws.fractions(), draws.below(6) - 3) * (1 - 2 * draws.below(2)))
    if is_wide or fmt.kind == "bool":
        values = draws.wide(fmt)
        # Neither is any divisor's equal.
        return values if fmt.kind == "bool" else np.where((values == 0) | (values + 1 == 0), fmt.dtype.type(3), values)
    magnitudes = 1 + draws.below(7 if count == 1 else 11 if fmt.size == 1 else 100)
    return encode(fmt, magnitudes * (1 - 2 * draws.below(2)) if fmt.lowest and count > 1 else magnitudes)
