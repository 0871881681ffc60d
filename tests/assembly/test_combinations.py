"""Assembly together with --alias, with helper calls in C, and with several kinds of broadcast."""

import shlex

import pytest
from assembling import ADD_HALF, needs_preprocessor, written
from helpers import refusal, report

pytestmark = needs_preprocessor
INT = ("--data-type", "int", "--alignment", 4, "--align-start", 0)
TWICE = ("--expr", "a + a", *INT)
DOUBLING = "ld32 $m4, $m0, 0; add $m4, $m4, $m4; st32 $m4, $m1, 0"
C_FILE = """
#include <stddef.h>
typedef struct { int codes[2]; } pair;
static void twice(const unsigned *a, unsigned *out, size_t n) { for (size_t i = 0; i < n; i++) out[i] = 2 * a[i]; }
static void pack(const int *x, pair *a, size_t n) { for (size_t i = 0; i < n; i++) a[i / 2].codes[i % 2] = ~x[i]; }
static void unpack(const pair *a, int *x, size_t n) { for (size_t i = 0; i < n; i++) x[i] = ~a[i / 2].codes[i % 2]; }
"""


def loop(folder, body, fields="a, out, n"):
    """A vertex that runs `body` for each word, with the first two fields in $m0 and $m1, and any fourth in $m3."""
    loads = "".join(f"ld32 $m{index}, $mvertex_base, {index}; " for index in range(4))
    code = f"start: {loads} bri 2f; 1: {body}; add $m0, $m0, 4; add $m1, $m1, 4; 2: brnzdec $m2, 1b; exitz $mzero"
    return (*written(folder, code), "--call", f"start({fields})")


def faults(*args, size=(6,)):
    """The kinds of fault of the tests, by their alias."""
    found = {}
    for test in report(*args, "--size", *size, "--jobs", 1, diagnose=False)["tests"]:
        assert test["status"] != "unchecked"
        found.setdefault(test.get("alias"), set()).update(fault["kind"] for fault in test["faults"])
    return found


def test_a_vertex_that_reads_before_it_writes_passes_in_place(tmp_path):
    found = faults(*loop(tmp_path, DOUBLING), *TWICE, "--alias", "a", "a+2", size=("0..6",))
    assert found == {None: set(), "a": set(), "a+2": set()}


def test_six_workers_pass_in_place_of_either_input():
    assert faults(*ADD_HALF, "--alias", "a", "b", size=(1, 51)) == {None: set(), "a": set(), "b": set()}


def test_reading_an_input_again_after_a_store_fails_only_in_place(tmp_path):
    body = "ld32 $m4, $m0, 0; st32 $mzero, $m1, 0; ld32 $m5, $m0, 0; add $m4, $m4, $m5; st32 $m4, $m1, 0"
    assert faults(*loop(tmp_path, body), *TWICE, "--alias", "a") == {None: set(), "a": {"mismatch"}}


def test_a_store_before_an_output_that_starts_inside_its_input_is_a_clobber(tmp_path):
    vertex = loop(tmp_path, f"{DOUBLING}; xnor $m5, $m4, $mzero; st32 $m5, $m0, 0")
    assert "clobber" in faults(*vertex, *TWICE, "--alias", "a+2", "--alias-only")["a+2"]


def test_strict_says_that_it_tries_no_alias(tmp_path):
    found = report(*loop(tmp_path, DOUBLING), *TWICE, "--size", 4, "--strict")
    assert [test.get("alias") for test in found["tests"]] == [None, None]
    assert any("--alias asks for it" in note for note in found["notes"])


@pytest.mark.parametrize("flag", ["--codelet", "--link", "--include"])
def test_a_reference_call_judges_a_vertex(tmp_path, flag):
    (tmp_path / "helpers.c").write_text(C_FILE.replace("static ", "") if flag == "--link" else C_FILE)
    args = (flag, tmp_path / "helpers.c", "--reference-call", "twice(a, out, n)", "--data-type", "uint")
    assert faults(*loop(tmp_path, DOUBLING), *args) == {None: set()}
    wrong = loop(tmp_path, DOUBLING.replace("add", "or"))
    test, *_ = report(*wrong, *args, "--size", 6, diagnose=False)["tests"]
    assert [fault["kind"] for fault in test["faults"]] == ["mismatch"]
    (again,) = report(*shlex.split(test["repro"])[1:], diagnose=False)["tests"]
    assert again["faults"] == test["faults"]


