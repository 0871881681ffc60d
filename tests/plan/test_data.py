"""The values that tests get."""

import math

import numpy as np
import pytest
from helpers import ADD_HALF, EVERY_EDGE, Log, buffers, cli, elementwise, kinds, run_codelet


def printed_data(*args):
    """The printed operands of BinaryOp1D<ADD,half> at size 35, among whatever else is run."""
    lines = cli(*args, "--print-buffers").out.splitlines()
    (at,) = [i for i, line in enumerate(lines) if line.startswith("BinaryOp1D<ADD,half>") and line.endswith("[35]")]
    return lines[at + 1 : at + 4]


def inputs_of(operation, data_type, *args):
    """The two inputs that a codelet is given in one long test."""
    seen = Log()
    spy = elementwise(lambda a, b: seen.append((a, b)) or a, operation=operation, data_type=data_type)
    assert kinds(run_codelet(spy, *EVERY_EDGE, "--ignore-data", *args)) == set()
    return seen.entries()[0]


@pytest.mark.parametrize(
    "args",
    [
        (*ADD_HALF, "--size", 9000, 35, 1),
        (*ADD_HALF, "--size", "30..40", "--group-tests", 2, "--num-tiles", 3),
        (*ADD_HALF, "--size", 35, "--device-type", "Cpu"),
        ("--operation", "subtract", "add", "--data-type", "float", "half", "--size", 35),
    ],
)
def test_data_does_not_depend_on_selection_order_or_batching(args):
    assert printed_data(*args) == printed_data(*ADD_HALF, "--size", 35)


def test_each_seed_gives_its_own_data_and_the_default_is_one():
    data = [printed_data(*ADD_HALF, "--size", 35, "--random-seed", seed)[0] for seed in (1, 2, 3, 2**64 - 1)]
    assert len(set(data)) == 4
    assert printed_data(*ADD_HALF, "--size", 35)[0] == data[0]


def test_seed_zero_counts():
    assert buffers(*ADD_HALF, "--size", 3, "--random-seed", 0) == {
        "in1": [100, 101, 102],
        "in2": [255, 256, 257],
        "out": [355, 357, 359],
    }
    cast = ("--vertex", "Cast1D", "--data-type", "uchar", "--cast", "int", "--size", 300, "--random-seed", 0)
    assert buffers(*cast)["src"] == [(10 + index) % 256 for index in range(300)]


def test_floats_cover_the_whole_exponent_range_with_both_signs():
    for values in inputs_of("add", "half"):
        assert set((values.view(np.uint16) >> 10).tolist()) == set(range(64))
    for values in inputs_of("add", "float"):
        assert len(set((values.view(np.uint32) >> 23).tolist())) > 350


@pytest.mark.parametrize(("data_type", "width"), [("int", 32), ("longlong", 64)])
def test_undefined_integer_inputs_are_left_out_and_their_neighbours_are_not(data_type, width):
    lowest = -(2 ** (width - 1))
    for operation in ("divide", "remainder"):
        a, b = inputs_of(operation, data_type)
        pairs = set(zip(a.tolist(), b.tolist(), strict=True))
        assert 0 not in b and (lowest, -1) not in pairs
        assert {(lowest, 1), (lowest + 1, -1), (0, lowest)} <= pairs
    assert set(inputs_of("shift_left", data_type)[1].tolist()) == set(range(width))


@pytest.mark.parametrize(("target", "low", "high"), [("uchar", 0, 255), ("short", -32768, 32767)])
def test_a_cast_to_an_integer_gets_its_whole_range_and_no_more(target, low, high):
    source = buffers("--vertex", "Cast1D", "--data-type", "float", "--cast", target, *EVERY_EDGE)["src"]
    whole = [math.trunc(value) for value in source]
    assert (min(whole), max(whole)) == (low, high)


@pytest.mark.parametrize(("domain", "low", "high"), [("-2:0.5", -2, 0.5), ("-0x1p-3:0x1.8p1", -0.125, 3)])
def test_a_domain_bounds_the_inputs_and_both_ends_are_used(domain, low, high):
    for values in inputs_of("add", "float", "--domain", domain):
        assert (values.min(), values.max()) == (low, high)


def test_a_domain_is_rounded_inwards():
    for values in inputs_of("add", "half", "--domain", "0.1:0.3"):
        assert 0.1 <= float(values.min()) < 0.1001 and 0.2997 < float(values.max()) <= 0.3


def test_finite_only_keeps_the_largest_values():
    for values in inputs_of("add", "half", "--finite-only"):
        assert (values.min(), values.max()) == (-65504, 65504)
