"""Triton kernels for test_triton.py. Where one has a constant that chooses a fault, its default is right."""

from __future__ import annotations

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.language.extra.cuda.libdevice import pow as nvidias_pow


@triton.jit
def apply(a, b, out, n, F: tl.constexpr):
    offsets = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    mask = offsets < n
    tl.store(out + offsets, F(tl.load(a + offsets, mask), tl.load(b + offsets, mask)), mask)


def each(function, a, b, out):
    apply[(triton.cdiv(len(a), 1024),)](a, b, out, len(a), function)


@triton.jit
def plus(x, y):
    return x + y


@triton.jit
def times(x, y):
    return x * y


@triton.jit
def smaller_by_comparison(x, y):
    return tl.where(x < y, x, y)


@triton.jit
def first(x, y):
    return x


@triton.jit
def truncated(x, y):
    return x.to(tl.bfloat16, fp_downcast_rounding="rtz")


@triton.jit
def tanh(x, y):
    return libdevice.tanh(x)


@triton.jit
def power(x, y):
    return nvidias_pow(x, y)


@triton.jit
def unknown_to_libdevice(x, y):
    return libdevice.add_rz(x, y)


@triton.jit
def in_assembly(x, y):
    return tl.inline_asm_elementwise("add.f32 $0, $1, $2;", "=r,r,r", [x, y], tl.float32, True, 1)


@triton.jit
def negate(a, out, n, BLOCK: tl.constexpr = 16, FAULT: tl.constexpr = None):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(a + offsets, offsets < n)
    if FAULT == "clobber":
        tl.store(a + offsets, values + 1, offsets < n)
    if FAULT == "before":
        tl.load(a + offsets - 1, offsets < n)
    if FAULT == "misaligned":
        tl.load((a.to(tl.pointer_type(tl.int8)) + 1).to(tl.pointer_type(tl.float32)))
    tl.store(out + offsets, values * -1, offsets < n)


tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (8, 16, 32)], key=["n"])(negate)


@triton.jit
def accumulate(a, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out, tl.sum(tl.load(a + offsets, offsets < n, 0.0)))


@triton.jit
def reverse(a, out, n, BLOCK: tl.constexpr, SLIP: tl.constexpr = 0):
    offsets = tl.arange(0, BLOCK)
    values, places = tl.flip(tl.load(a + offsets, offsets < n - SLIP), 0), offsets - (BLOCK - n)
    tl.store(out + places, values, places >= 0)


@triton.jit
def negate_few(a, out, n, most):
    offsets = tl.arange(0, 64)
    tl.device_assert(offsets < most, "too many", mask=offsets < n)
    assert n > 1, "too few"
    tl.store(out + offsets, tl.math.fma(tl.load(a + offsets, offsets < n), -1.0, -0.0), offsets < n)


class Pointer:
    def __init__(self, tensor, skipped=0):
        self._tensor, self._skipped, self.dtype = tensor, skipped, tensor.dtype

    def data_ptr(self):
        return self._tensor.data_ptr() + self._skipped * self._tensor.itemsize


WIDTHS = [triton.Config({"BLOCK": size}) for size in (16, 32)]
resetting = triton.autotune(WIDTHS, key=["n"], reset_to_zero=["out"])(accumulate)
piling_up = triton.autotune(WIDTHS, key=["n"])(accumulate)


def through_scratch(a, missing=0):
    scratch, out = torch.empty(len(a) - missing, device="cuda"), torch.empty_like(a).cuda()
    negate[(triton.cdiv(len(a), 16),)](a, scratch, len(a))
    out[: len(scratch)] = scratch
    return out


def negated(a, rounding=triton.cdiv):
    out = torch.empty_like(a)
    negate[(rounding(len(a), 16),)](a, out, len(a))
    return out


@torch.library.custom_op("twins::negated", mutates_args=(), device_types="cuda")
def as_operator(a: torch.Tensor) -> torch.Tensor:
    assert a.is_cuda
    return through_scratch(a)


class Negation(torch.autograd.Function):
    @staticmethod
    def forward(_, a):
        return negated(a)

    @staticmethod
    def backward(_, gradient):
        return through_scratch(gradient)


@triton.jit
def negate_by_table(table, n, EXTRA: tl.constexpr = 0):
    offsets = tl.arange(0, 64)
    a, out = tl.load(table).to(tl.pointer_type(tl.float32)), tl.load(table + 1).to(tl.pointer_type(tl.float32))
    tl.store(out + offsets, tl.load(a + offsets, offsets < n + EXTRA) * -1, offsets < n)


