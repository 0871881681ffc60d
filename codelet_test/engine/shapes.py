"""Chooses the reference, the data and the sizing of a kernel with a `--signature`."""

from collections.abc import Sequence
from functools import partial

from codelet_test.engine.helpers import HelperFailures, decoded_inputs, encode, reference_outputs
from codelet_test.frozen import frozen
from codelet_test.inputs.shaped_source import ShapedRows
from codelet_test.model.case import Arrays, Layout
from codelet_test.model.data import DataSource
from codelet_test.model.reference import Expectation, HelperRun, Inputs, Reference
from codelet_test.model.settings import Settings
from codelet_test.model.source import Loaded
from codelet_test.model.spec import Spec
from codelet_test.model.subject import HelperKernel, Sizing
from codelet_test.plan.shapes import ShapedSizing
from codelet_test.reference.shaped.by_agreement import ByAgreement
from codelet_test.reference.shaped.by_formula import ByFormula
from codelet_test.reference.shaped.calling import function_outputs


def shaped_parts(loaded: Loaded) -> tuple[Reference, DataSource, Sizing]:
    spec, helpers = loaded.spec, loaded.helpers
    reference: Reference = ByAgreement(function_outputs) if spec.operation.function else ByFormula()
    if any(helper.role == "reference" for helper in helpers):
        reference = ByAgreement(partial(_by_call, helpers))
    elif spec.encoded & spec.decoded:
        reference = _OnDecodedInputs(reference, helpers)
    return reference, ShapedRows(), ShapedSizing(spec.signature)


def _by_call(
    helpers: Sequence[HelperKernel],
    spec: Spec,
    layout: Layout,
    values: Arrays,
    settings: Settings,
    known: Arrays | None,
) -> HelperRun:
    operands = encode(helpers, spec, layout, values, settings).outputs if known is None else known
    return reference_outputs(helpers, spec, layout, operands, settings)


@frozen
class _OnDecodedInputs:
    """It gives a reference the numbers that the kernel's blocks stand for, and not those that they were made from."""

    reference: Reference
    helpers: Sequence[HelperKernel]

    def expect(self, spec: Spec, layout: Layout, inputs: Inputs, settings: Settings) -> Expectation:
        failures = HelperFailures()
        values = {
            **inputs.values,
            **failures.kept(decoded_inputs(self.helpers, spec, layout, inputs.operands, settings)),
        }
        outputs = self.reference.expect(spec, layout, inputs._replace(values=values), settings).outputs
        return Expectation(outputs, failures.faults, frozenset(failures.unjudged))
