"""The wording for blocks, decoded outputs and second outputs, where a value may depend on all inputs of its block."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from codelet_test.engine.places import Places, memory_map, runs_in
from codelet_test.engine.severity import gross_grades, merged
from codelet_test.engine.values import Mismatch
from codelet_test.model.case import Case, Layout
from codelet_test.model.fault import MOST_LINES, Fault, Survey
from codelet_test.model.reference import Inputs
from codelet_test.model.signature import VALUES, Operand
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array
from codelet_test.numerics.text import decimal_and_hex, decimals

_LONGEST_LISTING = 600
_MOST_LISTED = 256

ShownInputs = list[tuple[Operand, Array]]


class Worded(NamedTuple):
    """A mismatch, with a line for each of its first values."""

    mismatch: Mismatch
    lines: list[str]
    survey: Survey


def shown_inputs(spec: Spec, layout: Layout, inputs: Inputs, test: int) -> ShownInputs:
    """Returns one test's inputs: the values that were encoded, and the operands that the kernel got."""
    shown = [
        (replace(operand, name=f"{VALUES} for {operand.name}"), inputs.values[operand.name])
        for operand in spec.values.inputs
        if operand.name in spec.encoded
    ]
    for operand in spec.signature.inputs:
        values = inputs.operands[operand.name]
        if operand.axes and not operand.is_full:
            operand, values = replace(operand, axes=spec.values.full[0].axes), layout.broadcast(operand, values)
        shown.append((operand, values))
    return [(operand, values[layout.part(operand, test)]) for operand, values in shown]


def unwritten(spec: Spec, case: Case, places: Sequence[Places]) -> Fault:
    count = sum(len(each.positions) for each in places)
    message = f"nothing was written to {_listed(places)}\nFailed: {count} value(s) left unwritten"
    return Fault("unwritten", message, memory_map(case, places), _block_start(spec, places))


def nondeterministic(spec: Spec, case: Case, places: Sequence[Places]) -> Fault:
    lines = [
        f"{_listed(places)} differed between two runs",
        f"the result depends on what {places[0].operand.name} held before the call",
        f"Failed: mismatch on {sum(len(each.positions) for each in places)} value(s)",
    ]
    return Fault("mismatch", "\n".join(lines), memory_map(case, places), _block_start(spec, places))


def mismatch_lines(spec: Spec, fields: Sequence[Worded], inputs: ShownInputs) -> tuple[list[str], list[str]]:
    """Returns the lines of all fields' first wrong values in the order of their elements, and those that follow."""
    firsts = [
        (item * each.mismatch.places.operand.per, index, at)
        for index, each in enumerate(fields)
        for at, item in enumerate(each.mismatch.places.items[:MOST_LINES].tolist())
    ]
    start, block = _block_start(spec, [each.mismatch.places for each in fields]), spec.signature.block
    remarks = list(_block_lines(start, block, inputs)) if block > 1 else []
    return [fields[index].lines[at] for _, index, at in sorted(firsts)], remarks


def mismatch(spec: Spec, case: Case, fields: Sequence[Worded], message: str) -> Fault:
    places = [_as_shown(spec, each.mismatch.places) for each in fields]
    survey = merged(each.survey for each in fields)
    return Fault("mismatch", message, memory_map(case, places), _block_start(spec, places), survey=survey)


def grades(spec: Spec, case: Case, places: Places, inputs: ShownInputs) -> Array:
    """Returns how bad a gross error is at each place, by all inputs of its block."""
    block = spec.signature.block
    full = [(operand.format, values) for operand, values in inputs if operand.is_full]
    return gross_grades(case.elements // block, full)[places.items * places.operand.per // block]


def place(spec: Spec, places: Places, position: int, inputs: ShownInputs) -> tuple[str, str]:
    """Returns the label of one value, and the inputs of its element."""
    operand, field, _ = places
    element, label = position // field.length * operand.per, _as_shown(spec, places).label(position)
    if operand.format.kind == "struct":
        label += f", byte {field.offset + position % field.length * field.format.size} of the item"
    elif operand.name in spec.decoded:
        label += f", from {operand.name}[{element // spec.signature[operand.name].per}]"
    given = [
        f"{each.name} = {decimal_and_hex(each.format, values, element // each.per if each.is_full else 0)}"
        for each, values in inputs
        if operand.per == 1 and operand.is_full and each.format.kind != "struct"
    ]
    return label, ", ".join(given)


def _as_shown(spec: Spec, places: Places) -> Places:
    is_decoded = places.operand.name in spec.decoded
    return places._replace(operand=replace(places.operand, name=VALUES)) if is_decoded else places


def _block_start(spec: Spec, places: Sequence[Places]) -> int:
    first = min(int(each.items[0]) * each.operand.per for each in places)
    return first - first % spec.signature.block


def _listed(places: Sequence[Places]) -> str:
    labels = list(islice((label for each in places for label in _labels(each)), MOST_LINES + 1))
    return ", ".join([*labels[:MOST_LINES], "..."] if len(labels) > MOST_LINES else labels)


def _labels(places: Places) -> Iterator[str]:
    for start, stop in runs_in(places.positions):
        first, last = places.label(start), places.label(stop - 1)
        stem, _, index = last.rpartition("[")
        if first != last and last.endswith("]") and first.rpartition("[")[0] == stem:
            yield f"{first[:-1]}..{index}"
        else:
            yield first if first == last else f"{first} to {last}"


def _block_lines(start: int, block: int, inputs: ShownInputs) -> Iterator[str]:
    yield f"the inputs of block {start // block}, elements {start} to {start + block - 1}:"
    for operand, values in inputs:
        items = values[start // operand.per : (start + block) // operand.per] if operand.is_full else values
        text = ", ".join(decimals(operand.format, items[:_MOST_LISTED]))
        text = text if len(text) <= _LONGEST_LISTING else f"{text[:_LONGEST_LISTING].rpartition(' ')[0]} ..."
        yield f"  {operand.name}: {text}"
