"""Measures how far a function's results are from the exact ones, and asks the engine which of them pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from codelet_test.engine.compare import is_within_error, passes
from codelet_test.model.reference import Expected, expect_elements
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import converted
from codelet_test.reference.choose import rules_for


class Ruler:
    """Its methods take each input's stored values, one for every result. They are exact, however long that takes."""

    def __init__(self, spec: Spec) -> None:
        self._operands = spec.values.inputs
        self.rule = rules_for(spec)[0].for_accuracy()

    def expected(self, inputs: Sequence[Array]) -> Array:
        return self.rule.expected(self._as_read(inputs))

    def errors(self, inputs: Sequence[Array], actual: Array, settles_ties: bool = True) -> Array:
        """Returns each distance in ULP. It is quicker if those of about half an ULP need not be settled."""
        return self.rule.errors(self._as_read(inputs), actual, settles_ties)

    def _as_read(self, inputs: Sequence[Array]) -> list[Array]:
        pairs = zip(self._operands, inputs, strict=True)
        return [converted(each.format, each.read_as, values) if each.read_as else values for each, values in pairs]


@dataclass(frozen=True)
class Suspects:
    """Some results that need a verdict, with their inputs. It costs too much to ask for one on every result."""

    subject: Subject
    settings: Settings
    inputs: Sequence[Array]
    actual: Array

    @cached_property
    def passes(self) -> Array:
        return passes(self._expected, self._positions, self.actual)

    def is_excused(self) -> Array:
        """Returns which are allowed by --max-abs-error or --max-rel-error, or only by --flush-subnormals."""
        spec = self.subject.spec
        is_excused = is_within_error(self._expected, self._positions, self.actual)
        if not spec.tolerance.flush_subnormals:
            return is_excused
        unflushed = self._expect(replace(spec, tolerance=replace(spec.tolerance, flush_subnormals=False)))
        return is_excused | (self.passes & ~passes(unflushed, self._positions, self.actual))

    @cached_property
    def _expected(self) -> Expected:
        return self._expect(self.subject.spec)

    @cached_property
    def _positions(self) -> Array:
        return np.arange(len(self.actual))

    def _expect(self, spec: Spec) -> Expected:
        by_name = {operand.name: values for operand, values in zip(spec.values.inputs, self.inputs, strict=True)}
        return expect_elements(self.subject.reference, spec, by_name, self.settings)
