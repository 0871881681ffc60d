"""The reference for one output of a vertex: what it should hold, and which other values also pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from codelet_test.expr.operation import Expression
from codelet_test.model.subject import Vertex
from codelet_test.numerics.formats import HALF, Array, Format
from codelet_test.numerics.parts import joined
from codelet_test.numerics.rounding import decode, encode
from codelet_test.numerics.ulp import identical, ulp_error
from codelet_test.reference import limits
from codelet_test.reference.exact import Evaluator
from codelet_test.reference.floats import float_function
from codelet_test.reference.integers import INTEGER_FUNCTIONS, is_undefined

# Elements at a time: the float64 temporaries stay in cache, and memory stays flat.
CHUNK = 16_384


@dataclass(frozen=True)
class Reference:
    """Its methods take the inputs as stored values, with one value of each for every output element."""

    evaluator: Evaluator
    input_formats: tuple[Format, ...]
    # In ULP; None if the result must be the correctly rounded one.
    limit: float | None
    # A limit that the user gave replaces the allowances of composite operations too.
    is_users_limit: bool = False
    flush_subnormals: bool = False
    # As the vertex has them.
    half_overflows: tuple[float, ...] = field(default=(), kw_only=True)

    @property
    def format(self) -> Format:
        return self.evaluator.target

    def expected(self, inputs: Sequence[Array]) -> Array:
        """The correctly rounded results."""
        result = np.empty(len(inputs[0]), self.format.dtype)
        with np.errstate(all="ignore"):
            for part in chunks(len(result)):
                result[part] = encode(self.format, self.evaluator.for_rounding(self._numbers(inputs, part)))
        return result

    def accepts(self, inputs: Sequence[Array], actual: Array) -> Array:
        result = np.zeros(len(actual), bool)
        with np.errstate(all="ignore"):
            for part in chunks(len(result)):
                numbers, got = self._numbers(inputs, part), decode(self.format, actual[part])
                for reading in self._readings(numbers):
                    result[part] |= self._accepts(reading, got)
                if self.half_overflows and self.format == HALF:
                    result[part] |= self._is_overflow(numbers, got)
        return result

    def errors(self, inputs: Sequence[Array], actual: Array, settles_ties: bool = True) -> Array:
        """The distance of each value from the exact result, in ULP; for integers, in units."""
        fmt, numbers = self.format, self._numbers(inputs)
        with np.errstate(all="ignore"):
            if not fmt.is_float:
                expected = self.expected(inputs)
                return (np.maximum(actual, expected) - np.minimum(actual, expected)).view(fmt.bits).astype(np.float64)
            exact = self.evaluator.for_measuring(numbers, settles_ties)
            errors = ulp_error(fmt, exact, actual if fmt.size >= 4 else decode(fmt, actual))
            if self.half_overflows and fmt == HALF:
                return np.where(self._is_overflow(numbers, decode(fmt, actual)), 0, errors)
            return errors

    def allowed(self, inputs: Sequence[Array]) -> Sequence[Array]:
        """Each element's own limits, if it has any."""
        return ()

    def demand(self, allowed: Sequence[Array] = ()) -> str:
        """What a float result must be, in words: for the one element of `allowed`, or for any."""
        return "must be correctly rounded" if self.limit is None else f"limit {self.limit:g}"

    def remarks(self, inputs: Sequence[Array]) -> list[str]:
        """What else a report says about one wrong element."""
        return []

    def for_accuracy(self) -> "Reference":
        """One whose `expected` and `errors` are exact, however long that takes."""
        return self

    def is_tie(self, inputs: Sequence[Array]) -> Array:
        """Where the exact result lies halfway between two values of the output, or an input between two integers."""
        numbers = self._numbers(inputs)
        if self.evaluator.operation in ("ROUND", "NEARBY_INT") or not self.format.is_float:
            return numbers[0] % 1 == 0.5
        return self.errors(inputs, self.expected(inputs)) == 0.5

    def _numbers(self, inputs: Sequence[Array], part: slice = slice(None)) -> list[Array]:
        return [decode(fmt, values[part]) for fmt, values in zip(self.input_formats, inputs, strict=True)]

    def _readings(self, numbers: list[Array]) -> Iterator[Sequence[Array]]:
        """The inputs as they are and, if the kernel may flush, with each one's subnormals read as zero."""
        if not self.flush_subnormals:
            return iter([numbers])
        return product(*map(flushings, self.input_formats, numbers))

    def _is_overflow(self, numbers: Sequence[Array], actual: Array) -> Array:
        """Finds the results that overflow as the vertex's halves do. A pole or an infinite input is no overflow."""
        values = self.evaluator.for_rounding(numbers)
        is_ordinary = np.all([np.isfinite(x) & (x != 0) for x in numbers], axis=0)
        overflows = np.isinf(decode(HALF, encode(HALF, values))) & (np.isfinite(values) | is_ordinary)
        return overflows & np.any([identical(actual, np.copysign(x, values)) for x in self.half_overflows], axis=0)

    def _accepts(self, numbers: Sequence[Array], actual: Array) -> Array:
        fmt, operation = self.format, self.evaluator.operation
        values = self.evaluator.for_rounding(numbers)
        rounded = decode(fmt, encode(fmt, values))
        if fmt.is_integer and values.dtype.kind == "f":
            # No integer is right for a NaN or for a value out of range.
            is_in_range = (values > fmt.lowest - 1.0) & (values < fmt.highest + 1.0) | (values == fmt.lowest)
            return (actual == rounded) | ~is_in_range
        if not fmt.is_float:
            return (actual == rounded) | (self.evaluator.source.is_integer and is_undefined(operation, numbers))
        passes = identical(actual, rounded)
        passes |= (actual == 0) & (rounded == 0) & limits.may_give_either_zero(operation, numbers)
        if operation == "COPYSIGN" and self.evaluator.source.size < 4:
            # Such operands are usually widened first, and a conversion need not keep the sign of a NaN.
            passes |= np.isnan(numbers[1]) & identical(actual, -rounded)
        if self.flush_subnormals:
            slack = (self.limit or 0) * fmt.smallest_subnormal
            passes |= (actual == 0) & (values != 0) & (np.abs(values) < fmt.smallest_normal + slack)
        if self.limit is None:
            return passes
        exact = self.evaluator.for_measuring(numbers)
        limit: Array | float = self.limit
        if not self.is_users_limit:
            if allowance := limits.ALLOWANCES.get(operation):
                limit = limit + allowance(fmt, *numbers) / exact.spacing(fmt)
            if overflow := limits.overflowed_result(operation, fmt, numbers):
                passes |= overflow[0] & identical(actual, overflow[1])
        error = ulp_error(fmt, exact, actual)
        return passes | (np.isfinite(error) & (error <= limit))


