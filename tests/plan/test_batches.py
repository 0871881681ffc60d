"""Batches, tiles and their memory."""

import pytest
from helpers import ADD_HALF, cli, refusal, report


def placement(*args):
    return [(test["batch"], test["tile"]) for test in report(*ADD_HALF, *args)["tests"]]


@pytest.mark.parametrize("flags", [(), ("--group-tests", 0, "--num-tiles", 0), ("--group-tests",)])
def test_the_default_is_400_tests_on_4_tiles(flags):
    assert placement("--size", "1..402", *flags) == [(i // 400, i % 400 % 4) for i in range(402)]


@pytest.mark.parametrize(("group", "tiles"), [(1, 4), (5, 3), (4, 1), (3, 65_536)])
def test_each_batch_starts_again_on_the_first_tile(group, tiles):
    expected = [(i // group, i % group % tiles) for i in range(11)]
    assert placement("--size", "1..11", "--group-tests", group, "--num-tiles", tiles) == expected


def test_a_batch_closes_when_a_tile_is_full():
    flags = ("--size", *[40_000] * 5, "--num-tiles", 2)  # 240 kB each, of a tile's 624 KiB.
    assert placement(*flags) == [(0, 0), (0, 1), (0, 0), (0, 1), (1, 0)]
    assert placement(*flags, "--device-type", "IpuModel2")[-1] == (0, 0)


def test_only_the_simulator_has_a_memory_limit():
    assert "624 KiB" in refusal(*ADD_HALF, "--size", 110_000)
    assert cli(*ADD_HALF, "--size", 106_000).code == 0
    assert cli(*ADD_HALF, "--size", 110_000, "--device-type", "IpuModel2").code == 0
