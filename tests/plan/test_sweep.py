"""The default sweep of a user's codelet, and how the kernel's contract narrows it."""

from itertools import product

import numpy as np
import pytest
from helpers import Log, elementwise, kinds, run_codelet

from codelet_test import codelet


def places(*args, alignment=8):
    """The length and the address within a vector of each test that a codelet gets."""
    seen = Log()

    @codelet(operation="negate", data_type="half", alignment=alignment)
    def spy(worker, a, out):
        if worker.id == 0:
            seen.append((len(a), a.address % 8))

    assert len(run_codelet(spy, "--ignore-data", *args)) == len(seen.entries())
    return seen.entries()


def test_small_sizes_at_every_alignment_and_large_ones_around_powers_of_two():
    seen = places(alignment=2)
    assert set(product(range(130), (0, 2, 4, 6))) <= set(seen)
    lengths = {length for length, _ in seen}
    assert {2**power + step for power in range(8, 17) for step in (-1, 0, 1)} <= lengths
    assert max(lengths) > 65_537


@pytest.mark.parametrize(("data_type", "dtype"), [("half", np.float16), ("float", np.float32)])
def test_every_pair_of_edge_values_is_in_a_body_and_in_a_tail(data_type, dtype):
    info, log = np.finfo(dtype), Log()
    magnitudes = [0, info.smallest_subnormal, info.smallest_normal, info.eps / 2, 1, info.max, np.inf]
    edges = np.array([*magnitudes, *np.negative(magnitudes), np.nan], dtype).view(f"u{info.bits // 8}")

    def spy(a, b):
        if len(a) < 300:
            pairs = list(zip(a.view(edges.dtype).tolist(), b.view(edges.dtype).tolist(), strict=True))
            # Whether vectors have 2 lanes or 64, the last of an odd number is in the tail, and these are in the body.
            log.append((pairs[-1:] if len(a) % 2 else (), pairs[: len(a) // 64 * 64]))
        return a + b

    assert kinds(run_codelet(elementwise(spy, operation="add", data_type=data_type))) == set()
    tails, bodies = (set().union(*parts) for parts in zip(*log.entries(), strict=True))
    wanted = set(product(edges.tolist(), repeat=2))
    assert wanted - tails == set()
    assert wanted - bodies == set()


def test_a_given_size_is_aligned_unless_asked_otherwise():
    assert places("--size", 5, alignment=2) == [(5, 0)]
    assert places("--size", 5, "--align-start", 2, 6, alignment=2) == [(5, 2), (5, 6)]


def test_a_codelet_that_needs_stricter_alignment_gets_it():
    assert places("--size", 5, "--align-start", 2, 6, alignment=4) == [(5, 0), (5, 4)]


def test_the_alignment_flag_narrows_the_sweep():
    assert {offset for _, offset in places("--alignment", 4, alignment=2)} == {0, 4}


def test_the_sweep_keeps_to_the_smallest_size_and_the_multiple():
    lengths = sorted({length for length, _ in places("--min-size", 20, "--size-multiple", 8)})
    assert lengths[:4] == [24, 32, 40, 48]
    assert {length % 8 for length in lengths} == {0}


def test_given_sizes_are_narrowed_too():
    assert places("--size", "0..16", 3, 20, "--min-size", 5, "--size-multiple", 4) == [(n, 0) for n in (8, 12, 16, 20)]


def test_the_sweep_leaves_out_what_the_tile_cannot_hold():
    add = elementwise(lambda a, b: a + b, operation="add", data_type="longlong")
    for device, low, high in (("Sim2", 16_384, 624 * 1024 // 24), ("IpuModel2", 65_536, 2**28)):
        results = run_codelet(add, "--device-type", device)
        assert kinds(results) == set()
        assert low < max(result.as_dict()["size"][0] for result in results) <= high


def test_a_short_cut_for_a_vector_of_zeros_is_reached():
    def skips_zeros(a, b):
        whole = len(b) // 32 * 32
        is_skipped = np.zeros(len(b), bool)
        is_skipped[:whole] = np.repeat((b[:whole].reshape(-1, 32) == 0).all(axis=1), 32)
        return np.where(is_skipped, np.float32(0), a * b)

    assert kinds(run_codelet(elementwise(skips_zeros, operation="mul", data_type="float"))) == {"mismatch"}


def test_a_fault_between_powers_of_two_is_reached():
    def wrong_in_third_block(a):
        return a if 600 < len(a) <= 900 else -a

    assert kinds(run_codelet(elementwise(wrong_in_third_block, operation="neg", data_type="int"))) == {"mismatch"}
