"""Outputs that were left alone, or that depend on what they held before."""

import numpy as np
import pytest
from helpers import elementwise, kinds, messages, run_codelet

from codelet_test import codelet


@pytest.mark.parametrize(
    "declaration",
    [
        {"operation": "sqrt", "data_type": "half"},
        {"operation": "is_nan", "data_type": "float"},
        {"operation": "bitwise_not", "data_type": "uchar"},
        {"cast": "quarter", "data_type": "half"},
    ],
)
def test_no_untouched_element_passes_by_chance(declaration):
    results = run_codelet(elementwise(lambda a: a[:0], **declaration), "--size", 3000, 3002)
    assert kinds(results) == {"unwritten"}
    assert messages(results[:1]).endswith("Failed: 3000 value(s) left unwritten")
    assert messages(results[1:]).endswith("Failed: 3002 value(s) left unwritten")


def test_no_written_value_is_taken_for_an_untouched_one():
    for byte in (0x00, 0x5A, 0xA5, 0xFF):
        constant = elementwise(lambda a: np.full(len(a), byte), operation="bitwise_not", data_type="uchar")  # noqa: B023
        assert kinds(run_codelet(constant, "--size", 40, 42)) == {"mismatch"}


@pytest.mark.parametrize(("stored", "kind"), [(6, "unwritten"), (8, "mismatch")])
def test_in_place_an_element_that_was_skipped_is_told_from_one_that_was_written_back(stored, kind):
    @codelet(operation="negate", data_type="float", shape="UnaryOp1DInPlace")
    def stops_short(worker, data):
        if worker.id == 0:
            values = worker.load(data, 0, 8)
            values[:6] = -values[:6]
            worker.store(data, 0, values[:stored])

    results = run_codelet(stops_short, "--size", 8, "--random-seed", 0)
    assert kinds(results) == {kind}
    assert "inOut[6" in messages(results)


def test_in_place_a_skipped_element_that_shares_a_written_word_still_fails():
    @codelet(operation="negate", data_type="half", shape="UnaryOp1DInPlace")
    def stops_short(worker, data):
        if worker.id == 0:
            worker.store(data, 0, -worker.load(data, 0, 7), 2)

    assert kinds(run_codelet(stops_short, "--size", 8, "--random-seed", 0)) in ({"unwritten"}, {"mismatch"})


@pytest.mark.parametrize("mix", [np.add, np.fmax, lambda result, old: result + 0 * old], ids=["+", "fmax", "0*"])
def test_a_result_that_depends_on_the_old_output_is_caught(mix):
    @codelet(operation="square", data_type="float")
    def accumulates(worker, a, out):
        start, stop = worker.share(len(out), 2)
        worker.store(out, start, mix(np.square(worker.load(a, start, stop)), worker.load(out, start, stop)))

    assert kinds(run_codelet(accumulates, "--size", 12, 14, "--random-seed", 0)) == {"mismatch"}


def test_the_report_says_that_the_old_output_matters():
    @codelet(operation="square", data_type="int")
    def accumulates(worker, a, out):
        start, stop = worker.share(len(out), 2)
        worker.store(out, start, np.square(worker.load(a, start, stop)) + worker.load(out, start, stop))

    results = run_codelet(accumulates, "--size", 12, "--random-seed", 0)
    assert kinds(results) == {"mismatch"}
    assert "depends on what out held before" in messages(results)
