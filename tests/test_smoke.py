"""The commands that a new user runs first."""

from helpers import ROOT, cli, cli_process


def test_add_passes_in_a_process_of_its_own(tmp_path):
    outcome = cli_process("--vertex", "Add", "--data-type", "half", "--size", "7x5", cwd=tmp_path)
    assert (outcome.code, outcome.err) == (0, "")
    assert outcome.out.splitlines()[-1] == "22 codelets tests run in total; All passed"


def test_the_smoke_options_pass_and_meet_their_estimates():
    outcome = cli("@configs/smoke.opts", cwd=ROOT)
    assert outcome == (0, "1851 codelets tests run in total; All passed\n", "")
