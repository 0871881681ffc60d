"""Workers that get in each other's way."""

import numpy as np
import pytest
from helpers import kinds, messages, run_codelet

from codelet_test import codelet


@pytest.mark.parametrize(
    ("data_type", "grain", "expected"),
    [("half", 1, {"race"}), ("half", 2, set()), ("float", 1, set()), ("schar", 2, {"race"}), ("schar", 4, set())],
)
def test_two_workers_must_not_write_one_word(data_type, grain, expected):
    @codelet(operation="negate", data_type=data_type)
    def negate(worker, a, out):
        start, stop = worker.share(len(out), grain)
        worker.store(out, start, -worker.load(a, start, stop, a.itemsize), out.itemsize)

    assert kinds(run_codelet(negate, "--size", 6 * grain)) == expected


def test_workers_that_all_write_the_right_values_still_race():
    @codelet(operation="negate", data_type="float")
    def unshared(worker, a, out):
        worker.store(out, 0, -worker.load(a, 0, len(a)))

    results = run_codelet(unshared, "--size", 8)
    assert kinds(results) == {"race"}
    assert "workers 0 and 1" in messages(results)


def test_a_worker_may_use_and_rewrite_what_it_wrote_itself():
    @codelet(operation="negate", data_type="half")
    def two_passes(worker, a, out):
        start, stop = worker.share(len(out), 4)
        worker.store(out, start, worker.load(a, start, stop))
        worker.store(out, start, -worker.load(out, start, stop))

    assert kinds(run_codelet(two_passes, "--size", 48)) == set()


def test_a_load_that_is_thrown_away_is_no_race():
    @codelet(operation="negate", data_type="half", shape="UnaryOp1DInPlace")
    def pipelined(worker, data):
        start, stop = worker.share(len(data), 4)
        everything = worker.load(data, 0, len(data))
        worker.store(data, start, -everything[start:stop])

    assert kinds(run_codelet(pipelined, "--size", 48)) == set()


@pytest.mark.parametrize("stores", [1, 2])
def test_using_what_another_worker_wrote_is_a_race_even_if_the_result_is_right(stores):
    @codelet(operation="negate", data_type="float")
    def counts_on(worker, a, out):
        if worker.id == 0:
            for _ in range(stores):
                worker.store(out, 0, -worker.load(a, 0, 2))
        elif worker.id == 1:
            worker.store(out, 2, worker.load(out, 0, 2) - 2)

    results = run_codelet(counts_on, "--size", 4, "--random-seed", 0)
    assert kinds(results) == {"race"}
    assert "worker 1 used a value that worker 0 wrote" in messages(results)


def test_using_what_another_worker_has_yet_to_write_is_a_race():
    @codelet(operation="negate", data_type="float", shape="UnaryOp1DInPlace")
    def counts_back(worker, data):
        if worker.id == 0:
            worker.store(data, 0, np.float32(2) - worker.load(data, 2, 4))
        elif worker.id == 1:
            worker.store(data, 2, -worker.load(data, 2, 4))

    assert kinds(run_codelet(counts_back, "--size", 4, "--random-seed", 0)) == {"race"}
