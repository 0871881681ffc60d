"""complex64 and complex128: which ways of computing pass, and how a complex type reaches the call."""

import pytest
from building import folder, write  # noqa: F401
from helpers import cli, kinds, messages, refusal
from kernels import needs_compiler

from codelet_test import run

pytestmark = [needs_compiler, pytest.mark.usefixtures("folder")]

# The size chooses the way, so that one program serves them all.
WAYS = """
#include <complex.h>
#include <math.h>
typedef double complex z;
z product(z a, z b, int way) {
  double p = creal(a), q = cimag(a), r = creal(b), s = cimag(b);
  long double re = (long double)p * r - (long double)q * s, im = (long double)p * s + (long double)q * r;
  z textbook = CMPLX(p * r - q * s, p * s + q * r);
  int is_ordinary = cabsl(CMPLXL(re, im)) > 1e-200 && cabsl(CMPLXL(re, im)) < 1e200;
  double ulp = is_ordinary ? ldexp(1, ilogb(hypot(re, im)) - 52) : 0;
  switch (way) {
  case 0: return textbook;
  case 1: return CMPLX(fma(p, r, -q * s), fma(p, s, q * r));
  case 2: return a * b;
  case 3: return CMPLX(re + 1.5 * ulp, im);
  case 4: return CMPLX(re + 2 * ulp, im + 2 * ulp);
  case 5: return isfinite(creal(textbook)) ? textbook : 0;
  default: return cabs(textbook) < 0x1p-1022 ? 0 : textbook;
  }
}
float magnitude(float complex a, int way) {
  float p = crealf(a), q = cimagf(a), root = sqrtf(p * p + q * q);
  switch (way) {
  case 0: return root;
  case 1: return hypotf(p, q);
  case 2: return sqrtf(fmaf(p, p, q * q));
  case 3: return root * (1 + 0x1p-21f);
  case 4: return isnan(root) ? 0 : root;
  default: return fabsf(p) + fabsf(q) < 1e-15f ? 0 : root;
  }
}
"""
FIRST = 6000


def failing_ways(call, count, *args):
    write({"ways.c": WAYS})
    sizes = ("--size", f"{FIRST}..{FIRST + count - 1}", "--data-start", 0)
    results = list(run("--codelet", "ways.c", "--call", call, *args, *sizes))
    assert len(results) == count
    return {way for way, result in enumerate(results) if result.faults}


def test_textbook_and_fused_products_pass_and_a_little_more_error_does_not():
    call, args = f"out[i] = product(a[i], b[i], n - {FIRST})", ("--data-type", "complex128")
    assert failing_ways(call, 7, *args, "--operation", "mul") == {4, 5, 6}
    assert failing_ways(call, 7, *args, "--operation", "mul", "--max-ulp", 4, "--flush-subnormals") == {5}
    write({"product.py": "def product(a, b): return a * b"})
    assert failing_ways(call, 7, *args, "--reference", "product.py:product") == {5, 6}
    textbook = ("--reference-call", "out[i] = product(a[i], b[i], 0)", "--domain=-9:9")
    assert failing_ways(call, 2, *args, *textbook) == {1}
    assert failing_ways(call, 2, *args, *textbook, "--max-ulp", 3) == set()
    assert failing_ways(call, 2, *args, *textbook, "--max-abs-error", 1e-13) == set()


def test_a_magnitude_may_overflow_and_underflow_only_where_the_squares_do():
    call = f"out[i] = magnitude(a[i], n - {FIRST})"
    assert failing_ways(call, 6, "--operation", "magnitude", "--data-type", "complex64") == {3, 4, 5}


def test_each_part_of_a_sum_is_exact_however_small_beside_the_other():
    joined = "float y = __imag__ (a[i] + b[i]), x = __real__ (a[i] + b[i]); "
    call = joined + "out[i] = x + (n % 2 && y * y < x * x * 1e-20 ? 0 : y) * 1.0fi"
    results = list(run("--call", call, "--operation", "add", "--data-type", "complex64", "--size", 6000, 6001))
    assert [result.status for result in results] == ["passed", "failed"]
    assert "ULP of the norm, each part must be correctly rounded" in messages(results)


def test_a_struct_of_two_floats_is_passed_by_value():
    write({"z.cpp": "namespace dsp { struct z { float x, y; }; z conj(const z &a) { return {a.x, -a.y}; } }"})
    args = ("--call", "out[i] = dsp::conj(a[i])", "--operation", "conj", "--data-type", "complex64", "--size", 99)
    assert kinds(run("--codelet", "z.cpp", "--cflags=-O0", *args)) == set()


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (("--operation", "add"), "only for testing a C or C++ function"),
        (("tensor", "--operation", "add"), "only for testing a C or C++ function"),
        (("accuracy", "--call", "out[i] = a[i]", "--operation", "conj"), "real numbers only"),
        (("--call", "out[i] = a[i]", "--expr", "a"), "only for testing a C or C++ function"),
        (("--call", "out[i] = a[i]", "--operation", "exp"), "which has ADD, SUBTRACT, MULTIPLY"),
        (("--call", "out[i] = a[i]", "--operation", "conj", "--output-type", "float"), "gives complex64"),
    ],
)
def test_what_has_no_complex_form_is_refused(args, cause):
    assert cause in refusal(*args, "--data-type", "complex64")


def test_conjugate_is_refused_for_real_numbers():
    outcome = cli("--call", "out[i] = a[i]", "--operation", "conjugate", "--data-type", "float")
    assert outcome.code == 2 and "is for complex64 complex128" in outcome.err
