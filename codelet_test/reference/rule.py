"""The rule for one element of an output: what it should hold for its inputs, and which other values also pass."""

from collections.abc import Iterator, Sequence
from dataclasses import field

import numpy as np

from codelet_test.frozen import frozen
from codelet_test.model.spec import Spec, Tolerance
from codelet_test.numerics.formats import HALF, Array, Format
from codelet_test.numerics.rounding import decode, encode
from codelet_test.numerics.ulp import identical, integer_error, ulp_error
from codelet_test.operations.operation import Within
from codelet_test.reference.exact import Evaluator

# Elements at a time: the float64 temporaries stay in cache, and memory stays flat.
CHUNK = 16_384


@frozen
class Rule:
    """Its methods take the inputs as stored values, with one value of each for every output element."""

    evaluator: Evaluator
    input_formats: tuple[Format, ...]
    # In ULP; None if the result must be the correctly rounded one.
    limit: float | None
    tolerance: Tolerance
    # As in `Spec`.
    half_overflows: tuple[float, ...] = field(default=(), kw_only=True)

    @property
    def is_users_limit(self) -> bool:
        """Returns whether the user gave the limit, which then replaces the operation's allowance too."""
        return self.tolerance.max_ulp is not None

    @property
    def flush_subnormals(self) -> bool:
        return self.tolerance.flush_subnormals

    @property
    def covers_flushed_inputs(self) -> bool:
        """Returns whether `accepts` also passes what flushed inputs give, so that `flushing.py` need not try them."""
        return False

    @property
    def format(self) -> Format:
        return self.evaluator.target

    def expected(self, inputs: Sequence[Array]) -> Array:
        """Returns the correctly rounded results."""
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
                result[part] = self._accepts(numbers, got)
                if self.half_overflows and self.format == HALF:
                    result[part] |= self._is_overflow(numbers, got)
        return result

    def errors(self, inputs: Sequence[Array], actual: Array, settles_ties: bool = True) -> Array:
        """Returns the distance of each value from the exact result, in ULP; for integers, in units."""
        fmt, numbers = self.format, self._numbers(inputs)
        with np.errstate(all="ignore"):
            if not fmt.is_float:
                return integer_error(fmt, self.expected(inputs), actual)
            exact = self.evaluator.for_measuring(numbers, settles_ties)
            errors = ulp_error(fmt, exact, actual if fmt.size >= 4 else decode(fmt, actual))
            if self.half_overflows and fmt == HALF:
                return np.where(self._is_overflow(numbers, decode(fmt, actual)), 0, errors)
            return errors

    def allowed(self, inputs: Sequence[Array]) -> Sequence[Array]:
        """Returns each element's own limits, if it has any."""
        return ()

    def demand(self, allowed: Sequence[Array] = ()) -> str:
        """Says what a float result must be: for the one element of `allowed`, or for any."""
        return "must be correctly rounded" if self.limit is None else f"limit {self.limit:g}"

    def remarks(self, inputs: Sequence[Array]) -> list[str]:
        """Returns what else a report says about one wrong element."""
        return []

    def for_accuracy(self) -> "Rule":
        """Returns a rule whose `expected` and `errors` are exact, however long that takes."""
        return self

    def is_tie(self, inputs: Sequence[Array]) -> Array:
        """Finds the exact results halfway between two values of the output, or the inputs between two integers."""
        numbers = self._numbers(inputs)
        if self.evaluator.operation.on_floats.rounds_to_integer or not self.format.is_float:
            return numbers[0] % 1 == 0.5
        return self.errors(inputs, self.expected(inputs)) == 0.5

    def _numbers(self, inputs: Sequence[Array], part: slice = slice(None)) -> list[Array]:
        return [decode(fmt, values[part]) for fmt, values in zip(self.input_formats, inputs, strict=True)]

    def _is_overflow(self, numbers: Sequence[Array], actual: Array) -> Array:
        """Finds the results that overflow as the kernel's halves do. A pole or an infinite input is no overflow."""
        values = self.evaluator.for_rounding(numbers)
        overflows = np.isinf(decode(HALF, encode(HALF, values))) & (np.isfinite(values) | self._may_overflow(numbers))
        return overflows & np.any([identical(actual, np.copysign(x, values)) for x in self.half_overflows], axis=0)

    def _may_overflow(self, numbers: Sequence[Array]) -> Array:
        """Returns where an infinite result is an overflow, and comes from no pole or infinite input."""
        return np.all([np.isfinite(x) & (x != 0) for x in numbers], axis=0)

    def _accepts(self, numbers: Sequence[Array], actual: Array) -> Array:
        fmt, operation = self.format, self.evaluator.operation
        facts, values = operation.on_floats, self.evaluator.for_rounding(numbers)
        rounded = decode(fmt, encode(fmt, values))
        if fmt.is_integer and values.dtype.kind == "f":
            # No integer is right for a NaN or for a value out of range.
            is_in_range = (values > fmt.lowest - 1.0) & (values < fmt.highest + 1.0) | (values == fmt.lowest)
            return (actual == rounded) | ~is_in_range
        if not fmt.is_float:
            return (actual == rounded) | (self.evaluator.source.is_integer and operation.is_undefined(numbers))
        passes = identical(actual, rounded)
        passes |= (actual == 0) & (rounded == 0) & facts.either_zero(*numbers)
        if facts.reads_sign_of_nan and self.evaluator.source.size < 4:
            # Such operands are usually widened first, and a conversion need not keep the sign of a NaN.
            passes |= np.isnan(numbers[1]) & identical(actual, -rounded)
        if self.flush_subnormals:
            slack = (self.limit or 0) * fmt.smallest_subnormal
            passes |= (actual == 0) & (values != 0) & (np.abs(values) < fmt.smallest_normal + slack)
        if self.limit is None:
            return passes
        exact = self.evaluator.for_measuring(numbers)
        limit: Array | float = self.limit
        if isinstance(facts, Within) and not self.is_users_limit:
            if facts.allowance:
                limit = limit + facts.allowance(fmt, *numbers) / exact.spacing(fmt)
            if facts.overflow:
                overflows, result = facts.overflow(fmt, *numbers)
                passes |= overflows & identical(actual, result)
        error = ulp_error(fmt, exact, actual)
        return passes | (np.isfinite(error) & (error <= limit))


def limit_for(target: Format, own: float | None, tolerance: Tolerance) -> float | None:
    """Returns a result's limit in ULP: the user's, or else the operation's own. An integer has none."""
    if not target.part.is_float:
        return None
    return own if tolerance.max_ulp is None else tolerance.max_ulp


def input_formats_of(spec: Spec) -> tuple[Format, ...]:
    """Returns the types in which the operation gets its inputs."""
    return tuple(operand.read_as or operand.format for operand in spec.values.inputs)


def chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + CHUNK) for start in range(0, count, CHUNK))
