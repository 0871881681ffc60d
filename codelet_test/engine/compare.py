"""Compares values with what is expected. It is the only place that calls a value wrong."""

from typing import NamedTuple

import numpy as np

from codelet_test.model.reference import Expected
from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import decode
from codelet_test.numerics.ulp import is_equal, is_within

_MOST_AT_ONCE = 2**20


class Comparison(NamedTuple):
    """The positions of the values whose bits are not the expected ones, and of those among them that don't pass."""

    differing: Array
    wrong: Array


def compare(expected: Expected, actual: Array, strict: bool = False, start: int = 0) -> Comparison:
    """`actual` holds the values from position `start` on, and the result counts from there."""
    bits = expected.field.format.bits
    got, wanted = actual.view(bits), expected.stored.view(bits)[start : start + len(actual)]
    step = expected.period or _MOST_AT_ONCE
    differing, wrong = [], []
    passed_in_first_period = np.ones(expected.period, bool)
    for first in range(0, max(len(got), 1), step):
        at = first + np.flatnonzero(got[first : first + step] != wanted[first : first + step])
        if expected.period and first:
            # A value that the same inputs gave before has the same verdict.
            is_right = passed_in_first_period[at - first]
            fresh = np.flatnonzero(got[at] != got[at - first])
            is_right[fresh] = passes(expected, start + at[fresh], actual[at[fresh]], strict)
        else:
            is_right = passes(expected, start + at, actual[at], strict)
            if expected.period:
                passed_in_first_period[at] = is_right
        differing.append(at)
        wrong.append(at[~is_right])
    return Comparison(np.concatenate(differing), np.concatenate(wrong))


def passes(expected: Expected, at: Array, actual: Array, strict: bool = False) -> Array:
    """Returns which of these values pass at these positions, under all of the tolerance."""
    if not len(at):
        return np.zeros(0, bool)
    is_right = _passes_as_read(expected, at, actual, strict)
    if expected.tolerance.flush_subnormals and len(left := np.flatnonzero(~is_right)):
        for other, positions in expected.flushed(at[left]):
            is_right[left] |= _passes_as_read(other, positions, actual[left], strict)
    return is_right


def _passes_as_read(expected: Expected, at: Array, actual: Array, strict: bool) -> Array:
    fmt, tolerance = expected.field.format, expected.tolerance
    is_right = expected.accepts(at, actual)
    if tolerance.max_abs_error or tolerance.max_rel_error:
        is_right |= is_within_error(expected, at, actual)
    if tolerance.no_signed_zeros:
        return is_right | is_equal(fmt, expected.stored[at], actual)
    return is_right & ~has_wrong_zero(expected, at, actual) if strict else is_right


def is_within_error(expected: Expected, at: Array, actual: Array) -> Array:
    """Returns which of these values --max-abs-error or --max-rel-error allows."""
    most_absolute, most_relative = expected.tolerance.max_abs_error, expected.tolerance.max_rel_error
    if not (most_absolute or most_relative):
        return np.zeros(len(at), bool)
    return is_within(expected.field.format, expected.stored[at], actual, most_absolute, most_relative)


def has_wrong_zero(expected: Expected, at: Array, actual: Array) -> Array:
    """Returns where a zero has not the sign of the exact result, which only --strict asks of it."""
    fmt, inputs = expected.field.format, expected.inputs_at(at)
    if not (fmt.is_float and inputs):
        return np.zeros(len(at), bool)
    got, wanted = decode(fmt, actual), decode(fmt, expected.stored[at])
    is_wrong = (got == 0) & (np.signbit(got) != np.signbit(wanted)) & ~np.isnan(wanted)
    # The larger of +0 and -0 may be either, and so may what a flushed input gives.
    for source, stored in inputs:
        sizes = np.abs(decode(source, stored))
        is_wrong &= (sizes != 0) | (wanted != 0)
        if expected.tolerance.flush_subnormals and source.is_float:
            is_wrong &= ~(sizes < source.smallest_normal)
    return is_wrong
