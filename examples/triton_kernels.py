"""Triton kernels, right and faulty, for docs/triton.md. The name of a faulty one starts with its kind of fault."""

import torch
import triton
import triton.language as tl


@triton.jit
def add(a, b, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    tl.store(out + offsets, tl.load(a + offsets, mask) + tl.load(b + offsets, mask), mask)


@triton.jit
def overread_without_a_mask(a, b, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    tl.store(out + offsets, tl.load(a + offsets, mask) + tl.load(b + offsets), mask)


@triton.jit
def overwrite_by_one(a, b, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    tl.store(out + offsets, tl.load(a + offsets, mask, 0) + tl.load(b + offsets, mask, 0), offsets <= n)


@triton.jit
def overread_past_2_to_the_31(a, b, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)  # 32 bits, which wrap.
    mask = offsets < n
    tl.store(out + offsets, tl.load(a + offsets, mask) + tl.load(b + offsets, mask), mask)


@triton.jit
def softmax_rows(x, y, x_stride, y_stride, n, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    values = tl.load(x + row * x_stride + columns, columns < n, other=-float("inf")).to(tl.float32)
    powers = tl.exp(values - tl.max(values, 0))
    tl.store(y + row * y_stride + columns, powers / tl.sum(powers, 0), columns < n)


def softmax(x):
    """It is right only if the elements of each row are adjacent, which --strided finds."""
    assert x.is_cuda
    y = torch.empty(x.shape, dtype=x.dtype, device="cuda")
    softmax_rows[(len(x),)](x, y, x.stride(0), y.stride(0), x.shape[1], triton.next_power_of_2(x.shape[1]))
    return y


@triton.jit
def sum_of_blocks(a, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out, tl.sum(tl.load(a + offsets, offsets < n, other=0), 0))


@triton.jit
def race_without_an_atomic(a, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out, tl.load(out) + tl.sum(tl.load(a + offsets, offsets < n, other=0), 0))


@triton.jit
def uninitialised_without_other(a, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out, tl.sum(tl.load(a + offsets, offsets < n), 0))


@triton.autotune([triton.Config({"ROWS": 16, "DEPTH": 16}), triton.Config({"ROWS": 32, "DEPTH": 32})], key=["m", "n"])
@triton.jit
def matmul_tiles(a, b, out, m, n, k, ROWS: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[None, :]
    total = tl.zeros((ROWS, ROWS), tl.float32)
    for start in range(0, k, DEPTH):
        depths = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows * k + depths[None, :], (rows < m) & (depths[None, :] < k), other=0)
        right = tl.load(b + depths[:, None] * n + columns, (depths[:, None] < k) & (columns < n), other=0)
        total = tl.dot(left, right, total)
    tl.store(out + rows * n + columns, total, (rows < m) & (columns < n))


def matmul(a, b):
    (m, k), n = a.shape, b.shape[1]
    out = a.new_empty(m, n)
    matmul_tiles[lambda meta: (triton.cdiv(m, meta["ROWS"]), triton.cdiv(n, meta["ROWS"]))](a, b, out, m, n, k)
    return out
