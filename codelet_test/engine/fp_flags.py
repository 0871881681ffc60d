"""Under `--strict`: finds the floating-point exception flags that a kernel raised and no element calls for."""

from collections.abc import Collection, Sequence

import numpy as np

from codelet_test.model.case import Layout
from codelet_test.model.fault import Fault
from codelet_test.model.reference import Column, Expectation, Inputs
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.parts import parts_of
from codelet_test.numerics.rounding import decode


def false_flag_faults(
    spec: Spec, layout: Layout, inputs: Inputs, expectation: Expectation, test: int, raised: Collection[str]
) -> list[Fault]:
    """Returns the fault of one test of a group, if it has raised such a flag."""
    given = [(each.format, inputs.values[each.name][layout.part(each, test)]) for each in spec.values.inputs]
    expected = [
        (each.field.format, each.stored.reshape(-1, each.field.length)[layout.part(each.operand, test)])
        for each in expectation.outputs
    ]
    false = sorted(set(raised) - _called_for([each for each in given if each[1].dtype == each[0].dtype], expected))
    if not false:
        return []
    flags = f"{' and '.join(false)} flag{'s' if len(false) > 1 else ''}"
    message = f"the kernel raised the {flags}, which no element's exact result calls for (a --strict check)"
    return [Fault("fp-exception", message)]


def _called_for(inputs: Sequence[Column], expected: Sequence[Column]) -> set[str]:
    """Returns the flags that these values call for. In doubt one is allowed, as `<` raises invalid for a NaN."""
    given = [_numbers(*each) for each in inputs if each[0].part.is_float]
    flags = {"invalid"} if any(np.isnan(numbers).any() for numbers in given) else set()
    has_finite = all(np.isfinite(numbers).any() for numbers in given if numbers.size)
    has_zero = any((numbers == 0).any() for numbers in given)
    for fmt, stored in expected:
        if not fmt.part.is_float:
            continue
        results = _numbers(fmt, stored)
        if np.isnan(results).any():
            flags.add("invalid")
        is_unbounded = np.isinf(results) if fmt.part.has_infinity else np.isnan(results)
        if has_finite and (is_unbounded | (np.abs(results) == fmt.part.highest)).any():
            flags.add("overflow")
        if (has_finite or has_zero) and is_unbounded.any():
            flags.add("divide-by-zero")
    return flags


def _numbers(fmt: Format, stored: Array) -> Array:
    return parts_of(decode(fmt, stored.ravel()))
