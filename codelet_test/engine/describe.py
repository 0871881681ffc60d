"""Words wrong and unwritten values as faults. Text is made only for the tests that fail.

A blockwise spec has a wording of its own, since there a value may depend on all inputs of its block.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, islice
from typing import NamedTuple

import numpy as np

from codelet_test.engine.compare import has_wrong_zero
from codelet_test.engine.places import Places, elements_label, locate, memory_map, runs_by_row, runs_in
from codelet_test.engine.severity import gross_grades, merged, surveys_of
from codelet_test.engine.values import Mismatch, WrongValues
from codelet_test.frozen import frozen
from codelet_test.model.case import Case, Layout
from codelet_test.model.fault import MOST_LINES, Fault, Survey
from codelet_test.model.kernel import Writers
from codelet_test.model.reference import Expected, Explanation, Inputs
from codelet_test.model.signature import VALUES, Operand
from codelet_test.model.spec import Spec
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import decode
from codelet_test.numerics.text import decimal_and_hex, decimals, decimals_and_hex

_LONGEST_LISTING = 600
_MOST_LISTED = 256

ShownInputs = list[tuple[Operand, Array]]


class Worded(NamedTuple):
    """A mismatch, with a line for each of its first values."""

    mismatch: Mismatch
    lines: list[str]
    survey: Survey


def explained(expected: Expected, at: Array, actual: Array, strict: bool = False) -> list[Explanation]:
    """Returns for each wrong value its call, and `expected:…;  actual:…` followed by the notes on it."""
    fmt, tolerance = expected.field.format, expected.tolerance
    wrong_zeros = has_wrong_zero(expected, at, actual).tolist() if strict else [False] * len(at)
    texts = zip(decimals_and_hex(fmt, expected.stored[at]), decimals_and_hex(fmt, actual), strict=True)
    explanations = []
    for (call, notes), (wanted, got), is_wrong_zero in zip(
        expected.explain(at, actual), texts, wrong_zeros, strict=True
    ):
        notes = [f"expected:{wanted};  actual:{got}", *notes]
        if is_wrong_zero:
            notes.append("under --strict, a zero must have the exact result's sign")
        if tolerance.max_rel_error:
            notes.append(f"off by more than {tolerance.max_rel_error:g} of the expected value")
        if tolerance.max_abs_error:
            notes.append(f"off by more than {tolerance.max_abs_error:g}")
        explanations.append(Explanation(call, notes))
    return explanations


def value_line(label: str, call: str, notes: Sequence[str]) -> str:
    """Returns the line for one wrong value. The first note holds the values."""
    line = f"{label} : {call}  =>  {notes[0]}" if call else f"{label} : {notes[0]}"
    return f"{line}  ({'; '.join(notes[1:])})" if notes[1:] else line


def mismatch_message(lines: Sequence[str], count: int, remarks: Sequence[str] = ()) -> str:
    """Returns the text of a mismatch of `count` values, of which the first have these lines."""
    rest = [f"... and {count - MOST_LINES} more"] if count > MOST_LINES else []
    return "\n".join([*lines[:MOST_LINES], *rest, *remarks, f"Failed: mismatch on {count} value(s)"])


def unwritten_fault(case: Case, places: Places, count: int) -> Fault:
    runs = runs_by_row(case, places.operand, places.positions)
    labels = [elements_label(places.operand, *run, case) for run in runs[:MOST_LINES]]
    if len(runs) > MOST_LINES:
        labels.append("...")
    message = f"nothing was written to {', '.join(labels)}\nFailed: {count} value(s) left unwritten"
    return Fault("unwritten", message, memory_map(case, [places]))


@frozen
class ValueFaults:
    """Words what was found in one group."""

    subject: Subject
    layout: Layout
    inputs: Inputs
    found: WrongValues
    writers: Mapping[int, Writers]
    strict: bool

    def __iter__(self) -> Iterator[tuple[int, Fault]]:
        spec, cases = self.subject.spec, self.layout.cases
        for test, places in self.found.unwritten.items():
            if spec.is_blockwise or places[0].field.path:
                yield test, _unwritten_fields(spec, cases[test], places)
            else:
                yield from ((test, unwritten_fault(cases[test], each, len(each.positions))) for each in places)
        for test, places in self.found.nondeterministic.items():
            yield test, _nondeterministic(spec, cases[test], places)
        worded: dict[int, list[Worded]] = {}
        for _, of_one_output in groupby(self.found.mismatches, lambda mismatch: id(mismatch.expected)):
            for each in self._worded(list(of_one_output)):
                if spec.is_blockwise:
                    worded.setdefault(each.mismatch.test, []).append(each)
                else:
                    yield each.mismatch.test, self._mismatch(each)
        for test, fields in worded.items():
            lines, remarks = _field_lines(spec, fields, self._shown_inputs(test))
            message = mismatch_message(lines, sum(each.mismatch.total for each in fields), remarks)
            yield test, _fields_mismatch(spec, cases[test], fields, message)

    def _worded(self, mismatches: list[Mismatch]) -> Iterator[Worded]:
        """The values that are shown, the first and the worst, are explained at once: that is much quicker."""
        surveys = self._surveys(mismatches)
        shown = [
            [*range(min(len(each.at), MOST_LINES)), one.element] for each, one in zip(mismatches, surveys, strict=True)
        ]
        at = np.concatenate([each.at[indices] for each, indices in zip(mismatches, shown, strict=True)])
        actual = np.concatenate([each.actual[indices] for each, indices in zip(mismatches, shown, strict=True)])
        explanations = iter(explained(mismatches[0].expected, at, actual, self.strict))
        for mismatch, survey, indices in zip(mismatches, surveys, shown, strict=True):
            *lines, worst = (self._line(mismatch, index, next(explanations)) for index in indices)
            block = self.subject.spec.signature.block
            element = int(mismatch.places.items[survey.element]) * mismatch.places.operand.per // block * block
            yield Worded(mismatch, lines, survey._replace(element=element, line=worst))

    def _surveys(self, mismatches: list[Mismatch]) -> list[Survey]:
        """The `element` of each is the worst value's index among the wrong ones, and it has no line yet."""
        spec, expected = self.subject.spec, mismatches[0].expected
        at = np.concatenate([each.at for each in mismatches])
        actual = np.concatenate([each.actual for each in mismatches])
        lengths = [len(each.at) for each in mismatches]
        starts = [0, *accumulate(lengths[:-1])]
        inputs = () if spec.is_blockwise else expected.inputs_at(at)
        gross = gross_grades(len(at), inputs)
        for mismatch, start, length in zip(mismatches, starts, lengths, strict=True):
            case, own = self.layout.cases[mismatch.test], slice(start, start + length)
            if (grade := self.subject.data.grade(spec, case)) is not None:
                gross[own] = grade.value
            elif spec.is_blockwise:
                gross[own] = _block_grades(spec, case, mismatch.places, self._shown_inputs(mismatch.test))
        surveys = surveys_of(expected.field.format, expected.stored[at], actual, gross, lengths)
        worst = [start + survey.element for start, survey in zip(starts, surveys, strict=True)]
        columns = [decode(fmt, values[worst]).real.tolist() for fmt, values in inputs]
        return [each._replace(inputs=tuple(column[test] for column in columns)) for test, each in enumerate(surveys)]

    def _line(self, mismatch: Mismatch, index: int, explanation: Explanation) -> str:
        spec, places, (call, notes) = self.subject.spec, mismatch.places, explanation
        position, operand = int(places.positions[index]), places.operand
        if spec.is_blockwise:
            return value_line(*_label_and_inputs(spec, places, position, self._shown_inputs(mismatch.test)), notes)
        case, (item, index) = self.layout.cases[mismatch.test].at_full_length, divmod(position, places.field.length)
        row, column = locate(case, operand, item)
        writers = self.writers.get(mismatch.test) if spec.is_elementwise else None
        if writers and (worker := writers(operand.name, row, column * operand.format.size)) is not None:
            notes = [*notes, f"worker {worker}"]
        is_one_value = spec.signature.is_shaped and not operand.axes
        label = operand.name if is_one_value else elements_label(operand, row, column, column, case)
        return value_line(label + places.field.label(index), call, notes)

    def _mismatch(self, worded: Worded) -> Fault:
        mismatch, remarks = worded.mismatch, []
        if self.subject.spec.signature.lanes:
            remarks += self._vector_lines(mismatch)
        if mismatch.depends_on_buffer:
            remarks.append(f"the result depends on what {mismatch.places.operand.name} held before the call")
        message = mismatch_message(worded.lines, mismatch.total, remarks)
        marked = memory_map(self.layout.cases[mismatch.test].at_full_length, [mismatch.places])
        return Fault("mismatch", message, marked, int(mismatch.places.positions[0]), survey=worded.survey)

    def _vector_lines(self, mismatch: Mismatch) -> list[str]:
        """Returns a table of the whole vector of the first wrong value, with a row for each lane."""
        expected, places, signature = mismatch.expected, mismatch.places, self.subject.spec.signature
        lanes, fmt = signature.lanes, expected.field.format
        start = int(places.positions[0]) // lanes * lanes
        first = int(mismatch.at[0] - places.positions[0]) + start
        vector = slice(first, first + lanes)
        names = [*(operand.name for operand in signature.inputs), "expected", "actual"]
        actual = self.found.outputs[expected.operand.name]
        columns = [*expected.inputs_at(vector), (fmt, expected.stored[vector]), (fmt, actual[vector])]
        texts = [["lane", *map(str, range(lanes))]]
        texts += [[name, *decimals(*column)] for name, column in zip(names, columns, strict=True)]
        aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in texts]
        wrong = (places.positions[:lanes] - start).tolist()
        marks = ["", *("  <- wrong" if lane in wrong else "" for lane in range(lanes))]
        rows = [f"  {'  '.join(row)}{mark}" for *row, mark in zip(*aligned, marks, strict=True)]
        return [f"the vector of {elements_label(places.operand, 0, start, start + lanes)}:", *rows]

    def _shown_inputs(self, test: int) -> ShownInputs:
        return _shown_inputs(self.subject.spec, self.layout, self.inputs, test)


