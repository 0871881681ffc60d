"""Words wrong and unwritten values as faults. Text is made only for the tests that fail."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from codelet_test.engine import describe_blocks
from codelet_test.engine.compare import has_wrong_zero
from codelet_test.engine.places import Places, elements_label, locate, memory_map, runs_by_row
from codelet_test.engine.severity import gross_grades, survey_of
from codelet_test.engine.values import Mismatch, WrongValues
from codelet_test.model.case import Case, Layout
from codelet_test.model.fault import MOST_LINES, Fault, Survey
from codelet_test.model.kernel import Writers
from codelet_test.model.reference import Expected, Explanation, Inputs
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import decode
from codelet_test.numerics.text import decimals, decimals_and_hex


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
    labels = [elements_label(places.operand, *run) for run in runs[:MOST_LINES]]
    if len(runs) > MOST_LINES:
        labels.append("...")
    message = f"nothing was written to {', '.join(labels)}\nFailed: {count} value(s) left unwritten"
    return Fault("unwritten", message, memory_map(case, [places]))


@dataclass(frozen=True)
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
            if spec.contents:
                yield test, describe_blocks.unwritten(spec, cases[test], places)
            else:
                yield from ((test, unwritten_fault(cases[test], each, len(each.positions))) for each in places)
        for test, places in self.found.nondeterministic.items():
            yield test, describe_blocks.nondeterministic(spec, cases[test], places)
        worded: dict[int, list[describe_blocks.Worded]] = {}
        for _, of_one_output in groupby(self.found.mismatches, lambda mismatch: id(mismatch.expected)):
            for each in self._worded(list(of_one_output)):
                if spec.contents:
                    worded.setdefault(each.mismatch.test, []).append(each)
                else:
                    yield each.mismatch.test, self._mismatch(each)
        for test, fields in worded.items():
            lines, remarks = describe_blocks.mismatch_lines(spec, fields, self._shown_inputs(test))
            message = mismatch_message(lines, sum(each.mismatch.total for each in fields), remarks)
            yield test, describe_blocks.mismatch(spec, cases[test], fields, message)

    def _worded(self, mismatches: list[Mismatch]) -> Iterator[describe_blocks.Worded]:
        """The values that are shown, the first and the worst, are explained at once: that is much quicker."""
        surveys = list(map(self._survey, mismatches))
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
            yield describe_blocks.Worded(mismatch, lines, survey._replace(element=element, line=worst))

    def _survey(self, mismatch: Mismatch) -> Survey:
        """Its `element` is the worst value's index among the wrong ones, and it has no line yet."""
        subject, expected, count = self.subject, mismatch.expected, len(mismatch.at)
        spec, case = subject.spec, self.layout.cases[mismatch.test]
        inputs = () if spec.contents else expected.inputs_at(mismatch.at)
        if (grade := subject.data.grade(spec, case)) is not None:
            gross = np.full(count, grade.value)
        elif spec.contents:
            gross = describe_blocks.grades(spec, case, mismatch.places, self._shown_inputs(mismatch.test))
        else:
            gross = gross_grades(count, inputs)
        survey = survey_of(expected.field.format, expected.stored[mismatch.at], mismatch.actual, gross)
        worst = slice(survey.element, survey.element + 1)
        return survey._replace(inputs=tuple(decode(fmt, values[worst]).real.item() for fmt, values in inputs))

    def _line(self, mismatch: Mismatch, index: int, explanation: Explanation) -> str:
        spec, places, (call, notes) = self.subject.spec, mismatch.places, explanation
        position, operand = int(places.positions[index]), places.operand
        if spec.contents:
            return value_line(*describe_blocks.place(spec, places, position, self._shown_inputs(mismatch.test)), notes)
        row, column = locate(self.layout.cases[mismatch.test].at_full_length, operand, position)
        writers = self.writers.get(mismatch.test) if spec.is_elementwise else None
        if writers and (worker := writers(operand.name, row, column * operand.format.size)) is not None:
            notes = [*notes, f"worker {worker}"]
        return value_line(elements_label(operand, row, column, column), call, notes)

    def _mismatch(self, worded: describe_blocks.Worded) -> Fault:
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

    def _shown_inputs(self, test: int) -> describe_blocks.ShownInputs:
        return describe_blocks.shown_inputs(self.subject.spec, self.layout, self.inputs, test)
