"""The baseline: the suite that a kernel's author would write by hand, 6,000 cases of it."""

import numpy as np
import pytest


@pytest.mark.parametrize("size", range(1, 1001))
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("operation", [np.add, np.subtract, np.multiply])
def test_operation(operation, dtype, size):
    a, b = np.random.default_rng(1).uniform(-100, 100, (2, size)).astype(dtype)
    expected = operation(a.astype(np.float64), b.astype(np.float64))
    np.testing.assert_allclose(operation(a, b), expected, rtol=3e-3, atol=1e-5)
