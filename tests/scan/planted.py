"""Faulty and correct element-wise functions, and functions that a scan must not take for kernels."""

import ctypes
import os
import time
from pathlib import Path

import numpy as np
from numpy import exp, savetxt  # noqa: F401


def _floats_only(x):
    if x.dtype != np.float32:
        raise TypeError("float32 only")
    return x


def add_fast(a, b):
    """It loses the tail."""
    out = _floats_only(a) + b
    out[len(a) // 8 * 8 :] = 0
    return out


def hypot(a, b):
    return np.sqrt(_floats_only(a) * a + b * b)


def softsign(x):
    """Its whole vectors have no case for an infinity, and its tail has."""
    out, tail = _floats_only(x) / (1 + abs(x)), slice(len(x) // 8 * 8, None)
    out[tail] = np.where(np.isinf(x[tail]), np.sign(x[tail]), out[tail])
    return out


def halve(x, out):
    """It changes its input."""
    out[:] = _floats_only(x) / 2
    x[:1] = 0


def third(x):
    """Its vectors and its tail round differently."""
    out, body = _floats_only(x) / 3, slice(len(x) // 8 * 8)
    out[body] = x[body] * np.float32(1 / 3)
    return out


def remainder(a, b):
    return _floats_only(a) % b


def maximum(a, b):
    return np.maximum(_floats_only(a), b)


def round(x):
    return np.rint(_floats_only(x))


def checked_cube(x):
    if not np.isfinite(_floats_only(x)).all() or not len(x):
        raise ValueError("needs finite numbers")
    return x * x * x


def centred(x):
    return x - x.mean()


def capped_at_the_median(x):
    return np.minimum(x, np.quantile(x, 0.9).astype(x.dtype))


def ramp(x):
    return x + np.arange(len(x), dtype=x.dtype)


def jitter(x):
    return x + np.random.default_rng().random(len(x)).astype(x.dtype)


def double_in_place(x):
    x *= 2
    return x


def crashes(x):
    print("about to crash")
    return ctypes.string_at(8)


def hangs(x):
    time.sleep(1000)


def _log(x):
    Path(os.environ["SCAN_WITNESS"]).write_text("called")


def logged(x):
    _log(x)
    return x


def set_scale(x):
    os.close(os.open(os.environ["SCAN_WITNESS"], os.O_CREAT))


def cached(x):
    getattr(x, "to" + "file")("cache.bin")
    return x
