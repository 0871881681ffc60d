"""A few commands print what they printed in the release, and the files that it wrote still serve."""

import json
import re
import shlex
from pathlib import Path

import pytest
from helpers import cli, report

HERE = Path(__file__).parent
RECORDED = HERE / "recorded"
# What a failure's report has gained since the release.
_ADDED_LINES = r"    wrong values in the run.*\n    the worst, in .*\n(      .*\n)+"


def transcripts():
    """Returns what each command of `outputs.txt` printed, by its words."""
    parts = re.split(r"^\$ codelet-test (.*)\n", (RECORDED / "outputs.txt").read_text(), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def transcript_of(words):
    outcome = cli(*shlex.split(words), cwd=HERE)
    return f"{outcome.out}{outcome.err}[exit {outcome.code}]\n\n"


def released_report():
    """Returns the report that the release wrote for `run.opts`."""
    return json.loads((RECORDED / "report.json").read_text())


def fields_like(recorded, present):
    """Returns the present value without the fields that have been added since the recorded one."""
    if isinstance(recorded, dict):
        return {field: fields_like(value, present[field]) for field, value in recorded.items()}
    if isinstance(recorded, list):
        return [fields_like(*pair) for pair in zip(recorded, present, strict=True)]
    return present


@pytest.mark.parametrize("words", transcripts())
def test_a_command_prints_what_it_did(words):
    printed = re.sub(_ADDED_LINES, "", transcript_of(words))
    if "--json -" in words:
        recorded, present = (json.JSONDecoder().raw_decode(text)[0] for text in (transcripts()[words], printed))
        assert fields_like(recorded, present) == recorded
    else:
        assert printed == transcripts()[words]


def test_an_options_file_gives_the_report_that_it_did():
    recorded = released_report()
    assert {test["status"] for test in recorded["tests"]} == {"passed", "failed"}
    assert fields_like(recorded, report("@recorded/run.opts", cwd=HERE)) == recorded


def test_the_command_in_a_released_report_repeats_its_failure():
    failures = [test for test in released_report()["tests"] if test["status"] == "failed"]
    assert failures
    for failure in failures:
        (again,) = report(*shlex.split(failure["repro"])[1:], cwd=HERE)["tests"]
        assert again["name"] == failure["name"]
        assert fields_like(failure["faults"], again["faults"]) == failure["faults"]


def test_a_released_baseline_knows_every_test_and_its_cycles(tmp_path):
    baseline, saved = RECORDED / "cycles.json", tmp_path / "cycles.json"
    present = report(f"@{RECORDED / 'cycles.opts'}", "--baseline", baseline, "--save-baseline", saved)
    (comparison,) = present["baselines"]
    assert [comparison[change] for change in ("slower", "faster", "new", "missing")] == [[], [], [], []]
    assert comparison["unchanged"] == len(present["tests"]) > 0
    assert saved.read_text() == baseline.read_text()
