"""Ctrl-C, and a reader that goes away."""

import json
import os
import signal
import subprocess
import time

from helpers import ADD_HALF, COMMAND, cli, codelet_file, elementwise

LONG_RUN = [*COMMAND, *ADD_HALF, "--size", *["1..1000"] * 1000]


def started(*args):
    """A long run that has printed its first line."""
    process = subprocess.Popen(
        [*LONG_RUN, *map(str, args)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        # A shell starts background jobs with Ctrl-C ignored, and their children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert process.stdout.readline().startswith(b"BinaryOp1D<ADD,half>")
    return process


def test_ctrl_c_reports_what_has_finished(tmp_path):
    with started("--json", tmp_path / "out.json") as process:
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    written = json.loads((tmp_path / "out.json").read_text())
    total = written["summary"]["total"]
    assert (process.returncode, err) == (130, b"")
    assert 0 < total == len(written["tests"]) == 1 + out.count(b"BinaryOp1D") < 10**6
    assert f"\n{total} codelets tests run in total".encode() in out


def test_ctrl_c_inside_a_codelet_is_no_crash_and_keeps_earlier_failures():
    def interrupted(a):
        if len(a) == 3:
            os.kill(os.getppid(), signal.SIGINT)
            time.sleep(4)
        return a

    path = codelet_file(elementwise(interrupted, operation="negate", data_type="half"))
    words = ("--size", "1..5", "--group-tests", 1, "--random-seed", 0, "--jobs", 1)  # A worker would ignore Ctrl-C.
    outcome = cli("--codelet", path, *words, "--json", "-")
    assert outcome.code == 130
    assert [[fault["kind"] for fault in t["faults"]] for t in json.loads(outcome.out)["tests"]] == [["mismatch"]] * 2
    assert "Interrupted after 2 of 5 tests" in outcome.err


def test_a_killed_run_leaves_the_old_report_and_nothing_else(tmp_path):
    (tmp_path / "out.json").write_text("earlier results")
    with started("--json", tmp_path / "out.json") as process:
        process.kill()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.json": "earlier results"}


def test_a_closed_pipe_ends_the_run_quietly():
    with started() as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141
