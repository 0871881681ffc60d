"""The built-in vertices really run: break one, and the harness says so."""

import numpy as np
import pytest
from helpers import ADD_HALF, EVERY_EDGE, kinds

from codelet_test import Worker, run
from codelet_test.poplibs import arithmetic, kernels
from codelet_test.poplibs.kernels import Walker


@pytest.fixture
def no_tail(monkeypatch):
    step = Walker.step
    monkeypatch.setattr(Walker, "step", lambda *args, is_tail: None if is_tail else step(*args, is_tail=False))


def test_a_dropped_tail_is_caught_in_unary_binary_and_broadcast_shapes(no_tail):
    results = list(run("--operation", "add", "negate", "--data-type", "half", "--size", "1x35", "--random-seed", 0))
    results = [result for result in results if ",false>" not in result.name]  # These are widened to whole vectors.
    assert len(results) == 22
    assert {result.name: kinds([result]) for result in results} == {result.name: {"unwritten"} for result in results}


def test_a_dropped_tail_fails_only_the_sizes_that_have_one(no_tail):
    assert [result.status == "failed" for result in run(*ADD_HALF, "--size", "1..40")] == [
        size % 4 != 0 for size in range(1, 41)
    ]


@pytest.mark.parametrize(
    ("shift_start", "shift_stop", "expected"),
    [(4, 0, {"unwritten"}), (0, 4, {"race"}), (1, 1, {"race", "unwritten"})],
)
def test_a_shifted_split_is_caught(monkeypatch, shift_start, shift_stop, expected):
    share = Worker.share

    def shifted(worker, length, grain):
        start, stop = share(worker, length, grain)
        return min(start + shift_start, length), min(stop + shift_stop, length)

    monkeypatch.setattr(Worker, "share", shifted)
    assert kinds(run(*ADD_HALF, "--size", 96)) == expected


@pytest.mark.parametrize("selection", [ADD_HALF, ("--vertex", "Cast1D", "--data-type", "float", "--cast", "half")])
def test_rounding_toward_zero_is_caught(monkeypatch, selection):
    def truncated(values, fmt, dtype):
        nearest = values.astype(dtype)
        is_too_far = np.isfinite(nearest) & (np.abs(nearest) > np.abs(values))
        return np.where(is_too_far, np.nextafter(nearest, dtype.type(0)), nearest)

    monkeypatch.setattr(kernels, "narrowed", truncated)
    assert kinds(run(*selection, "--size", 100)) == {"mismatch"}


@pytest.mark.parametrize(
    ("table", "operation", "data_type", "wrong"),
    [
        ("ON_FLOATS", "ROUND", "float", np.rint),
        ("ON_FLOATS", "ROUND", "float", lambda x: np.trunc(x + np.copysign(np.float32(0.5), x))),
        ("ON_FLOATS", "NEARBY_INT", "half", arithmetic.ON_FLOATS["ROUND"]),
        ("ON_FLOATS", "DIVIDE", "float", lambda x, y: x * (1 / y)),
        ("ON_FLOATS", "LOGARITHM_ONE_PLUS", "float", lambda x: np.log(1 + x)),
        ("ON_INTEGERS", "DIVIDE", "int", np.floor_divide),
        ("ON_INTEGERS", "SHIFT_RIGHT", "ulonglong", lambda x, y: (x & 0xFFFFFFFF) >> y),
    ],
)
def test_nearly_right_arithmetic_is_caught(monkeypatch, table, operation, data_type, wrong):
    monkeypatch.setitem(getattr(arithmetic, table), operation, wrong)
    selection = ("--vertex", "UnaryOp1D", "BinaryOp1D", "--operation", operation, "--data-type", data_type)
    assert kinds(run(*selection, *EVERY_EDGE)) == {"mismatch"}
