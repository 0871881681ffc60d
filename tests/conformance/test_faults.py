"""Every backend passes a right kernel, names each kind of fault exactly, and gives the same results in any batch."""

import json

import pytest
from conformance.records import RECORDS, results_of
from helpers import ROOT, kinds

from codelet_test.backends.registry import BACKENDS

KINDS = json.loads((ROOT / "docs/report.schema.json").read_text())["$defs"]["kind"]["enum"]
EACH_RECORD = [record.case() for record in RECORDS]
# Those that could reach the next test of a batch.
SPREADING = ("mismatch", "unwritten", "overwrite", "clobber", "fp-state", "crash")


def cases_of(wanted):
    return [record.case(kind, id=kind) for record in RECORDS for kind in record.faults if kind in wanted]


def verdicts(flags):
    return {result.name: (result.status, result.faults, result.cycles) for result in results_of(flags)}


def test_every_backend_has_a_record():
    assert {record.backend for record in RECORDS} == {backend.name for backend in BACKENDS}


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)
def test_a_record_shows_each_kind_of_fault_or_says_why_not(record):
    assert sorted([*record.faults, *record.inapplicable]) == sorted(KINDS)


@pytest.mark.parametrize("record", EACH_RECORD)
def test_a_right_kernel_passes(record):
    assert {result.status for result in results_of(f"{record.correct} --size 0..9")} == {"passed"}


@pytest.mark.parametrize(("record", "kind"), cases_of(KINDS))
def test_a_fault_has_its_kind_and_its_repro_line_shows_it_again(record, kind):
    for result in results_of(record.faults[kind]):
        assert (result.status, kinds([result])) == ("failed", {kind}), result.faults
        (again,) = results_of(result.repro.removeprefix("codelet-test "))
        assert (again.name, again.status, kinds([again])) == (result.name, "failed", {kind})


@pytest.mark.parametrize(("record", "kind"), cases_of(SPREADING))
def test_results_do_not_depend_on_the_batch(record, kind):
    flags = f"{record.faults[kind]} --size 5..8"
    together = verdicts(f"{flags} --num-tiles 1")
    assert len(together) > 4 and any(status == "failed" for status, _, _ in together.values())
    assert verdicts(f"{flags} --group-tests 1") == together


@pytest.mark.parametrize("record", EACH_RECORD)
def test_results_do_not_depend_on_the_number_of_jobs(record):
    flags = f"{record.faults['unwritten']} --size 5..8 --group-tests 2"
    assert verdicts(f"{flags} --jobs 2") == verdicts(f"{flags} --jobs 1")
