"""The sizes and strides that the sweep of several dimensions reaches."""

from itertools import combinations, product

import pytest
from helpers import report
from kernels import CORPUS, needs_compiler

pytestmark = needs_compiler

# The values of this kernel are judged with the other examples.
GEMM = (*CORPUS["gemm"].args, "--ignore-data")


@pytest.fixture(scope="module")
def tests():
    return report(*GEMM)["tests"]


def test_every_dimension_takes_every_small_value_while_the_others_have_elements(tests):
    for name in "mkn":
        values = {t["dims"][name] for t in tests if all(t["dims"][other] for other in "mkn" if other != name)}
        assert values >= set(range(71))


def test_every_pair_of_remainders_comes_after_a_whole_tile(tests):
    for pair in combinations("mkn", 2):
        sizes = [t["dims"] for t in tests if all(t["dims"].values()) and min(map(t["dims"].get, pair)) >= 16]
        assert {tuple(each[name] % 16 for name in pair) for each in sizes} == set(product(range(16), repeat=2))


def test_every_dimension_in_turn_is_past_cache_blocks_and_sixteen_bits(tests):
    for name in "mkn":
        values = {t["dims"][name] for t in tests if all(t["dims"].values())}
        assert values >= {257, 513, 1025, 4099} and max(values) > 2**16
    assert len(tests) < 10_000


def test_strides_have_gaps_alone_together_and_not_at_all(tests):
    rows = {"stride(a)": "k", "stride(b)": "n", "stride(out)": "n"}
    filled = [t for t in tests if all(t["dims"].values())]
    gaps = {frozenset(name for name, row in rows.items() if t["strides"][name] > t["dims"][row]) for t in filled}
    assert gaps >= {frozenset(), frozenset(rows), *(frozenset([name]) for name in rows)}


def test_a_size_fixes_some_dimensions_and_a_requirement_thins_the_rest():
    sizes = [t["dims"] for t in report(*GEMM, "--size", "m=1,n=2", "--require", "k % 4 == 0", "0 < k < 90")["tests"]]
    assert {tuple(each.values()) for each in sizes} == {(1, k, 2) for k in range(4, 90, 4)}


def test_ranges_in_a_size_give_every_combination():
    sizes = [tuple(t["dims"].values()) for t in report(*GEMM, "--size", "m=1..2,k=5..7,n=3")["tests"]]
    assert sorted(sizes) == list(product((1, 2), (5, 6, 7), (3,)))


def test_a_requirement_needs_no_signature():
    written = report(*CORPUS["add_f32"].args, "--size", "1..12", "--require", "n % 4 == 1")
    assert [test["size"] for test in written["tests"]] == [[1], [5], [9]]
