"""What a --signature can say, and the caret under what is wrong with one."""

import pytest
from helpers import EXAMPLES, cli, report
from kernels import needs_compiler

pytestmark = needs_compiler

DOT = "x: float[n], y: float[n] -> s: float"
SOURCE = """
#include <stddef.h>
template <class X> X dot(const X *x, const X *y, size_t n) {
  X sum = 0;
  for (size_t i = 0; i < n; i++) sum += x[i] * y[i];
  return sum;
}
void axpy(size_t n, float alpha, const float *x, size_t step, float *y) {
  for (size_t i = 0; i < n; i++) y[i] += alpha * x[i * step];
}
void ends(const int *x, size_t n, int *low, int *high) {
  *low = *high = x[0];
  for (size_t i = 1; i < n; i++) *low = x[i] < *low ? x[i] : *low, *high = x[i] > *high ? x[i] : *high;
}
void transpose(const int *x, size_t bytes, int *y, size_t m, size_t n) {
  for (size_t i = 0; i < m; i++)
    for (size_t j = 0; j < n; j++) y[j * m + i] = ((const int *)((const char *)x + i * bytes))[j];
}
void middle_sums(const unsigned *x, size_t outer, size_t inner, unsigned *y, size_t m, size_t k) {
  for (size_t i = 0; i < m * 3; i++) {
    y[i] = 0;
    for (size_t p = 0; p < k; p++) y[i] += x[i / 3 * outer + p * inner + i % 3];
  }
}
void filter(const unsigned *x, const unsigned *h, unsigned *y, size_t n, size_t k) {
  for (size_t i = 0; i < n; i++) y[i] = dot(x + i, h, k);
}
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("signatures") / "kernels.cpp"
    path.write_text(SOURCE)
    return path


def underlined(*args, signature=DOT, expr="sum(x * y)", call="s = dot(x, y, n)"):
    """The message of a refusal, and the text above its carets."""
    outcome = cli("--codelet", EXAMPLES / "shapes.c", "--call", call, "--signature", signature, "--expr", expr, *args)
    assert (outcome.code, outcome.out) == (2, "")
    message, line, carets = outcome.err.splitlines()
    assert set(carets.strip()) == {"^"}
    return message, line[carets.index("^") : len(carets)]


@pytest.mark.parametrize(
    ("signature", "place", "cause"),
    [
        ("x: float[n], y: float[n]", "", "one -> must stand"),
        ("x: float[n], y: float[n] ->", "", "an output is missing"),
        (f"{DOT} -> t: float", "->", "one -> must stand"),
        ("x float[n], y: float[n] -> s: float", "x float[n]", "NAME: TYPE"),
        ("x: float[n, y: float[n] -> s: float", "[", "never closed"),
        ("x: float[n] y: float[n] -> s: float", "y: float[n]", "a comma is missing"),
        ("x: flot[n], y: float[n] -> s: float", "flot", "did you mean float?"),
        ("x: float[n], y: block_q8[n] -> s: float", "block_q8", "--include"),
        ("x: float*, y: float[n] -> s: float", "float*", "the type of its elements"),
        ("x: float[n/0], y: float[n] -> s: float", "n/0", "divides by zero"),
        ("x: float[n**2], y: float[n] -> s: float", "n**2", "not arithmetic"),
        ("x: float[-1], y: float[n] -> s: float", "-1", "from 1 to"),
        ("x: float[y], y: float[n] -> s: float", "y", "is an operand"),
        ("x: float[n], x: float[n] -> s: float", "x", "twice"),
        ("x: float[n], y: float[n] -> x: int[n]", "x", "the same type and shape"),
        ("x: T[n], y: T[n] -> s: T", "T", "--data-type"),
        ("x: float[n], y: float[n], z: float[n] -> s: float", "z", "does not use z"),
        ("x: float[n], y: float[m] -> s: float", "m", "never passes it"),
    ],
)
def test_a_bad_signature_gets_a_caret(signature, place, cause):
    message, text = underlined(signature=signature)
    assert cause in message and text == place


@pytest.mark.parametrize(
    ("expr", "place", "cause"),
    [
        ("x * y", "x * y", "varies along n"),
        ("sum(x)", "y", "depends on y"),
        ("sum(x * z)", "z", "there are x, y, n"),
        ("sum(x * y, axis=k)", "k", "no dimension k"),
        ("s + sum(x * y)", "s", "only an output"),
        ("t = sum(x * y)", "s", "gives s no value"),
    ],
)
def test_an_expression_that_disagrees_gets_a_caret(expr, place, cause):
    message, text = underlined(expr=expr)
    assert cause in message and text == place


@pytest.mark.parametrize(
    ("rules", "place"),
    [(["n < 0"], "n < 0"), (["n % 2 == 0", "n % 2 == 1"], "n % 2 == 1"), (["k > 1"], "k"), (["n %"], "n %")],
)
def test_a_requirement_that_nothing_meets_gets_a_caret(rules, place):
    message, text = underlined("--require", *rules, "--size", "0..9")
    assert "--require" in message and text == place


def test_a_stride_of_no_array_gets_a_caret():
    assert underlined(call="s = dot(x, y, stride(s))")[1] == "stride(s)"


@pytest.mark.parametrize(
    ("call", "signature", "right", "wrong"),
    [
        (
            "axpy(n, alpha, x, stride(x), y)",
            "alpha: float, x: float[n], y: float[n] -> y: float[n]",
            "y + alpha * x",
            "y - alpha * x",
        ),
        ("ends(x, n, &lo, &hi)", "x: int[n] -> lo: int, hi: int", "lo = min(x); hi = max(x)", "lo = min(x); hi = lo"),
        ("transpose(x, stride_bytes(x), y, m, n)", "x: int[m,n] -> y: int[n,m]", "x", "~x"),
        (
            "middle_sums(x, stride(x), stride(x, k), y, m, k)",
            "x: uint[m,k,3] -> y: uint[m,3]",
            "sum(x, axis=k)",
            "max(x, axis=k)",
        ),
    ],
)
def test_a_kernel_passes_as_what_it_computes_and_as_nothing_else(source, call, signature, right, wrong):
    args = ("--codelet", source, "--call", call, "--signature", signature, "--size", 5, "--expr")
    assert (cli(*args, right, diagnose=False).code, cli(*args, wrong, diagnose=False).code) == (0, 1)


def test_t_stands_for_each_data_type(source):
    args = ("--call", "s = dot(x, y, n)", "--signature", DOT.replace("float", "T"), "--expr", "sum(x * y)")
    tests = report("--codelet", source, *args, "--data-type", "float", "double", "--size", 9)["tests"]
    assert [(test["data_type"], test["status"]) for test in tests] == [("float", "passed"), ("double", "passed")]


def test_a_reference_function_gets_derived_lengths_by_name(source, tmp_path):
    (tmp_path / "ref.py").write_text("import numpy\ndef filtered(h, x):\n    return numpy.correlate(x, h)\n")
    args = ("--call", "filter(x, h, y, n, k)", "--signature", "x: uint[n+k-1], h: uint[k] -> y: uint[n]")
    written = report("--codelet", source, *args, "--reference", f"{tmp_path}/ref.py:filtered", "--size", "n=4,k=1..3")
    assert [(test["dims"], test["status"]) for test in written["tests"]] == [
        ({"n": 4, "k": k}, "passed") for k in (1, 2, 3)
    ]


def test_an_options_file_as_windows_saves_it(tmp_path):
    lines = [f"--codelet {EXAMPLES / 'shapes.c'}", "--call 's = dot(x, y, n)'  # one value", f'--signature "{DOT}"']
    lines += ["--expr 'sum(x * y)'", "--size n=1..6", "--require 'n % 2 == 0'", ""]
    (tmp_path / "dot.opts").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    tests = report("batch", tmp_path / "dot.opts")["tests"]
    assert [(test["dims"]["n"], test["status"]) for test in tests] == [(n, "passed") for n in (2, 4, 6)]


def test_list_prints_what_a_named_operation_stands_for():
    out = cli("list", "--operation", "matmul").out
    assert "'a: T[m,k], b: T[k,n] -> out: T[m,n]'" in out and "'sum(a * b, axis=k)'" in out
