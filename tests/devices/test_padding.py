"""Computing with the signalling NaNs that pad an input traps. Nothing else does."""

import numpy as np
import pytest
from helpers import Log, kinds, run_codelet

from codelet_test import codelet


def squaring(use, *args, data_type="half"):
    """Runs a correct codelet that also hands its input to `use`, with the padding up to a whole 64 bits."""

    @codelet(operation="square", data_type=data_type)
    def square(worker, a, out):
        if worker.id == 0:
            vectors = worker.load(a, 0, len(a) + -len(a) % (8 // a.itemsize))
            use(vectors.copy())
            worker.store(out, 0, np.square(vectors[: len(a)]), out.itemsize)

    return kinds(run_codelet(square, *(args or ("--size", 5))))


COMPUTING = {
    "add": lambda x: x + 1,
    "times zero": lambda x: 0 * x,
    "compare": lambda x: x > 0,
    "sum": np.sum,
    "convert": lambda x: x.astype(np.float64),
    "in place": lambda x: np.add(x, 1, out=x),
    "after negation": lambda x: -x + 1,
    "after a shuffle": lambda x: np.concatenate([x[::-1], x]) + 1,
    "masked too late": lambda x: np.where(np.arange(len(x)) < 5, x + 1, 0),
    "one lane": lambda x: x[5] + 1,
    "lane by lane": lambda x: [lane * 2 for lane in x],
}
MOVING = {
    "nothing": lambda x: None,
    "dropped first": lambda x: x[:5] + 1,
    "masked first": lambda x: np.where(np.arange(len(x)) < 5, x, 0) + 1,
    "masked operation": lambda x: np.add(x, 1, where=np.arange(len(x)) < 5, out=np.zeros(len(x), x.dtype)),
    "zeroed first": lambda x: np.put(x, range(5, len(x)), 0) or x + 1,
    "sign bit": lambda x: np.abs(-x),
    "as bits": lambda x: x.view(f"u{x.itemsize}") + 1,
    "its own lane": lambda x: x[4] + 1,
    "lanes copied": lambda x: np.array(list(x)),
    "printed": lambda x: (repr(x), str(x), str(x[5]), f"{x[5]}"),
}


@pytest.mark.parametrize("data_type", ["half", "float"])
@pytest.mark.parametrize("use", COMPUTING)
def test_computing_with_padding_traps(use, data_type):
    assert squaring(COMPUTING[use], data_type=data_type) == {"fp-exception"}


@pytest.mark.parametrize("data_type", ["half", "float"])
@pytest.mark.parametrize("use", MOVING)
def test_moving_or_dropping_padding_does_not_trap(use, data_type):
    assert squaring(MOVING[use], data_type=data_type) == set()


def test_the_tests_own_nans_and_infinities_do_not_trap():
    seen = Log()

    def invalid(x):
        own = x[:4001]
        seen.append((np.isnan(own).any(), np.isinf(own).any()))
        return own - own, own / 0, np.sqrt(own), own * own

    assert squaring(invalid, "--data-start", 0, "--size", 4001) == set()
    assert seen.entries() == [(True, True)]


def test_traps_can_be_disabled():
    assert squaring(COMPUTING["add"], "--size", 5, "--disable-fp-exceptions") == set()
    assert squaring(COMPUTING["add"], "--size", 5, "--disable-fp-exceptions", "false") == {"fp-exception"}


def test_integer_padding_does_not_trap():
    assert squaring(COMPUTING["add"], data_type="int") == set()
