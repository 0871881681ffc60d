"""Compares an output with the reference: at once for a whole group, singly only for the tests that fail."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, starmap

import numpy as np

from codelet_test.engine.lanes import vector_lines
from codelet_test.engine.severity import Survey, gross_grades, row_grade, survey_of
from codelet_test.expr.operation import Expression
from codelet_test.model.case import Case
from codelet_test.model.fault import MOST_LINES, Fault, MemoryMap, elements_label, row_label
from codelet_test.model.kernel import Writers
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.parts import parts_of
from codelet_test.numerics.rounding import decode
from codelet_test.numerics.text import decimals_and_hex
from codelet_test.numerics.ulp import is_equal, is_within
from codelet_test.operations.table import CAST
from codelet_test.reference.elementwise import Reference
from codelet_test.reference.fold import RowReference

_MOST_MARKS = 64
_MOST_AT_ONCE = 2**20


@dataclass(frozen=True)
class Comparison:
    """One output of some tests. All arrays have one stored value for each output element."""

    name: str
    reference: Reference | RowReference
    inputs: Sequence[Array]
    expected: Array
    initial: Array
    actual: Array
    # Where each element has a limit of its own: what the reference allows for the wrong ones.
    allowed: Sequence[Array] = field(default=(), kw_only=True)
    max_abs_error: float = field(default=0, kw_only=True)
    max_rel_error: float = field(default=0, kw_only=True)
    no_signed_zeros: bool = field(default=False, kw_only=True)
    strict: bool = field(default=False, kw_only=True)
    # If not 0, the inputs repeat after this many elements.
    period: int = field(default=0, kw_only=True)

    def part(self, start: int, stop: int) -> "Comparison":
        return self.at(slice(start, stop))

    def at(self, positions: Array | slice) -> "Comparison":
        arrays = (self.expected, self.initial, self.actual, *self.inputs)
        expected, initial, actual, *inputs = (values[positions] for values in arrays)
        allowed = [values[positions] for values in self.allowed]
        return replace(
            self, inputs=inputs, expected=expected, initial=initial, actual=actual, allowed=allowed, period=0
        )

    def explained(self, wrong: Array) -> "Comparison":
        """With `allowed`, which is much quicker to find for a group than for each of its tests."""
        if not len(wrong) or isinstance(self.reference, RowReference):
            return self
        found = self.reference.allowed([values[wrong] for values in self.inputs])
        allowed = [np.zeros(len(self.actual), values.dtype) for values in found]
        for everywhere, values in zip(allowed, found, strict=True):
            everywhere[wrong] = values
        return replace(self, allowed=allowed)

    def suspects(self, in_place: bool) -> tuple[Array, Array]:
        """The positions of wrong values, and of those that are as they were at the start."""
        bits = self.reference.format.bits
        actual, expected = self.actual.view(bits), self.expected.view(bits)
        step = self.period or _MOST_AT_ONCE
        wrong, untouched, is_first_right = [], [], np.ones(self.period, bool)
        for start in range(0, max(len(actual), 1), step):
            differing = start + np.flatnonzero(actual[start : start + step] != expected[start : start + step])
            if self.period and start:
                # A value that the same inputs gave before has the same verdict.
                is_right = is_first_right[differing - start]
                fresh = np.flatnonzero(actual[differing] != actual[differing - start])
                is_right[fresh] = self._accepts(differing[fresh])
            else:
                is_right = self._accepts(differing)
                if self.period:
                    is_first_right[differing] = is_right
            is_untouched = self.is_untouched(differing, in_place)
            wrong.append(differing[~is_right])
            untouched.append(differing[is_untouched & ~is_right if in_place else is_untouched])
        return np.concatenate(wrong), np.concatenate(untouched)

    def _accepts(self, positions: Array) -> Array:
        own, fmt = self.at(positions), self.reference.format
        is_right = self.reference.accepts(own.inputs, own.actual)
        if self.max_abs_error or self.max_rel_error:
            is_right |= is_within(fmt, own.expected, own.actual, self.max_abs_error, self.max_rel_error)
        if self.no_signed_zeros:
            return is_right | is_equal(fmt, own.expected, own.actual)
        return is_right & ~own.has_wrong_zero() if self.strict else is_right

    def has_wrong_zero(self) -> Array:
        """Where a zero has not the sign of the exact result, which only --strict asks of it."""
        reference, fmt = self.reference, self.reference.format
        if not fmt.is_float or isinstance(reference, RowReference):
            return np.zeros(len(self.actual), bool)
        got, wanted = decode(fmt, self.actual), decode(fmt, self.expected)
        is_wrong = (got == 0) & (np.signbit(got) != np.signbit(wanted)) & ~np.isnan(wanted)
        # The larger of +0 and -0 may be either, and so may what a flushed input gives.
        for source, stored in zip(reference.input_formats, self.inputs, strict=False):
            sizes = np.abs(decode(source, stored))
            is_wrong &= (sizes != 0) | (wanted != 0)
            if reference.flush_subnormals and source.is_float:
                is_wrong &= ~(sizes < source.smallest_normal)
        return is_wrong

    def is_untouched(self, positions: Array, in_place: bool) -> Array:
        """One part of a complex value is enough, but in place it may be right to leave one as it is."""
        bits = self.reference.format.part.bits
        is_same = parts_of(self.actual[positions]).view(bits) == parts_of(self.initial[positions]).view(bits)
        return is_same.all(axis=1) if in_place else is_same.any(axis=1)


def value_faults(
    case: Case,
    first: Comparison,
    wrong: Array,
    untouched: Array,
    again: Comparison | None,
    writers: Writers | None,
) -> list[Fault]:
    """The faults of one test. `again` is its second run, from another start, which tells chance from cause."""
    bits = first.reference.format.bits
    depends_on_buffer = False
    if again:
        untouched = untouched[again.is_untouched(untouched, case.vertex.works_in_place)]
        if writers and case.vertex.works_in_place:
            # A value that was stored again as it was is wrong, not unwritten.
            is_skipped = any(_writer(case, first, at, writers) is None for at in untouched[:_MOST_MARKS].tolist())
            untouched = untouched if is_skipped else untouched[:0]
        wrong = wrong[~np.isin(wrong, untouched)] if len(untouched) else wrong
        is_different = again.actual[wrong].view(bits) != first.actual[wrong].view(bits)
        depends_on_buffer = bool(is_different.any()) and not case.vertex.works_in_place
    else:
        untouched = untouched[:0]
    faults = [_unwritten(case, first.name, untouched)] if len(untouched) else []
    if len(wrong):
        lines = _mismatch_lines(case, first, wrong, writers)
        if case.vertex.contract.lanes:
            lines += _vector_lines(case, first, wrong)
        if depends_on_buffer:
            lines.append(f"the result depends on what {first.name} held before the call")
        lines.append(f"Failed: mismatch on {len(wrong)} value(s)")
        memory_map, survey = _map(case, first.name, wrong), _survey(case, first, wrong, writers, lines)
        faults.append(Fault("mismatch", "\n".join(lines), memory_map, int(wrong[0]), survey=survey))
    return faults


def _survey(case: Case, seen: Comparison, wrong: Array, writers: Writers | None, lines: list[str]) -> Survey:
    """`lines` begins with those of the first wrong values."""

    def describe(at: int) -> tuple[int, str]:
        line = lines[at] if at < MOST_LINES else _mismatch_lines(case, seen, wrong[at : at + 1], writers)[0]
        return int(wrong[at]), line

    reference, expected, actual = seen.reference, seen.expected[wrong], seen.actual[wrong]
    if isinstance(reference, RowReference):
        return survey_of(reference.format, expected, actual, np.full(len(wrong), row_grade(case).value), describe)
    inputs = list(zip(reference.input_formats, seen.inputs, strict=False))
    gross = gross_grades(len(wrong), [(fmt, values[wrong]) for fmt, values in inputs])
    survey = survey_of(reference.format, expected, actual, gross, describe)
    own = slice(survey.element, survey.element + 1)
    return survey._replace(inputs=tuple(decode(fmt, values[own]).real.item() for fmt, values in inputs))


def _unwritten(case: Case, name: str, positions: Array) -> Fault:
    runs = _runs(case, positions)
    places = ", ".join(elements_label(case, name, *run) for run in runs[:MOST_LINES])
    more = ", ..." if len(runs) > MOST_LINES else ""
    message = f"nothing was written to {places}{more}\nFailed: {len(positions)} value(s) left unwritten"
    return Fault("unwritten", message, _map(case, name, positions))


def _mismatch_lines(case: Case, seen: Comparison, wrong: Array, writers: Writers | None) -> list[str]:
    reference, vertex, shown = seen.reference, case.vertex, wrong[:MOST_LINES]
    if isinstance(reference, RowReference):
        rows = [(at, reference.describe(seen.inputs[0][at], seen.actual[at : at + 1])) for at in shown.tolist()]
        return [f"{seen.name}[{at}] : {text}" for at, text in rows] + _rest(wrong)
    fmt, own = reference.format, seen.at(shown)
    columns = [(fmt, own.expected), (fmt, own.actual), *zip(reference.input_formats, own.inputs, strict=False)]
    texts = zip(*starmap(decimals_and_hex, columns), strict=True)
    lines = []
    for at, notes, (expected, actual, *operands) in zip(shown.tolist(), notes_on(own), texts, strict=True):
        if vertex.operation is CAST:
            call = f"cast<{fmt.printed}>({operands[0]})"
        elif isinstance(vertex.operation, Expression):
            call = vertex.operation.applied_to(operands)
        elif len(operands) > 2 and vertex.operation.formulas:
            values = map(" = ".join, zip(vertex.operation.input_names, operands, strict=True))
            call = f"{vertex.operation.formulas[0]} for {', '.join(values)}"
        elif len(operands) == 2 and not vertex.operation.is_unnamed:
            call = f"{operands[0]} {vertex.operation.name} {operands[1]}"
        else:
            call = f"{vertex.operation.name}({', '.join(operands)})"
        if (worker := _writer(case, seen, at, writers)) is not None:
            notes.append(f"worker {worker}")
        row, index = locate(case, at)
        lines.append(
            f"{elements_label(case, seen.name, row, index, index)} : {call}  =>  expected:{expected};  actual:{actual}"
            + (f"  ({'; '.join(notes)})" if notes else "")
        )
    return lines + _rest(wrong)


def _vector_lines(case: Case, seen: Comparison, wrong: Array) -> list[str]:
    """The whole vector of the first wrong value."""
    lanes, fmt = case.vertex.contract.lanes, seen.reference.format
    start = int(wrong[0]) // lanes * lanes
    vector = seen.part(start, start + lanes)
    columns = [
        (each.name, each.format, values) for each, values in zip(case.vertex.inputs, vector.inputs, strict=False)
    ]
    columns += [("expected", fmt, vector.expected), ("actual", fmt, vector.actual)]
    heading = f"the vector of {elements_label(case, seen.name, 0, start, start + lanes)}:"
    return [heading, *vector_lines(columns, (wrong[:lanes] - start).tolist())]


def notes_on(wrong: Comparison) -> Iterator[list[str]]:
    """For each value: how far off it is, and how far it may be."""
    reference, fmt = wrong.reference, wrong.reference.format
    assert isinstance(reference, Reference)
    errors = reference.errors(wrong.inputs, wrong.actual) if fmt.part.is_float else None
    for at in range(len(wrong.actual)):
        demand = reference.demand([values[at : at + 1] for values in wrong.allowed])
        if (wrong.max_abs_error or wrong.max_rel_error) and reference.limit is None and not wrong.allowed:
            demand = ""  # It need not be exact.
        notes = [] if errors is None else [_distance(float(errors[at]), demand, fmt)]
        notes += reference.remarks([values[at : at + 1] for values in wrong.inputs])
        if wrong.strict and wrong.part(at, at + 1).has_wrong_zero()[0]:
            notes.append("under --strict, a zero must have the exact result's sign")
        if wrong.max_rel_error:
            notes.append(f"off by more than {wrong.max_rel_error:g} of the expected value")
        yield notes + [f"off by more than {wrong.max_abs_error:g}"] * bool(wrong.max_abs_error)


def _rest(wrong: Array) -> list[str]:
    return [f"... and {len(wrong) - MOST_LINES} more"] * (len(wrong) > MOST_LINES)


def _distance(error: float, demand: str, fmt: Format) -> str:
    if error == np.inf:
        return "wrong NaN, infinity or sign of zero: inf ULP"
    if error == 0 and fmt.is_complex:
        return "wrong sign of a zero part"
    return f"{error:.4g} ULP{' of the norm' * fmt.is_complex}{', ' * bool(demand)}{demand}"


def _writer(case: Case, seen: Comparison, position: int, writers: Writers | None) -> int | None:
    row, index = locate(case, position)
    return writers(seen.name, row, index * seen.reference.format.size) if writers else None


def locate(case: Case, position: int) -> tuple[int, int]:
    """The row and the index in it of an output element."""
    for row, length in enumerate(case.output_rows):
        if position < length:
            return row, position
        position -= length
    raise IndexError(position)


def _runs(case: Case, positions: Array) -> list[tuple[int, int, int]]:
    """The first runs of neighbouring positions, each as row, start and stop."""
    row_starts = np.array([0, *accumulate(case.output_rows)])
    rows = row_starts.searchsorted(positions, side="right") - 1
    spaced = positions + rows  # So that a run also ends with its row.
    lasts = [*(spaced[1:] - spaced[:-1] != 1).nonzero()[0][:_MOST_MARKS].tolist(), len(positions) - 1][:_MOST_MARKS]
    firsts, indices = [0, *(last + 1 for last in lasts[:-1])], positions - row_starts[rows]
    return list(zip(rows[firsts].tolist(), indices[firsts].tolist(), (indices[lasts] + 1).tolist(), strict=True))


def _map(case: Case, name: str, positions: Array) -> MemoryMap:
    runs = _runs(case, positions)
    row = runs[0][0]
    marks = tuple((start, stop) for each, start, stop in runs if each == row)
    return MemoryMap(row_label(case, name, row), case.output_rows[row], marks)
