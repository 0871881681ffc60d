"""Finds a group's wrong and unwritten values. A second run, from another start, tells chance from cause."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from codelet_test.engine.compare import compare, passes
from codelet_test.engine.helpers import HelperFailures, decode, encode
from codelet_test.engine.observe import Run, observe
from codelet_test.engine.places import MOST_MARKS, Places, locate, places_that_differ, same_parts
from codelet_test.frozen import frozen
from codelet_test.model.case import Arrays, Layout
from codelet_test.model.kernel import Mode
from codelet_test.model.limits import SMALL_SIZES
from codelet_test.model.reference import Expectation, Expected, Inputs
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array

_SAMPLE_LENGTH = 256


class Mismatch(NamedTuple):
    """The wrong values of one test in one field of one output."""

    test: int
    expected: Expected
    # Where they lie in the test; where they lie in `expected`; and what they are.
    places: Places
    at: Array
    actual: Array
    # A stretched test has more than are listed.
    total: int
    depends_on_buffer: bool = False


@dataclass
class WrongValues:
    """What is wrong with a group's outputs. The places are by test, and counted from its start."""

    mismatches: list[Mismatch] = field(default_factory=list)
    unwritten: dict[int, list[Places]] = field(default_factory=dict)
    # What differed between two runs, where no value is known to be the right one.
    nondeterministic: dict[int, list[Places]] = field(default_factory=dict)
    # The outputs as they were compared.
    outputs: Arrays = field(default_factory=dict)


class _Suspects(NamedTuple):
    expected: Expected
    actual: Array
    wrong: Array
    # The values that are as they were at the start.
    untouched: Array