def references(vertex: Vertex, max_ulp: float | None = None) -> list[Reference]:
    """One for each output. A second output is the opposite of the first."""
    found = _ieee_references(vertex, max_ulp)
    return [replace(each, half_overflows=vertex.half_overflows) for each in found] if vertex.half_overflows else found


def _ieee_references(vertex: Vertex, max_ulp: float | None) -> list[Reference]:
    if vertex.side_call("reference"):
        from codelet_test.reference.by_kernel import call_reference  # It builds on this file.

        return [call_reference(vertex, max_ulp)]
    if vertex.contract.rounding or vertex.contract.saturate:
        from codelet_test.reference.converted import conversion_of, converted_reference

        if conversion := conversion_of(vertex):
            return [converted_reference(vertex, conversion, max_ulp)]
    if isinstance(operation := vertex.operation, Expression):
        from codelet_test.reference.expression import expression_reference  # So does this one.

        return [
            expression_reference(operation.node, operation.input_formats, max_ulp, vertex.contract.flush_subnormals)
        ]
    if operation.formulas:
        from codelet_test.reference.scaled import scaled_reference  # And this one.

        return [scaled_reference(vertex, max_ulp)]
    name, source, target = vertex.operation.name, vertex.data_type, vertex.output_type
    if target.is_complex or (source.is_complex and not operation.function):
        from codelet_test.reference.complexes import complex_reference  # And this.

        return [complex_reference(vertex, max_ulp)]
    if vertex.operation.function:
        # Under no built-in operation's name, whose special cases would apply.
        name, function, limit = "", vertex.operation.function, 1.0 if target.is_float else None
    else:
        function = float_function(name, source) if source.is_float else INTEGER_FUNCTIONS[name]
        limit = limits.ulp_limit(name, target) if source.is_float else None
    functions = [function, lambda *numbers: ~function(*numbers)][: len(vertex.outputs)]
    return [
        Reference(
            Evaluator(name, each, source, target),
            tuple(operand.format for operand in vertex.inputs),
            limit if max_ulp is None or not target.is_float else max_ulp,
            max_ulp is not None,
            vertex.contract.flush_subnormals,
        )
        for each in functions
    ]


def flushings(fmt: Format, x: Array) -> tuple[Array, ...]:
    """Hardware keeps the sign of a subnormal that it flushes, and code often does not."""
    if fmt.is_complex:
        pairs = product(flushings(fmt.part, x.real), flushings(fmt.part, x.imag))
        return tuple(joined(*pair) for pair in pairs)
    is_subnormal = fmt.is_float and (np.abs(x) < fmt.smallest_normal) & (x != 0)
    if not np.any(is_subnormal):
        return (x,)
    return x, np.where(is_subnormal, np.copysign(0, x), x), np.where(is_subnormal, 0.0, x)


def chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + CHUNK) for start in range(0, count, CHUNK))
