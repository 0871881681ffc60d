"""Slips that a new user makes, and unusual surroundings."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ADD_HALF, cli_process

from codelet_test.cli.main import main

ROOT = Path(__file__).parents[2]
ONE_VERTEX = ["--vertex", "BinaryOp1D", "--operation", "add", "--data-type", "half"]
COMMAND = [sys.executable, "-m", "codelet_test"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--size 3 -quiet", "stray word '-quiet': a flag starts with two hyphens"),
        ("--vertex Add \N{EM DASH}quiet", "a flag starts with two hyphens"),
        ("--timeout 3 -q", "a flag starts with two hyphens"),
        ("--size 3 --", "stray word '--': leave it out"),
        ("codelet-test --size 3", "leave it out"),
        ("lsit", "did you mean list?"),
        ("help", "did you mean --help?"),
        ("--data-type half,float", "write half float"),
        ("--align-start 0, 2", "spaces separate values, not commas"),
    ],
)
def test_a_slip_is_named(words, message, capsys):
    assert main(words.split()) == 2
    assert message in capsys.readouterr().err


def test_a_value_may_start_with_a_hyphen():
    assert main([*ONE_VERTEX, "--domain", "-inf:0", "--fp8-scale", "-1"]) == 0


def test_leading_zeros_do_not_count_towards_the_length_of_a_size(capsys):
    assert main([*ONE_VERTEX, "--size", "0" * 5000 + "7"]) == 0
    assert "in1: [7]" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "usage"),
    [("--vertex --help", "codelet-test ["), ("--num-tiles x -h", "codelet-test ["), ("list --x --help", "test list [")],
)
def test_help_at_the_end_wins_over_an_unfinished_call(words, usage, capsys):
    assert main(words.split()) == 0
    assert usage in capsys.readouterr().out


def test_a_tilde_that_the_shell_left_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "one.opts").write_text(" ".join(ONE_VERTEX))
    assert main(["@~/one.opts", "--json=~/report.json"]) == 0
    assert (tmp_path / "report.json").exists()


def test_the_home_folder_of_an_unknown_user_is_a_missing_folder(tmp_path, capsys):
    (tmp_path / "one.opts").write_text("--json ~no-such-user/report.json")
    assert main([f"@{tmp_path}/one.opts"]) == 2
    assert "one.opts:1: --json" in capsys.readouterr().err


def test_a_report_name_that_is_too_long_is_refused_before_the_run(tmp_path, capsys):
    assert main([*ONE_VERTEX, "--json", str(tmp_path / ("a" * 300))]) == 2
    assert capsys.readouterr().out == ""


def test_a_listing_of_one_is_in_the_singular(capsys):
    assert main(["list", *ONE_VERTEX]) == 0
    assert capsys.readouterr().out.endswith("1 vertex, 1 test\n")


def test_a_run_without_standard_output_still_gives_its_verdict():
    done = subprocess.run(["bash", "-c", '"$@" >&-', "-", *COMMAND, *ONE_VERTEX], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_short_listing_into_a_closed_pipe_ends_quietly(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "list", *ONE_VERTEX], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_failed_set_up_exits_2_and_names_the_right_folder_under_cdpath(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    python = tmp_path / "python-without-venv"
    python.write_text('#!/bin/sh\n[ "$1" = -c ]\n')
    python.chmod(0o755)
    environment = {**os.environ, "PYTHON": str(python), "CDPATH": "."}
    done = subprocess.run(["scripts/run"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 2
    assert f"error: {tmp_path}/.venv could not be set up" in done.stderr


def test_a_message_that_is_no_valid_text_is_escaped(tmp_path):
    source = "from codelet_test import codelet\n@codelet(operation='abs', data_type='half')\ndef f(w, a, out):\n"
    (tmp_path / "k.py").write_text(source + "    raise ValueError('\\ud800')\n")
    outcome = cli_process("--codelet", tmp_path / "k.py", "--size", 0)
    assert (outcome.code, outcome.err) == (1, "") and "ValueError: \\ud800" in outcome.out


def test_a_timeout_that_no_test_can_meet_still_ends_the_run():
    assert "timeout" in cli_process(*ADD_HALF, "--size", 64, "--timeout", "1e-6").out
