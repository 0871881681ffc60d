"""Tells the differences that fail a scan from those it only measures: rounding, zero's sign, complex infinities."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from codelet_test.engine.judge import Trial
from codelet_test.engine.severity import gross_grades
from codelet_test.engine.values import Mismatch
from codelet_test.model.fault import Grade
from codelet_test.model.reference import Expected
from codelet_test.model.spec import Spec
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.parts import parts_of
from codelet_test.numerics.rounding import decode, spacing
from codelet_test.numerics.ulp import integer_error

# A result is a matter of rounding if it has this many right bits, or is within a few ULP of its own type.
_RIGHT_BITS, _FEW_ULP = 10, 4
# So is an error of this many ULP of a usual result, or of 1 if that is less. An input of 1024 is itself only so exact.
_ULP_OF_A_USUAL_RESULT, _ULP_OF_A_USUAL_SUM = 1024, 64
_LOOKED_AT = 2**14
# A result of a magnitude beyond this, or below its reciprocal, is extreme.
_HUGE = 2.0**40
_EXTREME_GRADES = (Grade.GROSS_ON_SPECIAL, Grade.GROSS_ON_EXTREME)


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

    def beside_wrong_values(self) -> "Differences":
        """Returns those to trust in a kernel that also has wrong values: its bug gives errors of every size."""
        return Differences(self.max_ulp if self.max_ulp <= _FEW_ULP else 0, 0, *self[2:])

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
    """Returns the tests whose every wrong value has an input or a right result that is special, tiny or huge."""
    tests = {each.test for each in trial.found.mismatches}
    for mismatch in _joined(trial.found.mismatches):
        operand = mismatch.expected.operand
        items = mismatch.at // mismatch.expected.field.length
        owners = trial.layout.tests_of(operand, items)
        if subject.spec.signature.is_shaped or not operand.is_full:
            has_extreme_input = _of_extreme_tests(trial, subject)[owners]
        else:
            has_extreme_input = _of_extreme_blocks(trial, subject.spec, items * operand.per)
        tests.difference_update(np.unique(owners[~(has_extreme_input | _is_out_of_range(mismatch))]).tolist())
    return tests


def _of_extreme_tests(trial: Trial, subject: Subject) -> Array:
    """Returns for each test whether its data is extreme. For floats its kind says so: a zero in a row is ordinary."""
    spec, layout = subject.spec, trial.layout
    is_extreme = np.array([subject.data.grade(spec, case) in _EXTREME_GRADES for case in layout.cases])
    integers = [each for each in spec.values.inputs if each.format.is_integer]
    result = spec.values.outputs[0]
    may_sum_products = len(integers) > 1 and result.format.kind == "signed" and layout.lengths(result).max() <= 2
    for operand in integers:
        values = trial.inputs.values[operand.name]
        is_extreme[layout.tests_of(operand, np.flatnonzero(_is_extreme(operand.format, values)))] = True
        if may_sum_products and values.dtype == operand.format.dtype:
            squares = np.bincount(layout.tests_of(operand, np.arange(len(values))), values * 1.0 * values, len(layout))
            is_extreme |= squares > result.format.highest
    return is_extreme


def _of_extreme_blocks(trial: Trial, spec: Spec, elements: Array) -> Array:
    """Returns for each of these elements whether any input of its block is extreme."""
    block, values = spec.signature.block, trial.inputs.values
    flags = (trial.layout.broadcast(each, _is_extreme(each.format, values[each.name])) for each in spec.values.inputs)
    return np.asarray(np.any([each.reshape(-1, block).any(axis=1) for each in flags], axis=0)[elements // block])


def _is_out_of_range(mismatch: Mismatch) -> Array:
    """Finds the right results that are NaN or near a float's limits, and the integers that either side saturates."""
    fmt = mismatch.expected.field.format
    wanted = mismatch.expected.stored[mismatch.at]
    if fmt.part.is_float:
        with np.errstate(all="ignore"):
            sizes = np.abs(decode(fmt, wanted)).astype(np.float64)
        return np.asarray(~(sizes < _HUGE) | ((sizes > 0) & (sizes < 1 / _HUGE)))
    ends = [fmt.highest, fmt.lowest] if fmt.kind == "signed" else []
    return np.isin(wanted, ends) | np.isin(mismatch.actual, ends)


