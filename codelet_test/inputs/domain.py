"""The inputs that a test may use: those for which the operation is defined and that the kernel accepts."""

import math
from collections.abc import Sequence

import numpy as np

from codelet_test.errors import UsageError
from codelet_test.expr.operation import Expression
from codelet_test.expr.tree import Apply, Input
from codelet_test.frozen import frozen
from codelet_test.model.case import Arrays
from codelet_test.model.spec import Contract, Param, Spec
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.parts import joined
from codelet_test.numerics.rounding import converted, decode, encode, spacing
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import CAST

# Any base but 0, 1 and -1 has overflowed long before this, and a kernel may well loop that many times.
_EXPONENTS = (-8, 72)


@frozen
class Domain:
    """It holds the values of `format` from `low` to `high`. Both ends are values of the format."""

    format: Format
    low: int | float
    high: int | float
    has_nan: bool = False
    has_zero: bool = True
    # A range that starts at 0 is one of positive values.
    has_negative_zero: bool = True

    def holds(self, stored: Array) -> Array:
        numbers = decode(self.format, stored)
        inside = (numbers >= self.low) & (numbers <= self.high)
        if not self.has_negative_zero:
            inside &= ~np.signbit(numbers)
        if self.has_nan:
            inside |= np.isnan(numbers)
        return inside if self.has_zero else inside & (numbers != 0)

    def ends(self) -> Array:
        fmt = self.format
        return encode(fmt, np.array([self.low, self.high], np.float64 if fmt.is_float else fmt.dtype))

    def confine(self, stored: Array, fractions: Array) -> Array:
        """Returns `stored`, with each value outside the domain replaced by one that lies that fraction along it."""
        inside, fmt = self.holds(stored), self.format
        if inside.all():
            return stored
        low, high = max(self.low, fmt.lowest), min(self.high, fmt.highest)
        if fmt.is_float:
            spread = encode(fmt, np.clip(low * (1 - fractions) + high * fractions, self.low, self.high))
        else:
            steps = np.minimum((fractions * (high - low + 1)).astype(np.uint64), np.uint64(high - low))
            spread = steps.astype(fmt.dtype) + fmt.dtype.type(low)
        ends = self.ends()
        return np.where(inside, stored, np.where(self.holds(spread), spread, ends[self.holds(ends)][0]))


@frozen
class ComplexDomain(Domain):
    """Both parts lie from `low` to `high`."""

    @property
    def part(self) -> Domain:
        return Domain(self.format.part, self.low, self.high, self.has_nan, self.has_zero, self.has_negative_zero)

    def holds(self, stored: Array) -> Array:
        return self.part.holds(stored.real) & self.part.holds(stored.imag)

    def ends(self) -> Array:
        return joined(self.part.ends(), self.part.ends())

    def confine(self, stored: Array, fractions: Array) -> Array:
        # A fraction's low bits are as good as a second one.
        return joined(self.part.confine(stored.real, fractions), self.part.confine(stored.imag, fractions * 2**24 % 1))


def domain_of(spec: Spec, index: int) -> Domain:
    """Returns the values that one input may have, whatever the others are."""
    return _domain(spec, index, spec.contract)


def is_allowed(spec: Spec, arrays: Arrays) -> Array:
    """Returns where equally long inputs are inside the kernel's contract, and the operation is defined for them."""
    return _holds(spec, arrays, spec.contract)


def is_defined(spec: Spec, arrays: Arrays) -> Array:
    """Returns where the operation is defined for equally long inputs, whatever the kernel's contract says."""
    return _holds(spec, arrays, Contract())


def may_be_disallowed(spec: Spec, name: str) -> bool:
    """Returns whether some value of this input's type is not allowed."""
    index = [operand.name for operand in spec.values.inputs].index(name)
    domain = domain_of(spec, index)
    fmt = domain.format.part
    if _has_undefined_steps(spec.operation) or (has_ordered_bounds(spec) and index > 0):
        return True
    if fmt.is_float:
        return not domain.has_nan or (fmt.has_infinity and (domain.low, domain.high) != (-math.inf, math.inf))
    return spec.operation.integers == "divisor" or (domain.low, domain.high) != (fmt.lowest, fmt.highest)


def has_ordered_bounds(spec: Spec) -> bool:
    return spec.orders_bounds and spec.operation.has_bounds


def has_overflowing_quotient(spec: Spec) -> bool:
    return spec.operation.integers == "divisor" and spec.data_type.kind == "signed"


def needs_matching_inputs(spec: Spec) -> bool:
    """Returns whether the values that one input may have depend on those of the others."""
    return has_ordered_bounds(spec) or has_overflowing_quotient(spec) or _has_undefined_steps(spec.operation)


def go_together(spec: Spec, arrays: Arrays) -> Array:
    """Returns where the operation is defined for equally long inputs, given that each is in its own domain."""
    formats = [operand.format for operand in spec.values.inputs]
    inputs = [arrays[operand.name] for operand in spec.values.inputs]
    with np.errstate(all="ignore"):
        holds = steps_are_defined(spec.operation, formats, inputs)
        if has_overflowing_quotient(spec):
            holds = holds & ((inputs[0] != spec.data_type.lowest) | (inputs[1] != -1))
        if has_ordered_bounds(spec):
            holds = holds & ~(decode(formats[1], inputs[1]) > decode(formats[2], inputs[2]))
    return holds


