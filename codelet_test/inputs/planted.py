"""Which values of an input are worth planting among ordinary ones, given the constants in a kernel's code."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from codelet_test.inputs.domain import domain_of
from codelet_test.inputs.uniform import drawn_struct
from codelet_test.model.code import Constant
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.ordinals import all_ordinals, ordinals_of, values_at
from codelet_test.numerics.rounding import decode, encode
from codelet_test.numerics.text import decimals
from codelet_test.operations.reductions import SELECTIONS

# Where a result is made from many elements, a value far from the others would hide them, or overflow a partial sum.
_LARGEST_AMONG_MANY = 2**13
# Loops compare their counts with small integers, and the edge values hold those already.
_LEAST_INTEGER = 3


def values_near(spec: Spec, operand: Operand, constants: Iterable[Constant]) -> Iterator[list[str]]:
    """Yields for each constant that suits this input its value and the two beside it, as far as they are allowed."""
    fmt = operand.format.part
    if drawn_struct(spec, operand) or fmt.kind == "bool":
        return
    domain, ordinals = domain_of(spec, spec.values.inputs.index(operand)), all_ordinals(fmt)
    for stored in (each for constant in constants for each in _readings(fmt, constant)):
        (centre,) = ordinals_of(fmt, stored).tolist()
        near = values_at(fmt, np.array([at for at in (centre, centre + 1, centre - 1) if at in ordinals], np.int64))
        near = near[getattr(domain, "part", domain).holds(near) & _is_safe(spec, decode(fmt, near))]
        if len(near):
            yield decimals(fmt, near)


def _readings(fmt: Format, constant: Constant) -> Iterator[Array]:
    """Yields the values of this format that the code may mean."""
    value, bits = constant.value, 8 * constant.size
    if isinstance(value, float):
        # The code may have taken the magnitude first.
        numbers = [value, -value] if fmt.is_float else [round(value), -round(value)]
    elif fmt.is_float:
        # It may compare a float's bits. No count is as large as those of a normal number.
        if constant.size == fmt.size and abs(value) >> fmt.mantissa_bits and not fmt.is_padded:
            stored = np.array([value % 2**bits], fmt.bits).view(fmt.dtype)
            yield from [stored] if np.isfinite(decode(fmt, stored)).all() else []
        return
    else:
        numbers = [value % 2**bits if fmt.kind == "unsigned" else value] if abs(value) >= _LEAST_INTEGER else []
    for number in numbers:
        if fmt.lowest <= number <= fmt.highest:
            yield encode(fmt, np.array([number], np.float64 if fmt.is_float else fmt.dtype))


def _is_safe(spec: Spec, numbers: Array) -> Array:
    """Returns which of these values every right kernel can take among ordinary ones."""
    is_fold = spec.operation.is_fold
    if (spec.is_elementwise and not spec.contents) or (is_fold and spec.operation.name in SELECTIONS):
        return np.ones(len(numbers), bool)
    if is_fold and spec.operation.name == "MUL":  # Its rows leave no room for another factor.
        return np.zeros(len(numbers), bool)
    results = [each.format.part for each in spec.values.outputs if each.format.kind not in ("struct", "bool")]
    largest = min([_LARGEST_AMONG_MANY, *(math.sqrt(fmt.highest) / 2 for fmt in results)])
    sizes = np.abs(numbers.astype(np.float64))
    return (sizes <= largest) & (sizes >= 1 / largest)
