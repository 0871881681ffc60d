"""A failure of a kernel with several dimensions is shrunk, explained and drawn in the kernel's own terms."""

import json
import re
import shlex
from xml.etree import ElementTree

import jsonschema
import pytest
from helpers import ROOT, cli, report
from kernels import CORPUS, needs_compiler

pytestmark = needs_compiler

SOURCE = """
#include <stddef.h>
void copy(const int *x, size_t step, int *y, size_t n) {
  for (size_t i = 0; i < n; i++) y[i] = x[i * (step > 2 ? 2 : step)];
}
void clears_gap(const int *x, int *y, size_t step, size_t m, size_t n) {
  for (size_t i = 0; i < m; i++)
    for (size_t j = 0; j < (i + 1 < m ? step : n); j++) y[i * step + j] = j < n ? x[i * n + j] : 0;
}
void wrong_in_whole_tiles(const int *x, int *y, size_t m, size_t n) {
  for (size_t i = 0; i < m * n; i += 8)
    for (size_t j = i; j < i + 8; j++) y[j] = x[j] + (j >= 12 || m * n % 8);
}
void part(const int *x, int *y, size_t rows, size_t columns, size_t n) {
  for (size_t i = 0; i < rows; i++)
    for (size_t j = 0; j < columns; j++) y[i * n + j] = x[i * n + j];
}
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("reports") / "kernels.c"
    path.write_text(SOURCE)
    return path


@pytest.fixture(scope="module")
def corner(tmp_path_factory):
    """Every report of a product that skips its corner tile."""
    folder = tmp_path_factory.mktemp("corner")
    files = [word for kind in ("json", "junit", "markdown", "html") for word in (f"--{kind}", folder / kind)]
    outcome = cli(*CORPUS["gemm_skips_corner"].args, "--size", "m=7,k=2,n=19", *files)
    assert outcome.code == 1
    return {"text": outcome.out} | {path.name: path.read_text() for path in folder.iterdir()}


def fails_again(failure):
    tests = report(*shlex.split(failure["repro"])[1:], diagnose=False)["tests"]
    return [(t["dims"], failure["kind"] in {f["kind"] for f in t["faults"]}) for t in tests] == [
        (failure["dims"], True)
    ]


def test_a_cache_block_is_found_and_the_other_dimensions_shrink():
    (failure,) = report(*CORPUS["gemm_restarts_sums"].args, "--size", "m=5,k=777,n=9")["failures"]
    assert (failure["dims"], failure["patterns"]) == ({"m": 1, "k": 257, "n": 1}, ["fails when k > 256"])
    assert fails_again(failure)


def test_only_the_stride_that_matters_keeps_a_gap():
    size = "m=3,k=4,n=5,stride(a)=9,stride(b)=12,stride(out)=6"
    failures = report(*CORPUS["gemm_ignores_ldb"].args, "--size", size)["failures"]
    assert {failure["kind"] for failure in failures} == {"overread", "mismatch"}
    for failure in failures:
        assert failure["strides"] == {"stride(a)": 2, "stride(b)": 2, "stride(out)": 1}
        assert failure["patterns"] == ["fails when k > 1", "only when stride(b) > n"]
    assert fails_again(failures[0])


def test_a_stride_shrinks_to_the_least_that_fails(source):
    args = ("--call", "copy(x, stride(x), y, n)", "--signature", "x: int[n] -> y: int[n]", "--expr", "x")
    failure = report("--codelet", source, *args, "--size", "n=6,stride(x)=9")["failures"][0]
    assert (failure["dims"], failure["strides"]) == ({"n": 2}, {"stride(x)": 3})
    assert "only when stride(x) > 2" in failure["patterns"]


@pytest.mark.parametrize("size", ["m=3,n=4", "m=2,n=0"])
def test_a_gap_is_a_guard_even_at_a_given_size(source, size):
    args = ("--call", "clears_gap(x, y, stride(y), m, n)", "--signature", "x: int[m,n] -> y: int[m,n]", "--expr", "x")
    out = cli("--codelet", source, *args, "--size", size).out
    assert "overwrite in [m=2,n=1,stride(y)=2]" in out and "wrote y[0][1]" in out
    assert "only when stride(y) > n" in out


def test_an_edge_tile_has_a_pattern_in_both_dimensions(corner):
    assert "out[0][0] : expected:" in corner["text"]
    assert "pattern: fails when m % 4 != 0 and n % 8 != 0" in corner["text"]
    assert "--require" not in corner["text"], "the kernel handles each edge alone, so a flag would bury a bug"


@pytest.mark.parametrize(
    ("call", "pattern", "flags"),
    [
        (
            "part(x, y, m - m % 2, n - n % 4, n)",
            "fails unless m % 2 == 0 and n % 4 == 0",
            ["'m % 2 == 0' 'n % 4 == 0'"],
        ),
        ("part(x, y, m < n ? m : n, n, n)", "fails when m > n", []),
    ],
)
def test_a_pattern_of_two_dimensions_at_once(source, call, pattern, flags):
    args = ("--call", call, "--signature", "x: int[m,n] -> y: int[m,n]", "--expr", "x", "--max-size", 24)
    (failure,) = report("--codelet", source, *args, "--size", "m=7,n=5")["failures"]
    assert (failure["patterns"], failure["contract_flags"]) == ([pattern], [f"--require {each}" for each in flags])


def test_a_limit_on_a_product_is_not_told_as_one_on_each_dimension(source):
    args = ("--call", "part(x, y, m * n > 100 ? 0 : m, n, n)", "--signature", "x: int[m,n] -> y: int[m,n]")
    (failure,) = report("--codelet", source, *args, "--expr", "x", "--size", "m=20,n=9")["failures"]
    assert failure["dims"]["m"] * failure["dims"]["n"] > 100 and failure["patterns"] == []


@pytest.mark.parametrize("kind", ["text", "markdown"])
def test_a_larger_test_is_drawn_where_the_smallest_is_one_element(corner, kind):
    drawn = corner[kind].partition("in a larger test, [m=9,k=1,n=17]:")[2]
    assert re.findall(r"^ +\d+  ([oX]+)$", drawn, re.MULTILINE) == [*["o" * 17] * 8, "o" * 16 + "X"]


def test_the_page_has_the_map(corner):
    assert re.findall(r'<td class="wrong" title="([^"]*)"', corner["html"]) == ["out[8][16]"]
    assert corner["html"].count('<td class="right"') == 9 * 17 - 1


def test_json_and_junit_name_the_dimensions(corner):
    written, schema = json.loads(corner["json"]), json.loads((ROOT / "docs/report.schema.json").read_text())
    jsonschema.validate(written, schema)
    (test,), (failure,) = written["tests"], written["failures"]
    assert test["dims"] == {"m": 7, "k": 2, "n": 19}
    assert test.keys() <= schema["$defs"]["test"]["properties"].keys()
    assert failure.keys() <= schema["$defs"]["failure"]["properties"].keys()
    assert "[m=7,k=2,n=19]" in ElementTree.fromstring(corner["junit"]).find(".//testcase").get("name")


def test_a_wrong_value_at_the_users_size_is_not_shrunk_to_one_at_which_the_kernel_strays(source):
    call = ("--call", "wrong_in_whole_tiles(x, y, m, n)", "--signature", "x: int[m,n] -> y: int[m,n]", "--expr", "x")
    m, n = re.search(
        r"mismatch in \[m=(\d+),n=(\d+)", cli("--codelet", source, *call, "--size", "m=8,n=8").out
    ).groups()
    assert int(m) * int(n) == 16
