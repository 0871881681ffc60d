"""NumPy functions, right and faulty, for docs/python-functions.md. A faulty one's name starts with its fault."""

import numpy as np
from numpy.lib.stride_tricks import as_strided


def softmax(x):
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def rms_norm(x, w):
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + np.float32(1e-6)) * w


def mismatch_without_the_maximum(x):
    """A softmax that overflows."""
    powers = np.exp(x)
    return powers / powers.sum(axis=-1, keepdims=True)


def mismatch_in_type(a):
    """A float64 constant widens the result."""
    return a * np.float64(0.5)


def mismatch_on_views(x):
    """It sums each row, and takes for granted that the rows lie one after the other."""
    return x.ravel(order="K").reshape(x.shape).sum(axis=1)


def clobber_to_save_memory(a, b):
    a += b
    return a


def overwrite_in_fours(a, b, out):
    """It adds whole groups of four."""
    a, b, out = (as_strided(each, (-(-len(each) // 4), 4), (4 * each.itemsize, each.itemsize)) for each in (a, b, out))
    np.add(a, b, out=out)


def crash_on_empty_input(a):
    """It is `-a`, with a short cut that looks at the largest value."""
    return -a if np.abs(a).max() != 0 else np.negative(a)
