"""Each instruction on single values, as inline assembly, against an oracle. One build and one run serve all."""

import random

import ml_dtypes
import numpy as np
import pytest
from cuda_kernels.ptx_oracle import CASES, FLOATS, bits_of, value_of, width
from helpers import cli
from kernels import needs_nvcc

pytestmark = [needs_nvcc, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

COUNT, MOST_SOURCES = 128, 4
_REGISTERS = {16: ("h", "uint16_t"), 32: ("r", "uint32_t"), 64: ("l", "uint64_t")}
_SOURCE = """
#include <stdint.h>
#include <stdio.h>

__global__ void each_case(const uint64_t *sources, uint64_t *results) {
  size_t at = blockIdx.x * blockDim.x + threadIdx.x;
  const uint64_t *s = sources + at * 4;
  switch (blockIdx.x) { CASES }
}

void run(int cases, int count) {
  uint64_t *sources, *results;
  cudaMallocManaged(&sources, cases * count * 32), cudaMallocManaged(&results, cases * count * 8);
  FILE *in = fopen("FOLDER/sources", "rb"), *out = fopen("FOLDER/results", "wb");
  fread(sources, 32, cases * count, in);
  each_case<<<cases, count>>>(sources, results);
  fwrite(results, 8, cases * count, out);
  fclose(in), fclose(out), cudaFree(sources), cudaFree(results);
}
"""


def in_c(number, case):
    (letter, result), *sources = (_REGISTERS[width(name)] for name in case.types)
    inputs = ", ".join(f'"{letter}"(({c_type})s[{at}])' for at, (letter, c_type) in enumerate(sources))
    return f'case {number}: {{ {result} r; asm("{case.text}" : "={letter}"(r) : {inputs}); results[at] = r; break; }}'


def drawn(rng, name):
    """Returns the bits of an edge value, of a small one, or of any."""
    single, _, count = name.partition("x")
    if count:
        return sum(drawn(rng, single) << width(single) * lane for lane in range(int(count)))
    if name in FLOATS:
        info = ml_dtypes.finfo(FLOATS[name])
        edges = [0, 1, 0.5, 2.5, np.inf, np.nan, info.max, info.smallest_normal, info.smallest_subnormal]
        value = rng.choice([rng.choice(edges), rng.uniform(0, 4), rng.uniform(0, 4), rng.randrange(2**12) / 8])
        ordinary = bits_of(rng.choice([-1.0, 1.0]) * float(value), name)
    else:
        ordinary = bits_of(rng.choice([0, 1, -1, 2 ** (width(name) - 1), rng.randrange(70), rng.randrange(33)]), name)
    return ordinary if rng.random() < 0.7 else rng.getrandbits(width(name))


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    """For each case: its sources and its result, in each of its tries."""
    folder, rng = tmp_path_factory.mktemp("ptx"), random.Random(1)
    sources = np.zeros((len(CASES), COUNT, MOST_SOURCES), np.uint64)
    for own, case in zip(sources, CASES, strict=True):
        own[:, : len(case.types) - 1] = [[drawn(rng, name) for name in case.types[1:]] for _ in range(COUNT)]
    sources.tofile(folder / "sources")
    cases = "\n".join(map(in_c, range(len(CASES)), CASES))
    (folder / "all.cu").write_text(_SOURCE.replace("FOLDER", str(folder)).replace("CASES", cases))
    call = f"run({len(CASES)}, {COUNT}); out[0] = a[0]"
    flags = ("--signature", "a: int[n] -> out: int[n]", "--expr", "a", "--size", 1, "--cflags=-arch=sm_89")
    outcome = cli("--codelet", folder / "all.cu", "--call", call, *flags)
    assert outcome.code == 0, outcome
    results = np.fromfile(folder / "results", np.uint64).reshape(len(CASES), COUNT)
    return list(zip(sources.tolist(), results.tolist(), strict=True))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.text.partition(" %")[0])
def test_an_instruction_agrees_with_the_oracle(observed, case):
    result_type, *source_types = case.types
    judged = 0
    for sources, result in zip(*observed[CASES.index(case)], strict=True):
        values = list(map(value_of, sources, source_types))
        if (expected := case.oracle(*values)) is not None:
            # Through its value, so that all NaNs are one.
            assert bits_of(value_of(result, result_type), result_type) == bits_of(expected, result_type), values
            judged += 1
    assert judged > COUNT // 2
