"""Calls a function on buffers that are too large, and sees how much of each it reads and writes."""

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
from codelet_test.model.kernel import Event
from codelet_test.model.limits import ceil_div
from codelet_test.model.scanned import Function
from codelet_test.model.settings import NATIVE, Settings
from codelet_test.model.signature import Operand, Signature
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.parts import joined
from codelet_test.numerics.rounding import encode
from codelet_test.numerics.structs import Struct, bytes_of
from codelet_test.operations.operation import Operation

_SECONDS, _SECONDS_WHEN_EMULATED = 1.0, 5.0

# By the place of a parameter. The function's result has the place after the last.
Values = Mapping[int, Array]


class NotUnderstoodError(Exception):
    """Its argument says why a function can't be tested."""


class HangError(NotUnderstoodError):
    """A further call would be waited for too, so none is tried."""


class Sighting(NamedTuple):
    """One call: what the function was given, what it left, and how many items of each array it read and wrote."""

    before: Values
    after: Values
    read: Mapping[int, int]
    written: Mapping[int, int]
    # How the call ended, if it did not return or left its buffers.
    failure: NotUnderstoodError | None = None
    # Whether it read an item before the start of an array.
    reaches_back: bool = False

    def reach(self, at: int) -> int:
        return max(self.read[at], self.written[at])

    def kept(self, at: int) -> Array:
        """Returns for each item of an array whether it is as it was."""
        return is_same(self.before[at], self.after[at])


class Watcher:
    """A function of single values has no sizes, and is called for each element of rows."""

    def __init__(self, function: Function, entry: Entry, is_emulated: bool) -> None:
        self.function, parameters = function, list(enumerate(function.parameters))
        self.arrays = [at for at, each in parameters if each.is_pointer]
        self.integers = [
            at for at, each in parameters if self.arrays and each.format.is_integer and not each.is_pointer
        ]
        signature = _signature_of(function)
        self._spec = Spec(label=function.name, operation=Operation("", 1, "", is_unnamed=True), signature=signature)
        self._kernel = entry.called_with([operand.name for operand in signature.operands])
        self._settings = Settings(device=NATIVE, timeout=_SECONDS_WHEN_EMULATED if is_emulated else _SECONDS)

    def name_of(self, at: int) -> str:
        return self.function.parameters[at].name or f"parameter {at + 1}"

    def format_of(self, at: int) -> Format:
        return self._spec.signature.operands[at].format

    def values(self, integers: Mapping[int, int], items: int, turn: int = 0, is_wide: bool = False) -> dict[int, Array]:
        """Returns ordinary arguments, other ones for each turn. With `is_wide`, arrays have integers of any size."""
        values = {}
        for at, operand in enumerate(self._spec.signature.inputs):
            if at in integers:
                values[at] = np.array([integers[at]]).astype(operand.format.dtype)
            elif operand.axes:
                values[at] = ordinary_values(operand.format, items, 32 * turn + at, is_wide)
            else:
                values[at] = ordinary_values(operand.format, 1, 32 * turn + at)
        return values

    def watch(self, calls: Sequence[Values]) -> list[Sighting]:
        """It raises `NotUnderstoodError` if a call crashes, hangs or leaves its buffers."""
        sightings = self.try_each(calls)
        for failure in (each.failure for each in sightings if each.failure):
            raise failure
        return sightings

    def try_each(self, calls: Sequence[Values]) -> list[Sighting]:
        """Returns a sighting for each call, whether it fails or not. All arrays of a call have one length."""
        if not calls:
            return []
        signature, lengths = self._spec.signature, [max(map(len, values.values())) for values in calls]
        layout = Layout([Case(Size((items,)), (items,), (items,)) for items in lengths])
        inputs = {
            each.name: np.concatenate([values[at] for values in calls]) for at, each in enumerate(signature.inputs)
        }
        seen = observe(self._kernel, self._spec, layout, inputs, self._settings, "reach").seen
        sightings = []
        for test, before in enumerate(calls):
            after = {_place(each.name): seen.outputs[each.name][layout.part(each, test)] for each in signature.outputs}
            events = seen.events.get(test, ())
            read, written = self._reach(events, "overread"), self._reach(events, "overwrite")
            for at in self.arrays:  # Assembly tells of no store.
                written[at] = max(written[at], _items_up_to_last_change(before[at], after[at]))
            has_left = test in seen.unfinished or max([0, *read.values(), *written.values()]) >= lengths[test]
            reaches_back = any(each.kind == "overread" and each.start < 0 for each in events)
            sightings.append(Sighting(before, after, read, written, _failure(events, has_left), reaches_back))
        return sightings

    def _reach(self, events: Sequence[Event], kind: str) -> dict[int, int]:
        """While it is watched, every access to an array is reported as one that it must not make."""
        reach = dict.fromkeys(self.arrays, 0)
        for event in events:
            if event.kind == kind and event.operand and (at := _place(event.operand)) in reach:
                reach[at] = max(reach[at], ceil_div(event.stop, self.format_of(at).size))
        return reach


def _signature_of(function: Function) -> Signature:
    row = axes_of("full")
    others = () if any(each.is_pointer for each in function.parameters) else row
    operands = [
        Operand(f"p{at}", each.format, row, "inout", each.format.alignment)
        if each.is_pointer
        else Operand(f"p{at}", each.format, others, "in", each.format.alignment)
        for at, each in enumerate(function.parameters)
    ]
    if function.result:
        operands.append(Operand(f"p{len(operands)}", function.result, others, "out", function.result.alignment))
    return Signature(tuple(operands))


def _place(operand_name: str) -> int:
    return int(operand_name[1:])


def _items_up_to_last_change(before: Array, after: Array) -> int:
    changed = np.flatnonzero(after.view(np.uint8) != before.view(np.uint8))
    return int(changed[-1]) // after.itemsize + 1 if len(changed) else 0


def _failure(events: Sequence[Event], has_left: bool) -> NotUnderstoodError | None:
    for event in events:
        if event.kind in ("crash", "timeout"):
            error = HangError if event.kind == "timeout" else NotUnderstoodError
            return error(f"while it was watched, it {event.text}")
    return NotUnderstoodError("while it was watched, it left the arrays that it was given") if has_left else None


def is_same(first: Array, second: Array) -> Array:
    """Returns for each pair of items whether they have the same bits."""
    return np.asarray((bytes_of(first) == bytes_of(second)).all(axis=1))


@cache
def ordinary_values(fmt: Format, count: int, key: int, is_wide: bool = False) -> Array:
    """Returns floats of either sign from 1/8 to 8, and small integers other than 0. A single integer is 1 to 7."""
    draws = Draws(count, key)
    if isinstance(fmt, Struct):
        return random_structs(fmt, np.arange(count), key)
    if fmt.is_complex:
        return joined(ordinary_values(fmt.part, count, key), ordinary_values(fmt.part, count, key + 1000))
    if fmt.is_float:
        return encode(fmt, np.ldexp(1 + draws.fractions(), draws.below(6) - 3) * (1 - 2 * draws.below(2)))
    if fmt.kind == "bool":
        return draws.wide(fmt)
    if is_wide:
        values = draws.wide(fmt)
        # A division by 0 or by -1 can trap.
        return np.where((values == 0) | (values + 1 == 0), fmt.dtype.type(3), values)
    if count == 1:
        return encode(fmt, 1 + draws.below(7))
    magnitudes = 1 + draws.below(11 if fmt.size == 1 else 100)
    return encode(fmt, magnitudes * (1 - 2 * draws.below(2)) if fmt.lowest else magnitudes)
