"""Reads and writes at and beyond the ends of a row."""

import numpy as np
import pytest
from helpers import kinds, messages, run_codelet

from codelet_test import codelet


def negating_then(stray, *args, size=5, data_type="half"):
    """The results of a codelet that gets its values right, and then does something more."""

    @codelet(operation="negate", data_type=data_type, alignment=2)
    def negate(worker, a, out):
        if worker.id == 0:
            worker.store(out, 0, -worker.load(a, 0, len(a), a.itemsize), out.itemsize)
            stray(worker, a, out)

    return run_codelet(negate, "--size", size, *args)


@pytest.mark.parametrize("index", [5, 6, 28, 40, 10**4, 10**9, -1, -24, -30, -(10**9)])
def test_a_write_outside_the_output_is_caught_however_far(index):
    results = negating_then(lambda worker, a, out: worker.store(out, index, [1.0], 2))
    assert kinds(results) == {"overwrite"}
    assert "worker 0 wrote out[" in messages(results)


def test_a_write_that_lands_in_an_input_is_caught():
    results = negating_then(lambda worker, a, out: worker.store(out, (a.address - out.address) // 2, [7.0], 2))
    assert kinds(results) == {"overwrite"}


def test_a_stray_write_does_not_harm_the_next_test():
    def stray(worker, a, out):
        if len(out) == 4:
            worker.store(out, 4, np.ones(4000))

    assert [result.status for result in negating_then(stray, "--size", 5, 6, "--num-tiles", 1, size=4)] == [
        "failed",
        "passed",
        "passed",
    ]


def test_a_write_into_the_next_row_is_caught():
    @codelet(operation="negate", data_type="half", shape="UnaryOp2D")
    def spills(worker, rows, outs):
        worker.store(outs[0], (outs[1].address - outs[0].address) // 2, np.ones(4))
        for row, out in zip(rows, outs, strict=True):
            worker.store(out, 0, -worker.load(row, 0, 4))

    assert kinds(run_codelet(spills, "--size", "2x4")) == {"overwrite"}


@pytest.mark.parametrize(
    ("size", "align", "start", "expected"),
    [
        (5, 0, 4, set()),
        (5, 2, -1, set()),
        (5, 0, 6, {"overwrite"}),
        (5, 0, -2, {"overwrite"}),
        (4, 0, 4, {"overwrite"}),
    ],
)
def test_only_the_first_and_last_word_may_be_written_back_unchanged(size, align, start, expected):
    def write_back(worker, a, out):
        worker.store(out, start, worker.load(out, start, start + 2, 4), 4)

    assert kinds(negating_then(write_back, "--align-start", align, size=size)) - {"overread"} == expected


def test_a_wide_store_writes_back_more_than_the_last_word():
    results = negating_then(lambda worker, a, out: worker.store(out, 4, -worker.load(a, 4, 5), 8))
    assert kinds(results) == {"overwrite"}
    assert "bytes that were already there" in messages(results)


def test_damage_is_worded_as_in_poplibs():
    after = messages(negating_then(lambda worker, a, out: worker.store(out, 5, [1.0], 2)))
    assert "overwrite past the end of row 0, at offset 1: expected:3 (0x3);  actual:60 (0x3c)" in after
    assert after.endswith("Failed: overwrite detected on 2 byte(s)")
    before = messages(negating_then(lambda worker, a, out: worker.store(out, -1, [1.0], 2), "--align-start", 2))
    assert "overwrite in initial padding, at offset 1: expected:3 (0x3);  actual:60 (0x3c)" in before


@pytest.mark.parametrize(
    ("size", "align", "start", "stop", "expected"),
    [
        (5, 0, 4, 8, set()),
        (5, 6, -3, 1, set()),
        (5, 0, 8, 9, {"overread"}),
        (5, 0, -1, 0, {"overread"}),
        (5, 6, -4, -3, {"overread"}),
        (4, 0, 4, 5, {"overread"}),
        (0, 0, 0, 1, {"overread"}),
        (5, 0, 10**9, 10**9 + 1, {"overread"}),
    ],
)
def test_only_the_first_and_last_64_bits_may_be_read_whole(size, align, start, stop, expected):
    results = negating_then(lambda worker, a, out: worker.load(a, start, stop, 2), "--align-start", align, size=size)
    assert kinds(results) == expected


@pytest.mark.parametrize(("start", "stop", "expected"), [(4, 12, set()), (4, 13, {"overread"}), (-1, 0, {"overread"})])
def test_allow_overread_permits_that_many_bytes_past_the_end(start, stop, expected):
    results = negating_then(lambda worker, a, out: worker.load(a, start, stop, 2), "--allow-overread", 16, size=4)
    assert kinds(results) == expected


def test_a_changed_input_is_a_clobber_even_if_it_is_put_back():
    def borrow(worker, a, out):
        kept = worker.load(a, 0, 2, 4)
        worker.store(a, 0, -kept, 4)
        worker.store(a, 0, kept, 4)

    assert kinds(negating_then(borrow)) == {"clobber"}


def test_writing_an_input_with_its_own_values_is_an_overwrite():
    assert kinds(negating_then(lambda worker, a, out: worker.store(a, 0, worker.load(a, 0, 4)))) == {"overwrite"}


def test_changing_loaded_values_leaves_memory_alone():
    assert kinds(negating_then(lambda worker, a, out: worker.load(out, 0, 4).fill(0))) == set()


@pytest.mark.parametrize("width", [2, 4, 8])
@pytest.mark.parametrize("align", [0, 2, 4])
def test_an_access_must_be_aligned_to_its_width(width, align):
    expected = {"misaligned"} if align % width else set()
    for access in (
        lambda worker, a, out: worker.load(a, 0, 4, width),
        lambda worker, a, out: worker.store(out, 0, worker.load(out, 0, 4, 2), width),
    ):
        assert kinds(negating_then(access, "--align-start", align, size=9)) == expected


def test_memory_faults_are_found_without_value_checks_and_on_every_device():
    for flags in (["--ignore-data"], ["--device-type", "IpuModel2"], ["--device-type", "Cpu"]):
        assert kinds(negating_then(lambda worker, a, out: worker.store(out, 6, [1.0], 2), *flags)) == {"overwrite"}
