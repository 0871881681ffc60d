"""Triton kernels with the faults of faults.h and the flaws of flaws.h, each at the same sizes as there."""

import triton
import triton.language as tl

MISMATCH, UNWRITTEN, OVERWRITE, OVERREAD, CLOBBER, MISALIGNED = map(tl.constexpr, range(11, 17))
CRASH, TIMEOUT, RACE, UNINITIALISED = map(tl.constexpr, (19, 20, 23, 24))
FEW_ULP, FLUSHES, LOSES_SIGN_OF_ZERO, GROSS = map(tl.constexpr, range(1, 5))


@triton.jit
def add(a, b, out, n: tl.constexpr):
    """It is launched as two programs. The first has nothing to do."""
    tl.static_assert(n != CRASH)
    at = tl.arange(0, 32)
    x, y = tl.load(a + at, at < n + (n == OVERREAD), 0), tl.load(b + at, at < n, 0)
    if tl.program_id(0) == 1:
        tl.store(out + at, x - y if n == MISMATCH else x + y, at < n + (n == OVERWRITE) - (n == UNWRITTEN))
        if n == CLOBBER:
            tl.store(b, 12345)
    elif n == RACE:
        tl.store(out, 12345)
    elif n == MISALIGNED:
        tl.load((a.to(tl.pointer_type(tl.int8)) + 1).to(tl.pointer_type(tl.float32)))
    elif n == UNINITIALISED:
        tl.store(out + at, x, tl.load(a + at, at < 0) == 12345)
    while n == TIMEOUT:
        pass


@triton.jit
def flawed_input(x, n):
    return tl.where((n % 10 // 2 == FLUSHES) & (tl.abs(x) < 2.0**-126), 0 * x, x)


@triton.jit
def flawed_result(x, n):
    flaw = n % 10 // 2
    x *= tl.where(flaw == FEW_ULP, 1 - 3 * 2.0**-23, tl.where(flaw == GROSS, 2.0, 1.0))
    return tl.where((flaw == LOSES_SIGN_OF_ZERO) & (x == 0), 0.0, x)


@triton.jit
def scale(a, by, out, n, STEP: tl.constexpr = 1):
    at = tl.arange(0, 4096)
    tl.store(out + at * STEP, flawed_result(flawed_input(tl.load(a + at * STEP, at < n), n) * by, n), at < n)


@triton.jit
def total(a, out, n):
    at = tl.arange(0, 32)
    tl.store(out, flawed_result(tl.sum(flawed_input(tl.load(a + at, at < n, 0), n), 0), n))


def conjugate(a, out):
    scale[(1,)](a.real, 1.0, out.real, len(a), 2)
    scale[(1,)](a.imag, -1.0, out.imag, len(a), 2)
