"""Estimated cycles, and their comparison with counted ones."""

import re

import pytest
from helpers import ADD_HALF, EXAMPLES, cli, elementwise, kinds, report, run_codelet, shared_table

from codelet_test import run

SLOW = ("--codelet", EXAMPLES / "faulty.py", "--vertex", "cycles_off_the_vector_path", "--size", 1001)


def flags_of(row):
    flags = ["--vertex", row["vertex"], "--data-type", row["input_type"]]
    if row["family"] == "cast":
        flags += ["--cast", row["output_type"]]
    else:
        flags += ["--operation", row["operation"], "--output-type", row["output_type"]]
    for column in ("allow_misaligned", "size", "size2", "b_slices"):
        if row[column] != "-":
            flags += ["--" + column.replace("_", "-"), row[column]]
    return flags


def test_estimates_are_within_five_percent_of_poplibs():
    rows, ratios = shared_table("estimates.tsv"), {}
    for row in rows:
        (result,) = run(*flags_of(row), "--device-type", "IpuModel2", "--ignore-data")
        ratios[result.repro] = result.estimated_cycles / (int(row["cycles"]) * {"tile": 1, "worker": 6}[row["unit"]])
    assert len(rows) == 250
    assert {command: ratio for command, ratio in ratios.items() if abs(ratio - 1) > 0.05} == {}


def test_cycles_grow_in_proportion_to_the_size():
    results = list(run(*ADD_HALF, "--size", 2400, 4800, 9600))
    for small, medium, large in ([r.cycles for r in results], [r.estimated_cycles for r in results]):
        assert large - medium == 2 * (medium - small) > 0


def test_the_simulator_counts_and_the_model_estimates():
    simulated, modelled, cpu = (next(run(*SLOW, "--device-type", name)) for name in ("Sim2", "IpuModel2", "Cpu"))
    assert simulated.cycles > 2 * simulated.estimated_cycles
    assert modelled.cycles == modelled.estimated_cycles == simulated.estimated_cycles
    assert (cpu.cycles, cpu.estimated_cycles, cpu.status) == (None, None, "passed")


def test_the_comparison_is_in_percent_of_the_first_device():
    (test,) = report(*SLOW)["tests"]
    first, second = test["cycles"], test["estimated_cycles"]
    outcome = cli(*SLOW, "--compare-cycles")
    ending = f"Sim2:{first:8};  estimated:{second:8};   diff ={second - first:4}  {100 * (second / first - 1):7.2f}%"
    assert outcome.code == 1
    assert outcome.out.splitlines()[0].endswith(ending + " <<== FAIL")


def test_the_threshold_itself_fails():
    result = next(run(*SLOW))
    percent = 100 * (result.cycles - result.estimated_cycles) / result.cycles
    assert kinds(run(*SLOW, "--compare-cycles", "--cycle-threshold", repr(percent))) == {"cycles"}
    assert kinds(run(*SLOW, "--compare-cycles", "--cycle-threshold", repr(percent + 0.01))) == set()


@pytest.mark.parametrize(("other", "code"), [("IpuModel2", 1), ("Sim21", 0)])
def test_cycles_can_be_compared_with_another_device(other, code):
    outcome = cli(*SLOW, "--compare-cycles", other)
    assert outcome.code == code
    assert re.search(rf"Sim2: +\d+;  {other}: +\d+;", outcome.out)


def test_a_wrong_result_fails_a_comparison_of_cycles_too():
    wrong = elementwise(lambda a, b: a - b, operation="add", data_type="half")
    assert kinds(run_codelet(wrong, "--size", 40, "--compare-cycles", "--cycle-threshold", 1000)) == {"mismatch"}
