"""The baseline for tensors: generates, adds and compares 10 million floats in plain NumPy."""

import numpy as np

generator = np.random.default_rng(1)
a, b = (generator.random(10_000_000, np.float32) for _ in range(2))
np.testing.assert_array_equal(a + b, np.add(a, b))
