"""Words the wrong and the unwritten values of blocks, of decoded outputs and of second outputs."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from codelet_test.engine.places import Places, map_of, runs_in
from codelet_test.engine.severity import Survey, gross_grades, merged, survey_of
from codelet_test.engine.values import Comparison, notes_on
from codelet_test.model.case import Case
from codelet_test.model.fault import MOST_LINES, Fault
from codelet_test.model.subject import Operand
from codelet_test.numerics.formats import Array
from codelet_test.numerics.text import decimal_and_hex, decimals

_LONGEST_LISTING = 600
_MOST_LISTED = 256


class Wrong(NamedTuple):
    """In one test. `seen` has one entry for each place."""

    places: Places
    seen: Comparison

    @property
    def elements(self) -> Array:
        """The first element of the test that each belongs to."""
        return self.places.items * self.places.operand.per


def unwritten(case: Case, places: Sequence[Places]) -> Fault:
    count = sum(len(each.positions) for each in places)
    message = f"nothing was written to {_listed(places)}\nFailed: {count} value(s) left unwritten"
    return Fault("unwritten", message, map_of(case, places), _block_start(case, places))


def unsteady(case: Case, places: Sequence[Places]) -> Fault:
    lines = [
        f"{_listed(places)} differed between two runs",
        f"the result depends on what {places[0].operand.name} held before the call",
        f"Failed: mismatch on {sum(len(each.positions) for each in places)} value(s)",
    ]
    return Fault("mismatch", "\n".join(lines), map_of(case, places), _block_start(case, places))


def mismatch(case: Case, wrong: Sequence[Wrong], inputs: Sequence[tuple[Operand, Array]]) -> Fault:
    """`inputs` are those of this test."""
    places, count = [each.places for each in wrong], sum(len(each.places.positions) for each in wrong)
    firsts = [(element, index, at) for index, each in enumerate(wrong) for at, element in _first_elements(each)]
    lines = [_line(case, wrong[index], at, inputs) for _, index, at in sorted(firsts)[:MOST_LINES]]
    lines += [f"... and {count - MOST_LINES} more"] * (count > MOST_LINES)
    start = _block_start(case, places)
    if case.vertex.block > 1:
        lines += _block_lines(start, case.vertex.block, inputs)
    message = "\n".join([*lines, f"Failed: mismatch on {count} value(s)"])
    survey = merged(_survey(case, each, inputs) for each in wrong)
    return Fault("mismatch", message, map_of(case, places), start, survey=survey)


def _survey(case: Case, wrong: Wrong, inputs: Sequence[tuple[Operand, Array]]) -> Survey:
    """A value may depend on all inputs of its block."""
    block, seen = case.vertex.block, wrong.seen
    full = [(operand.format, values) for operand, values in inputs if operand.extent == "full"]
    blocks = wrong.elements // block
    gross = gross_grades(case.elements // block, full)[blocks]

    def describe(at: int) -> tuple[int, str]:
        return int(blocks[at]) * block, _line(case, wrong, at, inputs)

    return survey_of(seen.reference.format, seen.expected, seen.actual, gross, describe)


def _first_elements(wrong: Wrong) -> Iterator[tuple[int, int]]:
    return enumerate(wrong.elements[:MOST_LINES].tolist())


def _block_start(case: Case, places: Sequence[Places]) -> int:
    first = min(int(each.items[0]) * each.operand.per for each in places)
    return first - first % case.vertex.block


def _listed(places: Sequence[Places]) -> str:
    labels = list(islice((label for each in places for label in _labels(each)), MOST_LINES + 1))
    return ", ".join(labels[:MOST_LINES] + ["..."] * (len(labels) > MOST_LINES))


def _labels(places: Places) -> Iterator[str]:
    for start, stop in runs_in(places.positions):
        first, last = places.label(start), places.label(stop - 1)
        stem, _, index = last.rpartition("[")
        if first != last and last.endswith("]") and first.rpartition("[")[0] == stem:
            yield f"{first[:-1]}..{index}"
        else:
            yield first if first == last else f"{first} to {last}"


def _line(case: Case, wrong: Wrong, at: int, inputs: Sequence[tuple[Operand, Array]]) -> str:
    (operand, field, positions), seen = wrong.places, wrong.seen.at(np.array([at]))
    position, element, fmt = int(positions[at]), int(wrong.elements[at]), field.format
    label, given = wrong.places.label(position), []
    if operand.format.kind == "struct":
        label += f", byte {field.offset + position % field.length * fmt.size} of the item"
    elif operand.name != seen.name:
        stored = next(each for each in case.vertex.outputs if each.name == seen.name)
        label += f", from {stored.name}[{element // stored.per}]"
    for each, values in inputs if operand.per == 1 and operand.extent == "full" else ():
        if each.format.kind != "struct":
            index = element // each.per if each.extent == "full" else 0
            given.append(f"{each.name} = {decimal_and_hex(each.format, values, index)}")
    notes = next(notes_on(seen.explained(np.zeros(1, int))))
    return (
        f"{label} : {', '.join(given)}{'  =>  ' * bool(given)}"
        f"expected:{decimal_and_hex(fmt, seen.expected, 0)};  actual:{decimal_and_hex(fmt, seen.actual, 0)}"
        + (f"  ({'; '.join(notes)})" if notes else "")
    )


def _block_lines(start: int, block: int, inputs: Sequence[tuple[Operand, Array]]) -> Iterator[str]:
    yield f"the inputs of block {start // block}, elements {start} to {start + block - 1}:"
    for operand, values in inputs:
        items = values[start // operand.per : (start + block) // operand.per] if operand.extent == "full" else values
        text = ", ".join(decimals(operand.format, items[:_MOST_LISTED]))
        text = text if len(text) <= _LONGEST_LISTING else f"{text[:_LONGEST_LISTING].rpartition(' ')[0]} ..."
        yield f"  {operand.name}: {text}"
