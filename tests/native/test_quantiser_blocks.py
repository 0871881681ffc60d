"""What a quantiser gets in a test of a few blocks, and what `--max-abs-error` means for its scale."""

import pytest
from building import folder, write  # noqa: F401
from helpers import cli, report
from kernels import needs_compiler

pytestmark = [needs_compiler, pytest.mark.usefixtures("folder")]

# The size chooses the fault, so that one program serves them all.
SOURCE = """
#include <math.h>
typedef struct { float scale; signed char codes[32]; } block;
void quantize(const float *x, block *y, int n, int fault) {
  for (; n; n -= 32, x += 32, y++) {
    float peak = 0, second = 0;
    int negative = 0, same = 0, ties = 0;
    for (int k = 0; k < 32; k++) {
      second = fmaxf(second, fminf(peak, fabsf(x[k]))), peak = fmaxf(peak, fabsf(x[k]));
      negative += x[k] < 0, same += x[k] == x[0];
    }
    float scale = peak / 127, inverse = scale > 1e-30f ? 1 / scale : 0;
    for (int k = 0; k < 32; k++) {
      float code = x[k] * inverse;
      ties += fabsf(code - truncf(code)) == 0.5f;
      y->codes[k] = fault == 17 && code == -0.5f ? 9 : roundf(code);
    }
    int is_hit[] = {ties == 31, negative == 32, !negative && !(same > 1), peak > 100 * second && second > 0.1f, !peak,
                    same == 32 && peak > 1};
    if (fault >= 8 && fault < 14 && is_hit[fault - 8]) y->codes[5] ^= 64;
    y->scale = fault == 14 ? peak / 128 : fault == 15 ? peak * (1.0f / 127) : scale;
  }
}
"""
ARGS = ("--codelet", "q.c", "--operand", "out:block:32", "--data-type", "float", "--domain=-100:100")
ARGS += ("--reference-call", "quantize(a, out, n, 0)", "--max-abs-error", 1, "--call")


@pytest.fixture(autouse=True)
def _source(folder):  # noqa: F811
    write({"q.c": SOURCE})


@pytest.mark.parametrize("seed", [1, 2])
def test_eight_blocks_hold_every_kind_and_a_scale_gets_only_rounding_errors(seed):
    sizes = [32 * blocks for blocks in range(8, 17)]
    tests = report(*ARGS, "quantize(a, out, n, n / 32)", "--size", *sizes, "--random-seed", seed, diagnose=False)[
        "tests"
    ]
    assert [each["status"] for each in tests] == ["failed"] * 7 + ["passed"] * 2


def test_a_users_limit_in_ulp_holds_for_the_scale():
    assert cli(*ARGS, "quantize(a, out, n, n / 32)", "--size", 14 * 32, "--max-ulp", 2**18).code == 0


def test_a_fault_shrinks_to_one_block_and_its_kind_is_named():
    (failure,) = report(*ARGS, "quantize(a, out, n, 9)", "--size", 256)["failures"]
    assert (failure["size"], failure["patterns"][0]) == ([32], "only for blocks of negative values")


def test_the_sweep_meets_a_single_tie():
    (failure,) = report(*ARGS, "quantize(a, out, n, 17)")["failures"]
    assert failure["size"] == [32]
