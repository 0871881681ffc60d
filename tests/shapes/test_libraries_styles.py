"""Kernels in the styles of well-known libraries: blocks, packed weights, state, and the scales of BLAS."""

import pytest
from helpers import EXAMPLES, cli, refusal

STYLES = ("--codelet", EXAMPLES / "shapes_styles.c", "--quiet")
FIR = "taps: float[k], history: float[k-1], x: float[n] -> y: float[n], history: float[k-1]"
REFERENCES = """
import numpy as np

def fir(taps, history, x):
    line = np.concatenate([history, x])
    return np.correlate(line, taps), line[len(x):]

def one_output(taps, history, x):
    return np.correlate(x, x)

def few_taps(taps, history, x):
    assert len(taps) < 5
    return fir(taps, history, x)
"""


@pytest.fixture
def filtering(tmp_path):
    (tmp_path / "refs.py").write_text(REFERENCES)

    def flags(kernel, reference):
        call = f"{kernel}(taps, k, history, x, y, n)"
        return *STYLES, "--call", call, "--signature", FIR, "--reference", f"{tmp_path}/refs.py:{reference}"

    return flags


def test_a_reference_returns_its_outputs_in_the_order_of_the_signature(filtering):
    assert cli(*filtering("fir", "fir"), "--size", "k=1..5,n=1..5").code == 0
    stale = cli(*filtering("fir_stale_history", "fir"), "--size", "k=5,n=2")
    assert stale.code == 1 and "history[0]" in stale.out


def test_a_reference_that_is_wrong_at_any_size_is_not_blamed_for_an_empty_one(filtering):
    assert "must end with `return y, history`" in refusal(*filtering("fir", "one_output"))


def test_a_reference_that_raises_is_told_at_which_size(filtering):
    assert "k=7" in cli(*filtering("fir", "few_taps"), "--size", "k=7,n=2").err


@pytest.mark.parametrize("values", [("alpha=1", "beta=0", "c=inf"), ("alpha=0", "beta=1", "a=inf")])
def test_a_scale_of_zero_may_skip_what_it_scales(values):
    assert gemm("alpha * sum(a * b, axis=k) + beta * c", values).code == 0


def test_a_scale_of_zero_excuses_nothing_else():
    assert gemm("alpha * sum(a * b, axis=k) + beta * c + 1", ("alpha=1", "beta=0", "c=1")).code == 1
    assert gemm("alpha * sum(a * b, axis=k) + (beta + 1) * c", ("alpha=1", "beta=0", "c=inf")).code == 1


def gemm(expression, values):
    call = "blas_gemm(m, n, k, alpha, a, stride(a), b, stride(b), beta, c, stride(c))"
    signature = "alpha: float, a: float[m,k], b: float[k,n], beta: float, c: float[m,n] -> c: float[m,n]"
    flags = "--call", call, "--signature", signature, "--expr", expression
    return cli(*STYLES, *flags, "--size", "m=2,k=3,n=2", "--input-value", *values)


def test_a_reference_call_that_stores_one_value_is_given_its_signature():
    call = "index_of_max(out, a, n)"
    flags = *STYLES, "--call", call, "--reference-call", call, "--data-type", "float", "--size", 9
    signature = "a: T[n] -> out: uint"
    assert f"--signature '{signature}'" in cli(*flags, "--output-type", "uint").out
    assert cli(*flags, "--signature", signature).code == 0


def test_a_tie_between_lanes_is_found():
    flags = "--operation", "argmax", "--data-type", "float", "--output-type", "uint", "--size", "5..12"
    assert cli(*STYLES, "--call", "index_of_max_lowest_lane(out, a, n)", *flags, diagnose=False).code == 1


@pytest.mark.parametrize(("spare", "code"), [(0, 0), (-4, 1)])
def test_weights_that_the_setup_packs_are_watched(spare, code):
    setup = f"float *w = malloc(packed_bytes(n, k) + {spare}); pack(n, k, b, bias, w);"
    call = "gemm_2x4(m, n, k, a, stride_bytes(a), w, c, stride_bytes(c))"
    signature = "a: float[m,k], b: float[n,k], bias: float[n] -> c: float[m,n]"
    flags = "--setup", setup, "--call", call, "--signature", signature, "--expr", "sum(a * b, axis=k) + bias"
    assert cli(*STYLES, *flags, "--size", "m=2,k=3,n=5", diagnose=False).code == code


def test_a_linked_source_that_does_not_compile_is_the_one_that_is_named(tmp_path):
    (packing := tmp_path / "packing.c").write_text('#error "no log level"\n')
    flags = "--call", "index_of_max(out, a, n)", "--operation", "argmax", "--data-type", "float"
    assert f"{packing} does not compile" in cli(*STYLES, *flags, "--link", packing).err


def test_an_index_in_an_expression_is_told_what_to_give():
    flags = "--call", "fir(taps, k, history, x, y, n)", "--signature", FIR, "--expr", "y = sum(taps[j] * x[i + j])"
    outcome = cli(*STYLES, *flags)
    assert outcome.code == 2 and "for a sliding window" in outcome.err


def test_a_quantiser_that_skips_fields_can_have_them_cleared_first():
    def outcome(encode):
        signature = "x: block_q8[n/32], y: block_q8[n/32] -> s: float"
        flags = "--call", "s = dot_q8(x, y, n)", "--signature", signature, "--expr", "sum(x * y)", "--size", 64
        return cli(*STYLES, *flags, "--encode", encode, "--decode", "dequantize(x, values, n)")

    skipping = "if (n) quantize(values, x, n - 32)"
    assert "start the --encode call with a memset" in outcome(skipping).out
    assert outcome(f"memset(x, 0, n / 32 * sizeof *x); {skipping}").code == 0
