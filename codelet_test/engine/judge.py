"""Runs tests of one vertex on its device, and judges everything that was observed."""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from codelet_test.engine.events import faults_of
from codelet_test.engine.fp_flags import Values, false_flag_faults
from codelet_test.engine.helpers import with_side_faults
from codelet_test.engine.nans import all_nan
from codelet_test.engine.poison import poison
from codelet_test.engine.recurrence import run_recurrence, without_deaths
from codelet_test.engine.reference_call import reference_result
from codelet_test.engine.values import Comparison, value_faults
from codelet_test.inputs.data import spread
from codelet_test.inputs.stream import stream_of
from codelet_test.inputs.uniform import has_undefined_inputs
from codelet_test.model.case import Case
from codelet_test.model.fault import Fault
from codelet_test.model.kernel import Job, Kernel, Observation
from codelet_test.model.settings import Settings
from codelet_test.numerics.formats import Array
from codelet_test.plan.sweep import SMALL_SIZES
from codelet_test.reference.elementwise import Reference, references
from codelet_test.reference.fold import RowReference

_SHORTEST_REPEATING = 2**19


class Trial:
    def __init__(self, cases: Sequence[Case], inputs: Sequence[Array], settings: Settings) -> None:
        """`inputs` holds a flat array for each input, as `plan.data.draw_inputs` makes them."""
        self._cases, self._inputs, self._settings = cases, inputs, settings
        self._vertex = vertex = cases[0].vertex
        self._reduces = vertex.shape.family == "reduce"
        self._lengths = [sum(case.output_rows if self._reduces else case.rows) for case in cases]
        self._bounds = [0, *accumulate(self._lengths)]
        # The faults of side calls, and the tests whose values can't be judged because of those.
        self._side_faults: dict[int, list[Fault]] = {}
        self._unjudged: set[int] = set()
        # Under --alias a+1 the inputs are known only once the kernel has run.
        self._recurrence = run_recurrence(cases, inputs, settings) if vertex.lead_bytes else None
        if self._recurrence:
            self._inputs = self._recurrence.inputs
        self._references, self._each = self._judges() if settings.check_values else ([], [])
        self._period = self._period_of_inputs()
        self._expected = list(map(self._expected_of, self._references))
        # With --strict, some tests only show whether the kernel survives its inputs.
        self._undefined = {test for test, case in enumerate(cases) if case.input_values and has_undefined_inputs(case)}
        self._unjudged -= self._undefined
        if self._recurrence:
            self.observation = self._recurrence.observation
            self.comparisons = self._compared(self.observation, [self._recurrence.initial])
        else:
            self.observation, self.comparisons = self._observe(inputs, swapped=False)
        self.observation.unfinished.update(self._unjudged)

    def expects_only_nan(self) -> bool | None:
        return all_nan((self._vertex.output_type, values) for values in self._expected)

    def suspects(self, comparison: Comparison) -> tuple[Array, Array]:
        """In the tests that finished: the positions of wrong values, and of those that may be unwritten."""
        wrong, untouched = comparison.suspects(self._vertex.works_in_place)
        if self._recurrence:
            wrong, untouched = (each[~self._recurrence.is_unjudged[each]] for each in (wrong, untouched))
        if not (skipped := self.observation.unfinished | self._undefined):
            return wrong, untouched
        has_finished = np.ones(len(self._cases), bool)
        has_finished[list(skipped)] = False
        return wrong[has_finished[self._tests_of(wrong)]], untouched[has_finished[self._tests_of(untouched)]]

    def faults(self) -> dict[int, list[Fault]]:
        """By the test's index; a test that passed has no entry."""
        cases, seen = self._cases, self.observation
        faults = {test: faults_of(cases[test], events) for test, events in seen.events.items()}
        faults = with_side_faults(
            faults, {t: each for t, each in self._side_faults.items() if t not in self._undefined}
        )
        for test in self._undefined & faults.keys():
            faults[test] = [_on_undefined_inputs(fault) for fault in faults[test] if fault.kind != "undefined"]
        for test in seen.fp_flags.keys() - seen.unfinished - self._undefined if self._expected else ():
            faults.setdefault(test, []).extend(false_flag_faults(seen.fp_flags[test], *self._values_of(test)))
        faults = {test: found for test, found in faults.items() if found}
        for index, comparison in enumerate(self.comparisons):
            wrong, untouched = self.suspects(comparison)
            explained = comparison.explained(wrong)
            for test in np.flatnonzero(np.bincount(self._tests_of(np.concatenate([wrong, untouched])))).tolist():
                start, stop = self._bounds[test : test + 2]
                second, again = self._second_run
                found = value_faults(
                    cases[test],
                    explained.part(start, stop),
                    _within(wrong, start, stop),
                    _within(untouched, start, stop),
                    again[index].part(start, stop) if again and test not in second.unfinished else None,
                    seen.writers.get(test),
                )
                if found:
                    faults.setdefault(test, []).extend(found)
        return faults

    def _judges(self) -> tuple[Sequence[Reference | RowReference], list[Array]]:
        """A reference for each output, and what they take: arrays with a value for each output element."""
        cases, vertex = self._cases, self._vertex
        if self._reduces:
            reference = RowReference(cases, self._inputs, self._settings.max_ulp)
            return [reference], [reference.row_numbers]
        each = [spread(cases, operand, values) for operand, values in zip(vertex.inputs, self._inputs, strict=True)]
        if vertex.side_call("reference"):
            outputs, self._side_faults, self._unjudged = reference_result(cases, self._inputs, self._settings)
            each += outputs
            if self._recurrence:
                self._side_faults = without_deaths(self._side_faults)
        return references(vertex, self._settings.max_ulp), each

    def _period_of_inputs(self) -> int:
        """A long test's inputs repeat, and so must what is expected of them. It is 0 for any other group."""
        if len(self._cases) > 1 or self._reduces or self._lengths[0] < _SHORTEST_REPEATING:
            return 0
        period = stream_of(self._vertex, self._settings.seed).period
        raw = [values.view(f"u{min(values.itemsize, 8)}").reshape(len(values), -1) for values in self._each]
        return period if all(np.array_equal(each[period:], each[:-period]) for each in raw) else 0

    def _expected_of(self, reference: Reference | RowReference) -> Array:
        if not self._period:
            return reference.expected(self._each)
        return np.resize(reference.expected([values[: self._period] for values in self._each]), self._lengths[0])

    def _values_of(self, test: int) -> tuple[Values, Values]:
        """One test's inputs, and what is expected of it."""
        vertex, own = self._vertex, slice(*self._bounds[test : test + 2])
        expected = [(vertex.output_type, values[own]) for values in self._expected]
        if not self._reduces:
            return [
                (each.format, values[own]) for each, values in zip(vertex.inputs, self._each, strict=False)
            ], expected
        start = sum(case.elements for case in self._cases[:test])
        return [(vertex.data_type, self._inputs[0][start : start + self._cases[test].elements])], expected

    def _tests_of(self, positions: Array) -> Array:
        return np.searchsorted(self._bounds, positions, side="right") - 1

    def _observe(
        self, inputs: Sequence[Array], swapped: bool, spared: Container[int] = ()
    ) -> tuple[Observation, list[Comparison]]:
        vertex, expected = self._vertex, self._expected
        fills = [
            poison(vertex.output_type, self._lengths, expected[index] if expected else None, swapped)
            for index in range(len(vertex.shape.outputs))
        ]
        if vertex.alias:
            fills[0] = inputs[vertex.alias.input].view(vertex.output_type.dtype)
        kernel: Kernel = vertex.kernel
        seen = kernel.run(Job(self._cases, [*inputs, *fills], self._settings, spared=spared))
        return seen, self._compared(seen, fills or (inputs[-1:] if self._reduces else inputs))

    def _compared(self, seen: Observation, initial: Sequence[Array]) -> list[Comparison]:
        vertex, expected = self._vertex, self._expected
        outputs = zip(vertex.outputs, self._references, expected, initial, seen.outputs, strict=False)
        return [
            Comparison(
                out.name, reference, self._each, *arrays,
                max_abs_error=vertex.contract.max_abs_error, max_rel_error=vertex.contract.max_rel_error,
                no_signed_zeros=vertex.contract.no_signed_zeros, strict=self._settings.strict, period=self._period,
            )
            for out, reference, *arrays in outputs
        ]  # fmt: skip

    @cached_property
    def _second_run(self) -> tuple[Observation, list[Comparison]]:
        """With something else in the output at the start: what is untouched both times was not written."""
        if not self._vertex.works_in_place:
            return self._observe(self._inputs, swapped=True, spared=self._settled())
        if self._reduces:
            return self.observation, []
        # In place, that is an ordinary value which the operation must change, in every element.
        # Only a call can tell what --reference-call gives, so there the tests' own values serve.
        is_by_call = self._vertex.side_call("reference")
        ordinary = self._each if is_by_call else stream_of(self._vertex, self._settings.seed).moderate_run()
        bits = self._vertex.output_type.bits
        changed = np.flatnonzero(
            ~self._references[0].accepts(
                ordinary, ordinary[self._vertex.overwritten_input or 0].view(bits).view(self._expected[0].dtype)
            )
        )
        if not len(changed):
            return self.observation, []
        inputs = [np.full_like(old, new[changed[0]]) for old, new in zip(self._inputs, ordinary, strict=False)]
        return self._observe(inputs, swapped=False, spared=self._settled())

    def _settled(self) -> set[int]:
        """The tests that need no second run. For wrong values it only adds a note, and a report shows a small test."""
        settled = set(range(len(self._cases)))
        for comparison in self.comparisons:
            wrong, untouched = (np.unique(self._tests_of(each)).tolist() for each in self.suspects(comparison))
            settled -= {*untouched, *(test for test in wrong if self._lengths[test] <= SMALL_SIZES)}
        return settled


def _on_undefined_inputs(fault: Fault) -> Fault:
    note = "the operation is undefined for these inputs, which a kernel need survive only under --strict"
    return replace(fault, message=f"{note}\n{fault.message}")


def _within(positions: Array, start: int, stop: int) -> Array:
    return positions[positions.searchsorted(start) : positions.searchsorted(stop)] - start
