"""Sorts wrong values into classes, and finds the one that tells most about the bug."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from codelet_test.model.fault import Grade, Survey
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.parts import parts_of
from codelet_test.numerics.rounding import decode, spacing

_FEW_ULP = 16
_FEW_UNITS = 4
# Values of a magnitude between this and its reciprocal are moderate.
_MODERATE = 2.0**10


def gross_grades(count: int, inputs: Iterable[tuple[Format, Array]]) -> Array:
    """Returns the grade of a gross error in each of `count` results. Each input has equally many values for each."""
    grades = np.full(count, Grade.GROSS_ON_MODERATE.value)
    with np.errstate(all="ignore"):
        for fmt, stored in inputs:
            if not fmt.part.is_float:
                continue
            sizes = np.abs(parts_of(decode(fmt, stored))).reshape(count, -1)
            is_special = ~np.isfinite(sizes) | ((sizes > 0) & (sizes < fmt.part.smallest_normal))
            is_extreme = (sizes > _MODERATE) | (sizes < 1 / _MODERATE)
            grades[is_extreme.any(axis=1) & (grades > Grade.GROSS_ON_EXTREME)] = Grade.GROSS_ON_EXTREME
            grades[is_special.any(axis=1)] = Grade.GROSS_ON_SPECIAL
    return grades


def surveys_of(fmt: Format, expected: Array, actual: Array, gross: Array, lengths: Sequence[int]) -> list[Survey]:
    """Returns a survey for each of several tests, whose wrong values lie end to end, so many for each.

    It has no line, and its element is the index of the worst among the test's own.
    """
    with np.errstate(all="ignore"):
        classes, distances = (_floats if fmt.part.is_float else _integers)(fmt, expected, actual)
    starts = np.cumsum([0, *lengths[:-1]])
    counts, grades, is_left = [Counter[str]() for _ in lengths], gross.copy(), np.ones(len(actual), bool)
    for name, holds, grade in classes:
        is_member = is_left & holds
        if not is_member.any():
            continue
        is_left &= ~is_member
        if grade is not None:
            grades[is_member] = grade
        for own, count in zip(counts, np.add.reduceat(is_member, starts, dtype=np.intp).tolist(), strict=True):
            if count:
                own[name] = count
    ranks = np.where(grades == np.maximum.reduceat(grades, starts).repeat(lengths), distances, -1)
    surveys = []
    for own, start, length in zip(counts, starts.tolist(), lengths, strict=True):
        worst = int(ranks[start : start + length].argmax())
        surveys.append(Survey(own, Grade(int(grades[start + worst])), float(distances[start + worst]), worst, ""))
    return surveys


def merged(surveys: Iterable[Survey]) -> Survey:
    """Returns one survey for the fields and outputs of a test."""
    each = list(surveys)
    return max(each, key=lambda one: one.rank)._replace(counts=sum((one.counts for one in each), Counter[str]()))


# A value is of the first class that holds for it. Without a grade of its own, the class is one of gross errors.
_Classes = list[tuple[str, Array | bool, Grade | None]]


def _floats(fmt: Format, expected: Array, actual: Array) -> tuple[_Classes, Array]:
    part, wide = fmt.part, np.complex128 if fmt.is_complex else np.float64
    wanted, got = decode(fmt, expected).astype(wide), decode(fmt, actual).astype(wide)
    size, error = np.abs(wanted), np.abs(got - wanted)
    ulp = error / spacing(part, size)
    # Half of the mantissa's bits are still right.
    is_slight = ulp < max(2 ** (part.mantissa_bits / 2), 2)
    is_finite = np.isfinite(wanted) & np.isfinite(got)
    classes: _Classes = [
        ("wrong NaN or infinity", ~is_finite, None),
        ("sign of zero", (error == 0) & ((size == 0) | fmt.is_complex), Grade.SIGN_OF_ZERO),
        ("a few ULP", is_slight & (ulp <= _FEW_ULP), Grade.SLIGHT),
        ("many ULP", is_slight, Grade.SLIGHT),
        ("wrong subnormal", np.maximum(size, np.abs(got)) < part.smallest_normal, Grade.SLIGHT),
        ("wrong sign", (np.sign(wanted.real) * np.sign(got.real) < 0) & (not fmt.is_complex), None),
        ("gross", True, None),
    ]
    # Near zero a gross error counts as an absolute one, so that a little cancellation does not outrank the rest.
    return classes, np.where(is_finite, np.where(is_slight, ulp, error / (1 + size)), np.inf)


def _integers(fmt: Format, expected: Array, actual: Array) -> tuple[_Classes, Array]:
    if not fmt.is_integer:
        return [("gross", True, None)], np.ones(len(actual))
    error = (np.maximum(actual, expected) - np.minimum(actual, expected)).view(fmt.bits).astype(np.float64)
    classes: _Classes = [
        (f"off by {_FEW_UNITS} or less", error <= _FEW_UNITS, Grade.SLIGHT),
        ("wrong sign", np.sign(expected) * np.sign(actual).astype(np.float64) < 0, None),
        ("gross", True, None),
    ]
    return classes, error
