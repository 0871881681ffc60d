"""What is expected of an output whose every value has a range of its own."""

from collections.abc import Callable, Sequence

import numpy as np

from codelet_test.frozen import frozen
from codelet_test.model.reference import Column, Expected, Explanation
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Tolerance
from codelet_test.numerics.conversion import Conversion
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.interval import Interval
from codelet_test.numerics.parts import joined, parts_of
from codelet_test.numerics.rounding import decode, encode
from codelet_test.numerics.structs import Field
from codelet_test.numerics.ulp import Exact, integer_error, ulp_error


@frozen(eq=False, kw_only=True)
class Bounded:
    """An `Expected` for the output of a kernel with a `--signature`."""

    operand: Operand
    field: Field
    tolerance: Tolerance
    stored: Array
    # Returns the numbers that pass at some positions, with a column for each part of a complex one. It is also given
    # the values in question, so that it can spare the work of a wider range where they lie in a narrower one.
    bounds: Callable[[Array, Array], Interval]
    # What a report says where only one value passes.
    demand: str
    period: int = 0

    def accepts(self, at: Array, actual: Array) -> Array:
        with np.errstate(all="ignore"):
            numbers = parts_of(decode(self.field.format, actual))
            return np.asarray(self.bounds(at, numbers).holds(numbers).all(axis=1))

    def flushed(self, at: Array) -> Sequence[tuple[Expected, Array]]:
        return ()  # The bounds allow for it.

    def errors(self, at: Array, actual: Array) -> Array:
        fmt = self.field.format
        if not fmt.part.is_float:
            return integer_error(fmt, self.stored[at], actual)
        with np.errstate(all="ignore"):
            wanted, got = (parts_of(decode(fmt, values)) for values in (self.stored[at], actual))
            return np.asarray(
                ulp_error(fmt.part, Exact(wanted.flatten()), got.flatten()).reshape(got.shape).max(axis=1)
            )

    def is_tie(self, at: Array) -> Array:
        return np.zeros(len(at), bool)

    def inputs_at(self, at: Array | slice) -> Sequence[Column]:
        return ()

    def explain(self, at: Array, actual: Array) -> list[Explanation]:
        with np.errstate(all="ignore"):
            bounds = self.bounds(at, parts_of(decode(self.field.format, actual)))
        digits = 17 if self.field.format.part.size == 8 else 9
        explanations = []
        for lows, highs in zip(bounds.low.tolist(), bounds.high.tolist(), strict=True):
            pairs = list(zip(lows, highs, strict=True))
            ranges = " and ".join(f"{low:.{digits}g} to {high:.{digits}g}" for low, high in pairs)
            explanations.append(Explanation("", [f"{ranges} pass" if any(a < b for a, b in pairs) else self.demand]))
        return explanations


def as_output(fmt: Format, tolerance: Tolerance, best: Array, bounds: Interval) -> tuple[Array, Interval]:
    """Returns the best stored values and the numbers that pass, from unrounded ones with a column for each part."""
    if fmt.kind == "bool":
        return encode(fmt, best[:, 0]), bounds
    part = fmt.part
    convert = Conversion(part, tolerance.rounding, tolerance.saturate)
    # Conversions keep order, so what lies between two ends still does when all three are converted.
    numbers, low, high = (convert(np.ascontiguousarray(each)) for each in (best, *bounds[:2]))
    stored = encode(part, numbers)
    if part.is_float:
        # A type with no infinity turns what overflows into NaN.
        is_lost = [np.isnan(end) & ~np.isnan(before) for end, before in ((low, bounds.low), (high, bounds.high))]
        low, high = np.where(is_lost[0], -np.inf, low), np.where(is_lost[1], np.inf, high)
        result = Interval(low, high, bounds.may_be_nan | is_lost[0] | is_lost[1])
        if tolerance.flush_subnormals:
            is_tiny = (low < part.smallest_normal) & (high > -part.smallest_normal)
            result = result.including(-0.0, is_tiny).including(0.0, is_tiny)
        return joined(stored[:, 0], stored[:, 1]) if fmt.is_complex else stored[:, 0], result
    if best.dtype.kind == "f":
        is_free = bounds.may_be_nan | convert.is_undefined(bounds.low) | convert.is_undefined(bounds.high)
    else:
        # C leaves the overflow of an int undefined, and the values between two ends that wrap are not known.
        is_outside = (bounds.low < part.lowest) | (bounds.high > part.highest)
        may_overflow = part.kind == "signed" and part.size == 4
        is_free = is_outside & (not tolerance.saturate) & (may_overflow | (bounds.low != bounds.high))
    result = Interval(low.astype(part.dtype), high.astype(part.dtype), np.zeros(low.shape, bool))
    return stored[:, 0], result.anything(part, is_free)
