"""`--lanes`: functions of vectors."""

import shlex
import subprocess

import pytest
from building import assert_passes, each_compiler, folder, write  # noqa: F401
from helpers import EXAMPLES, cli, kinds, refusal, report
from kernels import ADD, needs_compiler

from codelet_test import run

pytestmark = [needs_compiler, pytest.mark.usefixtures("folder")]

TYPES = """
typedef float f32x8 __attribute__((vector_size(32)));
typedef long long m128i __attribute__((vector_size(16)));
typedef short i16x8 __attribute__((vector_size(16)));
typedef unsigned short u16x8 __attribute__((vector_size(16)));
typedef unsigned char u8x16 __attribute__((vector_size(16)));
typedef int i32x4 __attribute__((vector_size(16)));
"""


def calling(text, call, lanes, name="k.c"):
    write({name: TYPES + text})
    return ("--codelet", name, "--call", call, "--lanes", lanes)


def test_one_special_lane_among_ordinary_ones_is_found_shown_and_repeated():
    text = """f32x8 negate(f32x8 x) {
      int ordinary = 0;
      for (int k = 0; k < 8; k++) ordinary += x[k] > 0.01f && x[k] < 1;
      if (ordinary == 7 && x[5] == 0x1p-149f) x[2] = 0;
      return -x;
    }"""
    outcome = cli(
        *calling(text, "out[i] = negate(a[i])", 8), "--operation", "negate", "--data-type", "float", "--quiet"
    )
    rows = [line.split() for line in outcome.out.partition("the vector of out[0..7]:\n")[2].splitlines()[1:9]]
    assert [row[0] for row in rows] == list("01234567") and rows[5][1] == "1.40129846e-45"
    assert [row[0] for row in rows if row[-1] == "wrong"] == ["2"]
    assert "lane 2 is right if all lanes hold its input, and wrong once lane 5 holds 1.40129846e-45" in outcome.out
    repro = shlex.split(outcome.out.partition("to run it again:\n")[2].splitlines()[0])
    assert [(each.as_dict()["size"], each.status) for each in run(*repro[1:])] == [([8], "failed")]


def test_a_lane_that_another_spoils_is_not_blamed_for_its_own_input():
    text = "f32x8 negate(f32x8 x) { if (x[7] != x[7]) x[0] = x[7]; return -x; }"
    outcome = cli(
        *calling(text, "out[i] = negate(a[i])", 8), "--operation", "negate", "--data-type", "float", "--quiet"
    )
    assert "and wrong once lane 7 holds nan\n" in outcome.out


def test_accuracy_measures_each_input_beside_special_ones_and_counts_it_once():
    text = """u16x8 negate(u16x8 x) {
      u16x8 result = x ^ 0x8000;
      for (int k = 0; k < 64; k++)
        if (x[k / 8] == 0x7C00 && x[k % 8] >> 10 == 5) result[k % 8] = (x[k % 8] ^ 0x8000) + 3;
      return result;
    }"""
    kernel = calling(text, "out[i] = negate(a[i])", 8)
    (test,) = report("accuracy", *kernel, "--operation", "negate", "--data-type", "half")["tests"]
    assert (test["inputs"], test["exhaustive"], test["status"]) == (65536, True, "failed") and test["max_ulp"] >= 3
    (vector,) = test["worst_vector"]
    assert "inf" in vector and [vector[test["worst_lane"]]] == test["worst_input"]
    assert report(*shlex.split(test["repro"])[1:])["tests"] == [test]


@pytest.mark.usefixtures("each_compiler")
def test_a_vector_has_the_type_that_the_function_declares():
    text = """typedef struct { m128i bits; } wrapped;
    static m128i widen(const wrapped x) { i16x8 s = (i16x8)x.bits; return (m128i)(i32x4){s[0], s[1], s[2], s[3]}; }"""
    assert_passes(*calling(text, "out[i] = widen(a[i])", 4), "--data-type", "int16", "--cast", "int32")


def test_a_class_in_cxx_and_a_mask_as_the_result():
    text = """struct Ints { i32x4 v; explicit Ints(int) {} };
    i32x4 less(const Ints &a, Ints b) { return a.v < b.v; }"""
    kernel = calling(text, "out[i] = less(a[i], b[i])", 4, "k.cpp")
    assert_passes(*kernel, "--operation", "less_than", "--data-type", "int")


def test_a_library_needs_no_header():
    write({"sub.c": TYPES + "i16x8 sub(i16x8 a, i16x8 b) { return a - b; }"})
    subprocess.run(["cc", "-shared", "-fPIC", "sub.c", "-o", "libsub.so"], check=True)
    kernel = ("--codelet", "libsub.so", "--call", "out[i] = sub(a[i], b[i])", "--lanes", 8)
    assert_passes(*kernel, "--operation", "sub", "--data-type", "int16")


def test_a_reference_call_is_of_elements_if_it_can_be_and_else_of_vectors():
    text = """u8x16 mean(u8x16 a, u8x16 b) { return (a | b) - ((a ^ b) >> 1); }
    u8x16 mean_rounding_down(u8x16 a, u8x16 b) { return (a & b) + ((a ^ b) >> 1); }"""
    args = (*calling(text, "out[i] = mean(a[i], b[i])", 16), "--data-type", "uint8", "--size", 512, "--reference-call")
    # Of vectors, this sum would wrap.
    assert kinds(run(*args, "out[i] = (a[i] + b[i] + 1) >> 1")) == set()
    assert kinds(run(*args, "out[i] = mean_rounding_down(a[i], b[i])")) == {"mismatch"}


def test_the_wrong_number_of_lanes_is_refused():
    kernel = calling("i32x4 twice(i32x4 x) { return x + x; }", "out[i] = twice(a[i])", 2)
    assert "a[i] has 8 bytes, but the function takes i32x4" in refusal(*kernel, "--expr", "a + a", "--data-type", "int")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (("--call", "add(a, b, out, n)", *ADD), "is about whole arrays"),
        (ADD, "there is no --call"),
        (("--call", "out[i] = a[i] + b[i]", *ADD, "--size", 5), "the next that fits is 8"),
        (("--call", "out[0] = sum(a, n)", "--reduce", "add", "--data-type", "float"), "leave it out for a reduction"),
        (("--codelet", EXAMPLES / "correct.py"), "can't be run with --lanes"),
        (("--lanes", 3), "is not a power of two"),
    ],
)
def test_what_contradicts_lanes_is_refused(args, cause):
    assert cause in refusal("--lanes", 4, *args)
