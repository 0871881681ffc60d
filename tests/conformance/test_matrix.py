"""Backend x operands x reference x tolerance: each cell tells right from wrong, or the table of limits refuses it."""

import traceback
from functools import cache
from itertools import product

import pytest
from conformance.matrix import OPERANDS, REFERENCES, TOLERANCES
from conformance.records import RECORDS, results_of
from helpers import kinds

from codelet_test import UsageError
from codelet_test.backends.native.poplar import load
from codelet_test.resolve import limits


@pytest.fixture(autouse=True, scope="module")
def _vertices_are_read_once():
    """The files never change here, and to make sure of that takes longer than a cell's tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(load, "read_source", cache(load.read_source))
        yield


def is_refused(record, operands, reference):
    return reference in OPERANDS[operands].refused or bool(record.refused & {operands, reference})


def cells(refused):
    return [
        record.case(operands, reference, id=f"{operands}-{reference.lstrip('-')}")
        for record, operands, reference in product(RECORDS, OPERANDS, REFERENCES)
        if is_refused(record, operands, reference) == refused
    ]


def flags_of(record, operands, reference):
    return f"{record.operands[operands]} {OPERANDS[operands].flags(reference, record.is_python)}"


def raiser_of(error):
    """Returns the code that raised an error first, before others added to its message."""
    while isinstance(error.__context__, UsageError):
        error = error.__context__
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return frame.f_code


@pytest.mark.parametrize("tolerance", TOLERANCES, ids=lambda flags: flags.partition(" ")[0].lstrip("-") or "exact")
@pytest.mark.parametrize(("record", "operands", "reference"), cells(refused=False))
def test_a_cell_passes_just_the_flaws_that_its_tolerance_allows(record, operands, reference, tolerance):
    results = results_of(f"{flags_of(record, operands, reference)} {tolerance}")
    flaws, allowed = OPERANDS[operands].flaws_by_size(reference), {"none", *TOLERANCES[tolerance]}
    found = {(flaws[result.as_dict()["size"][0]], result.status) for result in results}
    assert found == {(flaw, "passed" if flaw in allowed else "failed") for flaw in flaws.values()}
    assert kinds(results) == {"mismatch"}


@pytest.mark.parametrize(("record", "operands", "reference"), cells(refused=True))
def test_any_other_cell_is_refused_by_the_table_of_limits(record, operands, reference):
    with pytest.raises(UsageError) as caught:
        results_of(flags_of(record, operands, reference))
    assert raiser_of(caught.value) is limits.check.__code__, caught.value
