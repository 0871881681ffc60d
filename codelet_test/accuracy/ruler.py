"""Measures how far a function's results are from the right ones, and asks the engine which of them pass."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from codelet_test.accuracy.calling import results_for
from codelet_test.engine.compare import is_within_error, passes
from codelet_test.engine.helpers import helper_spec
from codelet_test.errors import UsageError
from codelet_test.model.case import Arrays
from codelet_test.model.reference import Expected, HelperRun, expect_elements
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import converted
from codelet_test.numerics.structs import Field
from codelet_test.reference.by_kernel import ByKernel, call_rule
from codelet_test.reference.choose import rules_for


class Ruler:
    """Its methods take each input's stored values, one for every result.

    It measures from the exact result, however long that takes, or else from that of `--reference-call`.
    """

    def __init__(self, subject: Subject, settings: Settings) -> None:
        self._spec = spec = subject.spec
        self._settings, self._reference = settings, subject.reference
        self.reference_call: Subject | None = None
        if helper := subject.helper("reference"):
            self.reference_call = replace(subject, spec=helper_spec(helper, spec), kernel=helper.kernel)
            self._reference = ByKernel(lambda spec, layout, inputs, settings: self._reference_run(inputs))
            self.rule = call_rule(spec, spec.values.outputs[0], Field("", spec.output_type))
        else:
            self.rule = rules_for(spec)[0].for_accuracy()

    def expected(self, inputs: Sequence[Array]) -> Array:
        return self.rule.expected(self._arguments(inputs))

    def errors(self, inputs: Sequence[Array], actual: Array, settles_ties: bool = True) -> Array:
        """Returns each distance in ULP. It is quicker if those of about half an ULP need not be settled."""
        return self.rule.errors(self._arguments(inputs), actual, settles_ties)

    def verdicts(self, inputs: Sequence[Array], actual: Array) -> tuple[Array, Array]:
        """Returns which results pass, and which do so by the user's absolute or relative limit, or by flushing.

        It costs too much to ask this of every result.
        """
        spec, everywhere = self._spec, np.arange(len(actual))
        expected = self._expect(spec, inputs)
        is_right, is_allowed = passes(expected, everywhere, actual), is_within_error(expected, everywhere, actual)
        if spec.tolerance.flush_subnormals:
            unflushed = replace(spec, tolerance=replace(spec.tolerance, flush_subnormals=False))
            is_allowed = is_allowed | (is_right & ~passes(self._expect(unflushed, inputs), everywhere, actual))
        return is_right, is_allowed

    def _expect(self, spec: Spec, inputs: Sequence[Array]) -> Expected:
        by_name = {operand.name: values for operand, values in zip(spec.values.inputs, inputs, strict=True)}
        return expect_elements(self._reference, spec, by_name, self._settings)

    def _arguments(self, inputs: Sequence[Array]) -> list[Array]:
        """Returns what the rule takes."""
        if not self.reference_call:
            pairs = zip(self._spec.values.inputs, inputs, strict=True)
            return [converted(each.format, each.read_as or each.format, values) for each, values in pairs]
        if not len(inputs[0]):
            return [np.empty(0, self._spec.output_type.dtype)]
        values, faults = results_for(self.reference_call, inputs, self._settings)
        if values is None or faults:
            cause = "".join(f": {fault.kind} {fault.message}" for fault in faults[:1])
            raise UsageError(
                f"--reference-call fails, so give another or a narrower --domain{cause}", "--reference-call"
            )
        return [values.copy()]

    def _reference_run(self, inputs: Arrays) -> HelperRun:
        (results,) = self._arguments([inputs[operand.name] for operand in self._spec.values.inputs])
        return HelperRun({self._spec.values.outputs[0].name: results})
