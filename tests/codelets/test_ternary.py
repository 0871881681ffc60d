"""Select and Clamp."""

import numpy as np
import pytest
from helpers import EVERY_EDGE, buffers, kinds, run_codelet
from kernels import needs_compiler

from codelet_test import codelet, run


def test_every_form_passes_with_its_cycles():
    results = list(run("--family", "ternary", "--size", 0, 1, "7x5", "[9,0,2]", 1000, "--compare-cycles"))
    assert kinds(results) == set()
    assert len({result.as_dict()["vertex"] for result in results}) == 9


def test_the_results_are_numpys():
    seen = buffers("--vertex", "Select", "--data-type", "int", "--size", 50)
    assert seen["out"] == np.where(seen["in3"], seen["in1"], seen["in2"]).tolist()
    seen = buffers("--vertex", "BroadcastClamp", "--data-type", "int", "--size", 50)
    assert seen["out"] == np.minimum(np.maximum(seen["in1"], seen["in2"]), seen["in3"]).tolist()


@pytest.mark.parametrize(
    ("operation", "function", "expected"),
    [
        ("select", lambda x, y, c: np.where(c, x, y), set()),
        ("select", lambda x, y, c: x * c + y * ~c, {"mismatch"}),
        ("clamp", lambda x, low, high: np.where(x != x, x, np.fmin(np.fmax(x, low), high)), set()),
        ("clamp", lambda x, low, high: np.fmin(np.fmax(x, low), high), {"mismatch"}),
        ("clamp", lambda x, low, high: np.where(x != x, x, np.fmax(np.fmin(x, high), low)), {"mismatch"}),
    ],
)
def test_a_users_codelet(operation, function, expected):
    @codelet(operation=operation, data_type="float")
    def ternary(worker, *operands):
        for *inputs, out in zip(*operands, strict=True):
            worker.store(out, 0, function(*(worker.load(row, 0, len(row), row.itemsize) for row in inputs)), 4)

    assert kinds(run_codelet(ternary, *EVERY_EDGE)) == expected


@needs_compiler
@pytest.mark.parametrize(
    ("claim", "expected"), [(("--operation", "clamp"), set()), (("--expr", "clamp(a, b, c)"), {"mismatch"})]
)
def test_a_c_clamp_gets_crossed_bounds_only_if_it_asks(claim, expected):
    call = "out[i] = a[i] < b[i] ? b[i] : a[i] > c[i] ? c[i] : a[i]"
    assert kinds(run("--call", call, *claim, "--data-type", "int", *EVERY_EDGE)) == expected