def steps_are_defined(operation: Operation, formats: Sequence[Format], inputs: Sequence[Array]) -> Array:
    """Returns where no step of an expression is undefined, as `a / (b - c)` is for integers if `b == c`."""
    if isinstance(operation, Expression) and operation.is_defined:
        return operation.is_defined(list(map(converted, formats, operation.input_formats, inputs)))
    return np.ones(len(inputs[0]), bool)


def _has_undefined_steps(operation: Operation) -> bool:
    return isinstance(operation, Expression) and operation.is_defined is not None


def _holds(spec: Spec, arrays: Arrays, contract: Contract) -> Array:
    holds = go_together(spec, arrays)
    with np.errstate(all="ignore"):
        for index, operand in enumerate(spec.values.inputs):
            holds = holds & _domain(spec, index, contract).holds(arrays[operand.name])
    return holds


def _domain(spec: Spec, index: int, contract: Contract) -> Domain:
    is_finite, tolerance = contract.finite_only or spec.makes_scaled_integers, spec.tolerance
    whole = spec.values.inputs[index].format
    fmt = whole.part
    if param := next((each for each in spec.params if each.name == spec.values.inputs[index].name), None):
        return _only(whole, param)
    given = contract.range_of(spec.values.inputs[index].name)
    low, high = given or (-math.inf, math.inf)
    starts_positive = fmt.is_float and math.copysign(1, low) > 0
    has_nan, has_zero = fmt.is_float and not given and not is_finite, True
    if is_finite or not fmt.has_infinity:
        low, high = max(low, fmt.lowest), min(high, fmt.highest)
    if spec.output_type.is_integer and (spec.operation.is_unnamed or tolerance.rounding or tolerance.saturate):
        has_nan = False  # No integer is right for it, and a scalar and a vector conversion seldom give the same.
    for operation, place, target in _uses(spec, index):
        if operation is CAST and fmt.is_float and target.is_integer:
            has_nan, is_last = False, _is_last_conversion(spec, index, target)
            margin = 0.5 if is_last and tolerance.rounding not in (None, "toward-zero") else 1
            if not (is_last and tolerance.saturate):
                low = max(low, _float_towards_zero(target.lowest - margin))
                high = min(high, _float_towards_zero(target.highest + margin))
        rule = operation.integers if fmt.is_integer else "any"
        if rule == "non-negative":
            low = max(low, 0)
        elif place == 1 and rule == "divisor":
            has_zero = False
        elif place == 1 and rule == "shift count":
            low, high = 0, 8 * fmt.size - 1
        elif place == 1 and rule == "exponent":
            low, high = max(low, _EXPONENTS[0]), min(high, _EXPONENTS[1])
    if low <= high:
        low, high = -_at_most(fmt, -low), _at_most(fmt, high)
    if low > high or (low == high == 0 and not has_zero):
        raise UsageError(f"--domain holds no {fmt.name} value for which {spec.label} is defined; widen it", "--domain")
    return (ComplexDomain if whole.is_complex else Domain)(
        whole, low + 0, high + 0, has_nan, has_zero, not starts_positive
    )


def _only(fmt: Format, param: Param) -> Domain:
    """Returns the domain of a scale that is also a --param, and so has that value alone."""
    value = decode(fmt, encode(fmt, np.array([param.value]))).item()
    if not math.isfinite(value) or not (fmt.is_float or value == param.value):
        raise UsageError(f"--param {param.name}={param.text} is no finite {fmt.name}, as this scale must be", "--param")
    return Domain(fmt, value, value)


def _uses(spec: Spec, index: int) -> list[tuple[Operation, int, Format]]:
    """Returns each operation that gets this input, with the input's place and the result's type."""
    if isinstance(spec.operation, Expression):
        return [(step.operation, place, step.format) for step, place in spec.operation.uses(index)]
    if spec.signature.is_shaped:
        from codelet_test.expr.formula import Formula  # Most runs are spared its imports.

        return spec.operation.uses(spec.values.inputs[index].name) if isinstance(spec.operation, Formula) else []
    return [(spec.operation, index, spec.output_type)]


def _is_last_conversion(spec: Spec, index: int, target: Format) -> bool:
    """Returns whether the cast of this input is the one that --rounding and --saturate are about."""
    if not isinstance(spec.operation, Expression):
        return True
    return spec.operation.node == Apply(CAST, (Input(index, spec.values.inputs[index].format),), target)


def _float_towards_zero(bound: int | float) -> float:
    """Returns the float64 nearest to `bound` that lies strictly between it and zero."""
    return math.nextafter(float(bound), 0) if abs(float(bound)) >= abs(bound) else float(bound)


def _at_most(fmt: Format, bound: int | float) -> int | float:
    """Returns the largest value of `fmt` that is no more than `bound`."""
    if not fmt.is_float:
        return math.floor(bound)
    if math.isinf(bound) or abs(bound) > fmt.highest:
        return bound if math.isinf(bound) else fmt.highest if bound > 0 else -math.inf
    gap = float(spacing(fmt, np.array([bound], np.float64))[0])
    return math.floor(bound / gap) * gap