def _is_extreme(fmt: Format, stored: Array) -> Array:
    if fmt.part.is_float and stored.dtype == fmt.dtype:  # Blocks are drawn in the place of floats.
        return np.asarray(gross_grades(len(stored), [(fmt, stored)] if len(stored) else []) < Grade.GROSS_ON_MODERATE)
    if (
        fmt.kind == "signed" and stored.dtype == fmt.dtype
    ):  # The sum or the difference of two such numbers may overflow.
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
    if not fmt.part.is_float:
        return Differences(max_abs_error=1 if _is_rounded_the_other_way(mismatch, spec) else 0)
    part, wanted, got = fmt.part, decode(fmt, expected.stored[mismatch.at]), decode(fmt, mismatch.actual)
    error, ulp = np.abs(got - wanted), _ulp_between(mismatch, wanted, got)
    is_finite = np.isfinite(wanted) & np.isfinite(got)
    is_rounding = (error != 0) & (ulp <= max(2.0 ** (part.mantissa_bits - _RIGHT_BITS), _FEW_ULP))
    is_small = ~is_rounding & (error > 0) & (error <= _negligible(expected, spec))
    sizes = [] if spec.contents else [np.abs(decode(*each)) for each in expected.inputs_at(mismatch.at)]
    products = (x.astype(np.float64) * y for x, y in combinations(sizes, 2))
    term = np.max([np.zeros(len(error)), *sizes, *products], axis=0)
    is_larger = ~is_rounding & ~is_small & is_finite & (error > 0)
    cancels = is_larger & (error <= _FEW_ULP * part.epsilon * term) & (len(sizes) > 2)
    has_complex = any(each.format.is_complex for each in spec.values.operands)
    is_unbounded = ~is_finite & (~np.isfinite(parts_of(wanted)).all(axis=1) | ~(term < np.sqrt(part.highest) / 8))
    return Differences(
        max_ulp=float(ulp[is_rounding].max(initial=0)),
        max_abs_error=float(error[is_small].max(initial=0)),
        sign_of_zero=bool((error == 0).any()),
        complex_infinities=has_complex and bool(is_unbounded.any()),
        cancellation=bool(cancels.any()),
    )


def _is_rounded_the_other_way(mismatch: Mismatch, spec: Spec) -> bool:
    """Returns whether an integer that is made from floats is off by one. Between integers there is nothing to round."""
    fmt, every = mismatch.expected.field.format, mismatch.expected.stored
    if not (fmt.is_integer and fmt.size < 8 and any(each.format.part.is_float for each in spec.values.inputs)):
        return False
    is_a_choice = spec.operation.gives_bool or (every.min() >= -1 and every.max() <= 1)
    may_be_an_index_or_a_count = spec.signature.is_shaped and every.min() >= -1
    is_off_by_one = (integer_error(fmt, every[mismatch.at], mismatch.actual) == 1).any()
    return bool(is_off_by_one and not (is_a_choice or may_be_an_index_or_a_count))


def _ulp_between(mismatch: Mismatch, wanted: Array, got: Array) -> Array:
    """Returns how far each value is from the expected one or, if that is further, from the exact result."""
    fmt = mismatch.expected.field.format
    from_exact = np.nan_to_num(mismatch.expected.errors(mismatch.at, mismatch.actual), posinf=0)
    ulp = np.maximum(np.abs(got - wanted) / spacing(fmt.part, np.abs(wanted)), from_exact)
    ulp = np.where(np.isfinite(wanted) & np.isfinite(got), ulp, np.inf)
    if fmt.is_complex:
        return ulp
    # One step past the largest number is an infinity.
    overflows = (np.isinf(wanted) != np.isinf(got)) & (np.sign(wanted) == np.sign(got))
    last = np.abs(np.where(np.isinf(wanted), got, wanted))
    return np.where(overflows, 1 + (fmt.highest - last) / spacing(fmt, last), ulp)


def _negligible(expected: Expected, spec: Spec) -> float:
    """Returns the error that is a matter of rounding even in a result near zero. Small results make it smaller."""
    fmt = expected.field.format
    sizes = np.abs(decode(fmt, expected.stored[:_LOOKED_AT]))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    usual = min(float(np.quantile(sizes, 0.9)), 1) if len(sizes) else 0
    ulp = _ULP_OF_A_USUAL_SUM if spec.signature.is_shaped else _ULP_OF_A_USUAL_RESULT
    return usual * min(ulp * fmt.part.epsilon, 2.0**-_RIGHT_BITS)
