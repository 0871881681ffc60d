"""--jobs and --shard: the same results however the work is shared, and nothing left behind."""

import os
import signal
import subprocess
import sys
import time

import pytest
from helpers import ADD_HALF, COMMAND, EXAMPLES, Log, cli, codelet_file, elementwise, refusal, report
from processes import Family, until

FAULTY = ("--codelet", EXAMPLES / "faulty.py", "--vertexRE", "^(cr|ra|un)", "--size", "0..8", "--group-tests", 5)
REDUCING = ("--codelet", EXAMPLES / "reductions.py", "--size", 5, 33)
NATIVE = ("--codelet", EXAMPLES / "faulty_values.c", "--call", "max_nan_in_tail(a, b, out, n)")
NATIVE += ("--operation", "max", "--data-type", "float", "--size", "1..300", "--group-tests", 70)
EXP = ("accuracy", "--operation", "exp", "log", "--data-type", "half", "--exhaustive")


def negating(before):
    return codelet_file(elementwise(lambda a: (before(len(a)), -a)[1], operation="negate", data_type="half"))


@pytest.mark.parametrize("words", [FAULTY, NATIVE, REDUCING])
def test_a_pool_prints_and_reports_what_one_process_does(words):
    alone = cli(*words, "--json", "-", "--jobs", 1)
    assert alone.code == 1
    assert cli(*words, "--json", "-", "--jobs", 3) == alone


def test_only_a_long_run_starts_workers(monkeypatch):
    monkeypatch.setattr("codelet_test.session.executors.all_cores", lambda: 2)
    parents = Log()
    path = negating(lambda n: (parents.append(os.getppid()), time.sleep(0.02)))
    assert cli("--codelet", path, "--size", 1).code == 0
    assert parents.entries() == [os.getpid()]
    assert cli("--codelet", path, "--size", "1..20", "--group-tests", 1).code == 0
    assert len(set(parents.entries())) == 3


def test_two_long_rows_run_side_by_side_even_after_many_quick_tests(tmp_path):
    def meet(n):
        if n >= 2**20:
            (tmp_path / str(n)).touch()
            until(lambda: len(list(tmp_path.iterdir())) == 2)

    # Each long row waits for the other, so one worker that got both would fail.
    words = ("--codelet", negating(meet), "--device-type", "Cpu", "--size", "1..60", 2**20, 2**20 + 1)
    assert report(*words, "--group-tests", 1, "--timeout", 100, "--jobs", 2)["summary"]["passed"] == 62


def test_work_that_is_lost_with_a_worker_runs_again(tmp_path):
    def kill_once(n):
        if n == 5 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getppid(), signal.SIGKILL)

    words = ("--codelet", negating(kill_once), "--size", "1..9", "--group-tests", 2)
    shared = report(*words, "--jobs", 2)
    assert (tmp_path / "killed").exists() and shared["summary"]["passed"] == 9
    assert shared == report(*words, "--jobs", 1)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_codelet_that_kills_or_stops_its_worker_fails_as_that_one_test(number):
    path = negating(lambda n: n == 5 and os.kill(os.getppid(), number))
    tests = report("--codelet", path, "--size", "1..9", "--jobs", 2)["tests"]
    assert [[fault["kind"] for fault in test["faults"]] for test in tests] == [[]] * 4 + [["crash"]] + [[]] * 4


def test_hangs_are_reported_alike_by_any_number_of_workers():
    words = ("--codelet", negating(lambda n: n in (2, 7) and sum(1 for _ in iter(int, 1))), "--size", "1..8")
    words += ("--timeout", 0.5, "--group-tests", 4)
    alone = report(*words, "--jobs", 1)
    assert [test["size"] for test in alone["tests"] if test["faults"]] == [[2], [7]]
    assert report(*words, "--jobs", 2)["tests"] == alone["tests"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_no_process_outlives_a_run_and_its_files_stay_whole(tmp_path, number):
    (tmp_path / "hang.py").write_text(
        "import signal, time\nfrom codelet_test import codelet\n"
        "@codelet(operation='negate', data_type='half')\n"
        "def hang(worker, a, out):\n"
        "    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\n"
        "    time.sleep(100)\n"
    )
    assert cli(*ADD_HALF, "--save-baseline", tmp_path / "cycles.json").code == 0
    earlier, family = (tmp_path / "cycles.json").read_text(), Family()
    words = ["--codelet=hang.py", "--jobs=2", "--timeout=100", "--save-baseline=cycles.json"]
    with subprocess.Popen(
        [*COMMAND, *words],
        cwd=tmp_path,
        env=family.environment,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        until(lambda: len(family.members()) == 5)
        process.send_signal(number)
    assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
    until(lambda: not family.members(), 10)
    assert (tmp_path / "cycles.json").read_text() == earlier


@pytest.mark.parametrize("shards", [2, 5])
def test_shards_hold_every_test_once_with_its_batch_and_tile(shards):
    words = ("--vertex", "Add", "--data-type", "int", "--size", "1..12", "--group-tests", 7)
    whole = report(*words)["tests"]
    for place in range(shards):
        assert report(*words, "--shard", f"{place + 1}/{shards}")["tests"] == whole[place::shards]


def test_shards_divide_an_exhaustive_sweep():
    parts = [report(*EXP, "--shard", f"{place}/3")["tests"] for place in (1, 2, 3)]
    for whole, *own in zip(report(*EXP)["tests"], *parts, strict=True):
        assert sum(part["inputs"] for part in own) == whole["inputs"] == 2**16
        assert max(part["max_ulp"] for part in own) == whole["max_ulp"]
        assert not any(part["exhaustive"] for part in own)


def test_a_shard_with_nothing_to_do_says_so():
    outcome = cli(*ADD_HALF, "--shard", "2/2")
    assert outcome.code == 0 and "shard 2/2 has no test" in outcome.err


@pytest.mark.parametrize("text, cause", [("0/2", "from 1/2 to 2/2"), ("3/2", "1/2"), ("1", "K/N"), ("1/0", "limit")])
def test_a_bad_shard_is_refused(text, cause):
    assert cause in refusal(*ADD_HALF, "--shard", text)
