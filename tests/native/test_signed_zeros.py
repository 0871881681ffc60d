"""`--no-signed-zeros`. The patterns' tests have a kernel of the corpus that passes with it."""

import pytest
from helpers import cli, report
from kernels import needs_compiler

pytestmark = needs_compiler

NEGATE = ("--operation", "negate", "--data-type", "float")


def test_accuracy_excuses_the_sign_of_a_zero_and_nothing_else():
    args = ("accuracy", *NEGATE, "--domain=-0x1p-140:0x1p-140", "--call")
    assert cli(*args, "out[i] = 0 - a[i]").code == 1
    assert cli(*args, "out[i] = 0 - a[i]", "--no-signed-zeros").code == 0
    assert cli(*args, "out[i] = a[i] == 0x1p-149f ? 0 : -a[i]", "--no-signed-zeros").code == 1


@pytest.mark.parametrize(
    "args",
    [
        ("--call", "out[i] = a[i], __imag__ out[i] = 0 - __imag__ a[i]", "--operation", "conj",
         "--data-type", "complex64"),
        ("--call", "out[i] = a[i], out2[i] = 0 - a[i]", "--reference-call", "out[i] = a[i], out2[i] = -a[i]",
         "--data-type", "float"),
    ],
    ids=["conjugate", "out2"],
)  # fmt: skip
def test_the_flag_is_named_once_it_has_cleared_the_fault(args):
    (failure,) = report(*args, "--size", 9999, "--alignment", 64)["failures"]
    assert failure["patterns"][-1] == "only for the sign of a zero"
    assert failure["contract_flags"] == ["--no-signed-zeros"]
