"""What the matrix can't show of references. tests/cli/test_combinations.py has more pairs of features."""

import pytest
from conformance.records import results_of
from kernels import needs_compiler

pytestmark = needs_compiler


def statuses(flags):
    return {result.status for result in results_of(flags)}


@pytest.mark.parametrize("sizes", ["5", "5 6 7", "5 6 7 --group-tests 1"])
def test_a_reductions_reference_may_depend_on_positions_in_any_batch(sizes):
    flags = f"--reduce add --reference references.py:last --data-type float --size {sizes} --call"
    assert statuses(f"{flags} 'out[0] = a[n - 1]'") == {"passed"}
    assert statuses(f"{flags} 'out[0] = a[n - 2]'") == {"failed"}


def test_flushing_does_not_excuse_the_sign_of_a_complex_zero():
    flags = "--codelet flaws.h --call 'conjugate(a, out, n)' --operation conjugate --data-type complex64"
    assert statuses(f"{flags} --input-value a=0 --flush-subnormals --size 4") == {"passed"}
    assert statuses(f"{flags} --input-value a=0 --flush-subnormals --size 6") == {"failed"}
