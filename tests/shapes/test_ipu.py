"""Poplar vertices and IPU assembly that have a `--signature`."""

import shlex

import pytest
from assembling import needs_preprocessor, written
from helpers import EXAMPLES, kinds, messages, refusal
from kernels import needs_compiler

from codelet_test import run

pytestmark = [needs_compiler, needs_preprocessor]

VERTICES = ("--codelet", EXAMPLES / "shaped_vertices.cpp")
PRODUCT = (
    *("--call", "MatMul(a=a, b=b, c=c, rows=m, inner=k, cols=n, lda=stride(a))"),
    *("--signature", "a: T[m,k], b: T[k,n] -> c: T[m,n]", "--expr", "sum(a * b, axis=k)"),
)
GEMV = ("--signature", "alpha: float, a: float[m,n], x: float[n], y: float[m] -> y: float[m]")
GEMV_EXPR = ("--expr", "y + alpha * sum(a * x, axis=n)")
GEMV_IN_C = (
    "for (size_t r = 0; r < m; r++) {"
    "float s = 0; for (size_t j = 0; j < n; j++) s += a[r * n + j] * x[j]; y[r] += alpha * s; }"
)
EXTREMES = """
#include <poplar/Vertex.hpp>
using namespace poplar;
struct Extremes : Vertex {
  Input<VectorList<int, VectorListLayout::DELTANELEMENTS>> in;
  Input<int> floor;
  Output<int> lowest;
  InOut<int> highest;
  Output<Vector<int>> tmp;
  unsigned char lastColumn;
  void compute() {
    *lowest = *floor;
    for (unsigned row = 0; row < in.size(); row++)
      for (unsigned i = 0; i <= lastColumn; i++) {
        tmp[i] = in[row][i];
        if (tmp[i] < *lowest) *lowest = tmp[i];
        if (tmp[i] > *highest) *highest = tmp[i];
      }
  }
};
"""
# Its state starts with two addresses.
START = "start: ld32 $m0, $mvertex_base, $mzero, 0; ld32 $m1, $mvertex_base, $mzero, 1\n"


def assembled(folder, code, flags):
    return (*written(folder, f"{START}{code}\nexitz $mzero"), "--offset-operands", 0, *shlex.split(flags))


def sizes_of(results, name):
    return {result.as_dict()["dims"][name] for result in results}


def test_a_named_operation_needs_only_the_name_of_the_vertex():
    assert not kinds(run(*VERTICES, "--vertex", "Dot", "--operation", "dot", "--data-type", "half", "--size", "0..20"))


@pytest.mark.parametrize(("data_type", "expected"), [("float", set()), ("half", {"race"})])
def test_workers_that_take_a_row_each_race_only_where_rows_share_a_word(data_type, expected):
    assert kinds(run(*VERTICES, *PRODUCT, "--data-type", data_type, "--size", "m=7,k=3,n=5,stride(a)=4")) == expected


@pytest.mark.parametrize("reference", [GEMV_EXPR, ("--reference-call", GEMV_IN_C)], ids=["expr", "call"])
def test_a_matrix_is_given_as_rows_that_lie_apart(reference):
    flags = (*VERTICES, *GEMV, *reference, "--size", "m=3,n=5")
    assert not kinds(run(*flags, "--vertex", "Gemv"))
    assert kinds(run(*flags, "--vertex", "GemvOfAdjacentRows")) == {"overread", "mismatch"}


def test_a_vertex_with_two_outputs_is_swept_as_far_as_its_field_counts(tmp_path):
    flags = """--signature 'x: int[m,k], f: int, hi: int -> lo: int, hi: int' --size m=2
        --call 'Extremes(in=x, floor=f, lowest=lo, highest=hi, tmp=scratch(k), lastColumn=k - 1)'
        --expr 'lo = min(f, min(x)); hi = max(hi, max(x))'"""
    results = list(run(*written(tmp_path, EXTREMES, "extremes.cpp"), *shlex.split(flags)))
    assert not kinds(results)
    assert (min(sizes_of(results, "k")), max(sizes_of(results, "k"))) == (1, 256)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("Gemv(a=x, x=a, y=y, alpha=alpha)", "has rows, so x needs two dimensions"),
        ("Gemv(a=a, x=x, y=y, alpha=x)", "no field of Gemv is bound to alpha"),
        ("Gemv(a=a, x=y, y=x, alpha=alpha)", "y is a result"),
        ("MatMul<float>(a=a, b=x, c=y, rows=alpha)", "nothing is bound to inner, cols, lda"),
    ],
)
def test_a_binding_that_does_not_fit_the_signature_is_refused(call, expected):
    assert expected in refusal(*VERTICES, *GEMV, *GEMV_EXPR, "--call", call)


def test_a_vertex_takes_no_complex_numbers():
    flags = ("--vertex", "Dot", "--operation", "dot", "--data-type", "complex64")
    assert "the nearest type is float" in refusal(*VERTICES, *flags)