def _shown_inputs(spec: Spec, layout: Layout, inputs: Inputs, test: int) -> ShownInputs:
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


def _unwritten_fields(spec: Spec, case: Case, places: Sequence[Places]) -> Fault:
    count = sum(len(each.positions) for each in places)
    message = f"nothing was written to {_listed(places)}\nFailed: {count} value(s) left unwritten"
    return Fault("unwritten", message, memory_map(case, places), _block_start(spec, places))


def _nondeterministic(spec: Spec, case: Case, places: Sequence[Places]) -> Fault:
    lines = [
        f"{_listed(places)} differed between two runs",
        f"the result depends on what {places[0].operand.name} held before the call",
        f"Failed: mismatch on {sum(len(each.positions) for each in places)} value(s)",
    ]
    return Fault("mismatch", "\n".join(lines), memory_map(case, places), _block_start(spec, places))


def _field_lines(spec: Spec, fields: Sequence[Worded], inputs: ShownInputs) -> tuple[list[str], list[str]]:
    """Returns the lines of all fields' first wrong values in the order of their elements, and those that follow."""
    firsts = [
        (item * each.mismatch.places.operand.per, index, at)
        for index, each in enumerate(fields)
        for at, item in enumerate(each.mismatch.places.items[:MOST_LINES].tolist())
    ]
    start, block = _block_start(spec, [each.mismatch.places for each in fields]), spec.signature.block
    remarks = list(_block_lines(start, block, inputs)) if block > 1 else []
    return [fields[index].lines[at] for _, index, at in sorted(firsts)], remarks


def _fields_mismatch(spec: Spec, case: Case, fields: Sequence[Worded], message: str) -> Fault:
    places = [_as_shown(spec, each.mismatch.places) for each in fields]
    survey = merged(each.survey for each in fields)
    return Fault("mismatch", message, memory_map(case, places), _block_start(spec, places), survey=survey)


def _block_grades(spec: Spec, case: Case, places: Places, inputs: ShownInputs) -> Array:
    """Returns how bad a gross error is at each place, by all inputs of its block."""
    block = spec.signature.block
    full = [(operand.format, values) for operand, values in inputs if operand.is_full]
    return gross_grades(case.elements // block, full)[places.items * places.operand.per // block]


def _label_and_inputs(spec: Spec, places: Places, position: int, inputs: ShownInputs) -> tuple[str, str]:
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
