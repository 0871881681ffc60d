"""Fits the inputs of a kernel that rounds or clamps to it: leaves out undefined ones, and adds those at its steps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from codelet_test.engine.helpers import run_helper
from codelet_test.engine.running import prepare
from codelet_test.expr.operation import Expression
from codelet_test.frozen import frozen
from codelet_test.inputs.rounding_boundaries import rounding_boundaries
from codelet_test.model.case import Layout
from codelet_test.model.kernel import Mode
from codelet_test.model.settings import Settings
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec
from codelet_test.model.subject import Subject
from codelet_test.numerics.conversion import Conversion
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode
from codelet_test.reference.converted import conversion_of, converted_rule, unconverted_node
from codelet_test.reference.rule import input_formats_of
from codelet_test.reference.steps import UnroundedValue


def quantised(subject: Subject, settings: Settings, mode: Mode) -> Subject:
    """Returns the subject with the inputs that suit its tolerance. It may compile and make the reference call."""
    spec = subject.spec
    conversion = None if subject.helper("reference") else conversion_of(spec)
    if conversion and isinstance(spec.operation, Expression):
        is_defined = _IsDefined(UnroundedValue(unconverted_node(spec), spec.operation.input_formats), conversion)
        spec = replace(spec, operation=replace(spec.operation, is_defined=is_defined))
    boundaries: list[list[Array]] = []
    if not _is_function_of_numbers(spec):
        return replace(subject, spec=spec)
    if conversion and not (spec.contents or spec.operation.is_scaled) and len(spec.signature.outputs) == 1:
        rule = converted_rule(spec.operation, input_formats_of(spec), conversion, spec.tolerance)
        boundaries = rounding_boundaries(spec, spec.output_type, rule.unconverted, False)
    elif [helper.role for helper in subject.helpers] == ["reference"]:
        for output in subject.helpers[0].signature.outputs:
            if _may_step(spec, output.format):
                prepare([subject], settings, mode)  # So that an error in a build names the right flag.
                by_call = partial(_by_call, subject, output, settings)
                boundaries += rounding_boundaries(spec, output.format, by_call, True)
    joined = tuple(np.concatenate(parts).tobytes() for parts in zip(*boundaries, strict=True))
    return replace(subject, spec=replace(spec, boundaries=joined))


def rounds_anything(subject: Subject) -> bool:
    """Returns whether its result may have a fraction, so that `--rounding` can matter."""
    spec = subject.spec
    is_opaque = subject.helpers or spec.operation.function or spec.signature.is_shaped
    return bool(is_opaque) or spec.output_type.is_float or unconverted_node(spec).format.is_float


@frozen
class _IsDefined:
    """Says where both an expression and the conversion of its result are defined."""

    before: UnroundedValue
    conversion: Conversion

    def __call__(self, inputs: Sequence[Array]) -> Array:
        with np.errstate(all="ignore"):
            values = self.before(*map(decode, self.before.input_formats, inputs))
            return self.before.is_defined(inputs) & ~self.conversion.is_undefined(values)


def _is_function_of_numbers(spec: Spec) -> bool:
    """A block's steps move with its scale, so blocks have ties of their own: see `inputs/blocks.py`."""
    are_numbers = all(operand.format.is_float or operand.format.is_integer for operand in spec.signature.operands)
    return are_numbers and spec.is_elementwise and spec.signature.block == 1


def _may_step(spec: Spec, target: Format) -> bool:
    source = spec.data_type
    narrows = target.is_integer and (source.is_float or source.size > target.size)
    return narrows or bool(spec.tolerance.rounding) or spec.tolerance.saturate


def _by_call(subject: Subject, output: Operand, settings: Settings, inputs: Sequence[Array]) -> Array | None:
    """Returns the numbers that the reference call gives for these inputs, or None if it fails."""
    spec, count, (helper,) = subject.spec, len(inputs[0]), subject.helpers
    case = subject.case_for_size(count)
    padded = {
        operand.name: np.resize(values, sum(case.rows_of(operand)))
        for operand, values in zip(spec.signature.inputs, inputs, strict=True)
    }
    run = run_helper(helper, spec, Layout([case]), padded, settings)
    return None if run.unusable else decode(output.format, run.outputs[output.name][:count])