def test_a_half_may_clip_where_the_reference_call_overflows():
    args = (*ADD_HALF[:4], "--data-type", "half", "--input-value", "a=60000", "b=60000", "--reference-call")
    assert faults(*args, "out[i] = a[i] + b[i]") == {None: set()}
    assert faults(*args, "out[i] = -a[i] - b[i]") == {None: {"mismatch"}}


@pytest.mark.parametrize(
    ("coding", "count"),
    [
        (("--operand", "a:pair:2", "--encode", "pack(values, a, n)"), "len(a) * 2"),
        (("--operand", "out:pair:2", "--decode", "unpack(out, values, n)"), "nbytes / 4"),
    ],
)
def test_a_vertex_takes_or_gives_blocks(tmp_path, coding, count):
    (tmp_path / "helpers.c").write_text(C_FILE)
    args = ("--codelet", tmp_path / "helpers.c", *coding, "--data-type", "int")
    for step, expected in (("xnor", set()), ("xor", {"mismatch"})):
        body = f"ld32 $m4, $m0, 0; {step} $m4, $m4, $mzero; st32 $m4, $m1, 0"
        assert faults(*loop(tmp_path, body, f"a, out, {count}"), *args) == {None: expected}


def test_a_declared_type_gives_the_size_of_a_value_in_the_state(tmp_path):
    body = "ld32 $m4, $m0, 0; ldz8 $m3, $mvertex_base, 13; add $m4, $m4, $m3; st32 $m4, $m1, 0"
    vertex = loop(tmp_path, body, "a, out, n, u8(0), b[0]")
    found = report(*vertex, "--operand", "b:uchar", "--operation", "add", "--data-type", "uint", "--size", 6)
    assert (found["summary"]["passed"], found["summary"]["failed"]) == (2, 0)
    assert any(note.endswith("13: b[0]") for note in found["notes"])


@pytest.mark.parametrize(("mask", "expected"), [(1, set()), (0, {"mismatch"})])
def test_one_input_is_a_vector_and_another_a_single_value(tmp_path, mask, expected):
    # The vector has two elements, and the count runs down.
    vector = f"add $m5, $m2, 1; and $m5, $m5, {mask}; ld32 $m5, $m3, $m5"
    body = f"{vector}; ld32 $m4, $m0, 0; ld32 $m6, $mvertex_base, 4; xor $m4, $m4, $m5; and $m4, $m4, $m6"
    vertex = loop(tmp_path, f"{body}; st32 $m4, $m1, 0", "a, out, n, inner(b), c[0]")
    assert faults(*vertex, "--expr", "(a ^ b) & c", *INT, "--size2", 2, size=(6, 40)) == {None: expected}


@pytest.mark.parametrize(
    ("fields", "args", "message"),
    [
        ("a, inner(b), outer(c), out", ("--expr", "a + b + c"), "can have only one of them"),
        ("ptrs(a), spans(out)", ("--reference-call", "out[i] = a[i]"), "is called on one row"),
        ("a, inner(b), out", ("--reference-call", "out[i] = a[i] + b[i]"), "is called on one row"),
        ("ptrs(a), spans(out)", ("--operation", "negate", "--alias", "a+2"), "give --alias a"),
        ("a, ptr128(out)", ("--operation", "negate", "--alias", "a+2"), "can't hold an address 8 bytes into a"),
        ("a, out", ("--reference-call", "out[i] = a[i]", "--compare-cycles"), "there is no estimate"),
    ],
)
def test_what_has_no_meaning_is_refused(tmp_path, fields, args, message):
    assert message in refusal(*loop(tmp_path, DOUBLING, fields), *args, "--data-type", "int", "--size", 4)
