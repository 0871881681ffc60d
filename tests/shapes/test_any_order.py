"""The derived bounds hold whatever the order, and are no wider than the textbook's. The oracle is exact."""

from fractions import Fraction

import numpy as np
import pytest

from codelet_test.numerics.formats import FORMATS
from codelet_test.numerics.interval import Interval
from codelet_test.reference.fold_bounds import Accumulator
from codelet_test.reference.shaped.polynomial import Polynomial


def _sum_in_a_random_order(terms, random):
    """Each step rounds to the terms' type."""
    terms = list(terms)
    while len(terms) > 1:
        terms.append(terms.pop(random.integers(len(terms))) + terms.pop(random.integers(len(terms))))
    return terms[0]


def _exact(*factors):
    return np.prod([Fraction(float(each)) for each in factors])


@pytest.mark.parametrize(("name", "dtype"), [("half", np.float16), ("float", np.float32), ("double", np.float64)])
def test_alpha_times_a_dot_plus_c(name, dtype):
    random, accumulator, unit = np.random.default_rng(7), Accumulator.of(FORMATS[name]), np.finfo(dtype).eps / 2
    for turn in range(120):
        count, kind = random.integers(1, 30), ("whole", "moderate", "underflowing")[turn % 3]
        scale = float(np.finfo(dtype).smallest_normal) ** 0.5 / 4 if kind == "underflowing" else 1
        drawn = random.integers(-3, 4, (2, count + 1)) if kind == "whole" else random.normal(0, 1, (2, count + 1))
        alpha, c = drawn[:, 0].astype(dtype) * np.array([1, scale**2], dtype)
        x, y = (drawn[:, 1:] * scale).astype(dtype)

        with np.errstate(all="ignore"):
            numbers = (np.atleast_1d(each).astype(np.float64) for each in (alpha, x, y, c))
            terms = [Polynomial.of(each, Interval.of(each), accumulator) for each in numbers]
            bounds = terms[0].times(terms[1].contracted(terms[2], (0,))).plus(terms[3]).interval()
        low, high = Fraction(bounds.low[0]), Fraction(bounds.high[0])

        exact = [_exact(alpha, *pair) for pair in zip(x, y, strict=True)] + [_exact(c)]
        results = [sum(exact)]
        for _ in range(4):
            results.append(_exact(alpha * _sum_in_a_random_order(x * y, random) + c))
            results.append(_exact(_sum_in_a_random_order([*(alpha * x * y), c], random)))
        assert all(low <= each <= high for each in results), (kind, turn)
        if kind == "whole":
            assert low == high
        elif kind == "moderate" and name != "half":
            # For doubles, the rounding of the reference counts as much as that of the kernel.
            assert high - low <= (4 if name == "double" else 2) * (count + 4) * float(unit) * sum(map(abs, exact))
