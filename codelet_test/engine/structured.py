"""Runs and judges the tests of a kernel that has blocks, encoded or decoded operands, or two outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from codelet_test.engine.coding import decoded, encoded
from codelet_test.engine.describe_blocks import Wrong, mismatch, unsteady, unwritten
from codelet_test.engine.events import faults_of
from codelet_test.engine.fp_flags import false_flag_faults
from codelet_test.engine.helpers import SideResult, with_side_faults
from codelet_test.engine.nans import all_nan
from codelet_test.engine.places import Places, unsteady_places
from codelet_test.engine.poison import poison
from codelet_test.engine.reference_call import reference_result
from codelet_test.engine.values import Comparison
from codelet_test.inputs.data import spread
from codelet_test.model.case import Case
from codelet_test.model.fault import Fault
from codelet_test.model.kernel import Job, Observation
from codelet_test.model.settings import Settings
from codelet_test.model.subject import VALUES, Operand
from codelet_test.numerics.formats import Array
from codelet_test.numerics.structs import Field, fields_of
from codelet_test.reference.elementwise import Reference
from codelet_test.reference.structured import SCALE_LIMIT, by_function, by_operation, by_reference_call, is_scale


class StructuredTrial:
    def __init__(self, cases: Sequence[Case], drawn: Sequence[Array], settings: Settings) -> None:
        """`drawn` holds a flat array for each input of the plain vertex."""
        self._cases, self._drawn, self._settings, self._vertex = cases, drawn, settings, cases[0].vertex
        self._side_faults: dict[int, list[Fault]] = {}
        self._value_faults: dict[int, list[Fault]] = {}
        # The tests whose values mean nothing, through no fault of the kernel.
        self._unjudged: set[int] = set()
        # What the kernel gets.
        self.inputs = self._kept(encoded(cases, drawn, settings))
        badly_encoded = set(self._unjudged)
        self.observation, fills = self._observe(swapped=False)
        for test in badly_encoded:
            self.observation.events.pop(test, None)
        self._expected: list[tuple[Operand, Field, Array]] = []
        self.wrong: dict[int, list[Wrong]] = {}
        if settings.check_values:
            self._find_unwritten(fills)
            self._compare()
        self.observation.unfinished.update(self._unjudged)

    def expects_only_nan(self) -> bool | None:
        return all_nan((field.format, values) for _, field, values in self._expected)

    def faults(self) -> dict[int, list[Fault]]:
        """By the test's index; a test that passed has no entry."""
        cases, events = self._cases, self.observation.events
        faults = with_side_faults({test: faults_of(cases[test], events[test]) for test in events}, self._side_faults)
        starts = np.cumsum([0, *(case.elements for case in cases)]).tolist()
        for test in sorted({*self._value_faults, *self.wrong}):
            found = self._value_faults.get(test) or [
                mismatch(cases[test], self.wrong[test], self._inputs_of(test, starts[test]))
            ]
            faults.setdefault(test, []).extend(found)
        for test in self.observation.fp_flags.keys() - self.observation.unfinished if self._expected else ():
            inputs = [(each.format, values) for each, values in self._inputs_of(test, starts[test])]
            expected = [
                (
                    field.format,
                    values.reshape(-1, field.length)[starts[test] // each.per : starts[test + 1] // each.per],
                )
                if each.extent == "full"
                else (field.format, values)
                for each, field, values in self._expected
            ]
            if found := false_flag_faults(self.observation.fp_flags[test], inputs, expected):
                faults.setdefault(test, []).extend(found)
        return faults

    def _kept(self, result: SideResult, blameless: Sequence[int] = ()) -> Sequence[Array]:
        """A side call's outputs. A test shows only the first call that fails, and none that was given rubbish."""
        skipped = {*self._unjudged, *blameless}
        self._side_faults |= {test: faults for test, faults in result.faults.items() if test not in skipped}
        self._unjudged |= result.unusable - skipped
        return result.outputs

    def _observe(self, swapped: bool) -> tuple[Observation, list[Array]]:
        vertex, cases = self._vertex, self._cases
        fills = [
            poison(operand.format, [sum(case.rows_of(operand)) for case in cases], None, swapped)
            for operand in vertex.outputs
            if not operand.is_input
        ]
        if vertex.alias:
            fills[0] = self.inputs[vertex.alias.input].view(fills[0].dtype)
        return vertex.kernel.run(Job(cases, [*self.inputs, *fills], self._settings)), fills

    def _find_unwritten(self, fills: Sequence[Array]) -> None:
        """No value is known to be wrong for a byte that will be decoded, so every test is run from both fills."""
        cases, first = self._cases, self.observation
        # A second run would wait for each timeout again.
        if not fills or any(event.kind == "timeout" for events in first.events.values() for event in events):
            return
        second, other_fills = self._observe(swapped=True)
        skipped = first.unfinished | second.unfinished | self._unjudged
        untouched, differing = dict[int, list[Places]](), dict[int, list[Places]]()
        filled = slice(-len(fills), None)  # Outputs that are inputs too come first.
        runs = zip(
            self._vertex.outputs[filled], fills, other_fills, first.outputs[filled], second.outputs[filled], strict=True
        )
        for operand, *arrays in list(runs)[bool(self._vertex.alias) :]:
            for pair in unsteady_places(operand, arrays[:2], arrays[2:]):
                for found, places in zip((untouched, differing), pair, strict=True):
                    for test, _, own in places.by_test(cases):
                        found.setdefault(test, []).append(own)
        for test in (untouched.keys() | differing.keys()) - skipped:
            self._value_faults[test] = [
                worded(cases[test], found[test])
                for worded, found in ((unwritten, untouched), (unsteady, differing))
                if test in found
            ]

    def _compare(self) -> None:
        cases, vertex, seen = self._cases, self._vertex, self.observation
        judges = list(self._judges())
        spoilt = [*seen.unfinished, *self._value_faults]
        actual = self._kept(decoded(cases, self.inputs, seen.outputs, self._settings), spoilt)
        skipped = {*spoilt, *self._unjudged}
        for index, field, reference, each, flushed in judges:
            operand, values = vertex.plain.outputs[index], field.values_in(actual[index])
            shown = replace(operand, name=VALUES) if vertex.coder_of(operand.name, "decode") else operand
            comparison = Comparison(
                operand.name, reference, each, reference.expected(each), values, values,
                max_abs_error=0 if is_scale(vertex, operand, field) else vertex.contract.max_abs_error,
                max_rel_error=vertex.contract.max_rel_error, no_signed_zeros=vertex.contract.no_signed_zeros,
                strict=self._settings.strict,
            )  # fmt: skip
            wrong = comparison.suspects(False)[0]
            for other in flushed:
                rest = replace(comparison.at(wrong), inputs=[other[wrong]], expected=reference.expected([other[wrong]]))
                wrong = wrong[rest.suspects(False)[0]]
            self._expected.append((operand, field, comparison.expected))
            for test, start, own in Places(shown, field, wrong).by_test(cases):
                if test not in skipped:
                    self.wrong.setdefault(test, []).append(Wrong(own, comparison.at(own.positions + start)))

    def _judges(self) -> Iterator[tuple[int, Field, Reference, Sequence[Array], Sequence[Array]]]:
        """For each field of each plain output: the output's index, the field, its reference and what that takes.

        Last come a user's function's results for each way of reading subnormal inputs as zero, which pass too.
        """
        cases, vertex, max_ulp = self._cases, self._vertex, self._settings.max_ulp
        outputs = vertex.plain.outputs
        if vertex.side_call("reference"):
            stored, count = self._kept(reference_result(cases, self.inputs, self._settings)), len(vertex.outputs)
            readings = [
                self._kept(decoded(cases, self.inputs, stored[start : start + count], self._settings))
                for start in range(0, len(stored), count)
            ]
            for index, operand in enumerate(outputs):
                for field in fields_of(operand.format):
                    given = [field.values_in(reading[index]) for reading in readings]
                    limit = SCALE_LIMIT if max_ulp is None and is_scale(vertex, operand, field) else max_ulp
                    yield index, field, *by_reference_call(vertex, field.format, given, limit), ()
        elif vertex.operation.function:
            for index, judge in enumerate(by_function(cases, self._drawn, max_ulp)):
                yield index, Field("", outputs[index].format), *judge
        else:
            yield 0, Field("", outputs[0].format), *by_operation(cases, self._drawn, max_ulp), ()

    def _inputs_of(self, test: int, start: int) -> list[tuple[Operand, Array]]:
        """What a report shows of one test's inputs: those that were drawn, and what was encoded from them."""
        vertex, stop, shown = self._vertex, start + self._cases[test].elements, []
        for operand, values in zip(vertex.plain.inputs, self._drawn, strict=True):
            if vertex.coder_of(operand.name, "encode"):
                shown.append((replace(operand, name=f"{VALUES} for {operand.name}"), values))
        for operand, values in zip(vertex.inputs, self.inputs, strict=True):
            if operand.extent == "per-row":
                shown.append((replace(operand, extent="full"), spread(self._cases, operand, values)))
            else:
                shown.append((operand, values))
        return [
            (each, values[start // each.per : stop // each.per] if each.extent == "full" else values[test : test + 1])
            for each, values in shown
        ]
