"""A failure is reduced to its smallest size and simplest alignment, and the printed command shows it again."""

import shlex

import numpy as np
import pytest
from helpers import EXAMPLES, codelet_file, elementwise, report
from kernels import CORPUS, needs_compiler

from codelet_test import codelet


def shrunk(*args):
    """The size and alignment of the one failure, once its command has been seen to repeat it."""
    (failure,) = report(*args)["failures"]
    (again,) = report(*shlex.split(failure["repro"])[1:], diagnose=False)["tests"]
    assert failure["kind"] in [fault["kind"] for fault in again["faults"]]
    assert (again["size"], again["align"]) == (failure["size"], failure["align"])
    return failure["size"], failure["align"]


@needs_compiler
@pytest.mark.parametrize(
    ("name", "size", "align", "smallest"),
    [
        ("add_short_tail", 1_000_005, 20, ([4], 0)),
        ("mul_stack_scratch", 500_000, 0, ([1025], 0)),
        ("add_narrow_count", 300_000, 3, ([65_536], 0)),
        ("or_by_words", 100_000, 39, ([4], 1)),
        ("half_overflowing_early", 200_000, 0, ([1], 0)),
        ("negate_by_subtracting", 200_000, 0, ([2], 0)),
    ],
)
def test_one_huge_native_test(name, size, align, smallest):
    assert shrunk(*CORPUS[name].args, "--size", size, "--align-start", align) == smallest


@needs_compiler
def test_shrinking_keeps_to_the_contract():
    contract = ("--min-size", 21, "--size-multiple", 3)
    assert shrunk(*CORPUS["add_short_tail"].args, *contract, "--size", 3006) == ([21], 0)


@pytest.mark.parametrize(
    ("name", "flags", "smallest"),
    [
        ("unwritten_odd_element", ("--size", 20_003), ([3], 0)),
        ("misaligned_vector_access", ("--size", 5000, "--align-start", 4), ([4], 4)),
    ],
)
def test_one_huge_test_on_the_tile(name, flags, smallest):
    assert shrunk("--codelet", EXAMPLES / "faulty.py", "--vertex", name, *flags) == smallest


def test_one_wrong_value_among_many_rows():
    faulty = elementwise(lambda a: np.where(np.isposinf(a), a, -a), operation="negate", data_type="half")
    assert shrunk("--codelet", codelet_file(faulty), "--size", "40x100") == ([1], 0)


def test_a_fault_that_needs_three_rows_keeps_three():
    @codelet(operation="negate", data_type="float", shape="UnaryOp2D")
    def two_rows_only(worker, a, out):
        for source, target in list(zip(a, out, strict=True))[:2]:
            worker.store(target, 0, -worker.load(source, 0, len(source), 4), 4)

    assert shrunk("--codelet", codelet_file(two_rows_only), "--size", "30x50") == ([1, 1, 1], 0)