@frozen
class ValueCheck:
    subject: Subject
    layout: Layout
    inputs: Inputs
    expectation: Expectation
    run: Run
    settings: Settings
    mode: Mode
    # The elements that got an input which the kernel need not handle, if there are any.
    is_unjudged: Array | None = None

    def wrong_values(self, skipped: set[int], failures: HelperFailures) -> WrongValues:
        """`skipped` holds the tests whose values mean nothing. `failures` gains those whose decode call fails."""
        spec, found = self.subject.spec, WrongValues()
        self._compare_two_runs(skipped, found)
        skipped = {*skipped, *found.unwritten, *found.nondeterministic}
        operands = {**self.inputs.operands, **self.run.seen.outputs}
        found.outputs = failures.kept(decode(self.subject.helpers, spec, self.layout, operands, self.settings), skipped)
        skipped |= failures.unjudged
        suspects = [self._suspects(each, found.outputs, skipped) for each in self.expectation.outputs]
        if any(len(each.wrong) or len(each.untouched) for each in suspects):
            second = self._second_run(suspects)
            for each in suspects:
                self._sort_out(each, second, found)
        return found

    @cached_property
    def _outputs_run_twice(self) -> list[str]:
        """No byte of a struct, or of what will be decoded, is known to be wrong. So only two runs show it unwritten."""
        spec = self.subject.spec
        opaque = (
            out
            for out in spec.signature.outputs
            if spec.is_blockwise or out.name in spec.decoded or out.format.kind == "struct"
        )
        return [out.name for out in opaque if not spec.signature.overwritten_by(out)]

    def _compare_two_runs(self, skipped: set[int], found: WrongValues) -> None:
        # A second run would wait for each timeout again.
        if not self._outputs_run_twice or self.run.has_timed_out:
            return
        second = self._observe(self.inputs.operands, swapped=True)
        for name in self._outputs_run_twice:
            for pair in places_that_differ(self.subject.spec.signature[name], self.run, second):
                for by_test, places in zip((found.unwritten, found.nondeterministic), pair, strict=True):
                    if name in self.expectation.is_free:
                        places = places._replace(
                            positions=places.positions[~self.expectation.is_free[name][places.items]]
                        )
                    for test, own in places.by_test(self.layout):
                        if test not in skipped and test not in second.seen.unfinished:
                            by_test.setdefault(test, []).append(own)

    def _suspects(self, expected: Expected, outputs: Arrays, skipped: set[int]) -> _Suspects:
        name = expected.operand.name
        actual = expected.field.values_in(outputs[name])
        differing, wrong = compare(expected, actual, self.settings.strict)
        untouched = differing[:0]
        spec = self.subject.spec
        # Of two outputs in place, one is often stored again as it was, by a swap that goes wrong. That is a mismatch.
        # Nor can inputs be chosen for which each element of a shaped one must change.
        is_one_of_two = spec.is_blockwise and len(spec.signature.outputs) > 1
        may_stay = is_one_of_two or (spec.signature.is_shaped and self._is_in_place(expected))
        if len(differing) and name not in (*self._outputs_run_twice, *spec.decoded) and not may_stay:
            # In place it may be right to leave a value as it is. Otherwise even a NaN that passes must be written.
            untouched = wrong if self._is_in_place(expected) else differing
            untouched = untouched[self._is_untouched(expected, self.run, untouched)]
        return _Suspects(expected, actual, *(self._judged(expected, each, skipped) for each in (wrong, untouched)))

    def _judged(self, expected: Expected, positions: Array, skipped: set[int]) -> Array:
        if self.is_unjudged is not None:
            positions = positions[~self.is_unjudged[positions]]
        if not (skipped and len(positions)):
            return positions
        return positions[~np.isin(self._tests_of(expected, positions), list(skipped))]

    def _tests_of(self, expected: Expected, positions: Array) -> Array:
        return self.layout.tests_of(expected.operand, positions // expected.field.length)

    def _is_in_place(self, expected: Expected) -> bool:
        signature = self.subject.spec.signature
        return bool(signature.overwritten_by(signature[expected.operand.name]))

    def _is_untouched(self, expected: Expected, run: Run, at: Array) -> Array:
        """One part of a complex value is enough, but in place it may be right to leave one as it is."""
        name, field = expected.operand.name, expected.field
        is_same = same_parts(field.values_in(run.seen.outputs[name])[at], field.values_in(run.initial[name])[at], field)
        return np.asarray(is_same.all(axis=1) if self._is_in_place(expected) else is_same.any(axis=1))

    def _second_run(self, suspects: list[_Suspects]) -> tuple[Run, Expectation] | None:
        """Runs the tests again with something else in the output, and returns that run with what it should give."""
        subject, spec = self.subject, self.subject.spec
        # For wrong values it only adds a note, and a report shows a small test.
        wanted = set[int]()
        for expected, _, wrong, untouched in suspects:
            wanted.update(np.unique(self._tests_of(expected, untouched)).tolist())
            if not (spec.contents or spec.signature.works_in_place):
                tests = np.unique(self._tests_of(expected, wrong))
                wanted.update(tests[self.layout.lengths(expected.operand)[tests] <= SMALL_SIZES].tolist())
        skip = set(range(len(self.layout))) - wanted
        if not wanted:
            return None
        if not spec.signature.works_in_place or spec.signature.is_shaped:
            return self._observe(self.inputs.operands, swapped=True, skip=skip), self.expectation
        if not spec.is_elementwise or not (values := self._inputs_that_change()):
            return None
        inputs = Inputs(values, encode(subject.helpers, spec, self.layout, values, self.settings).outputs)
        expectation = subject.reference.expect(spec, self.layout, inputs, self.settings)
        return self._observe(inputs.operands, skip=skip), expectation

    def _inputs_that_change(self) -> Arrays | None:
        """Returns inputs that repeat one element or block which the operation must change, if possible a plain one."""
        spec = self.subject.spec
        block = spec.signature.block
        for layout, inputs, expected in self._samples():
            source = spec.signature.overwritten_by(spec.signature[expected.operand.name])
            assert source
            before = expected.field.values_in(inputs.operands[source].view(expected.operand.format.dtype))
            if not len(changed := compare(expected, before).wrong):
                continue
            start = int(changed[0]) // expected.field.length * expected.operand.per // block * block
            chosen = {}
            for operand in spec.values.inputs:
                values, per = inputs.values[operand.name], operand.per
                if not operand.is_full:
                    values = layout.broadcast(operand, values)
                items = values[start // per : (start + block) // per]
                chosen[operand.name] = np.resize(items, len(self.inputs.values[operand.name]))
            return chosen
        return None

    def _samples(self) -> Iterator[tuple[Layout, Inputs, Expected]]:
        subject, spec, settings = self.subject, self.subject.spec, self.settings
        layout = Layout([subject.case_for_size(_SAMPLE_LENGTH)])
        values = subject.data.typical(spec, layout, settings.seed, None)
        inputs = Inputs(values, encode(subject.helpers, spec, layout, values, settings).outputs)
        expectation = subject.reference.expect(spec, layout, inputs, settings)
        for each in expectation.outputs if not expectation.unjudged else ():
            if self._is_in_place(each):
                yield layout, inputs, each
        yield from ((self.layout, self.inputs, each) for each in self.expectation.outputs if self._is_in_place(each))

    def _sort_out(self, suspects: _Suspects, second: tuple[Run, Expectation] | None, found: WrongValues) -> None:
        """What is untouched both times was not written. The other wrong values are mismatches."""
        expected, actual, wrong, untouched = suspects
        untouched = self._confirmed(expected, untouched, second) if second and len(untouched) else untouched[:0]
        starts = self.layout.starts(expected.operand) * expected.field.length
        confirmed = []
        for test, own in Places(expected.operand, expected.field, untouched).by_test(self.layout):
            if not self._was_stored_again(test, own):
                found.unwritten.setdefault(test, []).append(own)
                confirmed.append(own.positions + starts[test])
        if confirmed:
            wrong = wrong[~np.isin(wrong, np.concatenate(confirmed))]
        for test, own in Places(expected.operand, expected.field, wrong).by_test(self.layout):
            at = own.positions + starts[test]
            depends = False
            if second and not self._is_in_place(expected) and test not in second[0].seen.unfinished:
                again = expected.field.values_in(second[0].seen.outputs[expected.operand.name])
                depends = not self.subject.spec.contents and not same_parts(again[at], actual[at], expected.field).all()
            found.mismatches.append(Mismatch(test, expected, own, at, actual[at], len(at), depends))

    def _confirmed(self, expected: Expected, untouched: Array, second: tuple[Run, Expectation]) -> Array:
        run, expectation = second
        untouched = self._judged(expected, untouched, {*run.seen.unfinished, *expectation.unjudged})
        untouched = untouched[self._is_untouched(expected, run, untouched)]
        if not self._is_in_place(expected):
            return untouched
        again = expectation.outputs[self.expectation.outputs.index(expected)]
        values = again.field.values_in(run.seen.outputs[again.operand.name])
        return untouched[~passes(again, untouched, values[untouched])]

    def _was_stored_again(self, test: int, places: Places) -> bool:
        """In place, a value that was stored again as it was is wrong, and not unwritten."""
        writers, operand, case = self.run.seen.writers.get(test), places.operand, self.layout.cases[test]
        if not (writers and self.subject.spec.signature.works_in_place):
            return False
        spots = (locate(case, operand, item) for item in places.items[:MOST_MARKS].tolist())
        return all(writers(operand.name, row, index * operand.format.size) is not None for row, index in spots)

    def _observe(self, operands: Arrays, swapped: bool = False, skip: set[int] | None = None) -> Run:
        subject = self.subject
        avoid = avoided_values(subject, self.expectation)
        return observe(
            subject.kernel, subject.spec, self.layout, operands, self.settings, self.mode,
            avoid=avoid, swapped=swapped, skip=skip or (),
        )  # fmt: skip


def avoided_values(subject: Subject, expectation: Expectation) -> Arrays:
    """Returns what each output must not start as, where that is known."""
    return {} if subject.spec.contents else {each.operand.name: each.stored for each in expectation.outputs}