@triton.jit
def negate_by_descriptor(a, out, n, EXTRA: tl.constexpr = 0):
    source = tl.make_tensor_descriptor(a, [n // 4 + EXTRA, 4], [4, 1], [16, 4])
    tl.make_tensor_descriptor(out, [n // 4, 4], [4, 1], [16, 4]).store([0, 0], source.load([0, 0]) * -1)


@triton.jit
def negate_by_block_pointer(a, out, n, CHECKED: tl.constexpr):
    values = tl.load(tl.make_block_ptr(a, (n,), (1,), (0,), (64,), (0,)), boundary_check=CHECKED)
    tl.store(tl.make_block_ptr(out, (n,), (1,), (0,), (64,), (0,)), values * -1, boundary_check=(0,))


@triton.jit
def negate_in_steps(a, out, n, STEP: tl.constexpr = 1):
    at = 0
    while at != n:
        tl.store(out + at % n, tl.load(a + at % n) * -1)
        at += STEP


@triton.jit
def negate_in_every_program(a, out, n, PEEKS: tl.constexpr = False):
    """It has harmless races: writes of the same values, or a read whose value is dropped."""
    offsets = tl.arange(0, 64)
    if PEEKS and tl.program_id(0) == 0:
        tl.load(out)
    else:
        tl.store(out + offsets, tl.load(a + offsets, offsets < n) * -1, offsets < n)


@triton.jit
def negate_after_all_have_started(a, out, n, started):
    tl.atomic_add(started, 1)
    while tl.load(started, volatile=True) < tl.num_programs(0):
        pass
    offsets = tl.program_id(0) * 16 + tl.arange(0, 16)
    tl.store(out + offsets, tl.load(a + offsets, offsets < n) * -1, offsets < n)


@triton.jit
def sum_under_a_lock(a, out, lock, n, SEM: tl.constexpr = "acq_rel"):
    offsets = tl.program_id(0) * 16 + tl.arange(0, 16)
    part = tl.load(a + offsets, offsets < n, other=0).sum()
    while tl.atomic_cas(lock, 0, 1, sem=SEM) == 1:
        pass
    tl.store(out, tl.load(out) + part)
    tl.atomic_xchg(lock, 0, sem=SEM)


@triton.jit
def sum_in_one_block(a, out, n, SELECTS: tl.constexpr = True):
    offsets = tl.arange(0, 64)
    values = tl.load(a + offsets, offsets < n)
    tl.store(out, tl.sum(tl.where(offsets < n, values, 0) if SELECTS else values * (offsets < n), 0))


@triton.jit
def negate_rows(a, out, stride: tl.int64, n):
    columns, start = tl.arange(0, 128), tl.program_id(0) * stride
    tl.store(out + start + columns, tl.load(a + start + columns, columns < n) * -1, columns < n)


@triton.jit
def negate_rows_in_32_bits(a, out, stride, n):
    negate_rows(a, out, stride, n)


@triton.jit
def merge_moments(mean, squares, count, other_mean, other_squares, other_count):
    step, total = other_mean - mean, count + other_count
    share = tl.where(total == 0, 0, other_count / total)
    return mean + step * share, squares + other_squares + step * step * count * share, total


@triton.jit
def on_rows(a, out, n, OPERATION: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, 64)
    mask = columns < n
    values = tl.load(a + row * n + columns, mask)
    if OPERATION == "argmax":
        tl.store(out + row, tl.where(mask, values, -float("inf")).argmax(0))
    elif OPERATION == "cumsum":
        tl.store(out + row * n + columns, tl.cumsum(values, 0), mask)
    else:
        values = tl.where(mask, values, 0)
        mean, squares, _ = tl.reduce((values, tl.zeros_like(values), mask.to(tl.float32)), 0, merge_moments)
        tl.store(out + row * n + columns, (values - mean) * tl.rsqrt(squares / n + 1e-5), mask)


@triton.jit
def product_of_tiles(a, b, out):
    offsets = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    tl.store(out + offsets, tl.dot(tl.load(a + offsets), tl.load(b + offsets)))


# As a script does that tries its own kernel.
tried = negated(torch.ones(3, device="cuda"))
assert tried.sum() == -3
