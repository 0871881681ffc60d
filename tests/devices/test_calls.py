"""What a --call means. Each kernel is right only if it is called as its author meant."""

import pytest
from building import ADD, ADD_FLOAT, assert_passes, each_compiler, error_of, folder, write  # noqa: F401
from kernels import needs_compiler

from codelet_test.backends.calls.call import Call

pytestmark = pytest.mark.usefixtures("folder")

NARROW = """
#include <stdint.h>
#include <string.h>
typedef struct { uint16_t bits; } boxed;
static inline float as_float(uint32_t bits) { float x; memcpy(&x, &bits, 4); return x; }
static inline uint16_t flip(uint16_t x) { return x ^ 0x8000; }
static inline boxed flip_boxed(boxed x) { x.bits ^= 0x8000; return x; }
static inline float scale(uint16_t x, float y) { return as_float((uint32_t)x << 16) * y; }
static inline float widen(unsigned x) { return as_float(x << 16); }
#define WIDEN(x) as_float((uint32_t)(x) << 16)
"""
TEMPLATES = """
#include <stdint.h>
namespace lib {
template <class T, int> void add(const T *a, const T *b, T *out, long n) { while (n--) out[n] = a[n] + b[n]; }
inline void flip(const float *, float *, int) {}
inline void flip(const uint16_t *a, uint16_t *out, int n) { while (n--) out[n] = a[n] ^ 0x8000; }
inline void flip_bytes(const unsigned char *a, void *out) { *(uint32_t *)out = *(const uint32_t *)a ^ 1u << 31; }
inline float minus(float x) { return -x; }
inline double minus(double x) { return -x; }
inline void negate(float &x) { x = -x; }
}
"""


def claim(text):
    """`add half` is an operation and a type, `half>float` a cast."""
    if ">" in text:
        return ("--data-type", text.split(">")[0], "--cast", text.split(">")[1])
    return ("--operation", text.split()[0], "--data-type", text.split()[1])


@needs_compiler
@pytest.mark.parametrize(
    ("call", "what"),
    [
        ("add(a, b, a, nbytes / 4)", "add float"),
        ("add(&a[0], &b[0], &out[0], n)", "add float"),
        ("out[i] = a[i] - scalar(b)", "subtract float"),
        ("out[i] = a[i] * *b // a comment, with c", "multiply int"),
        ("out[i] = ({ float x = a[i]; for (int k = 0; k < 3; k++) x = -x; x; })", "negate float"),
        ("while (i < n) out[i] = -a[i], i++", "negate double"),
        ("a[i] += b[0]", "add bfloat16"),
        ("float x = a[i] * b[i]; out[i] = x;", "multiply bfloat16"),
        ("for (int k = 0; k < n; k++) out[k] = sqrtf(a[k])", "sqrt half"),
        ("out[i] = a[i]", "double>bfloat16"),
        ("out[i] = a[i]", "double>half"),
        ("out[i] = a[i]", "short>half"),
        ("out[i] = a[i]", "half>short"),
        ("out[i] = a[i]", "half>float"),
    ],
)
def test_forms_of_a_call(call, what):
    write({"k.c": ADD})
    assert_passes("--codelet", "k.c", "--call", call, *claim(what))


@pytest.mark.usefixtures("each_compiler")
@pytest.mark.parametrize(
    ("file", "call", "what"),
    [
        ("k.c", "out[i] = flip(a[i])", "negate half"),
        ("k.c", "out[i] = scale(a[i], b[i])", "multiply bfloat16"),
        ("k.c", "out[i] = flip_boxed(a[i])", "negate bfloat16"),
        ("k.cpp", "out[i] = flip_boxed(a[i])", "negate half"),
        ("k.cpp", "out[i] = WIDEN(a[i])", "bfloat16>float"),
        ("k.c", "out[i] = a[i] & 0x7fff", "absolute half"),
    ],
)
def test_an_integer_or_a_struct_carries_the_bits(file, call, what):
    write({file: NARROW})
    assert_passes("--codelet", file, "--call", call, *claim(what), "--cflags=-w")


@needs_compiler
def test_bits_for_a_wider_integer_are_pointed_out():
    write({"k.c": NARROW})
    printed = assert_passes("--codelet", "k.c", "--call", "out[i] = widen(a[i])", *claim("bfloat16>float"))
    assert "given as its 16 bits" in printed


@needs_compiler
@pytest.mark.parametrize(
    ("call", "what"),
    [
        ("lib::add<int, 4>(a, b, out, n)", "add int"),
        ("lib::flip(a, out, n)", "negate half"),
        ("lib::flip_bytes(a + i, &out[i])", "negate float"),
        ("out[i] = lib::minus(a[i])", "negate half"),
        ("lib::negate(a[i])", "negate float"),
    ],
)
def test_templates_overloads_and_references(call, what):
    write({"k.hpp": TEMPLATES})
    assert_passes("--codelet", "k.hpp", "--call", call, *claim(what))


@pytest.mark.usefixtures("each_compiler")
@pytest.mark.parametrize(
    ("file", "second", "element", "data_type"),
    [("k.c", "&b[0]", "float", "float"), ("k.c", "scalar(b)", "int", "int"), ("k.cpp", "scalar(b)", "float", "float")],
)
def test_one_value_by_pointer(file, second, element, data_type):
    text = "void lift(const T *x, const T *by, T *y, int n) { while (n--) y[n] = x[n] + *by; }"
    write({file: text.replace("T", element)})
    assert_passes("--codelet", file, "--call", f"lift(a, {second}, out, n)", *claim(f"add {data_type}"))


@needs_compiler
def test_the_call_sees_the_variables_of_the_setup():
    setup = "float b = 2, c = -0.5f; struct { float by; } params = {b * c};"
    assert_passes("--setup", setup, "--call", "out[i] = a[i] * params.by", *claim("negate float"))


@needs_compiler
def test_an_output_type_of_its_own():
    assert_passes("--call", "out[i] = (float)a[i] * b[i]", *claim("multiply half"), "--output-type", "float")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("add(a, b, out, n", "brackets"),
        ("add(a, out, n)", "does not use b"),
        ("add(a, b, c, out, n)", "uses c"),
        ("out = a + b", "sets a pointer"),
        ("a[i] + b[i]", "write 'out[i] = a[i] + b[i]'"),
        ("fmaxf(a[i], b[i])", "stores no result"),
        ("add(a[0], b, n)", "only the first element of a"),
    ],
)
def test_a_call_that_cannot_be_meant(call, words):
    assert words in error_of("--call", call, *ADD_FLOAT)


@pytest.mark.parametrize("what", [("--vertex", "BinaryOp1D"), ("--call", "out[i] = a[i] + b[i]")])
def test_races_can_be_ignored_only_in_a_poplar_vertex(what):
    assert "--ignore-races applies only" in error_of(*what, *ADD_FLOAT, "--ignore-races")


@pytest.mark.parametrize(
    ("call", "is_scalar"),
    [
        ("f(a, b[ 0 ])", True),
        ("f(a, *b)", True),
        ("f(a, &scalar(b))", True),
        ("a[i] & b[0]", True),
        ("f(a, &b[0])", True),
        ("f(&a[0], &b[0])", False),
        ("f((const char *)&a[0], (const char *)&b[0])", False),
        ("f(b[0], b[i])", False),
    ],
)
def test_which_uses_broadcast(call, is_scalar):
    assert Call(call).is_scalar("b") == is_scalar
