"""No right style of a kernel fails, and every faulty one does."""

import pytest
from helpers import kinds
from styles import KERNELS

from codelet_test import run


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    """Returns those of a kernel's styles that give a wrong value."""
    folder = tmp_path_factory.mktemp("styles")

    def styles_that_fail(name, styles, *flags, size=None, **choices):
        kernel, found = KERNELS[name], {}
        for style in styles.split():
            found[style] = kinds(run(*kernel.command(folder, style, **choices), "--size", size or kernel.size, *flags))
            assert found[style] <= {"mismatch"}
        return " ".join(style for style, faults in found.items() if faults)

    return styles_that_fail


@pytest.mark.parametrize("name", KERNELS)
def test_an_expression_tells_right_styles_from_faulty_ones(failing, name):
    kernel, data_type = KERNELS[name], "bfloat16" if name == "bf16 norm" else "float"
    assert failing(name, f"{kernel.right} {kernel.faulty}", data_type=data_type) == kernel.faulty


@pytest.mark.parametrize(
    ("name", "data_type", "right", "faulty"),
    [
        ("dot", "half", "plain stored-sum", "loses-one doubles-one"),
        ("dot", "double", "lanes kahan", "narrow-terms narrow-sum"),
        ("mixed dot", "bfloat16", "lanes", "stored-sum"),
        ("spelt softmax", "double", "exp2", "online-unguarded"),
        ("rms_norm", "half", "plain stored-sum", "eps-outside loses-one"),
        ("argmax", "bfloat16", "lanes", "max-from-1e9"),
    ],
)
def test_other_types(failing, name, data_type, right, faulty):
    assert failing(name, f"{right} {faulty}", data_type=data_type) == faulty


@pytest.mark.parametrize(
    ("name", "against", "right", "faulty"),
    [
        ("dot", "call", "lanes fma", "loses-one narrow-terms"),
        ("blas gemm", "call", "blocked", "always-reads-c"),
        ("rms_norm", "call", "kahan", "eps-outside"),
        ("softmax", "function", "online", "no-max loses-one"),
    ],
)
def test_a_reference_may_sum_in_another_order(failing, name, against, right, faulty):
    assert failing(name, f"{right} {faulty}", against=against) == faulty


@pytest.mark.parametrize(
    ("name", "data_type", "size", "faulty"),
    [
        ("dot", "float", 70001, "loses-one"),
        ("dot", "half", 9001, "loses-one"),
        ("softmax", "float", 5001, "loses-one"),
        ("layer_norm", "float", 4096, "one-pass"),
        ("argmax", "float", 70001, "index-in-16-bits"),
    ],
)
def test_a_fault_shows_in_a_long_row(failing, name, data_type, size, faulty):
    assert failing(name, faulty, size=size, data_type=data_type) == faulty


def test_a_sum_of_doubles_may_overflow_in_one_order_and_not_in_another(failing):
    flags = ("--domain", "x=1e308:1.5e308", "y=-1:1")
    assert failing("dot", "plain lanes wide", *flags, data_type="double") == ""


def test_a_scale_of_zero_may_skip_a_nan(failing):
    assert failing("axpy", "plain blas", "--input-value", "alpha=0", "x=nan") == ""


def test_a_kernel_may_flush_subnormals_only_if_it_says_so(failing):
    assert failing("dot", "flushes") == "flushes"
    assert failing("dot", "flushes loses-one", "--flush-subnormals") == "loses-one"
    assert failing("dot", "flushes loses-one", "--flush-subnormals", "--max-ulp", 40) == "loses-one"


def test_the_errors_of_a_scaled_sum_of_whole_numbers_may_add_up(failing):
    assert failing("nrm2", "scaled loses-last", "--data-start", 0, size=205564, data_type="double") == "loses-last"
