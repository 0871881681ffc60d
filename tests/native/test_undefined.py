"""--strict finds what C leaves undefined in the kernel's own code, and nothing else."""

import shutil

import pytest
from helpers import kinds, messages
from kernels import needs_compiler

from codelet_test import run

pytestmark = needs_compiler

# The size picks the deed. From 10 on, each is well defined.
SOURCE = """\
#include <limits.h>
#include <stdint.h>
#if defined __SSE2__
#include <emmintrin.h>
#elif defined __aarch64__
#include <arm_neon.h>
#endif
volatile int most = INT_MAX, width = 32, three = 3, sink;
volatile float huge = 1e20f, zero;
struct { int first[3], rest[3]; } table;
void copy(const float *a, float *o, int n) {
  if (n == 1) sink = most + three;
  if (n == 2) sink = three << width;
  if (n == 3) sink = huge;
  if (n == 4) sink = table.first[three];
  if (n == 5) sink = (uint16_t)most * (uint16_t)most;
  if (n == 6) sink = __builtin_clz(three - 3);
  if (n == 10) sink = (unsigned)most * 3u + (1u << (width - 1)) + (int8_t)most + (-most >> three);
  if (n == 11) huge = huge / zero > 0 ? huge : 0;
#if defined __SSE2__
  if (n == 12) sink = _mm_cvtsi128_si32(_mm_add_epi32(_mm_set1_epi32(most), _mm_cvttps_epi32(_mm_set1_ps(huge))));
#elif defined __aarch64__
  if (n == 12) sink = vaddvq_s32(vaddq_s32(vdupq_n_s32(most), vdupq_n_s32(three)));
#endif
  for (int i = 0; i < n; i++) o[i] = -a[i];
}
void plain(const float *a, float *o, int n) { for (int i = 0; i < n; i++) o[i] = -a[i]; }
"""
WORDS = {
    1: "overflowed 'int' in 2147483647 + 3",
    2: "shifted the 'int' 3 by 32 bits",
    3: "converted to 'int' a ",
    4: "used index 3 of an array",
    5: "65535 * 65535",
    6: "passed 0 to __builtin_clz",
}
NEGATE = ("--operation", "negate", "--data-type", "float", "--size", "1..12")


@pytest.fixture
def source(tmp_path):
    (tmp_path / "k.c").write_text(SOURCE)
    return tmp_path / "k.c"


@pytest.mark.parametrize("tools", [("gcc",), ("clang",), ("aarch64-linux-gnu-gcc", "qemu-aarch64")], ids="+".join)
def test_each_kind_is_named_with_its_line(tools, source):
    if not all(map(shutil.which, tools)):
        pytest.skip(f"needs {' and '.join(tools)}")
    flags = ("--cc", tools[0], *(word for runner in tools[1:] for word in ("--runner", runner)))
    results = list(run("--codelet", source, "--call", "copy(a, out, n)", *NEGATE, "--strict", *flags))
    for n, result in enumerate(results[:12], 1):
        text = messages([result])
        assert kinds([result]) - {"fp-exception"} == ({"undefined"} if n in WORDS else set()), text
        if n in WORDS:
            assert WORDS[n] in text and "--strict" in text and f"k.c:{11 + n}:" in text


def test_only_the_kernel_is_held_to_it_and_only_under_strict(source):
    assert kinds(run("--codelet", source, "--call", "copy(a, out, n)", *NEGATE)) == set()
    calls = ("--call", "plain(a, out, n)", "--reference-call", "copy(a, out, n)")
    assert kinds(run("--codelet", source, *calls, *NEGATE, "--strict")) == set()
