"""Tells the differences that fail a scan from those it only measures: rounding, zero's sign, complex infinities."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from codelet_test.engine.judge import Trial
from codelet_test.engine.severity import gross_grades
from codelet_test.engine.values import Mismatch
from codelet_test.model.fault import Grade
from codelet_test.model.spec import Spec
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.parts import parts_of
from codelet_test.numerics.rounding import decode, spacing
from codelet_test.numerics.ulp import integer_error

# A result is a matter of rounding if it has this many right bits, or is within a few ULP of its own type.
_RIGHT_BITS, _FEW_ULP = 10, 4
# So is an error of this many ULP of 1, or of the largest term that may have cancelled.
_ULP_OF_A_TERM = 64


class Differences(NamedTuple):
    """The largest that were seen and do not fail a kernel."""

    max_ulp: float = 0
    max_abs_error: float = 0
    sign_of_zero: bool = False
    complex_infinities: bool = False
    # Whether terms cancel, so that only a limit that follows their sizes can pass it.
    cancellation: bool = False

    def with_those_of(self, trial: Trial, spec: Spec) -> "Differences":
        found = self
        for mismatch in _joined(trial.found.mismatches):
            with np.errstate(all="ignore"):
                other = _differences_in(mismatch, spec)
            found = Differences(*map(max, found, other))  # type: ignore[arg-type]
        return found

    def words(self, spec: Spec) -> Iterator[str]:
        """Yields the flags that allow them. A limit has room to spare, since a whole sweep has more values."""
        fmt = spec.output_type.part
        if self.max_ulp and spec.signature.is_shaped:  # There --max-ulp would replace the derived bound.
            yield from ("--max-rel-error", f"{_with_room(self.max_ulp) * fmt.epsilon:.3g}")
        elif self.max_ulp:
            yield from ("--max-ulp", f"{_with_room(self.max_ulp):g}")
        if self.max_abs_error:
            yield from ("--max-abs-error", f"{_with_room(self.max_abs_error) if self.max_abs_error != 1 else 1:.3g}")
        if self.sign_of_zero:
            yield "--no-signed-zeros"
        if self.complex_infinities:
            # No product of two parts overflows then.
            most = 10 ** math.floor(math.log10(spec.data_type.part.highest) / 2 - 1)
            yield from ("--domain", f"{-most:g}:{most:g}")

    def __str__(self) -> str:
        parts = {
            f"up to {self.max_ulp:.3g} ULP": self.max_ulp,
            f"up to {self.max_abs_error:.2g} apart": self.max_abs_error,
            "rounding where terms cancel": self.cancellation,
            "the sign of zero": self.sign_of_zero,
            "complex infinities": self.complex_infinities,
        }
        return ", ".join(text for text, is_seen in parts.items() if is_seen)


def wrong_only_at_extremes(trial: Trial, subject: Subject) -> set[int]:
    """Returns the tests whose every wrong value has an input that is special, tiny or huge."""
    spec, layout, mismatches = subject.spec, trial.layout, trial.found.mismatches
    if not mismatches:
        return set()
    inputs = [(each, _is_extreme(each.format, trial.inputs.values[each.name])) for each in spec.values.inputs]
    failed = {each.test for each in mismatches}
    if spec.signature.is_shaped:
        # The kind of data says so for floats, among which a zero is nothing special.
        ordinary = (None, Grade.GROSS_ON_MODERATE)
        tests = {test for test in failed if subject.data.grade(spec, layout.cases[test]) not in ordinary}
        for operand, is_extreme in inputs:
            if operand.format.is_integer:
                tests.update(layout.tests_of(operand, np.flatnonzero(is_extreme)).tolist())
        return tests & failed
    block = spec.signature.block
    by_block = np.any([layout.broadcast(*pair).reshape(-1, block).any(axis=1) for pair in inputs], axis=0)
    for mismatch in _joined(mismatches):
        operand = mismatch.expected.operand
        items = mismatch.at // mismatch.expected.field.length
        is_ordinary = ~by_block[items * operand.per // block] if operand.is_full else slice(None)
        failed.difference_update(np.unique(layout.tests_of(operand, items[is_ordinary])).tolist())
    return failed


def _is_extreme(fmt: Format, stored: Array) -> Array:
    if fmt.part.is_float:
        return np.asarray(gross_grades(len(stored), [(fmt, stored)] if len(stored) else []) < Grade.GROSS_ON_MODERATE)
    if fmt.kind == "signed":  # The sum or the difference of two such numbers may overflow.
        return (stored > fmt.highest // 2) | (stored < fmt.lowest // 2)
    return np.zeros(len(stored), bool)


def _joined(mismatches: list[Mismatch]) -> Iterator[Mismatch]:
    """Yields the wrong values of each field in all tests together. Their `test` and `places` mean nothing."""
    by_field = dict[int, list[Mismatch]]()
    for each in mismatches:
        by_field.setdefault(id(each.expected), []).append(each)
    for own in by_field.values():
        at, actual = np.concatenate([each.at for each in own]), np.concatenate([each.actual for each in own])
        yield own[0]._replace(at=at, actual=actual)


def _with_room(error: float) -> float:
    return float(2.0 ** math.ceil(math.log2(2 * error)))


def _differences_in(mismatch: Mismatch, spec: Spec) -> Differences:
    expected, fmt = mismatch.expected, mismatch.expected.field.format
    stored = expected.stored[mismatch.at]
    if not fmt.part.is_float:
        # A float that is converted may be rounded either way. Between integers there is nothing to round.
        is_converted = spec.is_elementwise and any(each.format.part.is_float for each in spec.values.inputs)
        is_off_by_one = (
            fmt.is_integer and fmt.size < 8 and bool((integer_error(fmt, stored, mismatch.actual) == 1).any())
        )
        is_a_choice = spec.operation.gives_bool or (
            fmt.is_integer and stored.max() <= 1 and stored.min() >= 0 and expected.stored.max() <= 1
        )
        return Differences(max_abs_error=1 if is_converted and is_off_by_one and not is_a_choice else 0)
    part, wanted, got = fmt.part, decode(fmt, stored), decode(fmt, mismatch.actual)
    error, is_finite = np.abs(got - wanted), np.isfinite(wanted) & np.isfinite(got)
    ulp = np.where(
        is_finite,
        np.maximum(
            error / spacing(part, np.abs(wanted)),
            np.nan_to_num(expected.errors(mismatch.at, mismatch.actual), posinf=0),
        ),
        np.inf,
    )
    # One step past the largest number is an infinity.
    overflows = np.isinf(wanted) != np.isinf(got)
    last = np.where(np.isinf(wanted), got, wanted)
    if not fmt.is_complex:
        ulp = np.where(
            overflows & (np.sign(wanted) == np.sign(got)),
            1 + (part.highest - np.abs(last)) / spacing(part, np.abs(last)),
            ulp,
        )
    is_rounding = (error != 0) & (ulp <= max(2.0 ** (part.mantissa_bits - _RIGHT_BITS), _FEW_ULP))
    is_small = ~is_rounding & (error > 0) & (error <= min(_ULP_OF_A_TERM * part.epsilon, 2.0**-_RIGHT_BITS))
    sizes = (
        [np.abs(decode(*each)).astype(np.float64) for each in expected.inputs_at(mismatch.at)]
        if not spec.contents
        else []
    )
    term = np.max(
        [np.zeros(len(error)), *sizes, *(x * y for at, x in enumerate(sizes) for y in sizes[at + 1 :])], axis=0
    )
    cancels = ~is_rounding & ~is_small & is_finite & (error <= _FEW_ULP * part.epsilon * term) & (len(sizes) > 2)
    has_complex = any(each.format.is_complex for each in spec.values.operands)
    is_unbounded = ~is_finite & (~np.isfinite(parts_of(wanted)).all(axis=1) | ~(term < np.sqrt(part.highest) / 8))
    return Differences(
        max_ulp=float(ulp[is_rounding].max(initial=0)),
        max_abs_error=float(error[is_small].max(initial=0)),
        sign_of_zero=bool((error == 0).any()),
        complex_infinities=has_complex and bool(is_unbounded.any()),
        cancellation=bool(cancels.any()),
    )
