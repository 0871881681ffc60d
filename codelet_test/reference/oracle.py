"""The reference for one output of a vertex: what it should hold, and which other values also pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode, encode, spacing
from codelet_test.numerics.ulp import identical, ulp_error
from codelet_test.plan.vertex import Vertex
from codelet_test.reference import limits
from codelet_test.reference.floats import FLOAT_FUNCTIONS
from codelet_test.reference.integers import INTEGER_FUNCTIONS

# Elements at a time: the float64 temporaries stay in cache, and memory stays flat.
_CHUNK = 16_384


@dataclass(frozen=True)
class Reference:
    """Its methods take the inputs as stored values, with one value of each for every output element."""

    operation: str
    function: Callable[..., Array]
    input_formats: tuple[Format, ...]
    format: Format
    # In ULP; None if the result must be the correctly rounded one.
    limit: float | None
    # A limit that the user gave replaces the allowances of composite operations too.
    is_users_limit: bool = False
    flush_subnormals: bool = False

    def expected(self, inputs: Sequence[Array]) -> Array:
        """The correctly rounded results."""
        result = np.empty(len(inputs[0]), self.format.dtype)
        with np.errstate(all="ignore"):
            for part in _chunks(len(result)):
                result[part] = encode(self.format, self._exact(self._numbers(inputs, part)))
        return result

    def accepts(self, inputs: Sequence[Array], actual: Array) -> Array:
        result = np.zeros(len(actual), bool)
        with np.errstate(all="ignore"):
            for part in _chunks(len(result)):
                for numbers in self._readings(self._numbers(inputs, part)):
                    result[part] |= self._accepts(numbers, decode(self.format, actual[part]))
        return result

    def errors(self, inputs: Sequence[Array], actual: Array) -> Array:
        """The distance of each float from the exact result, in ULP."""
        with np.errstate(all="ignore"):
            exact = self._exact(self._numbers(inputs, slice(None)))
            return ulp_error(self.format, exact.astype(np.float64), decode(self.format, actual))

    def is_tie(self, inputs: Sequence[Array]) -> Array:
        """Where the exact result lies halfway between two values of the output, or an input between two integers."""
        numbers = self._numbers(inputs, slice(None))
        if self.operation in ("ROUND", "NEARBY_INT") or not self.format.is_float:
            return numbers[0] % 1 == 0.5
        exact = self._exact(numbers).astype(np.float64)
        return exact / spacing(self.format, exact) % 1 == 0.5

    def _numbers(self, inputs: Sequence[Array], part: slice) -> list[Array]:
        return [decode(fmt, values[part]) for fmt, values in zip(self.input_formats, inputs, strict=True)]

    def _exact(self, numbers: Sequence[Array]) -> Array:
        exact = self.function(*numbers)
        if exact.dtype == np.uint64 and self.operation and self.input_formats[0].kind == "signed":
            return exact.view(np.int64)
        return exact.view(np.uint8) if exact.dtype == bool else exact

    def _readings(self, numbers: list[Array]) -> Iterator[Sequence[Array]]:
        """The inputs as they are and, if the kernel may flush, with each one's subnormals read as zero."""
        if not self.flush_subnormals:
            return iter([numbers])
        return product(
            *(
                (x, np.where(np.abs(x) < fmt.smallest_normal, np.copysign(0, x), x)) if fmt.is_float else (x,)
                for fmt, x in zip(self.input_formats, numbers, strict=True)
            )
        )

    def _accepts(self, numbers: Sequence[Array], actual: Array) -> Array:
        fmt = self.format
        exact = self._exact(numbers)
        rounded = decode(fmt, encode(fmt, exact))
        if fmt.is_integer and exact.dtype.kind == "f":
            # No integer is right for a NaN or for a value out of range.
            return (actual == rounded) | ~(
                (exact > fmt.lowest - 1.0) & (exact < fmt.highest + 1.0) | (exact == fmt.lowest)
            )
        if not fmt.is_float:
            return actual == rounded
        exact = exact.astype(np.float64)
        passes = identical(actual, rounded)
        passes |= (actual == 0) & (rounded == 0) & limits.may_give_either_zero(self.operation, numbers)
        if self.flush_subnormals:
            slack = (self.limit or 0) * fmt.smallest_subnormal
            passes |= (actual == 0) & (np.abs(exact) < fmt.smallest_normal + slack)
        if self.limit is None:
            return passes
        limit: Array | float = self.limit
        if not self.is_users_limit:
            if allowance := limits.ALLOWANCES.get(self.operation):
                limit = limit + allowance(fmt, *numbers) / spacing(fmt, exact)
            if overflow := limits.overflowed_result(self.operation, fmt, numbers):
                passes |= overflow[0] & identical(actual, overflow[1])
        error = ulp_error(fmt, exact, actual)
        return passes | (np.isfinite(error) & (error <= limit))


def references(vertex: Vertex, max_ulp: float | None = None) -> list[Reference]:
    """One for each output. A second output is the opposite of the first."""
    name, fmt = vertex.operation.name, vertex.output_type
    if vertex.operation.function:
        # Under no built-in operation's name, whose special cases would apply.
        name, function, limit = "", vertex.operation.function, 1.0 if fmt.is_float else None
    else:
        function = (FLOAT_FUNCTIONS if vertex.data_type.is_float else INTEGER_FUNCTIONS)[name]
        limit = limits.ulp_limit(name, fmt)
    functions = [function, lambda *numbers: ~function(*numbers)][: len(vertex.outputs)]
    limit = limit if max_ulp is None else max_ulp
    formats = tuple(operand.format for operand in vertex.inputs)
    flush = vertex.contract.flush_subnormals
    return [Reference(name, each, formats, fmt, limit, max_ulp is not None, flush) for each in functions]


def _chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, count, _CHUNK))
