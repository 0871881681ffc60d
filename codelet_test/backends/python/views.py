"""Lays operands out as views that step, run backwards or are transposed, and gathers their values again."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from codelet_test.model.kernel import Event, Job, Observation
from codelet_test.model.signature import Operand, Signature
from codelet_test.numerics.formats import Array
from codelet_test.numerics.structs import poison_item

Shape = tuple[int, ...]
# By an operand's name: its kind of view.
Views = tuple[tuple[str, str], ...]
KINDS = {
    "step": "that steps over elements",
    "reverse": "that runs backwards",
    "transpose": "that is transposed",
    "rows": "with gaps between its rows",
}


def has_view(operand: Operand, kind: str) -> bool:
    return len(operand.axes) >= (2 if kind in ("transpose", "rows") else 1)


def strided_views(signature: Signature, passed: list[str]) -> Iterator[Views]:
    """Yields each kind for all of these operands at once, and then a view of each alone."""
    operands = [signature[name] for name in passed]
    for kind in KINDS:
        yield tuple((each.name, kind) for each in operands if has_view(each, kind))
    for each in operands:
        yield ((each.name, "transpose" if has_view(each, "transpose") else "step"),)


def steps_of(kind: str, shape: Shape, place: int) -> Shape:
    """Returns them in items. The gaps grow with the operand's place, so that no operand's strides suit another."""
    steps, step = [], 2 + place if kind == "step" else 1
    for length in shape if kind == "transpose" else reversed(shape):
        steps.append(-step if kind == "reverse" else step)
        step = max(length, 1) * step + (1 + 2 * place if kind == "rows" else 0)
    return tuple(steps if kind == "transpose" else reversed(steps))


def origin_of(shape: Shape, steps: Shape) -> int:
    """Returns how many items lie before the first element."""
    return 0 if 0 in shape else sum((length - 1) * -step for length, step in zip(shape, steps, strict=True) if step < 0)


def _items_in(shape: Shape, steps: Shape) -> int:
    return 0 if 0 in shape else 1 + sum((length - 1) * abs(step) for length, step in zip(shape, steps, strict=True))


class Spread(NamedTuple):
    """An operand as it lies in memory: all tests' items, where each test's start, and which are gaps."""

    items: Array
    starts: Array
    shapes: list[Shape]
    steps: list[Shape] | None
    is_gap: Array | None

    def elements(self, test: int, of: Array | None = None) -> Array:
        """Returns a view of one test's elements, in `items` or in another array that is laid out alike."""
        items, shape = self.items if of is None else of, self.shapes[test]
        own = items[self.starts[test] : self.starts[test + 1]]
        if not (self.steps and len(own)):
            return own.reshape(shape)
        steps, size = self.steps[test], items.itemsize
        return np.ndarray(shape, items.dtype, own, origin_of(shape, steps) * size, [step * size for step in steps])


def as_given(job: Job, operand: Operand) -> Spread:
    starts, cases = job.layout.starts(operand), job.cases
    if operand.is_shaped:
        shapes = [operand.shape(case.dims) for case in cases]
    else:
        shapes = [(length,) for length in np.diff(starts).tolist()]
    steps = [operand.steps(case.dims) for case in cases] if operand.strides else None
    starts = starts + operand.lead * np.arange(len(starts))
    return Spread(np.ascontiguousarray(job.arrays[operand.name]), starts, shapes, steps, job.gaps.get(operand.name))


def run_on_views(run: Callable[[Job, dict[str, Spread]], Observation], job: Job, views: Views) -> Observation:
    """The job's arrays, and the outputs that it returns, are laid out as the engine has them."""
    signature = job.spec.signature
    given = {operand.name: as_given(job, operand) for operand in signature.operands}
    kinds = {name: kind for name, kind in views if name in signature}
    places = {operand.name: place for place, operand in enumerate(signature.operands)}
    spread = {name: _as_view(given[name], signature[name], kind, places[name]) for name, kind in kinds.items()}
    seen = run(job, given | spread)
    outputs = dict(seen.outputs)
    for name in kinds.keys() & outputs.keys():
        view, after, outputs[name] = spread[name], outputs[name], given[name].items.copy()
        for test in range(len(job.cases)):
            given[name].elements(test, outputs[name])[...] = view.elements(test, after)
        for test in _with_changed_gaps(view, after) - seen.unfinished:
            if not any(event.kind == "overwrite" for event in seen.events.get(test, ())):
                seen.events.setdefault(test, []).append(Event("overwrite", operand=name))
    for test, events in seen.events.items():
        events[:] = [
            _of_a_view(each, kinds[each.operand], spread[each.operand], test) if each.operand in kinds else each
            for each in events
        ]
    return replace(seen, outputs=outputs)


def _as_view(given: Spread, operand: Operand, kind: str, place: int) -> Spread:
    steps = [steps_of(kind, shape, place) for shape in given.shapes]
    starts = np.array([0, *accumulate(map(_items_in, given.shapes, steps))])
    view = Spread(poison_item(operand.format, operand.is_output).repeat(starts[-1]), starts, given.shapes, steps, None)
    is_gap = np.ones(starts[-1], bool)
    for test in range(len(steps)):
        view.elements(test)[...] = given.elements(test)
        view.elements(test, is_gap)[...] = False
    return view._replace(is_gap=is_gap)


def _with_changed_gaps(view: Spread, after: Array) -> set[int]:
    assert view.is_gap is not None
    is_changed = (view.items.view(np.uint8) != after.view(np.uint8)).reshape(-1, after.itemsize).any(axis=1)
    return set((view.starts.searchsorted(np.flatnonzero(is_changed & view.is_gap), "right") - 1).tolist())


def _of_a_view(event: Event, kind: str, view: Spread, test: int) -> Event:
    """The engine would count the event's bytes in an operand that is no view."""
    assert view.steps
    what = f"{event.operand}, a view {KINDS[kind]}: its shape is {view.shapes[test]} and its strides {view.steps[test]}"
    return apart_from_its_operand(event, what)


def apart_from_its_operand(event: Event, what: str) -> Event:
    """Returns the event in words of its own, in which `what` stands for the operand."""
    verb = {"overread": "read outside", "overwrite": "wrote outside", "clobber": "changed the input"}.get(event.kind)
    text = f"{verb} {what}{event.text}" if verb else f"{event.text}, in {what}"
    return Event(event.kind, text, source=event.source, note=event.note)
