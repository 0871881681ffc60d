"""A kernel that fails as one operation and is right as a sibling gets that sibling named."""

from pathlib import Path

import pytest
from helpers import cli

SOURCE = Path(__file__).with_name("siblings.c")
UNARY = ("c_rint", "numpy_sign", "tanh_gelu", "c_log2", "mixed_round")


def outcome_of(kernel, operation, data_type="float"):
    call = f"{kernel}(a, out, n)" if kernel in UNARY else f"{kernel}(a, b, out, n)"
    flags = ("--data-type", data_type, "--size", 3000, "--data-start", 0, "--quiet")
    return cli("--codelet", SOURCE, "--call", call, "--operation", operation, *flags)


@pytest.mark.parametrize(
    ("kernel", "data_type", "asked", "meant"),
    [
        ("c_remainder", "float", "remainder", "ieee_remainder"),
        ("c_fmod", "float", "mod", "remainder"),
        ("percent", "int", "mod", "remainder"),
        ("numpy_maximum", "float", "maximum", "maximum_nan"),
        ("c_fmin", "float", "np.minimum", "minimum"),
        ("arithmetic_shift", "int", "shift_right", "shift_right_sign_extend"),
        ("logical_shift", "int", "sar", "shift_right"),
        ("c_rint", "float", "round", "nearby_int"),
        ("numpy_sign", "float", "sign", "signum_nan"),
        ("tanh_gelu", "float", "gelu", "gelu_tanh"),
        ("c_log2", "float", "log", "logarithm2"),
    ],
)
def test_the_report_names_the_operation_under_which_the_kernel_passes(kernel, data_type, asked, meant):
    failed = outcome_of(kernel, asked, data_type)
    assert failed.code == 1 and f"use --operation {meant}\n" in failed.out, failed.out
    assert outcome_of(kernel, meant, data_type).code == 0


@pytest.mark.parametrize(
    ("kernel", "operation"), [("mixed_remainder", "remainder"), ("mixed_round", "round"), ("bad_tail", "remainder")]
)
def test_no_sibling_is_named_that_explains_only_some_values(kernel, operation):
    failed = outcome_of(kernel, operation)
    assert failed.code == 1 and "it matches" not in failed.out, failed.out
