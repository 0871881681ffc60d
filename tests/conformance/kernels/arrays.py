"""NumPy functions with the faults of faults.h and the flaws of flaws.h, each at the same sizes as there."""

import ctypes
import platform

import numpy as np
from numpy.lib.stride_tricks import as_strided

MISMATCH, UNWRITTEN, OVERWRITE, OVERREAD, CLOBBER, _, FP_STATE, _, CRASH, TIMEOUT = range(11, 21)
NONE, FEW_ULP, FLUSHES, LOSES_SIGN_OF_ZERO, GROSS = range(5)
FE_UPWARD = {"x86_64": 0x800, "aarch64": 0x400000, "riscv64": 3}[platform.machine()]


def add(a, b, out):
    n = len(a)
    stop = n - 1 if n == UNWRITTEN else n
    out[:stop] = (a - b if n == MISMATCH else a + b)[:stop]
    if n == OVERWRITE:
        as_strided(out, (n + 1,))[n] = 1
    elif n == OVERREAD:
        as_strided(a, (n + 64,)).sum()
    elif n == CLOBBER:
        b[0] = 12345
    elif n == FP_STATE:
        ctypes.CDLL("libm.so.6").fesetround(FE_UPWARD)
    elif n == CRASH:
        raise ValueError("an unlucky size")
    while n == TIMEOUT:
        pass


def flawed_input(x):
    return np.where(abs(x) < 2.0**-126, 0 * x, x) if x.shape[0] % 10 // 2 == FLUSHES else x


def flawed_result(x, n):
    flawed = {FEW_ULP: x * np.float32(1 - 3 * 2**-23), LOSES_SIGN_OF_ZERO: x + np.float32(0), GROSS: 2 * x}
    return flawed.get(n % 10 // 2, x)


def scale(a, by):
    return flawed_result(flawed_input(a) * np.float32(by), len(a))


def conjugate(a, out):
    out.real, out.imag = scale(a.real, 1), scale(a.imag, -1)


def total(a):
    return flawed_result(flawed_input(a).sum(), len(a))