def test_the_sweep_of_assembly_has_every_small_size_that_its_state_holds():
    flags = ("--call", "dot(a, b, out, u8(n), u8(0))", "--operation", "dot", "--data-type", "float")
    results = list(run("--codelet", EXAMPLES / "shaped.S", *flags, "--offset-operands", 0))
    assert not kinds(results)
    assert set(range(100)) <= sizes_of(results, "n") <= set(range(256))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("", set()),
        ("ld32 $a0, $m0, $mzero, 13; st32 $a0, $mworker_base, $mzero, 0", set()),
        ("ld32 $a0, $m0, $mzero, 14; st32 $a0, $mworker_base, $mzero, 0", {"overread"}),
        ("ld32 $a0, $m0, $mzero, 1; f16v2add $a0, $a0, $a0; st32 $a0, $mworker_base, $mzero, 0", {"fp-exception"}),
        ("ld32 $a0, $m1, $mzero, 1; st32 $a0, $m1, $mzero, 1", {"overwrite"}),
        ("ld32 $m2, $m1, $mzero, 0; or $m2, $m2, 0xFFF00000; st32 $m2, $m1, $mzero, 0", {"overwrite"}),
    ],
    ids=["none", "loads ahead", "loads far", "computes", "stores the same", "loses a neighbour"],
)
def test_a_gap_has_the_allowances_of_the_end_of_a_row(tmp_path, code, expected):
    copy = """.irp word, 0, 20
        ldb16 $a0, $m0, $mzero, 2 * \\word; ldb16 $a1, $m1, $mzero, 2 * \\word + 1
        sort4x16lo $a0, $a0, $a1; st32 $a0, $m1, $mzero, \\word
        .endr\n"""
    flags = """--call 'start(in, y, stride(in), stride(y))' --signature 'in: half[m,1] -> y: half[m,1]'
        --reference-call 'memcpy(y, in, 2 * m)' --size 'm=2,stride(in)=40,stride(y)=40'"""
    results = list(run(*assembled(tmp_path, copy + code, flags)))
    assert kinds(results) == expected, messages(results)


@pytest.mark.parametrize(("row", "expected"), [(1, set()), (0, {"mismatch"})])
def test_assembly_takes_tables_values_and_several_outputs(tmp_path, row, expected):
    code = f"""ld32 $m2, $m0, $mzero, {row}; ld32 $m2, $m2, $mzero, 0; st32 $m2, $m1, $mzero, 0
        ld32 $m1, $mvertex_base, $mzero, 2; ld32 $m2, $mvertex_base, $mzero, 3; ld32 $m3, $mvertex_base, $mzero, 4
        ld32 $m3, $m3, $mzero, 0; xor $m2, $m2, $m3; st32 $m2, $m1, $mzero, 0"""
    (tmp_path / "picks.py").write_text("def picks(a, p, q):\n    return a[1, 0], p ^ q\n")
    flags = f"""--call 'start(ptrs(a), s, t, p, &q)' --signature 'a: int[2,n], p: int, q: int -> s: int, t: int'
        --reference {shlex.quote(str(tmp_path))}/picks.py:picks --size 1..5"""
    assert kinds(run(*assembled(tmp_path, code, flags))) == expected


@pytest.mark.parametrize(("instruction", "expected"), [("add", set()), ("sub", {"mismatch"})])
def test_assembly_gets_what_a_call_in_c_encodes(tmp_path, instruction, expected):
    (tmp_path / "pair.h").write_text("typedef struct { int first, second; } pair;\n")
    code = f"""ld32 $m2, $m0, $mzero, 0; ld32 $m3, $m0, $mzero, 1
        {instruction} $m2, $m2, $m3; st32 $m2, $m1, $mzero, 0"""
    flags = f"""--call 'start(x, s)' --signature 'x: pair[n/2] -> s: int' --data-type int --domain=-99:99 --size 2
        --include {shlex.quote(str(tmp_path))}/pair.h --expr 'sum(x)'
        --encode 'x->first = values[0], x->second = values[1]' --decode 'values[0] = x->first, values[1] = x->second'"""
    assert kinds(run(*assembled(tmp_path, code, flags))) == expected


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("start(ptrs(x), s, n)", "x needs two dimensions"),
        ("start(x, s[0], n)", "only a single input"),
        ("start(x, s, rows)", "unknown name 'rows'"),
        ("start(x, s, worklist)", "does not go with a --signature"),
        ("start(x=s, n)", "no field of --call holds x"),
        ("start(x, s, u8(n))", "can't hold 300"),
    ],
)
def test_a_state_that_does_not_fit_the_signature_is_refused(tmp_path, call, expected):
    flags = f"--call '{call}' --signature 'x: float[n] -> s: float' --expr 'sum(x)' --size 300"
    assert expected in refusal(*assembled(tmp_path, "", flags))
