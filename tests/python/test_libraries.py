"""torch, JAX and Numba. Each takes seconds to import, so a library's tests share one `--import` or one file."""

import shlex
import subprocess
import sys
from importlib.util import find_spec

import pytest
from helpers import kinds, messages

from codelet_test import run

ADD = "--operation add --data-type float"
NUMBA = """
import numba

@numba.njit(parallel=True)
def add(a, b, out, further):
    for i in numba.prange(len(a)):
        out[i] = a[i] + b[i] if a[i + further] != 12345 else 0
"""
AFTER_THREADS = f"""{NUMBA}
import numpy as np
from codelet_test import check

add(*np.ones((3, 100), np.float32), 0)
check(lambda a, b, out: add(a, b, out, 0), operation="add", data_type="float", size=100).assert_passed()
"""
CHECK = """
import torch
from codelet_test import check

torch.ones(10**6).sum()  # It starts the threads that a fork loses.
check(torch.add, operation="add", data_type=torch.bfloat16, size=[3, 70000]).assert_passed()
check(lambda a: a.neg(), operation="negate", data_type="float", size=3, arrays="torch").assert_passed()
(result,) = check(lambda a, b: torch.sub(a, b), operation="add", data_type="float", size=3)
assert [fault.kind for fault in result.faults] == ["mismatch"]
"""


def needs(library):
    return pytest.mark.skipif(not find_spec(library), reason=f"needs the extra `ci`, for {library}")


def results_of(call, flags):
    return list(run("--call", call, *shlex.split(flags)))


@needs("torch")
@pytest.mark.parametrize(
    ("call", "flags", "found"),
    [
        ("torch.add(a, b, out=out)", f"{ADD} --size 0..40 --strided", set()),
        ("out = a * b", "--operation multiply --data-type bfloat16 uint8 --size 0..40", set()),
        ("out = a.conj()", "--operation conjugate --data-type complex64 --size 9", set()),
        ("out = a | b", "--operation logical_or --data-type bool --size 9", set()),
        ("out = a.softmax(-1)", "--operation softmax --data-type half --size n=1..9", set()),
        ("out = a.add_(b)", f"{ADD} --size 9", {"clobber"}),
        ("out = (a + b).double()", f"{ADD} --size 9", {"mismatch"}),
        ("out = a.view(1, -1).view(-1) + b.view(2, -1).flatten()", f"{ADD} --size 9", {"crash"}),
    ],
)
def test_torch(call, flags, found):
    assert kinds(results_of(call, f"--import torch {flags}")) == found


@needs("torch")
def test_check_takes_torch_functions():
    done = subprocess.run([sys.executable, "-c", CHECK], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


@needs("jax")
def test_jax_gets_its_own_arrays_of_the_full_width_and_is_seen_to_flush_subnormals():
    call, flags = "out = a.at[:].add(b)", "--import jax --arrays jax --operation add --data-type double --size 4000"
    assert kinds(results_of(call, f"{flags} --data-start 0")) == {"mismatch"}
    assert kinds(results_of(call, f"{flags} --data-start 0 --flush-subnormals")) == set()


@needs("numba")
def test_numba_may_take_longer_to_compile_than_the_timeout_and_its_threads_are_watched(tmp_path):
    (tmp_path / "k.py").write_text(NUMBA)
    flags = f"--codelet {shlex.quote(str(tmp_path / 'k.py'))} {ADD} --size 16 --timeout 1"
    assert kinds(results_of("add(a, b, out, 0)", flags)) == set()
    results = results_of("add(a, b, out, 16)", flags)
    assert kinds(results) == {"overread"} and "past the end of a" in messages(results)


@needs("numba")
def test_check_takes_a_numba_function_whose_threads_have_started():
    done = subprocess.run([sys.executable, "-c", AFTER_THREADS], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def test_an_operand_may_be_called_i():
    flags = "--signature 'w: int[8], i: int[n] -> y: int[n]' --reference-call 'y = w[i]' --domain i=0:7 --size n=5"
    assert [result.status for result in results_of("y = np.take(w, i)", f"--import numpy {flags}")] == ["passed"]
