"""The instructions in which a warp's lanes work together."""

from pathlib import Path

import numpy as np
import pytest
from helpers import assert_all_pass
from kernels import needs_nvcc

from codelet_test import run

pytestmark = needs_nvcc

KERNELS = ("--codelet", Path(__file__).with_name("warps.cu"))


def across_lanes(a):
    """What the kernel of this name must give, by CUDA's programming guide."""
    x, lane = a.astype(np.int64), np.arange(32)
    rows = [
        x[lane // 8 * 8 + 5],
        x[np.where(lane % 16 < 3, lane, lane - 3)],
        x[np.where(lane % 16 > 12, lane, lane + 3)],
        x[lane ^ 9],
        (x % 2) @ 2**lane,
        (x > 0).any() + 2 * (x > 0).all(),
        (x[:, None] % 4 == x % 4) @ 2**lane,
        x.max(),
        np.where(lane < 8, x[:8].sum(), x[8:].sum()),
        (x % 2).sum(),
        lane % 2 * 0xAAAAAAAA,
        [min(x.min(), 0), np.bitwise_xor.reduce(x), np.bitwise_or.reduce(x & 0x1111), *[x.sum()] * 29],
    ]
    return np.array([np.broadcast_to(row, 32) for row in rows]).astype(np.int32)


def assert_passes(*arguments):
    assert_all_pass(run(*KERNELS, *arguments))


def test_shuffles_votes_reductions_and_atomics():
    assert_passes(
        *("--setup", "int *cells; cudaMalloc(&cells, 12);", "--call", "across_lanes<<<1, 32>>>(a, out, cells)"),
        *("--signature", "a: int[32] -> out: int[12,32]", "--reference", f"{__file__}:across_lanes"),
    )


@pytest.mark.parametrize("narrow", ["half", "bfloat16"])
def test_the_tensor_cores_multiply_matrices(narrow):
    assert_passes(
        *("--call", "multiply(way, a, b, out)", "--param", "way=0", "way=1", "way=2", "--alignment", 32),
        *("--signature", f"a: {narrow}[m,k], b: {narrow}[k,n] -> out: float[m,n]", "--operation", "matmul"),
        *("--size", 16),
    )
